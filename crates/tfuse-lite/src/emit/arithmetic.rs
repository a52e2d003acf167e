//! Elementwise ops and reductions.

use super::Emitter;
use crate::graph::{Builtin, Field, Id, Sizes, Slot};
use tfuse_ir::Op;
use tfuse_tensor::DType;

/// A tensor, or a number that takes the other operand's dtype.
#[derive(Clone, Copy)]
pub enum Operand {
    Tensor(Id),
    Number(f64),
}

impl From<Id> for Operand {
    fn from(id: Id) -> Self {
        Self::Tensor(id)
    }
}

impl From<f64> for Operand {
    fn from(number: f64) -> Self {
        Self::Number(number)
    }
}

macro_rules! binary_methods {
    ($($name:ident $builtin:ident,)+) => {$(
        pub fn $name(&self, a: impl Into<Operand>, b: impl Into<Operand>) -> Id {
            self.binary(Builtin::$builtin, a, b)
        }
    )+};
}

impl Emitter {
    binary_methods! { add Add, sub Sub, mul Mul, div Div, min Min, max Max, less Less, equal Equal, }

    pub fn unary(&self, builtin: Builtin, x: Id) -> Id {
        self.op(builtin, &[x], Vec::new(), self.like(x))
    }

    pub fn binary(&self, builtin: Builtin, a: impl Into<Operand>, b: impl Into<Operand>) -> Id {
        let inputs = self.pair(a.into(), b.into());
        let compares = matches!(builtin, Builtin::Less | Builtin::LessEqual | Builtin::Equal | Builtin::NotEqual);
        let dtype = if compares { DType::Bool } else { self.dtype(inputs[0]) };
        self.op(builtin, &inputs, Vec::new(), Slot::new(dtype, self.common_shape(&inputs)))
    }

    pub fn select(&self, condition: Id, a: impl Into<Operand>, b: impl Into<Operand>) -> Id {
        let [a, b] = self.pair(a.into(), b.into());
        let inputs = [condition, a, b];
        self.op(Builtin::Select, &inputs, Vec::new(), Slot::new(self.dtype(a), self.common_shape(&inputs)))
    }

    pub fn cast(&self, x: Id, dtype: DType) -> Id {
        if self.dtype(x) == dtype {
            return x;
        }
        let output = Slot::new(dtype, self.shape(x));
        self.folded(&Op::Cast(dtype), &[x]).unwrap_or_else(|| {
            if Builtin::Cast.kernel().dtypes.contains(&dtype) {
                self.op(Builtin::Cast, &[x], Vec::new(), output)
            } else {
                self.fault(format!("CAST gives no {dtype}"), &[x], output)
            }
        })
    }

    pub fn softmax(&self, x: Id) -> Id {
        self.op(Builtin::Softmax, &[x], vec![(0, Field::Float(1.0))], self.like(x))
    }

    /// The axes stay, with size 1.
    pub fn reduce(&self, builtin: Builtin, x: Id, axes: &[usize]) -> Id {
        let mut sizes = self.sizes(x);
        axes.iter().for_each(|&axis| sizes[axis] = Some(1));
        let axes = self.ints(axes.iter().map(|&axis| axis as i64));
        self.op(builtin, &[x, axes], vec![(0, Field::flag(true))], self.resized(x, sizes))
    }

    fn pair(&self, a: Operand, b: Operand) -> [Id; 2] {
        let dtype = match (a, b) {
            (Operand::Tensor(id), _) | (_, Operand::Tensor(id)) => self.dtype(id),
            _ => DType::F32,
        };
        [a, b].map(|operand| match operand {
            Operand::Tensor(id) => id,
            Operand::Number(number) => self.scalar(dtype, number),
        })
    }

    pub fn common_shape(&self, inputs: &[Id]) -> Option<Sizes> {
        let shapes = inputs.iter().map(|&input| self.shape(input)).collect::<Option<Vec<_>>>()?;
        let mut common = vec![Some(1); shapes.iter().map(Vec::len).max()?];
        for shape in shapes {
            for (whole, size) in common.iter_mut().rev().zip(shape.into_iter().rev()) {
                if *whole == Some(1) || size.is_some_and(|size| size != 1) {
                    *whole = size;
                }
            }
        }
        Some(common)
    }
}
