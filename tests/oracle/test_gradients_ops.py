"""Gradients, mostly as TensorFlow derives them from the forward op."""

import numpy as np
import pytest
import tensorflow as tf
from harness import agrees, floats, refuses

raw = tf.raw_ops
NAN, INF = np.nan, np.inf
GRIDS = [{}, {"align_corners": True}, {"half_pixel_centers": True}]
EXPLICIT = {"padding": "EXPLICIT", "explicit_paddings": [0, 0, 2, 0, 1, 1, 0, 0]}
PADDINGS = [{"padding": "SAME"}, {"padding": "VALID"}, EXPLICIT]
FROM_RESULT = ["TanhGrad", "SigmoidGrad", "SqrtGrad", "RsqrtGrad", "ReciprocalGrad", "InvGrad"]


def gradient_agrees(function, *inputs):
    def gradients(*xs):
        y = function(*xs)
        weights = tf.reshape(tf.sin(tf.cast(tf.range(tf.size(y)), y.dtype)), tf.shape(y))
        return tf.gradients(y, xs, weights)

    agrees(gradients, *inputs)


@pytest.mark.parametrize("name", FROM_RESULT)
def test_from_result(name):
    def gradient(y, dy):
        return getattr(raw, name)(y=y, dy=dy)

    agrees(gradient, [0.3, -2, 0, 0, INF, NAN], [2.0, -1, 0, 1, 0, 1])
    agrees(gradient, np.complex64([1 + 2j, -0.5j]), np.complex64([2 - 1j, 3]))
    refuses(gradient, floats(2, 3), floats(3))


@pytest.mark.parametrize("name", ["Relu", "Relu6", "LeakyRelu", "Elu", "Selu", "Softplus", "Softsign"])
def test_activations(name):
    second = "outputs" if name in ("Elu", "Selu") else "features"
    agrees(
        lambda dy, x: getattr(raw, name + "Grad")(gradients=dy, **{second: x}),
        [1, 2, 3, 4, 5, 6, INF, 8],
        [0, 0.5, -0.5, 6, 7, -100, -1, NAN],
    )


@pytest.mark.parametrize("layout", ["NHWC", "NCHW"])
def test_bias(layout):
    agrees(lambda dy: raw.BiasAddGrad(out_backprop=dy, data_format=layout), floats(2, 3, 4, 5))


@pytest.mark.parametrize("padding", ["SAME", "VALID"])
@pytest.mark.parametrize("name", ["AvgPool", "MaxPool", "MaxPoolV2", "AvgPool3D", "MaxPool3D"])
def test_pooling_with_ties(name, padding):
    depth = [2] if name.endswith("3D") else []
    steps = {"ksize": [1, *depth, 3, 2, 1], "strides": [1, *depth, 1, 3, 1], "padding": padding}
    argument = "value" if name == "AvgPool" else "input"
    gradient_agrees(lambda x: getattr(raw, name)(**{argument: x}, **steps), floats(2, *depth, 6, 7, 3).round())


def test_max_pool_with_explicit_padding_and_odd_values():
    x = floats(1, 5, 4, 2)
    x[0, 0, 0], x[0, 2, 2], x[0, 3:] = NAN, NAN, -INF
    gradient_agrees(lambda x: raw.MaxPool(input=x, ksize=[1, 3, 2, 1], strides=[1, 2, 1, 1], **EXPLICIT), x)


@pytest.mark.parametrize("padding", PADDINGS)
@pytest.mark.parametrize("forward", [raw.Conv2D, raw.DepthwiseConv2dNative])
def test_filter(forward, padding):
    x, w = floats(2, 7, 6, 3), floats(3, 2, 3, 2)
    gradient_agrees(lambda x, w: forward(input=x, filter=w, strides=[1, 2, 2, 1], **padding), x, w)


def test_filter_3d():
    x, w = floats(2, 4, 5, 3, 2), floats(2, 3, 2, 2, 3)
    gradient_agrees(lambda x, w: raw.Conv3D(input=x, filter=w, strides=[1, 1, 2, 1, 1], padding="SAME"), x, w)


@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize("version", ["", "V2", "V3"])
def test_batch_norm(version, training):
    def gradients(dy, x, scale, mean, variance):
        spaces = {"reserve_space_1": mean, "reserve_space_2": variance}
        if version == "V3":
            spaces["reserve_space_3"] = 0.0
        op = getattr(raw, "FusedBatchNormGrad" + version)
        return list(op(y_backprop=dy, x=x, scale=scale, is_training=training, **spaces))

    x = floats(2, 3, 4, 2)
    agrees(gradients, np.sin(5 * x), x, [2.0, -1.0], [0.1, -0.2], [0.5, 2.0])


def test_local_response_norm():
    gradient_agrees(lambda x: raw.LRN(input=x, depth_radius=2, bias=2.0, alpha=0.3, beta=0.75), floats(1, 2, 3, 7))


@pytest.mark.parametrize("mode", ["REFLECT", "SYMMETRIC"])
def test_mirror_pad(mode):
    gradient_agrees(lambda x: tf.pad(x, [[2, 1], [0, 3]], mode), floats(3, 4))
    refuses(lambda dy: raw.MirrorPadGrad(input=dy, paddings=[[3, 0]], mode=mode), floats(5))


@pytest.mark.parametrize("grid", GRIDS)
@pytest.mark.parametrize("forward", [raw.ResizeBilinear, raw.ResizeNearestNeighbor])
def test_resize(forward, grid):
    gradient_agrees(lambda x: forward(images=x, size=[7, 3], **grid), floats(2, 3, 5, 2))
