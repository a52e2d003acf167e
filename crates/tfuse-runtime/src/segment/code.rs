//! Mapping generated code, and calling it.

use crate::memory::no_memory;
use crate::{Kernel, KernelId, os};
use memmap2::{Mmap, MmapMut};
use std::ops::Range;
use tfuse_tensor::{Error, Result, ensure, unsupported};

#[cfg(target_arch = "x86_64")]
type Entry = unsafe extern "sysv64" fn(args: *const i64, first_task: i64, end_task: i64, scratch: *mut u8);
#[cfg(not(target_arch = "x86_64"))]
type Entry = unsafe extern "C" fn(args: *const i64, first_task: i64, end_task: i64, scratch: *mut u8);

/// A plan's kernels, executable and no longer writable.
#[derive(Default)]
pub(crate) struct Code {
    entries: Vec<Entry>,
    _map: Option<Mmap>,
}

impl Code {
    pub(crate) fn new(bytes: &[u8], kernels: &[Kernel]) -> Result<Self> {
        if kernels.is_empty() {
            return Ok(Self::default());
        }
        if !cfg!(any(target_arch = "x86_64", target_arch = "aarch64")) {
            unsupported!("generated code does not run on this processor");
        }
        let mut map = MmapMut::map_anon(bytes.len()).map_err(|_| no_memory(bytes.len()))?;
        map.copy_from_slice(bytes);
        let refused = |error| Error::unsupported(format_args!("the system refuses to run generated code: {error}"));
        let map = map.make_exec().map_err(refused)?;
        #[cfg(target_arch = "aarch64")]
        os::flush_instruction_cache(&map);
        let ends = kernels.iter().skip(1).map(|next| next.offset).chain([bytes.len()]);
        let start = map.as_ptr().addr();
        os::name_code(
            kernels.iter().zip(ends).map(|(kernel, end)| (start + kernel.offset..start + end, &*kernel.name)),
        );
        Ok(Self { entries: entries(&map, kernels)?, _map: Some(map) })
    }

    /// Kernels that are part of the program, and so executable already.
    pub(crate) fn linked(text: &'static [u8], kernels: &[Kernel]) -> Result<Self> {
        Ok(Self { entries: entries(text, kernels)?, _map: None })
    }

    /// # Safety
    /// The arguments are those that a binding worked out for a launch of this kernel, with the addresses of live buffers.
    /// No other thread runs these tasks or has this scratch.
    pub(super) unsafe fn call(&self, kernel: KernelId, arguments: &[i64], tasks: Range<u64>, scratch: usize) {
        let scratch = std::ptr::with_exposed_provenance_mut(scratch);
        // SAFETY: the kernel keeps to the ranges that its launch declares, and the binding found each inside a buffer.
        unsafe { self.entries[kernel.0](arguments.as_ptr(), tasks.start as i64, tasks.end as i64, scratch) };
    }
}

fn entries(code: &[u8], kernels: &[Kernel]) -> Result<Vec<Entry>> {
    let entry = |kernel: &Kernel| {
        ensure!(kernel.offset < code.len(), "the kernel '{}' lies outside the plan's code", kernel.name);
        // SAFETY: a plan's kernels are functions of this type, and a `Code` keeps them as long as these pointers.
        Ok(unsafe { std::mem::transmute::<*const u8, Entry>(code[kernel.offset..].as_ptr()) })
    };
    kernels.iter().map(entry).collect()
}
