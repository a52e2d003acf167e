//! Adding operators to a program. Each gets its result's type, and a dtype that its kernel has.
//!
//! Nothing here fails: what no kernel can do becomes a fault, which counts only if it survives pruning.

mod arithmetic;
mod functions;
mod layout;

pub use layout::{is_implied, known_sizes};

use crate::graph::{Block, Builtin, Code, Fields, Id, Operator, Program, Sizes, Slot, Tensors};
use itertools::{Itertools, chain, izip};
use std::cell::RefCell;
use tfuse_ir::{Op, Origin};
use tfuse_tensor::{Budget, DType, Tensor};

/// Methods take `&self`, so that calls nest.
#[derive(Default)]
pub struct Emitter {
    tensors: RefCell<Tensors>,
    /// Those of the innermost open block.
    operators: RefCell<Vec<Operator>>,
    origin: RefCell<Origin>,
}

/// A dtype that holds every value of another, and in which arithmetic gives the same result once it is cast back.
pub fn carrier(dtype: DType) -> Option<DType> {
    match dtype {
        DType::F16 | DType::BF16 => Some(DType::F32),
        DType::Bool | DType::I8 | DType::U8 | DType::I16 | DType::U16 => Some(DType::I32),
        DType::U32 => Some(DType::I64),
        _ => None,
    }
}

impl Emitter {
    pub fn finish(self, inputs: Vec<Id>, outputs: Vec<Id>) -> Program {
        let body = Block { inputs, operators: self.operators.into_inner(), outputs };
        let mut program = Program { tensors: self.tensors.into_inner(), body };
        program.prune();
        program
    }

    /// Builds a region: `build` adds its operators, and returns its outputs.
    pub fn block<E>(&self, inputs: Vec<Id>, build: impl FnOnce(&[Id]) -> Result<Vec<Id>, E>) -> Result<Block, E> {
        let outer = self.operators.take();
        let outputs = build(&inputs);
        let operators = self.operators.replace(outer);
        Ok(Block { inputs, operators, outputs: outputs? })
    }

    /// Takes over the operators of a block without inputs, unless one is a fault, and returns its outputs.
    pub fn adopt(&self, block: Block) -> tfuse_tensor::Result<Vec<Id>> {
        for operator in &block.operators {
            if let Code::Fault(cause) = &operator.code {
                tfuse_tensor::unsupported!("{cause}");
            }
        }
        self.operators.borrow_mut().extend(block.operators);
        Ok(block.outputs)
    }

    /// Sets the origin of what is to come, and returns the one before.
    pub fn set_origin(&self, origin: Origin) -> Origin {
        self.origin.replace(origin)
    }

    pub fn tensor(&self, slot: Slot) -> Id {
        self.tensors.borrow_mut().add(Slot { origin: self.origin.borrow().clone(), ..slot })
    }

    pub fn next_id(&self) -> Id {
        self.tensors.borrow().next_id()
    }

    pub fn edit(&self, id: Id, change: impl FnOnce(&mut Slot)) {
        change(&mut self.tensors.borrow_mut()[id]);
    }

    pub fn constant(&self, data: Tensor) -> Id {
        self.tensor(Slot::constant(data))
    }

    /// An int32 vector.
    pub fn ints(&self, elements: impl IntoIterator<Item = i64>) -> Id {
        let clamped = |element: i64| element.clamp(i32::MIN.into(), i32::MAX.into()) as i32;
        self.constant(Tensor::vector(elements.into_iter().map(clamped).collect()))
    }

    pub fn scalar(&self, dtype: DType, number: f64) -> Id {
        self.cast(self.constant(Tensor::scalar(number)), dtype)
    }

    pub fn data(&self, id: Id) -> Option<Tensor> {
        self.tensors.borrow()[id].data.clone()
    }

    pub fn dtype(&self, id: Id) -> DType {
        self.tensors.borrow()[id].dtype
    }

    pub fn shape(&self, id: Id) -> Option<Sizes> {
        self.tensors.borrow()[id].shape.clone()
    }

    /// The shape of a tensor whose rank is known.
    pub fn sizes(&self, id: Id) -> Sizes {
        self.shape(id).unwrap_or_default()
    }

    /// The type of another tensor.
    pub fn like(&self, id: Id) -> Slot {
        Slot::new(self.dtype(id), self.shape(id))
    }

    /// The type of another tensor, with other sizes.
    pub fn resized(&self, id: Id, sizes: Sizes) -> Slot {
        Slot::new(self.dtype(id), Some(sizes))
    }

    /// Adds an operator as it is.
    pub fn push(&self, code: Code, inputs: &[Id], fields: Fields, regions: Vec<Block>, outputs: Vec<Slot>) -> Vec<Id> {
        let outputs = outputs.into_iter().map(|slot| self.tensor(slot)).collect_vec();
        let operator = Operator::new(code, inputs, &outputs, self.origin.borrow().clone());
        self.operators.borrow_mut().push(Operator { fields, regions, ..operator });
        outputs
    }

    pub fn faults(&self, cause: impl ToString, inputs: &[Id], outputs: Vec<Slot>) -> Vec<Id> {
        self.push(Code::Fault(cause.to_string()), inputs, Vec::new(), Vec::new(), outputs)
    }

    pub fn fault(&self, cause: impl ToString, inputs: &[Id], output: Slot) -> Id {
        self.faults(cause, inputs, vec![output])[0]
    }

    pub fn op(&self, builtin: Builtin, inputs: &[Id], fields: Fields, output: Slot) -> Id {
        self.op_multi(builtin, inputs, fields, vec![output])[0]
    }

    /// Adds a builtin op, between casts if its kernel has only a wider dtype.
    pub fn op_multi(&self, builtin: Builtin, inputs: &[Id], fields: Fields, outputs: Vec<Slot>) -> Vec<Id> {
        let kernel = builtin.kernel();
        let ranks = chain(inputs.iter().map(|&input| self.sizes(input).len()), outputs.iter().map(Slot::rank));
        if let Some(rank) = ranks.max().filter(|&rank| rank > kernel.max_rank) {
            return self.faults(format!("{} takes no tensor of rank {rank}", kernel.name), inputs, outputs);
        }
        let subject = inputs.get(builtin.subject()).map(|&input| self.dtype(input));
        let Some(dtype) = subject.filter(|dtype| !kernel.dtypes.contains(dtype)) else {
            return self.push(Code::Builtin(builtin), inputs, fields, Vec::new(), outputs);
        };
        let Some(wide) = carrier(dtype).filter(|wide| kernel.dtypes.contains(wide)) else {
            return self.faults(format!("{} takes no {dtype}", kernel.name), inputs, outputs);
        };
        let widened = |own: DType| if own == dtype { wide } else { own };
        let inputs = inputs.iter().map(|&input| self.cast(input, widened(self.dtype(input)))).collect_vec();
        let slots = outputs.iter().map(|slot| Slot::new(widened(slot.dtype), slot.shape.clone())).collect();
        let results = self.push(Code::Builtin(builtin), &inputs, fields, Vec::new(), slots);
        izip!(results, outputs).map(|(result, slot)| self.cast(result, slot.dtype)).collect()
    }

    /// Runs a core op now, if its operands are constants.
    pub fn folded(&self, op: &Op, inputs: &[Id]) -> Option<Id> {
        let inputs = inputs.iter().map(|&input| self.data(input)).collect::<Option<_>>()?;
        Some(self.constant(tfuse_eval::run_op(op, inputs, &[], &Budget::with_memory(usize::MAX)).ok()?.pop()?))
    }
}
