//! The singular value decomposition, by Jacobi rotations. nalgebra 0.35's is wrong for some matrices of low rank.

use super::factors::qr;
use super::{Job, Scalar, is_finite, not_a_number};
use itertools::Itertools;
use nalgebra::DMatrix;
use tfuse_tensor::{Result, bail};

/// `[values, u, v]`, all NaN unless the matrix is finite. The vectors' signs and phases may differ from TensorFlow's.
pub fn svd<T: Scalar>(a: DMatrix<T>, with_vectors: bool, full: bool, job: &mut Job) -> Result<Vec<DMatrix<T>>> {
    let (rows, columns) = a.shape();
    if rows < columns {
        let mut results = svd(a.adjoint(), with_vectors, full, job)?;
        results[1..].reverse();
        return Ok(results);
    }
    if !is_finite(&a) {
        let shapes = [(columns, 1), (rows, if full { rows } else { columns }), (columns, columns)];
        return Ok(shapes[..if with_vectors { 3 } else { 1 }].iter().map(|&(m, n)| not_a_number(m, n)).collect());
    }
    let scale = a.iter().fold(f64::MIN_POSITIVE, |largest, x| largest.max(x.modulus()));
    let (mut w, mut v) = (a.unscale(scale), with_vectors.then(|| DMatrix::identity(columns, columns)));
    orthogonalise(&mut w, v.as_mut(), job)?;

    let lengths = w.column_iter().map(|column| column.norm()).collect_vec();
    let order = (0..columns).sorted_by(|&a, &b| lengths[b].total_cmp(&lengths[a])).collect_vec();
    let values = DMatrix::from_fn(columns, 1, |row, _| T::from_real(lengths[order[row]] * scale));
    let Some(v) = v else { return Ok(vec![values]) };
    // Unlike dividing by the lengths, this also finds directions for the columns that are zero or missing.
    let [mut u, r] = qr(w.select_columns(&order), full, job)?;
    (0..columns).filter(|&k| r[(k, k)].real() < 0.0).for_each(|k| u.column_mut(k).neg_mut());
    Ok(vec![values, u, v.select_columns(&order)])
}

/// Rotates pairs of columns until all are orthogonal, and `v` with them. The largest element is about 1.
fn orthogonalise<T: Scalar>(w: &mut DMatrix<T>, mut v: Option<&mut DMatrix<T>>, job: &mut Job) -> Result<()> {
    /// Convergence is quadratic, and takes about ten.
    const MAX_SWEEPS: usize = 100;
    /// A shorter column is far below the rounding errors, and would only go on shrinking.
    const NEGLIGIBLE: f64 = f64::EPSILON * f64::EPSILON;
    let tolerance = f64::EPSILON * w.nrows() as f64;
    for _ in 0..MAX_SWEEPS {
        let mut is_settled = true;
        for (i, j) in (0..w.ncols()).tuple_combinations() {
            job.meter.spend(w.nrows())?;
            let (first, second, overlap) = (w.column(i).norm(), w.column(j).norm(), w.column(i).dotc(&w.column(j)));
            if first.min(second) < NEGLIGIBLE || overlap.modulus() <= tolerance * first * second {
                continue;
            }
            is_settled = false;
            let cotangent = (second - first) * (second + first) / (2.0 * overlap.modulus());
            let tangent = 1f64.copysign(cotangent) / (cotangent.abs() + cotangent.hypot(1.0));
            let cosine = tangent.hypot(1.0).recip();
            let sine = overlap.signum().scale(tangent * cosine);
            for matrix in [Some(&mut *w), v.as_deref_mut()].into_iter().flatten() {
                let (mut left, mut right) = matrix.columns_range_pair_mut(i, j);
                for (x, y) in left.as_mut_slice().iter_mut().zip(right.as_mut_slice()) {
                    (*x, *y) = (x.scale(cosine) - sine.conjugate() * *y, sine * *x + y.scale(cosine));
                }
            }
        }
        if is_settled {
            return Ok(());
        }
    }
    bail!("the singular values do not converge")
}
