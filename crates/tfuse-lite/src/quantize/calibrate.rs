//! Finding activations' ranges, by running the function that a program came from.

use super::plan::{Grids, candidates};
use crate::graph::{Id, Program, Slot};
use itertools::{Itertools, izip};
use rustc_hash::FxHashMap;
use tfuse::internal::{Callable, unwrap};
use tfuse_ir::Function;
use tfuse_quant::{Call, Method, Observed, Samples};
use tfuse_tensor::{Error, Result, bail};
use tfuse_tf::{Endpoint, Fallback, Port};

#[derive(Default)]
pub struct Calibration {
    pub grids: Grids,
    /// The mean of each channel of a tensor.
    pub means: FxHashMap<Id, Vec<f32>>,
}

#[derive(Default)]
struct Tally {
    values: Observed,
    /// For each place on the last axis, if its size is fixed.
    sums: Vec<f64>,
    rows: usize,
}

impl Tally {
    fn new(slot: &Slot) -> Self {
        let channels = slot.shape.as_ref().and_then(|sizes| *sizes.last()?);
        Self { sums: vec![0.0; channels.unwrap_or(0)], ..Self::default() }
    }

    fn add(&mut self, values: &[f32]) {
        self.values.add(values);
        for row in values.chunks(self.sums.len().max(1)) {
            izip!(&mut self.sums, row).for_each(|(sum, &value)| *sum += f64::from(value));
            self.rows += 1;
        }
    }

    fn means(&self) -> Vec<f32> {
        self.sums.iter().map(|sum| (sum / self.rows.max(1) as f64) as f32).collect()
    }
}

pub fn observe(
    mut function: Function,
    endpoint: &Endpoint,
    program: &Program,
    samples: &Samples,
    method: Method,
) -> Result<Calibration> {
    let sources = candidates(program).unique().filter_map(|id| Some((id, program.tensors[id].source?)));
    let (ids, values): (Vec<_>, Vec<_>) = sources.unzip();
    function.body.results = values;
    function.prune();
    let callable = Callable::new(function).map_err(Error::invalid)?;
    let mut tallies = ids.iter().map(|&id| Tally::new(&program.tensors[id])).collect_vec();
    for call in samples.calls() {
        let inputs: Vec<_> = endpoint.inputs.iter().map(|port| argument(call, port)).try_collect()?;
        let results = callable.run(&inputs).map_err(|error| Error::invalid(error).at("the calibration data"))?;
        izip!(&mut tallies, results).try_for_each(|(tally, result)| result.as_slice().map(|it| tally.add(it)))?;
    }
    let grids = izip!(&ids, &tallies).filter_map(|(&id, tally)| Some((id, tally.values.grid(method)?))).collect();
    Ok(Calibration { grids, means: izip!(ids, tallies.iter().map(Tally::means)).collect() })
}

fn argument(call: &Call, port: &Port) -> Result<tfuse_tensor::Tensor> {
    match (call.iter().find(|(name, _)| *name == port.name), &port.fallback) {
        (Some((_, tensor)), _) => Ok(unwrap(tensor.clone())),
        (None, Some(Fallback::Value(default))) => Ok(default.clone()),
        (None, _) => bail!("the calibration data has nothing for the input '{}'", port.name),
    }
}
