//! Resizing by weighted sums of nearby pixels, one axis after the other. Results are float32.
//!
//! A product with a dense matrix of weights would do far more work, and would spread a NaN over a whole image.

use super::filters::{Filter, cubic};
use super::{new_size, source_dimensions};
use crate::{arguments, zeroed};
use serde::{Deserialize, Serialize};
use tfuse_eval::{Meter, cast};
use tfuse_ir::HostOp;
use tfuse_tensor::{Budget, DType, Result, Tensor, bail, ensure};

/// How the pixels of the result lie over those of the input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Grid {
    /// The first pixels coincide.
    Origin,
    /// The first pixels coincide, and so do the last.
    Corners,
    /// The outer edges coincide.
    HalfPixel,
}

impl Grid {
    /// The input's pixels for each of the result's.
    fn scale(self, from: usize, to: usize) -> f32 {
        let ends = usize::from(self == Self::Corners && from > 1 && to > 1);
        (from - ends) as f32 / (to - ends) as f32
    }
}

/// The pixels of the input that make one of the result along an axis, with their weights.
type Taps = Vec<(usize, f32)>;

/// `(images, size) -> images`.
#[derive(Debug, Serialize, Deserialize)]
pub enum Resize {
    Bicubic(Grid),
    Area(Grid),
}

#[tfuse_ir::tagged]
impl HostOp for Resize {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let [images, size] = arguments(inputs)?;
        resample(&images, &size, budget, &|_, from, to, pixel| match *self {
            Self::Bicubic(grid) => bicubic_taps(grid, from, to, pixel),
            Self::Area(grid) => area_taps(grid.scale(from, to), from, pixel),
        })
    }

    fn parallel_axes(&self, input: usize, _: usize) -> usize {
        usize::from(input == 0)
    }
}

fn bicubic_taps(grid: Grid, from: usize, to: usize, pixel: f32) -> Taps {
    /// TensorFlow looks weights up in a table with this many steps to a pixel.
    const STEPS: f32 = 1024.0;
    let (slope, shift) = if grid == Grid::HalfPixel { (-0.5, 0.5) } else { (-0.75, 0.0) };
    let position = (pixel + shift) * grid.scale(from, to) - shift;
    let fraction = ((position - position.floor()) * STEPS).round_ties_even() / STEPS;
    let tap = |offset: i64| {
        let source = position.floor() as i64 + offset;
        let nearest = source.clamp(0, from as i64 - 1);
        let counts = nearest == source || grid != Grid::HalfPixel;
        (nearest as usize, if counts { cubic(slope, (offset as f32 - fraction).abs()) } else { 0.0 })
    };
    let taps = (-1..=2).map(tap).collect();
    if grid == Grid::HalfPixel { normalised(taps) } else { taps }
}

fn area_taps(scale: f32, from: usize, pixel: f32) -> Taps {
    let (start, end) = (pixel * scale, (pixel + 1.0) * scale);
    let tap = |source: usize| {
        let covered = end.min(source as f32 + 1.0) - start.max(source as f32);
        (source.min(from - 1), covered / scale)
    };
    (start as usize..end.ceil() as usize).map(tap).collect()
}

/// `(images, size, scale, translation) -> images`. What lies outside the input is zero.
#[derive(Debug, Serialize, Deserialize)]
pub struct ScaleAndTranslate {
    pub filter: Filter,
    /// Whether the filter widens as an image shrinks.
    pub antialias: bool,
}

#[tfuse_ir::tagged]
impl HostOp for ScaleAndTranslate {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let [images, size, scale, translation] = arguments(inputs)?;
        let (scale @ &[down, across], translation @ [_, _]) =
            (scale.as_slice::<f32>()?, translation.as_slice::<f32>()?)
        else {
            bail!("the scale and the translation must each have two elements");
        };
        ensure!(down > 0.0 && across > 0.0, "the scale {scale:?} must be positive");
        resample(&images, &size, budget, &|axis, from, _, pixel| {
            let step = 1.0 / scale[axis];
            let centre = (pixel + 0.5) * step - step * translation[axis];
            if !(0.0..=from as f32).contains(&centre) {
                return Taps::new();
            }
            let stretch = if self.antialias { step.max(1.0) } else { 1.0 };
            let reach = self.filter.radius() * stretch;
            let [first, last] =
                [(centre - reach - 0.5).ceil(), (centre + reach - 0.5).floor()].map(|end| (end as usize).min(from - 1));
            let weight = |source: usize| self.filter.weight(((source as f32 + 0.5 - centre) * stretch.recip()).abs());
            normalised((first..=last).map(|source| (source, weight(source))).collect())
        })
    }
}

fn normalised(mut taps: Taps) -> Taps {
    let total: f32 = taps.iter().map(|tap| tap.1).sum();
    let factor = if total.abs() >= 1000.0 * f32::MIN_POSITIVE { total.recip() } else { 0.0 };
    taps.iter_mut().for_each(|tap| tap.1 *= factor);
    taps
}

/// `taps` takes the axis, its old and new lengths, and a pixel of the result.
fn resample(
    images: &Tensor,
    size: &Tensor,
    budget: &Budget,
    taps: &dyn Fn(usize, usize, usize, f32) -> Taps,
) -> Result<Vec<Tensor>> {
    let ([batch, height, width, channels], [new_height, new_width]) = (source_dimensions(images)?, new_size(size, 1)?);
    ensure!(channels > 0, "images of shape {:?} have no channels", images.shape());
    let shape = [batch, new_height, new_width, channels];
    let mut result: Vec<f32> = zeroed(&shape, budget)?;
    if batch == 0 {
        return Ok(vec![Tensor::new(&shape, result)?]);
    }
    let (mut meter, mut bytes) = (Meter::new(budget), size_of_val(&result[..]));
    let mut along = |axis, from, to: usize| -> Result<Vec<Taps>> {
        let each = (0..to).map(|pixel| taps(axis, from, to, pixel as f32)).map(|taps| {
            bytes += size_of::<Taps>() + size_of_val(&taps[..]);
            meter.spend(32 * (taps.len() + 1)).and(budget.admit(bytes)).and(Ok(taps))
        });
        each.collect()
    };
    let (rows, columns) = (along(0, height, new_height)?, along(1, width, new_width)?);
    let work_across = channels * columns.iter().map(Vec::len).sum::<usize>();

    let images = cast(images, DType::F32)?;
    let mut blended = vec![0.0; width * channels];
    let sources = images.as_slice::<f32>()?.chunks_exact(height * blended.len());
    let lines = sources.flat_map(|image| rows.iter().map(move |taps| (image, taps)));
    for ((image, taps), line) in lines.zip(result.chunks_exact_mut(new_width * channels)) {
        meter.spend(taps.len() * blended.len() + work_across)?;
        blended.fill(0.0);
        add_weighted(&mut blended, image, taps);
        for (pixel, taps) in line.chunks_exact_mut(channels).zip(&columns) {
            add_weighted(pixel, &blended, taps);
        }
    }
    Ok(vec![Tensor::new(&shape, result)?])
}

/// `source` is made of parts as long as `sums`, which the taps number.
fn add_weighted(sums: &mut [f32], source: &[f32], taps: &Taps) {
    for &(part, weight) in taps {
        let part = &source[part * sums.len()..];
        sums.iter_mut().zip(part).for_each(|(sum, x)| *sum += x * weight);
    }
}
