//! Image and audio files.

use super::results::size_or_fresh;
use crate::ops::prelude::*;
use tfuse_host::codecs::{DecodeImage, DecodeWav, EncodeJpeg, EncodePng, EncodeWav, JpegOptions, JpegShape, Reader};

#[tf_op("DecodeJpeg", ignores = ["acceptable_fraction"])]
fn decode_jpeg(cx: &Import, file: Value) -> Result<Value> {
    decode(cx, Reader::Still, &[file])
}

#[tf_op("DecodeAndCropJpeg", ignores = ["acceptable_fraction"])]
fn decode_and_crop_jpeg(cx: &Import, file: Value, window: Value) -> Result<Value> {
    decode(cx, Reader::CroppedJpeg, &[file, window])
}

#[tf_op("DecodePng")]
fn decode_png(cx: &Import, file: Value) -> Result<Value> {
    decode(cx, Reader::Still, &[file])
}

#[tf_op("DecodeGif")]
fn decode_gif(cx: &Import, file: Value) -> Result<Value> {
    decode(cx, Reader::Frames, &[file])
}

#[tf_op("DecodeBmp")]
fn decode_bmp(cx: &Import, file: Value) -> Result<Value> {
    decode(cx, Reader::Bmp, &[file])
}

#[tf_op("DecodeImage")]
fn decode_image(cx: &Import, file: Value) -> Result<Value> {
    decode(cx, if cx.attr("expand_animations")? { Reader::Any } else { Reader::FirstFrame }, &[file])
}

/// The op checks this too, but only when it runs.
fn check_one_file(cx: &Import, file: Value) -> Result<()> {
    let shape = cx.shape(file).unwrap_or_default();
    ensure!(shape.is_empty(), "the contents must have rank 0, not the shape {shape:?}");
    Ok(())
}

fn decode(cx: &Import, reader: Reader, inputs: &[Value]) -> Result<Value> {
    check_one_file(cx, inputs[0])?;
    let (channels, dtype) = (cx.attr_or("channels", 3)?, cx.output_dtype(0)?);
    ensure!(matches!(channels, 0 | 1 | 3 | 4), "an image can be decoded to 1, 3 or 4 channels, not {channels}");
    ensure!(matches!(dtype, DType::U8 | DType::U16 | DType::F32), "an image cannot be decoded to {dtype}");
    let size = match inputs.get(1).and_then(|&window| cx.as_constant(window)).map(|window| window.to_integers()) {
        Some(Ok(window)) if window.len() == 4 => [window[2], window[3]].map(|size| usize::try_from(size).ok()),
        _ => [None; 2],
    };
    let frames = (reader == Reader::Frames).then_some(None);
    let shape = frames.into_iter().chain(size).chain([(channels > 0).then_some(channels)]).collect();
    let result = cx.declared_type(dtype, &(reader != Reader::Any).then_some(shape));
    cx.host(DecodeImage { reader, channels, dtype, jpeg: jpeg_options(cx)? }, inputs, result)
}

fn jpeg_options(cx: &Import) -> Result<JpegOptions> {
    let ratio: usize = cx.attr_or("ratio", 1)?;
    ensure!(matches!(ratio, 1 | 2 | 4 | 8), "the ratio must be 1, 2, 4 or 8, not {ratio}");
    let accurate = match cx.attr_or("dct_method", String::new())?.as_str() {
        "" | "INTEGER_FAST" => false,
        "INTEGER_ACCURATE" => true,
        other => bail!("the DCT method must be INTEGER_FAST or INTEGER_ACCURATE, not '{other}'"),
    };
    let (smooth_chroma, may_lack_end) =
        (cx.attr_or("fancy_upscaling", true)?, cx.attr_or("try_recover_truncated", false)?);
    Ok(JpegOptions { ratio: ratio as u32, smooth_chroma, accurate, may_lack_end })
}

#[tf_op("ExtractJpegShape")]
fn jpeg_shape(cx: &Import, file: Value) -> Result<Value> {
    let dtype = cx.output_dtype(0)?;
    cx.host(JpegShape(dtype), &[file], Type::new(dtype, [3]))
}

/// The form that takes its quality as an input has the defaults of the other.
#[tf_op("EncodeJpeg", "EncodeJpegVariableQuality")]
fn encode_jpeg(cx: &Import, image: Value, quality: Option<Value>) -> Result<Value> {
    let quality = quality.map_or_else(|| cx.scalar(DType::I64, cx.attr::<i64>("quality")?), Ok)?;
    let op = EncodeJpeg {
        channels: cx.choice("format", &[("", None), ("grayscale", Some(1)), ("rgb", Some(3))])?,
        progressive: cx.attr("progressive")?,
        optimise: cx.attr("optimize_size")?,
        halve_chroma: cx.attr("chroma_downsampling")?,
        density_unit: cx.choice("density_unit", &[("in", 1), ("cm", 2)])?,
        density: [cx.attr::<i64>("x_density")? as u16, cx.attr::<i64>("y_density")? as u16],
        xmp: cx.attr("xmp_metadata")?,
    };
    cx.host(op, &[image, quality], Type::scalar(DType::String))
}

#[tf_op("EncodePng")]
fn encode_png(cx: &Import, images: Value) -> Result<Value> {
    let level = match cx.attr::<i64>("compression")? {
        -1 => 6,
        level @ 0..=9 => level as u8,
        other => bail!("the compression must be from -1 to 9, not {other}"),
    };
    let outer = cx.ty(images).shape.map(|shape| Type::new(DType::String, &shape[..shape.len().saturating_sub(3)]));
    cx.host(EncodePng { level }, &[images], outer.unwrap_or(Type::unranked(DType::String)))
}

#[tf_op("DecodeWav")]
fn decode_wav(cx: &Import, file: Value) -> Result<Vec<Value>> {
    check_one_file(cx, file)?;
    let desired = |name| match cx.attr::<i64>(name)? {
        -1 => Ok(None),
        size @ 0.. => Ok(Some(size as usize)),
        other => bail!("{name} must be -1 or more, not {other}"),
    };
    let (samples, channels) = (desired("desired_samples")?, desired("desired_channels")?);
    let audio = Type::new(DType::F32, [samples, channels].map(|size| size_or_fresh(cx, size)));
    cx.host_multi(DecodeWav { samples, channels }, &[file], vec![audio, Type::scalar(DType::I32)])
}

#[tf_op("EncodeWav")]
fn encode_wav(cx: &Import, audio: Value, rate: Value) -> Result<Value> {
    cx.host(EncodeWav, &[audio, rate], Type::scalar(DType::String))
}
