//! From imported functions to programs, and the choice of a program for a call.

mod cache;
mod late;
mod pattern;
mod program;
mod variants;

pub use pattern::Pattern;
pub use program::Program;
pub use variants::{Variants, may_succeed};

use crate::{Error, ErrorKind};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use tfuse_codegen::Isa;
use tfuse_cpu::CpuPolicy;
use tfuse_ir::Function;
use tfuse_opt::cluster::Policy;
use tfuse_runtime::has_feature;
use tfuse_tensor::{Result, traced};

/// What all the programs of one model have in common.
#[derive(Clone)]
pub struct Compiler {
    pub isa: Option<Isa>,
    policy: Option<CpuPolicy>,
    pub threads: usize,
    compilations: Arc<AtomicUsize>,
    compiled_bytes: Arc<AtomicUsize>,
}

impl Compiler {
    /// With 0 threads, one for each processor.
    pub fn new(threads: usize) -> crate::Result<Self> {
        let isa = match std::env::var_os("TFUSE_ISA").filter(|name| !name.is_empty()) {
            None => Isa::best(has_feature),
            Some(name) => overridden_isa(&name.to_string_lossy())?,
        };
        let threads = if threads == 0 { tfuse_runtime::default_threads() } else { threads };
        Ok(Self {
            isa,
            policy: isa.map(CpuPolicy),
            threads,
            compilations: Arc::default(),
            compiled_bytes: Arc::default(),
        })
    }

    pub fn policy(&self) -> Option<&dyn Policy> {
        self.policy.as_ref().map(|policy| policy as _)
    }

    pub fn compile(&self, function: Function) -> Result<Program> {
        self.compilations.fetch_add(1, Relaxed);
        let function = traced!("optimize"; tfuse_opt::optimize(function, self.policy()))?;
        traced!("plan"; {
            let compiled = tfuse_cpu::plan(&function, self.isa)?;
            self.compiled_bytes.fetch_add(compiled.own_bytes, Relaxed);
            Program::new(compiled, self.clone())
        })
    }

    pub fn peak(&self) -> Result<Option<tfuse_cpu::Peak>> {
        self.isa.map(|isa| tfuse_cpu::measure_peak(isa, self.threads)).transpose()
    }

    /// The code and the packed weights of all that it has compiled.
    pub fn compiled_bytes(&self) -> usize {
        self.compiled_bytes.load(Relaxed)
    }

    pub fn compilations(&self) -> usize {
        self.compilations.load(Relaxed)
    }
}

/// What a value of `TFUSE_ISA` selects.
fn overridden_isa(name: &str) -> crate::Result<Option<Isa>> {
    let problem = match Isa::from_name(name) {
        Some(isa) if isa.features().all(has_feature) => return Ok(Some(isa)),
        None if name == "none" => return Ok(None),
        Some(_) => "this processor cannot run",
        None => "names no instruction set",
    };
    let supported = Isa::ALL.iter().filter(|isa| isa.features().all(has_feature));
    let choices: String = supported.map(|isa| format!("'{}', ", isa.name())).collect();
    let message = format!("TFUSE_ISA is '{name}', which {problem}: it must be {choices}'none' or unset");
    Err(Error::new(ErrorKind::Unsupported, message))
}
