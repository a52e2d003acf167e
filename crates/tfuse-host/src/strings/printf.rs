//! Writing numbers as C's `printf` does.

use super::StringWriter;
use crate::arguments;
use serde::{Deserialize, Serialize};
use tfuse_eval::cast;
use tfuse_ir::HostOp;
use tfuse_tensor::{Budget, Bytes, Complex64, DType, Result, Tensor, unsupported};

/// Rust's formatting takes little more, and no float has as many digits.
const MAX_PRECISION: usize = 60_000;
const DEFAULT_PRECISION: usize = 6;

/// `%f`, `%e` and `%g`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Notation {
    Fixed,
    Scientific,
    General,
}

/// The flags ` `, `+`, `-`, `0` and `#`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Flag {
    Space,
    Plus,
    Left,
    Zeros,
    Alternate,
}

/// `(x) -> strings`.
#[derive(Debug, Serialize, Deserialize)]
pub struct AsString {
    pub flag: Option<Flag>,
    pub width: usize,
    pub precision: Option<usize>,
    pub notation: Notation,
}

#[tfuse_ir::tagged]
impl HostOp for AsString {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let [x] = arguments(inputs)?;
        if self.precision > Some(MAX_PRECISION) {
            unsupported!("the precision is over the limit of {MAX_PRECISION}");
        }
        let (shape, mut digits) = (x.shape(), itoa::Buffer::new());
        let strings = match x.dtype() {
            DType::String if self.width == 0 => Ok(x),
            DType::String => StringWriter::map(shape, x.as_slice::<Bytes>()?, budget, |string, writer| {
                self.pad("", &string[..string.len().min(self.precision.unwrap_or(usize::MAX))], false, writer)
            }),
            DType::Bool => {
                let words = x.as_slice()?.iter().map(|&is_true| Bytes::from(if is_true { "true" } else { "false" }));
                Tensor::new(shape, words.collect())
            }
            dtype if dtype.is_integer() => StringWriter::map(shape, x.to_integers()?, budget, |integer, writer| {
                let (sign, magnitude) = if dtype.is_unsigned() {
                    ("", integer as u64)
                } else {
                    (self.sign(integer < 0), integer.unsigned_abs())
                };
                self.pad(sign, digits.format(magnitude).as_bytes(), true, writer)
            }),
            dtype if dtype.is_complex() => {
                let numbers = cast(&x, DType::C128)?;
                StringWriter::map(shape, numbers.as_slice::<Complex64>()?, budget, |number, writer| {
                    writer.push(b"(")?;
                    self.write_float(number.re, writer)?;
                    writer.push(b",")?;
                    self.write_float(number.im, writer)?;
                    writer.push(b")")
                })
            }
            _ => StringWriter::map(shape, x.to_floats()?, budget, |number, writer| self.write_float(number, writer)),
        };
        Ok(vec![strings?])
    }

    fn parallel_axes(&self, _: usize, rank: usize) -> usize {
        rank
    }
}

impl AsString {
    fn sign(&self, is_negative: bool) -> &'static str {
        match self.flag {
            _ if is_negative => "-",
            Some(Flag::Plus) => "+",
            Some(Flag::Space) => " ",
            _ => "",
        }
    }

    fn write_float(&self, x: f64, writer: &mut StringWriter) -> Result<()> {
        let precision = self.precision.unwrap_or(DEFAULT_PRECISION);
        let text = magnitude(x, self.notation, precision, self.flag == Some(Flag::Alternate));
        self.pad(self.sign(x.is_sign_negative()), text.as_bytes(), x.is_finite(), writer)
    }

    fn pad(&self, sign: &str, text: &[u8], is_digits: bool, writer: &mut StringWriter) -> Result<()> {
        let room = self.width.saturating_sub(sign.len() + text.len());
        let [before, zeros, after] = match self.flag {
            Some(Flag::Left) => [0, 0, room],
            Some(Flag::Zeros) if is_digits => [0, room, 0],
            _ => [room, 0, 0],
        };
        writer.push_repeated(b' ', before)?;
        writer.push(sign.as_bytes())?;
        writer.push_repeated(b'0', zeros)?;
        writer.push(text)?;
        writer.push_repeated(b' ', after)
    }
}

/// A float without its sign. The alternate form always has a point, and keeps its trailing zeros.
pub(super) fn magnitude(x: f64, notation: Notation, precision: usize, is_alternate: bool) -> String {
    if !x.is_finite() {
        return if x.is_nan() { "nan" } else { "inf" }.into();
    }
    let x = x.abs();
    let fixed = |decimals: usize| (format!("{x:.decimals$}"), None);
    let scientific = |decimals: usize| {
        let text = format!("{x:.decimals$e}");
        let (digits, exponent) = text.split_once('e').expect("scientific notation has an exponent");
        (digits.to_owned(), exponent.parse::<isize>().ok())
    };
    let (mut text, exponent) = match notation {
        Notation::Fixed => fixed(precision),
        Notation::Scientific => scientific(precision),
        Notation::General => {
            let decimals = precision.saturating_sub(1);
            match scientific(decimals) {
                (_, Some(exponent @ -4..)) if exponent <= decimals as isize => {
                    fixed((decimals as isize - exponent) as usize)
                }
                parts => parts,
            }
        }
    };
    if is_alternate && !text.contains('.') {
        text.push('.');
    } else if !is_alternate && notation == Notation::General && text.contains('.') {
        text.truncate(text.trim_end_matches('0').trim_end_matches('.').len());
    }
    match exponent {
        Some(exponent) => format!("{text}e{exponent:+03}"),
        None => text,
    }
}
