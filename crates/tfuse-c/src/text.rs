//! Text that C can borrow.

use std::ffi::c_char;
use std::fmt;
use std::ops::Deref;

/// A string that is stored with a NUL after it.
#[derive(Clone)]
pub struct Text(Box<str>);

impl Text {
    pub fn new(text: &str) -> Self {
        Self([text, "\0"].concat().into())
    }

    pub fn as_ptr(&self) -> *const c_char {
        self.0.as_ptr().cast()
    }
}

impl Deref for Text {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0[..self.0.len() - 1]
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self)
    }
}
