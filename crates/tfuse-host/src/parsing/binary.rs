//! Raw, compressed and Base64 forms of bytes.

use crate::strings::{Excerpt, StringWriter, rewrite_strings};
use base64::Engine;
use base64::alphabet::{Alphabet, URL_SAFE};
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use flate2::{Decompress, FlushDecompress, Status};
use serde::{Deserialize, Serialize};
use tfuse_eval::layout::with_capacity;
use tfuse_ir::HostOp;
use tfuse_tensor::{Budget, Bytes, DType, Error, Result, Tensor, bail, ensure};

/// `(strings) -> numbers`, with one more axis; or `(strings, length)`, which first cuts or pads each to that length.
#[derive(Debug, Serialize, Deserialize)]
pub struct DecodeRaw {
    pub dtype: DType,
    pub is_little_endian: bool,
}

#[tfuse_ir::tagged]
impl HostOp for DecodeRaw {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let (tensor, length) = match &inputs[..] {
            [tensor] => (tensor, common_length(tensor.as_slice()?)?),
            [tensor, length] => {
                ensure!(length.rank() == 0 && length.to_integer()? > 0, "the length must be one positive number");
                (tensor, length.to_integer()? as usize)
            }
            _ => bail!("expected strings, and perhaps a length"),
        };
        let (dtype, size) = (self.dtype, self.dtype.size());
        ensure!(dtype.is_plain() && length.is_multiple_of(size), "{length} bytes do not divide into {dtype} values");
        let shape = [tensor.shape(), &[length / size]].concat();
        let mut bytes = with_capacity(budget.admit_tensor(dtype, &shape)? * size)?;
        for (row, string) in tensor.as_slice::<Bytes>()?.iter().enumerate() {
            bytes.extend_from_slice(&string[..length.min(string.len())]);
            bytes.resize((row + 1) * length, 0);
        }
        if !self.is_little_endian {
            bytes.chunks_mut(if dtype.is_complex() { size / 2 } else { size }).for_each(<[u8]>::reverse);
        }
        Ok(vec![Tensor::from_memory(dtype, &shape, bytes)?])
    }
}

fn common_length(strings: &[Bytes]) -> Result<usize> {
    let length = strings.first().map_or(0, Bytes::len);
    match strings.iter().position(|string| string.len() != length) {
        Some(position) => bail!("element {position} has {} bytes, but the first has {length}", strings[position].len()),
        None => Ok(length),
    }
}

/// `(strings) -> strings`. As in TensorFlow, a stream that is cut short gives what it has.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Inflate {
    Zlib,
    Gzip,
}

impl Inflate {
    fn decompressor(self) -> Decompress {
        const WINDOW_BITS: u8 = 15;
        match self {
            Self::Zlib => Decompress::new(true),
            Self::Gzip => Decompress::new_gzip(WINDOW_BITS),
        }
    }

    fn inflate(self, mut rest: &[u8], writer: &mut StringWriter) -> Result<()> {
        let (mut decompressor, mut chunk) = (self.decompressor(), [0; 1 << 14]);
        loop {
            let before = (decompressor.total_in(), decompressor.total_out());
            let status = decompressor.decompress(rest, &mut chunk, FlushDecompress::None).map_err(Error::invalid)?;
            let (read, written) = (decompressor.total_in() - before.0, decompressor.total_out() - before.1);
            rest = &rest[read as usize..];
            writer.spend(chunk.len())?;
            writer.push(&chunk[..written as usize])?;
            match (status, self) {
                (Status::StreamEnd, Self::Gzip) if !rest.is_empty() => decompressor = self.decompressor(),
                (Status::Ok, _) if read + written > 0 => {}
                _ => return Ok(()),
            }
        }
    }
}

#[tfuse_ir::tagged]
impl HostOp for Inflate {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        rewrite_strings(inputs, budget, |string, writer| self.inflate(string, writer))
    }
}

/// `(strings) -> strings`, in the alphabet that is safe in URLs.
#[derive(Debug, Serialize, Deserialize)]
pub struct EncodeBase64 {
    pub pad: bool,
}

#[tfuse_ir::tagged]
impl HostOp for EncodeBase64 {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let engine = GeneralPurpose::new(&URL_SAFE, GeneralPurposeConfig::new().with_encode_padding(self.pad));
        rewrite_strings(inputs, budget, |string, writer| writer.push(engine.encode(string).as_bytes()))
    }
}

/// `(strings) -> strings`, from the alphabet that is safe in URLs.
#[derive(Debug, Serialize, Deserialize)]
pub struct DecodeBase64;

#[tfuse_ir::tagged]
impl HostOp for DecodeBase64 {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        rewrite_strings(inputs, budget, |string, writer| writer.push(&decode_base64(string, &URL_SAFE)?))
    }
}

/// The padding is either whole or absent.
pub(super) fn decode_base64(text: &[u8], alphabet: &Alphabet) -> Result<Vec<u8>> {
    let padding =
        if text.ends_with(b"=") { DecodePaddingMode::RequireCanonical } else { DecodePaddingMode::RequireNone };
    let config = GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true).with_decode_padding_mode(padding);
    let decoded = GeneralPurpose::new(alphabet, config).decode(text);
    decoded.map_err(|error| Error::invalid(format_args!("{} is not Base64: {error}", Excerpt(text))))
}
