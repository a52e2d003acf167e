//! Choosing among overlapping boxes.

mod combined;
mod introsort;
mod suppress;

pub use combined::CombinedSuppression;
pub use suppress::{Overlap, Suppression};

use tfuse_tensor::{DType, Result, Tensor, ensure};

/// Intersection over union. A box is two opposite corners, `[y, x, y, x]`.
fn iou(a: [f32; 4], b: [f32; 4]) -> f32 {
    let ordered = |[y0, x0, y1, x1]: [f32; 4]| [lesser(y0, y1), lesser(x0, x1), greater(y0, y1), greater(x0, x1)];
    let area = |[top, left, bottom, right]: [f32; 4]| (bottom - top) * (right - left);
    let (a, b) = (ordered(a), ordered(b));
    if area(a) <= 0.0 || area(b) <= 0.0 {
        return 0.0;
    }
    let shared = |axis: usize| greater(lesser(a[axis + 2], b[axis + 2]) - greater(a[axis], b[axis]), 0.0);
    let intersection = shared(0) * shared(1);
    intersection / (area(a) + area(b) - intersection)
}

/// With a NaN on either side, it is the first, as in C++.
fn lesser(a: f32, b: f32) -> f32 {
    if b < a { b } else { a }
}

/// As [`lesser`].
fn greater(a: f32, b: f32) -> f32 {
    if a < b { b } else { a }
}

fn scalar(tensor: &Tensor, name: &str) -> Result<f32> {
    crate::indexing::sizes::<0>(tensor, name)?;
    tfuse_eval::cast(tensor, DType::F32)?.item().copied()
}

fn iou_threshold(tensor: &Tensor) -> Result<f32> {
    let threshold = scalar(tensor, "the IoU threshold")?;
    ensure!((0.0..=1.0).contains(&threshold), "the IoU threshold must be from 0 to 1, not {threshold}");
    Ok(threshold)
}
