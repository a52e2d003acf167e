//! From safe values to what C receives, as a result or through a pointer.

use super::arguments::{elements, non_null};
use super::{Argument, Array};
use crate::dtype::DataType;
use crate::error::Result;
use crate::graph::{Operation, Port};
use std::mem::MaybeUninit;
use std::ptr::{NonNull, null, null_mut};
use std::sync::Arc;

pub trait Value {
    type Raw;
    /// What a failed call gives.
    const FAILED: Self::Raw;

    fn into_raw(self) -> Self::Raw;
}

/// `TF_Output` and `TF_Input`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct RawPort {
    pub(super) operation: *const Operation,
    pub(super) index: i32,
}

macro_rules! values {
    ($([$($generics:tt)*] $type:ty: $raw:ty = |$name:ident| $convert:expr, or $failed:expr;)+) => {$(
        impl<$($generics)*> Value for $type {
            type Raw = $raw;
            const FAILED: $raw = $failed;

            fn into_raw(self) -> $raw {
                let $name = self;
                $convert
            }
        }
    )+};
}

// A `Box` or an `Arc` is the caller's to delete. A pointer is only lent.
values! {
    [] (): () = |value| value, or ();
    [] u8: u8 = |value| value, or 0;
    [] i32: i32 = |value| value, or -1;
    [] i64: i64 = |value| value, or -1;
    [] u64: u64 = |value| value, or 0;
    [] usize: usize = |value| value, or 0;
    [] f32: f32 = |value| value, or 0.0;
    [] bool: u8 = |value| value.into(), or 0;
    [] DataType: DataType = |value| value, or DataType(0);
    [T] *const T: *const T = |value| value, or null();
    [T] Box<T>: *mut T = |value| Box::into_raw(value), or null_mut();
    [T] Arc<T>: *const T = |value| Arc::into_raw(value), or null();
    [V: Value] Option<V>: V::Raw = |value| value.map_or(V::FAILED, V::into_raw), or V::FAILED;
    [] Port: RawPort = |port| RawPort { operation: Arc::as_ptr(&port.operation), index: port.index },
        or RawPort { operation: null(), index: -1 };
}

/// What the body of an exported function returns: a [`Value`], or a `Result` of one.
pub trait Returned {
    type Raw;
    const FAILED: Self::Raw;

    fn into_result(self) -> Result<Self::Raw>;
}

impl<V: Value> Returned for V {
    type Raw = V::Raw;
    const FAILED: V::Raw = V::FAILED;

    fn into_result(self) -> Result<V::Raw> {
        Ok(self.into_raw())
    }
}

impl<V: Value> Returned for Result<V> {
    type Raw = V::Raw;
    const FAILED: V::Raw = V::FAILED;

    fn into_result(self) -> Result<V::Raw> {
        self.map(V::into_raw)
    }
}

/// A place for one value.
pub struct Out<'a, V: Value>(&'a mut MaybeUninit<V::Raw>);

impl<V: Value> Out<'_, V> {
    pub fn set(self, value: V) {
        self.0.write(value.into_raw());
    }
}

impl<V: Value> Argument for Out<'_, V> {
    type Raw = *mut V::Raw;

    unsafe fn from_raw(raw: Self::Raw) -> Result<Self> {
        // SAFETY: by the contract, there is room for one value there.
        Ok(Self(unsafe { non_null(raw)?.cast().as_mut() }))
    }
}

/// Places for values, which are filled from the first on.
pub struct Outs<'a, V: Value>(&'a mut [MaybeUninit<V::Raw>]);

impl<V: Value> Outs<'_, V> {
    /// How many places are left.
    pub fn room(&self) -> usize {
        self.0.len()
    }

    /// Writes as many as fit, and returns the address of the first.
    pub fn push(&mut self, values: impl IntoIterator<Item = V>) -> *const V::Raw {
        let places = std::mem::take(&mut self.0);
        let count = places.iter_mut().zip(values).map(|(place, value)| _ = place.write(value.into_raw())).count();
        let (written, rest) = places.split_at_mut(count);
        self.0 = rest;
        written.as_mut_ptr().cast()
    }

    /// Writes as many as fit, and returns how many there were.
    pub fn fill(mut self, values: impl ExactSizeIterator<Item = V>) -> i32 {
        let count = values.len() as i32;
        self.push(values);
        count
    }
}

impl<V: Value> Array for Outs<'_, V> {
    type Raw = *mut V::Raw;

    unsafe fn from_raw(raw: Self::Raw, length: impl TryInto<isize>) -> Result<Self> {
        // SAFETY: by the contract, there is room for this many values there.
        Ok(Self(unsafe { elements(raw.cast::<MaybeUninit<V::Raw>>(), length)?.as_mut() }))
    }
}

/// Places for a whole result, whose length the caller has from an earlier call.
pub struct Unsized<V: Value>(NonNull<V::Raw>);

impl<V: Value> Unsized<V> {
    pub fn fill(self, values: impl IntoIterator<Item = V>) {
        for (position, value) in values.into_iter().enumerate() {
            // SAFETY: by the contract, there is room for the whole result.
            unsafe { self.0.add(position).write(value.into_raw()) };
        }
    }
}

impl<V: Value> Argument for Unsized<V> {
    type Raw = *mut V::Raw;

    unsafe fn from_raw(raw: Self::Raw) -> Result<Self> {
        non_null(raw).map(Self)
    }
}

/// Places that hold [`Value::FAILED`] unless the call fills them.
pub struct Cleared<'a, V: Value>(pub Outs<'a, V>);

impl<V: Value> Array for Cleared<'_, V> {
    type Raw = *mut V::Raw;

    unsafe fn from_raw(raw: Self::Raw, length: impl TryInto<isize>) -> Result<Self> {
        // SAFETY: the contract is the same.
        let places = unsafe { Outs::<V>::from_raw(raw, length)? };
        places.0.iter_mut().for_each(|place| _ = place.write(V::FAILED));
        Ok(Self(places))
    }
}
