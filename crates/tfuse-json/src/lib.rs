//! Internal to tfuse: tensors as JSON's nested lists.
//!
//! Beyond standard JSON there are `NaN`, `Infinity` and `-Infinity`, as Python spells them.

pub mod element;
mod read;
mod spelling;
mod syntax;
mod write;

pub use read::{Numbers, Reader, read, read_binary};
pub use syntax::{check_syntax, excerpt, is_element, members, parser};
pub use write::{Style, Writer, write_binary};

/// NumPy's own limit.
pub const MAX_RANK: usize = 64;

/// A position in a tensor, for an error: `at [2][0]: `. A scalar has none.
pub fn at(index: &[usize]) -> String {
    let brackets: String = index.iter().map(|i| format!("[{i}]")).collect();
    if index.is_empty() { brackets } else { format!("at {brackets}: ") }
}
