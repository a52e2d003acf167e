"""Signatures, flags, refusals, and ops that are not builtin."""

import numpy as np
import pytest
import tensorflow as tf
from flatbuffers import flexbuffers
from litert import Runtime, normal, op_name, ops_of, parsed, run_converter, weights
from tensorflow.python.saved_model.loader_impl import parse_saved_model

v1 = tf.compat.v1


@pytest.fixture
def two_signatures(bench):
    matrix = tf.Variable(weights(64, 64))
    signatures = {
        "embed": (lambda tokens: {"vector": tf.tanh(tokens @ matrix)}, {"tokens": [None, 64]}),
        "serving_default": (lambda x, shift: {"a": x @ matrix, "b": x + shift}, {"x": [None, 64], "shift": []}),
    }
    return bench.save_all(signatures, matrix)


def graph_file(bench, build, custom=()):
    """The nodes that `custom` names become ops that TensorFlow does not have."""
    with tf.Graph().as_default() as graph:
        build(v1.placeholder(tf.float32, [None, 3, 3], "x"))
    definition, path = graph.as_graph_def(), bench.path(".pb")
    for node in (it for it in definition.node if it.name in custom):
        node.op = "Warp"
        node.attr["gain"].f = 1.5
    path.write_bytes(definition.SerializeToString())
    return path


@pytest.fixture
def faulty(bench):
    def build(x):
        x = tf.linalg.inv(tf.linalg.inv(x, name="first") + 1, adjoint=True, name="second")
        tf.nn.relu(tf.sin(tf.math.lgamma(x, name="third"), name="bend"), name="y")

    return graph_file(bench, build, custom=["bend"])


def test_keeps_all_signatures_and_their_weights_once(bench, two_signatures):
    path = bench.convert(two_signatures)
    runtime, x = Runtime(path), normal(3, 64)
    assert runtime.interpreter.get_signature_list() == {
        "embed": {"inputs": ["tokens"], "outputs": ["vector"]},
        "serving_default": {"inputs": ["shift", "x"], "outputs": ["a", "b"]},
    }
    assert [it["shape_signature"].tolist() for it in runtime.interpreter.get_input_details()] == [[], [-1, 64]]
    np.testing.assert_allclose(runtime({"tokens": x}, "embed")["vector"], np.tanh(x @ weights(64, 64)), atol=1e-5)
    assert path.stat().st_size < 1.2 * weights(64, 64).nbytes
    assert path.read_bytes().index(weights(64, 64).T.tobytes()) % 16 == 0


def test_takes_the_flags_of_tflite_convert(bench, two_signatures):
    path = bench.path(".tflite")
    flags = ["--saved_model_tag_set=serve", "--saved_model_signature_key=embed"]
    assert run_converter(f"--saved_model_dir={two_signatures}", f"--output_file={path}", *flags).returncode == 0
    assert list(Runtime(path).interpreter.get_signature_list()) == ["embed"]


def test_an_unknown_signature_is_refused(bench, two_signatures):
    assert "'embed', 'serving_default'" in bench.refusal(two_signatures, "--signature", "other")


def test_feeding_and_fetching_cut_around_the_faults(bench, faulty):
    runtime = Runtime(bench.convert(faulty, "--feed", "first:0", "--fetch", "add:0"))
    assert runtime({"first:0": np.float32([1, 2])})["add:0"].tolist() == [2, 3]


def test_an_input_takes_the_one_rank_that_the_model_allows(bench):
    def build(_):
        rows = tf.expand_dims(v1.placeholder(tf.float32, None, "rows"), 1)
        tf.nn.conv2d(rows, weights(1, 1, 3, 2), 1, "VALID", name="y")

    x = normal(2, 5, 3)
    y = Runtime(bench.convert(graph_file(bench, build), "--fetch", "y"))({"rows:0": x})["y"]
    np.testing.assert_allclose(y, x[:, None] @ weights(1, 1, 3, 2)[0, 0], atol=1e-5)


def test_lists_every_op_at_fault_with_the_flag_that_helps(bench, faulty):
    flex, custom = bench.refusal(faulty).split("Custom ops")
    assert all(it in flex for it in ["--select-tf-ops", "MatrixInverse, at 'first', 'second'", "Lgamma, at 'third'"])
    assert all(it in custom for it in ["--allow-custom-ops", "Warp, at 'bend'"])
    assert "Relu" not in flex + custom
    assert "MatrixInverse" not in bench.refusal(faulty, "--select-tf-ops")


def test_writes_flex_and_custom_ops(bench, faulty):
    path = bench.convert(faulty, "--select-tf-ops", "--allow-custom-ops")
    assert ops_of(path) == {"FlexMatrixInverse": 2, "ADD": 1, "FlexLgamma": 1, "Warp": 1, "RELU": 1}
    model = parsed(path)
    operators = [it for it in model.subgraphs[0].operators if it.customOptions is not None]
    options = {op_name(model, it): flexbuffers.GetRoot(bytes(it.customOptions)) for it in operators}
    assert options["Warp"].AsMap["gain"].AsFloat == 1.5
    name, encoded = options["FlexMatrixInverse"].AsVector
    node = v1.NodeDef.FromString(bytes(encoded.AsStringBytes))
    assert (name.AsString, node.op, node.attr["adjoint"].b, len(node.input)) == ("MatrixInverse",) * 2 + (True, 1)


@pytest.mark.parametrize("is_declared", [True, False])
def test_a_custom_op_inside_a_function(bench, is_declared):
    model = bench.save(lambda x: tf.reduce_mean(tf.concat([tf.sin(x), x], 1), 1), x=[None, 3])
    saved = parse_saved_model(str(model))
    graph = saved.meta_graphs[0]
    for node in (it for function in graph.graph_def.library.function for it in function.node_def if it.op == "Sin"):
        node.op = "Warp"
    for op in (it for it in graph.meta_info_def.stripped_op_list.op if it.name == "Sin" and is_declared):
        op.name = "Warp"
    (model / "saved_model.pb").write_bytes(saved.SerializeToString())
    error = bench.refusal(model)
    assert "--allow-custom-ops" in error and "Flex" not in error
    assert set(ops_of(bench.convert(model, "--allow-custom-ops"))) == {"Warp", "CONCATENATION", "MEAN", "RESHAPE"}


def test_float64_is_never_narrowed(bench):
    model = bench.save(lambda x: tf.exp(x), x=tf.TensorSpec([2], tf.float64))
    assert "EXP takes no float64" in bench.refusal(model)


def test_names_what_no_flag_helps_with_and_the_signatures_that_convert(bench):
    table = tf.lookup.experimental.MutableHashTable(tf.int64, tf.int64, 0)
    signatures = {
        "insert": (lambda x: (table.insert(x, x), x)[1], {"x": tf.TensorSpec([2], tf.int64)}),
        "double": (lambda x: x * 2, {"x": [2]}),
    }
    error = bench.refusal(bench.save_all(signatures, table), "--select-tf-ops", "--allow-custom-ops")
    assert all(it in error for it in ["no flag helps", "LookupTableInsertV2", "alone: 'double'"])


def test_the_model_is_never_overwritten(bench):
    graph = bench.save(lambda x: x + 1, x=[2]) / "saved_model.pb"
    before = graph.read_bytes()
    assert "it is the model" in run_converter(graph.parent, "-o", graph).stderr
    assert graph.read_bytes() == before
    keras = graph.parent.with_suffix(".keras")
    keras.write_text("kept")
    assert "end it in .tflite" in run_converter(graph.parent, "-o", keras).stderr
    assert keras.read_text() == "kept"


def test_a_refusal_leaves_an_earlier_file_alone(bench, faulty):
    path = bench.path(".tflite")
    path.write_text("before")
    assert run_converter(faulty, "-o", path).returncode == 1
    assert path.read_text() == "before"
