//! Changing an input's dtype where that loses nothing.

use itertools::izip;
use tfuse_eval::cast;
use tfuse_tensor::{Complex64, DType, Result, Tensor, bail, dispatch, ensure};

/// Floats may round to a narrower float, but not overflow it. Every other value must stay exactly what it is.
pub fn convert(tensor: Tensor, to: DType) -> Result<Tensor> {
    let from = tensor.dtype();
    if from == to {
        return Ok(tensor);
    }
    if tensor.is_empty() {
        return Tensor::zeros(to, tensor.shape());
    }
    ensure!(from.is_plain() && to.is_plain() && (to.is_complex() || !from.is_complex()), "expected {to}, not {from}");
    let converted = cast(&tensor, to)?;
    let lost = izip!(values(&tensor)?, values(&converted)?).enumerate().find(|(_, (old, new))| !old.survives_as(*new));
    match lost {
        Some((index, (old, _))) => bail!("expected {to}, not {from}: element {index} is {old}, which {to} cannot hold"),
        None => Ok(converted),
    }
}

#[derive(Clone, Copy)]
enum Value {
    Exact(i128),
    Rounded(Complex64),
}

impl Value {
    fn survives_as(self, new: Self) -> bool {
        match (self, new) {
            (Self::Exact(old), Self::Exact(new)) => old == new,
            (Self::Rounded(old), Self::Rounded(new)) => new.is_finite() || !old.is_finite(),
            (Self::Exact(integer), Self::Rounded(float)) | (Self::Rounded(float), Self::Exact(integer)) => {
                float.re.fract() == 0.0 && float.re as i128 == integer
            }
        }
    }
}

impl std::fmt::Display for Value {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Exact(integer) => integer.fmt(f),
            Self::Rounded(float) if float.im == 0.0 => write!(f, "{:?}", float.re),
            Self::Rounded(complex) => write!(f, "{:?}{:+?}j", complex.re, complex.im),
        }
    }
}

fn values(tensor: &Tensor) -> Result<Box<dyn Iterator<Item = Value> + '_>> {
    let dtype = tensor.dtype();
    Ok(if dtype.is_complex() {
        dispatch!([C64, C128], dtype, T => {
            Box::new(tensor.as_slice::<T>()?.iter().map(|z| rounded(z.re, z.im)))
        })
    } else if dtype.is_float() {
        dispatch!(floats, dtype, T => Box::new(tensor.as_slice::<T>()?.iter().map(|&x| rounded(x, T::default()))))
    } else {
        dispatch!([Bool, I8, I16, I32, I64, U8, U16, U32, U64], dtype, T => {
            Box::new(tensor.as_slice::<T>()?.iter().map(|&x| Value::Exact(x.into())))
        })
    })
}

fn rounded<T: Into<f64>>(re: T, im: T) -> Value {
    Value::Rounded(Complex64::new(re.into(), im.into()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use tfuse_tensor::{Bytes, Element};

    fn converted<T: Element>(from: impl Element) -> Option<T> {
        convert(Tensor::scalar(from), T::DTYPE).ok().map(|tensor| tensor.item::<T>().unwrap().clone())
    }

    #[test]
    fn integers_convert_by_value() {
        assert_eq!(converted(255i64), Some(255u8));
        assert_eq!(converted::<u8>(256i64), None);
        assert_eq!(converted::<u64>(-1i64), None);
        assert_eq!(converted(1i64 << 24), Some(16_777_216f32));
        assert_eq!(converted::<f32>((1i64 << 24) + 1), None);
        assert_eq!(converted::<f64>(i64::MAX), None);
        assert_eq!(converted(1i32), Some(true));
        assert_eq!(converted::<bool>(2i32), None);
    }

    #[test]
    fn floats_round_but_neither_overflow_nor_truncate() {
        assert_eq!(converted(0.1f64), Some(0.1f32));
        assert_eq!(converted(f64::NEG_INFINITY), Some(f32::NEG_INFINITY));
        assert_eq!(converted::<f32>(1e300f64), None);
        assert_eq!(converted(-3.0f64), Some(-3i32));
        for lost in [0.5, 2f64.powi(63), f64::NAN, f64::INFINITY] {
            assert_eq!(converted::<i64>(lost), None);
        }
    }

    #[test]
    fn strings_and_complex_numbers_keep_their_kind() {
        assert_eq!(converted::<f32>(Bytes::from_static(b"1")), None);
        assert_eq!(converted::<Bytes>(1i32), None);
        assert_eq!(converted::<f64>(Complex64::new(1.0, 2.0)), None);
    }
}
