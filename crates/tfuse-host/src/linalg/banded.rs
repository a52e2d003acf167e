//! Systems whose matrices are given by their diagonals.

use super::{Job, Scalar, Triangle, not_a_number};
use nalgebra::DMatrix;
use tfuse_tensor::{Result, ensure};

/// Each element stands in the column of `bands` that has the number of its row.
pub fn triangular<T: Scalar>(
    bands: &DMatrix<T>,
    Triangle { lower, adjoint }: Triangle,
    mut b: DMatrix<T>,
    job: &mut Job,
) -> Result<DMatrix<T>> {
    let (count, size) = bands.shape();
    ensure!((1..=size).contains(&count), "a matrix of size {size} cannot have {count} bands");
    let stored = |row: usize, column: usize| bands[(if lower { row - column } else { count - 1 + row - column }, row)];
    let element = |row, column| if adjoint { stored(column, row).conjugate() } else { stored(row, column) };
    let forwards = lower != adjoint;
    for mut x in b.column_iter_mut() {
        job.meter.spend(bands.len())?;
        for step in 0..size {
            let row = if forwards { step } else { size - 1 - step };
            let known = if forwards { row.saturating_sub(count - 1)..row } else { row + 1..size.min(row + count) };
            x[row] = known.fold(x[row], |rest, column| rest - element(row, column) * x[column]) / element(row, row);
        }
    }
    Ok(b)
}

/// Gaussian elimination. A singular system gives NaN.
pub fn tridiagonal<T: Scalar>(diagonals: &DMatrix<T>, pivoting: bool, mut b: DMatrix<T>) -> Result<DMatrix<T>> {
    let (count, size) = diagonals.shape();
    ensure!(count == 3, "expected 3 diagonals, not {count}");
    let above = |row: usize| if row + 1 < size { diagonals[(0, row)] } else { T::zero() };
    // Each row of the upper factor, from its diagonal on.
    let mut upper = vec![[diagonals[(1, 0)], above(0), T::zero()]];
    for row in 1..size {
        let (mut pivot, mut next) = (upper[row - 1], [diagonals[(2, row)], diagonals[(1, row)], above(row)]);
        if pivoting && pivot[0].modulus() < next[0].modulus() {
            (pivot, next) = (next, pivot);
            b.swap_rows(row - 1, row);
        }
        let ratio = next[0] / pivot[0];
        upper[row - 1] = pivot;
        upper.push([next[1] - ratio * pivot[1], next[2] - ratio * pivot[2], T::zero()]);
        for mut x in b.column_iter_mut() {
            x[row] = x[row] - ratio * x[row - 1];
        }
    }
    if upper.iter().any(|row| row[0].is_zero()) {
        return Ok(not_a_number(size, b.ncols()));
    }
    for mut x in b.column_iter_mut() {
        for (row, factors) in upper.iter().enumerate().rev() {
            let known = (row + 1..size).zip(&factors[1..]);
            x[row] = known.fold(x[row], |rest, (column, &factor)| rest - factor * x[column]) / factors[0];
        }
    }
    Ok(b)
}
