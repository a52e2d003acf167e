"""Arithmetic, comparisons, reductions and products of matrices."""

import numpy as np
import pytest
import tensorflow as tf
from harness import agrees, case_tests, floats, integers, strings

raw = tf.raw_ops
NAN, INF = np.nan, np.inf
EDGES = np.float32([0, -0.0, 0.5, -0.5, 1, -1, 1.5, 2.5, -2.5, 1e-3, 7, INF, -INF, NAN])
SIGNED = np.int32([1, -1, 2, -3, 7, -7, 40])


def complexes(*shape):
    real, imaginary = floats(2, *shape)
    return real + 1j * imaginary


def each(names):
    return pytest.mark.parametrize("name", names.split())


@each(
    "Neg Abs Sign Floor Ceil Round Rint Sqrt Rsqrt Exp Expm1 Log Log1p Sigmoid Erf Erfc Sin Cos Tan Asin Acos Atan "
    "Sinh Cosh Tanh Asinh Acosh Atanh Square Reciprocal Inv IsNan IsInf IsFinite"
)
def test_unary_on_floats(name):
    agrees(lambda x: getattr(raw, name)(x=x), EDGES)


@each(
    "Add AddV2 Sub Mul Div RealDiv Minimum Maximum Pow SquaredDifference DivNoNan MulNoNan Xdivy Xlogy Xlog1py "
    "Less LessEqual Greater GreaterEqual Equal NotEqual"
)
def test_binary_on_floats(name):
    agrees(lambda x, y: getattr(raw, name)(x=x, y=y), EDGES[:, None], EDGES)


@each("FloorDiv TruncateDiv Mod TruncateMod FloorMod Atan2")
def test_division_of_floats(name):
    agrees(lambda x, y: getattr(raw, name)(x=x, y=y), floats(5, 1) * 4, floats(6))


@each("Div FloorDiv TruncateDiv Mod TruncateMod FloorMod BitwiseAnd BitwiseOr BitwiseXor LeftShift RightShift")
def test_binary_on_integers(name):
    agrees(lambda x, y: getattr(raw, name)(x=x, y=y), SIGNED[:, None], SIGNED)


@each("Sum Prod Min Max Mean EuclideanNorm")
@pytest.mark.parametrize(("axis", "keep"), [([0, -1], False), (1, True), ([], False)])
def test_reductions(name, axis, keep):
    def reduce(x):
        return getattr(raw, name)(input=x, axis=np.int32(axis), keep_dims=keep)

    agrees(
        lambda *inputs: list(map(reduce, inputs)),
        floats(2, 3, 4),
        floats(0, 0, 2),
        integers(2, 3, 2) - 5,
    )


@each("Cumsum Cumprod CumulativeLogsumexp")
@pytest.mark.parametrize(
    ("axis", "exclusive", "reverse"),
    [(0, False, False), (1, True, False), (-1, True, True)],
)
def test_scans(name, axis, exclusive, reverse):
    agrees(
        lambda x: getattr(raw, name)(x=x, axis=axis, exclusive=exclusive, reverse=reverse),
        floats(3, 4, 5),
    )


@each("ArgMax ArgMin")
@pytest.mark.parametrize("axis", [0, -1])
def test_the_first_extreme_wins_and_nan_never_does(name, axis):
    x = [[NAN, 1, 2, 2], [1, NAN, 1, -INF], [NAN, NAN, NAN, NAN], [INF, 1, 2, INF]]
    agrees(
        lambda x, axis: getattr(raw, name)(input=x, dimension=axis, output_type=tf.int32),
        x,
        axis,
    )


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("ij->ji", [(2, 3)]),
        ("iji->j", [(2, 3, 2)]),
        ("iii->i", [(3, 3, 3)]),
        ("ij->jij", [(2, 3)]),
        ("...i->...", [(2, 3, 4)]),
        ("i,i->", [(3,), (3,)]),
        ("i,j->ji", [(3,), (4,)]),
        (",ij->j", [(), (2, 3)]),
        ("ij,j->i", [(2, 3), (3,)]),
        ("j,jk->k", [(3,), (3, 2)]),
        ("ij,jk->ki", [(2, 0), (0, 4)]),
        ("abc,cde->abde", [(2, 3, 4), (4, 5, 6)]),
        ("abcd,cde->abe", [(2, 3, 4, 5), (4, 5, 6)]),
        ("aecd,abcd->acbe", [(2, 3, 4, 5), (2, 6, 4, 5)]),
        ("acbe,aecd->abcd", [(2, 4, 6, 3), (2, 3, 4, 5)]),
        ("bthgd,bshd->bhgts", [(2, 3, 4, 2, 5), (2, 6, 4, 5)]),
        ("ijkx,lkmj->mil", [(2, 3, 4, 2), (5, 4, 6, 3)]),
        ("iij,jk->ikk", [(2, 2, 3), (3, 4)]),
        ("...ij,...jk->...ik", [(5, 1, 2, 3), (4, 3, 2)]),
        ("i...,...i->...", [(3, 1, 2), (4, 1, 3)]),
    ],
)
def test_einsum(equation, shapes):
    inputs = [floats(*shape) for shape in shapes]
    agrees(lambda *inputs: raw.Einsum(inputs=inputs, equation=equation), *inputs)
    agrees(
        lambda last: raw.Einsum(inputs=[*inputs[:-1], last], equation=equation),
        inputs[-1],
    )


def truncated(dtype):
    return lambda x: tf.bitcast(raw.Cast(x=x, DstT=dtype, Truncate=True), {2: tf.int16, 4: tf.int32}[dtype.size])


def asserted(condition, x):
    with tf.control_dependencies([raw.Assert(condition=condition, data=["too big", x], summarize=2)]):
        return tf.identity(x)


def lenient(op):
    return lambda x, y: op(x=x, y=y, incompatible_shape_error=False)


def select(condition, x, y):
    return raw.Select(condition=condition, x=x, y=y)


def clip(x, low, high):
    return raw.ClipByValue(t=x, clip_value_min=low, clip_value_max=high)


ANSWERED = {
    "logic": (lambda x, y: [x & y, x | y, ~x], [[True], [False]], [True, False]),
    "Invert": (tf.bitwise.invert, SIGNED),
    "Add of strings": (lambda x, y: raw.Add(x=x, y=y), strings(2, 1), strings(3)),
    "AddN": (lambda *terms: tf.add_n(terms), *floats(3, 2, 2)),
    "AccumulateNV2": (
        lambda *terms: raw.AccumulateNV2(inputs=terms, shape=[2]),
        *floats(3, 2),
    ),
    "ApproximateEqual": (
        lambda x: raw.ApproximateEqual(x=x, y=[0.0] * 4, tolerance=0.5),
        [0.4, -0.5, 0.6, NAN],
    ),
    "lenient Equal that broadcasts": (lenient(raw.Equal), integers(2, 1), integers(3)),
    "lenient Equal": (lenient(raw.Equal), integers(2), integers(3)),
    "lenient NotEqual": (lenient(raw.NotEqual), integers(2), integers(3)),
    "ClipByValue": (clip, EDGES, -1.0, 2.0),
    "ClipByValue with crossed bounds": (
        clip,
        floats(3),
        [1.0, 0.0, -9.0],
        [-1.0, 0.1, 9.0],
    ),
    "Select by a scalar": (select, False, *floats(2, 2, 3)),
    "Select of rows": (select, [True, False], *floats(2, 2, 2)),
    "Select of elements": (select, floats(2, 3) > 0, *strings(2, 2, 3)),
    "SelectV2": (tf.where, [[True], [False]], floats(3), NAN),
    "Cast": (
        lambda x: [tf.cast(x, dtype) for dtype in (tf.int8, tf.bool, tf.half, tf.complex64)],
        floats(9) * 9,
    ),
    "truncating Cast to bfloat16": (truncated(tf.bfloat16), floats(40)),
    "truncating Cast to float16": (truncated(tf.half), floats(40)),
    "truncating Cast to float32": (truncated(tf.float32), floats(40, dtype=np.float64)),
    "Complex": (tf.complex, floats(2, 1), [INF, 1.0]),
    "complex parts": (
        lambda z: [tf.math.real(z), tf.math.imag(z), tf.math.angle(z), abs(z)],
        complexes(5),
    ),
    "Conj": (tf.math.conj, complexes(5)),
    "SquaredDifference of complex numbers": (
        tf.math.squared_difference,
        *complexes(2, 3),
    ),
    "Cross": (tf.linalg.cross, *floats(2, 4, 3)),
    "CheckNumerics": (lambda x: raw.CheckNumerics(tensor=x, message="m"), floats(3)),
    "Assert": (asserted, True, floats(3)),
    "All and Any": (
        lambda x: [tf.reduce_all(x, 1), tf.reduce_any(x, 0)],
        floats(4, 2) > 0,
    ),
    "Sum over fed axes": (tf.reduce_sum, floats(2, 3, 4), [2, 0]),
    "Mean of bytes does not wrap": (
        lambda x: tf.reduce_mean(x, 1),
        np.int8([[127, 126], [-128, -127]]),
    ),
    "Mean of no integers": (lambda x: tf.reduce_mean(x, 0), integers(0, 2)),
    "EuclideanNorm of complex numbers": (
        tf.math.reduce_euclidean_norm,
        complexes(2, 3),
    ),
    "L2Loss": (tf.nn.l2_loss, floats(2, 3)),
    "ArgMax of booleans": (tf.argmax, [False, True, True]),
    "ArgMax of no rows": (lambda x: tf.argmax(x, 1), floats(0, 3)),
    "Cumsum wraps": (tf.cumsum, np.int8([100, 100, 100])),
    "CumulativeLogsumexp of infinities": (
        lambda x: raw.CumulativeLogsumexp(x=x, axis=0),
        [-INF, -INF, 1, INF],
    ),
    "MatMul": (
        lambda a, b: raw.MatMul(a=a, b=b, transpose_a=True, transpose_b=True),
        floats(3, 2),
        floats(4, 3),
    ),
    "MatMul of no depth": (
        lambda a, b: raw.MatMul(a=a, b=b),
        floats(2, 0),
        floats(0, 3),
    ),
    "SparseMatMul": (
        lambda a, b: raw.SparseMatMul(a=a, b=b, a_is_sparse=True),
        floats(2, 3),
        floats(3, 4),
    ),
    "BatchMatMul": (
        lambda x, y: raw.BatchMatMul(x=x, y=y, adj_y=True),
        floats(2, 3, 4),
        floats(2, 5, 4),
    ),
    "BatchMatMulV2": (
        lambda x, y: raw.BatchMatMulV2(x=x, y=y, adj_x=True),
        complexes(2, 1, 4, 3),
        complexes(3, 4, 2),
    ),
    "BatchMatMulV3": (
        lambda x: raw.BatchMatMulV3(x=x, y=x, Tout=tf.int32),
        integers(2, 7, 7, dtype=np.int8),
    ),
}

REFUSED = {
    "shapes that do not broadcast": ("broadcast", tf.add, floats(2), floats(3)),
    "integer division by zero": ("zero", tf.math.floordiv, 1, 0),
    "AddN does not broadcast": (
        "shape",
        lambda *terms: tf.add_n(terms),
        floats(1),
        floats(3),
    ),
    "Select does not broadcast": ("shape", select, [True], floats(2), floats(2)),
    "ClipByValue does not broadcast": (
        "shape",
        clip,
        floats(2, 2),
        floats(2),
        floats(2),
    ),
    "Cross of pairs": ("shape", tf.linalg.cross, floats(2), floats(2)),
    "Assert": (r"\[too big\] \[1 2\.\.\.\]", asserted, False, integers(3)),
    "CheckNumericsV2": (
        "mine: element 1 .* inf",
        lambda x: raw.CheckNumericsV2(tensor=x, message="mine"),
        [1, INF],
    ),
    "an axis twice": ("twice", tf.reduce_sum, floats(2, 2), [1, -1]),
    "an axis out of range": ("axis 2", tf.reduce_max, floats(2, 2), 2),
    "ArgMax of nothing": ("empty", lambda x: tf.argmax(x, 1), floats(2, 0)),
    "MatMul of unequal depths": (
        "multiply",
        lambda a: raw.MatMul(a=a, b=a),
        floats(2, 3),
    ),
    "BatchMatMul does not broadcast": (
        "shape",
        lambda x, y: raw.BatchMatMul(x=x, y=y),
        floats(1, 2, 2),
        floats(3, 2, 2),
    ),
    "Einsum letters do not broadcast": (
        "shape",
        lambda a, b: tf.einsum("ij,jk->ik", a, b),
        floats(2, 1),
        floats(3, 2),
    ),
    "Einsum keeps its ellipsis": (
        "ellipsis",
        lambda x: raw.Einsum(inputs=[x], equation="...i->i"),
        floats(2, 3),
    ),
}


test_answers, test_refusals = case_tests(ANSWERED, REFUSED)
