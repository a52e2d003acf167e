//! Tensors as nested lists. Beyond standard JSON there are `NaN`, `Infinity` and `-Infinity`, as Python spells them.

mod read;
mod write;

pub use read::{check_syntax, excerpt, is_element, members, read};
pub use write::Document;
