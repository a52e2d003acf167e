//! Batch normalisation and local response normalisation.

use super::window::Layout;
use crate::ops::math::{widened, working_dtype};
use crate::ops::prelude::*;
use itertools::Itertools;
use tfuse_ir::{Binary, Range, Unary};
use tfuse_tensor::Dim;

/// Normalises the last axis of `x` as one product and one sum, whose other operands fold if the vectors are constants.
pub fn batch_norm(cx: &Import, x: Value, [scale, offset, mean, variance]: [Value; 4], epsilon: f64) -> Result<Value> {
    let Some(last) = cx.rank(x)?.checked_sub(1) else { bail!("a scalar has no channels to normalise") };
    let [channels] = cx.shape_of_rank(scale)?;
    let vector = |vector| cx.with_shape(vector, std::slice::from_ref(&channels));
    let inputs = [cx.with_dim(x, last, &channels)?, scale, vector(offset)?, vector(mean)?, vector(variance)?];
    widened(cx, inputs, |[x, scale, offset, mean, variance]| {
        let factor = cx.mul(cx.unary(Unary::Rsqrt, cx.add(variance, epsilon)?)?, scale)?;
        let shift = cx.sub(offset, cx.mul(mean, factor)?)?;
        cx.add(cx.mul(x, factor)?, shift)
    })
}

/// After the result come the running mean and variance, the two that were used, and in the last form a placeholder.
#[tf_op("FusedBatchNormV3", "FusedBatchNormV2", "FusedBatchNorm", ignores = ["exponential_avg_factor"])]
pub fn fused_batch_norm(
    cx: &Import,
    x: Value,
    scale: Value,
    offset: Value,
    mean: Value,
    variance: Value,
) -> Result<Vec<Value>> {
    let (layout, rank) = (Layout::of(cx)?, cx.rank(x)?);
    ensure!(rank == 4 || rank == 5, "expected 4 or 5 dimensions, not the shape {:?}", cx.shape(x)?);
    let (x, vectors) = (layout.import(cx, x, rank)?, [scale, offset, mean, variance]);
    let mut results = if cx.attr("is_training")? {
        train_batch_norm(cx, x, vectors)?.to_vec()
    } else {
        vec![batch_norm(cx, x, vectors, cx.attr("epsilon")?)?, mean, variance, mean, variance]
    };
    results[0] = layout.export(cx, results[0])?;
    if !matches!(cx.op_name(), "FusedBatchNorm" | "FusedBatchNormV2") {
        results.push(cx.zeros(cx.dtype(scale), [0; 0])?);
    }
    Ok(results)
}

fn train_batch_norm(cx: &Import, x: Value, [scale, offset, old_mean, old_variance]: [Value; 4]) -> Result<[Value; 5]> {
    let (dtype, last, channels) = (working_dtype(cx.dtype(x)), cx.rank(x)? - 1, cx.shape_of_rank::<1>(scale)?);
    let wide = cx.cast(cx.with_dim(x, last, &channels[0])?, dtype)?;
    let axes = (0..last).collect_vec();
    let average = |x| cx.squeeze(cx.mean(x, &axes)?, &axes);
    let mean = average(wide)?;
    let centred = cx.sub(wide, mean)?;
    let variance = average(cx.mul(centred, centred)?)?;
    let factor = cx.mul(cx.unary(Unary::Rsqrt, cx.add(variance, cx.attr::<f64>("epsilon")?)?)?, scale)?;
    let y = cx.add(cx.mul(centred, factor)?, cx.with_shape(offset, &channels)?)?;

    let count: Dim = cx.shape(x)?[..last].iter().product();
    let correction = cx.div(cx.dim_scalar(dtype, &count)?, cx.dim_scalar(dtype, (&count - 1).at_least(1))?)?;
    let weight: f64 = cx.attr("exponential_avg_factor")?;
    // At full weight the old values may be empty.
    let running = |old, new| {
        if weight == 1.0 {
            return Ok(new);
        }
        cx.add(cx.mul(cx.with_shape(old, &channels)?, 1.0 - weight)?, cx.mul(new, weight)?)
    };
    let running_variance = running(old_variance, cx.mul(variance, correction)?)?;
    Ok([cx.cast(y, cx.dtype(x))?, running(old_mean, mean)?, running_variance, mean, variance])
}

#[tf_op("BatchNormWithGlobalNormalization")]
fn global_batch_norm(cx: &Import, x: Value, mean: Value, variance: Value, beta: Value, gamma: Value) -> Result<Value> {
    cx.shape_of_rank::<4>(x)?;
    let ones = || cx.broadcast(cx.scalar(cx.dtype(x), 1.0)?, cx.shape(gamma)?.iter());
    let scale = if cx.attr("scale_after_normalization")? { gamma } else { ones()? };
    batch_norm(cx, x, [scale, beta, mean, variance], cx.attr("variance_epsilon")?)
}

#[tf_op("LRN")]
fn local_response_norm(cx: &Import, x: Value) -> Result<Value> {
    let (bias, alpha, beta): (f64, f64, f64) = (cx.attr("bias")?, cx.attr("alpha")?, cx.attr("beta")?);
    widened(cx, [x], |[x]| {
        let sums = sum_nearby_channels(cx, cx.mul(x, x)?, cx.attr("depth_radius")?)?;
        let base = cx.add(cx.mul(sums, alpha)?, bias)?;
        // The usual exponents need no logarithm.
        let factor = match beta {
            0.5 => cx.unary(Unary::Rsqrt, base)?,
            0.75 => {
                let root = cx.unary(Unary::Rsqrt, base)?;
                cx.mul(root, cx.unary(Unary::Sqrt, root)?)?
            }
            _ => cx.binary(Binary::Pow, base, -beta)?,
        };
        cx.mul(x, factor)
    })
}

pub fn sum_nearby_channels(cx: &Import, x: Value, radius: usize) -> Result<Value> {
    /// Each channel within reach costs two ops.
    const MAX_RADIUS: usize = 4096;
    let [_, _, _, channels] = cx.shape_of_rank(x)?;
    let radius = channels.as_size().map_or(radius, |channels| radius.min(channels.saturating_sub(1)));
    if radius > MAX_RADIUS {
        unsupported!("the depth radius is {radius}, and at most {MAX_RADIUS} is supported");
    }
    let padded = cx.pad(x, [0, 0, 0, radius].map(|amount| [amount.into(), amount.into()]).to_vec())?;
    let shifted = |start: usize| cx.slice_axis(padded, 3, Range::new(start, &channels));
    (1..=2 * radius).try_fold(shifted(0)?, |sum, start| cx.add(sum, shifted(start)?))
}
