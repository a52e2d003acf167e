//! For tests: each kernel runs on copies of its buffers that touch a guard page, so a stray access ends the process.

use super::code::Code;
use crate::{Argument, Buffer, Launch, Segment, Storage};
use memmap2::MmapMut;
use std::cell::Cell;
use std::collections::BTreeMap;
use std::ops::Range;
use std::ptr::{copy_nonoverlapping, with_exposed_provenance_mut};
use tfuse_tensor::{Dim, bytes_of};

/// A multiple of any system's page.
const GUARD_BYTES: usize = 64 << 10;

/// The end of a buffer that touches its guard page.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Edge {
    First,
    Last,
}

thread_local! {
    pub(super) static EDGE: Cell<Option<Edge>> = const { Cell::new(None) };
}

/// Guards the kernels that this thread calls during the work, whose calls must each run on one thread.
pub fn with_guard_pages<T>(edge: Edge, work: impl FnOnce() -> T) -> T {
    let before = EDGE.replace(Some(edge));
    let result = work();
    EDGE.set(before);
    result
}

/// Bytes between two inaccessible pages, against one of them.
pub struct Guarded {
    map: MmapMut,
    used: Range<usize>,
}

impl Guarded {
    pub fn new(bytes: usize, edge: Edge) -> Self {
        // QEMU refuses to protect no pages.
        let end = GUARD_BYTES + bytes.max(1).next_multiple_of(GUARD_BYTES);
        let map = MmapMut::map_anon(end + GUARD_BYTES).expect("memory for a guarded buffer");
        let start = if edge == Edge::First { GUARD_BYTES } else { end - bytes };
        let mut guarded = Self { map, used: start..start + bytes };
        guarded.protect(0..GUARD_BYTES, libc::PROT_NONE);
        guarded.protect(end..end + GUARD_BYTES, libc::PROT_NONE);
        guarded
    }

    pub fn holding(bytes: &[u8], edge: Edge) -> Self {
        let mut guarded = Self::new(bytes.len(), edge);
        guarded.bytes().copy_from_slice(bytes);
        guarded
    }

    pub fn bytes(&mut self) -> &mut [u8] {
        &mut self.map[self.used.clone()]
    }

    pub fn address(&mut self) -> i64 {
        self.bytes().as_mut_ptr().expose_provenance() as i64
    }

    fn forbid_writes(&mut self) {
        self.protect(GUARD_BYTES..self.map.len() - GUARD_BYTES, libc::PROT_READ);
    }

    fn protect(&mut self, pages: Range<usize>, protection: libc::c_int) {
        // SAFETY: these pages are this mapping's own, and only generated code that strays uses them as they forbid.
        let status = unsafe { libc::mprotect(self.map[pages.clone()].as_mut_ptr().cast(), pages.len(), protection) };
        assert_eq!(status, 0, "cannot protect a page");
    }
}

/// One call of a kernel, with its arguments as the binding worked them out.
pub(super) struct GuardedCall<'a> {
    pub(super) segment: &'a Segment,
    pub(super) launch: &'a Launch,
    pub(super) symbols: &'a [i64],
    pub(super) words: &'a [i64],
}

impl GuardedCall<'_> {
    /// Gives the kernel only the bytes that its launch declares, and its inputs only to read.
    ///
    /// # Safety
    /// As for [`Code::call`], and no other thread uses these buffers.
    pub(super) unsafe fn run(&self, code: &Code, tasks: Range<u64>, edge: Edge) {
        let at = |address: i64| with_exposed_provenance_mut::<u8>(address as usize);
        let mut words = self.words.to_vec();
        let mut copies = Vec::new();
        for (buffer, (span, positions)) in self.spans() {
            let mut copy = Guarded::new((span.end - span.start) as usize, edge);
            let (address, bytes) = (copy.address(), copy.used.len());
            // SAFETY: the binding found the span inside a live buffer, and the copy is as long.
            unsafe { copy_nonoverlapping(at(span.start), at(address), bytes) };
            positions.into_iter().for_each(|it| words[it] = address.wrapping_add(words[it].wrapping_sub(span.start)));
            let is_input = buffer.is_some_and(|it| matches!(self.segment.buffers[it.0], Storage::Input(_)));
            if is_input {
                copy.forbid_writes();
            }
            copies.push((copy, (!is_input).then_some(span.start)));
        }
        let mut scratch = Guarded::new(self.evaluate(&self.launch.scratch_bytes) as usize, edge);
        let mut table = Guarded::holding(bytes_of(&words), edge);
        // SAFETY: the table holds these words, at a multiple of their size from a page's edge.
        let words = unsafe { std::slice::from_raw_parts(at(table.address()).cast(), words.len()) };
        // SAFETY: the copies stand for the buffers that the caller vouched for.
        unsafe { code.call(self.launch.kernel, words, tasks, scratch.address() as usize) };
        for (mut copy, home) in copies {
            let Some(home) = home else { continue };
            // SAFETY: the bytes go back to where they came from, which kernels may write.
            unsafe { copy_nonoverlapping(at(copy.address()), at(home), copy.used.len()) };
        }
    }

    /// For each buffer, the addresses that the launch may touch and the arguments that point there.
    /// `None` is the place for a bad index.
    fn spans(&self) -> BTreeMap<Option<Buffer>, (Range<i64>, Vec<usize>)> {
        let mut spans = BTreeMap::<_, (Range<i64>, Vec<usize>)>::new();
        for (position, (argument, &word)) in self.launch.arguments.iter().zip(self.words).enumerate() {
            let (buffer, own) = match argument {
                Argument::Value(_) => continue,
                Argument::Fault => (None, word..word + size_of::<[i64; 2]>() as i64),
                Argument::Address { buffer, offset, touched } => {
                    let start = word.wrapping_sub(self.evaluate(offset));
                    let [low, high] = touched.each_ref().map(|bound| self.evaluate(bound));
                    (Some(*buffer), if low < high { start + low..start + high } else { start..start })
                }
            };
            let (span, positions) = spans.entry(buffer).or_insert((own.clone(), Vec::new()));
            if span.is_empty() {
                *span = own;
            } else if !own.is_empty() {
                *span = span.start.min(own.start)..span.end.max(own.end);
            }
            positions.push(position);
        }
        spans
    }

    fn evaluate(&self, dim: &Dim) -> i64 {
        dim.evaluate(self.symbols).expect("the binding has evaluated it")
    }
}
