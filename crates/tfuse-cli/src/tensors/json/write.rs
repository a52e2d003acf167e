//! Writes named tensors as one JSON object, with a line for each.

use crate::tensors::element::{Contents, Number, part_of};
use crate::terminal::escaped;
use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use std::io::{self, Write};
use tfuse::{DType, Tensor};

/// An empty tensor costs nothing to make whatever its shape, but each of its empty lists has to be printed.
const MAX_EMPTY_LISTS: usize = 1 << 26;

/// Tensors that are known to have a JSON form, so that nothing is printed unless all can be.
pub struct Document<'a>(Vec<(&'a str, &'a Tensor, Contents<'a>)>);

impl<'a> Document<'a> {
    pub fn new(tensors: &[(&'a str, &'a Tensor)]) -> Result<Self> {
        let checked = |tensor: &'a Tensor| {
            let shape = tensor.shape();
            let lists: usize = shape.iter().take_while(|&&size| size > 0).product();
            ensure!(!shape.contains(&0) || lists <= MAX_EMPTY_LISTS, "the shape {shape:?} is too large for JSON");
            Contents::of(tensor)
        };
        let entries = tensors
            .iter()
            .map(|&(name, tensor)| Ok((name, tensor, checked(tensor).with_context(|| format!("output '{name}'"))?)));
        Ok(Self(entries.collect::<Result<_>>()?))
    }

    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        write!(out, "{{")?;
        for (position, (name, tensor, contents)) in self.0.iter().enumerate() {
            write!(out, "{}\n  ", if position == 0 { "" } else { "," })?;
            write_string(out, name.as_bytes())?;
            write!(out, ": ")?;
            let dtype = tensor.dtype();
            write_lists(out, tensor.shape(), 0, &|out, index| match contents {
                Contents::Strings(strings) => write_string(out, &strings[index]),
                Contents::Plain(bytes) => write_number(out, dtype, &bytes[index * dtype.size()..][..dtype.size()]),
            })?;
        }
        writeln!(out, "\n}}")
    }
}

/// Writes the block of this shape that has the given place among all such blocks.
fn write_lists(
    out: &mut dyn Write,
    shape: &[usize],
    place: usize,
    write_element: &impl Fn(&mut dyn Write, usize) -> io::Result<()>,
) -> io::Result<()> {
    let Some((&length, inner)) = shape.split_first() else { return write_element(out, place) };
    out.write_all(b"[")?;
    for index in 0..length {
        out.write_all(if index == 0 { b"" } else { b", " })?;
        write_lists(out, inner, place * length + index, write_element)?;
    }
    out.write_all(b"]")
}

fn write_string(out: &mut dyn Write, bytes: &[u8]) -> io::Result<()> {
    match std::str::from_utf8(bytes) {
        Ok(text) => out.write_all(escaped(&serde_json::to_string(text)?).as_bytes()),
        Err(_) => write!(out, r#"{{"b64": "{}"}}"#, BASE64_STANDARD.encode(bytes)),
    }
}

fn write_number(out: &mut dyn Write, dtype: DType, bytes: &[u8]) -> io::Result<()> {
    match Number::from_bytes(dtype, bytes) {
        Number::Integer(integer) if dtype == DType::Bool => write!(out, "{}", integer != 0),
        Number::Integer(integer) => write!(out, "{integer}"),
        Number::Real(f64::INFINITY) => write!(out, "Infinity"),
        Number::Real(f64::NEG_INFINITY) => write!(out, "-Infinity"),
        // `Debug` gives the fewest digits that read back as the same bits.
        Number::Real(real) if dtype == DType::F64 => write!(out, "{real:?}"),
        Number::Real(real) => write!(out, "{:?}", real as f32),
        Number::Complex(..) => {
            let (real, imaginary) = bytes.split_at(bytes.len() / 2);
            write!(out, r#"{{"real": "#)?;
            write_number(out, part_of(dtype), real)?;
            write!(out, r#", "imag": "#)?;
            write_number(out, part_of(dtype), imaginary)?;
            write!(out, "}}")
        }
    }
}
