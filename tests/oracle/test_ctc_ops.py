"""Connectionist temporal classification."""

import itertools

import numpy as np
import pytest
import tensorflow as tf
from harness import Graph, agrees, assert_close, floats, refuses

raw = tf.raw_ops
LOGITS, LENGTHS = floats(12, 4, 5) * 2, [12, 7, 3, 4]
LABELS = [[0, 1, 1, 3], [2], [1, 1, 1], [3, 0, 4]]


def sparse(rows):
    indices = [[row, column] for row, labels in enumerate(rows) for column in range(len(labels))]
    return {"labels_indices": np.int64(indices), "labels_values": np.int32(np.concatenate(rows))}


@pytest.mark.parametrize("blank", [-1, 0, 2])
@pytest.mark.parametrize("merge", [False, True])
def test_greedy(merge, blank):
    agrees(
        lambda x, n: raw.CTCGreedyDecoder(inputs=x, sequence_length=n, merge_repeated=merge, blank_index=blank),
        LOGITS.round(),
        [12, 7, 0, 1],
    )


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("width", "paths", "merge"), [(1, 1, True), (3, 3, False), (8, 2, True), (100, 9, False)])
def test_beam_search(width, paths, merge, dtype):
    options = {"beam_width": width, "top_paths": paths, "merge_repeated": merge}
    agrees(
        lambda x, n: raw.CTCBeamSearchDecoder(inputs=x, sequence_length=n, **options),
        dtype(LOGITS),
        LENGTHS,
        tolerance=1e-5,
    )


def test_decoders_refuse():
    refuses(lambda x, n: raw.CTCGreedyDecoder(inputs=x, sequence_length=n), LOGITS, [13, 1, 1, 1], match="13")
    refuses(lambda x, n: raw.CTCGreedyDecoder(inputs=x, sequence_length=n), LOGITS, [1, 1], match="lengths")
    refuses(
        lambda x, n: raw.CTCBeamSearchDecoder(inputs=x, sequence_length=n, beam_width=4, top_paths=2), LOGITS, [0] * 4
    )


@pytest.mark.parametrize(("collapse", "merge"), list(itertools.product([False, True], repeat=2)))
def test_loss(collapse, merge):
    def loss(x, lengths):
        options = {"preprocess_collapse_repeated": collapse, "ctc_merge_repeated": merge}
        return raw.CTCLoss(
            inputs=x, sequence_length=lengths, ignore_longer_outputs_than_inputs=True, **options, **sparse(LABELS)
        )

    agrees(loss, LOGITS, LENGTHS)
    agrees(loss, LOGITS, [3, 1, 0, 12])


@pytest.mark.parametrize("last", [[], [-1], [4, 0], [0, 1, 2, 3, 0]])
def test_bad_labels(last):
    labels = sparse([*LABELS[:3], last])
    refuses(lambda x, n: raw.CTCLoss(inputs=x, sequence_length=n, **labels), LOGITS, LENGTHS, match="sequence 3")


def test_loss_with_the_blank_first():
    """TensorFlow has this form only on GPUs, so its dense loss answers."""
    labels, lengths = np.int32([[1, 2], [4, 4], [3, 1], [2, 4]]), np.int32(LENGTHS)
    logits = tf.Variable(LOGITS)
    with tf.GradientTape() as tape:
        loss = tf.nn.ctc_loss(labels, logits, [2] * 4, lengths, blank_index=0)
    graph = Graph(lambda x: raw.CTCLossV2(inputs=x, sequence_length=lengths, **sparse(labels)), [LOGITS], "static")
    for got, want in zip(graph.run_tfuse(), [loss, tape.gradient(loss, logits)], strict=True):
        assert_close(got, want.numpy())
