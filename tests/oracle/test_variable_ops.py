"""Variables that calls write."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tensorflow as tf
from harness import Graph, agrees, assert_close, floats, refuses
from sessions import Pair, after, v1

import tfuse

raw = tf.raw_ops
both_kinds = pytest.mark.parametrize("resource", [False, True])


def op_for(name, resource):
    return getattr(raw, "Resource" * resource + name)


def changed(resource, change, *starts):
    """The values of variables that are given theirs and then changed."""
    variables = [v1.Variable(start, use_resource=resource) for start in starts]
    with tf.control_dependencies([variable.initializer for variable in variables]):
        done = change(*(variable.handle if resource else variable._ref() for variable in variables))
    return [after(done, variable.read_value) for variable in variables]


@both_kinds
@pytest.mark.parametrize("how", ["Update", "Add", "Sub", "Mul", "Div", "Min", "Max"])
def test_scatter(resource, how):
    def scatter(indices, updates):
        op, name = op_for("Scatter" + how, resource), "resource" if resource else "ref"
        return changed(resource, lambda v: op(**{name: v}, indices=indices, updates=updates), floats(4, 3))

    agrees(scatter, [3, 0, 3], floats(3, 3))
    agrees(scatter, [[1], [2]], 2.0)
    refuses(scatter, [4], floats(1, 3), match="4")


@both_kinds
@pytest.mark.parametrize("how", ["Update", "Add", "Sub", "Min", "Max"])
def test_scatter_nd(resource, how):
    def scatter(indices, updates):
        op = op_for("ScatterNd" + how, resource)
        return changed(resource, lambda v: op(ref=v, indices=indices, updates=updates), floats(4, 3))

    agrees(scatter, [[3, 1], [0, 2]], floats(2))
    refuses(scatter, [[0, 3]], floats(1), match="does not index")


@both_kinds
def test_slice_assignment(resource):
    def assign(begin, value):
        op, bounds = op_for("StridedSliceAssign", resource), {"begin": begin, "end": [0, 3], "strides": [-2, 1]}
        return changed(resource, lambda v: op(ref=v, value=value, **bounds), floats(4, 3))

    agrees(assign, [3, 1], floats(2, 2))
    refuses(assign, [3, 1], floats(2, 3))


ADAM = {"beta1_power": 0.81, "lr": 0.1, "beta1": 0.9, "beta2": 0.99, "epsilon": 0.01}
RMS_PROP = {"lr": 0.1, "rho": 0.9, "momentum": 0.5, "epsilon": 0.01}


@both_kinds
@pytest.mark.parametrize(
    ("name", "slots", "settings"),
    [
        ("GradientDescent", [], {"alpha": 0.1}),
        ("Momentum", ["accum"], {"lr": 0.1, "momentum": 0.9}),
        ("Momentum", ["accum"], {"lr": 0.1, "momentum": 0.9, "use_nesterov": True}),
        ("KerasMomentum", ["accum"], {"lr": 0.1, "momentum": 0.9}),
        ("KerasMomentum", ["accum"], {"lr": 0.1, "momentum": 0.9, "use_nesterov": True}),
        ("Adagrad", ["accum"], {"lr": 0.1}),
        ("AdagradV2", ["accum"], {"lr": 0.1, "epsilon": 0.2, "update_slots": False}),
        ("Adadelta", ["accum", "accum_update"], {"lr": 0.1, "rho": 0.9, "epsilon": 0.01}),
        ("Adam", ["m", "v"], {**ADAM, "beta2_power": 0.98}),
        ("Adam", ["m", "v"], {**ADAM, "beta2_power": 0.98, "use_nesterov": True}),
        ("AdaMax", ["m", "v"], ADAM),
        ("RMSProp", ["ms", "mom"], RMS_PROP),
        ("CenteredRMSProp", ["mg", "ms", "mom"], RMS_PROP),
    ],
)
def test_optimizers(resource, name, slots, settings):
    op = op_for("Apply" + name, resource or name == "KerasMomentum")

    def step(gradient):
        def apply(*variables):
            named = dict(zip(["var", *slots], variables, strict=True))
            return op(**named, **settings, **{"delta" if name == "GradientDescent" else "grad": gradient})

        starts = [np.abs(floats(2, 3)) + 8 * index for index in range(len(slots))]
        return changed(resource or name == "KerasMomentum", apply, floats(2, 3), *starts)

    agrees(step, floats(3, 2).T)
    refuses(step, floats(3, 2), match="shape")


def test_a_temporary_variable():
    def total(x):
        variable = raw.TemporaryVariable(shape=[2], dtype=tf.float32, var_name="sum")
        return raw.DestroyTemporaryVariable(ref=v1.assign_add(v1.assign(variable, x), x), var_name="sum")

    agrees(total, floats(2))


@both_kinds
def test_signatures_share_a_counter(tmp_path, resource):
    def build():
        count, step = v1.Variable(5, use_resource=resource), v1.placeholder(tf.int32)
        return {
            "read": ({}, {"count": count * 1, "known": v1.is_variable_initialized(count)}),
            "add": ({"step": step}, {"count": after(count.assign_add(step), lambda: count * 1)}),
            "next": ({}, {"count": v1.count_up_to(count, 9)}),
        }

    pair = Pair(tmp_path, build).load()
    assert pair.call("read")["count"] == 5
    assert pair.call("add", step=3)["count"] == 8
    assert "shape" in pair.call("add", step=[1, 2])
    assert pair.call("next")["count"] == 8
    assert "limit" in pair.call("next")
    assert pair.call("read")["count"] == 9


@both_kinds
def test_a_variable_may_change_its_shape(tmp_path, resource):
    def build():
        x = v1.placeholder(tf.float32, [None])
        if resource:
            kept = tf.Variable([1.0], shape=[None])
            return {
                "read": ({}, {"y": raw.VariableShape(input=kept.handle)}),
                "set": ({"x": x}, {"y": kept.assign(x) + 0}),
            }
        kept = v1.Variable([1.0], use_resource=False)
        return {"read": ({}, {"y": kept + 1}), "set": ({"x": x}, {"y": v1.assign(kept, x, validate_shape=False) + 0})}

    pair = Pair(tmp_path, build).load()
    pair.call("read")
    pair.call("set", x=floats(3))
    pair.call("read")


def test_fetches_may_write_what_no_signature_does(tmp_path):
    def build():
        count = tf.Variable(5)
        tf.identity(count.assign_add(1), "next")
        return {"read": ({}, {"count": count * 1})}

    model = tfuse.load(Pair(tmp_path, build).folder, fetch=["next:0"])
    assert [model.run({})["next:0"] for _ in range(2)] == [6, 7]
    assert model.run({}, signature="read")["count"] == 7


def saved(folder, module, **functions):
    signatures = {
        key: tf.function(f).get_concrete_function(tf.TensorSpec([], tf.int32)) for key, f in functions.items()
    }
    tf.saved_model.save(module, str(folder), signatures)
    model = tfuse.load(folder, signature=next(iter(functions)))
    return lambda key, x=0: model.run({"x": x}, signature=key)["output_0"]


def test_a_write_behind_a_branch_on_a_variable(tmp_path):
    m = tf.Module()
    m.enabled, m.count = tf.Variable(False), tf.Variable(0)
    call = saved(
        tmp_path,
        m,
        read=lambda x: m.count + x,
        add=lambda x: tf.cond(m.enabled, lambda: m.count.assign_add(x), lambda: m.count + 0),
        enable=lambda x: m.enabled.assign(True),
    )
    assert [call("read"), call("add", 2), call("enable"), call("add", 3), call("read")] == [0, 0, True, 3, 3]


def test_writes_through_a_chosen_handle_and_in_a_loop(tmp_path):
    m = tf.Module()
    m.a, m.b = tf.Variable(0), tf.Variable(0)

    def add(x):
        handle = tf.cond(x > 2, lambda: m.a.handle, lambda: m.b.handle)
        for _ in tf.range(x):
            raw.AssignAddVariableOp(resource=handle, value=1)
        return x

    call = saved(tmp_path, m, read=lambda x: tf.stack([m.a, m.b]), add=add)
    assert [call("read").tolist(), call("add", 3), call("add", 2), call("read").tolist()] == [[0, 0], 3, 2, [3, 2]]


def in_section(function):
    lock = raw.MutexLock(mutex=raw.MutexV2(shared_name="section"))
    result = after(lock, function)
    with tf.control_dependencies([result]):
        return after(raw.ConsumeMutexLock(mutex_lock=lock), lambda: result)


def test_concurrent_calls_lose_no_update(tmp_path):
    m = tf.Module()
    m.atomic, m.guarded = tf.Variable(tf.zeros([1000], tf.int32)), tf.Variable(0)

    def add(x):
        m.atomic.assign_add(tf.fill([1000], x))
        return in_section(lambda: m.guarded.assign(m.guarded + x))

    call = saved(tmp_path, m, add=add, read=lambda x: tf.concat([m.atomic, [m.guarded]], 0))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: call("add", 1), range(400)))
    assert set(call("read")) == {400}


def test_a_call_that_fails_leaves_its_critical_section(tmp_path):
    m = tf.Module()
    m.count = tf.Variable(0)

    def add(x):
        return in_section(lambda: m.count.assign_add(12 // x))

    call = saved(tmp_path, m, add=add)
    with pytest.raises(tfuse.Error, match="zero"):
        call("add", 0)
    assert [call("add", 3), call("add", 4)] == [4, 7]


def test_arrays_that_go_in_and_out_are_not_the_variable(tmp_path):
    def build():
        kept, x = tf.Variable(floats(50_000)), v1.placeholder(tf.float32, [50_000])
        return {"set": ({"x": x}, {"y": tf.identity(kept.assign(x))}), "add": ({"x": x}, {"y": kept.assign_add(x) + 0})}

    pair, x = Pair(tmp_path, build).load(), np.ones(50_000, np.float32)
    first = pair.model.run({"x": x})["y"]
    x += 1
    assert_close(pair.model.run({"x": x}, signature="add")["y"], x + 1)
    assert_close(first, x - 1)


def test_a_graph_that_was_not_frozen_says_so():
    with pytest.raises(tfuse.Error, match=r"variable 'weights' has no value.*freeze"):
        Graph(lambda: tf.Variable(1.0, name="weights") + 1, [], "static").run_tfuse()
