//! Ops on images of shape `[batch, height, width, channels]`.

mod crop;
mod draw;
mod filters;
mod project;
mod resample;
mod windows;

pub use crop::{CropAndResize, Glimpse};
pub use draw::DrawBoxes;
pub use filters::Filter;
pub use project::{Fill, Project};
pub use resample::{Grid, Resize, ScaleAndTranslate};
pub use windows::{Dilate, MaxPoolWithPositions, Slide};

use serde::{Deserialize, Serialize};
use tfuse_tensor::{Result, Tensor, bail, ensure};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Interpolation {
    Nearest,
    Bilinear,
}

/// A height and a width, each of them `least` or more.
fn new_size(size: &Tensor, least: i32) -> Result<[usize; 2]> {
    let (&[height, width], 1) = (size.as_slice::<i32>()?, size.rank()) else {
        bail!("expected a height and a width, not a tensor of shape {:?}", size.shape());
    };
    ensure!(height.min(width) >= least, "the height and width must be at least {least}, not {height} and {width}");
    Ok([height as usize, width as usize])
}

/// The sizes of images from which pixels can be taken.
fn source_dimensions(images: &Tensor) -> Result<[usize; 4]> {
    let shape @ [_, height, width, _] = crate::indexing::sizes(images, "the images")?;
    ensure!(height > 0 && width > 0, "images of shape {shape:?} have no pixels");
    Ok(shape)
}
