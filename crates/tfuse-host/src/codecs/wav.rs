//! WAV files of 16-bit PCM, which is all that TensorFlow reads and writes.

use super::contents;
use crate::indexing::sizes;
use crate::{arguments, zeroed};
use serde::{Deserialize, Serialize};
use tfuse_ir::HostOp;
use tfuse_tensor::{Budget, Bytes, Error, Result, Tensor, bail, ensure};

const FULL_SCALE: f32 = 32768.0;

/// The body of a format chunk, if its fields can hold these numbers.
fn format_chunk(channels: u16, rate: u32) -> Option<Vec<u8>> {
    const PCM: u16 = 1;
    let frame_size = channels.checked_mul(2).filter(|&size| size > 0)?;
    let words = [
        u32::from(PCM) | u32::from(channels) << 16,
        rate,
        rate.checked_mul(frame_size.into())?,
        u32::from(frame_size) | i16::BITS << 16,
    ];
    Some(words.into_iter().flat_map(u32::to_le_bytes).collect())
}

/// `(contents) -> (audio[samples, channels], rate)`. Zeros lengthen the audio, and its last channel repeats.
#[derive(Debug, Serialize, Deserialize)]
pub struct DecodeWav {
    pub samples: Option<usize>,
    pub channels: Option<usize>,
}

#[tfuse_ir::tagged]
impl HostOp for DecodeWav {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let [file] = arguments(inputs)?;
        let (format, data) = chunks(contents(&file)?).map_err(|error| error.at("invalid WAV"))?;
        let stored = u16::from_le_bytes([format[2], format[3]]);
        let rate = u32::from_le_bytes([format[4], format[5], format[6], format[7]]);
        let is_plain = format_chunk(stored, rate).is_some_and(|expected| format.starts_with(&expected));
        ensure!(is_plain, "the WAV file is not 16-bit PCM, or its header contradicts itself");
        let frames = data.as_chunks::<2>().0.chunks_exact(stored.into());
        let shape = [self.samples.unwrap_or(frames.len()), self.channels.unwrap_or(stored.into())];
        let mut audio = zeroed(&shape, budget)?;
        for (row, frame) in audio.chunks_exact_mut(shape[1].max(1)).zip(frames) {
            for (channel, sample) in row.iter_mut().enumerate() {
                *sample = f32::from(i16::from_le_bytes(frame[channel.min(frame.len() - 1)])) / FULL_SCALE;
            }
        }
        Ok(vec![Tensor::new(&shape, audio)?, Tensor::scalar(rate as i32)])
    }
}

/// The bodies of the format chunk, which has at least 16 bytes, and the data chunk.
fn chunks(file: &[u8]) -> Result<(&[u8], &[u8])> {
    const MAY_PRECEDE_FORMAT: [&[u8]; 8] = [b"JUNK", b"bext", b"iXML", b"qlty", b"mext", b"levl", b"link", b"axml"];
    ensure!(file.starts_with(b"RIFF") && file.get(8..12) == Some(b"WAVE"), "it does not start as a WAV file does");
    let (mut rest, mut format, mut data) = (&file[12..], None, None);
    while !rest.is_empty() {
        let Some((&[ref name @ .., a, b, c, d], after)) = rest.split_first_chunk::<8>() else {
            bail!("it ends within a chunk's header");
        };
        let size = u32::from_le_bytes([a, b, c, d]) as usize;
        let body;
        (body, rest) = after.split_at(size.min(after.len()));
        match (name, format) {
            (b"fmt ", None) => {
                ensure!(matches!(body.len(), 16 | 18), "its format takes {} bytes, not 16 or 18", body.len());
                format = Some(body);
            }
            (_, None) => {
                ensure!(MAY_PRECEDE_FORMAT.contains(&&name[..]), "'{}' comes before its format", name.escape_ascii());
            }
            (b"data", _) => {
                ensure!(body.len() == size, "it has {} of its {size} bytes of samples", body.len());
                ensure!(data.replace(body).is_none(), "it has two chunks of samples");
            }
            _ => {}
        }
    }
    format.zip(data).ok_or_else(|| Error::invalid("it has no chunk of samples"))
}

/// `(audio[samples, channels], rate) -> contents`.
#[derive(Debug, Serialize, Deserialize)]
pub struct EncodeWav;

#[tfuse_ir::tagged]
impl HostOp for EncodeWav {
    fn run(&self, inputs: Vec<Tensor>, _: &Budget) -> Result<Vec<Tensor>> {
        /// What the outer chunk holds besides samples.
        const HEADERS: usize = 36;
        let [audio, rate] = arguments(inputs)?;
        let ([samples, channels], []) = (sizes(&audio, "the audio")?, sizes(&rate, "the sample rate")?);
        let (rate, size) = (rate.to_integer()?, 2 * audio.len());
        let (Ok(narrow_channels), Ok(narrow_rate @ 1..)) = (channels.try_into(), rate.try_into()) else {
            bail!("a WAV file cannot have {channels} channels and a sample rate of {rate}");
        };
        let Some((format, total)) = format_chunk(narrow_channels, narrow_rate).zip(u32::try_from(HEADERS + size).ok())
        else {
            bail!("a WAV file cannot hold {samples} samples of {channels} channels at a rate of {rate}");
        };
        let [total, format_size, size] = [total, format.len() as u32, size as u32].map(u32::to_le_bytes);
        let mut file = [b"RIFF", &total[..], b"WAVEfmt ", &format_size, &format, b"data", &size].concat();
        file.extend(audio.as_slice::<f32>()?.iter().flat_map(|x| ((x * FULL_SCALE).round() as i16).to_le_bytes()));
        Ok(vec![Tensor::scalar(Bytes::from(file))])
    }
}
