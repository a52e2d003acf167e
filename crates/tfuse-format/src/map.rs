//! Files mapped into memory.

use bytes::Bytes;
use memmap2::Mmap;
use std::fs::File;
use std::io;

pub(crate) fn map(file: &File) -> io::Result<Bytes> {
    // SAFETY: the map is read-only, and whoever chooses `Weights::Mapped` promises to leave the file unchanged.
    unsafe { Mmap::map(file) }.map(Bytes::from_owner)
}
