//! Symbolic dimensions as tensors.

use super::Lowering;
use crate::graph::{Builtin, Id, Slot};
use itertools::Itertools;
use tfuse_ir::Node;
use tfuse_tensor::{DType, Dim, Formula, Result, bail};

impl Lowering<'_> {
    /// Reads off a tensor each dimension that is new. Pruning drops those that nothing asks for.
    pub(super) fn learn_sizes(&self, id: Id, dims: &[Dim]) {
        for (axis, dim) in dims.iter().enumerate() {
            if dim.as_constant().is_none() && !self.sizes.borrow().contains_key(dim) {
                self.sizes.borrow_mut().insert(dim.clone(), self.axis_size(id, axis));
            }
        }
    }

    pub(super) fn measure(&self, node: &Node) -> Result<()> {
        let (&[symbol], &[value]) = (&node.defines[..], &node.inputs[..]) else { bail!("a size has no source") };
        let size = match self.function.known_dims(value).as_deref() {
            Some([dim]) => self.size(dim),
            _ => self.as_size(self.id(value)),
        };
        self.sizes.borrow_mut().insert(symbol.into(), size);
        Ok(())
    }

    pub(super) fn size_vector(&self, dims: &[Dim]) -> Id {
        if dims.is_empty() {
            self.ints([])
        } else {
            self.concat(&dims.iter().map(|dim| self.size(dim)).collect_vec(), 0)
        }
    }

    pub(super) fn size(&self, dim: &Dim) -> Id {
        if let Some(&known) = self.sizes.borrow().get(dim) {
            return known;
        }
        let fault = |cause: &str| self.fault(cause, &[], Slot::new(DType::I32, Some(vec![Some(1)])));
        let combined = |builtin, dims: &[Dim]| {
            let sizes = dims.iter().map(|dim| self.size(dim));
            sizes.reduce(|a, b| self.binary(builtin, a, b)).unwrap_or_else(|| fault("a size has no terms"))
        };
        let size = match dim.formula() {
            Formula::Constant(value) if i32::try_from(value).is_ok() => self.ints([value]),
            Formula::Constant(_) => fault("a size or an index needs more than 32 bits"),
            Formula::Symbol(_) => fault("a size is not known where it is needed"),
            Formula::Sum(terms) => combined(Builtin::Add, &terms),
            Formula::Product(factors) => combined(Builtin::Mul, &factors),
            // A slice's open end may be the largest int64.
            Formula::Min(operands) => combined(Builtin::Min, &operands.map(|it| bounded(it, i32::MAX, i64::min))),
            Formula::Max(operands) => combined(Builtin::Max, &operands.map(|it| bounded(it, i32::MIN, i64::max))),
            Formula::Div(operands) if operands[1].differs_from(&Dim::ZERO) => combined(Builtin::FloorDiv, &operands),
            Formula::Div([dividend, divisor]) => {
                let divisor = self.size(&divisor);
                let is_zero = self.equal(divisor, 0.0);
                let quotient = self.binary(Builtin::FloorDiv, self.size(&dividend), self.select(is_zero, 1.0, divisor));
                self.select(is_zero, 0.0, quotient)
            }
            Formula::IfNegative([test, a, b]) => {
                self.select(self.less(self.size(&test), 0.0), self.size(&a), self.size(&b))
            }
        };
        self.sizes.borrow_mut().insert(dim.clone(), size);
        size
    }
}

fn bounded(dim: Dim, bound: i32, nearer: fn(i64, i64) -> i64) -> Dim {
    dim.as_constant().map_or(dim, |constant| nearer(constant, bound.into()).into())
}
