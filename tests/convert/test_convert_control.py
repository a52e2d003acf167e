"""Loops, branches, lists, variables and tables."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from litert import RESOLVERS, Runtime, batches, normal, ops_of, weights

layers = keras.layers


@pytest.mark.parametrize(
    "make", [lambda: layers.Bidirectional(layers.LSTM(6)), lambda: layers.GRU(5, return_sequences=True)]
)
def test_recurrent_layers_take_any_batch_and_length(bench, make):
    layer = make()
    layer.build((None, None, 3))
    calls = [{"x": normal(rows, steps, 3)} for rows, steps in [(1, 4), (3, 7), (2, 1)]]
    assert "WHILE" in ops_of(bench.check(lambda x: layer(x), calls, layer, x=[None, None, 3]))


def test_a_loop_that_data_ends_fills_a_growing_list(bench):
    def halve(x):
        def step(i, x, seen):
            return i + 1, x / 2, seen.write(i, x)

        start = (0, x, tf.TensorArray(tf.float32, 0, dynamic_size=True))
        return tf.while_loop(lambda i, x, seen: tf.reduce_max(tf.abs(x)) > 0.1, step, start)[2].stack()

    bench.check(halve, batches(3), x=[None, 3])


def test_branches_inside_a_loop_see_the_tensors_around_them(bench):
    def function(x):
        def step(i, y):
            branches = [lambda: y + x, lambda: tf.tanh(y @ weights(3, 3)), lambda: x]
            return i + 1, tf.cond(tf.reduce_sum(y) > 0, lambda: tf.switch_case(i % 3, branches), lambda: -y)

        return tf.while_loop(lambda i, _: i < 5, step, (tf.constant(0), x))[1]

    assert {"IF", "WHILE"} <= set(ops_of(bench.check(function, batches(3), x=[None, 3])))


def test_branches_may_give_constants_and_sizes(bench):
    def function(x):
        def step(i, total):
            rows, flag = tf.cond(i > 1, lambda: (tf.shape(x)[0], True), lambda: (7, False))
            return i + 1, tf.cond(flag, lambda: total + rows, lambda: tf.size(x))

        return tf.while_loop(lambda i, _: tf.cond(i < 4, lambda: True, lambda: False), step, (0, tf.constant(0)))[1]

    bench.check(function, batches(3), x=[None, 3])


def test_a_size_that_one_branch_requires_does_not_bind_the_other(bench):
    def function(x):
        y = tf.cond(tf.shape(x)[0] == 5, lambda: tf.reduce_sum(tf.reshape(x, [5, 3])), lambda: tf.reduce_max(x))
        return {"y": x + y, "same": x, "flat": tf.reshape(x, [-1])}

    bench.check(function, batches(3), x=[None, 3])


def test_suppression_breaks_ties_and_flips_boxes_as_tensorflow_does(bench):
    def function(x):
        return tf.image.non_max_suppression(x[:, :4], tf.round(x[:, 4] * 2), 12, 0.3, -1.0)

    bench.check(function, [{"x": normal(rows, 5)} for rows in (40, 3)], x=[None, 5])


def test_signatures_share_a_variable_from_call_to_call(bench):
    total, spec = tf.Variable([1.0, 2.0]), {"x": [2]}
    signatures = {"add": (lambda x: total.assign_add(x), spec), "scale": (lambda x: total * x, spec)}
    model, x = bench.save_all(signatures, total), {"x": np.float32([10, 20])}
    for resolver in RESOLVERS.values():
        runtime = Runtime(bench.convert(model), resolver)
        answers = [runtime(x, key)["y"].tolist() for key in ("scale", "add", "add", "scale")]
        assert answers == [[10, 40], [11, 22], [21, 42], [210, 840]]
    assert set(ops_of(bench.convert(model, "--signature", "scale"))) == {"MUL"}


@pytest.mark.parametrize(
    ("keys", "values", "default", "wanted"),
    [
        (["ant", "bee", "cat"], [0.5, 1.5, 2.5], -1.0, np.array([b"cat", b"dog", b"ant"], object)),
        (np.int64([70, -3, 2**40, 5, 6]), list("abcde"), "?", np.int64([[5, 4, 2**40], [-3, -9, 70], [6, 71, 2**41]])),
    ],
)
def test_tables(bench, keys, values, default, wanted):
    table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(keys, values), default)
    spec = tf.TensorSpec([None] * wanted.ndim, table.key_dtype)
    bench.check(lambda x: table.lookup(x), [{"x": wanted}], table, x=spec)
