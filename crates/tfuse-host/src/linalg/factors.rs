//! Factorisations whose pivots, signs and failures show in the results, and so must be TensorFlow's.

use super::{Job, Scalar};
use nalgebra::{DMatrix, DVector};
use tfuse_tensor::{Result, ensure};

/// The lower factor, from the lower triangle. `None` unless the matrix is positive definite.
pub fn cholesky<T: Scalar>(mut a: DMatrix<T>, job: &mut Job) -> Result<Option<DMatrix<T>>> {
    let size = a.nrows();
    for k in 0..size {
        job.meter.spend(k * size)?;
        for earlier in 0..k {
            let (mut column, factor) = a.columns_range_pair_mut(k, earlier);
            column.rows_range_mut(k..).axpy(-factor[k].conjugate(), &factor.rows_range(k..), T::one());
        }
        let square = a[(k, k)].real();
        if square <= 0.0 {
            return Ok(None);
        }
        a.view_range_mut(k + 1.., k).unscale_mut(square.sqrt());
        a[(k, k)] = T::from_real(square.sqrt());
    }
    a.fill_upper_triangle(T::zero(), 1);
    Ok(Some(a))
}

/// Gaussian elimination, in which the first of the largest elements of a column is its pivot.
pub struct Lu<T: Scalar> {
    /// The lower factor's diagonal of ones is left out.
    pub factors: DMatrix<T>,
    /// For each row of the factors, that of the matrix.
    pub order: Vec<usize>,
    swaps: usize,
}

impl<T: Scalar> Lu<T> {
    pub fn new(mut a: DMatrix<T>, job: &mut Job) -> Result<Self> {
        let size = a.nrows();
        // Rounding decides which pivots are zero. Up to this size TensorFlow takes these steps, so round as it does.
        const UNBLOCKED_SIZE: usize = 16;
        let is_single = job.is_single && size <= UNBLOCKED_SIZE;
        let round = |x: T| if is_single { x.to_single_precision() } else { x };
        let (mut order, mut swaps) = (Vec::from_iter(0..size), 0);
        for k in 0..size {
            job.meter.spend(size * size)?;
            let larger = |best, row| if a[(row, k)].modulus() > a[(best, k)].modulus() { row } else { best };
            let pivot_row = (k..size).fold(k, larger);
            a.swap_rows(k, pivot_row);
            order.swap(k, pivot_row);
            swaps += usize::from(pivot_row != k);
            let pivot = a[(k, k)];
            if !pivot.is_zero() {
                a.view_range_mut(k + 1.., k).apply(|x| *x = round(*x / pivot));
            }
            for later in k + 1..size {
                let (mut column, ratios) = a.columns_range_pair_mut(later, k);
                let top = column[k];
                let eliminate = |x: &mut T, ratio| *x = round(*x - round(top * ratio));
                column.rows_range_mut(k + 1..).zip_apply(&ratios.rows_range(k + 1..), eliminate);
            }
        }
        Ok(Self { factors: a, order, swaps })
    }

    /// As in TensorFlow, NaN counts as singular only in the first pivot.
    pub fn invertible(self) -> Result<Self> {
        let pivots = self.factors.diagonal();
        let least = pivots.iter().map(|pivot| pivot.modulus()).reduce(|least, x| if x < least { x } else { least });
        ensure!(least.is_none_or(|least| least > 0.0), "the matrix is not invertible");
        Ok(self)
    }

    pub fn into_results(self) -> Vec<DMatrix<T>> {
        let order = self.order.iter().map(|&row| T::from_real(row as f64));
        vec![self.factors, DMatrix::from_iterator(self.order.len(), 1, order)]
    }

    /// The determinant's sign, and the logarithm of its magnitude.
    pub fn log_determinant(&self) -> (T, f64) {
        let (mut sign, mut logarithm) = (if self.swaps.is_multiple_of(2) { T::one() } else { -T::one() }, 0.0);
        for pivot in &self.factors.diagonal() {
            sign *= if pivot.is_zero() { T::zero() } else { pivot.signum() };
            logarithm += pivot.modulus().ln();
        }
        (sign, logarithm)
    }
}

/// `I - weight * v * v'` on the rows from `start` on.
struct Reflection<T: Scalar> {
    start: usize,
    v: DVector<T>,
    weight: T,
}

impl<T: Scalar> Reflection<T> {
    /// The one that clears a column below the diagonal, and leaves a real number of the opposite sign on it.
    fn clearing(a: &DMatrix<T>, k: usize) -> Option<Self> {
        let mut v = a.view_range(k.., k).into_owned();
        let head = v[0];
        if head.imaginary() == 0.0 && v.iter().skip(1).all(T::is_zero) {
            return None;
        }
        let diagonal = T::from_real(if head.real() >= 0.0 { -v.norm() } else { v.norm() });
        v.apply(|x| *x /= head - diagonal);
        v[0] = T::one();
        Some(Self { start: k, v, weight: ((diagonal - head) / diagonal).conjugate() })
    }

    /// Earlier columns are zero in these rows, or will be made so.
    fn apply(&self, weight: T, a: &mut DMatrix<T>, job: &mut Job) -> Result<()> {
        job.meter.spend(a.len())?;
        for mut column in a.view_range_mut(self.start.., self.start..).column_iter_mut() {
            let along = self.v.dotc(&column);
            column.axpy(-weight * along, &self.v, T::one());
        }
        Ok(())
    }
}

/// `[q, r]`, by Householder reflections.
pub fn qr<T: Scalar>(mut a: DMatrix<T>, full: bool, job: &mut Job) -> Result<[DMatrix<T>; 2]> {
    let (rows, least) = (a.nrows(), a.nrows().min(a.ncols()));
    let mut reflections = Vec::new();
    for k in 0..least {
        if let Some(reflection) = Reflection::clearing(&a, k) {
            reflection.apply(reflection.weight, &mut a, job)?;
            reflections.push(reflection);
        }
    }
    let inner = if full { rows } else { least };
    let mut q = DMatrix::identity(rows, inner);
    for reflection in reflections.iter().rev() {
        reflection.apply(reflection.weight.conjugate(), &mut q, job)?;
    }
    let r = DMatrix::from_fn(inner, a.ncols(), |row, column| if row <= column { a[(row, column)] } else { T::zero() });
    Ok([q, r])
}
