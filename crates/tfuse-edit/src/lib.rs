//! Internal to tfuse: finding nodes in TensorFlow's graphs, and editing, freezing, splitting and quantising them.
//!
//! A [`Document`] is a model's file, held so that it can be written again with all that it had. Attributes and keys
//! change in place. Whatever cuts the graph starts from its [`Flat`] form, which has no calls and no checkpoint.

mod attributes;
mod body;
mod check;
mod document;
mod flat;
mod nodes;
mod output;
mod pattern;
pub mod quantize;
mod renaming;
mod setting;
mod signatures;
mod split;

pub use check::Faults;
pub use document::Document;
pub use flat::{Flat, Keep, Probe};
pub use output::Destination;
pub use pattern::{Match, Pattern, SyntaxError};
pub use renaming::Key;
pub use split::{Manifest, Partition};
