//! A model and the inputs on which to measure it.

use crate::inputs::InputOptions;
use crate::model::ModelOptions;
use crate::terminal;
use anyhow::{Context, Result, anyhow};
use itertools::Itertools;
use std::num::NonZeroUsize;
use std::time::{Duration, Instant};
use tfuse::internal::{Timing, generate};
use tfuse::{Model, Tensor, TensorInfo};

/// Their median is steady, and more would only take memory.
const MAX_PROFILED_CALLS: usize = 200;

#[derive(clap::Args)]
pub struct Workload {
    #[command(flatten)]
    model: ModelOptions,

    #[command(flatten)]
    inputs: InputOptions,

    /// The first dimension of generated inputs, where the model leaves it open [default: as the given inputs, or 1]
    #[arg(long, value_name = "N")]
    batch_size: Option<NonZeroUsize>,

    /// How many seconds to measure for
    #[arg(long, value_name = "S", default_value = "3", value_parser = seconds)]
    pub seconds: Duration,
}

fn seconds(text: &str) -> Result<Duration> {
    let duration = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.context("expected a number of seconds, such as 0.5")
}

pub struct Loaded {
    pub model: Model,
    pub load_time: Duration,
    /// First those that were given, and then those that were generated.
    pub inputs: Vec<(String, Tensor)>,
    pub given_count: usize,
}

impl Workload {
    pub fn load(&self) -> Result<Loaded> {
        let mut loaded = self.load_given()?;
        self.complete(&mut loaded)?;
        Ok(loaded)
    }

    /// With only the inputs that were given.
    pub fn load_given(&self) -> Result<Loaded> {
        let given = self.inputs.open()?;
        let start = Instant::now();
        let model = self.model.load(&given.names())?;
        let load_time = start.elapsed();
        let inputs = given.read(&model)?;
        Ok(Loaded { model, load_time, given_count: inputs.len(), inputs })
    }

    pub fn complete(&self, loaded: &mut Loaded) -> Result<()> {
        let rest = self.generate_rest(&loaded.model, &loaded.inputs)?;
        loaded.inputs.extend(rest);
        Ok(())
    }

    fn generate_rest(&self, model: &Model, given: &[(String, Tensor)]) -> Result<Vec<(String, Tensor)>> {
        let has_batch = |input: &&TensorInfo| matches!(input.shape(), Some([None, ..]));
        let find = |input: &TensorInfo| given.iter().find(|(name, _)| name == input.name());
        let rest = model.inputs().iter().filter(|input| !input.is_optional() && find(input).is_none());
        if self.batch_size.is_some() && !rest.clone().any(|input| has_batch(&input)) {
            terminal::note("--batch-size has no effect, since no generated input has an open first dimension");
        }
        let given_size = model.inputs().iter().filter(has_batch).find_map(|input| find(input)?.1.shape().first());
        let batch_size = self.batch_size.map(usize::from).or(given_size.copied()).unwrap_or(1);
        let advised = |error, name| anyhow!("{error}; give it with --input {name}=VALUE");
        rest.map(|it| Ok((it.name().to_owned(), generate(it, batch_size).map_err(|error| advised(error, it.name()))?)))
            .collect()
    }

    /// Profiles calls for a while. Gives the last one's steps, each with its median time among the calls that went
    /// the same way.
    pub fn median_timings(&self, profile: impl Fn() -> tfuse::Result<Vec<Timing>>) -> Result<Vec<Timing>> {
        let (start, mut calls) = (Instant::now(), Vec::new());
        while calls.is_empty() || calls.len() < MAX_PROFILED_CALLS && start.elapsed() < self.seconds {
            calls.push(profile()?);
        }
        let mut last = calls.last().cloned().unwrap_or_default();
        calls.retain(|call| call.iter().map(|timing| timing.site).eq(last.iter().map(|timing| timing.site)));
        for (position, timing) in last.iter_mut().enumerate() {
            timing.time =
                calls.iter().map(|call| call[position].time).sorted().nth(calls.len() / 2).unwrap_or_default();
        }
        Ok(last)
    }
}

impl Loaded {
    pub fn arguments(&self) -> impl Iterator<Item = (&String, &Tensor)> {
        self.inputs.iter().map(|(name, tensor)| (name, tensor))
    }

    pub fn call(&self) -> Result<Duration> {
        let start = Instant::now();
        self.model.run(self.arguments())?;
        Ok(start.elapsed())
    }

    /// As [`Self::call`], with advice if generated inputs may be at fault.
    pub fn first_call(&self) -> Result<Duration> {
        if self.inputs.len() == self.given_count {
            return self.call();
        }
        self.call().context("the model refused the generated inputs, so give real ones with --input")
    }
}
