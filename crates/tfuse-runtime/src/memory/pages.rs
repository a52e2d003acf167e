//! Memory straight from the operating system.

use crate::os::{self, HUGE_PAGE_BYTES};
use memmap2::MmapMut;
use std::ops::Range;
use tfuse_tensor::{Error, ErrorKind, Result};

/// Zeroed bytes that start at a page boundary, on huge pages if they fill one.
pub(crate) struct Pages {
    map: MmapMut,
    used: Range<usize>,
}

impl Pages {
    pub(crate) fn new(bytes: usize) -> Result<Self> {
        let map = |length| MmapMut::map_anon(length).map_err(|_| no_memory(bytes));
        if bytes < HUGE_PAGE_BYTES {
            return Ok(Self { map: map(bytes)?, used: 0..bytes });
        }
        // Only whole, aligned huge pages are granted. The slack around them is never touched, so it costs nothing.
        let map = map(bytes.saturating_add(2 * HUGE_PAGE_BYTES))?;
        let start = map.as_ptr().align_offset(HUGE_PAGE_BYTES);
        // A last one that is far from full would be resident for nothing.
        os::prefer_huge_pages(&map, start, (bytes + HUGE_PAGE_BYTES / 4) / HUGE_PAGE_BYTES * HUGE_PAGE_BYTES);
        Ok(Self { map, used: start..start + bytes })
    }

    pub(crate) fn len(&self) -> usize {
        self.used.len()
    }
}

impl AsRef<[u8]> for Pages {
    fn as_ref(&self) -> &[u8] {
        &self.map[self.used.clone()]
    }
}

impl AsMut<[u8]> for Pages {
    fn as_mut(&mut self) -> &mut [u8] {
        &mut self.map[self.used.clone()]
    }
}

pub(crate) fn no_memory(bytes: usize) -> Error {
    Error::new(ErrorKind::Limit, format_args!("no memory for {bytes} bytes"))
}

/// The length of these buffers when each starts at an aligned offset.
pub(crate) fn aligned_total(sizes: impl IntoIterator<Item = usize>) -> Result<usize> {
    let add = |total: usize, size: usize| total.checked_add(size.checked_next_multiple_of(crate::ALIGNMENT)?);
    let total = sizes.into_iter().try_fold(0, add).unwrap_or(usize::MAX);
    isize::try_from(total).map(|_| total).map_err(|_| no_memory(total))
}
