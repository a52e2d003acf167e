//! A plan that is ready to run.

use crate::frame::Frame;
use crate::profile::Profile;
use crate::segment::{Bindings, Code};
use crate::{FlushDenormals, Plan, Timing, liveness};
use tfuse_tensor::{Budget, Result, Tensor, TensorView};

/// Runs a plan's host steps.
pub trait Host {
    /// An input that has no later use arrives unshared. The runtime holds the results to their declared types.
    fn call(&self, op: usize, inputs: Vec<Tensor>, symbols: &mut [i64], budget: &Budget) -> Result<Vec<Tensor>>;
}

/// Serves any number of calls at once.
pub struct Executable {
    pub(crate) plan: Plan,
    pub(crate) code: Code,
    /// For each of the plan's segments.
    pub(crate) bindings: Vec<Bindings>,
}

impl Executable {
    /// Maps the plan's code. A plan is trusted as the compiler's own work: its kernels must keep to the calling
    /// convention and to the ranges that their launches declare.
    pub fn new(mut plan: Plan) -> Result<Self> {
        liveness::annotate(&mut plan);
        let code = Code::new(&std::mem::take(&mut plan.code), &plan.kernels)?;
        let bindings = plan.segments.iter().map(Bindings::new).collect();
        Ok(Self { plan, code, bindings })
    }

    /// Runs on at most `threads` threads, of which the caller's is one.
    pub fn run(&self, inputs: &[TensorView], host: &dyn Host, threads: usize, budget: &Budget) -> Result<Vec<Tensor>> {
        Call { executable: self, host, threads, budget, profile: None }.run(inputs)
    }

    /// As [`Self::run`], with the time of each launch and host step in the order in which they first ran.
    pub fn run_profiled(
        &self,
        inputs: &[TensorView],
        host: &dyn Host,
        threads: usize,
        budget: &Budget,
    ) -> Result<(Vec<Tensor>, Vec<Timing>)> {
        let profile = Profile::default();
        let results = Call { executable: self, host, threads, budget, profile: Some(&profile) }.run(inputs)?;
        Ok((results, profile.finish()))
    }
}

/// What stays the same throughout a call.
pub(crate) struct Call<'a> {
    pub(crate) executable: &'a Executable,
    pub(crate) host: &'a dyn Host,
    pub(crate) threads: usize,
    pub(crate) budget: &'a Budget<'a>,
    pub(crate) profile: Option<&'a Profile>,
}

impl Call<'_> {
    fn run(&self, inputs: &[TensorView]) -> Result<Vec<Tensor>> {
        let _flushing = FlushDenormals::start();
        Frame::new(self).run(inputs)
    }
}
