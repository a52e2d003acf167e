//! Which nodes treat the rows of a batch apart.

use tfuse_ir::{Function, Node, Op, Range, Value};
use tfuse_tensor::{Dim, Symbol};

/// If a value's first axis is a constant multiple of the symbol and no other mentions it, the elements for each unit
/// of the symbol.
pub fn row_length(function: &Function, value: Value, batch: Symbol) -> Option<usize> {
    let (first, rest) = function.ty(value).shape.as_ref()?.split_first()?;
    (first.exact_div(&batch.into())? * rest.iter().product::<Dim>()).as_size()
}

/// Whether each row of the node's results comes only from the same row of its inputs, and from values that have no
/// rows. Then it can run on any part of the batch. `false` may also mean that this is not known.
pub fn keeps_rows_apart(function: &Function, node: &Node, batch: Symbol) -> bool {
    let has_rows = |&value: &Value| row_length(function, value, batch).is_some();
    let is_shared = |&value: &Value| function.ty(value).static_shape().is_some();
    if !node.inputs.iter().all(|input| has_rows(input) || is_shared(input)) {
        return false;
    }
    if node.op == Op::Cluster {
        return node.regions[0].nodes.iter().all(|&id| keeps_rows_apart(function, &function[id], batch));
    }
    let [output] = &node.outputs[..] else { return false };
    if node.op.is_declared() || !has_rows(output) {
        let is_free = |dim: &&Dim| dim.as_constant().is_some();
        return !node.op.is_declared() && node.inputs.iter().all(is_shared) && node.op.dims().iter().all(is_free);
    }
    let shape = |value: &Value| function.ty(*value).shape.as_deref().unwrap_or_default();
    let aligns = |input: &Value| {
        is_shared(input) || shape(input).len() == shape(output).len() && shape(input)[0] == shape(output)[0]
    };
    let others_are_fixed = || node.op.dims().iter().filter(|dim| dim.as_constant().is_none()).count() <= 1;
    match (&node.op, &node.inputs[..]) {
        (Op::Reshape(_), [x]) => has_rows(x),
        (Op::Transpose(order), _) => order[0] == 0,
        (Op::Slice(ranges), [x]) => ranges[0] == Range::whole(&shape(x)[0]) && others_are_fixed(),
        (Op::Pad(amounts), [x, _]) => amounts[0].iter().all(|amount| amount.is(0)) && has_rows(x),
        (Op::Concat(axis), _) => *axis > 0,
        (Op::Gather(axis), [x, indices]) => {
            if *axis == 0 {
                is_shared(x)
            } else {
                is_shared(indices)
            }
        }
        (Op::MatMul, [a, b]) => aligns(a) && aligns(b) && (is_shared(b) || shape(output).len() > 2),
        (Op::Conv(_) | Op::ConvTranspose(_), [_, filter]) => is_shared(filter),
        (Op::Softmax | Op::LogSoftmax, _) => shape(output).len() > 1,
        (Op::Reduce(..) | Op::Pool(..) | Op::Broadcast(_), [x]) => aligns(x),
        (op, inputs) => op.is_elementwise() && inputs.iter().all(aligns),
    }
}
