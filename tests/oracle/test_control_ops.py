"""Branches, loops and calls."""

import signal
import threading

import numpy as np
import pytest
import tensorflow as tf
from harness import Graph, agrees, floats, integers, refuses, strings
from tensorflow.python.ops import functional_ops

import tfuse

raw = tf.raw_ops


def concrete(function, *dtypes):
    traced = tf.function(function, autograph=False).get_concrete_function(*(tf.TensorSpec(None, d) for d in dtypes))
    traced.add_to_graph()
    return traced


def repeat(count, step, *initial, invariants=None):
    """The values after `count` turns of `step(i, *values)`."""
    if invariants:
        invariants = [tf.TensorShape(shape) for shape in [[], *invariants]]
    body = lambda i, *values: [i + 1, *tf.nest.flatten(step(i, *values))]  # noqa: E731
    return tf.while_loop(lambda i, *_: i < count, body, [0, *initial], invariants)[1:]


@pytest.mark.parametrize(
    "predicate",
    [True, False, 0, 7, 0.0, -0.0, np.nan, b"", b"0", np.zeros(0, bool), np.zeros(1, bool), np.zeros((2, 0)), [0, 0]],
)
def test_any_tensor_is_a_predicate(predicate):
    def choose(predicate, x):
        then, otherwise = concrete(lambda x: x + 1, x.dtype), concrete(lambda x: x * 3, x.dtype)
        chosen = raw.If(cond=predicate, input=[x], Tout=[x.dtype], then_branch=then, else_branch=otherwise)
        return chosen, raw.ToBool(input=predicate)

    agrees(choose, predicate, floats(2))


@pytest.mark.parametrize("flag", [True, False])
def test_branches_may_differ_in_shape_and_rank(flag):
    def choose(flag, x):
        return [y + y for y in tf.cond(flag, lambda: (x[1:], x, x), lambda: (x[:, :1], x[0], x))]

    agrees(choose, flag, floats(3, 4))
    agrees(lambda flag, s: tf.cond(flag, lambda: s[0], lambda: s[1]), flag, strings(2))


@pytest.mark.parametrize("index", [-1, 0, 1, 2, 3])
def test_an_index_out_of_range_takes_the_last_branch(index):
    agrees(lambda i, x: tf.switch_case(i, [lambda: x + 1, lambda: -x, lambda: x * x]), index, floats(3))


FAILURES = {
    "division": lambda x: x // tf.zeros_like(x),
    "constant division": lambda x: x + tf.constant(1) // tf.constant(0),
    "index": lambda x: x + tf.gather(x, [9, 9, 9]),
    "reshape": lambda x: x + tf.reduce_sum(tf.reshape(x, [-1, 2])),
    "list": lambda x: x + tf.TensorArray(tf.int32, 1, element_shape=[]).read(4),
}


@pytest.mark.parametrize("fail", FAILURES.values(), ids=FAILURES)
def test_only_what_runs_can_fail(fail):
    def branch(flag, x):
        return tf.cond(flag, lambda: fail(x), lambda: x)

    def loop(count, x):
        return repeat(count, lambda _, total: total + fail(x), x, invariants=[None])

    agrees(branch, False, integers(3))
    refuses(branch, True, integers(3))
    agrees(loop, 0, integers(3))
    refuses(loop, 1, integers(3))


LOOPS = {
    "product": lambda n, x: repeat(n, lambda _, h: tf.tanh(h @ floats(3, 3)), x, invariants=[None]),
    "growing": lambda n, x: repeat(n, lambda _, y: tf.concat([y, x], 0), x[:0], invariants=[None]),
    "rising rank": lambda n, x: repeat(n, lambda _, y: tf.stack([y, -y]), x, invariants=[None]),
    "turning": lambda n, x: repeat(n, lambda _, y: tf.transpose(y), x, invariants=[None]),
    "shifting": lambda n, x: repeat(n, lambda _, a, b, c: (b, c, c[1:]), x, x, x, invariants=[None] * 3),
    "late change": lambda n, _: repeat(n, lambda i, a, b: (tf.maximum(a, i - 1), b + a), 0, 0),
    "counter as size": lambda n, x: repeat(n, lambda i, t: t + tf.reduce_sum(x[:i]), 0.0),
    "branch inside": lambda n, x: repeat(
        n, lambda i, y: tf.cond(i > 1, lambda: y[:, 1:], lambda: y + 1), x, invariants=[None]
    ),
    "nested": lambda n, x: repeat(
        n, lambda i, y: repeat(i, lambda _, z: tf.concat([z, x], 0), y, invariants=[None]), x, invariants=[None]
    ),
    "through a call": lambda n, x: tf.function(lambda: repeat(n, lambda _, y: tf.function(tf.sin)(y), x))(),
}


@pytest.mark.parametrize("count", [0, 1, 4])
@pytest.mark.parametrize("loop", LOOPS.values(), ids=LOOPS)
def test_while(loop, count):
    agrees(loop, count, floats(2, 3))


def test_deeply_nested_loops_load():
    """Were each body built twice, the innermost would be built millions of times."""

    def nest(depth, count, x):
        return repeat(count, lambda _, y: nest(depth - 1, count, y), x)[0] if depth else x + 1

    graph = Graph(lambda count, x: nest(24, count, x), [np.int32(1), np.float32(2)], "static")
    assert graph.run_tfuse() == [3]


def test_recursion_is_refused(tmp_path):
    call = 'op: "Again" input: "x"'
    (tmp_path / "graph.pbtxt").write_text(f"""
        node {{ name: "x" op: "Placeholder" attr {{ key: "dtype" value {{ type: DT_FLOAT }} }} }}
        node {{ name: "y" {call} }}
        library {{ function {{
            signature {{
                name: "Again" input_arg {{ name: "x" type: DT_FLOAT }} output_arg {{ name: "y" type: DT_FLOAT }}
            }}
            node_def {{ name: "first" {call} }}
            node_def {{ name: "second" {call} input: "^first" }}
            ret {{ key: "y" value: "second:y:0" }}
        }} }}""")
    with pytest.raises(tfuse.Error, match="'Again' calls itself"):
        tfuse.load(tmp_path / "graph.pbtxt", feed=["x:0"], fetch=["y:0"]).run({"x:0": floats(2)})


def count_with_for(start, limit, delta):
    body = concrete(lambda i, total: total * 2 + i, tf.int32, tf.int32)
    return functional_ops.For(start, limit, delta, [tf.constant(1)], body)


@pytest.mark.parametrize("bounds", [(0, 5, 1), (1, 8, 3), (5, -2, -2), (3, 3, 1), (3, 3, 0)])
def test_for(bounds):
    agrees(count_with_for, *bounds)


@pytest.mark.parametrize("bounds", [(0, 5, 0), (0, 5, -1), (5, 0, 1)])
def test_for_needs_a_step_towards_its_limit(bounds):
    refuses(count_with_for, *bounds, match="limit")


def test_map_defun():
    def mapped(x, y, scale):
        f = concrete(lambda x, y, scale: (x * scale + y, tf.size(x)), *[tf.float32] * 3)
        shapes, dtypes = [[None], []], [tf.float32, tf.int32]
        return raw.MapDefun(arguments=[x, y], captured_inputs=[scale], output_types=dtypes, output_shapes=shapes, f=f)

    agrees(mapped, floats(3, 2), floats(3), 2.0)
    refuses(mapped, floats(3, 2), floats(4), 2.0, match="rows")


def test_batch_function_is_a_call():
    def batched(x, bias):
        limits = {"num_batch_threads": 1, "max_batch_size": 8, "batch_timeout_micros": 1}
        f = concrete(lambda x, bias: x + bias, tf.float32, tf.float32)
        return raw.BatchFunction(in_tensors=[x], captured_tensors=[bias], f=f, Tout=[tf.float32], **limits)

    agrees(batched, floats(3, 2), floats(2))


def test_printing_prints_nothing(capfd):
    def noisy(x):
        with tf.control_dependencies([tf.print("shout", x)]):
            return raw.Print(input=x, data=[x], message="shout")

    assert Graph(noisy, [np.float32(2)], "static").run_tfuse() == [2]
    assert "shout" not in capfd.readouterr().err


def test_optionals():
    def maybe(flag, x):
        both, none = lambda: raw.OptionalFromValue(components=[x, tf.size(x)]), lambda: raw.OptionalNone()
        return tf.cond(flag, both, none)

    def value(flag, x):
        return raw.OptionalGetValue(optional=maybe(flag, x), output_types=[x.dtype, tf.int32], output_shapes=[None, []])

    for flag in [True, False]:
        agrees(lambda flag, x: raw.OptionalHasValue(optional=maybe(flag, x)), flag, floats(2))
    agrees(value, True, floats(2))
    refuses(value, False, floats(2), match="no value")


@pytest.mark.parametrize("count", [0, 3])
def test_gradients_of_branches_and_loops(count):
    def gradient(count, x):
        y = repeat(count, lambda i, y: tf.cond(i < 2, lambda: y * y * x, lambda: y + x), x)
        return tf.gradients(y, x)

    agrees(gradient, count, floats(3))


def endless(step, start):
    """Runs a loop that goes on while its input is 1."""

    def loop(flag):
        last = tf.while_loop(lambda _: flag > 0, lambda x: [step(x)], [start()], [tf.TensorShape(None)])[0]
        return raw.TensorListLength(input_handle=last) if last.dtype == tf.variant else last

    model = Graph(loop, [np.int32(1)], "static").load_tfuse()
    return lambda flag, **limits: model.run({"input:0": np.int32(flag)}, **limits)["output:0"]


def test_an_endless_loop_ends_at_the_deadline():
    run = endless(lambda x: x + 1, lambda: 5)
    with pytest.raises(tfuse.Error, match="deadline"):
        run(1, timeout=0.1)
    assert run(0) == 5


GROWTH = {
    "tensor": (lambda x: tf.concat([x, x], 0), lambda: tf.ones(3)),
    "list": (
        lambda x: raw.TensorListPushBack(input_handle=x, tensor=tf.fill([1000], raw.TensorListLength(input_handle=x))),
        lambda: raw.EmptyTensorList(element_shape=-1, max_num_elements=-1, element_dtype=tf.int32),
    ),
}


@pytest.mark.parametrize("growth", GROWTH.values(), ids=GROWTH)
def test_a_growing_loop_ends_at_the_memory_limit(growth):
    with pytest.raises(tfuse.Error, match="memory limit"):
        endless(*growth)(1, memory_limit=1 << 20, timeout=60)


def test_ctrl_c_ends_an_endless_loop():
    run = endless(lambda x: x + 1, lambda: 5)
    threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        run(1, timeout=60)
