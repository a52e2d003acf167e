//! One array in NumPy's `.npy` format.

use anyhow::{Context, Result, anyhow, bail, ensure};
use npyz::{Endianness, NpyHeader, Order, TypeChar, TypeStr, WriteOptions, WriterBuilder};
use std::io::{self, Read, Write};
use tfuse::{DType, Tensor};
use tfuse_json::element::{Contents, Elements, Number, part_of};
use tfuse_json::{MAX_RANK, at};

/// NumPy's own limit.
const MAX_HEADER_BYTES: usize = 10_000;

/// Bounds what a small compressed file can unpack to.
const MAX_ARRAY_BYTES: u64 = 16 << 30;

const TYPE_CODES: &[(&str, DType)] = &[
    ("b1", DType::Bool),
    ("i1", DType::I8),
    ("i2", DType::I16),
    ("i4", DType::I32),
    ("i8", DType::I64),
    ("u1", DType::U8),
    ("u2", DType::U16),
    ("u4", DType::U32),
    ("u8", DType::U64),
    ("f2", DType::F16),
    ("f4", DType::F32),
    ("f8", DType::F64),
    ("c8", DType::C64),
    ("c16", DType::C128),
];

#[derive(Clone, Copy, PartialEq)]
enum Item {
    Number(DType),
    /// Padded with zeros.
    Bytes,
    /// UTF-32, padded with zeros.
    Unicode,
}

/// Reads an array as the given dtype.
pub fn read(reader: impl Read, dtype: DType) -> Result<Tensor> {
    let mut array = Array::open(reader)?;
    array.take(&array.shape.clone(), dtype)
}

/// An array that is read in order. Memory grows with the bytes that arrive, never with those that are claimed.
pub struct Array<R> {
    reader: R,
    pub shape: Vec<usize>,
    header: NpyHeader,
    item: Item,
    item_bytes: usize,
    is_big_endian: bool,
    /// What was read last. In Fortran's order, that is everything.
    data: Vec<u8>,
    read_bytes: u64,
    /// The position of the next element.
    index: Vec<usize>,
}

impl<R: Read> Array<R> {
    pub fn open(mut reader: R) -> Result<Self> {
        let header = read_header(&mut reader)?;
        let npyz::DType::Plain(code) = header.dtype() else { bail!("structured arrays are not supported") };
        let (item, is_big_endian) = (item_of(&code)?, code.endianness() == Endianness::Big);
        let item_bytes = code.num_bytes().filter(|&bytes| bytes > 0).context("the array's elements have no size")?;
        let shape = header.shape().iter().map(|&size| usize::try_from(size)).collect::<Result<Vec<_>, _>>()?;
        ensure!(shape.len() <= MAX_RANK, "the array has more than {MAX_RANK} dimensions");
        let index = vec![0; shape.len()];
        Ok(Self { reader, shape, header, item, item_bytes, is_big_endian, data: Vec::new(), read_bytes: 0, index })
    }

    pub fn byte_size(&self) -> usize {
        (self.header.len() as usize).saturating_mul(self.item_bytes)
    }

    /// The next positions of the first axis, in the array's own dtype.
    #[cfg(feature = "score")]
    pub fn rows(&mut self, count: usize) -> Result<Tensor> {
        let dtype = if let Item::Number(dtype) = self.item { dtype } else { DType::String };
        self.take(&[&[count], &self.shape[1..]].concat(), dtype)
    }

    fn fill(&mut self, wanted: u64) -> Result<()> {
        let claimed = self.byte_size() as u64;
        let claim = format!("its header claims {claimed} bytes of data, for the shape {:?}", self.shape);
        ensure!(wanted <= MAX_ARRAY_BYTES, "{claim}, and the limit is {} GiB", MAX_ARRAY_BYTES >> 30);
        let is_last = self.read_bytes + wanted == claimed;
        self.data.clear();
        let found = self.reader.by_ref().take(wanted + u64::from(is_last)).read_to_end(&mut self.data)? as u64;
        self.read_bytes += found;
        ensure!(found >= wanted, "the file is truncated: {claim}, but it has {}", self.read_bytes);
        ensure!(found == wanted, "{claim}, but more follows");
        if self.is_big_endian {
            let word_bytes = match self.item {
                Item::Number(dtype) => part_of(dtype).size(),
                Item::Bytes => 1,
                Item::Unicode => 4,
            };
            self.data.chunks_exact_mut(word_bytes).for_each(<[u8]>::reverse);
        }
        Ok(())
    }

    /// The next elements in row-major order.
    fn take(&mut self, shape: &[usize], dtype: DType) -> Result<Tensor> {
        let (count, is_in_order) = (shape.iter().product::<usize>(), self.header.order() == Order::C);
        if is_in_order {
            self.fill(count.saturating_mul(self.item_bytes) as u64)?;
        } else if self.read_bytes == 0 {
            self.fill(self.byte_size() as u64)?;
        }
        if self.item == Item::Number(dtype) && is_in_order {
            return Ok(Tensor::from_bytes(dtype, shape, &self.data)?);
        }
        let mut elements = Elements::new(dtype);
        for position in 0..count {
            let strided = self.index.iter().zip(self.header.strides()).map(|(&i, &stride)| i * stride as usize);
            let place = if is_in_order { position } else { strided.sum() };
            let bytes = &self.data[place * self.item_bytes..][..self.item_bytes];
            let pushed = match self.item {
                Item::Number(dtype) => elements.push(Number::from_bytes(dtype, bytes)),
                Item::Bytes => elements.push_string(unpadded(bytes.to_vec())),
                Item::Unicode => utf8(bytes).and_then(|text| elements.push_string(unpadded(text.into_bytes()))),
            };
            pushed.map_err(|error| anyhow!("{}{error}", at(&self.index)))?;
            advance(&mut self.index, &self.shape);
        }
        elements.into_tensor(shape)
    }
}

/// `npyz` trusts a header's length, nesting and sizes, so those are checked before it sees them.
fn read_header(reader: &mut impl Read) -> Result<NpyHeader> {
    let mut take = |count: usize| -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        reader.take(count as u64).read_to_end(&mut bytes)?;
        ensure!(bytes.len() == count, "the file is too short to be a .npy array");
        Ok(bytes)
    };
    let magic = take(8)?;
    ensure!(magic.starts_with(b"\x93NUMPY"), "this is not a .npy array, as `numpy.save` writes them");
    let length_field = take(if magic[6] == 1 { 2 } else { 4 })?;
    let length = length_field.iter().rev().fold(0, |length, &byte| length << 8 | usize::from(byte));
    ensure!(length <= MAX_HEADER_BYTES, "the header claims {length} bytes, and the limit is {MAX_HEADER_BYTES}");
    let text = take(length)?;

    // A plain array's header is one dictionary that holds one tuple.
    let brackets = text.iter().filter(|byte| b"{[(".contains(byte)).count();
    ensure!(brackets <= 2, "structured arrays and dates are not supported; save plain numbers or strings");
    let product = String::from_utf8_lossy(&text)
        .split(|character: char| !character.is_ascii_digit())
        .filter(|digits| !digits.is_empty())
        .try_fold(1u64, |product, digits| product.checked_mul(digits.parse::<u64>().ok()?.max(1)));
    ensure!(product.is_some(), "the header claims a shape that is too large for any file");

    NpyHeader::from_reader(&*[magic, length_field, text].concat()).map_err(|error| {
        // A syntax error goes on with a drawing of the place.
        let message = error.to_string();
        anyhow!("the header is corrupt: {}", message.split(':').next().unwrap_or_default())
    })
}

fn item_of(code: &TypeStr) -> Result<Item> {
    match code.type_char() {
        TypeChar::ByteStr => Ok(Item::Bytes),
        TypeChar::UnicodeStr => Ok(Item::Unicode),
        TypeChar::Object => bail!(
            "this array holds pickled Python objects, which are never loaded; \
             save it with a plain dtype, such as `array.astype(\"float32\")` or `array.astype(str)`"
        ),
        _ => {
            let found = TYPE_CODES.iter().find(|(known, _)| code.to_string()[1..] == **known);
            Ok(Item::Number(found.with_context(|| format!("NumPy's dtype '{code}' is not supported"))?.1))
        }
    }
}

fn unpadded(mut bytes: Vec<u8>) -> Vec<u8> {
    bytes.truncate(bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1));
    bytes
}

fn utf8(utf32: &[u8]) -> Result<String> {
    let characters = utf32.as_chunks().0.iter().map(|&word| char::from_u32(u32::from_le_bytes(word)));
    characters.collect::<Option<_>>().context("the string is not valid Unicode")
}

/// Steps to the next position in row-major order.
fn advance(index: &mut [usize], shape: &[usize]) {
    for (position, &size) in index.iter_mut().zip(shape).rev() {
        *position = (*position + 1) % size;
        if *position != 0 {
            break;
        }
    }
}

pub fn write(out: &mut impl Write, tensor: &Tensor) -> Result<()> {
    let mut write_header = |code: &str| -> Result<()> {
        let shape: Vec<u64> = tensor.shape().iter().map(|&size| size as u64).collect();
        let dtype = npyz::DType::Plain(format!("<{code}").parse()?);
        WriteOptions::new_header_only().dtype(dtype).shape(&shape).writer(&mut *out).write_header_only()?;
        Ok(())
    };
    match Contents::of(tensor)? {
        Contents::Strings(strings) => {
            ensure!(
                !strings.iter().any(|string| string.ends_with(&[0])),
                "a string ends in a zero byte, which NumPy would drop; write .json instead"
            );
            let width = strings.iter().map(|string| string.len()).fold(1, usize::max);
            write_header(&format!("S{width}"))?;
            for string in strings {
                io::copy(&mut string.chain(io::repeat(0)).take(width as u64), out)?;
            }
        }
        // NumPy has no bfloat16, which is the upper half of a float32.
        Contents::Plain(bytes) if tensor.dtype() == DType::BF16 => {
            write_header("f4")?;
            out.write_all(&bytes.as_chunks().0.iter().flat_map(|&[low, high]| [0, 0, low, high]).collect::<Vec<_>>())?;
        }
        Contents::Plain(bytes) => {
            let found = TYPE_CODES.iter().find(|&&(_, dtype)| dtype == tensor.dtype());
            write_header(found.with_context(|| format!("NumPy has no {}", tensor.dtype()))?.0)?;
            out.write_all(bytes)?;
        }
    }
    Ok(())
}
