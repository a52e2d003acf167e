//! Element types, and dispatch from a [`DType`] to its Rust type.

use serde::{Deserialize, Serialize};
use std::fmt;

macro_rules! dtypes {
    ($($variant:ident $name:literal $size:literal,)+) => {
        /// The type of a tensor's elements.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
        #[serde(rename_all = "lowercase")]
        #[non_exhaustive]
        pub enum DType { $(#[doc = $name] $variant,)+ }

        impl DType {
            /// Every dtype.
            pub const ALL: &[DType] = &[$(DType::$variant,)+];

            /// The name that TensorFlow and NumPy use, such as `float32`.
            pub fn name(self) -> &'static str {
                match self { $(DType::$variant => $name,)+ }
            }

            /// Bytes per element, or 0 where elements are not plain bytes.
            pub fn size(self) -> usize {
                match self { $(DType::$variant => $size,)+ }
            }
        }
    };
}

dtypes! {
    Bool "bool" 1,
    I8 "int8" 1, I16 "int16" 2, I32 "int32" 4, I64 "int64" 8,
    U8 "uint8" 1, U16 "uint16" 2, U32 "uint32" 4, U64 "uint64" 8,
    F16 "float16" 2, BF16 "bfloat16" 2, F32 "float32" 4, F64 "float64" 8,
    C64 "complex64" 8, C128 "complex128" 16,
    String "string" 0, Resource "resource" 0, Variant "variant" 0,
}

impl DType {
    /// Whether elements are plain bytes: booleans and numbers.
    pub fn is_plain(self) -> bool {
        self.size() > 0
    }

    /// Whether this is a real floating-point type.
    pub fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::BF16 | Self::F32 | Self::F64)
    }

    /// Whether this is a complex type.
    pub fn is_complex(self) -> bool {
        matches!(self, Self::C64 | Self::C128)
    }

    /// Whether this is a signed or unsigned integer type.
    pub fn is_integer(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64) || self.is_unsigned()
    }

    /// Whether this is an unsigned integer type.
    pub fn is_unsigned(self) -> bool {
        matches!(self, Self::U8 | Self::U16 | Self::U32 | Self::U64)
    }

    /// Whether this is an integer, floating-point or complex type.
    pub fn is_number(self) -> bool {
        self.is_plain() && self != Self::Bool
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// Evaluates an expression with `T` bound to a dtype's Rust type, or returns an error for a dtype outside the set.
///
/// `dispatch!(floats, x.dtype(), T => x.as_slice::<T>()?.len())`. The sets are `floats`, `integers`, `reals` (both),
/// `numbers` (with complex), `plain` (with bool), `values` (with string) and `all`, or a list such as `[F32, F64]`.
#[macro_export]
macro_rules! dispatch {
    (floats, $($rest:tt)+) => { $crate::dispatch!([F16, BF16, F32, F64], $($rest)+) };
    (integers, $($rest:tt)+) => { $crate::dispatch!([I8, I16, I32, I64, U8, U16, U32, U64], $($rest)+) };
    (reals, $($rest:tt)+) => { $crate::dispatch!(@reals [], $($rest)+) };
    (numbers, $($rest:tt)+) => { $crate::dispatch!(@reals [C64, C128], $($rest)+) };
    (plain, $($rest:tt)+) => { $crate::dispatch!(@reals [C64, C128, Bool], $($rest)+) };
    (values, $($rest:tt)+) => { $crate::dispatch!(@reals [C64, C128, Bool, String], $($rest)+) };
    (all, $($rest:tt)+) => { $crate::dispatch!(@reals [C64, C128, Bool, String, Resource, Variant], $($rest)+) };
    (@reals [$($more:ident),*], $($rest:tt)+) => {
        $crate::dispatch!([I8, I16, I32, I64, U8, U16, U32, U64, F16, BF16, F32, F64 $(, $more)*], $($rest)+)
    };
    ([$($variant:ident),+], $dtype:expr, $T:ident => $body:expr) => {
        match $dtype {
            $($crate::DType::$variant => {
                type $T = $crate::element_type!($variant);
                $body
            })+
            #[allow(unreachable_patterns)]
            other => $crate::unsupported!("{other} tensors are not supported here"),
        }
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! element_type {
    (Bool) => {
        bool
    };
    (I8) => {
        i8
    };
    (I16) => {
        i16
    };
    (I32) => {
        i32
    };
    (I64) => {
        i64
    };
    (U8) => {
        u8
    };
    (U16) => {
        u16
    };
    (U32) => {
        u32
    };
    (U64) => {
        u64
    };
    (F16) => {
        $crate::f16
    };
    (BF16) => {
        $crate::bf16
    };
    (F32) => {
        f32
    };
    (F64) => {
        f64
    };
    (C64) => {
        $crate::Complex32
    };
    (C128) => {
        $crate::Complex64
    };
    (String) => {
        $crate::Bytes
    };
    (Resource) => {
        $crate::Object
    };
    (Variant) => {
        $crate::Object
    };
}
