//! Single elements, and the rules by which they become a tensor of another dtype.

use crate::excerpt;
use crate::spelling::{real, whole};
use anyhow::{Result, anyhow, ensure};
use std::fmt;
use tfuse::{Bytes, DType, Tensor, bf16, f16};

/// A boolean or a number of any dtype. Booleans are 0 and 1.
#[derive(Clone, Copy)]
pub enum Number {
    Integer(i128),
    Real(f64),
    Complex(f64, f64),
}

impl Number {
    /// Reads one little-endian element of a dtype that is not `string`.
    pub fn from_bytes(dtype: DType, bytes: &[u8]) -> Self {
        let mut padded = [0; 16];
        padded[..bytes.len()].copy_from_slice(bytes);
        let bits = u128::from_le_bytes(padded);
        let single = |bits: u128| f64::from(f32::from_bits(bits as u32));
        let double = |bits: u128| f64::from_bits(bits as u64);
        match dtype {
            DType::Bool => Self::Integer((bits != 0).into()),
            DType::F16 => Self::Real(f16::from_bits(bits as u16).into()),
            DType::BF16 => Self::Real(bf16::from_bits(bits as u16).into()),
            DType::F32 => Self::Real(single(bits)),
            DType::F64 => Self::Real(double(bits)),
            DType::C64 => Self::Complex(single(bits), single(bits >> 32)),
            DType::C128 => Self::Complex(double(bits), double(bits >> 64)),
            _ if dtype.is_unsigned() => Self::Integer(bits as i128),
            _ => {
                let spare = 128 - 8 * bytes.len();
                Self::Integer((bits as i128) << spare >> spare)
            }
        }
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Integer(integer) => write!(f, "{integer}"),
            Self::Real(real) => write!(f, "{real:?}"),
            Self::Complex(real, imaginary) => write!(f, "{real:?}{imaginary:+?}j"),
        }
    }
}

/// The dtype of a complex dtype's two parts. Any other dtype is its own.
pub fn part_of(dtype: DType) -> DType {
    match dtype {
        DType::C64 => DType::F32,
        DType::C128 => DType::F64,
        other => other,
    }
}

/// Gathers a tensor's elements. Floats are rounded to a narrower float, and any other loss is an error.
pub struct Elements {
    dtype: DType,
    bytes: Vec<u8>,
    strings: Vec<Bytes>,
}

impl Elements {
    pub fn new(dtype: DType) -> Self {
        Self { dtype, bytes: Vec::new(), strings: Vec::new() }
    }

    pub fn dtype(&self) -> DType {
        self.dtype
    }

    pub fn push_string(&mut self, string: impl Into<Bytes>) -> Result<()> {
        ensure!(self.dtype == DType::String, "expected {}, found a string", self.dtype);
        self.strings.push(string.into());
        Ok(())
    }

    pub fn count(&self) -> usize {
        if self.dtype == DType::String { self.strings.len() } else { self.bytes.len() / self.dtype.size() }
    }

    /// Adds elements that already have the dtype.
    pub fn extend_plain(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
    }

    /// Adds a number by its value, however that is spelled. Floats round, but do not overflow.
    pub fn push_spelled(&mut self, text: &str) -> Result<()> {
        let part = part_of(self.dtype);
        let number =
            if part.is_float() { real(text, part).map(Number::Real) } else { whole(text).map(Number::Integer) };
        self.push(number.ok_or_else(|| does_not_fit(excerpt(text), self.dtype))?)
    }

    pub fn push(&mut self, number: Number) -> Result<()> {
        let dtype = self.dtype;
        ensure!(dtype != DType::String, "expected string, found the number {number}");
        let pushed = match number {
            Number::Complex(real, imaginary) if dtype.is_complex() => self.push_complex(Number::Real(real), imaginary),
            _ if dtype.is_complex() => self.push_complex(number, 0.0),
            _ => self.push_real(number),
        };
        pushed.ok_or_else(|| does_not_fit(number, dtype))
    }

    /// For a float dtype. A number that is too large becomes an infinity.
    pub fn push_rounded(&mut self, real: f64) {
        match self.dtype {
            DType::F16 => self.bytes.extend(f16::from_f64(real).to_le_bytes()),
            DType::BF16 => self.bytes.extend(bf16::from_f64(real).to_le_bytes()),
            DType::F32 => self.bytes.extend((real as f32).to_le_bytes()),
            _ => self.bytes.extend(real.to_le_bytes()),
        }
    }

    fn push_complex(&mut self, real: Number, imaginary: f64) -> Option<()> {
        self.push_real(real)?;
        self.push_real(Number::Real(imaginary))
    }

    fn push_real(&mut self, number: Number) -> Option<()> {
        let dtype = part_of(self.dtype);
        let bits = match number {
            Number::Real(real) if dtype.is_float() => rounded(real, dtype)?.0,
            Number::Integer(integer) if dtype.is_float() => {
                rounded(integer as f64, dtype).filter(|&(_, value)| value as i128 == integer)?.0
            }
            Number::Real(real) if real.fract() == 0.0 => integer_bits(real as i128, dtype)?,
            Number::Integer(integer) => integer_bits(integer, dtype)?,
            _ => return None,
        };
        self.bytes.extend_from_slice(&bits.to_le_bytes()[..dtype.size()]);
        Some(())
    }

    pub fn into_tensor(self, shape: &[usize]) -> Result<Tensor> {
        match self.dtype {
            DType::String => Ok(Tensor::new(shape, self.strings)?),
            dtype => Ok(Tensor::from_bytes(dtype, shape, &self.bytes)?),
        }
    }
}

pub fn does_not_fit(number: impl fmt::Display, dtype: DType) -> anyhow::Error {
    anyhow!("{dtype} cannot hold {number}")
}

/// The bits and the value of the nearest float, unless a finite number would become infinite.
fn rounded(real: f64, dtype: DType) -> Option<(u64, f64)> {
    let (bits, value) = match dtype {
        DType::F16 => (f16::from_f64(real).to_bits().into(), f16::from_f64(real).into()),
        DType::BF16 => (bf16::from_f64(real).to_bits().into(), bf16::from_f64(real).into()),
        DType::F32 => ((real as f32).to_bits().into(), (real as f32).into()),
        _ => (real.to_bits(), real),
    };
    (value.is_finite() == real.is_finite()).then_some((bits, value))
}

fn integer_bits(integer: i128, dtype: DType) -> Option<u64> {
    let values = 1i128 << (8 * dtype.size());
    let range = match dtype {
        DType::Bool => 0..2,
        _ if dtype.is_unsigned() => 0..values,
        _ => -values / 2..values / 2,
    };
    range.contains(&integer).then_some(integer as u64)
}

/// A tensor's elements, as a writer reads them.
pub enum Contents<'a> {
    Plain(&'a [u8]),
    Strings(&'a [Bytes]),
}

impl<'a> Contents<'a> {
    pub fn of(tensor: &'a Tensor) -> Result<Self> {
        match tensor.dtype() {
            DType::String => Ok(Self::Strings(tensor.as_slice()?)),
            _ => Ok(Self::Plain(tensor.as_bytes()?)),
        }
    }
}
