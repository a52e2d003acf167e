"""Quantization. Codes must be equal, so they are fed and fetched as the integers that store them."""

import numpy as np
import pytest
import tensorflow as tf
from harness import agrees, floats, refuses

raw = tf.raw_ops
STORAGE = {tf.quint8: tf.uint8, tf.qint8: tf.int8, tf.quint16: tf.uint16, tf.qint16: tf.int16, tf.qint32: tf.int32}
# Many of these fall on a half between two codes.
GRID = np.arange(-1500, 1500, dtype=np.float32).reshape(-1, 3) / np.float32(255)
RANGES = [(-1.0, 1.0), (-0.3, 5.1), (0.5, 2.5), (-4.0, -1.0), (0.0, 0.0)]
MINS, MAXES = np.float32([-1, 0, -2.5]), np.float32([1, 0, 0.7])
EXACT = 1e-9
WINDOW = {"strides": [1, 2, 2, 1], "padding": "SAME"}


def codes(*shape, dtype=np.uint8):
    limits = np.iinfo(dtype)
    return np.random.default_rng(shape).integers(limits.min, limits.max, shape, dtype, endpoint=True)


def codes_agree(function, *inputs):
    """Integer arrays arrive as codes."""
    quantized = {storage: dtype for dtype, storage in STORAGE.items()}

    def stored(*xs):
        results = function(*(tf.bitcast(x, quantized.get(x.dtype, x.dtype)) for x in xs))
        return [tf.bitcast(y, STORAGE.get(y.dtype, y.dtype)) for y in tf.nest.flatten(results)]

    agrees(stored, *inputs, tolerance=1e-6)


@pytest.mark.parametrize("options", [{}, {"num_bits": 4, "narrow_range": True}])
def test_fake_quantization(options):
    def quantize(x, mins, maxes):
        fixed = [raw.FakeQuantWithMinMaxArgs(inputs=x, min=a, max=b, **options) for a, b in RANGES[:-1]]
        learnt = [raw.FakeQuantWithMinMaxVars(inputs=x, min=a, max=b, **options) for a, b in RANGES]
        return fixed, learnt, raw.FakeQuantWithMinMaxVarsPerChannel(inputs=x, min=mins, max=maxes, **options)

    agrees(quantize, GRID, MINS, MAXES, tolerance=EXACT)


@pytest.mark.parametrize(
    "options",
    [{}, {"signed_input": False, "round_mode": "HALF_UP"}, {"narrow_range": True, "num_bits": 3}],
)
@pytest.mark.parametrize("given", [False, True])
def test_round_trip(given, options):
    def quantize(x, mins, maxes):
        rest = {"input": x, "range_given": given, **options}
        whole = [raw.QuantizeAndDequantizeV4(input_min=a, input_max=b, **rest) for a, b in RANGES]
        channels = {"input_min": mins, "input_max": maxes, "axis": 1}
        if given:
            return whole, raw.QuantizeAndDequantizeV3(input=x, num_bits=6, **channels)
        return whole, raw.QuantizeAndDequantizeV2(**channels, **rest)

    agrees(quantize, GRID, MINS, MAXES, tolerance=EXACT)


def test_given_range_has_no_axis():
    refuses(
        lambda x: raw.QuantizeAndDequantizeV2(input=x, input_min=MINS, input_max=MAXES, axis=1, range_given=True), GRID
    )


def test_round_trip_v3():
    def quantize(x, low, bits):
        return raw.QuantizeAndDequantizeV3(input=x, input_min=low, input_max=2.0, num_bits=bits)

    agrees(quantize, GRID, -1.0, 5, tolerance=EXACT)
    refuses(quantize, GRID, 3.0, 5)
    refuses(quantize, GRID, -1.0, 0)


@pytest.mark.parametrize("mode", ["MIN_COMBINED", "MIN_FIRST", "SCALED"])
@pytest.mark.parametrize("dtype", STORAGE, ids=lambda dtype: dtype.name)
def test_quantize_and_dequantize(dtype, mode):
    def convert(x, y, mins, maxes):
        cases = [{"min_range": a, "max_range": b} for a, b in RANGES]
        if mode != "MIN_FIRST":
            cases.append({"min_range": mins, "max_range": maxes, "axis": 1, "narrow_range": True})
        if mode == "SCALED":
            yield raw.QuantizeV2(input=x, T=dtype, mode=mode, round_mode="HALF_TO_EVEN", **cases[0])
        for case in cases:
            yield raw.QuantizeV2(input=x, T=dtype, mode=mode, **case)
            yield raw.Dequantize(input=y, mode=mode, **case)

    stored = codes(50, 3, dtype=STORAGE[dtype].as_numpy_dtype)
    codes_agree(lambda *inputs: list(convert(*inputs)), GRID, stored, MINS, MAXES)


def test_reversed_range():
    refuses(lambda x: raw.QuantizeV2(input=x, min_range=1.0, max_range=-1.0, T=tf.quint8)[1], floats(3))


def test_requantize():
    def narrow(x, low, high):
        given = {"input": x, "input_min": low, "input_max": high}
        asked = raw.Requantize(requested_output_min=-0.3, requested_output_max=1.7, out_type=tf.quint8, **given)
        return asked, raw.RequantizationRange(**given), raw.QuantizeDownAndShrinkRange(out_type=tf.quint8, **given)

    codes_agree(narrow, codes(40, 9, dtype=np.int32) >> 6, -100.0, 130.0)


def ranges(first, second):
    return {f"min_{first}": -0.7, f"max_{first}": 3.1, f"min_{second}": -2.0, f"max_{second}": 0.9}


def test_products():
    def convolve(x, w):
        return raw.QuantizedConv2D(input=x, filter=w, **ranges("input", "filter"), **WINDOW)

    codes_agree(convolve, codes(2, 6, 5, 3), codes(3, 3, 3, 4))
    codes_agree(
        lambda a, b: raw.QuantizedMatMul(a=a, b=b, transpose_b=True, **ranges("a", "b")), codes(3, 900), codes(4, 900)
    )


@pytest.mark.parametrize("shapes", [[(4, 5), (4, 5)], [(4, 5), (5,)], [(1,), (4, 5)], [(4, 5), ()], [(), ()]])
@pytest.mark.parametrize("op", [raw.QuantizedAdd, raw.QuantizedMul])
def test_arithmetic(op, shapes):
    codes_agree(lambda x, y: op(x=x, y=y, **ranges("x", "y")), *(codes(*shape) for shape in shapes))


def test_bias():
    def add(x, bias):
        return raw.QuantizedBiasAdd(input=x, bias=bias, out_type=tf.qint32, **ranges("input", "bias"))

    codes_agree(add, codes(20, 5), codes(5))


@pytest.mark.parametrize(("dtype", "storage"), [(tf.quint8, np.uint8), (tf.qint32, np.int32)])
def test_activations_and_layout(dtype, storage):
    def layers(x, low, high):
        given = {"features": x, "min_features": low, "max_features": high, "out_type": dtype}
        return (
            raw.QuantizedRelu(**given),
            raw.QuantizedRelu6(**given),
            raw.QuantizedReshape(tensor=x, shape=[-1, 4], input_min=low, input_max=high),
            raw.QuantizedConcat(concat_dim=1, values=[x, x], input_mins=[low, -1.0], input_maxes=[high, 2.0]),
        )

    codes_agree(layers, codes(10, 6, dtype=storage), -3.0, 9.0)


@pytest.mark.parametrize("op", [raw.QuantizedMaxPool, raw.QuantizedAvgPool])
def test_pooling(op):
    codes_agree(lambda x: op(input=x, min_input=-1.0, max_input=2.0, ksize=[1, 3, 3, 1], **WINDOW), codes(2, 7, 8, 5))


@pytest.mark.parametrize("options", [{}, {"output_range_given": True, "given_y_min": -1.0, "given_y_max": 1.5}])
def test_instance_norm(options):
    codes_agree(lambda x: raw.QuantizedInstanceNorm(x=x, x_min=-1.0, x_max=4.0, **options), codes(2, 4, 4, 3))


@pytest.mark.parametrize("grid", [{}, {"align_corners": True}, {"half_pixel_centers": True}])
@pytest.mark.parametrize("size", [[7, 3], [4, 5]])
def test_resize(size, grid):
    for x in (codes(2, 4, 5, 3), floats(2, 4, 5, 3)):
        codes_agree(lambda x: raw.QuantizedResizeBilinear(images=x, size=size, min=-1.0, max=2.0, **grid), x)
