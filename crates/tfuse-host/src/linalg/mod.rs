//! Linear algebra on batches of matrices. All of it is computed in double precision.

mod banded;
mod factors;
mod solve;
mod spectral;
mod svd;

use itertools::{Itertools, izip};
use nalgebra::{ComplexField, DMatrix};
use serde::{Deserialize, Serialize};
use tfuse_eval::{Meter, cast};
use tfuse_ir::HostOp;
use tfuse_tensor::{Budget, Complex64, DType, Dim, Element, Result, Tensor, bail, ensure};

/// `f64` or `Complex64`.
trait Scalar: ComplexField<RealField = f64> + Element + Copy {
    fn to_complex(self) -> Complex64 {
        Complex64::new(self.real(), self.imaginary())
    }

    fn to_single_precision(self) -> Self;

    /// `None` for a real type, if the imaginary part is over `tolerance`.
    fn from_complex(z: Complex64, tolerance: f64) -> Option<Self>;
}

impl Scalar for f64 {
    fn to_single_precision(self) -> Self {
        (self as f32).into()
    }

    fn from_complex(z: Complex64, tolerance: f64) -> Option<Self> {
        (z.im.abs() <= tolerance).then_some(z.re)
    }
}

impl Scalar for Complex64 {
    fn to_single_precision(self) -> Self {
        Self::new(self.re.to_single_precision(), self.im.to_single_precision())
    }

    fn from_complex(z: Complex64, _: f64) -> Option<Self> {
        Some(z)
    }
}

/// What TensorFlow gives for some matrices that have no answer.
fn not_a_number<T: Scalar>(rows: usize, columns: usize) -> DMatrix<T> {
    DMatrix::from_element(rows, columns, T::from_real(f64::NAN))
}

fn is_finite<T: Scalar>(a: &DMatrix<T>) -> bool {
    a.iter().all(T::is_finite)
}

/// Which triangle of a matrix holds its elements, and whether the system is that of its adjoint.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Triangle {
    pub lower: bool,
    pub adjoint: bool,
}

/// `(matrices) -> results`, or for a system `(matrices, right sides) -> solutions`. The batches have one shape.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum MatrixOp {
    /// Reads the lower triangle.
    Cholesky,
    /// Both factors in one matrix, and the order of the rows as int64.
    Lu,
    Qr {
        full: bool,
    },
    Determinant,
    /// The sign, and the logarithm of the magnitude.
    LogDeterminant,
    Inverse {
        adjoint: bool,
    },
    SquareRoot,
    /// Values in ascending order, and vectors as columns if asked for. Reads the lower triangle.
    HermitianEigen {
        vectors: bool,
    },
    /// Values in descending order, and `u` and `v` if asked for.
    Svd {
        vectors: bool,
        full: bool,
    },
    Solve {
        adjoint: bool,
    },
    /// Through the normal equations. A third input is the weight of the regularisation.
    RegularisedLeastSquares,
    /// The solution of least norm.
    LeastSquares,
    TriangularSolve(Triangle),
    /// The matrix has a row for each diagonal, the highest first.
    BandedSolve(Triangle),
    /// The matrix has a row for each diagonal, the highest first.
    TridiagonalSolve {
        pivoting: bool,
    },
}

impl MatrixOp {
    pub fn needs_square(self) -> bool {
        use MatrixOp::{BandedSolve, LeastSquares, Qr, RegularisedLeastSquares, Svd, TridiagonalSolve};
        !matches!(
            self,
            Qr { .. } | Svd { .. } | LeastSquares | RegularisedLeastSquares | BandedSolve(_) | TridiagonalSolve { .. }
        )
    }

    /// For a system with a matrix of this shape, the rows that its right side must have.
    pub fn equations<T>(self, [rows, columns]: [T; 2]) -> Option<T> {
        match self {
            Self::BandedSolve(_) | Self::TridiagonalSolve { .. } => Some(columns),
            Self::Solve { .. } | Self::RegularisedLeastSquares | Self::LeastSquares | Self::TriangularSolve(_) => {
                Some(rows)
            }
            _ => None,
        }
    }

    /// The shapes of the results for one matrix. `sides` is the number of right sides.
    pub fn result_shapes(self, [rows, columns]: &[Dim; 2], sides: &Dim) -> Vec<Vec<Dim>> {
        let least = &rows.at_most(columns);
        let basis = |size, full| vec![size, if full { size } else { least }];
        let shapes = match self {
            Self::Cholesky | Self::Inverse { .. } | Self::SquareRoot => vec![vec![rows, columns]],
            Self::Lu => vec![vec![rows, columns], vec![rows]],
            Self::Qr { full } => vec![basis(rows, full), vec![if full { rows } else { least }, columns]],
            Self::Determinant => vec![vec![]],
            Self::LogDeterminant => vec![vec![], vec![]],
            Self::HermitianEigen { vectors: false } | Self::Svd { vectors: false, .. } => vec![vec![least]],
            Self::HermitianEigen { vectors: true } => vec![vec![rows], vec![rows, columns]],
            Self::Svd { vectors: true, full } => vec![vec![least], basis(rows, full), basis(columns, full)],
            _ => vec![vec![columns, sides]],
        };
        shapes.into_iter().map(|shape| shape.into_iter().cloned().collect()).collect()
    }

    pub fn result_dtype(self, index: usize, matrix: DType) -> DType {
        if matches!(self, Self::Lu) && index == 1 { DType::I64 } else { matrix }
    }

    fn apply<T: Scalar>(self, a: DMatrix<T>, b: DMatrix<T>, job: &mut Job) -> Result<Vec<DMatrix<T>>> {
        let single = |x| DMatrix::from_element(1, 1, x);
        let turned = |a: DMatrix<T>, adjoint| if adjoint { a.adjoint() } else { a };
        Ok(match self {
            Self::Cholesky => {
                let size = a.nrows();
                vec![factors::cholesky(a, job)?.unwrap_or_else(|| not_a_number(size, size).lower_triangle())]
            }
            Self::Lu => factors::Lu::new(a, job)?.invertible()?.into_results(),
            Self::Qr { full } => factors::qr(a, full, job)?.into(),
            Self::Determinant => {
                let (sign, logarithm) = factors::Lu::new(a, job)?.log_determinant();
                vec![single(sign.scale(logarithm.exp()))]
            }
            Self::LogDeterminant => {
                let (sign, logarithm) = factors::Lu::new(a, job)?.log_determinant();
                vec![single(sign), single(T::from_real(logarithm))]
            }
            Self::Inverse { adjoint } => {
                let identity = DMatrix::identity(a.nrows(), a.ncols());
                vec![solve::general(turned(a, adjoint), &identity, job)?]
            }
            Self::SquareRoot => vec![spectral::square_root(&a, job)?],
            Self::HermitianEigen { vectors } => spectral::hermitian_eigen(a, vectors)?,
            Self::Svd { vectors, full } => svd::svd(a, vectors, full, job)?,
            Self::Solve { adjoint } => vec![solve::general(turned(a, adjoint), &b, job)?],
            Self::RegularisedLeastSquares => vec![solve::regularised_least_squares(&a, b, job)?],
            Self::LeastSquares => vec![solve::least_squares(a, &b, job)?],
            Self::TriangularSolve(Triangle { lower, adjoint }) => {
                vec![solve::triangular(&turned(a, adjoint), lower != adjoint, b, job)?]
            }
            Self::BandedSolve(triangle) => vec![banded::triangular(&a, triangle, b, job)?],
            Self::TridiagonalSolve { pivoting } => vec![banded::tridiagonal(&a, pivoting, b)?],
        })
    }

    fn run_batch<T: Scalar>(self, inputs: &[Tensor], shapes: &[Vec<usize>], job: &mut Job) -> Result<Vec<Tensor>> {
        let (batch, dtype) = (&inputs[0].shape()[..inputs[0].rank() - 2], inputs[0].dtype());
        let wide: Vec<_> = inputs.iter().map(|input| cast(input, T::DTYPE)).try_collect()?;
        let matrix = |input: Option<&Tensor>, index: usize| -> Result<DMatrix<T>> {
            let Some((input, &[.., rows, columns])) = input.map(|input| (input, input.shape())) else {
                return Ok(DMatrix::zeros(0, 0));
            };
            Ok(DMatrix::from_row_slice(rows, columns, &input.as_slice()?[index * rows * columns..][..rows * columns]))
        };
        let mut results = vec![Vec::new(); shapes.len()];
        let is_empty = shapes.iter().all(|shape| shape.contains(&0));
        for index in 0..if is_empty { 0 } else { batch.iter().product() } {
            job.meter.spend(job.steps_per_matrix)?;
            let answers = self.apply(matrix(wide.first(), index)?, matrix(wide.get(1), index)?, job)?;
            izip!(&mut results, answers).for_each(|(result, answer)| result.extend(answer.transpose().iter().copied()));
        }
        let narrow = |(index, shape, result): (usize, &Vec<usize>, Vec<T>)| {
            cast(&Tensor::new(shape, result)?, self.result_dtype(index, dtype))
        };
        izip!(0.., shapes, results).map(narrow).collect()
    }
}

/// What all matrices of a batch share.
struct Job<'a> {
    meter: Meter<'a>,
    steps_per_matrix: usize,
    /// Whether the tensors' own dtype has single precision.
    is_single: bool,
    regularisation: f64,
}

#[tfuse_ir::tagged]
impl HostOp for MatrixOp {
    fn run(&self, mut inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        /// The input, the working copies and the factors that are alive at once.
        const COPIES: usize = 4;
        let weight = inputs.pop_if(|_| matches!(self, Self::RegularisedLeastSquares));
        let regularisation = weight.map_or(Ok(0.0), |weight| weight.item().copied())?;
        let Some((a, [batch @ .., rows, columns])) = inputs.first().map(|a| (a, a.shape())) else {
            bail!("expected matrices");
        };
        ensure!(rows == columns || !self.needs_square(), "expected square matrices, not the shape {:?}", a.shape());
        let sides =
            match (self.equations([rows, columns]), inputs[1..].iter().map(Tensor::shape).collect_vec().as_slice()) {
                (None, []) => 0,
                (Some(needed), [[others @ .., given, sides]]) if others == batch && given == needed => *sides,
                (_, given) => bail!("matrices of shape {:?} do not fit right sides of shapes {given:?}", a.shape()),
            };
        let dtype = a.dtype();
        ensure!(dtype.is_float() || dtype.is_complex(), "expected floats or complex numbers, not {dtype}");

        let whole = |shape: Vec<Dim>| batch.iter().copied().chain(shape.iter().filter_map(Dim::as_size)).collect_vec();
        let shapes = self.result_shapes(&[(*rows).into(), (*columns).into()], &sides.into());
        let shapes = shapes.into_iter().map(whole).collect_vec();
        let wide = if dtype.is_complex() { DType::C128 } else { DType::F64 };
        for shape in shapes.iter().map(Vec::as_slice).chain(inputs.iter().map(Tensor::shape)) {
            budget.admit_tensor(wide, &[&[COPIES], shape].concat())?;
        }
        let mut job = Job {
            meter: Meter::new(budget),
            steps_per_matrix: (rows * columns + 1).saturating_mul(rows.min(columns) + sides + 1),
            is_single: dtype != wide,
            regularisation,
        };
        match wide {
            DType::F64 => self.run_batch::<f64>(&inputs, &shapes, &mut job),
            _ => self.run_batch::<Complex64>(&inputs, &shapes, &mut job),
        }
    }
}
