//! A plan that is ready to run.

use crate::frame::Frame;
use crate::memory::workspace_for;
use crate::profile::Profile;
use crate::segment::{Bindings, Code};
use crate::typing::conform;
use crate::{CallerMemory, FlushDenormals, Plan, Timing, liveness};
use tfuse_tensor::{Budget, DType, Result, Tensor, TensorView};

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
        let code = Code::new(&std::mem::take(&mut plan.code), &plan.kernels)?;
        Ok(Self::with_code(plan, code))
    }

    /// As [`Self::new`], for a plan whose code the linker has put in the program.
    pub fn linked(plan: Plan, text: &'static [u8]) -> Result<Self> {
        let code = Code::linked(text, &plan.kernels)?;
        Ok(Self::with_code(plan, code))
    }

    fn with_code(mut plan: Plan, code: Code) -> Self {
        liveness::annotate(&mut plan);
        let from_inputs = plan.body.defined_symbols();
        let bindings = plan.segments.iter().map(|segment| Bindings::new(segment, &from_inputs)).collect();
        Self { plan, code, bindings }
    }

    /// Runs on at most `threads` threads, of which the caller's is one.
    pub fn run(&self, inputs: &[TensorView], host: &dyn Host, threads: usize, budget: &Budget) -> Result<Vec<Tensor>> {
        self.run_in(&CallerMemory::NONE, inputs, host, threads, budget)
    }

    /// As [`Self::run`], in the caller's memory as far as that goes.
    pub fn run_in(
        &self,
        memory: &CallerMemory,
        inputs: &[TensorView],
        host: &dyn Host,
        threads: usize,
        budget: &Budget,
    ) -> Result<Vec<Tensor>> {
        Call { executable: self, host, threads, budget, memory, profile: None }.run(inputs)
    }

    /// The workspace for inputs of these types. It covers each segment whose sizes the inputs' shapes decide.
    pub fn workspace_bytes(&self, inputs: &[(DType, &[usize])], threads: usize) -> Result<usize> {
        let Plan { body, segments, constants, symbol_count, .. } = &self.plan;
        let mut symbols = vec![0; *symbol_count];
        conform("input", &body.params, inputs.iter().copied(), &mut symbols)?;
        let arenas = segments.iter().zip(&self.bindings);
        let arenas = arenas.filter_map(|(segment, it)| it.foreseen_arena(segment, constants, &symbols, threads));
        Ok(workspace_for(arenas.max().unwrap_or(0)))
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
        let memory = &CallerMemory::NONE;
        let results = Call { executable: self, host, threads, budget, memory, profile: Some(&profile) }.run(inputs)?;
        Ok((results, profile.finish()))
    }
}

/// What stays the same throughout a call.
pub(crate) struct Call<'a> {
    pub(crate) executable: &'a Executable,
    pub(crate) host: &'a dyn Host,
    pub(crate) threads: usize,
    pub(crate) budget: &'a Budget<'a>,
    pub(crate) memory: &'a CallerMemory<'a>,
    pub(crate) profile: Option<&'a Profile>,
}

impl Call<'_> {
    fn run(&self, inputs: &[TensorView]) -> Result<Vec<Tensor>> {
        let _flushing = FlushDenormals::start();
        Frame::new(self).run(inputs)
    }
}
