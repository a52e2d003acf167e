//! The elements of a `TF_Tensor`, which C may read and write through a pointer at any time between calls.

use super::arguments::elements;
use super::{Array, TString};
use crate::error::{Code, Error, Result, ensure};
use std::alloc::{Layout, alloc, dealloc};
use tfuse_tensor::{Bytes, DType, Plain, Tensor};

/// TensorFlow's.
pub const ALIGNMENT: usize = 64;

/// Memory of the caller's, which stays valid for as long as the function that takes it says.
pub struct Region {
    pub(super) data: *mut u8,
    pub(super) len: usize,
}

impl Array for Region {
    type Raw = *mut u8;

    unsafe fn from_raw(data: *mut u8, length: impl TryInto<isize>) -> Result<Self> {
        Ok(Self { data, len: elements(data, length)?.len() })
    }
}

pub struct Memory {
    data: *mut u8,
    len: usize,
    owner: Owner,
}

enum Owner {
    /// Any strings in it are the caller's to free.
    Allocator(Layout),
    /// As the allocator, with the strings.
    Strings(Layout),
    /// Has the only reference to its elements.
    Result(Tensor),
    Caller(Option<Box<dyn FnOnce(*mut u8, usize)>>),
}

// SAFETY: calls only read the elements, and TensorFlow too runs a deallocator on whichever thread lets go last.
unsafe impl Send for Memory {}
// SAFETY: as above.
unsafe impl Sync for Memory {}

fn no_memory(bytes: usize) -> Error {
    Error::new(Code::ResourceExhausted, format_args!("no memory for {bytes} bytes"))
}

/// Fills new memory with bytes and then zeros, unless there was none.
///
/// # Safety
/// `data` is null, or has room for `size` bytes.
unsafe fn initialize(data: *mut u8, size: usize, bytes: &[u8]) -> Result<*mut u8> {
    assert!(bytes.len() <= size);
    if data.is_null() {
        return Err(no_memory(size));
    }
    // SAFETY: both lie inside the memory.
    unsafe {
        data.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
        data.add(bytes.len()).write_bytes(0, size - bytes.len());
    }
    Ok(data)
}

/// Memory from `malloc` with these bytes, and then zeros.
pub(super) fn allocate(bytes: &[u8], size: usize) -> Result<*mut u8> {
    // SAFETY: the new memory has this size.
    unsafe { initialize(libc::malloc(size.max(1)).cast(), size, bytes) }
}

impl Memory {
    pub fn zeroed(len: usize) -> Result<Self> {
        Self::allocated(&[], len, Owner::Allocator)
    }

    pub fn copy_of(bytes: &[u8]) -> Result<Self> {
        Self::allocated(bytes, bytes.len(), Owner::Allocator)
    }

    /// These bytes, and then zeros.
    fn allocated(bytes: &[u8], len: usize, owner: fn(Layout) -> Owner) -> Result<Self> {
        let layout = Layout::from_size_align(len.max(1), ALIGNMENT).map_err(|_| no_memory(len))?;
        // SAFETY: the size is not zero.
        let data = unsafe { alloc(layout) };
        // SAFETY: the new memory has this length.
        unsafe { initialize(data, len, bytes) }.map(|data| Self { data, len, owner: owner(layout) })
    }

    /// `release` runs exactly once, when the memory is dropped.
    pub fn adopt(Region { data, len }: Region, release: impl FnOnce(*mut u8, usize) + 'static) -> Self {
        Self { data, len, owner: Owner::Caller(Some(Box::new(release))) }
    }

    /// Takes a result's elements where they lie, if they are aligned and nothing else has them.
    pub fn of(mut tensor: Tensor) -> Result<Self> {
        match tensor.dtype() {
            DType::String => Self::of_strings(tensor.as_slice()?),
            DType::Resource | DType::Variant => {
                Ok(Self { data: std::ptr::null_mut(), len: 0, owner: Owner::Result(tensor) })
            }
            dtype => {
                if dtype.is_number() && tensor.bytes()?.as_ptr().addr().is_multiple_of(ALIGNMENT) {
                    let own = tensor.number_bytes_mut()?;
                    if own.as_ptr().addr().is_multiple_of(ALIGNMENT) {
                        return Ok(Self { data: own.as_mut_ptr(), len: own.len(), owner: Owner::Result(tensor) });
                    }
                }
                Self::copy_of(tensor.bytes()?)
            }
        }
    }

    fn of_strings(strings: &[Bytes]) -> Result<Self> {
        let memory = Self::allocated(&[], strings.len() * size_of::<TString>(), Owner::Strings)?;
        for (position, string) in strings.iter().enumerate() {
            // SAFETY: the new memory has an aligned place for each string.
            unsafe { memory.data.cast::<TString>().add(position).write(TString::copy_of(string)?) };
        }
        Ok(memory)
    }

    pub fn data(&self) -> *const u8 {
        self.data
    }

    pub fn size(&self) -> usize {
        self.len
    }

    pub fn is_aligned(&self) -> bool {
        self.data.addr().is_multiple_of(ALIGNMENT)
    }

    pub fn is_callers(&self) -> bool {
        matches!(self.owner, Owner::Caller(_))
    }

    /// Resources and variants, which C cannot look into.
    pub fn objects(&self) -> Option<&Tensor> {
        match &self.owner {
            Owner::Result(tensor) if !tensor.dtype().is_plain() => Some(tensor),
            _ => None,
        }
    }

    /// The first elements, as numbers.
    pub fn numbers<T: Plain>(&self, count: usize) -> Result<&[T]> {
        assert_ne!(T::DTYPE, DType::Bool, "not every byte is a boolean");
        // SAFETY: any bytes are numbers.
        unsafe { self.first(count) }
    }

    pub fn strings(&self, count: usize) -> Result<&[TString]> {
        // SAFETY: a string is three words, of any value.
        unsafe { self.first(count) }
    }

    /// # Safety
    /// Any bytes are a `T`.
    unsafe fn first<T>(&self, count: usize) -> Result<&[T]> {
        let needed = count.saturating_mul(size_of::<T>());
        ensure!(needed <= self.len, "the tensor has {} bytes, and its shape needs {needed}", self.len);
        // SAFETY: the elements lie inside the memory, which by the contract nothing writes during a call.
        Ok(unsafe { elements(self.data.cast(), count)?.as_ref() })
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        if let Owner::Strings(_) = self.owner {
            for position in 0..self.len / size_of::<TString>() {
                // SAFETY: `of_strings` made this many, and C can only have replaced them with others.
                unsafe { &mut *self.data.cast::<TString>().add(position) }.replace(TString::default());
            }
        }
        match &mut self.owner {
            // SAFETY: it was allocated with this layout.
            Owner::Allocator(layout) | Owner::Strings(layout) => unsafe { dealloc(self.data, *layout) },
            Owner::Caller(release) => release.take().into_iter().for_each(|release| release(self.data, self.len)),
            Owner::Result(_) => {}
        }
    }
}
