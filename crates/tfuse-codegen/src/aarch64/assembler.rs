//! Collects instructions, labels and constants, and lays them out as a function.

use dynasmrt::aarch64::Aarch64Relocation;
use dynasmrt::{DynamicLabel, DynasmApi, DynasmLabelApi, SimpleAssembler, VecAssembler};
use rustc_hash::FxHashMap;

use super::VECTOR_BYTES;
use super::registers::{POOL, SP, TEMPORARIES, is_callee_saved, is_vector};
use crate::ir::{Compare, Load, Part, Store, VectorBytes};
use crate::target::{Label, Register, RegisterSet};

const PAGE_BYTES: usize = 4096;
const SAVED_BYTES: usize = 8;
/// Of the stack, of loops and of the pool.
const ALIGNMENT: usize = 16;
const CONDITIONAL_REACH: usize = 1 << 20;

type Layout = VecAssembler<Aarch64Relocation>;

/// That the last comparison holds, or that it does not.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Condition {
    pub compare: Compare,
    pub holds: bool,
}

/// What cannot be encoded before the whole function is known.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mark {
    Label(Label),
    Jump(Label),
    JumpIf(Condition, Label),
    Padding,
}

pub struct Assembler {
    pub(super) code: SimpleAssembler,
    pub(super) written: RegisterSet,
    /// Each with the offset in `code` that it comes before.
    marks: Vec<(usize, Mark)>,
    labels: usize,
    pool: Vec<u8>,
    pool_offsets: FxHashMap<VectorBytes, usize>,
}

impl Default for Assembler {
    fn default() -> Assembler {
        Assembler {
            code: SimpleAssembler::new(),
            written: RegisterSet::default(),
            marks: Vec::new(),
            labels: 0,
            pool: Vec::new(),
            pool_offsets: FxHashMap::default(),
        }
    }
}

impl Assembler {
    pub(super) fn mark(&mut self, mark: Mark) {
        self.marks.push((self.code.ops.len(), mark));
    }

    pub(super) fn new_label(&mut self) -> Label {
        self.labels += 1;
        Label(self.labels - 1)
    }

    /// Drops a jump that would only lead to the next instruction.
    pub(super) fn place_label(&mut self, label: Label) {
        let last = self.marks.iter().rposition(|(_, mark)| !matches!(mark, Mark::Label(_)));
        if let Some(last) = last.filter(|&last| self.marks[last] == (self.code.ops.len(), Mark::Jump(label))) {
            self.marks.remove(last);
        }
        self.mark(Mark::Label(label));
    }

    /// The offset of a vector in the pool.
    pub(super) fn pooled(&mut self, bytes: &[u8]) -> i64 {
        let offset = self.pool_offsets.entry(VectorBytes::from_slice(bytes)).or_insert_with(|| {
            self.pool.extend_from_slice(bytes);
            self.pool.len() - VECTOR_BYTES
        });
        *offset as i64
    }

    pub(super) fn assemble(mut self, frame_bytes: usize) -> Vec<u8> {
        let saved = self.written.iter().filter(|&register| is_callee_saved(register));
        let saved: Vec<(Register, usize)> = saved.zip((0..).step_by(SAVED_BYTES)).collect();
        let [saved_bytes, frame_bytes] =
            [saved.len() * SAVED_BYTES, frame_bytes].map(|n| n.next_multiple_of(ALIGNMENT));

        self.add_constant(SP, SP, frame_bytes as i64);
        for &(register, offset) in &saved {
            let load = if is_vector(register) { Load::Front(SAVED_BYTES as u8) } else { Load::I64 };
            self.read(load, register, (SP, offset as i64));
        }
        self.add_constant(SP, SP, saved_bytes as i64);
        emit!(self.code; ret);
        let body = self.link();

        let mut entry = Assembler::default();
        entry.add_constant(SP, SP, -(saved_bytes as i64));
        for &(register, offset) in &saved {
            let low_half = Store::Part(Part { offset: 0, bytes: SAVED_BYTES as u8 });
            entry.write(if is_vector(register) { low_half } else { Store::I64 }, register, (SP, offset as i64));
        }
        // Touching each page in turn makes an overflow hit the stack's guard page.
        for start in (0..frame_bytes).step_by(PAGE_BYTES) {
            entry.add_constant(SP, SP, -(PAGE_BYTES.min(frame_bytes - start) as i64));
            emit!(entry.code; str xzr, [sp]);
        }
        if !self.pool.is_empty() {
            entry.point_to_pool(body.len());
        }
        pad(&mut entry.code);
        [entry.code.ops, body, self.pool].concat()
    }

    /// Ends the entry code, which a body of this length and then the pool will follow.
    fn point_to_pool(&mut self, body_bytes: usize) {
        let [distance, _] = TEMPORARIES;
        self.set(distance, body_bytes as i64);
        let here = self.code.ops.len();
        let to_body = (here + 2 * size_of::<u32>()).next_multiple_of(ALIGNMENT) - here;
        emit!(self.code; adr X(POOL), to_body as i32; add X(POOL), X(POOL), X(distance));
    }

    /// The code with its marks encoded, padded at the end.
    fn link(&self) -> Vec<u8> {
        let mut layout = Layout::new(0);
        let labels: Vec<DynamicLabel> = (0..self.labels).map(|_| layout.new_dynamic_label()).collect();
        let is_small = self.code.ops.len() + self.marks.len() * ALIGNMENT < CONDITIONAL_REACH;
        let mut copied = 0;
        for &(offset, mark) in &self.marks {
            layout.extend(&self.code.ops[std::mem::replace(&mut copied, offset)..offset]);
            match mark {
                Mark::Label(label) => layout.dynamic_label(labels[label.0]),
                Mark::Padding => pad(&mut layout),
                Mark::Jump(label) => emit!(layout; b =>labels[label.0]),
                Mark::JumpIf(condition, label) if is_small => jump_if(&mut layout, condition, labels[label.0]),
                Mark::JumpIf(condition, label) => {
                    let past = layout.new_dynamic_label();
                    jump_if(&mut layout, Condition { holds: !condition.holds, ..condition }, past);
                    emit!(layout; b =>labels[label.0]; =>past);
                }
            }
        }
        layout.extend(&self.code.ops[copied..]);
        pad(&mut layout);
        layout.finalize().expect("labels are bound, and within reach")
    }
}

fn jump_if(layout: &mut Layout, Condition { compare, holds }: Condition, to: DynamicLabel) {
    match (compare, holds) {
        (Compare::Less, true) => emit!(layout; b.lt =>to),
        (Compare::Less, false) => emit!(layout; b.ge =>to),
        (Compare::LessEqual, true) => emit!(layout; b.le =>to),
        (Compare::LessEqual, false) => emit!(layout; b.gt =>to),
        (Compare::Equal, true) | (Compare::NotEqual, false) => emit!(layout; b.eq =>to),
        (Compare::Equal, false) | (Compare::NotEqual, true) => emit!(layout; b.ne =>to),
    }
}

fn pad(code: &mut impl DynasmApi) {
    while !code.offset().0.is_multiple_of(ALIGNMENT) {
        emit!(code; nop);
    }
}
