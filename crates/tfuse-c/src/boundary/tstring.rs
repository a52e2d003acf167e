//! `TF_TString`. Inline functions in C's headers change these too, so the layout and the use of `malloc` are fixed.
//!
//! The two low bits of the first byte give the kind, and the rest of the first field the size.
//!
//! | Kind | Fields |
//! |---|---|
//! | Small | A byte, then up to 22 bytes of text and a NUL |
//! | Large | A word, the capacity, the text from `malloc` |
//! | Offset | 32 bits, and 32 for the distance from the string to its text |
//! | View | A word, the text, and null or what owns the text |

use super::memory::allocate;
use crate::error::Result;
use std::ptr::{from_ref, with_exposed_provenance, with_exposed_provenance_mut};

const SMALL: usize = 0;
const LARGE: usize = 1;
const OFFSET: usize = 2;
const VIEW: usize = 3;

const SMALL_CAPACITY: usize = 22;

const _: () = assert!(cfg!(all(target_endian = "little", target_pointer_width = "64")));

#[derive(Default)]
#[repr(C)]
pub struct TString([usize; 3]);

/// Counts the views of some text.
#[repr(C)]
struct Owner {
    acquire: unsafe extern "C" fn(*mut Owner),
    release: unsafe extern "C" fn(*mut Owner) -> bool,
}

impl TString {
    pub fn copy_of(text: &[u8]) -> Result<Self> {
        if text.len() > SMALL_CAPACITY {
            let capacity = (text.len() + 1).next_multiple_of(16) - 1;
            return Ok(Self([text.len() << 2 | LARGE, capacity, allocate(text, capacity + 1)?.expose_provenance()]));
        }
        let mut bytes = [[0; 8]; 3];
        bytes[0][0] = (text.len() << 2 | SMALL) as u8;
        bytes.as_flattened_mut()[1..][..text.len()].copy_from_slice(text);
        Ok(Self(bytes.map(usize::from_le_bytes)))
    }

    /// The caller keeps the text alive.
    pub fn view_of(text: &super::Region) -> Self {
        Self([text.len << 2 | VIEW, text.data.expose_provenance(), 0])
    }

    pub fn kind(&self) -> usize {
        self.0[0] & 3
    }

    pub fn size(&self) -> usize {
        let field = match self.kind() {
            SMALL => self.0[0] as u8 as usize,
            OFFSET => self.0[0] as u32 as usize,
            _ => self.0[0],
        };
        field >> 2
    }

    pub fn capacity(&self) -> usize {
        match self.kind() {
            SMALL => SMALL_CAPACITY,
            LARGE => self.0[1],
            _ => 0,
        }
    }

    pub fn data(&self) -> *const u8 {
        match self.kind() {
            SMALL => from_ref(self).cast::<u8>().wrapping_add(1),
            LARGE => with_exposed_provenance(self.0[2]),
            OFFSET => with_exposed_provenance(from_ref(self).addr().wrapping_add(self.0[0] >> 32)),
            _ => with_exposed_provenance(self.0[1]),
        }
    }

    pub fn bytes(&self) -> Result<&[u8]> {
        crate::error::ensure!(self.kind() != SMALL || self.size() <= SMALL_CAPACITY, "the string is not initialized");
        // SAFETY: by the contract, an initialised string's text is alive and has its size.
        Ok(unsafe { super::arguments::elements(self.data(), self.size())?.as_ref() })
    }

    /// Frees what the string owns, and takes another's place.
    pub fn replace(&mut self, other: Self) {
        let old = std::mem::replace(self, other);
        let last = with_exposed_provenance_mut::<Owner>(old.0[2]);
        match old.kind() {
            // SAFETY: a large string's text is from `malloc`, and is its alone.
            LARGE => unsafe { libc::free(last.cast()) },
            // SAFETY: a view's owner is alive until the view releases it.
            VIEW if !last.is_null() => _ = unsafe { ((*last).release)(last) },
            _ => {}
        }
    }
}

impl super::Value for TString {
    type Raw = Self;
    const FAILED: Self = Self([0; 3]);

    fn into_raw(self) -> Self {
        self
    }
}
