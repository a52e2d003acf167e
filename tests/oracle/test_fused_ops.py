"""Ops that Grappler and the old graph transforms fuse."""

import numpy as np
import pytest
import tensorflow as tf
from harness import agrees, floats, refuses
from tensorflow.python.framework import op_def_library, op_def_registry

raw = tf.raw_ops
WINDOW = {"strides": [1, 2, 1, 1], "padding": "SAME"}
STATISTICS = [np.float32(vector) for vector in ([2, -1], [0.5, 1], [0.1, -0.3], [0.5, 3])]
AMOUNTS = [[0, 0], [2, 1], [0, 3], [0, 0]]


def internal(name, **arguments):
    """TensorFlow has no Python wrappers for these."""
    signature = op_def_registry.get(name)
    counts = {arg.number_attr for arg in signature.input_arg}
    defaults = {
        attr.name: None for attr in signature.attr if attr.HasField("default_value") and attr.name not in counts
    }
    return op_def_library._apply_op_helper(name, name="fused", **(defaults | arguments))[3]


@pytest.mark.parametrize("activation", ["", "Relu", "Relu6", "Elu", "LeakyRelu", "Tanh", "Sigmoid"])
def test_matmul(activation):
    fused = {"fused_ops": ["BiasAdd", *activation.split()], "leakyrelu_alpha": 0.1, "transpose_b": True}
    agrees(lambda a: internal("_FusedMatMul", a=a, b=floats(5, 4), args=[floats(5)], **fused), 3 * floats(3, 4))


def test_missing_argument():
    refuses(lambda a: internal("_FusedMatMul", a=a, b=floats(4, 5), args=[], fused_ops=["BiasAdd"]), floats(3, 4))


@pytest.mark.parametrize(("first", "arguments"), [("BiasAdd", STATISTICS[:1]), ("FusedBatchNorm", STATISTICS)])
def test_conv_2d(first, arguments):
    fused = {"fused_ops": [first, "Relu"], "args": arguments, "num_args": len(arguments), "host_args": []}
    agrees(
        lambda x: internal("_FusedConv2D", input=x, filter=floats(3, 2, 3, 2), epsilon=0.01, **fused, **WINDOW),
        floats(2, 5, 4, 3),
    )


def test_composition():
    names = ["Selu", "Square", "Inv", "Log1p", "Neg", "Relu6", "Cos", "Rint"]
    for count in (4, len(names)):
        agrees(lambda x, count=count: internal("_UnaryOpsComposition", x=x, op_names=names[:count]), floats(9))


@pytest.mark.parametrize("mode", ["REFLECT", "SYMMETRIC"])
def test_pad_and_convolve(mode):
    rest = {"filter": floats(3, 2, 3, 2), "mode": mode, **WINDOW}
    # One image: for later ones, TensorFlow reuses rows of the first that it has cached.
    x = floats(1, 5, 4, 3)
    agrees(lambda x: raw.FusedPadConv2D(input=x, paddings=AMOUNTS, **rest), x)
    refuses(lambda x: raw.FusedPadConv2D(input=x, paddings=[[1, 0], *AMOUNTS[1:]], **rest), x)
    for corners in (False, True):
        resize = {"size": [7, 6], "resize_align_corners": corners, "paddings": AMOUNTS}
        agrees(lambda x, resize=resize: raw.FusedResizeAndPadConv2D(input=x, **resize, **rest), x)
