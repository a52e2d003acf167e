//! `TF_Buffer`, whose fields C reads and sets.

use super::Value;
use super::arguments::elements;
use super::memory::allocate;
use crate::error::{Result, ensure};
use std::ffi::c_void;
use std::ptr::null;

#[derive(Clone)]
#[repr(C)]
pub struct Buffer {
    data: *const u8,
    length: usize,
    deallocator: Option<unsafe extern "C" fn(*mut c_void, usize)>,
}

unsafe extern "C" fn free(data: *mut c_void, _: usize) {
    // SAFETY: only `Buffer::fill` sets this deallocator, for memory from `malloc`.
    unsafe { libc::free(data) }
}

impl Buffer {
    pub const EMPTY: Self = Self { data: null(), length: 0, deallocator: None };

    pub fn copy_of(bytes: &[u8]) -> Result<Box<Self>> {
        let mut buffer = Box::new(Self::EMPTY);
        buffer.fill(bytes)?;
        Ok(buffer)
    }

    pub fn bytes(&self) -> Result<&[u8]> {
        // SAFETY: by the contract, a buffer's data is null or has its length.
        Ok(unsafe { elements(self.data, self.length)?.as_ref() })
    }

    pub fn check_empty(&self) -> Result<()> {
        ensure!(self.data.is_null(), "the buffer that is to be filled already holds data");
        Ok(())
    }

    pub fn fill(&mut self, bytes: &[u8]) -> Result<()> {
        self.check_empty()?;
        *self = Self { data: allocate(bytes, bytes.len())?, length: bytes.len(), deallocator: Some(free) };
        Ok(())
    }

    pub fn write(&mut self, message: &impl prost::Message) -> Result<()> {
        self.fill(&message.encode_to_vec())
    }

    /// Frees the data. A copy of a buffer shares that, so dropping one does not.
    pub fn delete(self) {
        if let Some(deallocator) = self.deallocator {
            // SAFETY: whoever set the data set the function that frees it.
            unsafe { deallocator(self.data.cast_mut().cast(), self.length) }
        }
    }
}

impl Value for Buffer {
    type Raw = Self;
    const FAILED: Self = Self::EMPTY;

    fn into_raw(self) -> Self {
        self
    }
}
