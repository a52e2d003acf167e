//! What TensorFlow's sessions need: any feeds, fetches and targets, with inputs by position and handles among them.

use crate::compile::{Compiler, Variants};
use crate::{Error, Result, RunOptions};
use smallvec::SmallVec;
use std::sync::Arc;
use tfuse_tensor::{Tensor, TensorView};
use tfuse_tf::{Endpoint, Graph};

/// Compiles the steps of one session.
pub struct Runner(Compiler);

/// One compiled combination of feeds, fetches and targets.
pub struct Step(Variants);

impl Runner {
    /// With 0 threads, one for each processor.
    pub fn new(threads: usize) -> Result<Self> {
        Compiler::new(threads).map(Self)
    }

    pub fn compile(&self, graph: Graph, endpoint: Endpoint) -> Result<Step> {
        Variants::new(Arc::new(graph), self.0.clone(), endpoint).map(Step).map_err(Error::in_model)
    }

    /// See [`Graph::set_up`].
    pub fn set_up(graph: &Graph, endpoint: &Endpoint, inputs: Vec<Tensor>, options: RunOptions) -> Result<Vec<Tensor>> {
        graph.set_up(endpoint, inputs, &options.budget()).map_err(|error| options.classify(error))
    }

    /// How many programs it has compiled so far.
    pub fn compilations(&self) -> usize {
        self.0.compilations()
    }
}

impl Step {
    pub fn graph(&self) -> &Graph {
        &self.0.graph
    }

    /// The inputs are in the endpoint's order, and have its dtypes.
    pub fn run(&self, inputs: &[TensorView], options: RunOptions) -> Result<Vec<Tensor>> {
        let given: SmallVec<[_; 4]> = inputs.iter().cloned().map(Some).collect();
        let results = self.0.with_program(&given, |program| program.run(inputs, &options.budget()));
        results.map_err(|error| options.classify(error))
    }
}
