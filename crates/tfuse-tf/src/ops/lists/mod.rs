//! Lists of tensors. No op here is ever lowered late, since a late node forgets what a list's type says.

mod build;
mod facts;
mod tensor_list;

pub use build::*;
