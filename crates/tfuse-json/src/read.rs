//! Reads JSON as a given dtype.

use crate::element::{Elements, Number, does_not_fit, part_of};
use crate::spelling::real;
use crate::{MAX_RANK, at, excerpt, members, parser};
use anyhow::{Context, Result, anyhow, bail, ensure};
use base64::Engine;
use base64::engine::general_purpose::STANDARD_PAD_INDIFFERENT;
use jiter::{Jiter, Peek};
use tfuse::{DType, Tensor};

/// Which numbers a dtype takes.
#[derive(Clone, Copy, PartialEq)]
pub enum Numbers {
    /// Any that it can hold, however that is spelled. Floats round, but do not overflow.
    ByValue,
    /// As TensorFlow Serving reads them: a float takes any, and an integer none with a point or an exponent.
    BySpelling,
}

/// Reads the first value of a text. See [`Reader::finish`].
pub fn read(text: &str, dtype: DType, declared: Option<&[Option<usize>]>) -> Result<Tensor> {
    let mut reader = Reader::new(dtype, Numbers::ByValue);
    reader.whole(&mut parser(text))?;
    reader.finish(declared)
}

/// Gathers one tensor, either whole or row by row.
pub struct Reader {
    pub elements: Elements,
    numbers: Numbers,
    /// The position being read, which stays in place after an error.
    index: Vec<usize>,
    /// The length of the first list at each depth, once that has ended.
    sizes: Vec<Option<usize>>,
    /// The depth of the first element.
    rank: Option<usize>,
}

impl Reader {
    pub fn new(dtype: DType, numbers: Numbers) -> Self {
        Self { elements: Elements::new(dtype), numbers, index: Vec::new(), sizes: Vec::new(), rank: None }
    }

    /// Reads the parser's next value as the tensor.
    pub fn whole(&mut self, parser: &mut Jiter) -> Result<()> {
        let next = parser.peek()?;
        self.value(parser, next).map_err(|error| anyhow!("{}{error:#}", at(&self.index)))
    }

    /// Reads the parser's next value as one more row.
    pub fn row(&mut self, parser: &mut Jiter) -> Result<()> {
        let rows = self.rows();
        self.sizes.resize(self.sizes.len().max(1), None);
        self.sizes[0] = Some(rows + 1);
        self.index.clear();
        self.index.push(rows);
        self.whole(parser)
    }

    /// Adds the elements of the parser's next value, whatever shape earlier ones had, and gives its shape.
    pub fn another(&mut self, parser: &mut Jiter) -> Result<impl Iterator<Item = usize>> {
        self.index.clear();
        self.sizes.clear();
        self.rank = None;
        self.whole(parser)?;
        Ok(self.sizes.iter().flatten().copied())
    }

    pub fn rows(&self) -> usize {
        self.sizes.first().copied().flatten().unwrap_or(0)
    }

    /// An empty list hides the dimensions inside it, so those come from the declared shape.
    pub fn finish(self, declared: Option<&[Option<usize>]>) -> Result<Tensor> {
        let mut shape: Vec<usize> = self.sizes.into_iter().flatten().collect();
        if shape.contains(&0) {
            shape.extend(declared.unwrap_or_default().iter().skip(shape.len()).map(|size| size.unwrap_or(0)));
        }
        self.elements.into_tensor(&shape)
    }

    fn value(&mut self, parser: &mut Jiter, next: Peek) -> Result<()> {
        let depth = self.index.len();
        if next == Peek::Array {
            ensure!(self.rank.is_none_or(|rank| depth < rank), "ragged lists: a list where others have a single value");
            return self.list(parser);
        }
        ensure!(depth == self.sizes.len(), "ragged lists: a single value where others have a list");
        self.rank = Some(depth);
        self.element(parser, next)
    }

    fn list(&mut self, parser: &mut Jiter) -> Result<()> {
        let depth = self.index.len();
        if depth == MAX_RANK {
            self.index.clear();
            bail!("lists are nested more than {MAX_RANK} deep");
        }
        if depth == self.sizes.len() {
            self.sizes.push(None);
        }
        let (mut length, mut next) = (0, parser.known_array()?);
        while let Some(item) = next {
            self.index.push(length);
            self.value(parser, item)?;
            self.index.pop();
            length += 1;
            next = parser.array_step()?;
        }
        let expected = *self.sizes[depth].get_or_insert(length);
        ensure!(length == expected, "ragged lists: a list of {length} where others have {expected}");
        Ok(())
    }

    fn element(&mut self, parser: &mut Jiter, next: Peek) -> Result<()> {
        let (dtype, by_spelling) = (self.elements.dtype(), self.numbers == Numbers::BySpelling);
        match next {
            Peek::Null => bail!("expected {dtype}, found null"),
            Peek::True | Peek::False => {
                let truth = parser.known_bool(next)?;
                ensure!(dtype == DType::Bool, "expected {dtype}, found {truth}");
                self.elements.push(Number::Integer(truth.into()))
            }
            Peek::String => {
                let text = parser.known_str()?;
                ensure!(dtype == DType::String, "expected {dtype}, found the string {:?}", excerpt(text));
                self.elements.push_string(text.to_owned())
            }
            Peek::Object if dtype == DType::String => self.elements.push_string(read_binary(parser)?),
            Peek::Object if dtype.is_complex() => {
                self.complex(parser).context(r#"expected {"real": ..., "imag": ...}"#)
            }
            Peek::Object => bail!("expected {dtype}, found an object"),
            _ if by_spelling && dtype.is_float() => {
                parser.known_float(next).map(|real| self.elements.push_rounded(real)).map_err(Into::into)
            }
            _ => {
                let text = str::from_utf8(parser.known_number_bytes(next)?)?;
                let is_misspelled = || dtype == DType::Bool || dtype.is_integer() && text.contains(['.', 'e', 'E']);
                let is_refused = dtype == DType::String || by_spelling && is_misspelled();
                ensure!(!is_refused, "expected {dtype}, found the number {}", excerpt(text));
                self.elements.push_spelled(text)
            }
        }
    }

    fn complex(&mut self, parser: &mut Jiter) -> Result<()> {
        let start = parser.current_index();
        parser.next_skip()?;
        let text = str::from_utf8(parser.slice_to_current(start))?;
        let members = members(text)?.unwrap_or_default();
        ensure!(members.len() == 2, "found another object");
        let dtype = part_of(self.elements.dtype());
        let part = |name| {
            let (_, text) = members.iter().find(|(key, _)| key == name).context("found another object")?;
            real(text.trim(), dtype).ok_or_else(|| does_not_fit(text.trim(), dtype))
        };
        self.elements.push(Number::Complex(part("real")?, part("imag")?))
    }
}

/// Reads `{"b64": "..."}`, whose brace has been peeked at.
pub fn read_binary(parser: &mut Jiter) -> Result<Vec<u8>> {
    let mut read = || {
        ensure!(parser.known_object()? == Some("b64"), "found another object");
        ensure!(parser.peek()? == Peek::String, "its value is not a string");
        let text = parser.known_str()?;
        // Encoders break their lines, and a shell turns those breaks into spaces.
        let unbroken = |_| STANDARD_PAD_INDIFFERENT.decode(text.split_ascii_whitespace().collect::<String>());
        let bytes = STANDARD_PAD_INDIFFERENT.decode(text).or_else(unbroken).context("its value is not base64")?;
        ensure!(parser.next_key()?.is_none(), "found more keys");
        Ok(bytes)
    };
    read().context(r#"expected {"b64": "..."}"#)
}
