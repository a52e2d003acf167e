//! Running one op that has no regions.

use crate::cast::{cast_within, encode};
use crate::layout::{self, Span};
use crate::pool::pool;
use crate::products::conv;
use crate::reduce::softmax;
use crate::windows::Sweep;
use crate::{Number, binary, compare, matmul, reduce, run_function, select, unary};
use smallvec::SmallVec;
use tfuse_ir::{Conv, Node, Op, Range};
use tfuse_tensor::{Budget, DType, Dim, Error, Result, Shape, Tensor, bail, dispatch, ensure};

/// As [`run_op`], and also runs [`Op::Measure`]. It neither binds other symbols nor names the node in errors.
pub fn run_node(node: &Node, inputs: Vec<Tensor>, symbols: &mut [i64], budget: &Budget) -> Result<Vec<Tensor>> {
    let (Op::Measure, [symbol], [scalar]) = (&node.op, &node.defines[..], &inputs[..]) else {
        return run_op(&node.op, inputs, symbols, budget);
    };
    let value = scalar.to_integer()?;
    ensure!(symbol.signed || value >= 0, "a dimension would be negative: {value}");
    symbols[symbol.index as usize] = value;
    Ok(Vec::new())
}

/// Runs any op that has no regions and defines no symbol. An input that nothing else shares may be written over.
pub fn run_op(op: &Op, mut inputs: Vec<Tensor>, symbols: &[i64], budget: &Budget) -> Result<Vec<Tensor>> {
    match op {
        Op::Check(check) => check.run(symbols).map(|()| Vec::new()),
        Op::Fail(failure) => Err(failure.error()),
        Op::Host(host) => host.run(inputs, budget),
        Op::Late(late) => run_function(&late.specialise(&inputs)?.function, inputs, budget),
        _ => {
            let result = run_core(op, &mut inputs, symbols, budget)?;
            // The list is used again, to save an allocation.
            inputs.clear();
            inputs.push(result);
            Ok(inputs)
        }
    }
}

fn run_core(op: &Op, inputs: &mut Vec<Tensor>, symbols: &[i64], budget: &Budget) -> Result<Tensor> {
    if let Op::Concat(axis) = op {
        return layout::concat(inputs, *axis, budget);
    }
    let sizes = |dims: &[Dim]| dims.iter().map(|dim| dim.evaluate_size(symbols)).collect::<Result<Shape>>();
    let count = inputs.len();
    let mut inputs = inputs.drain(..);
    match (op, inputs.next(), inputs.next(), inputs.next()) {
        (Op::Const(literal), None, ..) => Ok(literal.0.clone()),
        (Op::Dims(dims), None, ..) => {
            let elements = dims.elements.iter().map(|dim| dim.evaluate(symbols));
            Tensor::from_integers(dims.dtype, &dims.shape, elements.collect::<Result<SmallVec<[i64; 8]>>>()?)
        }
        (Op::Iota(dtype, size), None, ..) => iota(*dtype, size.evaluate_size(symbols)?, budget),

        (Op::Unary(op), Some(x), None, _) => unary(*op, x, budget),
        (Op::Binary(op), Some(a), Some(b), None) => binary(*op, a, b, budget),
        (Op::Compare(op), Some(a), Some(b), None) => compare(*op, a, b, budget),
        (Op::Select, Some(condition), Some(a), Some(b)) if count == 3 => select(&condition, &a, b, budget),
        (Op::Cast(dtype), Some(x), None, _) => cast_within(x, *dtype, budget),
        (Op::Encode(codes), Some(x), None, _) => encode(&x, *codes, budget),

        (Op::Reshape(shape), Some(x), None, _) => x.reshaped(&sizes(shape)?),
        (Op::Transpose(order), Some(x), None, _) => layout::transpose(&x, order, budget),
        (Op::Slice(ranges), Some(x), None, _) => layout::slice(&x, &spans(ranges, symbols)?, budget),
        (Op::Broadcast(shape), Some(x), None, _) => layout::broadcast(&x, &sizes(shape)?, budget),
        (Op::Pad(amounts), Some(x), Some(filler), None) => {
            layout::pad(&x, &filler, sizes(amounts.as_flattened())?.as_chunks().0, budget)
        }
        (Op::Gather(axis), Some(x), Some(indices), None) => layout::gather(&x, &indices, *axis, budget),

        (Op::Reduce(reduction, axes), Some(x), None, _) => reduce(*reduction, &x, axes, budget),
        (Op::Softmax | Op::LogSoftmax, Some(x), None, _) => softmax(x, matches!(op, Op::LogSoftmax), budget),
        (Op::MatMul, Some(a), Some(b), None) => matmul(a, b, budget),
        (Op::Conv(Conv { windows, groups }) | Op::ConvTranspose(Conv { windows, groups }), Some(x), Some(w), None) => {
            let sweep = Sweep::new(&x, windows, matches!(op, Op::ConvTranspose(_)), symbols)?;
            conv(x, w, *groups, &sweep, budget)
        }
        (Op::Pool(pooling, windows), Some(x), None, _) => {
            pool(*pooling, &x, &Sweep::new(&x, windows, false, symbols)?, budget)
        }
        _ => bail!("{op:?} cannot run by itself on {count} operands"),
    }
}

fn spans(ranges: &[Range], symbols: &[i64]) -> Result<SmallVec<[Span; 4]>> {
    let span = |Range { start, step, size }: &Range| {
        Ok::<_, Error>(Span { start: start.evaluate(symbols)?, step: *step, size: size.evaluate_size(symbols)? })
    };
    ranges.iter().map(span).collect()
}

fn iota(dtype: DType, size: usize, budget: &Budget) -> Result<Tensor> {
    budget.admit_tensor(dtype, &[size])?;
    dispatch!(numbers, dtype, T => {
        let mut elements = layout::with_capacity(size)?;
        elements.extend((0..size as i64).map(T::from_i64));
        Ok(Tensor::vector(elements))
    })
}
