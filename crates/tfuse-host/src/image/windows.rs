//! Maxima over sliding windows that a plain pooling cannot give.

use crate::indexing::sizes;
use crate::{arguments, zeroed};
use itertools::{iproduct, izip};
use serde::{Deserialize, Serialize};
use tfuse_eval::{Meter, Number, Real};
use tfuse_ir::HostOp;
use tfuse_tensor::{Budget, DType, Result, Tensor, bail, dispatch, ensure};

/// How a window moves along an axis. The padding before the axis and the number of outputs come in a *layout* tensor:
/// `[top, rows, left, columns]`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Slide {
    pub size: usize,
    pub stride: usize,
    pub dilation: usize,
}

impl Slide {
    /// The taps of one window that fall inside an axis, each with its position there.
    fn taps(self, output: usize, before: usize, length: usize) -> impl Iterator<Item = (usize, usize)> + Clone {
        let start = output * self.stride;
        let first = before.saturating_sub(start).div_ceil(self.dilation);
        let end = (before + length).saturating_sub(start).div_ceil(self.dilation).min(self.size);
        (first..end).map(move |tap| (tap, start + tap * self.dilation - before))
    }
}

struct Windows {
    slides: [Slide; 2],
    before: [usize; 2],
    input: [usize; 4],
    output: [usize; 4],
}

impl Windows {
    fn new(slides: [Slide; 2], images: &Tensor, layout: &Tensor, budget: &Budget) -> Result<Self> {
        let input @ [batch, _, _, channels] = sizes(images, "the images")?;
        let &[top @ (0..), rows @ (0..), left @ (0..), columns @ (0..)] = layout.as_slice::<i64>()? else {
            bail!("{layout:?} is not a layout of windows");
        };
        let output = [batch, rows as usize, columns as usize, channels];
        budget.admit_tensor(images.dtype(), &output)?;
        Ok(Self { slides, before: [top as usize, left as usize], input, output })
    }

    /// Visits each tap of each window, with the positions of the first channel in the output, the input and a filter.
    fn for_each(&self, budget: &Budget, visit: &mut dyn FnMut(usize, usize, usize)) -> Result<()> {
        let ([batch, height, width, channels], [_, rows, columns, _]) = (self.input, self.output);
        let ([down, across], mut meter) = (self.slides, Meter::new(budget));
        let outputs = iproduct!(0..batch, 0..rows, 0..columns).take(self.output.iter().product());
        for (output, (image, row, column)) in outputs.enumerate() {
            let taps = iproduct!(down.taps(row, self.before[0], height), across.taps(column, self.before[1], width));
            for ((tap_y, y), (tap_x, x)) in taps {
                meter.spend(channels)?;
                let (input, tap) = ((image * height + y) * width + x, tap_y * across.size + tap_x);
                visit(output * channels, input * channels, tap * channels);
            }
        }
        Ok(())
    }
}

/// `(images, filter, layout) -> images`: the highest sum of a pixel and its place in the filter.
#[derive(Debug, Serialize, Deserialize)]
pub struct Dilate(pub [Slide; 2]);

#[tfuse_ir::tagged]
impl HostOp for Dilate {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let [images, filter, layout] = arguments(inputs)?;
        let windows = Windows::new(self.0, &images, &layout, budget)?;
        let channels = windows.input[3];
        let expected = [self.0[0].size, self.0[1].size, channels];
        ensure!(filter.shape() == expected, "expected a filter of shape {expected:?}, not {:?}", filter.shape());
        dispatch!(reals, images.dtype(), T => {
            let mut result = Tensor::full(&windows.output, T::LOWEST)?;
            let (best, images, filter) = (result.as_slice_mut::<T>()?, images.as_slice::<T>()?, filter.as_slice()?);
            windows.for_each(budget, &mut |output, input, tap| {
                for (best, x, &raise) in izip!(&mut best[output..][..channels], &images[input..], &filter[tap..]) {
                    *best = if x.plus(raise) > *best { x.plus(raise) } else { *best };
                }
            })?;
            Ok(vec![result])
        })
    }
}

/// `(images, layout) -> (maxima, the flat position of the first of each)`.
#[derive(Debug, Serialize, Deserialize)]
pub struct MaxPoolWithPositions {
    pub slides: [Slide; 2],
    /// Whether positions count from the start of the batch, rather than of each image.
    pub across_batch: bool,
    pub dtype: DType,
}

#[tfuse_ir::tagged]
impl HostOp for MaxPoolWithPositions {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let [images, layout] = arguments(inputs)?;
        let windows = Windows::new(self.slides, &images, &layout, budget)?;
        let [_, height, width, channels] = windows.input;
        let mut positions: Vec<i64> = zeroed(&windows.output, budget)?;
        positions.fill(-1);
        let mut maxima = Tensor::zeros(images.dtype(), &windows.output)?;
        dispatch!(reals, images.dtype(), T => {
            let (best, images) = (maxima.as_slice_mut::<T>()?, images.as_slice::<T>()?);
            windows.for_each(budget, &mut |output, input, _| {
                let pixel = images[input..][..channels].iter().zip(input as i64..);
                for ((&x, at), best, position) in izip!(pixel, &mut best[output..], &mut positions[output..]) {
                    if *position < 0 || x > *best {
                        (*best, *position) = (x, at);
                    }
                }
            })?
        });
        let period = if self.across_batch { i64::MAX } else { (height * width * channels).max(1) as i64 };
        let positions = positions.into_iter().map(|position| position % period);
        Ok(vec![maxima, Tensor::from_integers(self.dtype, &windows.output, positions)?])
    }
}
