//! The memory behind tensors, and the casts between elements and bytes.

use crate::{Bytes, Complex32, Complex64, DType, bf16, f16};
use std::any::Any;
use std::fmt::Debug;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

/// An element of a resource or variant tensor: a variable, a table, a list. The default holds nothing.
#[derive(Clone, Debug, Default)]
pub struct Object {
    value: Option<Arc<dyn Any + Send + Sync>>,
    bytes: usize,
}

impl Object {
    pub fn new<T: Any + Send + Sync>(value: Arc<T>) -> Self {
        Self::sized(value, 0)
    }

    /// An object whose memory counts against the call that holds it.
    pub fn sized<T: Any + Send + Sync>(value: Arc<T>, bytes: usize) -> Self {
        Self { value: Some(value), bytes }
    }

    pub(crate) fn byte_size(&self) -> usize {
        self.bytes.saturating_add(size_of::<Self>())
    }

    pub fn get<T: Any>(&self) -> Option<&T> {
        self.value.as_ref()?.downcast_ref()
    }

    pub fn into_inner<T: Any + Send + Sync>(self) -> Option<Arc<T>> {
        self.value?.downcast().ok()
    }

    fn address(&self) -> Option<*const ()> {
        self.value.as_ref().map(|value| Arc::as_ptr(value).cast())
    }
}

impl PartialEq for Object {
    fn eq(&self, other: &Self) -> bool {
        self.address() == other.address()
    }
}

impl Hash for Object {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.address().hash(state);
    }
}

mod sealed {
    pub trait Sealed {}
}

/// A Rust type that tensors hold.
pub trait Element: sealed::Sealed + Clone + Debug + Default + PartialEq + Send + Sync + 'static {
    /// The dtype of a tensor of this type.
    const DTYPE: DType;
}

/// An element that is plain bytes, with no padding: a boolean or a number.
pub trait Plain: Element + Copy {}

macro_rules! elements {
    ($($type:ty: $dtype:ident $(+ $plain:ident)?,)+) => {$(
        impl sealed::Sealed for $type {}
        impl Element for $type {
            const DTYPE: DType = DType::$dtype;
        }
        $(impl $plain for $type {})?
    )+};
}

elements! {
    bool: Bool + Plain,
    i8: I8 + Plain, i16: I16 + Plain, i32: I32 + Plain, i64: I64 + Plain,
    u8: U8 + Plain, u16: U16 + Plain, u32: U32 + Plain, u64: U64 + Plain,
    f16: F16 + Plain, bf16: BF16 + Plain, f32: F32 + Plain, f64: F64 + Plain,
    Complex32: C64 + Plain, Complex64: C128 + Plain,
    Bytes: String, Object: Variant,
}

pub fn bytes_of<T: Plain>(elements: &[T]) -> &[u8] {
    // SAFETY: plain elements have no padding, so all of their bytes are initialised.
    unsafe { std::slice::from_raw_parts(elements.as_ptr().cast(), size_of_val(elements)) }
}

/// The bytes of numbers, to be overwritten. Panics for `bool`, which not every byte is.
pub fn bytes_of_mut<T: Plain>(elements: &mut [T]) -> &mut [u8] {
    assert_ne!(T::DTYPE, DType::Bool);
    // SAFETY: numbers have no padding, and every bit pattern is a valid one.
    unsafe { std::slice::from_raw_parts_mut(elements.as_mut_ptr().cast(), size_of_val(elements)) }
}

/// Bytes that only their holder can reach.
pub trait Memory: AsRef<[u8]> + AsMut<[u8]> + Send + Sync + 'static {}

impl<M: AsRef<[u8]> + AsMut<[u8]> + Send + Sync + 'static> Memory for M {}

pub(crate) enum Storage {
    /// A `Vec<T>` of some [`Element`].
    Owned(Box<dyn Any + Send + Sync>),
    /// Part of a file or a message: aligned, valid elements of the given plain dtype.
    Shared(DType, Bytes),
    /// Numbers of the given dtype, in memory that is not the allocator's.
    Exclusive(DType, Box<dyn Memory>),
}

impl Storage {
    /// Keeps the bytes in place if they are valid elements of `T` where they lie.
    pub(crate) fn shared<T: Plain>(bytes: &Bytes) -> Option<Self> {
        let valid = T::DTYPE != DType::Bool || bytes.iter().all(|&byte| byte <= 1);
        (valid && bytes.as_ptr().cast::<T>().is_aligned()).then(|| Self::Shared(T::DTYPE, bytes.clone()))
    }

    pub(crate) fn as_slice<T: Element>(&self) -> Option<&[T]> {
        match self {
            Self::Owned(vector) => vector.downcast_ref::<Vec<T>>().map(Vec::as_slice),
            Self::Shared(dtype, bytes) => (*dtype == T::DTYPE).then(|| {
                // SAFETY: `shared` checked alignment and validity for this dtype, which only `T` has.
                unsafe { std::slice::from_raw_parts(bytes.as_ptr().cast(), bytes.len() / size_of::<T>()) }
            }),
            Self::Exclusive(dtype, memory) => (*dtype == T::DTYPE && dtype.is_number()).then(|| {
                // SAFETY: only a number type has this dtype, and any bytes are valid numbers.
                unsafe { AsRef::<[u8]>::as_ref(&**memory).align_to().1 }
            }),
        }
    }

    /// `None` where the elements cannot be changed in place.
    pub(crate) fn as_slice_mut<T: Element>(&mut self) -> Option<&mut [T]> {
        match self {
            Self::Exclusive(dtype, memory) => (*dtype == T::DTYPE && dtype.is_number()).then(|| {
                // SAFETY: only a number type has this dtype, and numbers and bytes are valid as each other.
                unsafe { AsMut::<[u8]>::as_mut(&mut **memory).align_to_mut().1 }
            }),
            _ => self.as_vec_mut().map(Vec::as_mut_slice),
        }
    }

    pub(crate) fn as_vec_mut<T: Element>(&mut self) -> Option<&mut Vec<T>> {
        match self {
            Self::Owned(vector) => vector.downcast_mut(),
            Self::Shared(..) | Self::Exclusive(..) => None,
        }
    }
}
