"""Recurrent cells that are single ops."""

import pytest
import tensorflow as tf
from harness import agrees, floats, refuses

raw = tf.raw_ops
PEEPHOLES = dict(zip(["wci", "wcf", "wco"], floats(3, 4), strict=True))
LSTM = {"cs_prev": 2 * floats(2, 4), "h_prev": floats(2, 4)[::-1], "w": floats(7, 16), "b": floats(16), **PEEPHOLES}
OPTIONS = [{}, {"use_peephole": True, "cell_clip": 0.5}]


@pytest.mark.parametrize("options", [*OPTIONS, {"forget_bias": -1.0, "cell_clip": -1.0}])
def test_lstm_cell(options):
    agrees(lambda x: list(raw.LSTMBlockCell(x=x, **LSTM, **options)), floats(2, 3))


@pytest.mark.parametrize("options", OPTIONS)
@pytest.mark.parametrize("op", [raw.BlockLSTM, raw.BlockLSTMV2])
def test_lstm_sequence(op, options):
    agrees(lambda x: list(op(seq_len_max=5, x=x, **LSTM, **options)), floats(5, 2, 3))


@pytest.mark.parametrize("length", [0, 3])
def test_later_steps_are_zero(length):
    def states(length, x):
        results = raw.BlockLSTM(seq_len_max=tf.cast(length, tf.int64), x=x, **LSTM)
        return results.cs, results.h

    agrees(states, length, floats(5, 2, 3))


def test_weights_must_fit():
    refuses(lambda x: raw.LSTMBlockCell(x=x, **LSTM).h, floats(2, 5))


def test_gru_cell():
    weights = {"w_ru": floats(7, 8), "w_c": floats(7, 4), "b_ru": floats(8), "b_c": floats(4)}
    agrees(lambda x, h: list(raw.GRUBlockCell(x=x, h_prev=h, **weights)), floats(2, 3), floats(2, 4))
