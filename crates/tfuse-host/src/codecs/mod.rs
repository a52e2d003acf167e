//! Image and audio files.

mod bmp;
mod decode;
mod gif;
mod jpeg;
mod png;
mod wav;

pub use decode::{DecodeImage, Reader};
pub use jpeg::{EncodeJpeg, JpegOptions, JpegShape};
pub use png::EncodePng;
pub use wav::{DecodeWav, EncodeWav};

use std::fmt::Display;
use tfuse_tensor::{Bytes, Error, Result, Tensor};

fn contents(file: &Tensor) -> Result<&[u8]> {
    crate::indexing::sizes::<0>(file, "the contents")?;
    Ok(file.item::<Bytes>()?)
}

/// Turns a library's error into ours.
fn invalid<E: Display>(format: &str) -> impl Fn(E) -> Error {
    move |error| Error::invalid(format_args!("invalid {format}: {error}"))
}
