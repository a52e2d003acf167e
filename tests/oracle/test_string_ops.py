"""Ops that measure, cut, join and format strings agree with TensorFlow."""

import itertools

import numpy as np
import pytest
import tensorflow as tf
from harness import agrees, floats, integers, refuses, strings

OPS = tf.raw_ops


def text(*values):
    return np.array([value.encode() if isinstance(value, str) else value for value in values], dtype=object)


TEXT = text("", " a b\v c ", "  ", "Straße ΑΣ İǆ", b"A\xffb\xe2\x82", "A\0b", ",a,,b;c,", "\t😊é\n")


def test_each_string():
    def results(x):
        lengths = [tf.strings.length(x, unit=unit) for unit in ("BYTE", "UTF8_CHAR")]
        cases = [change(x, encoding) for change in (tf.strings.lower, tf.strings.upper) for encoding in ("", "utf-8")]
        return lengths, cases, tf.strings.strip(x)

    agrees(results, TEXT.reshape(2, 4))


@pytest.mark.parametrize("unit", ["BYTE", "UTF8_CHAR"])
def test_substrings(unit):
    def substring(x, position, length):
        return tf.strings.substr(x, position, length, unit=unit)

    words = text("aé😊c", "four", b"\x80a\xffbc")
    pairs = [*itertools.product(range(-4, 5), (0, 1, 3, 99)), (1, -1)]
    agrees(substring, words[:, None], *np.array(pairs).T)
    agrees(substring, words, 1, 2)
    agrees(substring, b"word", [0, -1], [2, 2])
    refuses(substring, words, 5, 1, match="position 5 is out of range")
    refuses(substring, words, -5, 1, match="position -5 is out of range")
    refuses(substring, words, [1, 1, 1], 1, match="different shapes")


@pytest.mark.parametrize("separator", [b"", b" ", b",", b",;", b",,"])
def test_splits(separator):
    def splits(x, separator):
        at_bytes = [OPS.StringSplit(input=x, delimiter=separator, skip_empty=skip) for skip in (False, True)]
        return at_bytes, [OPS.StringSplitV2(input=x, sep=separator, maxsplit=limit) for limit in (-1, 0, 1, 3)]

    agrees(splits, TEXT, separator)
    agrees(splits, text(), separator)


def test_join():
    agrees(lambda *parts: tf.strings.join(parts, ", "), b"a", strings(2, 3), b"", strings(2, 3))
    agrees(lambda *parts: tf.strings.join(parts), b"a", b"b")
    refuses(lambda *parts: tf.strings.join(parts), strings(2), strings(1), match="cannot join")


@pytest.mark.parametrize("axes", [1, [-1], [0, 2], [2, 0], [2, 1, 0], np.zeros(0, np.int32)])
@pytest.mark.parametrize("keep", [False, True])
def test_reduce_join(axes, keep):
    def join(x, fed):
        return [OPS.ReduceJoin(inputs=x, reduction_indices=a, keep_dims=keep, separator="-") for a in (axes, fed)]

    agrees(join, strings(2, 3, 2), axes)
    agrees(join, strings(2, 0, 2), axes)


def test_segment_join():
    def join(x, segments, count):
        return tf.strings.unsorted_segment_join(x, segments, count, "+")

    agrees(join, TEXT.reshape(4, 2), [2, 0, 2, 2], 4)
    agrees(join, TEXT.reshape(4, 2), [[0, 0], [1, 0], [1, 1], [0, 0]], 2)
    refuses(join, strings(2), [0, 2], 2, match="segment 2")
    refuses(join, strings(2), [0, -1], 2, match="segment -1")
    refuses(join, strings(2), [0], 2, match="do not fit")


@pytest.mark.parametrize("widths", [[1], [2, 3], [5]])
def test_n_grams(widths):
    def n_grams(tokens, splits):
        shared = dict(data=tokens, data_splits=splits, separator="|", ngram_widths=widths, left_pad="<", right_pad=">")
        choices = itertools.product((-1, 0, 1, 9), (False, True))
        return [OPS.StringNGrams(**shared, pad_width=pad, preserve_short_sequences=keep) for pad, keep in choices]

    agrees(n_grams, strings(8), [0, 1, 1, 3, 8])
    agrees(n_grams, text(), np.array([0, 0, 0]))
    refuses(n_grams, strings(2), [0, 3], match="row splits")


FLOATS = [0, -0.0, 0.5, 1.5, 2.5, -0.125, 1e-5, 0.0001, 9.9999996, 25, 1e5, 999999.5, 1e30, np.inf, -np.inf, np.nan]
FILLS = ["", " ", "+", "-", "0", "#"]


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64, np.complex64])
def test_floats_as_strings(dtype):
    def formats(x):
        notations = [{}, dict(scientific=True), dict(shortest=True)]
        choices = itertools.product(notations, (-1, 0, 1, 20), FILLS)
        return tf.stack([tf.as_string(x, precision=p, width=9, fill=f, **notation) for notation, p, f in choices])

    with np.errstate(over="ignore"):
        agrees(formats, np.array(FLOATS).astype(dtype))


@pytest.mark.parametrize("dtype", [np.int8, np.int32, np.int64, np.uint16, np.uint64, bool, object])
def test_others_as_strings(dtype):
    if dtype in (bool, object):
        values = np.array([True, False]) if dtype is bool else text("", "é", "a longer one")
    else:
        values = np.array([0, 7, np.iinfo(dtype).min, np.iinfo(dtype).max], dtype)
    agrees(lambda x: [tf.as_string(x, width=width, fill=fill) for width in (-1, 5) for fill in FILLS], values)


def test_as_string_refusals():
    refuses(lambda x: tf.as_string(x, precision=2), 1, match="precision")
    refuses(lambda x: tf.as_string(x, fill="x"), 1, match="fill")
    refuses(lambda x: tf.as_string(x, scientific=True, shortest=True), 1.0, match="both")


@pytest.mark.parametrize("summarize", [-1, 0, 1, 3])
def test_format(summarize):
    tensors = [
        integers(3, 2, 7),
        np.float32(FLOATS),
        np.float64(FLOATS) / 3,
        floats(2, dtype=np.float16),
        floats(2, 0),
        np.array([True, False]),
        np.complex64([[1, 2]]),
        text("a\"'\\\n\1é\x7f"),
        b"scalar",
        np.uint8(65),
    ]
    agrees(lambda *xs: tf.strings.format("<{}> " * len(xs), xs, summarize=summarize), *tensors)
