"""Runs a function of TensorFlow ops in both TensorFlow and tfuse, and compares the answers.

    agrees(lambda x: tf.reshape(x, [-1, 2]), floats(3, 4))
    refuses(lambda x: tf.reshape(x, [-1, 5]), floats(3, 4))

Each input is fed through a placeholder, in three graphs: with its shape, with only its rank, and with neither.
Python integers and floats are fed as int32 and float32. What the function closes over is a constant.
"""

import itertools
import tempfile
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

import tfuse

DECLARATIONS = {
    "static": lambda shape: shape,
    "unknown sizes": lambda shape: [None] * len(shape),
    "unknown rank": lambda shape: None,
}
TOLERANCES = {2: 4e-3, 4: 1e-4, 8: 1e-10}

# Grappler would answer for some kernels, and skip their checks.
CONFIG = tf.compat.v1.ConfigProto(inter_op_parallelism_threads=1, intra_op_parallelism_threads=1)
CONFIG.graph_options.rewrite_options.disable_meta_optimizer = True
CONFIG.graph_options.optimizer_options.opt_level = tf.compat.v1.OptimizerOptions.L0


def floats(*shape, dtype=np.float32):
    """Normally distributed, and the same for each call with one shape."""
    return np.random.default_rng([len(shape), *shape]).standard_normal(shape).astype(dtype)


def integers(*shape, dtype=np.int32):
    """1, 2, 3 and so on."""
    return np.arange(1, np.prod(shape, dtype=int) + 1).astype(dtype).reshape(shape)


def strings(*shape):
    return np.array([b"s%d" % i for i in integers(*shape).flat], dtype=object).reshape(shape)


def agrees(function, *inputs, tolerance=None):
    """TensorFlow answers, and tfuse gives the same answers."""
    for declaration, graph in graphs(function, inputs).items():
        for name, want, got in zip(graph.fetch, graph.run_tensorflow(), graph.run_tfuse(), strict=True):
            assert_close(got, want, tolerance, f"{name}, {declaration}")


def refuses(function, *inputs, match=None):
    """TensorFlow refuses to run, and so does tfuse, with a message that matches."""
    for graph in graphs(function, inputs).values():
        with pytest.raises(tf.errors.OpError):
            graph.run_tensorflow()
        with pytest.raises(tfuse.Error, match=match):
            graph.run_tfuse()


def case_tests(answered, refused):
    """Two tests, over tables that map a name to (function, *inputs) and to (message, function, *inputs)."""

    @pytest.mark.parametrize("case", answered)
    def test_answers(case):
        agrees(*answered[case])

    @pytest.mark.parametrize("case", refused)
    def test_refusals(case):
        message, *call = refused[case]
        refuses(*call, match=message)

    return test_answers, test_refusals


def op_tests(answered, refused):
    """Two tests, over lists of a raw op's name and its arguments."""

    @pytest.mark.parametrize(("op", "arguments"), answered, ids=op_name)
    def test_answers(op, arguments):
        for call in calls(op, arguments):
            agrees(*call)

    @pytest.mark.parametrize(("op", "arguments"), refused, ids=op_name)
    def test_refusals(op, arguments):
        refuses(*next(calls(op, arguments)))

    return test_answers, test_refusals


def calls(op, arguments):
    """The op as a function and its inputs: with all tensors fed, and with only those of the first argument."""
    attrs = {attr.name for attr in tf.Graph().op_def_for_type(op).attr} | ({"axis"} if op == "Squeeze" else set())
    tensors = [name for name in arguments if name not in attrs]
    for fed in (tensors, tensors[:1]):
        groups = {name: arguments[name] for name in fed}

        def function(*inputs, groups=groups):
            rest = iter(inputs)
            given = {name: [next(rest) for _ in x] if type(x) is tuple else next(rest) for name, x in groups.items()}
            return getattr(tf.raw_ops, op)(**arguments | given)

        yield function, *itertools.chain.from_iterable(x if type(x) is tuple else [x] for x in groups.values())


def op_name(value):
    return value if isinstance(value, str) else ""


def graphs(function, inputs):
    """Those that TensorFlow can build. Its shape inference finds some faults, and needs some sizes."""
    built, errors = {}, []
    for declaration in DECLARATIONS:
        try:
            built[declaration] = Graph(function, list(map(as_array, inputs)), declaration)
        except (ValueError, IndexError) as error:
            errors.append(error)
    assert built, errors
    return built


class Graph:
    def __init__(self, function, arrays, declaration):
        with tf.Graph().as_default() as self.graph:
            declare = DECLARATIONS[declaration]
            inputs = [tf.compat.v1.placeholder(array.dtype, declare(array.shape), "input") for array in arrays]
            self.fetch = [tf.identity(output, "output").name for output in tf.nest.flatten(function(*inputs))]
        self.feed = {tensor.name: array for tensor, array in zip(inputs, arrays, strict=True)}

    def run_tensorflow(self):
        with tf.compat.v1.Session(graph=self.graph, config=CONFIG) as session:
            return session.run(self.fetch, self.feed)

    def load_tfuse(self):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "graph.pb")
            path.write_bytes(self.graph.as_graph_def().SerializeToString())
            return tfuse.load(path, feed=list(self.feed), fetch=self.fetch)

    def run_tfuse(self):
        outputs = self.load_tfuse().run(self.feed)
        return [outputs[name] for name in self.fetch]


def as_array(value):
    if isinstance(value, np.ndarray | np.generic):
        return np.asarray(value)
    array = np.asarray(value)
    if array.dtype.kind == "S":
        return np.array(value, dtype=object)
    return array.astype({"i": np.int32, "f": np.float32}.get(array.dtype.kind, array.dtype))


def assert_close(got, want, tolerance=None, label=""):
    """Floats agree within tolerance * (|want| + the typical size in want), and all else exactly."""
    got, want = as_array(got), as_array(want)
    assert (got.dtype, got.shape) == (want.dtype, want.shape), label
    if want.dtype.kind not in "fc":
        np.testing.assert_array_equal(got, want, err_msg=label)
        return
    tolerance = tolerance or TOLERANCES[want.real.dtype.itemsize]
    got, want = (array.astype(np.result_type(array, np.float64)) for array in (got, want))
    np.testing.assert_allclose(got, want, rtol=tolerance, atol=tolerance * typical_size(want), err_msg=label)


def typical_size(array):
    """The root mean square, capped so that a few huge elements cannot hide errors in the others."""
    sizes = np.abs(array[np.isfinite(array)])
    if not sizes.any():
        return 1e-2
    cap = max(1.0, 100 * np.median(sizes[sizes > 0]))
    return np.sqrt(np.mean(np.minimum(sizes, cap) ** 2))
