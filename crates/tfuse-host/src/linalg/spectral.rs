//! What needs eigenvalues. The signs and phases of vectors may differ from TensorFlow's.

use super::{Job, Scalar, factors, is_finite, not_a_number};
use itertools::Itertools;
use nalgebra::{DMatrix, Schur, SymmetricEigen};
use tfuse_tensor::{Complex64, Result, bail};

/// Finite matrices take a few iterations for each value.
fn max_iterations(size: usize) -> usize {
    100 * (size + 1)
}

/// `[values, vectors]`.
pub fn hermitian_eigen<T: Scalar>(mut a: DMatrix<T>, with_vectors: bool) -> Result<Vec<DMatrix<T>>> {
    let size = a.nrows();
    a.fill_upper_triangle(T::zero(), 1);
    let eigen = is_finite(&a).then(|| SymmetricEigen::try_new(a, f64::EPSILON, max_iterations(size)));
    let Some(SymmetricEigen { eigenvalues, eigenvectors }) = eigen.flatten() else {
        bail!("the eigenvalues do not converge: the matrix may not be finite");
    };
    let order = (0..size).sorted_by(|&a, &b| eigenvalues[a].total_cmp(&eigenvalues[b])).collect_vec();
    let vectors = with_vectors.then(|| eigenvectors.select_columns(&order));
    Ok([DMatrix::from_fn(size, 1, |row, _| T::from_real(eigenvalues[order[row]]))].into_iter().chain(vectors).collect())
}

/// The principal root, through the Schur form. It is NaN for a real matrix that has no real one.
pub fn square_root<T: Scalar>(a: &DMatrix<T>, job: &mut Job) -> Result<DMatrix<T>> {
    let size = a.nrows();
    if !is_finite(a) {
        return Ok(not_a_number(size, size));
    }
    let (q, triangle) = schur(a.map(T::to_complex), job)?;
    let mut root = DMatrix::<Complex64>::zeros(size, size);
    for j in 0..size {
        job.meter.spend(size * size)?;
        root[(j, j)] = triangle[(j, j)].sqrt();
        for i in (0..j).rev() {
            let between: Complex64 = (i + 1..j).map(|k| root[(i, k)] * root[(k, j)]).sum();
            root[(i, j)] = (triangle[(i, j)] - between) / (root[(i, i)] + root[(j, j)]);
        }
    }
    let root = &(&q * &root) * &q.adjoint();
    let tolerance = root.norm() * f64::EPSILON.sqrt();
    let elements: Option<Vec<T>> = root.iter().map(|&z| T::from_complex(z, tolerance)).collect();
    Ok(elements.map_or_else(|| not_a_number(size, size), |elements| DMatrix::from_vec(size, size, elements)))
}

/// `(q, t)`, where `a = q * t * q'` and `t` is upper triangular.
fn schur(a: DMatrix<Complex64>, job: &mut Job) -> Result<(DMatrix<Complex64>, DMatrix<Complex64>)> {
    /// The library's shifts also stall on repeated eigenvalues, unless rounding errors count as zero.
    const LOOSE: f64 = 1e-12;
    let size = a.nrows();
    if a == a.adjoint() {
        let parts = hermitian_eigen(a, true)?;
        return Ok((parts[1].clone(), DMatrix::from_diagonal(&parts[0].column(0))));
    }
    let decompose = |a, precision| Schur::try_new(a, precision, max_iterations(size)).map(Schur::unpack);
    if let Some(parts) = decompose(a.clone(), f64::EPSILON) {
        return Ok(parts);
    }
    // The library's shifts stall on matrices as regular as a cyclic permutation, but not in another basis.
    let irregular = DMatrix::from_fn(size, 1, |row, _| Complex64::from_polar(1.0 + row as f64, row as f64));
    let [basis, _] = factors::qr(irregular, true, job)?;
    let Some((q, triangle)) = decompose(&(&basis.adjoint() * &a) * &basis, LOOSE) else {
        bail!("the eigenvalues do not converge");
    };
    Ok((&basis * &q, triangle))
}
