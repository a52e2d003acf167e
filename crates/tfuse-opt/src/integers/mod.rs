//! Products and gathers on the codes of a quantised model, which its graph spells in floats.

mod grid;
mod weights;

use crate::rewrite::{Context, Rule};
use grid::Grid;
use itertools::izip;
use tfuse_ir::Binary::Mul;
use tfuse_ir::Op::MatMul;
use tfuse_ir::{Conv, Function, Op, Value};
use tfuse_macros::rules;
use tfuse_tensor::{DType, Dim, Result, Tensor};
use weights::Weights;

/// Targets multiply this many neighbouring channels at once.
pub const QUAD: usize = 4;

/// No sum of this many products of bytes overflows int32.
const MAX_DEPTH: usize = (i32::MAX / (255 * 128)) as usize;

pub(crate) const RULES: &[Rule] = rules! {
    approx integer_matmul: MatMul(x, weights) if let Some(y) = product(cx, MatMul, x, weights)? => y;
    approx integer_conv: Conv[conv](x, filter) if let Some(y) = product(cx, Op::Conv(conv.clone()), x, filter)? => y;
    approx narrow_weights: MatMul(x, weights)
        if let Some(Weights { codes, tensor, scales }) = Weights::of(cx, weights)
            && let shape = cx.shape(x)?
            && tensor.rank() == 2 && tensor.shape()[0] > 1
            && cx.policy.is_none_or(|policy| policy.keeps_narrow(&shape, &tensor))
        => cx.mul(cx.op(MatMul, &[x, codes])?, cx.literal(Tensor::vector(scales))?)?;
    // A shortcut then needs no copy of the floats in memory.
    approx read_codes: Elementwise[op](..operands)
        if operands.iter().any(|operand| cx.encoded.borrow().contains_key(operand))
        => cx.op(op.clone(), &operands.iter().map(|&operand| decoded(cx, operand)).collect::<Result<Vec<_>>>()?)?;
    exact gather_codes: Gather[axis](Mul(Cast[DType::F32](codes), scales), indices)
        if cx.dtype(codes) == DType::I8 && cx.is_constant(codes) && cx.is_constant(scales)
            && cx.common_shape(&[&cx.shape(codes)?, &cx.shape(scales)?])? == cx.shape(codes)?.to_vec()
        => gathered(cx, [codes, scales], indices, *axis)?;
};

pub(crate) const WIDEN: &[Rule] = rules! {
    exact widen_weights: Cast[DType::F32](codes)
        if cx.is_constant(codes)
            && let floats = cx.fold_eagerly(Op::Cast(DType::F32), &[codes])?
            && cx.is_constant(floats)
        => floats;
};

/// Whether the function is that of a quantised model.
pub fn has_int8_weights(function: &Function) -> bool {
    let mut found = false;
    function.walk(&function.body, &mut |node| {
        found |= node.op == Op::Cast(DType::F32)
            && function.constant(node.inputs[0]).is_some_and(|it| it.dtype() == DType::I8 && it.rank() > 1);
    });
    found
}

/// Whether each result comes from one channel of an image.
pub fn is_depthwise(product: &Op, filter: &[usize]) -> bool {
    matches!((product, filter), (Op::Conv(Conv { windows, groups }), [.., 1, outputs])
        if windows.len() <= 2 && *groups > 1 && outputs == groups)
}

/// `(x - zero) * step` times `weights * scales` is `(x * weights - zero * sums of weights) * step * scales`.
fn product(cx: &Context, mut op: Op, x: Value, weights: Value) -> Result<Option<Value>> {
    let Some((grid, Weights { codes, tensor, scales })) = Grid::of(cx, x).zip(Weights::of(cx, weights)) else {
        return Ok(None);
    };
    let &[ref window @ .., channels, columns] = tensor.shape() else { return Ok(None) };
    let missing = if is_depthwise(&op, tensor.shape()) { 0 } else { channels.next_multiple_of(QUAD) - channels };
    let can_pad = match &op {
        Op::Conv(conv) => missing == 0 || conv.groups == 1,
        _ => window.is_empty(),
    };
    let dtype = (can_pad && !tensor.is_empty() && tensor.len() / columns <= MAX_DEPTH)
        .then(|| cx.policy.map_or(Some(DType::U8), |policy| policy.codes_for(&op, &tensor)));
    let Some(dtype) = dtype.flatten() else { return Ok(None) };

    let (shape, zero) = (cx.shape(x)?, grid.zero(dtype));
    let mut margins = vec![[Dim::ZERO; 2]; shape.len()];
    margins[shape.len() - 1][1] = missing.into();
    if let (Op::Conv(conv), true) = (&mut op, zero != 0) {
        // A convolution would pad with the code 0.
        for (window, size, margin) in izip!(&mut conv.windows, &shape[1..], &mut margins[1..]) {
            *margin = [window.before.at_least(0), (window.reach() - &window.before - size).at_least(0)];
            window.before = &window.before - &margin[0];
        }
    }
    let left = cx.op(Op::Pad(margins), &[grid.encode(cx, dtype)?, cx.scalar(dtype, zero)?])?;
    let mut margins = vec![[Dim::ZERO; 2]; tensor.rank()];
    margins[window.len()][1] = missing.into();
    let right = cx.fold_eagerly(Op::Pad(margins), &[codes, cx.scalar(DType::I8, 0)?])?;
    cx.encoded.borrow_mut().insert(grid.floats, dtype);

    let per_column = |values: Vec<f32>| cx.literal(Tensor::vector(values));
    let mut sums = cx.op(op, &[left, right])?;
    if zero != 0 {
        let totals = weights::column_sums(&tensor)?.into_iter().map(|sum| (zero * sum) as f32);
        sums = cx.sub(sums, per_column(totals.collect())?)?;
    }
    cx.mul(sums, per_column(scales.iter().map(|scale| scale * grid.step as f32).collect())?).map(Some)
}

fn decoded(cx: &Context, floats: Value) -> Result<Value> {
    let dtype = cx.encoded.borrow().get(&floats).copied();
    let Some((dtype, grid)) = dtype.and_then(|dtype| Some((dtype, Grid::of(cx, floats)?))) else { return Ok(floats) };
    let codes = cx.cast(grid.encode(cx, dtype)?, DType::F32)?;
    cx.mul(cx.sub(codes, grid.zero(dtype) as f64)?, grid.step)
}

fn gathered(cx: &Context, [codes, scales]: [Value; 2], indices: Value, axis: usize) -> Result<Value> {
    let own = cx.shape(scales)?;
    let mut shape = [&vec![Dim::ONE; cx.rank(codes)? - own.len()], &own[..]].concat();
    let scales = if shape[axis].is(1) {
        shape.splice(axis..=axis, std::iter::repeat_n(Dim::ONE, cx.rank(indices)?));
        cx.reshape(scales, shape)?
    } else {
        cx.gather(cx.reshape(scales, shape)?, indices, axis)?
    };
    cx.mul(cx.cast(cx.gather(codes, indices, axis)?, DType::F32)?, scales)
}
