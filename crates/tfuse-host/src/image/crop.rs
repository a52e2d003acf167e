//! Cutting boxes out of images.

use super::{Interpolation, new_size, source_dimensions};
use crate::indexing::sizes;
use crate::{arguments, zeroed};
use itertools::{Itertools, iproduct, izip};
use serde::{Deserialize, Serialize};
use tfuse_eval::{Meter, cast};
use tfuse_ir::HostOp;
use tfuse_tensor::{Budget, DType, Result, Tensor, ensure, unsupported};

/// `(images, boxes, the image of each box, size) -> crops`, as float32.
#[derive(Debug, Serialize, Deserialize)]
pub struct CropAndResize {
    pub interpolation: Interpolation,
    /// What lies outside an image.
    pub outside: f32,
}

/// A place between two pixels along an axis.
#[derive(Clone, Copy)]
struct Between {
    before: usize,
    after: usize,
    fraction: f32,
}

impl CropAndResize {
    /// Where each of `to` samples from `start` to `end` lies among `from` pixels, if it does.
    fn samples(&self, start: f32, end: f32, from: usize, to: usize) -> impl Iterator<Item = Option<Between>> {
        let last = (from - 1) as f32;
        let step = (end - start) * last / (to - 1) as f32;
        (0..to).map(move |sample| {
            let position = if to > 1 { start * last + sample as f32 * step } else { 0.5 * (start + end) * last };
            let place = if self.interpolation == Interpolation::Nearest { position.round() } else { position };
            let [before, after] = [place, place.ceil()].map(|pixel| (pixel as usize).min(from - 1));
            (0.0..=last).contains(&position).then_some(Between { before, after, fraction: place.fract() })
        })
    }
}

#[tfuse_ir::tagged]
impl HostOp for CropAndResize {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let [images, boxes, owners, size] = arguments(inputs)?;
        let ([batch, height, width, channels], [rows, columns]) = (source_dimensions(&images)?, new_size(&size, 1)?);
        let [count] = sizes(&owners, "the boxes' image indices")?;
        ensure!(boxes.shape() == [count, 4], "expected {count} boxes, not a tensor of shape {:?}", boxes.shape());
        let (boxes, owners) = (boxes.as_slice::<f32>()?, owners.as_slice::<i32>()?);
        ensure!(boxes.iter().all(|x| x.is_finite()), "a box has a coordinate that is not finite");
        for &owner in owners {
            ensure!((0..batch as i64).contains(&owner.into()), "a box is in image {owner} of a batch of {batch}");
        }
        let shape = [count, rows, columns, channels];
        let mut crops: Vec<f32> = zeroed(&shape, budget)?;
        let images = cast(&images, DType::F32)?;
        let (images, mut meter) = (images.as_slice::<f32>()?, Meter::new(budget));
        let each_crop = crops.chunks_exact_mut((rows * columns * channels).max(1));
        for (crop, &[top, left, bottom, right], &owner) in izip!(each_crop, boxes.as_chunks().0, owners) {
            meter.spend(4 * crop.len())?;
            budget.admit(columns * size_of::<Option<Between>>())?;
            let at = |y: usize, x: usize| &images[((owner as usize * height + y) * width + x) * channels..][..channels];
            let across = self.samples(left, right, width, columns).collect_vec();
            let places = iproduct!(self.samples(top, bottom, height, rows), &across);
            for (pixel, (y, &x)) in crop.chunks_exact_mut(channels).zip(places) {
                match y.zip(x) {
                    None => pixel.fill(self.outside),
                    Some((y, x)) if self.interpolation == Interpolation::Nearest => {
                        pixel.copy_from_slice(at(y.before, x.before));
                    }
                    Some((y, x)) => {
                        let line = |y| izip!(at(y, x.before), at(y, x.after)).map(|(a, b)| a + (b - a) * x.fraction);
                        for (result, upper, lower) in izip!(pixel, line(y.before), line(y.after)) {
                            *result = upper + (lower - upper) * y.fraction;
                        }
                    }
                }
            }
        }
        Ok(vec![Tensor::new(&shape, crops)?])
    }
}

/// `(images, size, offsets) -> one window from each image`.
#[derive(Debug, Serialize, Deserialize)]
pub struct Glimpse {
    /// Whether offsets are fractions of the image.
    pub normalised: bool,
    /// Whether offsets count from the middle of the image.
    pub centred: bool,
    /// Whether an offset always gives the middle of the window. If not, it does only when normalised and centred.
    pub always_middle: bool,
    /// Whether TensorFlow puts unseeded noise, rather than zeros, outside the image.
    pub noisy: bool,
}

impl Glimpse {
    fn start(&self, offset: f32, whole: usize, window: usize) -> i64 {
        let (whole, window) = (whole as f32, window as f32);
        let is_middle = self.always_middle || (self.normalised && self.centred);
        let mut start = if self.normalised { offset * whole } else { offset };
        if self.centred {
            start = if is_middle { start / 2.0 } else { start } + whole / 2.0;
        }
        i64::from(if is_middle { start - window / 2.0 } else { start } as i32)
    }
}

#[tfuse_ir::tagged]
impl HostOp for Glimpse {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let [images, size, offsets] = arguments(inputs)?;
        let ([batch, height, width, channels], [rows, columns]) = (source_dimensions(&images)?, new_size(&size, 0)?);
        ensure!(offsets.shape() == [batch, 2], "{batch} images cannot have offsets of shape {:?}", offsets.shape());
        let shape = [batch, rows, columns, channels];
        let mut result: Vec<f32> = zeroed(&shape, budget)?;
        let images = images.as_slice::<f32>()?;
        let windows = result.chunks_exact_mut((rows * columns * channels).max(1));
        for (image, window, &[y, x]) in izip!(0.., windows, offsets.as_slice::<f32>()?.as_chunks().0) {
            let (top, left) = (self.start(y, height, rows), self.start(x, width, columns));
            let places = iproduct!(top..top + rows as i64, left..left + columns as i64);
            for (pixel, (y, x)) in window.chunks_exact_mut(channels).zip(places) {
                if (0..height as i64).contains(&y) && (0..width as i64).contains(&x) {
                    let first = ((image * height + y as usize) * width + x as usize) * channels;
                    pixel.copy_from_slice(&images[first..][..channels]);
                } else if self.noisy {
                    unsupported!("glimpse {image} reaches outside its image, which needs the noise 'zero'");
                }
            }
        }
        Ok(vec![Tensor::new(&shape, result)?])
    }
}
