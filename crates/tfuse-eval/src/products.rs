//! Matrix products and convolutions. The innermost loops run along rows, and sum in [`Number::Wide`].

use crate::cast::{cast_within, common_dtype, to_carrier};
use crate::layout::{Runs, broadcast_shape, transpose, with_capacity};
use crate::windows::Sweep;
use crate::{Meter, Number};
use itertools::izip;
use tfuse_tensor::{Budget, DType, Result, Tensor, bail, dispatch, ensure};

/// `([.., m, k], [.., k, n])`. The leading axes broadcast.
pub fn matmul(a: Tensor, b: Tensor, budget: &Budget) -> Result<Tensor> {
    let (mut shape, m, n) = match (a.shape(), b.shape()) {
        ([left @ .., m, k], [right @ .., depth, n]) if k == depth => (broadcast_shape(&[left, right])?, *m, *n),
        (left, right) => bail!("cannot multiply matrices of shapes {left:?} and {right:?}"),
    };
    shape.extend([m, n]);
    let b = if (a.dtype(), b.dtype()) == (DType::F32, DType::I8) { cast_within(b, DType::F32, budget)? } else { b };
    sum_of_products(
        result_dtype(&a, &b)?,
        [a, b],
        &shape,
        budget,
        &|a, b| dispatch!([I32, I64, U64, F32, F64, C128], a.dtype(), T => multiply::<T>(a, b, &shape, budget)),
    )
}

/// A convolution, or its gradient with respect to its input if the sweep is transposed.
pub(crate) fn conv(x: Tensor, filter: Tensor, groups: usize, sweep: &Sweep, budget: &Budget) -> Result<Tensor> {
    let mismatch = || format!("a filter of shape {:?} does not fit an input of shape {:?}", filter.shape(), x.shape());
    let [window @ .., per_group, out] = filter.shape() else { bail!("{}", mismatch()) };
    let (per_group, out) = (*per_group, *out);
    let into = per_group.saturating_mul(groups);
    let (reads, writes) = if sweep.transposed { (out, into) } else { (into, out) };
    let fits = window.iter().copied().eq(sweep.window()) && x.shape().last() == Some(&reads);
    ensure!(fits && groups > 0 && out.is_multiple_of(groups), "{}", mismatch());
    let (places, shape) = (window.iter().product(), sweep.result_shape(writes));
    let dtype = if sweep.transposed { common_dtype(&x, &filter) } else { result_dtype(&x, &filter) }?;
    sum_of_products(dtype, [x, filter], &shape, budget, &|x, filter| {
        // Either way, the axes become [place, channel read within the group, group, channel written within it].
        let order = if sweep.transposed { [0, 3, 2, 1] } else { [0, 1, 2, 3] };
        let filter = transpose(&filter.part(0, &[places, per_group, groups, out / groups])?, &order, budget)?;
        dispatch!([I32, I64, U64, F32, F64, C128], x.dtype(), T => convolve::<T>(x, &filter, sweep, &shape, budget))
    })
}

fn result_dtype(a: &Tensor, b: &Tensor) -> Result<DType> {
    let are_codes = matches!((a.dtype(), b.dtype()), (DType::U8 | DType::I8, DType::I8));
    if are_codes { Ok(DType::F32) } else { common_dtype(a, b) }
}

/// Hands `compute` widened operands, unless there is nothing to sum.
fn sum_of_products(
    dtype: DType,
    [a, b]: [Tensor; 2],
    shape: &[usize],
    budget: &Budget,
    compute: &dyn Fn(&Tensor, &Tensor) -> Result<Tensor>,
) -> Result<Tensor> {
    if budget.admit_tensor(dtype, shape)? == 0 || a.is_empty() || b.is_empty() {
        return Tensor::zeros(dtype, shape);
    }
    let (a, b) = (to_carrier(a, budget)?, to_carrier(b, budget)?);
    budget.admit_tensor(a.dtype(), shape)?;
    cast_within(compute(&a, &b)?, dtype, budget)
}

/// `sums += factor * row`, for as long as `sums` is.
#[inline]
fn add_scaled<T: Number>(sums: &mut [T::Wide], factor: T, row: &[T]) {
    let factor = factor.widen();
    for (sum, x) in sums.iter_mut().zip(row) {
        *sum = sum.plus(factor.times(x.widen()));
    }
}

fn multiply<T: Number>(a: &Tensor, b: &Tensor, shape: &[usize], budget: &Budget) -> Result<Tensor> {
    /// This many rows of the result share each row of `b` while it is in the cache.
    const ROWS: usize = 8;
    let (batch, depth) = (&shape[..shape.len() - 2], a.shape()[a.rank() - 1]);
    let (m, n) = (shape[batch.len()], shape[batch.len() + 1]);
    let runs = Runs::broadcast(batch, [&a.shape()[..a.rank() - 2], &b.shape()[..b.rank() - 2]]);
    let (length, [a_step, b_step]) = (runs.length, runs.steps.map(|step| step as usize));
    let (a, b) = (a.as_slice::<T>()?, b.as_slice::<T>()?);
    let (mut result, mut sums) = (with_capacity(shape.iter().product())?, with_capacity(ROWS.min(m) * n)?);
    let mut meter = Meter::new(budget);
    for (i, j) in runs.flat_map(|[i, j]| (0..length).map(move |at| (i + at * a_step, j + at * b_step))) {
        let (a, b) = (&a[i * m * depth..][..m * depth], &b[j * depth * n..][..depth * n]);
        for rows in a.chunks(ROWS * depth) {
            let height = rows.len() / depth;
            sums.resize(height * n, Number::ZERO);
            for k in 0..depth {
                for row in 0..height {
                    add_scaled(&mut sums[row * n..][..n], rows[row * depth + k], &b[k * n..]);
                }
                meter.spend(sums.len())?;
            }
            result.extend(sums.drain(..).map(T::narrow));
        }
    }
    Tensor::new(shape, result)
}

fn convolve<T: Number>(x: &Tensor, filter: &Tensor, sweep: &Sweep, shape: &[usize], budget: &Budget) -> Result<Tensor> {
    let [depth, groups, width] = [1, 2, 3].map(|axis| filter.shape()[axis]);
    let (reads, writes) = (groups * depth, groups * width);
    let (x, filter) = (x.as_slice::<T>()?, filter.as_slice::<T>()?);
    let (mut result, mut sums) = (with_capacity(shape.iter().product())?, with_capacity::<T::Wide>(writes)?);
    let mut meter = Meter::new(budget);
    sweep.for_each(&mut |taps| {
        sums.resize(writes, Number::ZERO);
        for tap in taps {
            let (pixel, weights) = (&x[tap.pixel * reads..], &filter[tap.place * depth * writes..]);
            if depth == 1 && width == 1 {
                izip!(&mut sums, pixel, weights).for_each(|(sum, x, w)| *sum = sum.plus(x.widen().times(w.widen())));
            } else {
                for k in 0..depth {
                    for group in 0..groups {
                        let row = &weights[k * writes + group * width..];
                        add_scaled(&mut sums[group * width..][..width], pixel[group * depth + k], row);
                    }
                }
            }
            meter.spend(depth * writes)?;
        }
        result.extend(sums.drain(..).map(T::narrow));
        meter.spend(writes)
    })?;
    Tensor::new(shape, result)
}
