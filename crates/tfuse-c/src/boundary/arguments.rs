//! From what C passes to safe values.

use super::RawPort;
use crate::dtype::DataType;
use crate::error::{Error, Result, ensure};
use crate::graph::Port;
use std::ffi::{CStr, c_char, c_void};
use std::ptr::NonNull;
use std::sync::Arc;

pub trait Argument: Sized {
    type Raw: Copy;

    /// # Safety
    /// The caller keeps to the module's contract, and the value does not outlive the call unless it owns its data.
    unsafe fn from_raw(raw: Self::Raw) -> Result<Self>;
}

/// An argument whose length is another.
pub trait Array: Sized {
    type Raw: Copy;

    /// # Safety
    /// As for [`Argument::from_raw`].
    unsafe fn from_raw(raw: Self::Raw, length: impl TryInto<isize>) -> Result<Self>;
}

/// An array of arrays, whose lengths are another.
pub trait Arrays: Sized {
    type Raw;

    /// # Safety
    /// As for [`Argument::from_raw`].
    unsafe fn from_raw<L: Copy + TryInto<isize>>(raw: Self::Raw, count: i32, lengths: *const L) -> Result<Self>;
}

/// A pointer that is never followed.
pub type Unread = *const c_void;

/// A copy of an object, for a call that may also be given that object to change.
pub struct Cloned<T>(pub T);

/// An array that may be null.
pub struct Optional<A>(pub Option<A>);

/// The caller's share of an object, which it gives up.
pub struct Released<T> {
    _share: Arc<T>,
}

pub(super) fn non_null<T>(pointer: *const T) -> Result<NonNull<T>> {
    ensure!(pointer.is_aligned(), "the pointer is not aligned");
    NonNull::new(pointer.cast_mut()).ok_or_else(|| Error::invalid("the pointer is null"))
}

/// An array of no elements may have any address.
pub(super) fn elements<T>(pointer: *const T, length: impl TryInto<isize>) -> Result<NonNull<[T]>> {
    let length = length.try_into().ok().filter(|length| length.checked_mul(size_of::<T>() as isize) >= Some(0));
    let Some(length) = length else { return Err(Error::invalid("the length is negative or too large")) };
    let first = if length == 0 { NonNull::dangling() } else { non_null(pointer)? };
    Ok(NonNull::slice_from_raw_parts(first, length as usize))
}

macro_rules! arguments {
    ($([$($generics:tt)*] $type:ty: $raw:ty = |$name:ident| $convert:expr;)+) => {$(
        impl<$($generics)*> Argument for $type {
            type Raw = $raw;

            #[allow(unused_unsafe)]
            unsafe fn from_raw($name: $raw) -> Result<Self> {
                // SAFETY: by the contract, a pointer that is not null is to a live `T`, or to text that ends in a NUL.
                // One that is taken as a `Box` or an `Arc` was handed out as that.
                Ok(unsafe { $convert })
            }
        }
    )+};
}

arguments! {
    [] i32: i32 = |raw| raw;
    [] i64: i64 = |raw| raw;
    [] u32: u32 = |raw| raw;
    [] usize: usize = |raw| raw;
    [] f32: f32 = |raw| raw;
    [] bool: u8 = |raw| raw != 0;
    [] DataType: DataType = |raw| raw;
    [] Unread: Unread = |raw| raw;
    [A, B, C] Option<extern "C" fn(A, B, C)>: Self = |raw| raw;
    [T] &T: *const T = |raw| non_null(raw)?.as_ref();
    [T] &mut T: *mut T = |raw| non_null(raw)?.as_mut();
    [T] Option<&T>: *const T = |raw| raw.as_ref();
    [T] Option<&mut T>: *mut T = |raw| raw.as_mut();
    [T: Clone] Cloned<T>: *const T = |raw| Cloned(non_null(raw)?.as_ref().clone());
    [T] Box<T>: *mut T = |raw| Box::from_raw(non_null(raw)?.as_ptr());
    [T] Released<T>: *const T = |raw| Released { _share: Arc::from_raw(non_null(raw)?.as_ptr()) };
    [T] Arc<T>: *const T = |raw| {
        Arc::increment_strong_count(non_null(raw)?.as_ptr());
        Arc::from_raw(raw)
    };
    [] &CStr: *const c_char = |raw| CStr::from_ptr(non_null(raw)?.as_ptr());
    [] &str: *const c_char = |raw| <&CStr>::from_raw(raw)?.to_str().map_err(Error::invalid)?;
    [] Option<&str>: *const c_char = |raw| (!raw.is_null()).then(|| <&str>::from_raw(raw)).transpose()?;
    [] Port: RawPort = |raw| Port { operation: Argument::from_raw(raw.operation)?, index: raw.index };
    [A: Argument] Result<A>: A::Raw = |raw| A::from_raw(raw);
}

/// A type for which any bytes are a value.
trait Plain: Copy {}

impl Plain for u8 {}
impl Plain for i64 {}
impl Plain for f32 {}
impl Plain for DataType {}

macro_rules! arrays {
    ($([$($generics:tt)*] $type:ty: $raw:ty = |$name:ident, $length:ident| $convert:expr;)+) => {$(
        impl<$($generics)*> Array for $type {
            type Raw = $raw;

            unsafe fn from_raw($name: $raw, $length: impl TryInto<isize>) -> Result<Self> {
                // SAFETY: by the contract, a pointer that is not null is to this many elements.
                Ok(unsafe { $convert })
            }
        }
    )+};
}

arrays! {
    [T: Plain] &[T]: *const T = |raw, length| elements(raw, length)?.as_ref();
    [A: Argument] Vec<A>: *const A::Raw = |raw, length| {
        elements(raw, length)?.as_ref().iter().map(|&element| A::from_raw(element)).collect::<Result<_>>()?
    };
    // A negative length stands for an unknown rank, or for all there are.
    [A: Array] Option<A>: A::Raw = |raw, length| match length.try_into().unwrap_or(isize::MAX) {
        ..0 => None,
        length => Some(A::from_raw(raw, length)?),
    };
    [A: Argument] Optional<Vec<A>>: *const A::Raw = |raw, length| {
        Optional((!raw.is_null()).then(|| Array::from_raw(raw, length)).transpose()?)
    };
    [A: Array] Result<A>: A::Raw = |raw, length| A::from_raw(raw, length);
}

impl<A: Array> Arrays for Result<Vec<A>> {
    type Raw = *const A::Raw;

    unsafe fn from_raw<L: Copy + TryInto<isize>>(raw: Self::Raw, count: i32, lengths: *const L) -> Result<Self> {
        // SAFETY: by the contract, there are this many pointers and lengths, and each array has its length.
        let convert = || unsafe {
            let (arrays, lengths) = (elements(raw, count)?.as_ref(), elements(lengths, count)?.as_ref());
            arrays.iter().zip(lengths).map(|(&array, &length)| A::from_raw(array, length)).collect()
        };
        Ok(convert())
    }
}
