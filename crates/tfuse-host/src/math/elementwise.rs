//! Elementwise ops on the insides of elements. Operands have one shape.

use crate::arguments;
use itertools::izip;
use serde::{Deserialize, Serialize};
use tfuse_eval::Number;
use tfuse_ir::HostOp;
use tfuse_tensor::{Budget, Bytes, Complex32, Complex64, DType, Element, Result, Tensor, dispatch, ensure};

fn map<T: Element, U: Element>(x: &Tensor, function: impl Fn(&T) -> U) -> Result<Tensor> {
    Tensor::new(x.shape(), x.as_slice()?.iter().map(function).collect())
}

fn zip<T: Element, U: Element>(a: &Tensor, b: &Tensor, function: impl Fn(&T, &T) -> U) -> Result<Tensor> {
    ensure!(a.shape() == b.shape(), "the shapes {:?} and {:?} differ", a.shape(), b.shape());
    Tensor::new(a.shape(), izip!(a.as_slice()?, b.as_slice()?).map(|(a, b)| function(a, b)).collect())
}

/// `(complex) -> real`. The real part itself is a cast.
#[derive(Debug, Serialize, Deserialize)]
pub enum ComplexPart {
    Imaginary,
    Magnitude,
    Angle,
}

#[tfuse_ir::tagged]
impl HostOp for ComplexPart {
    fn run(&self, inputs: Vec<Tensor>, _: &Budget) -> Result<Vec<Tensor>> {
        let [x] = arguments(inputs)?;
        Ok(vec![dispatch!([C64, C128], x.dtype(), T => match self {
            Self::Imaginary => map(&x, |z: &T| z.im)?,
            Self::Magnitude => map(&x, |z: &T| z.norm())?,
            Self::Angle => map(&x, |z: &T| z.arg())?,
        })])
    }
}

/// `(real, imaginary) -> complex`.
#[derive(Debug, Serialize, Deserialize)]
pub struct MakeComplex;

#[tfuse_ir::tagged]
impl HostOp for MakeComplex {
    fn run(&self, inputs: Vec<Tensor>, _: &Budget) -> Result<Vec<Tensor>> {
        let [real, imaginary] = arguments(inputs)?;
        Ok(vec![match real.dtype() {
            DType::F32 => zip(&real, &imaginary, |&re, &im| Complex32::new(re, im))?,
            _ => zip(&real, &imaginary, |&re, &im| Complex64::new(re, im))?,
        }])
    }
}

/// `(x) -> x`, with all but the leading bits of each fraction cleared, so that a narrowing cast rounds towards zero.
#[derive(Debug, Serialize, Deserialize)]
pub struct TruncateMantissa {
    /// The binary digits to keep, the implicit one included.
    pub digits: u32,
}

#[tfuse_ir::tagged]
impl HostOp for TruncateMantissa {
    fn run(&self, inputs: Vec<Tensor>, _: &Budget) -> Result<Vec<Tensor>> {
        let [x] = arguments(inputs)?;
        let mask = u64::MAX << f64::MANTISSA_DIGITS.saturating_sub(self.digits);
        let truncate = |x: f64| if x.is_nan() { x } else { f64::from_bits(x.to_bits() & mask) };
        Ok(vec![match x.dtype() {
            DType::C128 => map(&x, |z: &Complex64| Complex64::new(truncate(z.re), truncate(z.im)))?,
            dtype => dispatch!(floats, dtype, T => map(&x, |x: &T| T::from_f64(truncate(x.as_f64())))?),
        }])
    }
}

/// `(heads, tails) -> strings`.
#[derive(Debug, Serialize, Deserialize)]
pub struct AppendStrings;

#[tfuse_ir::tagged]
impl HostOp for AppendStrings {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let [heads, tails] = arguments(inputs)?;
        budget.admit(heads.byte_size().saturating_add(tails.byte_size()))?;
        Ok(vec![zip(&heads, &tails, |head: &Bytes, tail| Bytes::from([&head[..], tail].concat()))?])
    }
}
