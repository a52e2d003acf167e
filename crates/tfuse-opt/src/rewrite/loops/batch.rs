//! One op for all the trips of a loop at once, which lie along a new first axis.

use super::analysis::Kind;
use itertools::{Itertools, chain};
use tfuse_ir::{Builder, Op, Range, Value};
use tfuse_tensor::{Dim, Result};

#[derive(Clone, Copy)]
pub enum Operand {
    Invariant(Value),
    Sequence(Value),
}

pub fn is_possible(op: &Op, kinds: &[Kind]) -> bool {
    match (op, kinds) {
        (Op::Gather(_), [Kind::Sequence, Kind::Invariant]) | (Op::Gather(0), [Kind::Invariant, _]) => true,
        (Op::Pad(_) | Op::Conv(_), [_, Kind::Invariant]) => true,
        (Op::MatMul | Op::Concat(_) | Op::Reduce(..) | Op::Pool(..) | Op::Softmax | Op::LogSoftmax, _) => true,
        _ => op.is_elementwise() || op.is_view(),
    }
}

/// `shape` is that of the op's result on one trip.
pub fn apply(b: &Builder, op: &Op, operands: &[Operand], shape: &[Dim], trips: &Dim) -> Result<Value> {
    let with_trips = |shape: &[Dim]| chain([trips], shape).cloned().collect_vec();
    let shifted = |axes: &[usize]| axes.iter().map(|axis| axis + 1).collect_vec();
    let values = operands.iter().map(|&(Operand::Invariant(value) | Operand::Sequence(value))| value).collect_vec();
    // Where last axes align, the trips must be as far from the end as in the result.
    let aligned = |operand: &Operand| match *operand {
        Operand::Invariant(value) => Ok(value),
        Operand::Sequence(value) => {
            let own = b.shape(value)?;
            b.reshape(value, with_trips(&[&vec![Dim::ONE; shape.len() + 1 - own.len()], &own[1..]].concat()))
        }
    };
    let repeated = |operand: &Operand| match *operand {
        Operand::Invariant(value) => b.broadcast(value, with_trips(&b.shape(value)?)),
        Operand::Sequence(value) => Ok(value),
    };
    match op {
        Op::Reshape(_) => b.reshape(values[0], with_trips(shape)),
        Op::Broadcast(_) => b.broadcast(aligned(&operands[0])?, with_trips(shape)),
        Op::Transpose(order) => b.transpose(values[0], chain([0], shifted(order))),
        Op::Slice(ranges) => b.slice(values[0], chain([Range::whole(trips)], ranges.clone()).collect()),
        Op::Pad(amounts) => b.op(Op::Pad(chain([[Dim::ZERO, Dim::ZERO]], amounts.clone()).collect()), &values),
        Op::Concat(axis) => b.op(Op::Concat(axis + 1), &operands.iter().map(repeated).collect::<Result<Vec<_>>>()?),
        Op::Gather(axis) => {
            b.gather(values[0], values[1], axis + usize::from(matches!(operands[0], Operand::Sequence(_))))
        }
        Op::Reduce(reduction, axes) => b.reduce(*reduction, values[0], &shifted(axes)),
        Op::Conv(_) | Op::Pool(..) => {
            let own = b.shape(values[0])?;
            let images = b.reshape(values[0], chain([trips * &own[1]], own[2..].to_vec()))?;
            b.reshape(b.op(op.clone(), &[&[images], &values[1..]].concat())?, with_trips(shape))
        }
        _ => b.op(op.clone(), &operands.iter().map(aligned).collect::<Result<Vec<_>>>()?),
    }
}
