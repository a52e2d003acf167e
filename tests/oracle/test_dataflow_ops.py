"""TensorFlow 1's control flow: Switch, Merge and frames."""

import numpy as np
import pytest
import tensorflow as tf
from harness import Graph, agrees, assert_close, floats, integers, refuses
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2
from tensorflow.python.framework.function import Defun
from tensorflow.python.grappler.tf_optimizer import OptimizeGraph

import tfuse

v1, raw = tf.compat.v1, tf.raw_ops
BOTH = [np.bool_(False), np.bool_(True)]
X = floats(3, 4)

pytestmark = pytest.mark.usefixtures("dataflow")


def switch(x, p):
    return raw.Switch(data=x, pred=p)


def merge(*inputs):
    return list(raw.Merge(inputs=inputs))


def after(first, x):
    with tf.control_dependencies([first]):
        return tf.identity(x)


def unsupported(x):
    return tf.ensure_shape(tf.numpy_function(lambda y: y, [x], x.dtype), x.shape)


def shared_work(x, p, q):
    def taken():
        y = tf.tanh(x)
        return y + 1, y * 2, x, tf.constant(3)

    return tf.cond(p, taken, lambda: (x, -x, x, tf.size(x)))


def in_sequence(x, p, q):
    for predicate in [p, q, p, tf.identity(p)]:
        x = tf.cond(predicate, lambda x=x: tf.sin(x), lambda x=x: x + 1)
    return x


def nested(x, p, q):
    return tf.cond(p, lambda: tf.cond(q, lambda: x, lambda: x[:1]), lambda: tf.cond(p, lambda: -x, lambda: x * x))


def with_gradient(x, p, q):
    y = tf.cond(p, lambda: tf.cond(q, lambda: tf.exp(x) * x, lambda: tf.sin(x) * 2), lambda: tf.cos(x * x))
    return y, tf.gradients(y * y, x)


def used_after_its_merge(x, p, q):
    low, high = switch(x, p)
    inner = tf.exp(high)[:2]
    joined = merge(low, inner)[0]
    low, high = switch(joined * 2, tf.identity(p))
    return merge(low, high + inner)


def two_predicates(x, p, q):
    (not_p, if_p), (not_q, if_q) = switch(x, p), switch(x * 2, q)
    return merge(not_p, if_p + if_q, if_p - not_q)


def dead_through_control_edges(x, p, q):
    low, high = map(tf.identity, switch(p, p))
    return merge(after(low, x), after(high, -x))


def merge_that_can_be_dead(x, p, q):
    (not_p, if_p), (not_q, if_q) = switch(x, p), switch(x, q)
    some = merge(if_p * if_q, not_p + not_q)[0]
    return merge(some + 1, if_p - not_q, not_p * if_q)


def never_live(x, p, q):
    low, high = switch(x, p)
    return merge(low + high, -x), merge(x)


def triggered(x, p, q):
    with tf.control_dependencies([tf.identity(switch(x, p)[0])]):
        trigger = raw.ControlTrigger()
    return after(trigger, x)


def loop_in_branch(x, p, q):
    def body(i, y):
        return (i + 1, tf.cond(q, lambda: tf.sin(y), lambda: y * x))

    y = tf.cond(p, lambda: tf.while_loop(lambda i, _: i < 3, body, (0, x))[1], lambda: x * 3)
    return y, tf.gradients(y, x)


def cases(x, p, q):
    index = tf.cast(p, tf.int32) * 5 - tf.cast(q, tf.int32) * 4
    return (
        tf.case([(p, lambda: x), (q, lambda: -x)], lambda: x * x),
        tf.switch_case(index, [lambda: x, lambda: x + 1, lambda: x + 2]),
    )


BRANCHES = [
    shared_work,
    in_sequence,
    nested,
    with_gradient,
    used_after_its_merge,
    two_predicates,
    dead_through_control_edges,
    merge_that_can_be_dead,
    never_live,
    triggered,
    loop_in_branch,
    cases,
]


@pytest.mark.parametrize("function", BRANCHES)
@pytest.mark.parametrize("p", BOTH)
@pytest.mark.parametrize("q", BOTH)
def test_branches(function, p, q):
    agrees(function, X, p, q)
    agrees(lambda x, q: function(x, tf.constant(p), q), X, q)


def count_to(n, body, *variables, **options):
    return tf.while_loop(lambda i, *_: i < n, lambda i, *rest: (i + 1, *body(i, *rest)), (0, *variables), **options)


def swaps(x, n):
    return count_to(n, lambda _, a, b: (b, a + 1), x, -x)


def grows(x, n):
    shapes = (tf.TensorShape([]), tf.TensorShape(None))
    return count_to(n, lambda _, y: [tf.concat([y, x], 0)], x, shape_invariants=shapes)


def loop_in_loop(x, n):
    y = count_to(n, lambda i, y: count_to(i, lambda _, z: [tf.sin(z) * x], y)[1:], x)[1]
    return y, tf.gradients(y, x)


def branch_in_loop(x, n):
    y = count_to(n, lambda i, y: [tf.cond(i % 2 < 1, lambda: tf.sin(y) * x, lambda: y + 1)], x)[1]
    return y, tf.gradients(y, x)


def branch_in_condition(x, n):
    return tf.while_loop(lambda i: tf.cond(n > 2, lambda: i < n, lambda: i < 1), lambda i: [i + 1], [0])


def effect_in_condition(x, n):
    stack = raw.StackV2(max_size=-1, elem_type=tf.int32)
    last = tf.while_loop(lambda i, _: raw.StackPushV2(handle=stack, elem=i) < n, lambda i, y: (i + 1, y * x), (0, x))
    pops = [last[0]]
    for _ in range(2):
        with tf.control_dependencies(pops[-1:]):
            more = n >= len(pops) - 1
            pops.append(
                tf.cond(more, lambda: raw.StackPopV2(handle=stack, elem_type=tf.int32), lambda: tf.constant(-1))
            )
    return last, pops


def unneeded_variable(x, n):
    return count_to(n, lambda _, a, b: (a * 2, unsupported(b)), x, x)[1]


def runs_once(x, n):
    return raw.Exit(data=raw.Enter(data=x, frame_name="f") * raw.Enter(data=x + 1, frame_name="f", is_constant=True))


LOOPS = [swaps, grows, loop_in_loop, branch_in_loop, branch_in_condition, effect_in_condition, unneeded_variable]


@pytest.mark.parametrize("function", [*LOOPS, runs_once])
@pytest.mark.parametrize("n", [0, 1, 4])
def test_loops(function, n):
    agrees(function, X, n)


@pytest.mark.parametrize("function", [swaps, loop_in_loop, branch_in_loop])
@pytest.mark.parametrize("p", BOTH)
def test_lowered_functional_control_flow(function, p):
    v1.enable_control_flow_v2()
    specs = [tf.TensorSpec([None, 4]), tf.TensorSpec([], tf.int32), tf.TensorSpec([], tf.bool)]

    @tf.function(input_signature=specs, autograph=False)
    def model(x, n, p):
        x = tf.switch_case(n, [lambda: x, lambda: x + 1, lambda: -x])
        return tf.cond(p, lambda: tf.nest.flatten(function(x, n))[-1], lambda: x * 2)

    lowered = convert_variables_to_constants_v2(model.get_concrete_function()).graph.as_graph_def()
    assert any(node.op == "Merge" for node in lowered.node)

    def imported(x, n, p):
        return tf.import_graph_def(lowered, {"x": x, "n": n, "p": p}, ["Identity:0"])

    agrees(imported, X, 3, p)


@pytest.mark.parametrize("function", [shared_work, in_sequence, nested, with_gradient, loop_in_branch, cases])
@pytest.mark.parametrize("p", BOTH)
def test_after_grappler(function, p):
    def optimised(x, q):
        source = Graph(lambda x, q: function(x, tf.constant(p), q) if p else function(x, q, ~q), [X, p], "static")
        meta = v1.train.export_meta_graph(graph=source.graph)
        meta.collection_def["train_op"].node_list.value.extend(name.split(":")[0] for name in source.fetch)
        config = v1.ConfigProto()
        config.graph_options.rewrite_options.remapping = config.graph_options.rewrite_options.OFF
        inputs = {"input:0": x, "^input": x, "input_1:0": q}
        return tf.import_graph_def(OptimizeGraph(config, meta), inputs, source.fetch)

    for q in BOTH:
        agrees(optimised, X, q)


@pytest.mark.parametrize("is_resource", [False, True])
@pytest.mark.parametrize("n", [0, 3])
def test_effects_happen_once_and_in_order(is_resource, n):
    def model(x, n):
        total = v1.Variable(tf.zeros([3, 4]), use_resource=is_resource)
        first = total.assign(x)
        # A reference may not enter a loop before it has a value.
        total = total if is_resource else first

        def add_twice():
            second = v1.assign(total, v1.assign_add(total, x) * 2)
            return after(second, x), after(second, -x)

        def body(i, a, b):
            with tf.control_dependencies([a, b]):
                return tf.cond(i > 0, add_twice, lambda: (a * 1, b * 1))

        last = count_to(n, body, after(first, x), x)
        with tf.control_dependencies(last):
            return total + 0

    agrees(model, X, n)


def test_in_a_function():
    def body(x, n):
        return tf.cond(n > 0, lambda: swaps(x, n)[1], lambda: x)

    agrees(lambda x, n: Defun(tf.float32, tf.int32)(body)(x, n), X, 3)


def test_a_constant_predicate_hides_the_other_branch():
    def phase():
        return v1.placeholder_with_default(False, [])

    agrees(lambda x: tf.cond(phase(), lambda: unsupported(x), lambda: -x), X)


def test_an_unsupported_op_in_a_branch_is_named():
    graph = Graph(lambda x, p: tf.cond(p, lambda: unsupported(x), lambda: -x), [X, np.asarray(False)], "static")
    with pytest.raises(tfuse.Error, match="PyFunc"):
        graph.load_tfuse()


def test_a_dead_tensor_cannot_be_fetched():
    for side, p in enumerate(BOTH):
        agrees(lambda x, p, side=side: switch(x, p)[side] + 1, X, p)
        refuses(lambda x, p, side=side: switch(x, p)[side] + 1, X, ~p, match="not taken")
        refuses(lambda x, p=p, side=side: switch(x, ~p)[side] + 1, X, match="not taken")


def test_an_assertion_guards_its_branch():
    def checked(x):
        return after(tf.Assert(tf.reduce_all(x > 0), [x]), x)

    agrees(checked, abs(X))
    refuses(checked, X, match="ssert")


def test_a_node_that_runs_in_one_iteration_is_refused():
    def model(n):
        last = tf.while_loop(lambda i: i < n, lambda i: [i + 1], [0], name="loop")[0]
        graph = v1.get_default_graph()
        graph.get_operation_by_name("loop/add")._update_input(1, graph.get_tensor_by_name("loop/Enter:0"))
        return last

    with pytest.raises(tfuse.Error, match=r"loop/add.*first iteration"):
        Graph(model, [integers()], "static").load_tfuse()


def test_many_branches_in_sequence():
    def model(x, p):
        for _ in range(2000):
            low, high = switch(x, p)
            x = merge(low - 1, high + 1)[0]
        return x

    assert_close(Graph(model, [integers(3), np.asarray(True)], "static").run_tfuse()[0], integers(3) + 2000)
