"""Lists and maps of tensors."""

import pytest
import tensorflow as tf
from harness import agrees, floats, integers, refuses, strings
from tensorflow.core.framework import attr_value_pb2, tensor_pb2
from tensorflow.python.ops import list_ops as lists
from tensorflow.python.ops import map_ops as maps

raw = tf.raw_ops
F32 = tf.float32


def rows(x, shape=None):
    return lists.tensor_list_from_tensor(x, shape)


def reserve(length, shape=None):
    return lists.tensor_list_reserve(shape, length, F32)


def empty(shape=None, limit=None):
    return lists.empty_tensor_list(shape, F32, limit)


def stack(handle, **options):
    return lists.tensor_list_stack(handle, F32, **options)


def get(handle, index, shape=None):
    return lists.tensor_list_get_item(handle, index, F32, shape)


def concat(handle, shape=-1, lengths=()):
    lengths = tf.constant(lengths, tf.int64)
    return raw.TensorListConcatV2(input_handle=handle, element_shape=shape, leading_dims=lengths, element_dtype=F32)


def joined(a, b):
    return lists.tensor_list_concat_lists(a, b, F32)


put, push = lists.tensor_list_set_item, lists.tensor_list_push_back


def popped(handle):
    rest, item = lists.tensor_list_pop_back(handle, F32)
    return item, lists.tensor_list_length(rest)


def both_versions(x, i):
    before = put(reserve(2), 0, x)
    return stack(put(before, i, -x)), stack(before)


# Each takes a matrix of shape [3, 2] and the integer 1.
ANSWERS = {
    "row": lambda x, i: get(rows(x), i),
    "all rows": lambda x, _: (stack(rows(x, [None]), num_elements=3), lists.tensor_list_length(rows(x))),
    "replaced row": lambda x, i: stack(put(rows(x), i, x[0] * 2)),
    "unset, by the list's shape": lambda _, i: (stack(reserve(i + 1, [2, 3])), get(reserve(2, [4]), i)),
    "unset, by the op's shape": lambda _, i: get(reserve(2, [None, 3]), i, [2, None]),
    "unset, like the others": lambda x, i: (get(put(reserve(3), 0, x), i), stack(put(reserve(3), i, x))),
    "shape from data": lambda x, i: stack(put(reserve(2, tf.shape(x)), i, x)),
    "no elements": lambda _, i: stack(reserve(i - 1, [2])),
    "mixed ranks": lambda x, i: get(push(push(empty(), x), x[0]), i) * 2,
    "shared list": both_versions,
    "growing": lambda x, i: stack(put(reserve(1), i + 2, x, resize_if_index_out_of_bounds=True)),
    "pop": lambda x, _: popped(push(rows(x), x[0] + 1)),
    "pop unset": lambda _, i: popped(reserve(i, [2])),
    "resize": lambda x, i: [stack(raw.TensorListResize(input_handle=rows(x), size=i * k)) for k in (2, 5)],
    "gather": lambda x, i: lists.tensor_list_gather(rows(x), [2, i, 2], F32),
    "gather one shape": lambda x, i: lists.tensor_list_gather(push(rows(x), x), [i, 0], F32),
    "scatter": lambda x, i: stack(lists.tensor_list_scatter(x, [4, i, 0])),
    "scatter, first form": lambda x, i: stack(raw.TensorListScatter(tensor=x, indices=[i, i, 0], element_shape=-1)),
    "scatter into": lambda x, i: stack(lists.tensor_list_scatter(x, [4, i, 3], input_handle=rows(-x))),
    "split": lambda x, i: concat(lists.tensor_list_split(x, None, tf.cast([2, 0, i], tf.int64))),
    "concat, first form": lambda x, _: raw.TensorListConcat(
        input_handle=push(push(empty(), x), x[1:]), element_dtype=F32
    ),
    "concat unset": lambda x, i: concat(put(reserve(3), i, x)),
    "concat by lengths": lambda x, i: concat(put(reserve(3), i, x), lengths=[1, 3, 2]),
    "concat nothing": lambda *_: concat(empty([None, 2])),
    "join": lambda x, _: stack(joined(rows(x), rows(-x))),
    "batch": lambda x, _: stack(lists.tensor_list_push_back_batch(tf.stack([rows(x)] * 3), x)[1]),
    "element shape": lambda *_: [lists.tensor_list_element_shape(empty(s), tf.int64) for s in (None, [], [None, 2])],
    "zeros": lambda x, i: stack(tf.zeros_like(put(reserve(2), i, x))),
    "sum": lambda x, i: stack(raw.AddN(inputs=[rows(x), put(reserve(3), i, x[0]), rows(x * x)])),
    "nested": lambda x, i: get(lists.tensor_list_get_item(rows(tf.stack([rows(x), rows(-x)])), i, tf.variant), i),
}

REFUSALS = {
    "row past the end": lambda x, i: get(rows(x), i + 2),
    "negative index": lambda _, i: get(reserve(2, [1]), -i),
    "set past the end": lambda x, i: stack(put(reserve(1), i, x)),
    "negative length": lambda _, i: stack(reserve(-i, [2])),
    "unfit rows": lambda x, i: get(rows(x, [5]), i),
    "unfit rows, by data": lambda x, i: get(rows(x, tf.stack([i])), i),
    "unfit item": lambda x, i: stack(put(reserve(2, [None, 5]), i, x)),
    "unknown zeros": lambda _, i: get(reserve(2, [None]), i),
    "unknown stack": lambda _, i: stack(reserve(i - 1)),
    "ragged stack": lambda x, _: stack(push(push(empty(), x), x[1:])),
    "wrong length": lambda x, _: stack(rows(x), num_elements=4),
    "full": lambda x, i: stack(push(push(empty(limit=i), x), x)),
    "empty": lambda *_: popped(empty([2])),
    "gather past the end": lambda x, i: lists.tensor_list_gather(rows(x), [i + 2], F32),
    "negative scatter": lambda x, i: stack(lists.tensor_list_scatter(x, [0, -i, 2])),
    "short split": lambda x, i: concat(lists.tensor_list_split(x, None, tf.cast([i, i], tf.int64))),
    "concat scalars": lambda x, _: concat(rows(x[0])),
    "unequal sum": lambda x, _: stack(raw.AddN(inputs=[rows(x), rows(x[1:])])),
    "unlike lists": lambda x, _: stack(joined(rows(x, [2]), rows(x))),
}


@pytest.mark.parametrize("function", ANSWERS.values(), ids=ANSWERS)
def test_answers(function):
    agrees(function, floats(3, 2), 1)


@pytest.mark.parametrize("function", REFUSALS.values(), ids=REFUSALS)
def test_refusals(function):
    refuses(function, floats(3, 2), 1)


def decode(x):
    """Each element is longer than the one before, which it reads."""

    def step(i, done):
        return i + 1, done.write(i, tf.concat([done.read(i - 1), x[:1]], 0))

    first = tf.TensorArray(F32, 0, dynamic_size=True, infer_shape=False, clear_after_read=False).write(0, x)
    return tf.while_loop(lambda i, _: i < 4, step, [1, first])[1].concat()


LOOPS = {
    "map": lambda x: tf.map_fn(lambda row: row * tf.reduce_sum(row), x) + x,
    "nested map": lambda x: tf.map_fn(lambda row: tf.map_fn(tf.sin, row), x) + x,
    "sizes from data": lambda x: tf.map_fn(lambda row: tf.where(tf.abs(row) >= 0), x, fn_output_signature=tf.int64),
    "scan": lambda x: tf.scan(lambda h, row: tf.tanh(h + row), x, reverse=True),
    "fold": lambda x: tf.foldl(lambda h, row: h * row, x),
    "gradient": lambda x: tf.gradients(tf.scan(lambda h, row: h * row, x), x),
    "decode": decode,
}


@pytest.mark.parametrize("loop", LOOPS.values(), ids=LOOPS)
def test_loops(loop):
    agrees(tf.function(loop, autograph=False), floats(4, 3, 2))


def test_lists_of_strings():
    agrees(
        lambda s: lists.tensor_list_stack(put(lists.tensor_list_reserve(None, 2, s.dtype), 1, s), s.dtype), strings(2)
    )


def test_a_list_as_a_constant():
    stored = tensor_pb2.TensorProto.FromString(tf.io.serialize_tensor(put(reserve(3, [None]), 1, floats(2))).numpy())

    def read(index):
        attrs = {"value": attr_value_pb2.AttrValue(tensor=stored), "dtype": attr_value_pb2.AttrValue(type=stored.dtype)}
        handle = index.graph.create_op("Const", [], [tf.variant], attrs=attrs).outputs[0]
        return stack(handle), get(handle, index), lists.tensor_list_element_shape(handle, tf.int32)

    agrees(read, 1)


def test_maps():
    def filled(keys, x):
        handle = maps.empty_tensor_map()
        for key, value in [(keys[0], x), (keys[1], x[0]), (keys[2], x), (keys[0], -x)]:
            handle = maps.tensor_map_insert(handle, key, value)
        return maps.tensor_map_erase(handle, keys[2], F32)

    def read(keys, x):
        handle = filled(keys, x)
        found = [maps.tensor_map_lookup(handle, keys[i], F32) for i in range(2)]
        known = [maps.tensor_map_has_key(handle, keys[i]) for i in range(3)]
        return found, known, maps.tensor_map_size(handle), tf.reduce_sum(maps.tensor_map_stack_keys(handle, tf.int32))

    inputs = integers(3), floats(2, 2)
    agrees(read, *inputs)
    refuses(lambda keys, x: maps.tensor_map_lookup(filled(keys, x), keys[2], F32), *inputs, match="no key")
    refuses(
        lambda keys, x: maps.tensor_map_size(maps.tensor_map_erase(filled(keys, x), 9, F32)), *inputs, match="no key"
    )
