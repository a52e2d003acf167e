//! Telling a file's format, and giving its pixels the shape and dtype that an op asks for.

use super::jpeg::JpegOptions;
use super::{bmp, contents, gif, jpeg, png};
use serde::{Deserialize, Serialize};
use tfuse_eval::cast;
use tfuse_ir::HostOp;
use tfuse_tensor::{Budget, DType, Result, Tensor, bail, ensure, unsupported};

/// Which formats an op takes, and whether its result has an axis of frames.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Reader {
    /// JPEG, PNG, or GIF with one frame.
    Still,
    /// JPEG, PNG or GIF, always as frames.
    Frames,
    /// JPEG, within a second input: `[top, left, height, width]`.
    CroppedJpeg,
    Bmp,
    /// Any format. Only a GIF has frames.
    Any,
    /// Any format. Of a GIF, the first frame.
    FirstFrame,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Format {
    Jpeg,
    Png,
    Gif,
    Bmp,
}

impl Format {
    fn of(file: &[u8]) -> Result<(Self, &'static str)> {
        Ok(match file {
            [0xff, 0xd8, 0xff, ..] => (Self::Jpeg, "JPEG"),
            _ if file.starts_with(b"\x89PNG\r\n\x1a\n") => (Self::Png, "PNG"),
            _ if file.starts_with(b"GIF8") => (Self::Gif, "GIF"),
            _ if file.starts_with(b"BM") => (Self::Bmp, "BMP"),
            _ if file.get(8..12) == Some(b"WEBP") => unsupported!("WebP images are not supported"),
            _ => bail!("these {} bytes are not a JPEG, PNG, GIF or BMP image", file.len()),
        })
    }
}

/// `(contents[, window]) -> image`.
#[derive(Debug, Serialize, Deserialize)]
pub struct DecodeImage {
    pub reader: Reader,
    /// 0 leaves it to the file.
    pub channels: usize,
    pub dtype: DType,
    pub jpeg: JpegOptions,
}

#[tfuse_ir::tagged]
impl HostOp for DecodeImage {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let [file, window @ ..] = &inputs[..] else { bail!("there is no image to decode") };
        let (file, &Self { reader, channels, dtype, .. }) = (contents(file)?, self);
        let (format, name) = Format::of(file)?;
        let accepted = match reader {
            Reader::Still | Reader::Frames => format != Format::Bmp,
            Reader::CroppedJpeg => format == Format::Jpeg,
            Reader::Bmp => format == Format::Bmp,
            Reader::Any | Reader::FirstFrame => true,
        };
        ensure!(accepted, "this op cannot decode a {name} image");
        let frames = match format {
            Format::Jpeg => jpeg::decode(file, channels, &self.jpeg, window.first(), budget)?,
            Format::Png => png::decode(file, channels, dtype != DType::U8, budget)?,
            Format::Gif => gif::decode(file, channels, reader == Reader::FirstFrame, budget)?,
            Format::Bmp => bmp::decode(file, channels, budget)?,
        };
        budget.admit_tensor(dtype, frames.shape())?;
        let frames = rescaled(frames, dtype)?;
        if reader == Reader::Frames || (reader == Reader::Any && format == Format::Gif) {
            return Ok(vec![frames]);
        }
        ensure!(frames.shape()[0] == 1, "this op cannot decode a GIF of {} frames", frames.shape()[0]);
        Ok(vec![frames.part(0, &frames.shape()[1..])?])
    }
}

/// Bytes become the high half of a uint16, and floats run from 0 to 1.
fn rescaled(pixels: Tensor, dtype: DType) -> Result<Tensor> {
    if pixels.dtype() == dtype {
        return Ok(pixels);
    }
    let mut result = cast(&pixels, dtype)?;
    if dtype == DType::U16 {
        result.as_slice_mut::<u16>()?.iter_mut().for_each(|level| *level <<= 8);
    } else {
        let step = if pixels.dtype() == DType::U8 { 1.0 / 255.0 } else { 1.0 / 65535.0 };
        result.as_slice_mut::<f32>()?.iter_mut().for_each(|level| *level *= step);
    }
    Ok(result)
}
