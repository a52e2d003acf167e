//! Tensors in files: JSON, `.npy` and `.npz`.

pub mod json;
pub mod npy;
pub mod npz;
pub mod output;

pub use output::{OutputFile, OutputFolder};
use std::path::Path;

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Json,
    Npy,
    Npz,
}

impl Format {
    pub fn of(path: &Path) -> Option<Self> {
        match tfuse_format::extension(path).as_str() {
            "json" => Some(Self::Json),
            "npy" => Some(Self::Npy),
            "npz" => Some(Self::Npz),
            _ => None,
        }
    }
}
