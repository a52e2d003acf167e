"""float16 and the two int8 forms."""

import subprocess

import numpy as np
import pytest
import tensorflow as tf
from ai_edge_litert.schema_py_generated import TensorType
from litert import BINARY, NAMES, RESOLVERS, Runtime, normal, op_name, parsed, relative_error, versions_of, weights

nn = tf.nn
IMAGES = normal(64, 12, 12, 8)
LAYERS = {"CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED"}


def network(x):
    x = nn.relu(nn.conv2d(x, weights(3, 3, 8, 128), 1, "SAME") + weights(128))
    x = x + nn.depthwise_conv2d(x, weights(3, 3, 128, 1) * 8, [1] * 4, "SAME")
    x = tf.concat([nn.max_pool2d(x, 3, 3, "VALID"), nn.avg_pool2d(x, 3, 3, "VALID")], 3)
    return tf.tanh(tf.reshape(x, [-1, 4096]) @ weights(4096, 64)) @ weights(64, 20)


@pytest.fixture
def model(bench):
    return bench.save(network, x=[None, 12, 12, 8])


def data_file(bench, **arrays):
    np.savez(path := bench.path(".npz"), **arrays)
    return path


def errors(path, function, x):
    return [
        relative_error(Runtime(path, it)({"x": x})["y"], function(tf.constant(x)).numpy()) for it in RESOLVERS.values()
    ]


def layer_inputs(path):
    """The types of the activations that the layers take."""
    model = parsed(path)
    graph = model.subgraphs[0]
    return {graph.tensors[it.inputs[0]].type for it in graph.operators if op_name(model, it) in LAYERS}


@pytest.mark.parametrize(("form", "shrinks", "bound"), [("float16", 1.9, 1e-3), ("weights", 3.5, 0.03)])
def test_narrow_weights(bench, model, form, shrinks, bound):
    path = bench.convert(model, "--quantize", form)
    assert bench.convert(model).stat().st_size > shrinks * path.stat().st_size
    assert layer_inputs(path) == {TensorType.FLOAT32}
    assert max(errors(path, network, normal(5, 12, 12, 8))) < bound


@pytest.mark.parametrize("ranges", ["min-max", "percentile", "least-error"])
def test_calibrated_int8_has_float_ends(bench, model, ranges):
    path = bench.convert(model, "--calibrate", data_file(bench, x=IMAGES), "--ranges", ranges)
    assert bench.convert(model).stat().st_size > 3.5 * path.stat().st_size
    assert layer_inputs(path) == {TensorType.INT8}
    interpreter = Runtime(path).interpreter
    assert {it["dtype"] for it in interpreter.get_input_details() + interpreter.get_output_details()} == {np.float32}
    assert max(errors(path, network, normal(5, 12, 12, 8))) < 0.06


@pytest.mark.parametrize("width", [8, 64])
def test_embedding_tables_shrink(bench, width):
    def embed(x):
        return tf.gather(normal(4000, width), x)

    model = bench.save(embed, x=tf.TensorSpec([None, 3], tf.int32))
    path = bench.convert(model, "--quantize", "weights")
    assert bench.convert(model).stat().st_size > 3.5 * path.stat().st_size
    assert max(errors(path, embed, np.int32([[0, 3999, 7], [5, 5, 1234]]))) < 0.015
    assert 2 in {it.version for it in parsed(path).operatorCodes if NAMES[it.builtinCode] == "GATHER"}


def test_weights_beyond_float16_stay_float32(bench):
    def function(x):
        return x @ (weights(64, 64) * 1e7)

    assert (
        max(errors(bench.convert(bench.save(function, x=[2, 64]), "--quantize=float16"), function, normal(2, 64)))
        < 1e-6
    )


def test_a_channel_of_tiny_weights_keeps_its_bias(bench):
    def function(x):
        return x @ (weights(16, 4) * np.float32([1, 1e-12, 0, 1])) + 2

    x = normal(64, 16)
    path = bench.convert(bench.save(function, x=[None, 16]), "--calibrate", data_file(bench, x=x))
    assert layer_inputs(path) == {TensorType.INT8}
    assert max(errors(path, function, x)) < 0.01


def test_a_product_with_finer_steps_than_its_factors_needs_version_3(bench):
    def rounded(x, most):
        return tf.quantization.fake_quant_with_min_max_args(x, -most, most)

    def function(x):
        x = rounded(rounded(x, 8.0) @ weights(4, 4), 64.0)
        return rounded(x * rounded(x[::-1], 64.0), 8.0)

    assert versions_of(bench.convert(bench.save(function, x=[2, 4]), "--quantize", "int8"))["MUL"] == 3


def test_the_ranges_of_fake_quant_nodes_are_honoured(bench):
    def function(x):
        x = tf.quantization.fake_quant_with_min_max_args(x, -1.0, 1.55)
        return tf.quantization.fake_quant_with_min_max_vars(nn.relu(x @ weights(16, 8)), 0.0, 2.55)

    model, x = bench.save(function, x=[None, 16]), normal(64, 16)
    for flags in (["--quantize", "int8"], ["--calibrate", data_file(bench, x=x * 9)]):
        path = bench.convert(model, *flags)
        details = Runtime(path).interpreter.get_tensor_details()
        grids = [it["quantization"] for it in details if it["dtype"] == np.int8 and it["shape_signature"][0] == -1]
        np.testing.assert_allclose(grids, [(0.01, -28), (0.01, -128)], rtol=1e-6)
        assert max(errors(path, function, x)) < 0.02


def test_a_quantised_model_stays_int8(bench, model):
    smaller = bench.path()
    command = [BINARY, "quantize", model, "-o", smaller, "--calibrate", data_file(bench, x=IMAGES)]
    subprocess.run(command, check=True, capture_output=True)
    path, loaded = bench.convert(smaller), tf.saved_model.load(str(smaller))
    assert bench.convert(model).stat().st_size > 3.5 * path.stat().st_size
    assert TensorType.INT8 in layer_inputs(path)
    assert max(errors(path, lambda x: loaded.signatures["serving_default"](x=x)["y"], IMAGES[:5])) < 0.03


@pytest.mark.parametrize(
    ("x", "cause"), [(IMAGES[:0], "empty"), (IMAGES * np.nan, "NaN"), (IMAGES[:, :5], "does not fit")]
)
def test_bad_calibration_data_is_refused(bench, model, x, cause):
    assert cause in bench.refusal(model, "--calibrate", data_file(bench, x=x))


def test_int8_needs_ranges_and_data_needs_int8(bench, model):
    assert "data to calibrate on" in bench.refusal(model, "--quantize", "int8")
    assert "only the form int8" in bench.refusal(model, "--quantize=float16", "--calibrate", data_file(bench, x=IMAGES))
