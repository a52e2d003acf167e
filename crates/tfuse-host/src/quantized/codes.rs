//! Single conversions between floats and codes, at the precision that TensorFlow has at each step.

use serde::{Deserialize, Serialize};
use tfuse_eval::{Number, Real};
use tfuse_tensor::{DType, Result, dispatch};

/// The integers that stand for a range of floats.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Codes {
    pub lowest: f64,
    pub highest: f64,
}

impl Codes {
    pub const UINT8: Self = Self { lowest: 0.0, highest: 255.0 };
    pub const INT32: Self = Self { lowest: i32::MIN as f64, highest: i32::MAX as f64 };

    pub fn of(dtype: DType) -> Result<Self> {
        Ok(
            dispatch!([I8, U8, I16, U16, I32], dtype, T => Self { lowest: T::LOWEST.as_f64(), highest: T::HIGHEST.as_f64() }),
        )
    }

    /// Without the lowest code, if `narrow`.
    #[must_use]
    pub fn narrowed(self, narrow: bool) -> Self {
        Self { lowest: self.lowest + f64::from(narrow), ..self }
    }

    pub fn steps(self) -> f64 {
        self.highest - self.lowest
    }

    /// The number of codes, and the width of a range with half a step added at each end.
    fn count_and_width(self, [min, max]: [f32; 2]) -> (f64, f64) {
        let count = self.steps() + 1.0;
        (count, f64::from(max - min) * (count / self.steps()))
    }

    /// The result may lie outside the codes.
    pub(super) fn encode(self, x: f32, range @ [min, max]: [f32; 2]) -> f64 {
        if min == max {
            return self.lowest;
        }
        let (count, width) = self.count_and_width(range);
        let scaled = |x: f32| (f64::from(x) * (count / width)).round();
        scaled(x) - scaled(min) + self.lowest
    }

    pub(super) fn decode(self, code: f64, range @ [min, max]: [f32; 2]) -> f32 {
        if min == max {
            return min;
        }
        let (count, width) = self.count_and_width(range);
        let step = width / count;
        (f64::from((min / step as f32).round() * step as f32) + (code - self.lowest) * step) as f32
    }

    pub(super) fn clamp(self, code: f64) -> f64 {
        code.max(self.lowest).min(self.highest)
    }
}
