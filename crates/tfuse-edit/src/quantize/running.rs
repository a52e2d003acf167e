//! Running a graph that is being edited, and comparing its answers.

use crate::body::Links;
use crate::flat::Flat;
use anyhow::{Context, Result};
use itertools::{Itertools, izip};
use std::time::{Duration, Instant};
use tfuse::Signature;
use tfuse::internal::{Restored, unwrap};
use tfuse_quant::{Call, Samples};
use tfuse_tensor::Tensor;
use tfuse_tf::Endpoint;

/// Two models take turns for this long, and at least this often.
const TIMING: Duration = Duration::from_millis(300);
const LEAST_TURNS: usize = 3;

/// A graph with its state restored, and the signature that the data is for.
#[derive(Clone)]
pub struct Loaded {
    model: Restored,
    endpoint: Endpoint,
}

impl Loaded {
    /// The graph keeps the nodes that no signature needs.
    pub fn new(flat: Flat, signature: Option<&str>, threads: usize) -> Result<Self> {
        let graph = flat.unpruned()?.load()?;
        Ok(Self { endpoint: graph.signature(signature)?, model: Restored::of(graph, threads)? })
    }

    pub fn signature(&self) -> Result<Signature> {
        Ok(self.model.compile_endpoint(self.endpoint.clone())?)
    }

    /// Each signature that the same data fits, as Keras's `serve` does beside `serving_default`.
    pub fn alike(&self) -> impl Iterator<Item = Self> {
        let inputs =
            |it: &Endpoint| it.inputs.iter().map(|it| (it.name.clone(), it.dtype, it.shape.clone())).collect_vec();
        let graph = self.model.graph();
        let endpoints = graph.signature_keys().into_iter().filter_map(|key| graph.signature(Some(key)).ok());
        let alike = endpoints.filter(move |endpoint| inputs(endpoint) == inputs(&self.endpoint));
        alike.map(|endpoint| Self { model: self.model.clone(), endpoint })
    }

    /// Marks the nodes that the signature needs.
    pub fn reached(&self, links: &Links) -> Vec<bool> {
        links.upstream(self.endpoint.outputs.iter().filter_map(|port| Some(links.find(&port.tensor).ok()?.0)))
    }

    /// Takes the signature's inputs, and gives these tensors in this order.
    pub fn fetching(&self, tensors: &[String]) -> Result<Signature> {
        self.with_outputs(self.endpoint.clone(), tensors)
    }

    /// The values of tensors that depend on no input.
    pub fn constants(&self, tensors: &[String]) -> Result<Vec<Tensor>> {
        if tensors.is_empty() {
            Ok(Vec::new())
        } else {
            call(&self.with_outputs(Endpoint::default(), tensors)?, &Call::new())
        }
    }

    fn with_outputs(&self, endpoint: Endpoint, tensors: &[String]) -> Result<Signature> {
        let ports =
            self.model.graph().endpoint(None, None, Some(&tensors.iter().unique().cloned().collect_vec()))?.outputs;
        let ports = ports.into_iter().into_group_map_by(|port| port.name.clone());
        let outputs = tensors.iter().map(|tensor| ports[tensor][0].clone()).collect();
        Ok(self.model.compile_endpoint(Endpoint { outputs, ..endpoint })?)
    }
}

fn call(signature: &Signature, inputs: &Call) -> Result<Vec<Tensor>> {
    let mut outputs = signature.run(inputs.iter().map(|(name, tensor)| (name, tensor)))?;
    Ok(outputs.drain().map(|(_, tensor)| unwrap(tensor)).collect())
}

/// Each call's outputs.
pub fn run(signature: &Signature, samples: &Samples) -> impl Iterator<Item = Result<Vec<Tensor>>> {
    let inputs = if samples.are_generated { "generated inputs" } else { "the calibration data" };
    samples.calls().iter().map(move |it| call(signature, it).with_context(|| format!("the model refuses {inputs}")))
}

/// The median seconds that each takes for one call.
pub fn race(signatures: [&Signature; 2], inputs: &Call) -> Result<[f64; 2]> {
    let (start, mut times) = (Instant::now(), [Vec::new(), Vec::new()]);
    while times[0].len() < LEAST_TURNS || start.elapsed() < TIMING {
        for (signature, times) in izip!(signatures, &mut times) {
            let start = Instant::now();
            call(signature, inputs)?;
            times.push(start.elapsed());
        }
    }
    Ok(times.map(|times| times.iter().sorted().nth(times.len() / 2).map_or(0.0, Duration::as_secs_f64)))
}

/// How far a tensor is from the original's, over many calls.
#[derive(Clone, Copy, Default)]
pub struct Distance {
    wrong: f64,
    whole: f64,
    are_floats: bool,
}

impl Distance {
    pub fn add(&mut self, original: &Tensor, got: &Tensor) -> Result<()> {
        let count = original.len() as f64;
        let (wrong, whole) = if original.dtype().is_float() {
            let original_values = original.to_floats()?;
            let whole = original_values.iter().filter(|it| it.is_finite()).map(|it| it * it).sum();
            let squared = |(a, b): (&f64, f64)| if *a == b || a.is_nan() && b.is_nan() { 0.0 } else { (a - b).powi(2) };
            let are_alike = original.shape() == got.shape();
            (if are_alike { izip!(&original_values, got.to_floats()?).map(squared).sum() } else { whole }, whole)
        } else if original.shape() == got.shape() {
            let differs = |&at: &usize| original.part(at, &[]).ok() != got.part(at, &[]).ok();
            ((0..original.len()).filter(differs).count() as f64, count)
        } else {
            (count.max(1.0), count.max(1.0))
        };
        *self = Self { wrong: self.wrong + wrong, whole: self.whole + whole, are_floats: original.dtype().is_float() };
        Ok(())
    }

    /// For floats, the root mean square of the difference over the original's. Else the share of elements that differ.
    pub fn relative(self) -> f64 {
        let share = if self.wrong == 0.0 { 0.0 } else { self.wrong / self.whole };
        match () {
            _ if share.is_nan() => f64::INFINITY,
            _ if self.are_floats => share.sqrt(),
            _ => share,
        }
    }
}
