//! JPEG, through a port of the library that TensorFlow uses.

use super::{contents, invalid};
use crate::arguments;
use crate::indexing::sizes;
use itertools::Itertools;
use libjpeg_turbo_rs::{DctMethod, Decoder, Encoder, MarkerSaveConfig, PixelFormat, ScalingFactor, Subsampling};
use serde::{Deserialize, Serialize};
use tfuse_eval::layout::{Span, slice};
use tfuse_ir::HostOp;
use tfuse_tensor::{Budget, Bytes, DType, Result, Tensor, bail, ensure, unsupported};

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct JpegOptions {
    /// What the height and width are divided by.
    pub ratio: u32,
    /// Whether chroma is interpolated rather than repeated.
    pub smooth_chroma: bool,
    pub accurate: bool,
    /// Whether a file that has all its pixels may lack its end marker.
    pub may_lack_end: bool,
}

/// The result is `[1, height, width, channels]`.
pub fn decode(
    file: &[u8],
    channels: usize,
    options: &JpegOptions,
    window: Option<&Tensor>,
    budget: &Budget,
) -> Result<Tensor> {
    ensure!(channels != 4, "a JPEG image cannot be decoded to 4 channels");
    let has_end = || file.windows(2).rev().any(|pair| pair == END_MARKER);
    ensure!(options.may_lack_end || has_end(), "invalid JPEG: it is cut short");
    let mut decoder = Decoder::new(file).map_err(invalid("JPEG"))?;
    let header = decoder.header();
    if header.precision != 8 || header.is_lossless {
        unsupported!("only lossy JPEG images with 8 bits a sample are supported");
    }
    // Of four components, the decoder enlarges only the middle two, and those alike.
    let sampling = header.components.iter().map(|it| (it.horizontal_sampling, it.vertical_sampling));
    if let Some((first, second, third, black)) = sampling.collect_tuple()
        && (black != first || third != second || second.0 > first.0 || second.1 > first.1)
    {
        unsupported!("a CMYK JPEG image whose components are sampled in this way is not supported");
    }
    let stored = header.components.len();
    // The decoder may hold every coefficient, in two bytes, beside its planes and its result.
    budget.admit_tensor(DType::U32, &[header.height.into(), header.width.into(), stored])?;
    let channels = if channels == 0 { stored.min(3) } else { channels };
    let format = match (stored, channels) {
        (1 | 3, 1) => PixelFormat::Grayscale,
        (1 | 3, 3) => PixelFormat::Rgb,
        (4, 3) => PixelFormat::Cmyk,
        _ => bail!("a JPEG image of {stored} channels cannot be decoded to {channels}"),
    };
    decoder.set_output_format(format);
    decoder.set_scale(ScalingFactor::try_new(1, options.ratio).map_err(invalid("ratio"))?);
    decoder.set_dct_method(if options.accurate { DctMethod::IsLow } else { DctMethod::IsFast });
    decoder.set_fast_upsample(!options.smooth_chroma);
    decoder.set_block_smoothing(true);
    let window = window.map(|window| checked_window(&decoder, window)).transpose()?;
    // The decoder would crop four components from their left edge.
    let cropped = window.filter(|_| format != PixelFormat::Cmyk);
    if let Some([top, left, height, width]) = cropped {
        decoder.set_crop_region(left, top, width, height);
    }
    if format == PixelFormat::Cmyk {
        decoder = decoder.with_save_markers(MarkerSaveConfig::Specific(vec![ADOBE_MARKER]));
    }
    let image = decoder.decode_image().map_err(invalid("JPEG"))?;
    let is_inverted = image.saved_markers.iter().any(|marker| marker.data.starts_with(b"Adobe"));
    let pixels = if format == PixelFormat::Cmyk { cmyk_to_rgb(&image.data, is_inverted) } else { image.data };
    let pixels = Tensor::new(&[1, image.height, image.width, channels], pixels)?;
    let Some([top, left, height, width]) = window.filter(|window| window[2..] != [image.height, image.width]) else {
        return Ok(pixels);
    };
    // A cropped image starts at the edge of a block.
    let (top, left) = if cropped.is_some() { (0, image.width.saturating_sub(width)) } else { (top, left) };
    let spans = [(0, 1), (top, height), (left, width), (0, channels)];
    slice(&pixels, &spans.map(|(start, size)| Span::new(start, size)), budget)
}

const END_MARKER: [u8; 2] = [0xff, 0xd9];

/// Adobe's programs, which write this marker, store 255 for no ink.
const ADOBE_MARKER: u8 = 0xee;

fn cmyk_to_rgb(inks: &[u8], is_inverted: bool) -> Vec<u8> {
    let light = |ink: u8| u16::from(if is_inverted { ink } else { !ink });
    let colour = |&[c, m, y, k]: &[u8; 4]| [c, m, y].map(|ink| (light(ink) * light(k) / 255) as u8);
    inks.as_chunks().0.iter().flat_map(colour).collect()
}

/// The top, the left, the height and the width.
fn checked_window(decoder: &Decoder, window: &Tensor) -> Result<[usize; 4]> {
    let whole = [decoder.output_height(), decoder.output_width()];
    let (&[top @ (0..), left @ (0..), height @ (1..), width @ (1..)], 1) = (window.as_slice::<i32>()?, window.rank())
    else {
        bail!("the crop window must be a top, a left, and a positive height and width, not {window:?}");
    };
    let window @ [top, left, height, width] = [top, left, height, width].map(|size| size as usize);
    let fits = top + height <= whole[0] && left + width <= whole[1];
    ensure!(fits, "the crop window {window:?} does not fit in an image of size {whole:?}");
    Ok(window)
}

/// `(contents) -> [height, width, channels]`, of the given dtype.
#[derive(Debug, Serialize, Deserialize)]
pub struct JpegShape(pub DType);

#[tfuse_ir::tagged]
impl HostOp for JpegShape {
    fn run(&self, inputs: Vec<Tensor>, _: &Budget) -> Result<Vec<Tensor>> {
        let [file] = arguments(inputs)?;
        let info = libjpeg_turbo_rs::probe(contents(&file)?).map_err(invalid("JPEG"))?;
        let sizes = [info.height, info.width, info.components].map(|size| size as i64);
        Ok(vec![Tensor::from_integers(self.0, &[3], sizes)?])
    }
}

/// `(image, quality) -> contents`.
#[derive(Debug, Serialize, Deserialize)]
pub struct EncodeJpeg {
    /// The number that the image must have, if any.
    pub channels: Option<usize>,
    pub progressive: bool,
    pub optimise: bool,
    pub halve_chroma: bool,
    /// 1 for inches, and 2 for centimetres.
    pub density_unit: u8,
    /// Across, and then down.
    pub density: [u16; 2],
    pub xmp: String,
}

#[tfuse_ir::tagged]
impl HostOp for EncodeJpeg {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let [image, quality] = arguments(inputs)?;
        let [height, width, channels] = sizes(&image, "the image")?;
        let fits = matches!(channels, 1 | 3) && self.channels.is_none_or(|expected| expected == channels);
        ensure!(fits, "an image of {channels} channels cannot be encoded in this JPEG format");
        sizes::<0>(&quality, "the quality")?;
        let quality = quality.to_integer()?;
        ensure!((0..=100).contains(&quality), "the quality must be from 0 to 100, not {quality}");
        budget.admit_tensor(DType::U32, image.shape())?;
        let format = if channels == 1 { PixelFormat::Grayscale } else { PixelFormat::Rgb };
        let mut encoder = Encoder::new(image.as_slice()?, width, height, format)
            .quality(quality.max(1) as u8)
            .force_baseline(true)
            .subsampling(if self.halve_chroma && channels == 3 { Subsampling::S420 } else { Subsampling::S444 })
            .progressive(self.progressive)
            .optimize_huffman(self.optimise)
            .density(self.density_unit, self.density[0], self.density[1]);
        if !self.xmp.is_empty() {
            encoder = encoder.xmp_data(self.xmp.as_bytes());
        }
        Ok(vec![Tensor::scalar(Bytes::from(encoder.encode().map_err(invalid("image for JPEG"))?))])
    }
}
