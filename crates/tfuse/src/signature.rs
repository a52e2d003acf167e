//! One callable part of a model.

use crate::arguments::Arguments;
use crate::compile::{Compiler, Program, Variants};
use crate::error::guarded;
use crate::{Outputs, Result, RunOptions, TensorInfo, TensorView};
use smallvec::SmallVec;
use std::fmt;
use std::sync::{Arc, OnceLock};
use tfuse_tensor::{Budget, DType, TensorView as View, traced, unsupported};
use tfuse_tf::{Endpoint, Graph};

type Execute<T> = fn(&Program, &[View], &Budget) -> tfuse_tensor::Result<T>;

/// A compiled way to call a [`Model`](crate::Model): named inputs, and the outputs that come of them.
pub struct Signature {
    pub(crate) variants: Variants,
    inputs: Vec<TensorInfo>,
    /// Inferring their shapes takes another import, which most callers never need.
    outputs: OnceLock<Vec<TensorInfo>>,
}

impl Signature {
    pub(crate) fn compile(graph: &Arc<Graph>, compiler: &Compiler, endpoint: Endpoint) -> tfuse_tensor::Result<Self> {
        let inputs = TensorInfo::all(&endpoint.inputs);
        let variants = traced!("compile"; Variants::new(Arc::clone(graph), compiler.clone(), endpoint))?;
        let mut ports = variants.endpoint.inputs.iter().chain(&variants.endpoint.outputs);
        if let Some(port) = ports.find(|port| matches!(port.dtype, DType::Resource | DType::Variant)) {
            unsupported!("'{}' is a {} tensor, which cannot be an input or an output", port.name, port.dtype);
        }
        Ok(Self { variants, inputs, outputs: OnceLock::new() })
    }

    /// The inputs, sorted by name.
    pub fn inputs(&self) -> &[TensorInfo] {
        &self.inputs
    }

    /// The input that a call would give this name to. Fails if there is none, and lists those there are.
    ///
    /// An input also answers to the name of its tensor, with or without `:0`.
    pub fn input(&self, name: &str) -> Result<&TensorInfo> {
        Ok(&self.inputs[crate::arguments::position(&self.variants.endpoint.inputs, name)?])
    }

    /// The outputs: a signature's sorted by name, fetched ones as they were given.
    pub fn outputs(&self) -> &[TensorInfo] {
        self.outputs.get_or_init(|| {
            let Variants { graph, endpoint, .. } = &self.variants;
            TensorInfo::all(graph.inferred_outputs(endpoint).as_ref().unwrap_or(&endpoint.outputs))
        })
    }

    /// Computes the outputs. A failed call leaves the model usable.
    ///
    /// Each input must have the dtype that [`Self::inputs`] gives. Its shape may be any that the model's ops can take.
    /// New sizes of the open dimensions compile nothing. An input of open rank compiles on the first call at each rank.
    /// So does one of three or more dimensions whose last is open, and once more if that size ever changes.
    pub fn run<'a>(
        &self,
        inputs: impl IntoIterator<Item = (impl AsRef<str>, impl Into<TensorView<'a>>)>,
    ) -> Result<Outputs> {
        self.run_with(inputs, RunOptions::new())
    }

    /// As [`Self::run`], with limits.
    pub fn run_with<'a>(
        &self,
        inputs: impl IntoIterator<Item = (impl AsRef<str>, impl Into<TensorView<'a>>)>,
        options: RunOptions<'_>,
    ) -> Result<Outputs> {
        let tensors = traced!("run"; self.call(&self.arguments(inputs)?, options, Program::run))?;
        Ok(Outputs::new(Arc::clone(&self.variants.endpoint), tensors))
    }

    pub(crate) fn arguments<'a>(
        &self,
        inputs: impl IntoIterator<Item = (impl AsRef<str>, impl Into<TensorView<'a>>)>,
    ) -> Result<Arguments<'_, 'a>> {
        let mut arguments = Arguments::new(&self.variants.endpoint.inputs);
        for (name, input) in inputs {
            arguments.set(name.as_ref(), input.into().0)?;
        }
        arguments.complete()?;
        Ok(arguments)
    }

    /// Finds the program for a call, and has `execute` run it.
    pub(crate) fn call<T>(&self, arguments: &Arguments, options: RunOptions<'_>, execute: Execute<T>) -> Result<T> {
        guarded(|| {
            let views = arguments.views();
            let result = self.variants.with_program(views, |program| {
                let budget = options.budget();
                budget.check_time()?;
                let mut given = SmallVec::<[_; 4]>::new();
                views.iter().flatten().for_each(|view| given.push(view.clone()));
                execute(program, &given, &budget)
            });
            result.map_err(|error| arguments.explain(options.classify(error)))
        })
    }
}

impl fmt::Debug for Signature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Signature").field("inputs", &self.inputs).finish_non_exhaustive()
    }
}
