//! Products of matrices.

use super::Lowering;
use crate::graph::{Builtin, Field, Id};
use tfuse_ir::{Node, Op, Value};
use tfuse_tensor::Tensor;

impl Lowering<'_> {
    pub(super) fn matmul(&self, node: &Node) -> Id {
        let (operands, output) = (self.unbroadcast(node, 2), self.slot(node.outputs[0]));
        let (x, weights) = (self.id(operands[0]), self.id(operands[1]));
        if let Some(data) = self.data(weights).filter(|data| !data.is_empty())
            && let [outer @ .., depth, width] = data.shape()
            && outer.iter().all(|&size| size == 1)
            && self.sizes(x).len() == output.rank()
        {
            return self
                .fully_connected(x, self.transpose(self.reshape(weights, &[Some(*depth), Some(*width)]), &[1, 0]));
        }
        // XNNPACK transposes only the right operand by itself.
        let (weights, is_flipped) = self.unflipped(operands[1]);
        self.op(Builtin::BatchMatMul, &[x, weights], vec![(1, Field::flag(is_flipped))], output)
    }

    /// `weights` has a row for each output.
    pub(super) fn fully_connected(&self, x: Id, weights: Id) -> Id {
        let (mut sizes, width) = (self.sizes(x), self.sizes(weights)[0]);
        let keeps_axes = sizes.len() != 2;
        sizes.pop();
        sizes.push(width);
        let fields = Vec::from_iter(keeps_axes.then_some((2, Field::flag(true))));
        self.op(Builtin::FullyConnected, &[x, weights, self.no_bias(x, width)], fields, self.resized(x, sizes))
    }

    /// Zeros, to which fusion adds.
    pub(super) fn no_bias(&self, x: Id, channels: Option<usize>) -> Id {
        self.cast(self.constant(Tensor::vector(vec![0f32; channels.unwrap_or_default()])), self.dtype(x))
    }

    /// A matrix before its last two axes changed places, and whether they did.
    fn unflipped(&self, value: Value) -> (Id, bool) {
        if let Some((Op::Transpose(order), &[x])) = self.producer(value)
            && let [outer @ .., a, b] = &order[..]
            && outer.iter().copied().eq(0..outer.len())
            && a > b
        {
            return (self.id(x), true);
        }
        (self.id(value), false)
    }
}
