"""Lookup tables."""

import numpy as np
import pytest
import tensorflow as tf
from harness import agrees, floats, integers, refuses, strings
from sessions import Pair, after, v1

import tfuse

raw = tf.raw_ops
MAKERS = {
    "string": strings,
    "int32": integers,
    "int64": lambda *shape: integers(*shape, dtype=np.int64),
    "float32": floats,
    "float64": lambda *shape: floats(*shape, dtype=np.float64),
    "bool": lambda *shape: integers(*shape) % 2 == 0,
}


def static_find(keys, values, queries, default, make=raw.HashTableV2):
    handle = make(key_dtype=keys.dtype, value_dtype=values.dtype)
    with tf.control_dependencies([raw.LookupTableImportV2(table_handle=handle, keys=keys, values=values)]):
        found = raw.LookupTableFindV2(table_handle=handle, keys=queries, default_value=default)
        return found, raw.LookupTableSizeV2(table_handle=handle)


@pytest.mark.parametrize(
    ("key", "value"),
    [("string", "int64"), ("string", "string"), ("string", "bool"), ("int32", "float64"), ("int64", "string")],
)
@pytest.mark.parametrize("make", [raw.HashTableV2, raw.AnonymousHashTable])
def test_a_static_table_is_filled_by_the_graph_that_runs(key, value, make):
    keys, values = MAKERS[key], MAKERS[value]
    agrees(lambda *x: static_find(*x, make), keys(4), values(4), keys(2, 3), values())


def test_edges_of_static_tables():
    agrees(static_find, [1, 1, 2], [5, 5, 6], [1, 3], 0)
    agrees(static_find, [1, 2], [5, 6], [7, 1, 8], [10, 11, 12])
    agrees(static_find, [1, 2], [5, 6], integers(0, 2), 0)
    refuses(static_find, [1, 1], [5, 6], [1], 0, match="two values")
    refuses(static_find, [1, 2], [5], [1], 0, match="shape")
    refuses(static_find, [1, 2], [5, 6], [1], [0, 0], match="default")
    refuses(static_find, integers(0), integers(0), [1], 0, match="no keys")


def test_a_table_that_nothing_fills():
    def find(keys):
        handle = raw.HashTableV2(key_dtype=tf.int32, value_dtype=tf.int32)
        return raw.LookupTableFindV2(table_handle=handle, keys=keys, default_value=0)

    refuses(find, [1], match="not initialized")


@pytest.mark.parametrize(
    ("make", "keys", "values"),
    [
        (lambda: tf.lookup.experimental.MutableHashTable(tf.string, tf.int64, -1), strings(9), MAKERS["int64"](9)),
        (lambda: tf.lookup.experimental.MutableHashTable(tf.int64, tf.string, "?"), MAKERS["int64"](9), strings(9)),
        (lambda: tf.lookup.experimental.MutableHashTable(tf.string, tf.float32, [0.0, 1]), strings(9), floats(9, 2)),
        (lambda: tf.lookup.experimental.DenseHashTable(tf.string, tf.float32, 0.5, "", "$"), strings(9), floats(9)),
        (
            lambda: tf.lookup.experimental.DenseHashTable(tf.int64, tf.float32, [0.0, 1, 2], [0, 0], [-1, -1]),
            MAKERS["int64"](9, 2),
            floats(9, 3),
        ),
    ],
)
def test_a_mutable_table_is_restored_and_shared(tmp_path, make, keys, values):
    def build():
        table = make()
        # The saver's session runs this, as it does each variable's initialiser.
        tf.Variable(after(table.insert(keys[:3], values[:3]), lambda: 0))
        k, v = (v1.placeholder(x.dtype, [None, *x.shape[1:]]) for x in (keys, values))
        return {
            "find": ({"k": k}, {"v": table.lookup(k), "size": table.size()}),
            "insert": ({"k": k, "v": v}, {"size": after(table.insert(k, v), table.size)}),
            "remove": ({"k": k}, {"size": after(table.remove(k), table.size)}),
        }

    pair = Pair(tmp_path, build).load()
    assert pair.call("find", k=keys)["size"] == 3
    for key, inputs in [
        ("insert", {"k": keys[[2, 4, 4, 5]], "v": values[5:]}),
        ("remove", {"k": keys[[0, 4, 8]]}),
        ("insert", {"k": keys[6:], "v": values[:3]}),
        ("insert", {"k": keys[:2], "v": values[:3]}),
    ]:
        pair.call(key, **inputs)
        pair.call("find", k=keys)


def test_export_gives_every_entry():
    def export(keys, values):
        table = tf.lookup.experimental.MutableHashTable(tf.int64, tf.float32, [0.0, 0.0])
        with tf.control_dependencies([table.insert(keys, values)]):
            keys, values = table.export()
        # Their order is TensorFlow's hash map's.
        return tf.matmul(tf.one_hot(keys, 6, axis=0), values)

    agrees(export, MAKERS["int64"](5), floats(5, 2))


def text_model(folder, text, key=(tf.string, -2), value=(tf.int64, -1), **options):
    (folder / "words.txt").write_bytes(text)

    def build():
        initializer = tf.lookup.TextFileInitializer(str(folder / "words.txt"), *key, *value, **options)
        table = v1.lookup.StaticHashTable(initializer, tf.zeros([], value[0]))
        k = v1.placeholder(key[0], [None])
        return {"find": ({"k": k}, {"v": table.lookup(k), "size": table.size()})}

    pair = Pair(folder, build)
    (folder / "words.txt").unlink()
    return pair


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (b"s1\ns2\n", {}),
        (b"s2\r\ns\r1\r\n s3\r\ns4", {"value_index_offset": 5}),
        (b"s1\ns2\ns3\n\n", {"vocab_size": 2}),
        (b"s1\ns2\n\r", {}),
        (b"s1\r\r\ns2\ns3\r", {"value_index_offset": 1}),
        (b"0.5,s1,x\n 1e3 ,s3\n", {"key": (tf.string, 1), "value": (tf.float32, 0), "delimiter": ","}),
        (b"s1\t7\ns2\t+8\n", {"key": (tf.string, 0), "value": (tf.int32, 1), "value_index_offset": 2}),
    ],
)
def test_a_vocabulary_comes_from_an_asset(tmp_path, text, options):
    assert text_model(tmp_path, text, **options).load().call("find", k=strings(4))["size"] >= 2


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (b"a\n\nb\n", {}, "line 2 of the file is empty"),
        (b"a\nb\n", {"vocab_size": 3}, "3 lines"),
        (b"a\nb\na\n", {}, "two values"),
        (b"a\tx\n", {"key": (tf.string, 0), "value": (tf.int64, 1)}, "no int64"),
        (b"a\n", {"key": (tf.string, 0), "value": (tf.int64, 1)}, "no column 1"),
    ],
)
def test_a_bad_vocabulary_stops_the_load(tmp_path, text, options, message):
    pair = text_model(tmp_path, text, **options)
    with pytest.raises(tf.errors.OpError):
        pair.load()
    with pytest.raises(tfuse.Error, match=message):
        tfuse.load(pair.folder)
