//! Writes a tensor as nested lists.

use crate::element::{Contents, Number, part_of};
use anyhow::{Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use std::io::{self, Write};
use tfuse::{DType, Tensor};

/// An empty tensor costs nothing to make whatever its shape, but each of its empty lists has to be printed.
const MAX_EMPTY_LISTS: usize = 1 << 26;

/// How values are spelled.
pub struct Style {
    pub separator: &'static str,
    /// Writes a finite float of the given dtype.
    pub real: fn(&mut dyn Write, f64, DType) -> io::Result<()>,
    /// Writes a string that is UTF-8. Any other becomes `{"b64": "..."}`.
    pub text: fn(&mut dyn Write, &str) -> io::Result<()>,
}

/// A tensor that is known to have a JSON form.
pub struct Writer<'a> {
    tensor: &'a Tensor,
    contents: Contents<'a>,
    style: &'a Style,
}

impl<'a> Writer<'a> {
    pub fn new(tensor: &'a Tensor, style: &'a Style) -> Result<Self> {
        let shape = tensor.shape();
        let lists: usize = shape.iter().take_while(|&&size| size > 0).product();
        ensure!(!shape.contains(&0) || lists <= MAX_EMPTY_LISTS, "the shape {shape:?} is too large for JSON");
        Ok(Self { tensor, contents: Contents::of(tensor)?, style })
    }

    pub fn whole(&self, out: &mut dyn Write) -> io::Result<()> {
        self.block(out, self.tensor.shape(), 0)
    }

    /// One position of the first axis.
    pub fn row(&self, out: &mut dyn Write, index: usize) -> io::Result<()> {
        self.block(out, &self.tensor.shape()[1..], index)
    }

    /// All the elements in one list.
    pub fn flat(&self, out: &mut dyn Write) -> io::Result<()> {
        self.block(out, &[self.tensor.shape().iter().product()], 0)
    }

    /// Writes the block of this shape that has the given place among all such blocks.
    fn block(&self, out: &mut dyn Write, shape: &[usize], place: usize) -> io::Result<()> {
        let Some((&length, inner)) = shape.split_first() else { return self.element(out, place) };
        out.write_all(b"[")?;
        for index in 0..length {
            out.write_all(if index == 0 { "" } else { self.style.separator }.as_bytes())?;
            self.block(out, inner, place * length + index)?;
        }
        out.write_all(b"]")
    }

    fn element(&self, out: &mut dyn Write, index: usize) -> io::Result<()> {
        let dtype = self.tensor.dtype();
        match self.contents {
            Contents::Strings(strings) => self.style.string(out, &strings[index]),
            Contents::Plain(bytes) => {
                self.style.number(out, dtype, Number::from_bytes(dtype, &bytes[index * dtype.size()..][..dtype.size()]))
            }
        }
    }
}

impl Style {
    pub fn string(&self, out: &mut dyn Write, bytes: &[u8]) -> io::Result<()> {
        match str::from_utf8(bytes) {
            Ok(text) => (self.text)(out, text),
            Err(_) => write_binary(out, bytes),
        }
    }

    pub fn number(&self, out: &mut dyn Write, dtype: DType, number: Number) -> io::Result<()> {
        match number {
            Number::Integer(integer) if dtype == DType::Bool => write!(out, "{}", integer != 0),
            Number::Integer(integer) => write!(out, "{integer}"),
            Number::Real(real) if real.is_finite() => (self.real)(out, real, dtype),
            Number::Real(f64::INFINITY) => write!(out, "Infinity"),
            Number::Real(f64::NEG_INFINITY) => write!(out, "-Infinity"),
            Number::Real(_) => write!(out, "NaN"),
            Number::Complex(real, imaginary) => {
                write!(out, r#"{{"real": "#)?;
                self.number(out, part_of(dtype), Number::Real(real))?;
                write!(out, r#", "imag": "#)?;
                self.number(out, part_of(dtype), Number::Real(imaginary))?;
                write!(out, "}}")
            }
        }
    }
}

pub fn write_binary(out: &mut dyn Write, bytes: &[u8]) -> io::Result<()> {
    write!(out, r#"{{"b64": "{}"}}"#, BASE64_STANDARD.encode(bytes))
}
