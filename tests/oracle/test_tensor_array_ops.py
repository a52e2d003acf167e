"""TensorArrays, both those that become lists and those that stay mutable, and Stacks."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tensorflow as tf
from harness import Graph, agrees, assert_close, floats, refuses

raw = tf.raw_ops
X = floats(4, 3)

pytestmark = pytest.mark.usefixtures("dataflow")


def array(size=4, **options):
    return tf.TensorArray(tf.float32, size, **options)


def fill(x, index, **options):
    def body(i, out):
        return (i + 1, out.write(index(i), x * tf.cast(i, tf.float32)))

    return tf.while_loop(lambda i, _: i < 4, body, (0, array(**options)))[1]


def with_gradient(function):
    def both(x):
        y = function(x)
        return y, tf.convert_to_tensor(tf.gradients(tf.sin(y), x)[0])

    return both


def stale_flow(x):
    empty = array(element_shape=[4, 3])
    with tf.control_dependencies([empty.write(1, x).flow]):
        return empty.read(1)


def read_twice(x, **options):
    rows = array(**options).unstack(x)
    first = rows.read(1)
    with tf.control_dependencies([first]):
        return first + rows.read(1)


def recurrence(x):
    def body(i, out):
        return (i + 1, out.write(i, tf.sin(out.read(i - 1))))

    return tf.while_loop(lambda i, _: i < 4, body, (1, array(clear_after_read=False).write(0, x)))[1].stack()


DIFFERENTIABLE = {
    "map": lambda x: tf.map_fn(tf.tanh, x),
    "nested map": lambda x: tf.map_fn(lambda row: tf.map_fn(tf.exp, row) * row, x),
    "scan": lambda x: tf.scan(lambda a, row: tf.tanh(a + row), x, reverse=True),
    "fold": lambda x: tf.foldl(lambda a, row: a * row, x),
    "scatter and gather": lambda x: array().scatter([2, 0, 3, 1], x).gather([3, 0]),
    "split and concat": lambda x: array(2, infer_shape=False).split(x, [1, 3]).concat(),
    "read twice": lambda x: read_twice(x, clear_after_read=False),
    "dynamic size": lambda x: fill(x, lambda i: i, size=0, dynamic_size=True).stack(),
    "recurrence": recurrence,
}
OTHERS = {
    "stale flow": stale_flow,
    "unwritten": lambda x: array(6, element_shape=[3]).unstack(x).stack(),
    "backwards": lambda x: fill(x, lambda i: 3 - i).stack(),
    "size": lambda x: array(1, dynamic_size=True).unstack(x).size(),
    "flow": lambda x: array().unstack(x).flow,
    "empty": lambda x: [array(0, element_shape=[2, 3]).stack(), array(0, element_shape=[2, 3]).concat()],
    "strings": lambda x: tf.map_fn(tf.identity, tf.where(x > 0, "a", "b")),
}
REFUSED = {
    "read twice": read_twice,
    "gathered twice": lambda x: array().unstack(x).gather([1, 1]),
    "written twice": lambda x: array().write(0, x).write(0, x).read(0),
    "written twice in a loop": lambda x: fill(x, lambda i: i // 2).stack(),
    "too small for a loop": lambda x: fill(x, lambda i: i, size=3).stack(),
    "too small": lambda x: array(3).unstack(x).read(0),
    "read out of range": lambda x: array().unstack(x).read(4),
    "negative index": lambda x: array().unstack(x).read(-1),
    "negative size": lambda x: array(-tf.size(x), dynamic_size=True).size(),
    "unknown shape": lambda x: array(tf.size(x)).read(0),
    "shapes differ": lambda x: array(2, infer_shape=False).write(0, x).write(1, x[1:]).stack(),
    "lengths": lambda x: array(2, infer_shape=False).split(x, [1, 2]).concat(),
}


@pytest.mark.parametrize("name", DIFFERENTIABLE)
def test_arrays_and_their_gradients(name):
    agrees(DIFFERENTIABLE[name], X)
    agrees(with_gradient(DIFFERENTIABLE[name]), X)


@pytest.mark.parametrize("name", OTHERS)
def test_edges(name):
    agrees(OTHERS[name], X)


@pytest.mark.parametrize("name", REFUSED)
def test_refusals(name):
    refuses(REFUSED[name], X)


@pytest.mark.parametrize("suffix", ["", "V2"])
def test_older_forms(suffix):
    """TensorFlow no longer builds them, so this renames the ops of a new graph."""

    def model(x):
        handle = raw.TensorArrayV3(size=4, dtype=tf.float32).handle
        flow = raw.TensorArrayScatterV3(handle=handle, indices=[3, 2, 1, 0], value=x, flow_in=0.0)
        return raw.TensorArrayGatherV3(handle=handle, indices=[0, 1], flow_in=flow, dtype=tf.float32)

    graph = Graph(model, [X], "static")
    definition = graph.graph.as_graph_def()
    for node in definition.node:
        node.op = node.op.replace("V3", suffix)
    definition.versions.producer = 15
    graph.graph.as_graph_def = lambda: definition
    assert_close(graph.run_tfuse()[0], X[:1:-1])


def pushed(x, capacity, pops):
    handle = raw.StackV2(max_size=capacity, elem_type=tf.float32)
    done = [raw.StackPushV2(handle=handle, elem=x)]
    done.append(raw.StackPushV2(handle=handle, elem=done[0][0]))
    for _ in range(pops):
        with tf.control_dependencies(done):
            done.append(raw.StackPopV2(handle=handle, elem_type=tf.float32))
    return done


def test_stacks():
    agrees(lambda x: pushed(x, 2, 2), X)
    refuses(lambda x: pushed(x, 1, 1), X, match="full")
    refuses(lambda x: pushed(x, -1, 3), X, match="empty")


def test_concurrent_calls_have_their_own_stacks_and_arrays():
    graph = Graph(with_gradient(DIFFERENTIABLE["scan"]), [X], "unknown sizes")
    model = graph.load_tfuse()

    def gradient(rows):
        return model.run({"input:0": floats(rows, 3)})[graph.fetch[1]]

    sizes = list(range(20, 60))
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(gradient, sizes))
    for rows, got in zip(sizes, together, strict=True):
        np.testing.assert_array_equal(got, gradient(rows))
