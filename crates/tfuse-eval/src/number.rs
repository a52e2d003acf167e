//! Arithmetic and conversions that are generic over element types, for use with `dispatch!`.

use tfuse_tensor::{Complex32, Complex64, Plain, bf16, f16};

/// An integer, a float or a complex number. Integers wrap, and conversions are those of [`crate::cast()`].
pub trait Number: Plain {
    /// The type in which long sums are kept: double precision, or the integer type itself.
    type Wide: Number;

    const ZERO: Self;
    const ONE: Self;

    fn plus(self, other: Self) -> Self;
    fn minus(self, other: Self) -> Self;
    fn times(self, other: Self) -> Self;

    fn widen(self) -> Self::Wide;
    fn narrow(wide: Self::Wide) -> Self;

    fn from_i64(value: i64) -> Self;
    fn from_u64(value: u64) -> Self;
    fn from_f64(value: f64) -> Self;
    /// The real part.
    fn as_f64(self) -> f64;

    fn from_complex(value: Complex64) -> Self {
        Self::from_f64(value.re)
    }
}

/// An integer or a float.
pub trait Real: Number + PartialOrd {
    /// The lowest and highest finite values.
    const LOWEST: Self;
    const HIGHEST: Self;
    /// The bounds of all values: infinities, for floats.
    const BOTTOM: Self;
    const TOP: Self;

    #[inline]
    fn is_nan(self) -> bool {
        self.partial_cmp(&self).is_none()
    }

    /// NaN on either side gives NaN. Of two zeros, it is the second.
    #[inline]
    fn lesser(self, other: Self) -> Self {
        if self < other || self.is_nan() { self } else { other }
    }

    /// As [`Self::lesser`].
    #[inline]
    fn greater(self, other: Self) -> Self {
        if self > other || self.is_nan() { self } else { other }
    }
}

/// Defines small methods, one a line, that other crates can inline.
macro_rules! inline {
    ($($name:ident($($params:tt)+) -> $result:ty = $body:expr;)+) => {$(
        #[inline]
        fn $name($($params)+) -> $result {
            $body
        }
    )+};
}

// On x86, NaN and floats that are out of range become the lowest integer.

#[inline]
fn truncate_to_i32(value: f64) -> i32 {
    if value < -f64::from(i32::MIN) { value as i32 } else { i32::MIN }
}

#[inline]
fn truncate_to_i64(value: f64) -> i64 {
    if value < -(i64::MIN as f64) { value as i64 } else { i64::MIN }
}

#[inline]
fn truncate_to_u64(value: f64) -> u64 {
    if (0.0..u64::MAX as f64).contains(&value) { value as u64 } else { truncate_to_i64(value) as u64 }
}

macro_rules! integers {
    ($($truncate:ident: $($type:ty),+;)+) => {$($(
        impl Number for $type {
            type Wide = Self;
            const ZERO: Self = 0;
            const ONE: Self = 1;
            inline! {
                plus(self, other: Self) -> Self = self.wrapping_add(other);
                minus(self, other: Self) -> Self = self.wrapping_sub(other);
                times(self, other: Self) -> Self = self.wrapping_mul(other);
                widen(self) -> Self = self;
                narrow(wide: Self) -> Self = wide;
                from_i64(value: i64) -> Self = value as Self;
                from_u64(value: u64) -> Self = value as Self;
                from_f64(value: f64) -> Self = $truncate(value) as Self;
                as_f64(self) -> f64 = self as f64;
            }
        }

        impl Real for $type {
            const LOWEST: Self = Self::MIN;
            const HIGHEST: Self = Self::MAX;
            const BOTTOM: Self = Self::MIN;
            const TOP: Self = Self::MAX;
        }
    )+)+};
}

integers! {
    truncate_to_i32: i8, i16, i32, u8, u16;
    truncate_to_i64: i64, u32;
    truncate_to_u64: u64;
}

/// Each float is made from a native one. TensorFlow, too, rounds twice on the way to half precision.
macro_rules! floats {
    ($($type:ty: $native:ty, $from_native:path, $zero:expr, $one:expr;)+) => {$(
        impl Number for $type {
            type Wide = f64;
            const ZERO: Self = $zero;
            const ONE: Self = $one;
            inline! {
                plus(self, other: Self) -> Self = self + other;
                minus(self, other: Self) -> Self = self - other;
                times(self, other: Self) -> Self = self * other;
                widen(self) -> f64 = self.into();
                narrow(wide: f64) -> Self = $from_native(wide as $native);
                from_i64(value: i64) -> Self = $from_native(value as $native);
                from_u64(value: u64) -> Self = $from_native(value as $native);
                from_f64(value: f64) -> Self = Self::narrow(value);
                as_f64(self) -> f64 = self.into();
            }
        }

        impl Real for $type {
            const LOWEST: Self = Self::MIN;
            const HIGHEST: Self = Self::MAX;
            const BOTTOM: Self = Self::NEG_INFINITY;
            const TOP: Self = Self::INFINITY;
        }
    )+};
}

floats! {
    f16: f32, f16::from_f32, f16::ZERO, f16::ONE;
    bf16: f32, bf16::from_f32, bf16::ZERO, bf16::ONE;
    f32: f32, f32::from, 0.0, 1.0;
    f64: f64, f64::from, 0.0, 1.0;
}

macro_rules! complexes {
    ($($type:ty: $part:ty;)+) => {$(
        impl Number for $type {
            type Wide = Complex64;
            const ZERO: Self = Self::new(0.0, 0.0);
            const ONE: Self = Self::new(1.0, 0.0);
            inline! {
                plus(self, other: Self) -> Self = self + other;
                minus(self, other: Self) -> Self = self - other;
                times(self, other: Self) -> Self = self * other;
                widen(self) -> Complex64 = Complex64::new(self.re.into(), self.im.into());
                narrow(wide: Complex64) -> Self = Self::new(wide.re as $part, wide.im as $part);
                from_i64(value: i64) -> Self = Self::new(value as $part, 0.0);
                from_u64(value: u64) -> Self = Self::new(value as $part, 0.0);
                from_f64(value: f64) -> Self = Self::new(value as $part, 0.0);
                as_f64(self) -> f64 = self.re.into();
                from_complex(value: Complex64) -> Self = Self::narrow(value);
            }
        }
    )+};
}

complexes! {
    Complex32: f32;
    Complex64: f64;
}
