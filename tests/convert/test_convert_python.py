"""`tfuse.convert`."""

import numpy as np
import pytest
import tensorflow as tf
from litert import normal, ops_of, weights

import tfuse


@pytest.fixture
def model(bench):
    return bench.save(lambda x: tf.nn.relu(x @ weights(64, 32)), x=[None, 64])


def test_writes_what_the_command_does(bench, model):
    path, data = bench.path(".tflite"), bench.path(".npz")
    np.savez(data, x=normal(20, 64))
    for options, flags in [
        ({}, []),
        ({"quantize": "weights", "signature": "serving_default", "tags": "serve"}, ["--quantize=weights"]),
        ({"calibrate": normal(20, 64), "ranges": "min-max"}, ["--calibrate", data, "--ranges=min-max"]),
    ]:
        tfuse.convert(model, path, **options)
        assert path.read_bytes() == bench.convert(model, *flags).read_bytes()


def test_refuses_a_flex_op_or_warns_of_it(bench):
    model, path = bench.save(lambda x: tf.linalg.inv(x), x=[3, 3]), bench.path(".tflite")
    with pytest.raises(tfuse.Error, match="MatrixInverse"):
        tfuse.convert(model, path)
    with pytest.warns(UserWarning, match="Flex delegate: MatrixInverse"):
        tfuse.convert(model, path, select_tf_ops=True)
    assert list(ops_of(path)) == ["FlexMatrixInverse"]


def test_bad_choices_leave_no_file(bench, model):
    before = set(bench.folder.iterdir())
    for output, options, cause in [
        ("a.tflite", {"quantize": "int4"}, "none of float16"),
        ("a.tflite", {"calibrate": normal(4, 64) * np.nan}, "NaN"),
        ("missing/a.tflite", {}, "cannot write"),
    ]:
        with pytest.raises(tfuse.Error, match=cause):
            tfuse.convert(model, bench.folder / output, **options)
    assert set(bench.folder.iterdir()) == before
