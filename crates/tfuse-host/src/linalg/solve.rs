//! Dense systems of equations.

use super::factors::{Lu, cholesky};
use super::svd::svd;
use super::{Job, Scalar};
use nalgebra::DMatrix;
use tfuse_tensor::{Result, bail, ensure};

/// Reads one triangle. A zero on the diagonal gives infinities or NaN.
pub fn triangular<T: Scalar>(a: &DMatrix<T>, lower: bool, mut b: DMatrix<T>, job: &mut Job) -> Result<DMatrix<T>> {
    for mut side in b.column_iter_mut() {
        job.meter.spend(a.len())?;
        if lower {
            a.solve_lower_triangular_unchecked_mut(&mut side);
        } else {
            a.solve_upper_triangular_unchecked_mut(&mut side);
        }
    }
    Ok(b)
}

pub fn general<T: Scalar>(a: DMatrix<T>, b: &DMatrix<T>, job: &mut Job) -> Result<DMatrix<T>> {
    let Lu { factors, order, .. } = Lu::new(a, job)?.invertible()?;
    let mut lower = factors.clone();
    lower.fill_diagonal(T::one());
    triangular(&factors, false, triangular(&lower, true, b.select_rows(&order), job)?, job)
}

pub fn regularised_least_squares<T: Scalar>(a: &DMatrix<T>, b: DMatrix<T>, job: &mut Job) -> Result<DMatrix<T>> {
    let weight = job.regularisation;
    ensure!(weight >= 0.0, "the regularisation must not be negative, and is {weight}");
    if a.is_empty() {
        return Ok(DMatrix::zeros(a.ncols(), b.ncols()));
    }
    let mut solve_normal = |mut gram: DMatrix<T>, b| {
        (0..gram.nrows()).for_each(|k| gram[(k, k)] += T::from_real(weight));
        let Some(lower) = cholesky(gram, job)? else {
            bail!("the matrix is rank deficient or ill-conditioned: set fast=False, or a larger l2_regularizer");
        };
        triangular(&lower.adjoint(), false, triangular(&lower, true, b, job)?, job)
    };
    let adjoint = a.adjoint();
    if a.nrows() >= a.ncols() {
        solve_normal(&adjoint * a, &adjoint * &b)
    } else {
        Ok(&adjoint * &solve_normal(a * &adjoint, b)?)
    }
}

/// Directions in which the matrix vanishes, at the precision of its dtype, take no part.
pub fn least_squares<T: Scalar>(a: DMatrix<T>, b: &DMatrix<T>, job: &mut Job) -> Result<DMatrix<T>> {
    if a.is_empty() {
        return Ok(DMatrix::zeros(a.ncols(), b.ncols()));
    }
    let parts = svd(a, true, false, job)?;
    let (values, u, v) = (&parts[0], &parts[1], &parts[2]);
    let epsilon = if job.is_single { f32::EPSILON.into() } else { f64::EPSILON };
    let negligible = values[0].real() * epsilon * values.len() as f64;
    let mut weights = &u.adjoint() * b;
    for (mut row, value) in weights.row_iter_mut().zip(values) {
        row.scale_mut(if value.real() <= negligible { 0.0 } else { value.real().recip() });
    }
    Ok(v * &weights)
}
