"""A model whose sizes all depend on its input is compiled a bounded number of times, and holds no more memory."""

import os
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from harness import assert_close, floats

import tfuse

STATM = Path("/proc/self/statm")


class Mixed(tf.Module):
    def __init__(self):
        self.table, self.weights = tf.Variable(floats(50, 8)), tf.Variable(floats(8, 8))

    @tf.function(
        input_signature=[
            tf.SparseTensorSpec([None, None], tf.int64),
            tf.RaggedTensorSpec([None, None], tf.int64),
            tf.TensorSpec(None, tf.float32),
            tf.TensorSpec([], tf.int32),
        ]
    )
    def serve(self, clicks, words, anything, axis):
        pooled = tf.nn.safe_embedding_lookup_sparse(self.table, clicks, combiner="sqrtn")
        pooled += tf.reduce_sum(tf.gather(self.table, words), axis=1)
        hidden = tf.tanh(pooled @ self.weights)
        distinct = tf.gather(self.table, tf.unique(words.values).y)
        return {
            "chosen": tf.gather(hidden, tf.where(tf.range(tf.shape(hidden)[0]) % 3 > 0)[:, 0]) @ self.weights,
            "distinct": tf.nn.relu(distinct @ self.weights),
            "totals": tf.reduce_sum(hidden, axis) + tf.reduce_sum(tf.square(anything)),
            "sparse": tf.sparse.retain(clicks, clicks.values % 2 == 0),
            "ragged": words[:, 1:] * 2,
        }


def random_call(random):
    batch = random.integers(1, 40)
    at = np.argwhere(random.random((batch, random.integers(1, 30))) < random.random())
    clicks = tf.SparseTensor(at, random.integers(0, 50, len(at)), [batch, 30])
    splits = np.cumsum([0, *random.integers(0, 12, batch)])
    words = tf.RaggedTensor.from_row_splits(random.integers(0, 50, splits[-1]), splits, validate=False)
    anything = random.random(random.integers(1, 9, random.integers(0, 4)), np.float32)
    axis = np.int32(random.integers(0, 2))
    return clicks, words, anything, axis


def components(arguments):
    names = ["clicks", "clicks_1", "clicks_2", "words", "words_1", "anything", "axis"]
    return dict(zip(names, map(np.asarray, tf.nest.flatten(arguments, expand_composites=True)), strict=True))


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    module, path = Mixed(), tmp_path_factory.mktemp("mixed")
    tf.saved_model.save(module, path, signatures=module.serve)
    return module, tfuse.load(path)


def test_sparse_and_ragged_tensors_go_by_their_components(models):
    module, model = models
    random = np.random.default_rng(0)
    for _ in range(10):
        arguments = random_call(random)
        want, got = module.serve(*arguments), model.run(components(arguments))
        sparse, ragged = want.pop("sparse"), want.pop("ragged")
        want |= {f"sparse_{part}": getattr(sparse, part) for part in ("indices", "values", "dense_shape")}
        want |= {"ragged_component_0": ragged.values, "ragged_component_1": ragged.row_splits}
        assert got.keys() == want.keys()
        for name in want:
            assert_close(got[name], want[name].numpy(), label=name)


@pytest.mark.skipif(not STATM.exists(), reason="resident memory is read from /proc")
def test_the_second_half_of_many_calls_compiles_nothing_and_takes_no_memory(models):
    _, model = models
    random = np.random.default_rng(1)
    calls = [components(random_call(random)) for _ in range(1000)]

    def after(calls):
        for inputs in calls:
            model.run(inputs)
        return model._compilations, int(STATM.read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")

    (compiled, resident), (compiled_later, resident_later) = after(calls[:500]), after(calls[500:])
    assert compiled_later == compiled
    assert resident_later - resident < 256 * 1024
