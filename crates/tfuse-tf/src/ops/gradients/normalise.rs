//! Gradients of batch normalisation and local response normalisation.

use crate::ops::math::{widened, working_dtype};
use crate::ops::nn::normalise::sum_nearby_channels;
use crate::ops::nn::window::Layout;
use crate::ops::prelude::*;
use itertools::Itertools;
use tfuse_ir::{Binary, Reduction, Unary};

/// The results are the gradients of the input, the scale and the offset, and then two placeholders.
#[tf_op("FusedBatchNormGradV3", "FusedBatchNormGradV2", "FusedBatchNormGrad")]
fn batch_norm(cx: &Import, dy: Value, x: Value, scale: Value, mean: Value, variance: Value) -> Result<[Value; 5]> {
    let (layout, rank, dtype) = (Layout::of(cx)?, cx.rank(x)?, cx.dtype(x));
    ensure!(rank == 4 || rank == 5, "expected 4 or 5 dimensions, not the shape {:?}", cx.shape(x)?);
    let channels = cx.shape_of_rank::<1>(scale)?;
    let import = |x| cx.cast(cx.with_dim(layout.import(cx, x, rank)?, rank - 1, &channels[0])?, working_dtype(dtype));
    let x = import(x)?;
    let dy = cx.with_shape(import(dy)?, &cx.shape(x)?)?;

    let axes = (0..rank - 1).collect_vec();
    let total = |x| cx.squeeze(cx.reduce(Reduction::Sum, x, &axes)?, &axes);
    let variance = cx.add(cx.with_shape(variance, &channels)?, cx.attr::<f64>("epsilon")?)?;
    let inverse_deviation = cx.unary(Unary::Rsqrt, variance)?;
    let centred = cx.sub(x, cx.with_shape(mean, &channels)?)?;
    let products = cx.mul(dy, centred)?;
    let mut passed = dy;
    if cx.attr("is_training")? {
        let through_variance = cx.mul(centred, cx.div(cx.mean(products, &axes)?, variance)?)?;
        passed = cx.sub(cx.sub(dy, cx.mean(dy, &axes)?)?, through_variance)?;
    }
    let dx = layout.export(cx, cx.cast(cx.mul(passed, cx.mul(scale, inverse_deviation)?)?, dtype)?)?;
    let placeholder = cx.zeros(cx.dtype(scale), [0])?;
    Ok([dx, cx.mul(total(products)?, inverse_deviation)?, total(dy)?, placeholder, placeholder])
}

#[tf_op("LRNGrad")]
fn local_response_norm(cx: &Import, dy: Value, x: Value, y: Value) -> Result<Value> {
    let (bias, alpha, beta): (f64, f64, f64) = (cx.attr("bias")?, cx.attr("alpha")?, cx.attr("beta")?);
    let nearby = |x| sum_nearby_channels(cx, x, cx.attr("depth_radius")?);
    let all = cx.same_shape(&[dy, x, y], None)?;
    widened(cx, [all[0], all[1], all[2]], |[dy, x, y]| {
        let base = cx.add(cx.mul(nearby(cx.mul(x, x)?)?, alpha)?, bias)?;
        let through_base = cx.mul(cx.mul(x, 2.0 * alpha * beta)?, nearby(cx.div(cx.mul(dy, y)?, base)?)?)?;
        cx.sub(cx.mul(dy, cx.binary(Binary::Pow, base, -beta)?)?, through_base)
    })
}
