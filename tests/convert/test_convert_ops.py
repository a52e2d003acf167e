"""Float32 files against TensorFlow, and the builtin ops that they are made of."""

import numpy as np
import pytest
import tensorflow as tf
from litert import batches, normal, ops_of, versions_of, weights

nn = tf.nn


def conv_block(x):
    x = nn.conv2d(x, weights(3, 3, 4, 8), 2, "SAME") + weights(8)
    x = nn.relu6(nn.batch_normalization(x, weights(8), 1 + weights(8) ** 2, weights(8), 1 + weights(8), 1e-3))
    return nn.relu(nn.depthwise_conv2d(x, weights(3, 3, 8, 2), [1] * 4, "VALID") * weights(16))


def upsampled(x, size, stride, padding):
    height, width = (it * stride + (size - stride if padding == "VALID" else 0) for it in x.shape[1:3])
    shape = [tf.shape(x)[0], height, width, 3]
    return nn.relu(nn.conv2d_transpose(x, weights(size, size, 3, 4), shape, stride, padding) + weights(3))


# Each takes [batch, 9, 8, 4], and must be made of just these ops.
FORMS = {
    "conv block": (conv_block, {"CONV_2D", "DEPTHWISE_CONV_2D"}),
    "dense": (lambda x: nn.relu(tf.reshape(x, [-1, 288]) @ weights(288, 5) + 1), {"RESHAPE", "FULLY_CONNECTED"}),
    "pooling": (lambda x: nn.max_pool2d(x, [3, 2], [2, 1], "SAME"), {"MAX_POOL_2D"}),
    "dilated": (lambda x: nn.atrous_conv2d(x, weights(3, 3, 4, 2), 2, "SAME"), {"CONV_2D"}),
    "dilated depthwise": (
        lambda x: nn.depthwise_conv2d(x, weights(3, 3, 4, 1), [1] * 4, "SAME", dilations=[2, 2]) + weights(4),
        {"DEPTHWISE_CONV_2D"},
    ),
    "explicit padding": (
        lambda x: nn.conv2d(tf.pad(x, [[0, 0], [3, 1], [0, 2], [0, 0]]), weights(3, 3, 4, 2), 2, "VALID"),
        {"PAD", "CONV_2D"},
    ),
    "upsampled": (lambda x: upsampled(x, 2, 2, "VALID"), {"CONV_2D", "DEPTH_TO_SPACE"}),
    "gelu": (lambda x: nn.gelu(x), {"GELU"}),
    "gelu by tanh": (lambda x: nn.gelu(x, approximate=True), {"GELU"}),
    "hard swish": (lambda x: x * nn.relu6(x + 3) / 6, {"HARD_SWISH"}),
    "leaky relu": (lambda x: nn.leaky_relu(x), {"LEAKY_RELU"}),
    "prelu": (lambda x: nn.relu(x) + weights(4) * nn.relu(-x), {"PRELU"}),
    "variance": (lambda x: nn.moments(x, [1, 2], keepdims=True)[1], {"MEAN", "SQUARED_DIFFERENCE"}),
    "resize": (lambda x: tf.image.resize(x, [13, 5]), {"RESIZE_BILINEAR"}),
    "attention": (lambda x: nn.softmax(tf.matmul(x, x, transpose_b=True)) @ x, {"BATCH_MATMUL", "SOFTMAX"}),
}

# Each takes [batch, 9, 8, 4] too.
COMPOSED = {
    "overlapping upsampling": lambda x: {it: upsampled(x, 3, 2, it) for it in ("SAME", "VALID")},
    "slices": lambda x: {"a": x[:, -1], "b": x[::-1, 1::2, :0:-3], "c": x[-1:, ..., 1:3], "d": x[::2]},
    "pooling in depth": lambda x: nn.avg_pool3d(nn.max_pool3d(x[..., None], 2, 1, "VALID"), 3, 2, "SAME"),
    "functions": lambda x: {
        it.__name__: it(tf.tanh(x) * 0.9)
        for it in (tf.math.erf, tf.math.erfc, tf.math.log1p, tf.math.expm1, tf.asin, tf.atan, tf.sinh, tf.asinh)
    },
    "search": lambda x: {"best": tf.argmax(x, 2), "top": nn.top_k(x, 2).indices, "where": tf.where(x > 1)},
    "spectra": lambda x: {
        "size": tf.abs(tf.signal.rfft(tf.transpose(x, [0, 1, 3, 2]))),
        "filtered": tf.signal.irfft(tf.signal.rfft(x, [6]) * tf.complex(weights(4), weights(4)[::-1].copy())),
    },
    "scatters": lambda x: {
        it.__name__: it(x, [[0, 2], [0, 5], [0, 2]], normal(3, 8, 4))
        for it in (tf.tensor_scatter_nd_update, tf.tensor_scatter_nd_add, tf.tensor_scatter_nd_max)
    },
    "upsampling in depth": lambda x: nn.conv3d_transpose(
        x[:, None], weights(2, 3, 1, 2, 4), [tf.shape(x)[0], 2, 27, 8, 2], [2, 3, 1], "SAME"
    ),
    "sizes as data": lambda x: tf.range(tf.shape(x)[0] * 2) + tf.size(x),
    "narrow integers": lambda x: tf.cast(tf.abs(x) * 20, tf.uint8) * 7 + 200,
    "outputs that compute nothing": lambda x: {"same": x, "again": x, "constant": tf.constant([1.0, 2.0])},
}


@pytest.mark.parametrize("name", FORMS)
def test_takes_the_form_that_kernels_do_best(bench, name):
    function, ops = FORMS[name]
    assert set(ops_of(bench.check(function, batches(9, 8, 4), x=[None, 9, 8, 4]))) == ops


@pytest.mark.parametrize("name", COMPOSED)
def test_agrees_where_no_one_op_serves(bench, name):
    bench.check(COMPOSED[name], batches(9, 8, 4), x=[None, 9, 8, 4])


def test_a_fixed_batch_gets_the_transposed_convolution(bench):
    path = bench.check(lambda x: upsampled(x, 3, 2, "SAME"), [{"x": normal(2, 5, 6, 4)}], x=[2, 5, 6, 4])
    assert set(ops_of(path)) == {"TRANSPOSE_CONV"}


def test_images_may_change_in_size(bench):
    calls = [{"x": normal(*shape, 4)} for shape in [(1, 9, 8), (2, 12, 15), (1, 7, 7)]]
    bench.check(lambda x: tf.reduce_mean(conv_block(x), [1, 2]), calls, x=[None, None, None, 4])


def test_inputs_do_not_have_to_share_a_batch(bench):
    calls = [{"a": normal(left, 3), "b": normal(right, 3, seed=2)} for left, right in [(4, 4), (1, 3), (5, 1)]]
    path = bench.check(lambda a, b: a * b + a, calls, a=[None, 3], b=[None, 3])
    assert set(ops_of(path)) == {"MUL", "ADD"}


def test_an_input_of_unknown_rank(bench):
    bench.check(lambda x: nn.relu(x * 2 + 1), [{"x": normal(3)}, {"x": normal(2, 3, 2)}], x=tf.TensorSpec(None))


def test_floats_are_floored_after_dividing_in_float32(bench):
    calls = [{"a": np.float32([1, -1, 7, 0.9]), "b": np.float32([0.1, 3, -2, 0.3])}]
    bench.check(lambda a, b: a // b, calls, a=[4], b=[4])


@pytest.mark.parametrize(
    ("op", "version", "function", "x"),
    [
        ("TRANSPOSE", 4, tf.transpose, normal(2, 3, 2, 3, 2)),
        ("TRANSPOSE", 6, tf.transpose, normal(2, 3, 2, 3, 2, 3)),
        ("TRANSPOSE", 8, tf.transpose, normal(2, 3, 2, 3, 2, 3, 2)),
        ("MAXIMUM", 3, lambda x: tf.maximum(x, weights(2)), normal(2, 3, 2, 3, 2)),
        ("SUB", 4, lambda x: 7 - x, np.int64([1, 2**40])),
    ],
)
def test_an_op_states_the_version_that_it_needs(bench, op, version, function, x):
    path = bench.check(lambda x: function(x), [{"x": x}], x=tf.TensorSpec(x.shape, x.dtype))
    assert versions_of(path)[op] == version


def test_int64_divides_exactly(bench):
    numbers = np.random.default_rng(0).integers(-(2**62), 2**62, 200) >> np.arange(200) % 62
    numbers[:2] = np.iinfo("int64").min, np.iinfo("int64").max
    calls = [{"a": numbers, "b": np.roll(numbers, 31) | 1}, {"a": numbers, "b": np.full(200, 3)}]
    spec = tf.TensorSpec([None], tf.int64)
    bench.check(lambda a, b: {"floor": a // b, "cut": tf.truncatediv(a, b)}, calls, a=spec, b=spec)
