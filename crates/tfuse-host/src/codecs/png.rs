//! PNG, with libpng's conversions between channels and depths.

use super::invalid;
use crate::{arguments, zeroed};
use itertools::Itertools;
use png::{BitDepth, ColorType, Decoder, DeflateCompression, Encoder, EncodingError, Info, Transformations};
use serde::{Deserialize, Serialize};
use std::borrow::Cow;
use std::io::Cursor;
use tfuse_ir::HostOp;
use tfuse_tensor::{Budget, Bytes, DType, Result, Tensor, bail, ensure, unsupported};

/// The result is `[1, height, width, channels]`, of uint16 if it is to be `wide` and otherwise of uint8.
pub fn decode(file: &[u8], channels: usize, wide: bool, budget: &Budget) -> Result<Tensor> {
    let mut decoder = Decoder::new(Cursor::new(as_libpng_reads(file)?));
    decoder.set_ignore_text_chunk(true);
    decoder.set_ignore_iccp_chunk(true);
    let header = decoder.read_header_info().map_err(invalid("PNG"))?;
    let (height, width) = (header.height as usize, header.width as usize);
    let (colour, bits) = (header.color_type, header.bit_depth as usize);
    decoder.set_transformations(Transformations::EXPAND);
    let mut reader = decoder.read_info().map_err(invalid("PNG"))?;
    let stored = reader.output_color_type().0.samples();
    let channels = match (channels, colour) {
        (0, ColorType::Indexed) => stored,
        (0, _) => colour.samples(),
        _ => channels,
    };
    let shape = [1, height, width, channels];
    budget.admit_tensor(if wide { DType::U16 } else { DType::U8 }, &shape)?;
    let mut samples: Vec<u8> = zeroed(&[reader.output_buffer_size().unwrap_or(usize::MAX)], budget)?;
    reader.next_frame(&mut samples).map_err(invalid("PNG"))?;
    reader.finish().map_err(invalid("PNG"))?;
    if bits <= 8 && !wide && stored == channels {
        return Tensor::new(&shape, samples);
    }

    let grey = (channels == 1 && stored >= 3).then(|| Grey::new(reader.info())).transpose()?;
    let sample_size = bits.div_ceil(8);
    let levels = samples.chunks_exact(stored * sample_size).flat_map(|pixel| {
        let at = |channel| pixel[channel * sample_size..][..sample_size].iter().fold(0, |a, &b| a << 8 | u16::from(b));
        let [red, green, blue] = if stored < 3 { [at(0); 3] } else { [0, 1, 2].map(at) };
        // TensorFlow's "opaque" is the highest value of the file's own depth, even where that is under 8 bits.
        let alpha = if stored % 2 == 0 { at(stored - 1) } else { u16::MAX >> (16 - bits) };
        let first = grey.as_ref().map_or(red, |grey| grey.of([red, green, blue]));
        let converted = [first, if channels == 2 { alpha } else { green }, blue, alpha];
        converted.into_iter().take(channels).map(|level| if bits <= 8 { level * 0x101 } else { level })
    });
    if wide {
        return Tensor::new(&shape, levels.collect());
    }
    Tensor::new(&shape, levels.map(|level| (level >> 8) as u8).collect())
}

/// The file without the chunks that libpng passes over, and that the decoder here would heed.
fn as_libpng_reads(file: &[u8]) -> Result<Cow<'_, [u8]>> {
    const SIGNATURE_BYTES: usize = 8;
    /// A chunk's size, name and checksum.
    const FRAME_BYTES: usize = 12;
    let Some(&[.., bits, colour]) = file.first_chunk::<26>() else { return Ok(file.into()) };
    let (colour, (signature, mut rest)) = (ColorType::from_u8(colour), file.split_at(SIGNATURE_BYTES));
    let (mut kept, mut palette, mut is_whole) = (vec![signature], None, true);
    while let Some(&[a, b, c, d, ref name @ ..]) = rest.first_chunk::<8>() {
        let size = u32::from_be_bytes([a, b, c, d]) as usize;
        let Some(chunk) = rest.split_off(..size.saturating_add(FRAME_BYTES)) else { break };
        let is_heeded = match (name, colour) {
            (b"IEND", _) => {
                kept.push(chunk);
                break;
            }
            (b"PLTE", _) => {
                let fits = size.is_multiple_of(3) || colour != Some(ColorType::Indexed);
                ensure!(fits, "invalid PNG: its palette has {size} bytes, which are not three for each colour");
                palette = Some((size / 3).min(1 << bits.min(8)));
                true
            }
            (b"acTL" | b"fcTL" | b"fdAT", _) => false,
            (b"gAMA" | b"sRGB", _) => palette.is_none(),
            (b"tRNS", Some(ColorType::Indexed)) => size <= palette.unwrap_or(0),
            (b"tRNS", Some(colour)) => size == 2 * colour.samples(),
            _ => true,
        };
        kept.extend(is_heeded.then_some(chunk));
        is_whole &= is_heeded;
    }
    Ok(if is_whole { file.into() } else { kept.concat().into() })
}

/// How colours become grey.
enum Grey {
    Truncated,
    Rounded,
    /// Through linear light, for a file that states its gamma.
    Linear {
        decode: Vec<u16>,
        encode: Vec<u16>,
    },
}

impl Grey {
    fn new(info: &Info) -> Result<Self> {
        const SRGB_GAMMA: f32 = 0.45455;
        let gamma = info.srgb.map(|_| SRGB_GAMMA).or(info.gama_chunk.map(|gamma| gamma.into_value()));
        // libpng takes a power that is near 1 to be 1, in each direction by itself.
        let matters = |power: f32| !(95_000.0..=105_000.0).contains(&(power * 100_000.0).round());
        let curve = |power: f32| {
            let power = if matters(power) { power.into() } else { 1.0 };
            (0..=u8::MAX).map(|level| (255.0 * (f64::from(level) / 255.0).powf(power)).round() as u16).collect()
        };
        match (gamma.filter(|&gamma| gamma > 0.0 && (matters(gamma) || matters(gamma.recip()))), info.bit_depth) {
            (None, BitDepth::Sixteen) => Ok(Self::Rounded),
            (None, _) => Ok(Self::Truncated),
            (Some(_), BitDepth::Sixteen) => unsupported!("a 16-bit PNG image with a gamma cannot be made grey"),
            (Some(gamma), _) => Ok(Self::Linear { decode: curve(gamma.recip()), encode: curve(gamma) }),
        }
    }

    fn of(&self, colour: [u16; 3]) -> u16 {
        /// 0.299, 0.587 and 0.114, in units of 2^-15.
        const WEIGHTS: [usize; 3] = [9797, 19234, 3737];
        const HALF: usize = 1 << 14;
        let mix = |colour: [u16; 3], bias: usize| {
            colour.into_iter().zip(WEIGHTS).fold(bias, |sum, (level, weight)| sum + usize::from(level) * weight) >> 15
        };
        match self {
            _ if colour.iter().all_equal() => colour[0],
            Self::Truncated => mix(colour, 0) as u16,
            Self::Rounded => mix(colour, HALF) as u16,
            Self::Linear { decode, encode } => encode[mix(colour.map(|level| decode[usize::from(level)]), HALF)],
        }
    }
}

/// `(images) -> contents`, one for each image in the last three axes.
#[derive(Debug, Serialize, Deserialize)]
pub struct EncodePng {
    /// From 0 to 9.
    pub level: u8,
}

#[tfuse_ir::tagged]
impl HostOp for EncodePng {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let [images] = arguments(inputs)?;
        let [outer @ .., height, width, channels @ 1..=4] = images.shape() else {
            bail!("expected images of 1 to 4 channels, not a tensor of shape {:?}", images.shape());
        };
        let (Ok(rows @ 1..), Ok(columns @ 1..)) = (u32::try_from(*height), u32::try_from(*width)) else {
            bail!("a PNG image cannot be {height} by {width}");
        };
        ensure!(matches!(images.dtype(), DType::U8 | DType::U16), "a PNG image cannot hold {}", images.dtype());
        let (mut samples, sample_size) = (images.bytes()?.to_vec(), images.dtype().size());
        samples.chunks_exact_mut(sample_size).for_each(<[u8]>::reverse);
        let encode = |image: &[u8]| -> Result<Bytes, EncodingError> {
            use ColorType::{Grayscale, GrayscaleAlpha, Rgb, Rgba};
            let mut file = Vec::new();
            let mut encoder = Encoder::new(&mut file, columns, rows);
            encoder.set_color([Grayscale, GrayscaleAlpha, Rgb, Rgba][channels - 1]);
            encoder.set_depth(if sample_size == 1 { BitDepth::Eight } else { BitDepth::Sixteen });
            encoder.set_deflate_compression(match self.level {
                0 => DeflateCompression::NoCompression,
                level => DeflateCompression::Level(level),
            });
            let mut writer = encoder.write_header()?;
            writer.write_image_data(image)?;
            writer.finish()?;
            Ok(file.into())
        };
        let files = samples.chunks_exact(height * width * channels * sample_size).map(|image| {
            budget.check_time()?;
            encode(image).map_err(invalid("image for PNG"))
        });
        Ok(vec![Tensor::new(outer, files.try_collect()?)?])
    }
}
