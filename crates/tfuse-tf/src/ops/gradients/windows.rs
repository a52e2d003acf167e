//! Gradients of poolings, and of convolutions with respect to their filters.

use crate::ops::math::widened;
use crate::ops::nn::conv::geometry;
use crate::ops::nn::pool::{pool_windows, window_steps};
use crate::ops::nn::window::Layout;
use crate::ops::prelude::*;
use itertools::{Itertools, izip};
use tfuse_ir::{Binary, Op, Reduction, Unary, Window};
use tfuse_tensor::Dim;

/// Windows over a channels-last image.
struct Sweep<'a, 'g> {
    cx: &'a Import<'g>,
    image: Vec<Dim>,
    windows: Vec<Window>,
}

impl<'a, 'g> Sweep<'a, 'g> {
    fn pooling(cx: &'a Import<'g>, image: &[Dim], sizes: Vec<usize>, strides: Vec<usize>) -> Result<Self> {
        Ok(Self { cx, image: image.to_vec(), windows: pool_windows(cx, image, sizes, strides)? })
    }

    /// A tensor that must have an element for each window and channel, with its channels moved to the end.
    fn import_result(&self, y: Value, channels: &Dim) -> Result<Value> {
        let outputs = self.windows.iter().map(|window| &window.output);
        let shape = [&self.image[0]].into_iter().chain(outputs).chain([channels]).cloned().collect_vec();
        self.cx.with_shape(Layout::of(self.cx)?.import(self.cx, y, shape.len())?, &shape)
    }

    /// `[window, tap]`: the positions that each window sees along one axis, padding included.
    fn taps(&self, window: &Window) -> Result<Value> {
        let cx = self.cx;
        let starts = cx.mul(cx.iota(DType::I32, &window.output)?, window.stride as f64)?;
        let offsets = cx.mul(cx.iota(DType::I32, window.size)?, window.dilation as f64)?;
        cx.sub(cx.add(cx.unsqueeze(starts, 1)?, offsets)?, cx.dim_scalar(DType::I32, &window.before)?)
    }

    /// `[position, candidate]`: the windows that see each of `size` positions. Other entries are out of range.
    fn covering(&self, window: &Window, size: &Dim) -> Result<Value> {
        let (cx, stride) = (self.cx, window.stride as f64);
        let padded =
            cx.add(cx.unsqueeze(cx.iota(DType::I32, size)?, 1)?, cx.dim_scalar(DType::I32, &window.before)?)?;
        let last =
            cx.min(cx.binary(Binary::FloorDiv, padded, stride)?, cx.dim_scalar(DType::I32, &window.output - 1)?)?;
        let count = window.output.at_most(window.size.div_ceil(window.stride));
        let candidates = cx.sub(last, cx.iota(DType::I32, count)?)?;
        let reaches = cx.less(cx.sub(padded, cx.mul(candidates, stride)?)?, window.size as f64)?;
        cx.select(reaches, candidates, -1.0)
    }

    /// Replaces each spatial axis by the two of a table of its positions. Those out of range give `outside`.
    fn look_up(&self, mut x: Value, outside: f64, table: impl Fn(&Window, &Dim) -> Result<Value>) -> Result<Value> {
        let cx = self.cx;
        let shape = cx.shape(x)?;
        let margins = (0..shape.len()).map(|axis| Dim::from(usize::from(axis > 0 && axis + 1 < shape.len())));
        let amounts = margins.map(|margin| [margin.clone(), margin]).collect();
        x = cx.op(Op::Pad(amounts), &[x, cx.scalar(cx.dtype(x), outside)?])?;
        for (axis, window) in izip!(1..shape.len(), &self.windows).rev() {
            let shifted = cx.max(cx.add(table(window, &self.image[axis])?, 1.0)?, 0.0)?;
            x = cx.gather(x, cx.min(shifted, cx.dim_scalar(DType::I32, &shape[axis] + 1)?)?, axis)?;
        }
        Ok(x)
    }

    /// From an image, `[batch, (window, tap).., channels]`.
    fn by_window(&self, x: Value, padding: f64) -> Result<Value> {
        self.look_up(x, padding, |window, _| self.taps(window))
    }

    /// From a result, `[batch, (position, candidate).., channels]`.
    fn by_position(&self, y: Value) -> Result<Value> {
        self.look_up(y, 0.0, |window, size| self.covering(window, size))
    }

    /// The axes of taps or candidates.
    fn inner_axes(&self) -> Vec<usize> {
        (1..=self.windows.len()).map(|axis| 2 * axis).collect()
    }

    fn reduce_inner(&self, reduction: Reduction, x: Value) -> Result<Value> {
        self.cx.squeeze(self.cx.reduce(reduction, x, &self.inner_axes())?, &self.inner_axes())
    }

    /// An image that broadcasts against the result of [`Self::by_position`].
    fn spaced(&self, x: Value) -> Result<Value> {
        self.inner_axes().into_iter().try_fold(x, |x, axis| self.cx.unsqueeze(x, axis))
    }

    /// The shape of one channel of one image.
    fn plane(&self) -> Vec<Dim> {
        [&[Dim::ONE], &self.image[1..self.image.len() - 1], &[Dim::ONE]].concat()
    }

    /// Adds up, for each position, the gradients of the windows that see it and for which `receives` holds.
    fn collect(&self, dy: Value, receives: Value) -> Result<Value> {
        let cx = self.cx;
        let dx = widened(cx, [dy], |[dy]| {
            self.reduce_inner(Reduction::Sum, cx.select(receives, self.by_position(dy)?, 0.0)?)
        })?;
        Layout::of(cx)?.export(cx, dx)
    }
}

#[tf_op("AvgPoolGrad")]
fn average_pool(cx: &Import, sizes: Value, dy: Value) -> Result<Value> {
    spread_evenly(cx, sizes, dy, 4)
}

#[tf_op("AvgPool3DGrad")]
fn average_pool_3d(cx: &Import, sizes: Value, dy: Value) -> Result<Value> {
    spread_evenly(cx, sizes, dy, 5)
}

fn spread_evenly(cx: &Import, sizes: Value, dy: Value, rank: usize) -> Result<Value> {
    let image = Layout::of(cx)?.reorder("sizes", cx.dims(sizes)?, rank)?;
    cx.require_sizes(&image)?;
    let sweep = Sweep::pooling(cx, &image, cx.attr("ksize")?, cx.attr("strides")?)?;
    widened(cx, [sweep.import_result(dy, &image[rank - 1])?], |[dy]| {
        let ones = cx.broadcast(cx.scalar(cx.dtype(dy), 1.0)?, sweep.plane())?;
        let counts = sweep.reduce_inner(Reduction::Sum, sweep.by_window(ones, 0.0)?)?;
        sweep.collect(cx.div(dy, counts)?, cx.scalar(DType::Bool, true)?)
    })
}

#[tf_op("MaxPoolGrad")]
fn max_pool(cx: &Import, x: Value, y: Value, dy: Value) -> Result<Value> {
    route_to_first_maximum(cx, [x, y, dy], cx.attr("ksize")?, cx.attr("strides")?)
}

#[tf_op("MaxPoolGradV2")]
fn max_pool_v2(cx: &Import, x: Value, y: Value, dy: Value, sizes: Value, strides: Value) -> Result<Value> {
    route_to_first_maximum(cx, [x, y, dy], window_steps(cx, sizes)?, window_steps(cx, strides)?)
}

/// The maxima are found anew. NaN wins only where it comes first in its window.
fn route_to_first_maximum(
    cx: &Import,
    [x, y, dy]: [Value; 3],
    sizes: Vec<usize>,
    strides: Vec<usize>,
) -> Result<Value> {
    let x = Layout::of(cx)?.import(cx, x, 4)?;
    let sweep = Sweep::pooling(cx, &cx.shape(x)?, sizes, strides)?;
    sweep.import_result(y, &sweep.image[3])?;
    let x = if cx.dtype(x).is_integer() { cx.cast(x, DType::F64)? } else { x };
    let (lowest, nowhere, inner) = (f64::NEG_INFINITY, f64::from(i32::MAX), sweep.inner_axes());

    let places = cx.reshape(cx.iota(DType::I32, sweep.plane().iter().product::<Dim>())?, sweep.plane())?;
    let (taps, tap_places) = (sweep.by_window(x, lowest)?, sweep.by_window(places, nowhere)?);
    let is_first = cx.equal(tap_places, cx.reduce(Reduction::Min, tap_places, &inner)?)?;
    let ranks = cx.select(cx.equal(taps, taps)?, taps, cx.cast(cx.select(is_first, -lowest, lowest)?, cx.dtype(x))?)?;
    let is_best = cx.equal(ranks, cx.reduce(Reduction::Max, ranks, &inner)?)?;
    let winners = sweep.reduce_inner(Reduction::Min, cx.select(is_best, tap_places, nowhere)?)?;
    let receives = cx.equal(sweep.by_position(winners)?, sweep.spaced(places)?)?;
    sweep.collect(sweep.import_result(dy, &sweep.image[3])?, receives)
}

/// Unlike in two dimensions, every element that is nearly the maximum receives the whole gradient.
#[tf_op("MaxPool3DGrad")]
fn max_pool_3d(cx: &Import, x: Value, y: Value, dy: Value) -> Result<Value> {
    const NEARLY: f64 = 1e-5;
    let x = Layout::of(cx)?.import(cx, x, 5)?;
    let sweep = Sweep::pooling(cx, &cx.shape(x)?, cx.attr("ksize")?, cx.attr("strides")?)?;
    let maxima = sweep.by_position(sweep.import_result(y, &sweep.image[4])?)?;
    let receives = cx.less(cx.unary(Unary::Abs, cx.sub(sweep.spaced(x)?, maxima)?)?, NEARLY)?;
    sweep.collect(sweep.import_result(dy, &sweep.image[4])?, receives)
}

#[tf_op("Conv2DBackpropFilter")]
fn conv_2d(cx: &Import, x: Value, sizes: Value, dy: Value) -> Result<Value> {
    filter_gradient(cx, x, &cx.dims(sizes)?, dy, 4)
}

#[tf_op("Conv3DBackpropFilterV2")]
fn conv_3d(cx: &Import, x: Value, sizes: Value, dy: Value) -> Result<Value> {
    filter_gradient(cx, x, &cx.dims(sizes)?, dy, 5)
}

/// This form takes the filter in place of its sizes.
#[tf_op("Conv3DBackpropFilter")]
fn conv_3d_v1(cx: &Import, x: Value, filter: Value, dy: Value) -> Result<Value> {
    filter_gradient(cx, x, &cx.shape(filter)?, dy, 5)
}

#[tf_op("DepthwiseConv2dNativeBackpropFilter")]
fn depthwise_conv_2d(cx: &Import, x: Value, sizes: Value, dy: Value) -> Result<Value> {
    let sizes = cx.dims(sizes)?;
    let [height, width, channels, multiplier] = &sizes[..] else { bail!("expected 4 sizes, not {sizes:?}") };
    let x = cx.with_dim(x, Layout::of(cx)?.channel_axis(4), channels)?;
    let grouped = [height.clone(), width.clone(), Dim::ONE, channels * multiplier];
    cx.reshape(filter_gradient(cx, x, &grouped, dy, 4)?, sizes)
}

/// One product of matrices for each group, summed over the batch and the windows.
fn filter_gradient(cx: &Import, x: Value, filter: &[Dim], dy: Value, rank: usize) -> Result<Value> {
    let x = Layout::of(cx)?.import(cx, x, rank)?;
    let image = cx.shape(x)?.to_vec();
    let conv = geometry(cx, &image, filter)?;
    let (sweep, groups) = (Sweep { cx, image, windows: conv.windows }, Dim::from(conv.groups));
    let dy = sweep.import_result(dy, &filter[rank - 1])?;
    let samples: Dim = cx.shape(dy)?[..rank - 1].iter().product();
    let taps: Dim = filter[..rank - 2].iter().product();

    let windows_first = (1..2 * rank - 3).step_by(2);
    let order = [0].into_iter().chain(windows_first).chain(sweep.inner_axes()).chain([2 * rank - 3]);
    let patches = cx.transpose(sweep.by_window(x, 0.0)?, order)?;
    let patches = cx.transpose(cx.reshape(patches, [&samples, &taps, &groups, &filter[rank - 2]])?, [1, 2, 3, 0])?;
    let dy = cx.reshape(dy, [&samples, &groups, &filter[rank - 1].floor_div(&groups)])?;
    let sums = cx.matmul(patches, cx.transpose(dy, [1, 0, 2])?)?;
    cx.reshape(cx.transpose(sums, [0, 2, 1, 3])?, filter)
}
