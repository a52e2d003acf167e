//! From imported functions to programs, and the choice of a program for a call.

mod cache;
mod late;
mod pattern;
mod program;
mod variants;

pub use program::Program;
pub use variants::Variants;

use crate::{Error, ErrorKind};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use tfuse_codegen::Isa;
use tfuse_ir::Function;
use tfuse_tensor::Result;

/// What all the programs of one model have in common.
#[derive(Clone)]
pub struct Compiler {
    isa: Option<Isa>,
    threads: usize,
    compilations: Arc<AtomicUsize>,
}

impl Compiler {
    /// With 0 threads, one for each processor.
    pub fn new(threads: usize) -> crate::Result<Self> {
        let isa = match std::env::var_os("TFUSE_ISA").filter(|name| !name.is_empty()) {
            None => Isa::host(),
            Some(name) if name == "none" => None,
            Some(name) => {
                let message = format!("TFUSE_ISA is '{}', but it must be 'none' or unset", name.display());
                return Err(Error::new(ErrorKind::Unsupported, message));
            }
        };
        let threads = if threads == 0 { tfuse_runtime::default_threads() } else { threads };
        Ok(Self { isa, threads, compilations: Arc::default() })
    }

    pub fn optimize(&self, function: Function) -> Result<Function> {
        let _span = tracing::info_span!("optimize").entered();
        tfuse_opt::optimize(function, self.isa.map(|_| &tfuse_cpu::CpuPolicy as _))
    }

    pub fn compile(&self, function: Function) -> Result<Program> {
        self.compilations.fetch_add(1, Relaxed);
        let function = self.optimize(function)?;
        let _span = tracing::info_span!("plan").entered();
        Program::new(tfuse_cpu::plan(&function, self.isa)?, self.clone())
    }

    pub fn peak(&self) -> Result<Option<tfuse_cpu::Peak>> {
        self.isa.map(|isa| tfuse_cpu::measure_peak(isa, self.threads)).transpose()
    }

    pub fn compilations(&self) -> usize {
        self.compilations.load(Relaxed)
    }
}
