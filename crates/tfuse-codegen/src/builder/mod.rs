//! The kernel builder. Rules apply as values are made, so the IR is never rewritten for them.

mod control;
mod memory;
mod scalar;
mod scopes;
mod shuffle;
mod vector;

use std::cell::{Cell, RefCell};

use rustc_hash::FxHashMap;

pub use control::Carried;
pub use scalar::{Cond, Int};
use scopes::Scopes;
pub use vector::{Mask, Vector};

use crate::ir::{self, Class, Op, Origin, ScalarOp, Value};
use crate::{Code, Isa};

/// A kernel under construction.
///
/// Misuse is a fault of the calling compiler, and panics: mixed lanes, a count out of range, or a value used outside
/// the loop or branch that made it.
pub struct Kernel {
    isa: Isa,
    scopes: RefCell<Scopes>,
    /// The constants whose lanes are all alike, by their first eight bytes. Vector math asks for them very often.
    uniforms: RefCell<FxHashMap<u64, Value>>,
    stack_bytes: Cell<usize>,
}

impl Kernel {
    pub fn new(isa: Isa) -> Kernel {
        Kernel { isa, scopes: RefCell::new(Scopes::new()), uniforms: RefCell::default(), stack_bytes: Cell::new(0) }
    }

    pub fn isa(&self) -> Isa {
        self.isa
    }

    /// An entry of the argument block, which must not change while the kernel runs.
    pub fn argument(&self, index: usize) -> Int {
        Int::of(self.leaf(Class::Scalar, Origin::Argument(index)))
    }

    pub fn first_task(&self) -> Int {
        Int::of(ir::FIRST_TASK)
    }

    pub fn end_task(&self) -> Int {
        Int::of(ir::END_TASK)
    }

    pub fn scratch(&self) -> Int {
        Int::of(ir::SCRATCH)
    }

    /// The address of a new, uninitialised, vector-aligned area in the frame.
    pub fn stack(&self, bytes: usize) -> Int {
        let offset = self.stack_bytes.get();
        self.stack_bytes.set(offset + bytes.next_multiple_of(self.isa.vector_bytes()));
        let offset = u32::try_from(offset).expect("stack areas are small");
        Int::of(self.pure(Op::Scalar(ScalarOp::StackArea(offset)), &[]))
    }

    pub fn finish(self) -> Code {
        let (definitions, body) = self.scopes.into_inner().finish();
        self.isa.compile(ir::Function { definitions, body, stack_bytes: self.stack_bytes.get() })
    }

    fn leaf(&self, class: Class, origin: Origin) -> Value {
        self.scopes.borrow_mut().leaf(class, origin)
    }

    fn pure(&self, op: Op, operands: &[Value]) -> Value {
        self.scopes.borrow_mut().pure(op, operands)
    }
}
