"""Linear algebra. Vectors that are unique only up to a sign are compared through what they rebuild."""

import numpy as np
import pytest
import tensorflow as tf
from harness import agrees, floats, refuses

raw = tf.raw_ops
NAN, INF = np.nan, np.inf
DTYPES = [np.float32, np.complex128]
SINGULAR = np.float32([[49, 49, 1], [49, 49, 1], [1, 2, 3]])
CYCLE = np.roll(np.eye(5), 1, axis=0)


def matrices(*shape, dtype=np.float32):
    real, imaginary = floats(2, *shape, dtype=np.float64)
    return (real + 1j * imaginary if np.dtype(dtype).kind == "c" else real).astype(dtype)


def positive_definite(size, dtype):
    x = matrices(2, size, size, dtype=dtype)
    return x @ x.conj().swapaxes(1, 2) + np.eye(size, dtype=dtype)


def degenerate(rows, columns):
    """Of every rank, with whole elements, so that values repeat and vanish."""
    random = np.random.default_rng([rows, columns])
    ranks = [*range(min(rows, columns) + 1)] * 20
    return np.float64([random.integers(-1, 2, (rows, k)) @ random.integers(-1, 2, (k, columns)) for k in ranks])


def gram(x):
    return tf.matmul(x, x, adjoint_a=True)


SQUARE_OPS = {
    "cholesky": lambda x: raw.Cholesky(input=x),
    "inverse": lambda x: raw.MatrixInverse(input=x, adjoint=True),
    "determinant": lambda x: raw.MatrixDeterminant(input=x),
    "log determinant": lambda x: list(raw.LogMatrixDeterminant(input=x)),
    "lu": lambda x: list(raw.Lu(input=x)),
    "root": lambda x: raw.MatrixSquareRoot(input=x),
    "eigenvalues": lambda x: raw.SelfAdjointEigV2(input=x, compute_v=False)[0],
    "singular values": lambda x: raw.Svd(input=x, compute_uv=False)[0],
}


@pytest.mark.parametrize("name", SQUARE_OPS)
def test_square(name):
    for dtype in DTYPES:
        agrees(SQUARE_OPS[name], positive_definite(5, dtype))
    agrees(SQUARE_OPS[name], floats(2, 0, 0))


@pytest.mark.parametrize("name", ["inverse", "determinant", "log determinant", "lu", "root", "singular values"])
def test_general(name):
    agrees(SQUARE_OPS[name], matrices(3, 6, 6, dtype=np.complex128))


@pytest.mark.parametrize("name", ["inverse", "lu"])
def test_singular_is_refused(name):
    refuses(SQUARE_OPS[name], SINGULAR, match="not invertible")
    refuses(SQUARE_OPS[name], floats(2, 3))


@pytest.mark.parametrize("name", ["determinant", "log determinant", "singular values"])
@pytest.mark.parametrize("x", [SINGULAR, np.full((3, 3), NAN), np.diag([1, INF, 2])], ids=["singular", "nan", "inf"])
def test_no_answer(name, x):
    agrees(SQUARE_OPS[name], x)


def test_cholesky_of_indefinite():
    # TensorFlow leaves the upper triangle unwritten.
    agrees(lambda x: tf.linalg.band_part(raw.Cholesky(input=x), -1, 0), SINGULAR)


def test_eigenvalues_of_nan():
    refuses(SQUARE_OPS["eigenvalues"], np.full((3, 3), NAN))


@pytest.mark.parametrize("x", [CYCLE, np.diag([-1.0, 4]), np.diag([0.0, 4]), np.eye(4), np.zeros((3, 3))])
def test_square_root_edges(x):
    agrees(SQUARE_OPS["root"], x)


def test_square_root_with_repeated_eigenvalues():
    x = degenerate(8, 8)[:27]
    agrees(SQUARE_OPS["root"], x @ x.swapaxes(1, 2) + np.eye(8))
    agrees(SQUARE_OPS["root"], x + 24 * np.eye(8))


@pytest.mark.parametrize("full", [False, True])
@pytest.mark.parametrize("shape", [(5, 3), (3, 5)])
def test_qr(shape, full):
    for x in [*(matrices(2, *shape, dtype=dtype) for dtype in DTYPES), np.eye(*shape)]:
        agrees(lambda x: list(raw.Qr(input=x, full_matrices=full)), x)


@pytest.mark.parametrize("full", [False, True])
@pytest.mark.parametrize("shape", [(6, 4), (3, 5), (3, 3), (2, 2)])
def test_svd(shape, full):
    def rebuilt(x):
        s, u, v = raw.Svd(input=x, full_matrices=full)
        count = min(shape)
        return s, gram(u), gram(v), tf.matmul(u[..., :count] * s[:, None], v[..., :count], adjoint_b=True)

    agrees(rebuilt, matrices(2, *shape, dtype=np.complex128))
    agrees(rebuilt, degenerate(*shape))


@pytest.mark.parametrize("size", [2, 3, 7])
def test_eigenvectors(size):
    def rebuilt(x):
        e, v = raw.SelfAdjointEigV2(input=x)
        return e, gram(v), tf.matmul(v * e[:, None], v, adjoint_b=True)

    agrees(rebuilt, np.tril(positive_definite(size, np.complex128)) - np.eye(size))
    agrees(rebuilt, degenerate(size, size))
    agrees(rebuilt, np.diag(np.arange(size)) + 1e-9 * matrices(4, size, size, dtype=np.float64))


@pytest.mark.parametrize("adjoint", [False, True])
@pytest.mark.parametrize("dtype", DTYPES)
def test_solve(dtype, adjoint):
    a, b = matrices(2, 4, 4, dtype=dtype), matrices(2, 4, 3, dtype=dtype)
    agrees(lambda a, b: raw.MatrixSolve(matrix=a, rhs=b, adjoint=adjoint), a, b)


@pytest.mark.parametrize("adjoint", [False, True])
@pytest.mark.parametrize("lower", [False, True])
@pytest.mark.parametrize(("op", "rows"), [(raw.MatrixTriangularSolve, 5), (raw.BandedTriangularSolve, 3)])
def test_triangular(op, rows, lower, adjoint):
    a, b = matrices(2, 1, rows, 5, dtype=np.complex128), matrices(3, 5, 2, dtype=np.complex128)
    agrees(lambda a, b: op(matrix=a, rhs=b, lower=lower, adjoint=adjoint), a, b)


def test_singular_triangle():
    agrees(lambda a, b: raw.MatrixTriangularSolve(matrix=a, rhs=b), [[1.0, 0], [2, 0]], [[1.0], [3]])


@pytest.mark.parametrize("fast", [False, True])
@pytest.mark.parametrize("shape", [(5, 3), (3, 5)])
def test_least_squares(shape, fast):
    def solve(a, b):
        return raw.MatrixSolveLs(matrix=a, rhs=b, l2_regularizer=0.25, fast=fast)

    agrees(solve, matrices(2, *shape, dtype=np.complex128), matrices(2, shape[0], 2, dtype=np.complex128))
    agrees(solve, np.ones(shape, np.float32), floats(shape[0], 1))


@pytest.mark.parametrize("pivoting", [False, True])
@pytest.mark.parametrize("size", [1, 6])
def test_tridiagonal(size, pivoting):
    def solve(diagonals, b):
        return raw.TridiagonalSolve(diagonals=diagonals, rhs=b, partial_pivoting=pivoting)

    def multiply(d, b):
        return raw.TridiagonalMatMul(superdiag=d[:, :1], maindiag=d[:, 1:2], subdiag=d[:, 2:], rhs=b)

    diagonals, b = floats(2, 3, size, dtype=np.float64), floats(2, size, 2, dtype=np.float64)
    agrees(solve, diagonals, b)
    agrees(solve, 0 * diagonals, b)
    agrees(multiply, diagonals, b)
