//! Symmetric int8 weights, with a scale for each channel.

use anyhow::{Result, ensure};
use itertools::{Itertools, izip};
use tfuse_tensor::Tensor;

const HIGHEST: f32 = 127.0;

/// `codes * scales` stands for the floats.
#[derive(Clone)]
pub struct Weights {
    pub codes: Tensor,
    /// Of the same rank, with size 1 on all but the channels' axes. All are positive.
    pub scales: Tensor,
    /// The root mean square of the error, over that of the floats.
    pub error: f64,
}

impl Weights {
    /// For finite float32 weights.
    pub fn new(floats: &Tensor, channel_axes: &[usize]) -> Result<Self> {
        Self::paired(floats, channel_axes, None)
    }

    /// Also keeps the sum of each pair of neighbours along one more axis within 128. Processors with no dot product
    /// add such pairs of products in 16 bits.
    pub fn paired(floats: &Tensor, channel_axes: &[usize], pair_axis: Option<usize>) -> Result<Self> {
        let (shape, values) = (floats.shape(), floats.as_slice::<f32>()?);
        ensure!(!values.is_empty() && !shape.is_empty(), "there are no weights");
        ensure!(values.iter().all(|value| value.is_finite()), "a weight is not finite");
        let channels = Channels::new(shape, channel_axes);
        let mut peaks = vec![0f32; channels.shape.iter().product()];
        channels.visit(|at, channel| peaks[channel] = peaks[channel].max(values[at].abs()));
        if let Some(axis) = pair_axis {
            let (size, stride) = (shape[axis], shape[axis + 1..].iter().product::<usize>());
            channels.visit(|at, channel| {
                if at / stride % size % 2 == 1 {
                    peaks[channel] = peaks[channel].max((values[at] + values[at - stride]).abs().min(f32::MAX));
                }
            });
        }
        // A denormal scale would be flushed to zero.
        let scales = peaks.iter().map(|peak| (peak / HIGHEST).max(f32::MIN_POSITIVE)).collect_vec();
        let (mut codes, mut wrong, mut whole) = (vec![0; values.len()], 0.0, 0.0);
        channels.visit(|at, channel| {
            let (value, scale) = (values[at], scales[channel]);
            codes[at] = (value / scale + 0.5f32.copysign(value)) as i8;
            wrong += f64::from(f32::from(codes[at]) * scale - value).powi(2);
            whole += f64::from(value).powi(2);
        });
        // A channel of zeros takes the others' scale, so that a bias can be counted in its steps too.
        let largest = scales.iter().copied().fold(0.0, f32::max);
        let scales = izip!(peaks, scales).map(|(peak, scale)| if peak == 0.0 { largest } else { scale }).collect();
        let error = if wrong == 0.0 { 0.0 } else { (wrong / whole).sqrt() };
        Ok(Self { codes: Tensor::new(shape, codes)?, scales: Tensor::new(&channels.shape, scales)?, error })
    }
}

/// Which channel each element of a tensor is in.
struct Channels<'a> {
    whole: &'a [usize],
    shape: Vec<usize>,
}

impl<'a> Channels<'a> {
    fn new(whole: &'a [usize], axes: &[usize]) -> Self {
        Self {
            whole,
            shape: izip!(0.., whole).map(|(axis, &size)| if axes.contains(&axis) { size } else { 1 }).collect(),
        }
    }

    fn visit(&self, mut visit: impl FnMut(usize, usize)) {
        let last = self.whole.len() - 1;
        let (width, step) = (self.whole[last], usize::from(self.shape[last] > 1));
        for row in 0..self.whole[..last].iter().product() {
            let (mut rest, mut first, mut stride) = (row, 0, self.shape[last]);
            for (&size, &own) in izip!(&self.whole[..last], &self.shape[..last]).rev() {
                (rest, first, stride) = (rest / size, first + rest % size % own * stride, stride * own);
            }
            (0..width).for_each(|column| visit(row * width + column, first + column * step));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_channel_has_its_own_scale() {
        let floats = Tensor::new(&[2, 3], vec![1.27f32, -254.0, 0.0, -0.5, 101.0, 0.0]).unwrap();
        let by_column = Weights::new(&floats, &[1]).unwrap();
        assert_eq!(by_column.codes.as_slice::<i8>().unwrap(), [127, -127, 0, -50, 51, 0]);
        assert_eq!(by_column.scales, Tensor::new(&[1, 3], vec![0.01f32, 2.0, 2.0]).unwrap());
        let by_row = Weights::new(&floats, &[0]).unwrap();
        assert_eq!(by_row.codes.as_slice::<i8>().unwrap(), [1, -127, 0, -1, 127, 0]);
        assert_eq!(by_row.scales.shape(), [2, 1]);
    }

    #[test]
    fn pairs_stay_within_128() {
        let mut rng = fastrand::Rng::with_seed(0);
        for _ in 0..200 {
            let (depth, columns) = (rng.usize(1..9), rng.usize(1..5));
            let values = (0..3 * depth * columns).map(|_| rng.i8(-4..5).into()).collect::<Vec<f32>>();
            let floats = Tensor::new(&[3, depth, columns], values).unwrap();
            let Weights { codes, error, .. } = Weights::paired(&floats, &[2], Some(1)).unwrap();
            for rows in codes.as_slice::<i8>().unwrap().chunks(depth * columns).flat_map(|it| it.chunks(2 * columns)) {
                assert!(izip!(rows, &rows[columns..]).all(|(&a, &b)| (i32::from(a) + i32::from(b)).abs() <= 128));
            }
            assert!(error < 0.02, "{error}");
        }
    }
}
