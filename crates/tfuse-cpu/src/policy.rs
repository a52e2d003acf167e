//! Which ops the CPU's kernels compute.

use crate::kernels::program::{binary_cost, cast_cost, lane_of, unary_cost};
use tfuse_ir::{Function, Node, Op, Type};
use tfuse_opt::cluster::{Demand, Policy, Verdict};
use tfuse_tensor::DType;

/// Up to this many integers, such as a loop's counter, take the evaluator less time than entering a segment does.
const FEW_ELEMENTS: usize = 16;

/// In instructions for each vector. After an anchor, they are repeated for every register of every kind of tile.
const EPILOGUE_LIMIT: usize = 96;
const MAP_LIMIT: usize = 384;

pub struct CpuPolicy;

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
        let class = [output, input].into_iter().find_map(|ty| lane_of(ty.dtype)).map(|lane| lane.bytes());
        Ok(Demand { class, cost })
    }

    fn cost_limit(&self, has_anchor: bool) -> usize {
        if has_anchor { EPILOGUE_LIMIT } else { MAP_LIMIT }
    }
}

/// The instructions for each vector, if there is a kernel. `input` is the first.
fn cost(op: &Op, input: &Type, output: &Type) -> Option<usize> {
    match op {
        Op::Unary(unary) => return unary_cost(*unary, input.dtype),
        Op::Binary(binary) => return binary_cost(*binary, input.dtype),
        Op::Cast(to) => return cast_cost(input.dtype, *to),
        Op::Select => return lane_of(output.dtype).map(|_| 1),
        _ => {}
    }
    let lane = lane_of(input.dtype)?;
    let supported = match op {
        Op::Reduce(reduction, _) => return binary_cost(reduction.combiner(), input.dtype),
        Op::Compare(_) | Op::Concat(_) | Op::Pad(_) | Op::Gather(_) => true,
        Op::MatMul | Op::Conv(_) => lane.is_float(),
        Op::Pool(_, windows) => input.dtype == DType::F32 && windows.len() <= 2,
        _ => op.is_view(),
    };
    supported.then_some(1)
}
