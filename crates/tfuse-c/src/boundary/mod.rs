//! All that trusts a C caller: its pointers, and the memory that it shares with us.
//!
//! `#[c_function]` converts each argument by [`Argument`], [`Array`] or [`Arrays`], and the result by [`Returned`].
//! The caller's side of the contract is TensorFlow's. A pointer is null, or else points to a live object of its type or
//! to as many elements as its length says. Nothing else changes that object during a call that reads it, or uses it
//! during a call that changes it, unless it is a graph, a session, a context or a handle.

mod arguments;
mod buffer;
mod loops;
mod memory;
mod results;
mod tstring;

pub use arguments::{Argument, Array, Arrays, Cloned, Optional, Released, Unread};
pub use buffer::Buffer;
pub use loops::Loop;
pub use memory::{ALIGNMENT, Memory, Region};
pub use results::{Cleared, Out, Outs, RawPort, Returned, Unsized, Value};
pub use tstring::TString;

use crate::error::{Error, Result, Status};

/// Where a call's outcome goes. It may be null.
#[repr(transparent)]
pub struct StatusOut(*mut Status);

impl StatusOut {
    pub const NONE: Self = Self(std::ptr::null_mut());
}

/// Runs the body of an exported function, and lets no panic out.
pub fn call<R: Returned>(name: &str, status: StatusOut, body: impl FnOnce() -> Result<R>) -> R::Raw {
    let outcome = tfuse::internal::without_panic(|| body().map_err(|error| error.at(name))?.into_result());
    let (raw, outcome) = match outcome.unwrap_or_else(|panic| Err(Error::from(panic))) {
        Ok(raw) => (raw, Status::default()),
        Err(error) => (R::FAILED, Status::new(error.code as i32, &error.message)),
    };
    // SAFETY: only C makes one that is not null, and it is then a live status.
    if let Some(status) = unsafe { status.0.as_mut() } {
        *status = outcome;
    }
    raw
}
