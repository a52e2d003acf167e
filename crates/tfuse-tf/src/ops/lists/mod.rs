//! Lists of tensors. No op here is ever lowered late, since a late node forgets what a list's type says.

mod build;
mod facts;
mod stored;
mod tensor_list;
mod tensor_map;

pub use build::*;
pub use stored::constant_from_proto;
