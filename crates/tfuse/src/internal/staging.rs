//! The compiler's stages one by one, for the tools that show them.

use crate::compile::{Compiler, Program};
use crate::error::guarded;
use crate::{Error, Result, RunOptions, Signature, Tensor};
use itertools::Itertools;
use tfuse_codegen::Isa;
use tfuse_ir::{Function, Node, NodeId};
use tfuse_opt::{Optimized, pass_names};
use tfuse_runtime::{Plan, Site, Timing};

/// A signature's function for its declared shapes, before any pass.
pub fn imported(signature: &Signature) -> Result<Function> {
    guarded(|| signature.variants.import_as_declared().map_err(Error::in_model))
}

/// Checks a function, and runs the named passes for this processor, or else all of them.
pub fn run_passes(function: Function, names: Option<&[&str]>) -> Result<Function> {
    guarded(|| {
        let (all, compiler) = (pass_names().collect_vec(), Compiler::new(1)?);
        let policy = compiler.policy();
        let checked = tfuse_ir::verify(&function);
        let optimized = checked.and_then(|()| tfuse_opt::run_passes(function, names.unwrap_or(&all), policy));
        Ok(optimized.map_err(Error::in_model)?.function)
    })
}

/// A program, with all that led to it.
pub struct Staged<'s> {
    signature: &'s Signature,
    /// The import, and then each pass.
    pub stages: Vec<(&'static str, Optimized)>,
    pub isa: Option<Isa>,
    pub plan: Plan,
    /// The node of the last stage behind each of the plan's steps.
    pub sources: Vec<(Site, NodeId)>,
    program: Program,
}

impl<'s> Staged<'s> {
    /// Compiles as for a call with these inputs, or with none for the declared shapes.
    pub fn new(signature: &'s Signature, inputs: Option<&[(String, Tensor)]>) -> Result<Self> {
        let variants = &signature.variants;
        let arguments =
            inputs.map(|inputs| signature.arguments(inputs.iter().map(|(name, it)| (name, it)))).transpose()?;
        let (policy, isa) = (variants.compiler.policy(), variants.compiler.isa);
        let compile = || {
            let function =
                arguments.map_or_else(|| variants.import_as_declared(), |it| variants.import_for(it.views()))?;
            let mut stages = vec![("import", Optimized { function, remarks: Vec::new() })];
            let last = |stages: &[(_, Optimized)]| stages[stages.len() - 1].1.function.clone();
            for name in pass_names() {
                stages.push((name, tfuse_opt::run_passes(last(&stages), &[name], policy)?));
            }
            let mut compiled = tfuse_cpu::plan(&last(&stages), isa)?;
            let (plan, sources) = (compiled.plan.clone(), std::mem::take(&mut compiled.sources));
            let program = Program::new(compiled, variants.compiler.clone())?;
            Ok(Self { signature, stages, isa, plan, sources, program })
        };
        guarded(|| compile().map_err(Error::in_model))
    }

    /// The function that was planned.
    pub fn function(&self) -> &Function {
        &self.stages[self.stages.len() - 1].1.function
    }

    /// Why one of its nodes is a host step.
    pub fn why_on_host(&self, node: &Node) -> &'static str {
        let Some(policy) = self.signature.variants.compiler.policy() else { return "no code is generated here" };
        policy.admit(self.function(), node).err().unwrap_or("no kernel computes this op")
    }

    /// As [`super::profile`]. The inputs are those that it was compiled for.
    pub fn profile(&self, inputs: &[(String, Tensor)]) -> Result<Vec<Timing>> {
        let arguments = self.signature.arguments(inputs.iter().map(|(name, tensor)| (name, tensor)))?;
        let given = arguments.views().iter().flatten().cloned().collect_vec();
        guarded(|| self.program.profile(&given, &RunOptions::new().budget()).map_err(Error::in_input))
    }
}
