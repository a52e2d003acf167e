//! Memory that a caller lends to one call.

use crate::{ALIGNMENT, Operand, Slot, Source};
use tfuse_tensor::{Error, ErrorKind, Result};

/// Writable bytes that the runtime does not own.
#[derive(Clone, Copy, Debug)]
pub struct Region {
    address: usize,
    bytes: usize,
}

impl Region {
    /// # Safety
    /// The region serves one call. Its bytes can be written, and nothing else uses them until that call's results,
    /// which may lie in them, have been dropped.
    pub unsafe fn new(start: *mut u8, bytes: usize) -> Self {
        Self { address: start.expose_provenance(), bytes }
    }

    pub(crate) fn address(self) -> usize {
        self.address
    }

    /// The start of an arena in this workspace. Whether it fits does not depend on the address.
    pub(crate) fn arena(self, bytes: usize) -> Result<usize> {
        if self.bytes < workspace_for(bytes) {
            return Err(Error::new(ErrorKind::Limit, format_args!("the workspace has only {} bytes", self.bytes)));
        }
        Ok(self.address.next_multiple_of(ALIGNMENT))
    }
}

/// Only kernels' outputs are read this way, once they are written.
impl AsRef<[u8]> for Region {
    fn as_ref(&self) -> &[u8] {
        // SAFETY: whoever made the region promised these bytes for as long as a result holds it.
        unsafe { std::slice::from_raw_parts(std::ptr::with_exposed_provenance(self.address), self.bytes) }
    }
}

pub(crate) fn workspace_for(arena_bytes: usize) -> usize {
    if arena_bytes == 0 { 0 } else { arena_bytes.saturating_add(ALIGNMENT) }
}

pub struct CallerMemory<'a> {
    /// For the arenas of segments. It may have any alignment.
    pub workspace: Option<Region>,
    /// For each result, where kernels may write it if it fits. Each is aligned to its elements.
    pub results: &'a [Option<Region>],
}

impl CallerMemory<'_> {
    pub(crate) const NONE: Self = Self { workspace: None, results: &[] };

    /// The place for a kernel's output, if that is one of the plan's results.
    pub(crate) fn destination(&self, slot: Slot, bytes: usize, results: &[Operand]) -> Option<Region> {
        let mut places = self.results.iter().zip(results).filter(|(_, result)| result.source == Source::Slot(slot));
        places.find_map(|(region, _)| region.filter(|region| region.bytes >= bytes)).map(|it| Region { bytes, ..it })
    }
}
