//! Reading numbers from text.

use crate::arguments;
use crate::strings::{Excerpt, map_strings, trim};
use num_traits::{AsPrimitive, Float};
use serde::{Deserialize, Serialize};
use std::str::FromStr;
use tfuse_ir::HostOp;
use tfuse_tensor::{Budget, DType, Element, Error, Result, Tensor, dispatch};

/// `(strings) -> numbers`.
#[derive(Debug, Serialize, Deserialize)]
pub struct StringToNumber {
    pub dtype: DType,
}

#[tfuse_ir::tagged]
impl HostOp for StringToNumber {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let [strings] = arguments(inputs)?;
        let numbers = dispatch!([I32, I64, U32, U64, F32, F64], self.dtype, T => {
            map_strings(&strings, budget, |string| parse_number::<T>(string))?
        });
        Ok(vec![numbers])
    }

    fn parallel_axes(&self, _: usize, rank: usize) -> usize {
        rank
    }
}

pub(super) trait FromText: Element + FromStr {
    /// The spellings that TensorFlow reads and Rust does not.
    fn from_c_spelling(_: &str) -> Option<Self> {
        None
    }
}

impl FromText for i32 {}
impl FromText for i64 {}
impl FromText for u32 {}
impl FromText for u64 {}

impl FromText for f32 {
    fn from_c_spelling(text: &str) -> Option<Self> {
        c_float(text, libm::ldexpf)
    }
}

impl FromText for f64 {
    fn from_c_spelling(text: &str) -> Option<Self> {
        c_float(text, libm::ldexp)
    }
}

/// White space around the number does not matter.
pub(super) fn parse_number<T: FromText>(string: &[u8]) -> Result<T> {
    let number =
        str::from_utf8(trim(string)).ok().and_then(|text| text.parse().ok().or_else(|| T::from_c_spelling(text)));
    number.ok_or_else(|| Error::invalid(format_args!("{} is not a valid {}", Excerpt(string), T::DTYPE)))
}

/// Reads `0x1.8p3` and `nan(payload)`.
fn c_float<T: Float + 'static>(text: &str, scale: fn(T, i32) -> T) -> Option<T>
where
    u64: AsPrimitive<T>,
{
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text).to_ascii_lowercase();
    let magnitude = if let Some(payload) = unsigned.strip_prefix("nan(") {
        payload.strip_suffix(')')?.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_').then(T::nan)?
    } else {
        let (mantissa, exponent) = hexadecimal(unsigned.strip_prefix("0x")?)?;
        scale(mantissa.as_(), exponent)
    };
    Some(if text.starts_with('-') { -magnitude } else { magnitude })
}

/// A mantissa and a power of two. Digits that do not fit set the lowest bit, so that rounding still sees them.
fn hexadecimal(text: &str) -> Option<(u64, i32)> {
    let (digits, exponent) = text.split_once('p').unwrap_or((text, "0"));
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let (mut mantissa, mut exponent) = (0u64, exponent.parse::<i64>().ok()?.saturating_sub(4 * fraction.len() as i64));
    for digit in whole.chars().chain(fraction.chars()) {
        let digit = u64::from(digit.to_digit(16)?);
        if mantissa >> 60 == 0 {
            mantissa = mantissa << 4 | digit;
        } else {
            (mantissa, exponent) = (mantissa | u64::from(digit != 0), exponent.saturating_add(4));
        }
    }
    (whole.len() + fraction.len() > 0).then_some((mantissa, exponent.clamp(i32::MIN.into(), i32::MAX.into()) as i32))
}
