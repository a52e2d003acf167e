//! Projective transforms.

use super::{Interpolation, new_size};
use crate::arguments;
use crate::indexing::sizes;
use itertools::iproduct;
use serde::{Deserialize, Serialize};
use tfuse_eval::{Meter, Number};
use tfuse_ir::HostOp;
use tfuse_tensor::{Budget, Result, Tensor, dispatch, ensure};

/// What lies outside an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Fill {
    Constant,
    Reflect,
    Wrap,
    Nearest,
}

impl Fill {
    /// Brings a coordinate into an axis of the given length.
    fn fold(self, x: f32, length: usize) -> f32 {
        let (length, last) = (length as f32, length as f32 - 1.0);
        let folded = match self {
            Self::Constant => return x,
            Self::Reflect if x < 0.0 => {
                let x = x + 2.0 * length * (-x / (2.0 * length)).trunc();
                if x < -length { x + 2.0 * length } else { -x - 1.0 }
            }
            Self::Reflect if x > last => {
                let x = x - 2.0 * length * (x / (2.0 * length)).trunc();
                if x >= length { 2.0 * length - x - 1.0 } else { x }
            }
            Self::Wrap if x < 0.0 => x + length * ((-x / last).trunc() + 1.0),
            Self::Wrap if x > last => x - length * (x / last).trunc(),
            _ => x,
        };
        folded.clamp(0.0, last.max(0.0))
    }
}

/// `(images, transforms, size, fill value) -> images`. A transform takes a pixel of the result to one of the input.
#[derive(Debug, Serialize, Deserialize)]
pub struct Project {
    pub interpolation: Interpolation,
    pub fill: Fill,
}

#[tfuse_ir::tagged]
impl HostOp for Project {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let [images, transforms, size, filler] = arguments(inputs)?;
        let [batch, height, width, channels] = sizes(&images, "the images")?;
        let fits = transforms.shape() == [batch, 8] || transforms.shape() == [1, 8];
        ensure!(fits, "{batch} images cannot have transforms of shape {:?}", transforms.shape());
        sizes::<0>(&filler, "the fill value")?;
        let ([rows, columns], filler) = (new_size(&size, 1)?, f64::from(*filler.item::<f32>()?));
        let shape = [batch, rows, columns, channels];
        budget.admit_tensor(images.dtype(), &shape)?;
        let transforms = transforms.as_slice::<f32>()?.as_chunks().0;
        let mut sources = iproduct!(0..batch, 0..rows, 0..columns).map(|(image, y, x)| {
            let place = self.source(&transforms[image % transforms.len()], y as f32, x as f32, height, width);
            place.map(|[y, x]| Source { image, y, x })
        });
        let mut result = Tensor::zeros(images.dtype(), &shape)?;
        dispatch!([U8, I32, I64, F16, BF16, F32, F64], images.dtype(), T => {
            self.sample::<T>(&images, &mut sources, T::from_f64(filler), result.as_slice_mut()?, budget)?
        });
        Ok(vec![result])
    }
}

struct Source {
    image: usize,
    y: f32,
    x: f32,
}

impl Project {
    /// Nothing, for a point at infinity.
    fn source(&self, transform: &[f32; 8], y: f32, x: f32, height: usize, width: usize) -> Option<[f32; 2]> {
        let divisor = transform[6] * x + transform[7] * y + 1.0;
        let along = |row: &[f32], length| self.fill.fold((row[0] * x + row[1] * y + row[2]) / divisor, length);
        (divisor != 0.0).then(|| [along(&transform[3..], height), along(transform, width)])
    }

    fn sample<T: Number>(
        &self,
        images: &Tensor,
        sources: &mut dyn Iterator<Item = Option<Source>>,
        filler: T,
        result: &mut [T],
        budget: &Budget,
    ) -> Result<()> {
        let [_, height, width, channels] = sizes(images, "the images")?;
        let (images, mut meter) = (images.as_slice::<T>()?, Meter::new(budget));
        for (pixel, source) in result.chunks_exact_mut(channels.max(1)).zip(sources) {
            meter.spend(16 + 4 * channels)?;
            pixel.fill(filler);
            let Some(Source { image, y, x }) = source else { continue };
            let at = |y: f32, x: f32| {
                let inside = y >= 0.0 && x >= 0.0 && (y as usize) < height && (x as usize) < width;
                inside.then(|| &images[((image * height + y as usize) * width + x as usize) * channels..][..channels])
            };
            if self.interpolation == Interpolation::Nearest {
                at(y.round(), x.round()).inspect(|nearest| pixel.copy_from_slice(nearest));
                continue;
            }
            let (top, left) = (y.floor(), x.floor());
            let (bottom, right) = (top + 1.0, left + 1.0);
            let corners = [at(top, left), at(top, right), at(bottom, left), at(bottom, right)];
            for (channel, result) in pixel.iter_mut().enumerate() {
                let [a, b, c, d] = corners.map(|corner| corner.map_or(filler, |pixel| pixel[channel]).as_f64() as f32);
                let (upper, lower) = ((right - x) * a + (x - left) * b, (right - x) * c + (x - left) * d);
                *result = T::from_f64(((bottom - y) * upper + (y - top) * lower).into());
            }
        }
        Ok(())
    }
}
