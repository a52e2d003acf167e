//! Which ops the CPU's kernels compute.

use crate::kernels::program::{ENCODE_COST, binary_cost, carrier_of, cast_cost, lane_of, unary_cost};
use crate::lower::{codes_for, keeps_narrow, takes_weights};
use tfuse_codegen::Isa;
use tfuse_ir::{Function, Node, Op, Type};
use tfuse_opt::cluster::{Demand, Policy, Verdict};
use tfuse_tensor::{DType, Dim, Tensor};

/// Up to this many integers, such as a loop's counter, take the evaluator less time than entering a segment does.
const FEW_ELEMENTS: usize = 16;

/// In instructions for each vector. After an anchor, they are repeated for every register of every kind of tile.
const EPILOGUE_LIMIT: usize = 96;
const MAP_LIMIT: usize = 384;

#[derive(Clone, Copy)]
pub struct CpuPolicy(pub Isa);

impl Policy for CpuPolicy {
    fn admit(&self, function: &Function, node: &Node) -> Verdict<Demand> {
        match node.op {
            Op::Host(_) => return Err("it is not one of the core ops that kernels are made of"),
            Op::Late(_) => {
                return Err("it needs a rank, a size or a value that only a call gives, and is compiled then");
            }
            Op::Dims(_) | Op::Measure | Op::Check(_) => return Err("it works on sizes"),
            _ => {}
        }
        if let (Op::MatMul | Op::Conv(_), &[left, right]) = (&node.op, &node.inputs[..])
            && function.ty(right).dtype == DType::I8
            && !function.constant(right).is_some_and(|it| takes_weights(self.0, &node.op, function.ty(left).dtype, it))
        {
            return Err("this processor has no exact product of these bytes");
        }
        demand(function, node)
    }

    fn cost_limit(&self, has_anchor: bool) -> usize {
        if has_anchor { EPILOGUE_LIMIT } else { MAP_LIMIT }
    }

    fn codes_for(&self, product: &Op, weights: &Tensor) -> Option<DType> {
        codes_for(self.0, product, weights)
    }

    fn keeps_narrow(&self, left: &[Dim], weights: &Tensor) -> bool {
        keeps_narrow(left, weights)
    }
}

/// The part of the answer that holds on every processor.
pub(crate) fn demand(function: &Function, node: &Node) -> Verdict<Demand> {
    let ([first, ..], [output], []) = (&node.inputs[..], &node.outputs[..], &node.regions[..]) else {
        return Err("no kernel computes this op");
    };
    let (input, output) = (function.ty(*first), function.ty(*output));
    let cost = cost(&node.op, input, output).ok_or("no kernel computes this op on this dtype")?;

    let types = || node.inputs.iter().map(|&input| function.ty(input)).chain([output]);
    if types().flat_map(Type::all_dims).any(|dim| dim.is(0)) {
        return Err("a tensor is empty");
    }
    if types().all(|ty| !ty.dtype.is_float() && ty.static_len().is_some_and(|len| len <= FEW_ELEMENTS)) {
        return Err("it handles only a few integers");
    }
    if matches!(node.op, Op::Gather(_)) && !matches!(function.ty(node.inputs[1]).dtype, DType::I32 | DType::I64) {
        return Err("its indices are narrow");
    }
    let class = [output, input].into_iter().find_map(|ty| carrier_of(ty.dtype)).map(|lane| lane.bytes());
    Ok(Demand { class, cost })
}

/// The instructions for each vector, if there is a kernel. `input` is the first.
fn cost(op: &Op, input: &Type, output: &Type) -> Option<usize> {
    match op {
        Op::Unary(unary) => return unary_cost(*unary, input.dtype),
        Op::Binary(binary) => return binary_cost(*binary, input.dtype),
        Op::Cast(to) => return cast_cost(input.dtype, *to),
        Op::Encode(_) => return Some(ENCODE_COST),
        Op::Select => return lane_of(output.dtype).map(|_| 1),
        _ => {}
    }
    let lane = carrier_of(input.dtype)?;
    let supported = match op {
        Op::Reduce(reduction, _) => return binary_cost(reduction.combiner(), input.dtype),
        Op::Compare(_) => lane_of(input.dtype) == Some(lane),
        Op::Concat(_) | Op::Pad(_) | Op::Gather(_) => true,
        Op::MatMul | Op::Conv(_) => output.dtype.is_float(),
        Op::Pool(_, windows) => input.dtype == DType::F32 && windows.len() <= 2,
        _ => op.is_view(),
    };
    supported.then_some(1)
}
