//! Ops that change shapes: views, joins, reductions and products.

use super::Builder;
use crate::{Op, Range, Reduction, Value};
use itertools::{Itertools, izip};
use tfuse_tensor::{DType, Dim, Result, Tensor, bail, ensure};

fn dims(shape: impl IntoIterator<Item = impl Into<Dim>>) -> Vec<Dim> {
    shape.into_iter().map(Into::into).collect()
}

impl Builder {
    pub fn reshape(&self, x: Value, shape: impl IntoIterator<Item = impl Into<Dim>>) -> Result<Value> {
        self.op(Op::Reshape(dims(shape)), &[x])
    }

    pub fn transpose(&self, x: Value, order: impl IntoIterator<Item = usize>) -> Result<Value> {
        self.op(Op::Transpose(order.into_iter().collect()), &[x])
    }

    /// Moves one axis to another place, keeping the order of the rest.
    pub fn move_axis(&self, x: Value, from: usize, to: usize) -> Result<Value> {
        let rank = self.rank(x)?;
        ensure!(from.max(to) < rank, "a tensor of rank {rank} has no axis {}", from.max(to));
        let mut order = (0..rank).filter(|&axis| axis != from).collect_vec();
        order.insert(to, from);
        self.transpose(x, order)
    }

    pub fn slice(&self, x: Value, ranges: Vec<Range>) -> Result<Value> {
        self.op(Op::Slice(ranges), &[x])
    }

    /// Slices one axis and keeps the others whole.
    pub fn slice_axis(&self, x: Value, axis: usize, range: Range) -> Result<Value> {
        let mut ranges = self.shape(x)?.iter().map(Range::whole).collect_vec();
        ensure!(axis < ranges.len(), "a tensor of rank {} has no axis {axis}", ranges.len());
        ranges[axis] = range;
        self.slice(x, ranges)
    }

    pub fn broadcast(&self, x: Value, shape: impl IntoIterator<Item = impl Into<Dim>>) -> Result<Value> {
        self.op(Op::Broadcast(dims(shape)), &[x])
    }

    /// Zeros, `false` or empty strings.
    pub fn zeros(&self, dtype: DType, shape: impl IntoIterator<Item = impl Into<Dim>>) -> Result<Value> {
        self.broadcast(self.literal(Tensor::zeros(dtype, &[])?)?, shape)
    }

    /// Pads with zeros.
    pub fn pad(&self, x: Value, amounts: Vec<[Dim; 2]>) -> Result<Value> {
        self.op(Op::Pad(amounts), &[x, self.zeros(self.dtype(x), [0; 0])?])
    }

    pub fn gather(&self, x: Value, indices: Value, axis: usize) -> Result<Value> {
        self.op(Op::Gather(axis), &[x, indices])
    }

    pub fn iota(&self, dtype: DType, size: impl Into<Dim>) -> Result<Value> {
        self.op(Op::Iota(dtype, size.into()), &[])
    }

    /// Requires a tensor to have the given shape, and gives it that type.
    pub fn with_shape(&self, x: Value, shape: &[Dim]) -> Result<Value> {
        let own = self.shape(x)?;
        ensure!(own.len() == shape.len(), "expected the shape {shape:?}, not {own:?}");
        for (a, b) in izip!(own.iter(), shape) {
            self.require_equal(a, b, "expected the shape [], not []", &[shape, &own])?;
        }
        self.reshape(x, shape)
    }

    /// Requires one axis to have the given size, and gives it that type.
    pub fn with_dim(&self, x: Value, axis: usize, size: impl Into<Dim>) -> Result<Value> {
        let mut shape = self.shape(x)?.to_vec();
        ensure!(axis < shape.len(), "a tensor of shape {shape:?} has no axis {axis}");
        shape[axis] = size.into();
        self.with_shape(x, &shape)
    }

    /// Requires tensors to have one shape, apart from the `free` axis, and types them so.
    pub fn same_shape(&self, values: &[Value], free: Option<usize>) -> Result<Vec<Value>> {
        let shapes: Vec<_> = values.iter().map(|&value| self.shape(value)).try_collect()?;
        let Some(first) = shapes.first() else { bail!("expected at least one tensor") };
        if let Some(other) = shapes.iter().find(|shape| shape.len() != first.len()) {
            bail!("the shapes {first:?} and {other:?} have different ranks");
        }
        // Constants sort first.
        let simplest = (0..first.len()).filter_map(|axis| shapes.iter().map(|shape| &shape[axis]).min()).collect_vec();
        let typed = |(&value, own): (&Value, &crate::Shape)| {
            let pick = |axis: usize| if Some(axis) == free { &own[axis] } else { simplest[axis] }.clone();
            self.with_shape(value, &(0..own.len()).map(pick).collect_vec())
        };
        izip!(values, &shapes).map(typed).collect()
    }

    pub fn concat(&self, parts: &[Value], axis: usize) -> Result<Value> {
        self.op(Op::Concat(axis), &self.same_shape(parts, Some(axis))?)
    }

    /// The axes, given in any order, stay with size 1.
    pub fn reduce(&self, reduction: Reduction, x: Value, axes: &[usize]) -> Result<Value> {
        self.op(Op::Reduce(reduction, axes.iter().copied().sorted().dedup().collect()), &[x])
    }

    /// As [`Self::reduce`]. Integers round towards zero.
    pub fn mean(&self, x: Value, axes: &[usize]) -> Result<Value> {
        let (sum, shape) = (self.reduce(Reduction::Sum, x, axes)?, self.shape(x)?);
        let count: Dim = axes.iter().unique().map(|&axis| &shape[axis]).product();
        self.div(sum, self.dim_scalar(self.dtype(x), count)?)
    }

    /// Drops axes of size 1.
    pub fn squeeze(&self, x: Value, axes: &[usize]) -> Result<Value> {
        let shape = self.shape(x)?;
        for &axis in axes {
            ensure!(axis < shape.len(), "a tensor of shape {shape:?} has no axis {axis}");
            let message = "axis {} of the shape [] must have size 1";
            self.require_equal(&shape[axis], &Dim::ONE, message, &[&[axis.into()], &shape])?;
        }
        self.reshape(x, izip!(0.., shape.iter()).filter(|(axis, _)| !axes.contains(axis)).map(|(_, dim)| dim))
    }

    /// Inserts an axis of size 1.
    pub fn unsqueeze(&self, x: Value, axis: usize) -> Result<Value> {
        let mut shape = self.shape(x)?.to_vec();
        ensure!(axis <= shape.len(), "cannot insert axis {axis} into the shape {shape:?}");
        shape.insert(axis, Dim::ONE);
        self.reshape(x, shape)
    }

    /// Multiplies the last two axes, and broadcasts the others.
    pub fn matmul(&self, a: Value, b: Value) -> Result<Value> {
        if [a, b].map(|x| self.dtype(x)) == [DType::I8; 2] {
            // The op itself would take these for codes.
            return self.cast(self.matmul(self.cast(a, DType::I32)?, self.cast(b, DType::I32)?)?, DType::I8);
        }
        let (left, right) = (self.shape(a)?, self.shape(b)?);
        let ([.., _, k], [.., depth, _]) = (&left[..], &right[..]) else {
            bail!("cannot multiply tensors of shapes {left:?} and {right:?} as matrices");
        };
        self.require_equal(k, depth, "cannot multiply matrices of shapes [] and []", &[&left, &right])?;
        let depth = k.min(depth);
        let operands = [self.with_dim(a, left.len() - 1, depth)?, self.with_dim(b, right.len() - 2, depth)?];
        self.op(Op::MatMul, &self.settle_broadcast(&operands, 2)?)
    }
}
