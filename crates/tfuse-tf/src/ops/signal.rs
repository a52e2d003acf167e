//! Fourier transforms, and the features of speech that are built on them.

use super::results::dims_or_fresh;
use crate::ops::prelude::*;
use tfuse_host::signal::{Fourier, LastPlan, MelBands, Mfcc, Spectrogram, Transform};
use tfuse_tensor::Dim;

/// The op's name tells its direction, and its number of axes.
#[tf_op(
    "FFT",
    "FFT2D",
    "FFT3D",
    "FFTND",
    "IFFT",
    "IFFT2D",
    "IFFT3D",
    "IFFTND",
    "RFFT",
    "RFFT2D",
    "RFFT3D",
    "RFFTND",
    "IRFFT",
    "IRFFT2D",
    "IRFFT3D",
    "IRFFTND",
    "BatchFFT",
    "BatchFFT2D",
    "BatchFFT3D",
    "BatchIFFT",
    "BatchIFFT2D",
    "BatchIFFT3D"
)]
fn fourier(cx: &Import, x: Value, lengths: Option<Value>, axes: Option<Value>) -> Result<Value> {
    let (prefix, suffix) = cx.op_name().trim_start_matches("Batch").split_once("FFT").unwrap_or_default();
    let transform = match prefix {
        "I" => Transform::Inverse,
        "R" => Transform::FromReal,
        "IR" => Transform::ToReal,
        _ => Transform::Forward,
    };
    let mut shape = cx.shape(x)?.to_vec();
    let count = match (axes, suffix) {
        (Some(axes), _) => count_last_axes(cx, axes, shape.len())?,
        (_, "2D") => 2,
        (_, "3D") => 3,
        _ => 1,
    };
    ensure!(shape.len() >= count, "a tensor of shape {shape:?} cannot be transformed over {count} axes");
    let (first, last) = (shape.len() - count, shape.len() - 1);
    let lengths = match lengths {
        Some(lengths) => cx.with_shape(lengths, &[count.into()])?,
        None => cx.dims_vector(DType::I64, &shape[first..])?,
    };
    shape.splice(first.., cx.dims(lengths)?);
    cx.require_sizes(&shape)?;
    if transform == Transform::FromReal {
        shape[last] = (shape[last].floor_div(2) + 1).at_most(&shape[last]);
    }
    let dtype = cx.output_dtype(0)?;
    cx.host(Fourier { transform, dtype, plan: LastPlan::default() }, &[x, lengths], Type::new(dtype, shape))
}

fn count_last_axes(cx: &Import, axes: Value, rank: usize) -> Result<usize> {
    let axes = cx.integers(axes)?.into_iter().map(|axis| cx.axis(axis, rank)).collect::<Result<Vec<_>>>()?;
    let are_last = axes.first().is_some_and(|&first| axes.iter().copied().eq(first..rank));
    ensure!(are_last, "a transform's axes must be the last ones, in order, not {axes:?} of {rank}");
    Ok(axes.len())
}

#[tf_op("AudioSpectrogram")]
fn spectrogram(cx: &Import, audio: Value) -> Result<Value> {
    let (window, stride): (usize, usize) = (cx.attr("window_size")?, cx.attr("stride")?);
    let fits = (2..1 << 31).contains(&window) && (1..1 << 31).contains(&stride);
    ensure!(fits, "a spectrogram cannot have a window of {window} and a stride of {stride}");
    let [samples, channels] = dims_or_fresh(cx, audio)?;
    let frames = match cx.ty(audio).shape {
        Some(_) => ((samples - window).floor_div(stride) + 1).at_least(0),
        None => cx.fresh_dim(),
    };
    let op = Spectrogram { window, stride, squared: cx.attr("magnitude_squared")?, plan: LastPlan::default() };
    cx.host(op, &[audio], Type::new(DType::F32, [channels, frames, Dim::from(window.next_power_of_two() / 2 + 1)]))
}

#[tf_op("Mfcc")]
fn mfcc(cx: &Import, power: Value, rate: Value) -> Result<Value> {
    let (lowest, highest): (f64, f64) = (cx.attr("lower_frequency_limit")?, cx.attr("upper_frequency_limit")?);
    ensure!(0.0 <= lowest && lowest < highest, "mel bands cannot run from {lowest} Hz to {highest} Hz");
    let (count, coefficients): (usize, usize) =
        (cx.attr("filterbank_channel_count")?, cx.attr("dct_coefficient_count")?);
    ensure!((1..=count).contains(&coefficients), "{count} mel bands cannot give {coefficients} coefficients");
    let [channels, frames, _] = dims_or_fresh(cx, power)?;
    let op = Mfcc { bands: MelBands { count, lowest, highest }, coefficients, plan: LastPlan::default() };
    cx.host(op, &[power, rate], Type::new(DType::F32, [channels, frames, coefficients.into()]))
}
