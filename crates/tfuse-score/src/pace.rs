//! How many rows make a chunk, which is what one thread scores at a time.

/// A chunk ends at either. Small ones stay in the processor's cache.
const CHUNK_ROWS: usize = 2048;
const CHUNK_BYTES: usize = 2 << 20;
/// However large they are, rows must meet in a call to show whether they are independent.
const LEAST_ROWS: usize = 4;
/// A path is short, but its file may not be.
const CHUNK_FILES: usize = 16;

#[derive(Clone, Copy)]
pub struct Pace {
    /// All but the last chunk hold a multiple of this.
    step: usize,
    max_rows: usize,
}

impl Pace {
    pub(crate) fn new(step: usize, reads_files: bool) -> Self {
        Self { step, max_rows: if reads_files { CHUNK_FILES } else { CHUNK_ROWS } }
    }

    pub fn is_full(self, rows: usize, bytes: usize) -> bool {
        (rows >= self.max_rows || bytes >= CHUNK_BYTES) && rows >= LEAST_ROWS && rows.is_multiple_of(self.step)
    }

    /// For a table of this size.
    pub fn chunk_rows(self, rows: usize, bytes: usize) -> usize {
        let row_bytes = bytes.checked_div(rows).unwrap_or(0).max(1);
        (CHUNK_BYTES / row_bytes).clamp(LEAST_ROWS, self.max_rows).next_multiple_of(self.step)
    }
}
