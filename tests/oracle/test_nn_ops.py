"""The layers of neural networks."""

from functools import partial

import numpy as np
import pytest
import tensorflow as tf
from harness import agrees, case_tests, floats, integers

raw = tf.raw_ops
NAN, INF = np.nan, np.inf
ONES = [1, 1, 1, 1]
PADDINGS = {
    "same": {"padding": "SAME"},
    "valid": {"padding": "VALID"},
    "explicit": {"padding": "EXPLICIT", "explicit_paddings": [0, 0, 2, 0, 1, 1, 0, 0]},
}
GRIDS = {
    "origin": {},
    "corners": {"align_corners": True},
    "half pixel": {"half_pixel_centers": True},
}


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("name", ["Relu", "Relu6", "Elu", "Selu", "Softplus", "Softsign"])
def test_activations(name, dtype):
    agrees(
        lambda x: getattr(raw, name)(features=x),
        dtype([0, 0.3, -0.3, 7, -7, 15, -15, 200, -200, INF, -INF, NAN]),
    )


@pytest.mark.parametrize("alpha", [0.2, 0.0, -1.0, 3.0])
def test_leaky_relu(alpha):
    agrees(lambda x: raw.LeakyRelu(features=x, alpha=alpha), [0, 2, -2, INF, -INF, NAN])


@pytest.mark.parametrize("padding", PADDINGS)
@pytest.mark.parametrize(("stride", "dilation", "groups"), [(1, 1, 1), (2, 1, 1), (3, 1, 2), (1, 2, 1)])
def test_conv_2d(padding, stride, dilation, groups):
    steps = {
        "strides": [1, stride, stride, 1],
        "dilations": [1, dilation, 1, 1],
        **PADDINGS[padding],
    }
    agrees(
        lambda x: raw.Conv2D(input=x, filter=floats(3, 2, 4 // groups, 6), **steps),
        floats(2, 8, 7, 4),
    )


@pytest.mark.parametrize("padding", PADDINGS)
@pytest.mark.parametrize("stride", [1, 2])
@pytest.mark.parametrize(
    ("forward", "backward"),
    [
        (raw.Conv2D, raw.Conv2DBackpropInput),
        (raw.DepthwiseConv2dNative, raw.DepthwiseConv2dNativeBackpropInput),
    ],
)
def test_convolution_and_its_transpose(forward, backward, stride, padding):
    def there_and_back(x):
        options = {
            "filter": floats(3, 2, 3, 2),
            "strides": [1, stride, stride, 1],
            **PADDINGS[padding],
        }
        y = forward(input=x, **options)
        return y, backward(input_sizes=tf.shape(x), out_backprop=y, **options)

    agrees(there_and_back, floats(2, 8, 7, 3))


@pytest.mark.parametrize("padding", ["SAME", "VALID"])
def test_volumes(padding):
    def layers(x):
        steps, weights = (
            {"strides": [1, 2, 1, 2, 1], "padding": padding},
            floats(2, 3, 2, 2, 3),
        )
        y = raw.Conv3D(input=x, filter=weights, **steps)
        back = raw.Conv3DBackpropInputV2(input_sizes=tf.shape(x), filter=weights, out_backprop=y, **steps)
        return (
            y,
            back,
            [pool(input=x, ksize=[1, 2, 3, 2, 1], **steps) for pool in (raw.MaxPool3D, raw.AvgPool3D)],
        )

    agrees(layers, floats(2, 5, 4, 5, 2))


@pytest.mark.parametrize("padding", PADDINGS)
def test_max_pool(padding):
    pool = partial(raw.MaxPool, ksize=[1, 3, 2, 1], strides=[1, 2, 3, 1], **PADDINGS[padding])
    agrees(
        lambda *inputs: [pool(input=x) for x in inputs],
        floats(2, 7, 8, 3),
        -integers(1, 5, 4, 2),
    )


@pytest.mark.parametrize("padding", ["SAME", "VALID"])
def test_average_pool(padding):
    agrees(
        lambda x: raw.AvgPool(value=x, ksize=[1, 3, 2, 1], strides=[1, 2, 1, 1], padding=padding),
        floats(2, 7, 4, 3),
    )


@pytest.mark.parametrize("name", ["FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3"])
@pytest.mark.parametrize("layout", ["NHWC", "NCHW"])
@pytest.mark.parametrize(("training", "weight"), [(False, 1.0), (True, 1.0), (True, 0.25)])
def test_batch_norm(name, layout, training, weight):
    def normalise(x):
        vectors = dict(zip(["scale", "offset", "mean", "variance"], abs(floats(4, 3)), strict=True))
        options = {
            "data_format": layout,
            "is_training": training,
            "exponential_avg_factor": weight,
        }
        # At inference, TensorFlow leaves the later results unwritten.
        return getattr(raw, name)(x=x, **vectors, **options)[: 5 if training else 3]

    agrees(normalise, floats(2, 3, 4, 3))


@pytest.mark.parametrize(("radius", "beta"), [(0, 0.5), (2, 0.75), (9, 1.3)])
def test_local_response_norm(radius, beta):
    agrees(
        lambda x: raw.LRN(input=x, depth_radius=radius, bias=2.0, alpha=0.3, beta=beta),
        floats(2, 1, 3, 6),
    )


@pytest.mark.parametrize("name", ["ResizeNearestNeighbor", "ResizeBilinear"])
@pytest.mark.parametrize("grid", GRIDS)
def test_resize(name, grid):
    def resize(x, fed):
        # The reciprocal of 41 rounds down, so its multiples fall short of their pixels.
        sizes = [
            fed,
            [1, 3],
            [5, 7],
            [9, 13],
            *(tf.shape(x)[1:3] * factor for factor in (2, 3, 41)),
        ]
        return [getattr(raw, name)(images=x, size=size, **GRIDS[grid]) for size in sizes]

    agrees(resize, integers(1, 5, 7, 2, dtype=np.uint8), [11, 4])


def conv(x, weights, strides=ONES):
    return raw.Conv2D(input=x, filter=weights, strides=strides, padding="VALID")


def transposed_conv(sizes, y):
    return raw.Conv2DBackpropInput(
        input_sizes=sizes,
        filter=floats(3, 3, 2, 4),
        out_backprop=y,
        strides=[1, 2, 2, 1],
        padding="SAME",
    )


def max_pool(x, window):
    return raw.MaxPoolV2(input=x, ksize=window, strides=window, padding="VALID")


def sparse_cross_entropy(logits, labels):
    return raw.SparseSoftmaxCrossEntropyWithLogits(features=logits, labels=labels)


def global_batch_norm(x, scaled):
    # Importing an old graph makes the whole graph that old, and so allows the op.
    tf.import_graph_def(tf.compat.v1.GraphDef(versions={"producer": 8}))
    vectors = dict(zip(["m", "v", "beta", "gamma"], abs(floats(4, 3)), strict=True))
    return raw.BatchNormWithGlobalNormalization(t=x, variance_epsilon=0.01, scale_after_normalization=scaled, **vectors)


LOGITS = [[1, 2, 3], [1000, 0, -1000], [-INF, 0, 1], [-INF, -INF, -INF]]

ANSWERED = {
    "Relu6 of integers": (tf.nn.relu6, [-3, 2, 9]),
    "Softplus of very negative numbers": (tf.nn.softplus, [-30.0, -31.0]),
    "Elu of tiny numbers": (tf.nn.elu, [-1e-10, -1e-12]),
    "Elu and Selu of small numbers": (lambda x: [tf.nn.elu(x), tf.nn.selu(x)], abs(floats(256)) * -2e-4),
    "Softmax": (lambda x: raw.Softmax(logits=x), LOGITS),
    "Softmax of nothing": (lambda x: raw.Softmax(logits=x), floats(2, 0)),
    "LogSoftmax": (lambda x: raw.LogSoftmax(logits=x), LOGITS),
    "BiasAdd": (
        lambda x, bias: raw.BiasAdd(value=x, bias=bias),
        floats(2, 3, 4),
        floats(4),
    ),
    "BiasAdd, NCHW": (
        lambda x: raw.BiasAdd(value=x, bias=floats(3), data_format="NCHW"),
        floats(2, 3, 4, 3),
    ),
    "BiasAddV1": (
        lambda x, bias: raw.BiasAddV1(value=x, bias=bias),
        floats(2, 3),
        floats(3),
    ),
    "a fed filter": (conv, floats(1, 4, 4, 2), floats(2, 2, 2, 3)),
    "an empty batch": (conv, floats(0, 4, 4, 2), floats(2, 2, 2, 3)),
    "an image that is just too small": (
        lambda x: conv(tf.compat.v1.placeholder_with_default(x, shape=None), floats(3, 3, 1, 1)),
        floats(1, 2, 4, 1),
    ),
    "Conv with two batch axes": (
        lambda x: raw.Conv(
            input=x,
            filter=floats(2, 2, 3, 4),
            strides=ONES,
            padding="SAME",
            batch_dims=2,
        ),
        floats(2, 3, 4, 5, 3),
    ),
    "a transpose to fed sizes": (transposed_conv, [1, 5, 6, 2], floats(1, 3, 3, 4)),
    "a transpose to a height and width": (
        lambda y: transposed_conv([5, 6], y),
        floats(1, 3, 3, 4),
    ),
    "MaxPoolV2": (max_pool, floats(1, 4, 6, 2), [1, 2, 3, 1]),
    "MaxPool over channels": (max_pool, floats(1, 2, 2, 6), [1, 1, 1, 3]),
    "MaxPool is finite": (
        max_pool,
        np.full((1, 2, 2, 1), -INF, np.float32),
        [1, 2, 2, 1],
    ),
    "global batch norm": (partial(global_batch_norm, scaled=True), floats(2, 2, 2, 3)),
    "global batch norm without a scale": (
        partial(global_batch_norm, scaled=False),
        floats(2, 2, 2, 3),
    ),
    "cross entropy": (
        lambda x, labels: raw.SoftmaxCrossEntropyWithLogits(features=x, labels=labels),
        floats(4, 3),
        [[0.2, 0.0, 0.8]],
    ),
    "sparse cross entropy": (sparse_cross_entropy, LOGITS[:3], [0, 2, 1]),
}

REFUSED = {
    "a bias does not broadcast": (
        "bias",
        lambda x, bias: raw.BiasAdd(value=x, bias=bias),
        floats(2, 3),
        floats(1),
    ),
    "channels that do not fit": (
        "3 channels",
        conv,
        floats(1, 4, 4, 3),
        floats(1, 1, 2, 2),
    ),
    "an image that is far too small": (
        "too small",
        conv,
        floats(1, 1, 4, 1),
        floats(3, 3, 1, 1),
    ),
    "a stride over the batch": (
        "strides",
        partial(conv, strides=[2, 1, 1, 1]),
        floats(2, 2, 2, 1),
        floats(1, 1, 1, 1),
    ),
    "a transpose to the wrong size": (
        "does not give",
        transposed_conv,
        [1, 8, 6, 2],
        floats(1, 3, 3, 4),
    ),
    "channels left over from pooling": (
        "divide",
        max_pool,
        floats(1, 2, 2, 5),
        [1, 1, 1, 3],
    ),
    "padding as wide as the window": (
        "smaller",
        lambda x: raw.MaxPool(input=x, ksize=[1, 2, 2, 1], strides=ONES, **PADDINGS["explicit"]),
        floats(1, 4, 4, 1),
    ),
    "resizing to nothing": (
        "positive",
        lambda x, to: raw.ResizeBilinear(images=x, size=to),
        floats(1, 2, 2, 1),
        [0, 2],
    ),
    "a label out of range": ("3", sparse_cross_entropy, floats(2, 3), [0, 3]),
}


test_answers, test_refusals = case_tests(ANSWERED, REFUSED)
