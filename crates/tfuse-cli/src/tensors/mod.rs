//! Tensors in files: JSON, `.npy` and `.npz`.

pub mod element;
pub mod json;
pub mod npy;
pub mod npz;
mod output;

pub use output::{OutputFile, OutputFolder};
use std::path::Path;

/// NumPy's own limit.
const MAX_RANK: usize = 64;

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Json,
    Npy,
    Npz,
}

impl Format {
    pub fn of(path: &Path) -> Option<Self> {
        match path.extension()?.to_str()?.to_ascii_lowercase().as_str() {
            "json" => Some(Self::Json),
            "npy" => Some(Self::Npy),
            "npz" => Some(Self::Npz),
            _ => None,
        }
    }
}

/// A position in a tensor, for an error: `at [2][0]: `. A scalar has none.
fn at(index: &[usize]) -> String {
    let brackets: String = index.iter().map(|i| format!("[{i}]")).collect();
    if index.is_empty() { brackets } else { format!("at {brackets}: ") }
}
