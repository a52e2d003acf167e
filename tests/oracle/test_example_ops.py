"""Parsing tf.Example and tf.SequenceExample agrees with TensorFlow."""

import struct

import numpy as np
import pytest
import tensorflow as tf
from harness import agrees, refuses

OPS = tf.raw_ops
io = tf.io


def field(number, *parts):
    body = b"".join(parts)
    assert len(body) < 1 << 14
    length = [len(body)] if len(body) < 128 else [len(body) & 127 | 128, len(body) >> 7]
    return bytes([number << 3 | 2, *length]) + body


def words(*values):
    return field(1, *(field(1, value) for value in values))


def reals(*values):
    return tf.train.Feature(float_list={"value": values}).SerializeToString()


def ids(*values):
    return tf.train.Feature(int64_list={"value": values}).SerializeToString()


def entries(number, values):
    return field(number, *(field(1, field(1, key.encode()), field(2, value)) for key, value in values.items()))


def example(**features):
    return entries(1, features)


def lists(**steps):
    return entries(2, {key: b"".join(field(1, step) for step in value) for key, value in steps.items()})


def batch(*examples):
    return np.array(examples, dtype=object)


def flat(parsed):
    return tf.nest.flatten(parsed, expand_composites=True)


EXAMPLES = [
    example(s=words(b"a", b""), f=reals(1.5, -2), i=ids(-1, 1 << 62), other=words(b"x" * 200)),
    b"",
    example(s=b"", f=b"", i=b""),
    example(f=field(2, *(b"\x0d" + struct.pack("<f", x) for x in (3, 4))), i=field(3, b"\x08\x05\x08\x81\x01")),
    example(s=words(b"old"), i=ids(1, 2)) + b"\x10\x07" + example(s=words(b"new", b"\xff"), i=b""),
    field(1, field(1, field(2, ids(8, 9)), field(1, b"i"))),
]
UNEVEN = [example(s=words(), f=reals(1, 2, 3, 4, 5, 6), i=ids(1, 2, 3, 4))]
DTYPES = {"s": (tf.string, b"?"), "f": (tf.float32, 0.5), "i": (tf.int64, 7)}
KINDS = {
    "dense": lambda dtype, default: io.FixedLenFeature([2, 1], dtype, [[default]] * 2),
    "padded": lambda dtype, default: io.FixedLenSequenceFeature([], dtype, True, default),
    "padded rows": lambda dtype, default: io.FixedLenSequenceFeature([2], dtype, True),
    "sparse": lambda dtype, default: io.VarLenFeature(dtype),
    "ragged": lambda dtype, default: io.RaggedFeature(dtype),
    "long ragged": lambda dtype, default: io.RaggedFeature(dtype, row_splits_dtype=tf.int64),
}


@pytest.mark.parametrize("kind", KINDS)
def test_layouts(kind):
    features = {key: KINDS[kind](*details) for key, details in DTYPES.items()}
    examples = EXAMPLES if kind == "dense" else EXAMPLES + UNEVEN
    agrees(lambda x: flat(io.parse_example(x, features)), batch(*examples))
    agrees(lambda x: flat(io.parse_example(x, features)), batch())
    agrees(
        lambda *xs: flat([io.parse_single_example(x, features) for x in xs]), *(batch(x).reshape(()) for x in examples)
    )


def test_older_ops_and_fed_defaults():
    shared = dict(sparse_keys=["s"], dense_keys=["f", "i"], sparse_types=[tf.string], dense_shapes=[[2], [None]])
    defaults = np.float32([8, 9]), np.int64(-3)
    agrees(
        lambda x, *d: OPS.ParseExample(serialized=x, names=[], dense_defaults=d, **shared), batch(*EXAMPLES), *defaults
    )
    agrees(
        lambda x, *d: OPS.ParseSingleExample(serialized=x, num_sparse=1, dense_defaults=d, **shared),
        batch(EXAMPLES[4]).reshape(()),
        *defaults,
    )


@pytest.mark.parametrize(
    ("feature", "serialized", "message"),
    [
        (io.FixedLenFeature([], tf.int64), b"", r"example 1 \('second'\): feature 'x': it is required"),
        (io.FixedLenFeature([], tf.int64), example(x=b""), "required"),
        (io.FixedLenFeature([], tf.int64, 0), example(x=ids()), "has 0 values"),
        (io.FixedLenFeature([], tf.int64), example(x=ids(1, 2)), "has 2 values"),
        (io.VarLenFeature(tf.int64), example(x=reals(1)), "float32 values, not int64"),
        (io.VarLenFeature(tf.int64), example(x=ids(1))[:-1], "not a serialized example"),
        (io.VarLenFeature(tf.int64), example(x=field(3, field(1, b"\x80"))), "not a serialized example"),
        (io.VarLenFeature(tf.int64), b"plain text", "not a serialized example"),
    ],
)
def test_bad_examples(feature, serialized, message):
    def parse(x):
        return flat(io.parse_example(x, {"x": feature}, ["first", "second"]))

    refuses(parse, batch(example(x=ids(1)), serialized), match=message)


def test_bad_shapes():
    def parse(x):
        return flat(io.parse_example(x, {"x": io.FixedLenSequenceFeature([2], tf.int64, True)}))

    refuses(parse, batch(example(x=ids(1, 2, 3))), match="do not divide")
    refuses(parse, batch(b"").reshape(1, 1), match="rank")


SEQUENCES = [
    example(n=ids(4), tags=words(b"a", b"b"), r=reals(1))
    + lists(xy=[reals(1, 2), reals(3, 4)], w=[words(b"a"), b"", words(), words(b"b", b"c")], k=[ids(1, 2), ids()]),
    lists(xy=[], name=[words(b"z")]),
    lists(xy=[reals(0, 0)] * 3) + lists(xy=[reals(5, 6)], k=[ids(3)]) + example(tags=b""),
]
CONTEXT = {"n": io.FixedLenFeature([], tf.int64, 9), "tags": io.VarLenFeature(tf.string)}
LISTS = {
    "xy": io.FixedLenSequenceFeature([2], tf.float32),
    "name": io.FixedLenSequenceFeature([], tf.string, allow_missing=True),
    "w": io.VarLenFeature(tf.string),
}
RAGGED = CONTEXT | {"r": io.RaggedFeature(tf.float32)}, LISTS | {"k": io.RaggedFeature(tf.int64)}


def test_sequences():
    agrees(lambda x: flat(io.parse_sequence_example(x, *RAGGED)), batch(*SEQUENCES))
    for sequence in SEQUENCES:
        agrees(lambda x: flat(io.parse_single_sequence_example(x, *RAGGED)), batch(sequence).reshape(()))


def test_older_sequence_ops():
    shared = dict(
        context_sparse_keys=["tags"],
        context_sparse_types=[tf.string],
        context_dense_keys=["n"],
        context_dense_shapes=[[]],
        context_dense_defaults=[np.int64(9)],
        feature_list_sparse_keys=["w"],
        feature_list_sparse_types=[tf.string],
        feature_list_dense_keys=["xy", "name"],
        feature_list_dense_types=[tf.float32, tf.string],
        feature_list_dense_shapes=[[2], []],
        feature_list_dense_missing_assumed_empty=["name"],
    )
    counts = dict(Ncontext_sparse=1, Ncontext_dense=1, Nfeature_list_sparse=1, Nfeature_list_dense=2)
    agrees(lambda x: OPS.ParseSequenceExample(serialized=x, debug_name=[], **shared, **counts), batch(*SEQUENCES))
    for sequence in SEQUENCES:
        single = batch(sequence).reshape(())
        agrees(lambda x: OPS.ParseSingleSequenceExample(serialized=x, debug_name="", **shared), single)


@pytest.mark.parametrize(
    ("serialized", "message"),
    [
        (b"", "'xy': it is required"),
        (lists(xy=[reals(1)]), "has 1 values"),
        (lists(xy=[ids(1, 2)]), "int64 values, not float32"),
        (lists(xy=[]) + example(n=b""), "has 0 values"),
        (lists(xy=[reals(1, 2) + reals(3, 4)]), "more than one run"),
        (lists(xy=[field(2, field(1, bytes(8)), b"\x0d" + bytes(4))]), "more than one run"),
    ],
)
def test_bad_sequences(serialized, message):
    refuses(lambda x: flat(io.parse_sequence_example(x, CONTEXT, LISTS)), batch(serialized), match=message)
