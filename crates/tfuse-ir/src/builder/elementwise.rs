//! Elementwise ops, with NumPy's broadcasting.

use super::Builder;
use crate::{Binary, Compare, Op, Unary, Value};
use itertools::Itertools;
use tfuse_tensor::{DType, Dim, Result, ensure};

/// A value, or a number that takes the dtype of the value beside it.
#[derive(Clone, Copy)]
pub enum Operand {
    Value(Value),
    Number(f64),
}

impl From<Value> for Operand {
    fn from(value: Value) -> Self {
        Self::Value(value)
    }
}

impl From<f64> for Operand {
    fn from(number: f64) -> Self {
        Self::Number(number)
    }
}

macro_rules! shorthands {
    ($method:ident: $($name:ident => $op:expr),+ $(,)?) => {$(
        pub fn $name(&self, a: impl Into<Operand>, b: impl Into<Operand>) -> Result<Value> {
            self.$method($op, a, b)
        }
    )+};
}

impl Builder {
    shorthands! { binary:
        add => Binary::Add, sub => Binary::Sub, mul => Binary::Mul, div => Binary::Div,
        min => Binary::Min, max => Binary::Max, and => Binary::And, or => Binary::Or,
    }

    shorthands! { compare:
        less => Compare::Less, less_equal => Compare::LessEqual,
        equal => Compare::Equal, not_equal => Compare::NotEqual,
    }

    pub fn greater(&self, a: impl Into<Operand>, b: impl Into<Operand>) -> Result<Value> {
        self.less(b, a)
    }

    pub fn greater_equal(&self, a: impl Into<Operand>, b: impl Into<Operand>) -> Result<Value> {
        self.less_equal(b, a)
    }

    pub fn unary(&self, unary: Unary, x: Value) -> Result<Value> {
        self.op(Op::Unary(unary), &[x])
    }

    pub fn binary(&self, binary: Binary, a: impl Into<Operand>, b: impl Into<Operand>) -> Result<Value> {
        self.elementwise(Op::Binary(binary), &self.pair(a.into(), b.into())?)
    }

    pub fn compare(&self, compare: Compare, a: impl Into<Operand>, b: impl Into<Operand>) -> Result<Value> {
        self.elementwise(Op::Compare(compare), &self.pair(a.into(), b.into())?)
    }

    pub fn select(&self, condition: Value, a: impl Into<Operand>, b: impl Into<Operand>) -> Result<Value> {
        let [a, b] = self.pair(a.into(), b.into())?;
        self.elementwise(Op::Select, &[condition, a, b])
    }

    pub fn cast(&self, x: Value, dtype: DType) -> Result<Value> {
        if self.dtype(x) == dtype { Ok(x) } else { self.op(Op::Cast(dtype), &[x]) }
    }

    /// Two numbers alone are float32.
    fn pair(&self, a: Operand, b: Operand) -> Result<[Value; 2]> {
        let dtype = match (a, b) {
            (Operand::Value(value), _) | (_, Operand::Value(value)) => self.dtype(value),
            _ => DType::F32,
        };
        let value = |operand| match operand {
            Operand::Value(value) => Ok(value),
            Operand::Number(number) => self.scalar(dtype, number),
        };
        Ok([value(a)?, value(b)?])
    }

    fn elementwise(&self, op: Op, inputs: &[Value]) -> Result<Value> {
        self.op(op, &self.settle_broadcast(inputs, 0)?)
    }

    /// The shape to which these broadcast, if they do: that is checked when they are broadcast to it.
    pub fn common_shape(&self, shapes: &[&[Dim]]) -> Result<Vec<Dim>> {
        let mut result = vec![Dim::ONE; shapes.iter().map(|shape| shape.len()).max().unwrap_or(0)];
        for shape in shapes {
            for (whole, dim) in result.iter_mut().rev().zip(shape.iter().rev()) {
                if dim.is(1) || dim == whole {
                    continue;
                }
                let clash = dim.as_constant().is_some() && whole.as_constant().is_some_and(|size| size != 1);
                ensure!(!clash, "the shapes {:?} do not broadcast", shapes.iter().format(" and "));
                let [first, second] = if *whole < *dim { [&*whole, dim] } else { [dim, &*whole] };
                *whole = first.if_equal(1, second, first);
            }
        }
        Ok(result)
    }

    /// Broadcasts explicitly wherever only a run can tell which operand repeats. The last `kept` axes take no part.
    pub(super) fn settle_broadcast(&self, inputs: &[Value], kept: usize) -> Result<Vec<Value>> {
        let shapes: Vec<_> = inputs.iter().map(|&input| self.shape(input)).try_collect()?;
        let common = self.common_shape(&shapes.iter().map(|shape| &shape[..shape.len() - kept]).collect_vec())?;
        let settle = |(&input, shape): (&Value, &crate::Shape)| {
            let mut settled = shape.to_vec();
            let axes = settled.iter_mut().rev().skip(kept).zip(common.iter().rev());
            axes.filter(|(dim, _)| !dim.is(1)).for_each(|(dim, whole)| dim.clone_from(whole));
            if settled[..] == shape[..] { Ok(input) } else { self.broadcast(input, settled) }
        };
        inputs.iter().zip(&shapes).map(settle).collect()
    }
}
