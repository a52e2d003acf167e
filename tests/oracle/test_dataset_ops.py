"""Datasets that lie in memory."""

import numpy as np
import pytest
import tensorflow as tf
from harness import Graph, agrees, integers, refuses

import tfuse

Dataset = tf.data.Dataset
slices = Dataset.from_tensor_slices


def trace(dataset):
    """Every number of every element, in order, with a mark after each element."""

    def append(seen, element):
        parts = [tf.reshape(tf.cast(part, tf.int64), [-1]) for part in tf.nest.flatten(element)]
        return tf.concat([seen, *parts, tf.constant([-99], tf.int64)], 0)

    return dataset.reduce(tf.zeros([0], tf.int64), append)


def is_odd(x):
    return tf.reduce_sum(x) % 2 == 1


# Each takes a matrix of shape [5, 3] and an int64 that is 2.
PIPELINES = {
    "slices": lambda x, _: slices((x, x[:, 0])),
    "no slices": lambda x, _: slices(x[:0]),
    "tensors": lambda x, n: Dataset.from_tensors((x, n)),
    "range": lambda _, n: Dataset.range(-3, 6, n, output_type=tf.int32),
    "falling range": lambda _, n: Dataset.range(6, 0, -n),
    "map": lambda x, n: slices(x).map(lambda row: (row * row, n)).map(lambda a, _: a + x, num_parallel_calls=2),
    "filter": lambda x, _: slices(x).filter(is_odd),
    "batch": lambda x, n: slices(x).batch(n),
    "whole batches": lambda x, n: slices(x).batch(n, drop_remainder=True).batch(2, num_parallel_calls=2),
    "skip and take": lambda x, n: slices(x).skip(1).take(n).take(-1),
    "skip all": lambda x, _: slices(x).repeat().skip(-1),
    "repeat": lambda x, n: slices(x).filter(is_odd).skip(1).batch(3).repeat(n),
    "repeat and batch": lambda x, _: slices(x).repeat().batch(4).take(3),
    "repeat nothing": lambda x, n: slices(x).take(0).repeat().concatenate(slices(x).repeat(n - 2)),
    "zip": lambda x, n: Dataset.zip(slices(x).filter(is_odd), Dataset.range(n).repeat(), slices(x).batch(2)),
    "enumerate": lambda x, n: slices(x).enumerate(n).skip(1),
    "concatenate": lambda x, n: slices(x).concatenate(slices(-x).take(n)).batch(3).repeat(2),
    "scan": lambda _, n: Dataset.range(4).scan(n, lambda total, i: (total + i, total * i)).repeat(2),
    "take while": lambda _, n: Dataset.range(100).take_while(lambda i: i < n),
    "hints": lambda x, _: slices(x).cache().repeat(2).prefetch(2).with_options(tf.data.Options()),
    "lazy": lambda _, n: Dataset.range(5).map(lambda i: 8 // (n - i)).take(n),
}


@pytest.mark.parametrize("pipeline", PIPELINES.values(), ids=PIPELINES)
def test_reduce(pipeline):
    agrees(lambda x, n: trace(pipeline(x, n)), integers(5, 3), np.int64(2))


REFUSALS = {
    "no step": lambda _, n: Dataset.range(0, 3, n - 2),
    "no batch size": lambda x, n: slices(x).batch(n - 2),
    "unequal rows": lambda x, n: slices((x, x[:n])),
    "ragged batch": lambda x, _: Dataset.range(3).map(lambda i: x[:i]).batch(2),
}


@pytest.mark.parametrize("pipeline", REFUSALS.values(), ids=REFUSALS)
def test_refusals(pipeline):
    refuses(lambda x, n: trace(pipeline(x, n)), integers(5, 3), np.int64(2))


def test_a_python_loop_over_a_dataset():
    @tf.function
    def total_below(x, limit):
        total = 0
        for number in slices(x):
            if number >= limit:
                break
            total += number
        return total

    agrees(total_below, integers(6), 4)


def test_single_element():
    def single(x, size):
        return slices(x).map(lambda row: (row + 1, row[0])).batch(size).get_single_element()

    agrees(single, integers(3, 2), np.int64(8))
    refuses(single, integers(3, 2), np.int64(2), match="more than one")
    refuses(single, integers(0, 2), np.int64(2), match="empty")


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: trace(slices(x).shuffle(2)), "ShuffleDataset"),
        (lambda x: trace(slices(x).cache("file")), "CacheDataset"),
        (lambda _: trace(tf.data.TextLineDataset("file").map(lambda _: 1)), "from tensors or a range"),
        (tf.function(lambda x: next(iter(slices(x)))), "Iterator"),
    ],
)
def test_files_and_iterators_are_refused(function, message):
    with pytest.raises(tfuse.Error, match=message):
        Graph(function, [integers(3)], "static").run_tfuse()
