"""Programs linked with compiled objects give TensorFlow's answers."""

import os
import platform
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from compiled import ROOT, RUNNER, Failed, Program

RANDOM = np.random.default_rng(0)
FORMAT_1 = Path(__file__).with_name("format-1")


def normal(*shape):
    return RANDOM.standard_normal(shape, np.float32)


def assert_same(program, function, inputs, **options):
    got, want = program(inputs, **options), function(**{name: tf.constant(it) for name, it in inputs.items()})
    assert got.keys() == want.keys()
    for name, tensor in want.items():
        wanted = np.array(tensor.numpy(), got[name].dtype if tensor.dtype == tf.string else None)
        if tensor.dtype.is_floating:
            np.testing.assert_allclose(got[name], wanted, rtol=1e-4, atol=1e-5, strict=True)
        else:
            np.testing.assert_array_equal(got[name], wanted, strict=True)


class Medley:
    """Has each kind of step and of constant. The object in `format-1` was compiled from it for avx2."""

    SPECS = (("words", tf.TensorSpec([None, None], tf.string)), ("limit", tf.TensorSpec([])))

    def __init__(self):
        keys = tf.lookup.KeyValueTensorInitializer(["a", "b", "c"], tf.constant([1, 2, 3], tf.int64))
        self.table = tf.lookup.StaticHashTable(keys, 0)

    def call(self, words, limit):
        embedded = tf.gather(tf.sin(tf.reshape(tf.range(80.0), [4, 20])), self.table.lookup(tf.strings.lower(words)))
        matrix = tf.cos(tf.reshape(tf.range(400.0), [20, 20])) / 8
        states = tf.scan(lambda state, x: tf.tanh(state @ matrix + x), tf.transpose(embedded, [1, 0, 2]))
        last = states[-1]
        kept = tf.TensorArray(tf.float32, 1, dynamic_size=True, element_shape=[]).write(0, -1.0)
        _, kept = tf.while_loop(
            lambda x, _: x < limit, lambda x, kept: (x * 2, kept.write(kept.size(), x)), (tf.constant(1.0), kept)
        )
        return {
            "best": tf.math.top_k(last, 2).indices,
            "scaled": tf.cond(limit > 4, lambda: tf.nn.softmax(last), lambda: last * limit),
            "positive": tf.exp(tf.boolean_mask(last, last[:, 0] > 0)),
            "powers": kept.stack(),
            "joined": tf.strings.reduce_join(words + "!", axis=1),
        }

    def check(self, program):
        for words, limit in ([[b"A", b"c", b"z"], [b"b", b"", b"a"]], 9), ([[b"c"]], 0.5):
            assert_same(program, self.call, {"words": np.array(words, object), "limit": np.array(limit, np.float32)})


def test_runs_host_ops_loops_tables_and_sizes_that_data_decides(save, tmp_path):
    medley = Medley()
    program = Program.of(save(medley.call, medley.table, **dict(Medley.SPECS)), tmp_path)
    assert program.outputs["best"].shape == ["batch", "2"]
    assert program.outputs["positive"].shape == ["?", "20"]
    medley.check(program)


@pytest.mark.skipif(platform.machine() != "x86_64" or bool(RUNNER), reason="the stored object is for x86-64")
def test_runs_an_object_of_the_first_format(tmp_path):
    Medley().check(Program(FORMAT_1, tmp_path))


def test_any_batch_gives_the_same_bits_with_any_threads_and_workspace(save, tmp_path):
    filters, matrix = normal(3, 3, 8, 32) / 8, normal(32, 5)

    def network(x):
        pooled = tf.reduce_mean(tf.nn.relu(tf.nn.conv2d(x, filters, 1, "SAME")), [1, 2])
        return {"y": tf.nn.softmax(pooled @ matrix)}

    program = Program.of(save(network, x=[None, 16, 16, 8]), tmp_path)
    for batch in (0, 1, 37):
        inputs = {"x": normal(batch, 16, 16, 8)}
        assert_same(program, network, inputs)
        ways = [program(inputs, threads, has_workspace) for threads in (1, 2, 9) for has_workspace in (False, True)]
        assert len({outputs["y"].tobytes() for outputs in ways}) == 1


def test_passes_each_dtype_and_outputs_that_are_inputs_constants_or_twins(save, tmp_path):
    dtypes = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64 complex64 complex128"
    inputs = {f"x_{dtype}": np.array([[0, 1, 2]] * 9).astype(dtype) for dtype in dtypes.split()}

    def function(**given):
        twice = given["x_float32"] * 2
        extra = {"twice": twice, "twin": twice, "flat": tf.reshape(twice, [-1]), "constant": tf.constant(5)}
        return {**given, **extra, "test": twice > 1, "wide": tf.cast(given["x_float16"], tf.float64)}

    specs = {name: tf.TensorSpec([None, 3], array.dtype) for name, array in inputs.items()}
    assert_same(Program.of(save(function, **specs), tmp_path), function, inputs)


def test_a_bad_index_names_its_node(save, tmp_path):
    model = save(lambda ids: {"y": tf.gather(normal(5, 32), ids, name="pick")}, ids=tf.TensorSpec([None], tf.int32))
    with pytest.raises(Failed, match=r"TFUSE_INVALID_INPUT.*'pick'.*index 7 is not in \[0, 5\)"):
        Program.of(model, tmp_path)({"ids": np.array([1, 7], np.int32)})


@pytest.mark.skipif(not os.environ.get("TFUSE_TEST_FULL") or bool(RUNNER), reason="needs valgrind")
def test_stays_inside_the_callers_memory(tmp_path):
    # Valgrind has no AVX-512.
    level = "avx2" if platform.machine() == "x86_64" else "neon"
    program = Program.of(ROOT / "examples/digits/model", tmp_path, "--cpu", level)
    with np.load(ROOT / "examples/digits/test_set.npz") as digits:
        runner = ["valgrind", "--quiet", "--error-exitcode=9", "--leak-check=full", "--errors-for-leak-kinds=definite"]
        outputs = program({"image": digits["image"][:7]}, threads=1, runner=runner)
        assert outputs["probabilities"].argmax(1).tolist() == digits["label"][:7].tolist()
