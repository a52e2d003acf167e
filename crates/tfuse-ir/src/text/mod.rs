//! The text form of functions.
//!
//! ```text
//! fn(%x: f32[n0, 3], %flag: bool[]) defines n0 {
//!   %a = Transpose([1, 0]) %x : f32[3, n0] from [("node", "Transpose"), ("caller", "PartitionedCall")]
//!   %b = Case %flag fn() {
//!     return %a
//!   } fn() {
//!     %c = Const(f32, [1, 2], [0.5, NaN]) : f32[1, 2]
//!     return %c
//!   } : f32[n1, n2] defines n1, n2
//!   return %b
//! }
//! ```
//!
//! An op is written in RON, by its serde form. `f32[*]` has no known rank, and `variant[]<?, 3>` says what a list
//! holds. Origins, types that can be inferred, and `defines` (but for a `Measure`) may be left out. `//` starts a
//! comment. The alternate format, `{:#}`, cuts long literals short, and so does not parse.

mod cursor;
mod parse;
mod print;
#[cfg(test)]
mod tests;

pub use parse::{parse, parse_with_offset};

fn notation() -> ron::Options {
    ron::Options::default().with_default_extension(ron::extensions::Extensions::UNWRAP_VARIANT_NEWTYPES)
}
