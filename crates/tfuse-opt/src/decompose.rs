//! Composite ops, and sums of 16-bit floats, in terms of the ops that targets compile.

use crate::rewrite::{Context, Rule};
use itertools::{Itertools, chain, izip};
use tfuse_ir::Op::{LogSoftmax, MatMul, Softmax};
use tfuse_ir::{Conv, Op, Pooling, Range, Reduction, Unary, Value, Window};
use tfuse_macros::rules;
use tfuse_tensor::{DType, Dim, Result};

/// A filter that strides and dilation would spread over more positions than this stays as it is.
const MAX_SPREAD_WINDOW: usize = 1 << 16;

pub const RULES: &[Rule] = rules! {
    approx decompose_softmax: Softmax(x) => {
        let [_, exponentials, sum] = softmax_parts(cx, x)?;
        cx.cast(cx.mul(exponentials, cx.div(1.0, sum)?)?, cx.dtype(x))?
    };
    approx decompose_log_softmax: LogSoftmax(x) => {
        let [shifted, _, sum] = softmax_parts(cx, x)?;
        cx.cast(cx.sub(shifted, cx.unary(Unary::Log, sum)?)?, cx.dtype(x))?
    };
    approx decompose_conv_transpose: ConvTranspose[conv](x, filter)
        if spread_window(conv).as_size().is_some_and(|size| size <= MAX_SPREAD_WINDOW)
        => conv_transpose(cx, conv, x, filter)?;

    approx widen_matmul: MatMul(a, b) if is_narrow(cx, a) => in_float32(cx, MatMul, &[a, b])?;
    approx widen_conv: Conv[conv](x, filter) if is_narrow(cx, x) => in_float32(cx, Op::Conv(conv.clone()), &[x, filter])?;
    approx widen_pool: Pool[Pooling::Average, windows](x)
        if is_narrow(cx, x) => in_float32(cx, Op::Pool(Pooling::Average, windows.clone()), &[x])?;
    approx widen_reduce: Reduce[reduction, axes](x)
        if is_narrow(cx, x) => in_float32(cx, Op::Reduce(*reduction, axes.clone()), &[x])?;
};

fn is_narrow(cx: &Context, x: Value) -> bool {
    matches!(cx.dtype(x), DType::F16 | DType::BF16)
}

/// Targets have no 16-bit arithmetic, and a long sum would overflow in it.
fn in_float32(cx: &Context, op: Op, inputs: &[Value]) -> Result<Value> {
    let wide: Vec<_> = inputs.iter().map(|&input| cx.cast(input, DType::F32)).try_collect()?;
    cx.cast(cx.op(op, &wide)?, cx.dtype(inputs[0]))
}

/// `x - max(x)`, its exponentials and their sum, in at least 32 bits: a long sum overflows 16.
fn softmax_parts(cx: &Context, x: Value) -> Result<[Value; 3]> {
    let x = if cx.dtype(x) == DType::F64 { x } else { cx.cast(x, DType::F32)? };
    let last = [cx.rank(x)? - 1];
    let shifted = cx.sub(x, cx.reduce(Reduction::Max, x, &last)?)?;
    let exponentials = cx.unary(Unary::Exp, shifted)?;
    Ok([shifted, exponentials, cx.reduce(Reduction::Sum, exponentials, &last)?])
}

/// How many inputs reach one output, at most.
fn taps(window: &Window) -> Dim {
    window.span().ceil_div(window.stride)
}

fn spread_window(conv: &Conv) -> Dim {
    conv.windows.iter().map(|window| taps(window) * window.stride).product()
}

/// Along an axis, the output at `block * stride + phase - before` is the sum over `tap` of
/// `x[block - tap] * filter[tap * stride + phase]`. So one convolution over blocks gives every phase, as channels.
fn conv_transpose(cx: &Context, conv: &Conv, x: Value, filter: Value) -> Result<Value> {
    let mut windows = Vec::new();
    let mut crop = Vec::new();
    for window in &conv.windows {
        let taps = taps(window);
        // Skips the blocks that lie before the result, while that leaves the padding a constant and not negative.
        let skippable = if window.before.as_constant().is_some() { &taps - 1 } else { Dim::ZERO };
        let first_block = window.before.floor_div(window.stride).at_most(skippable);
        let output = (&window.before + &window.output).ceil_div(window.stride) - &first_block;
        windows.push(Window { size: cx.size(&taps)?, stride: 1, dilation: 1, before: taps - 1 - &first_block, output });
        crop.push(Range::new(&window.before - first_block * window.stride, &window.output));
    }
    let (rank, groups) = (windows.len(), Dim::from(conv.groups));
    let (batch, per_group) = (cx.shape(x)?[0].clone(), cx.shape(filter)?[rank].clone());
    let blocks = windows.iter().map(|window| window.output.clone()).collect_vec();
    let strides = conv.windows.iter().map(|window| Dim::from(window.stride)).collect_vec();

    let phases = cx.op(Op::Conv(Conv { windows, groups: conv.groups }), &[x, filter_of_phases(cx, conv, filter)?])?;
    let split = cx.reshape(phases, chain!([&batch], &blocks, [&groups], &strides, [&per_group]))?;
    let spatial = (1..=rank).interleave(rank + 2..2 * rank + 2);
    let interleaved = cx.transpose(split, chain!([0], spatial, [rank + 1, 2 * rank + 2]))?;
    let sizes = izip!(&blocks, &strides).map(|(blocks, stride)| blocks * stride);
    let channels = groups * per_group;
    let whole = cx.reshape(interleaved, chain!([batch.clone()], sizes, [channels.clone()]))?;
    cx.slice(whole, chain!([Range::whole(&batch)], crop, [Range::whole(&channels)]).collect())
}

/// From `[window.., results per group, inputs]` to `[taps.., inputs per group, groups * phases * results per group]`.
fn filter_of_phases(cx: &Context, conv: &Conv, filter: Value) -> Result<Value> {
    let rank = conv.windows.len();
    let (shape, groups) = (cx.shape(filter)?, Dim::from(conv.groups));
    let (results, inputs) = (&shape[rank], shape[rank + 1].floor_div(&groups));
    let taps = conv.windows.iter().map(taps).collect_vec();
    let strides = conv.windows.iter().map(|window| Dim::from(window.stride)).collect_vec();

    let spread =
        izip!(0.., &conv.windows).try_fold(filter, |filter, (axis, window)| spread(cx, filter, axis, window))?;
    let split = cx.reshape(spread, chain!(taps.iter().interleave(&strides), [results, &groups, &inputs]))?;
    let mut ranges = cx.shape(split)?.iter().map(Range::whole).collect_vec();
    for range in ranges.iter_mut().step_by(2).take(rank).filter(|range| !range.size.is(1)) {
        (range.start, range.step) = (&range.size - 1, -1);
    }
    let (tap_axes, phase_axes) = ((0..2 * rank).step_by(2), (1..2 * rank).step_by(2));
    let order = chain!(tap_axes, [2 * rank + 2, 2 * rank + 1], phase_axes, [2 * rank]);
    let arranged = cx.transpose(cx.slice(split, ranges)?, order)?;
    let channels: Dim = chain!(&strides, [&groups, results]).product();
    cx.reshape(arranged, chain!(taps, [inputs, channels]))
}

/// Fills the gaps that dilation leaves along one axis of a filter with zeros, and pads it to a multiple of the stride.
fn spread(cx: &Context, filter: Value, axis: usize, window: &Window) -> Result<Value> {
    let extend = |x: Value, axis: usize, amount: Dim| {
        let mut amounts = vec![[Dim::ZERO; 2]; cx.rank(x)?];
        amounts[axis][1] = amount;
        cx.fold_eagerly(Op::Pad(amounts), &[x, cx.scalar(cx.dtype(x), 0)?])
    };
    let mut shape = cx.shape(filter)?.to_vec();
    shape[axis] = Dim::from(window.size) * window.dilation;
    let gapped = extend(cx.unsqueeze(filter, axis + 1)?, axis + 1, Dim::from(window.dilation - 1))?;
    let dilated = cx.slice_axis(cx.reshape(gapped, shape)?, axis, Range::new(0, window.span()))?;
    extend(dilated, axis, taps(window) * window.stride - window.span())
}
