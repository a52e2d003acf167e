"""Hashes and feature crosses agree with TensorFlow, bit for bit."""

import numpy as np
import pytest
import tensorflow as tf
from harness import agrees, floats, integers, refuses, strings

OPS = tf.raw_ops
BIGGEST = np.iinfo(np.int64).max
EVERY_LENGTH = np.array([np.random.default_rng(length).bytes(length) for length in range(1025)], dtype=object)

HASHES = {
    "fast": lambda x, n: OPS.StringToHashBucketFast(input=x, num_buckets=n),
    "legacy": lambda x, n: OPS.StringToHashBucket(string_tensor=x, num_buckets=n),
    "strong": lambda x, n: OPS.StringToHashBucketStrong(input=x, num_buckets=n, key=[-7, 1 << 40]),
}


@pytest.mark.parametrize("name", HASHES)
def test_buckets_at_every_length(name):
    agrees(lambda x: [HASHES[name](x, count) for count in (1, 1000, BIGGEST)], EVERY_LENGTH.reshape(25, 41))


@pytest.mark.parametrize(
    "data", [EVERY_LENGTH, strings(2, 1), strings(2, 3, 2), strings(0, 2), floats(3, 40), integers(4), floats(2, 0)]
)
def test_fingerprint(data):
    agrees(tf.fingerprint, data)


def test_fingerprint_refusals():
    refuses(tf.fingerprint, 1.0, match="scalar")
    refuses(tf.fingerprint, [1.0], b"md5", match="md5")


INDICES = np.array([[0, 0], [0, 1], [2, 0], [2, 1], [2, 2]])
IDS = np.array([3, -1, 1 << 40, 0, 7])
SHAPE = np.array([3, 3])

CROSSES = {
    "joined": tf.sparse.cross,
    "separator": lambda columns: tf.sparse.cross(columns, separator="+"),
    "legacy join": lambda columns: tf.compat.v1.sparse.cross(columns),
    "hashed": tf.sparse.cross_hashed,
    "buckets": lambda columns: tf.sparse.cross_hashed(columns, num_buckets=100, hash_key=-5),
}


@pytest.mark.parametrize("name", CROSSES)
def test_sparse_crosses(name):
    def cross(ids, words, dense):
        columns = [tf.SparseTensor(INDICES, ids, SHAPE), tf.SparseTensor(INDICES, words, SHAPE), dense]
        crossed = CROSSES[name](columns)
        return crossed.indices, crossed.values, crossed.dense_shape

    for dense in (strings(3, 2), integers(3, 1, dtype=np.int64), strings(3, 0)):
        agrees(cross, IDS, strings(5), dense)


def salted(values, dense, strong, shape=SHAPE):
    return OPS.SparseCrossHashed(
        indices=[INDICES],
        values=[values],
        shapes=[shape],
        dense_inputs=[dense],
        num_buckets=1 << 50,
        strong_hash=strong,
        salt=[133, -137],
    )


def test_salted_crosses():
    for values in (IDS, strings(5)):
        agrees(salted, values, strings(3, 2), True)
        agrees(salted, values, strings(3, 2), False)
    agrees(salted, IDS, integers(3, 2, dtype=np.int64), False)


def test_cross_refusals():
    refuses(salted, IDS, strings(2, 2), False, match="different numbers of rows")
    refuses(salted, IDS[:4], strings(3, 2), False, match="not a sparse matrix")
    refuses(salted, IDS, strings(3), False, match="matrix")


@pytest.mark.parametrize("cross", [tf.ragged.cross, lambda x: tf.ragged.cross_hashed(x, num_buckets=99, hash_key=3)])
@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_ragged_crosses(cross, dtype):
    def crossed(words, splits, dense):
        ragged = tf.RaggedTensor.from_row_splits(words, splits, validate=False)
        result = cross([dense, tf.SparseTensor(INDICES, IDS, SHAPE), ragged])
        return result.values, result.row_splits

    agrees(crossed, strings(4), np.array([0, 1, 2, 4], dtype), strings(3, 2))
