import shutil

import numpy as np
import pytest
import tensorflow as tf
from google.protobuf.unknown_fields import UnknownFieldSet
from tools import Loaded, assert_same, graph_of, ops_of, parse_saved_model, refusal, tfuse

import tfuse as library

X = np.array([[1, -2, 3], [0.5, 0.25, -1]], "float32")
CALLS = {"serving_default": {"x": X}, "words": {"words": np.array([b"cat", b"dog"], object)}, "count": {"x": X}}


def test_a_frozen_saved_model_needs_no_files_and_keeps_its_state(network, tmp_path):
    notes = tfuse("edit", network, "--freeze", "-o", tmp_path / "frozen").stderr
    assert notes.count("stays a variable") == 1 and "AssignAddVariableOp" in notes
    assert [path.name for path in (tmp_path / "frozen").iterdir()] == ["saved_model.pb"]
    original, frozen, ours = Loaded(network), Loaded(tmp_path / "frozen"), library.load(tmp_path / "frozen")
    in_python = tf.saved_model.load(str(tmp_path / "frozen"))
    for key, inputs in [*CALLS.items()] * 2:
        wanted = original.call(inputs, key)
        assert_same(frozen.call(inputs, key), wanted)
        assert_same(ours.run(inputs, key), wanted)
        assert_same(in_python.signatures[key](**tf.nest.map_structure(tf.constant, inputs)), wanted)


@pytest.mark.parametrize("name", ["frozen.pb", "frozen.pbtxt"])
def test_a_graph_def_has_the_signatures_tensors_and_no_variables(network, tmp_path, name):
    tfuse("edit", network, "-o", tmp_path / name)
    assert not ops_of(tmp_path / name) & {"VarHandleOp", "ReadVariableOp", "HashTableV2"}
    original = Loaded(network)
    signature = original.signatures["serving_default"]
    fetches = {key: info.name for key, info in signature.outputs.items()}
    assert_same(Loaded(tmp_path / name).session.run(fetches, {signature.inputs["x"].name: X}), original.call({"x": X}))


def test_a_graph_def_cannot_hold_a_table(network, tmp_path):
    assert "write a folder" in refusal("edit", network, "--signature", "words", "-o", tmp_path / "words.pb")
    assert not list(tmp_path.iterdir())


def test_references_and_loops_of_tensorflow_1_freeze(cluster, tmp_path):
    tfuse("edit", cluster, "--clear", "*", "device", "-o", tmp_path / "local")
    tfuse("edit", tmp_path / "local", "--freeze", "-o", tmp_path / "frozen")
    assert not ops_of(tmp_path / "frozen") & {"VarHandleOp", "VariableV2", "ResourceGather"}
    assert_same(Loaded(tmp_path / "frozen").call({"ids": [0, 3]}), Loaded(tmp_path / "local").call({"ids": [0, 3]}))


def test_the_parts_on_both_sides_of_a_tensor_make_the_whole(network, tmp_path):
    tfuse("edit", network, "--fetch", "encoder/hidden", "-o", tmp_path / "front")
    tfuse("edit", network, "--feed", "encoder/hidden:0", "-o", tmp_path / "back")
    middle, back = Loaded(tmp_path / "front").call({"x": X}), Loaded(tmp_path / "back")
    assert_same(back.call(middle), Loaded(network).call({"x": X}))
    [placeholder] = [op for op in back.session.graph.get_operations() if op.type == "Placeholder"]
    assert (placeholder.name, placeholder.outputs[0].shape.as_list()) == ("encoder/hidden", [None, 3])


def test_a_part_keeps_the_updates_of_the_state_that_it_reads(tmp_path):
    module = tf.Module()
    module.total = tf.Variable(0.0)

    @tf.function(input_signature=[tf.TensorSpec([], name="x")], autograph=False)
    def serve(x):
        total = tf.add(module.total, x, name="sum")
        y = tf.multiply(tf.negative(x, name="negated"), module.total)
        module.total.assign(total)
        return {"y": y}

    tf.saved_model.save(module, tmp_path / "model", serve)
    tfuse("edit", tmp_path / "model", "--fetch", "sum", "-o", tmp_path / "front")
    front = Loaded(tmp_path / "front")
    assert [front.call({"x": 2})["sum"] for _ in range(3)] == [2, 4, 6]
    assert "needs an input that it lacks" in refusal(
        "edit", tmp_path / "model", "--feed", "negated", "-o", tmp_path / "b"
    )


def test_one_of_several_outputs_can_be_fed(tmp_path):
    with tf.Graph().as_default() as graph:
        left, right = tf.split(tf.compat.v1.placeholder("float32", [4], "x"), 2, name="halves")
        tf.subtract(left, right, name="y")
    (tmp_path / "graph.pb").write_bytes(graph.as_graph_def().SerializeToString())
    tfuse("edit", tmp_path / "graph.pb", "--feed", "halves:1", "-o", tmp_path / "cut")
    assert_same(Loaded(tmp_path / "cut").call({"x": [5, 6, 7, 8], "halves_1": [1, 2]}), {"y": [4, 4]})


def test_an_attribute_is_set_and_cleared_inside_functions(network, tmp_path):
    tfuse("edit", network, "--set", "LeakyRelu", "alpha=0.5", "-o", tmp_path / "set")
    tfuse("edit", tmp_path / "set", "--clear", "LeakyRelu", "alpha", "-o", tmp_path / "cleared")
    hidden = {}
    for name, path in {"old": network, "set": tmp_path / "set", "cleared": tmp_path / "cleared"}.items():
        loaded = tf.saved_model.load(str(path))
        hidden[name] = loaded.encode(tf.constant(X)).numpy()
    for name, alpha in {"set": 0.5, "cleared": 0.2}.items():
        np.testing.assert_allclose(hidden[name], np.where(hidden["old"] < 0, alpha / 0.25, 1) * hidden["old"], 1e-6)


def test_a_new_input_shape_reaches_the_signature(network, tmp_path):
    tfuse("edit", network, "--signature", "serving_default", "--freeze", "-o", tmp_path / "frozen")
    tfuse("edit", tmp_path / "frozen", "--set", "Placeholder", "shape=[2,3]", "-o", tmp_path / "fixed")
    signature = Loaded(tmp_path / "fixed").signatures["serving_default"]
    shapes = [tf.TensorShape(it.tensor_shape).as_list() for it in (signature.inputs["x"], signature.outputs["y"])]
    assert shapes == [[2, 3], [2, 2]]


def test_renamed_keys_hold_in_sessions_and_in_python(network, tmp_path):
    wanted = Loaded(network).call({"x": X})
    tfuse("edit", network, "--rename-signature", "serving_default=predict", "-o", tmp_path / "a")
    renames = ["--rename-input", "x=features", "--rename-output", "y=zz", "--signature", "predict"]
    tfuse("edit", tmp_path / "a", *renames, "-o", tmp_path / "b")
    for name, inputs, outputs in [("a", "x", wanted), ("b", "features", {"zz": wanted["y"], "z": wanted["z"]})]:
        assert_same(Loaded(tmp_path / name).call({inputs: X}, "predict"), outputs)
        loaded = tf.saved_model.load(str(tmp_path / name))
        assert_same(loaded.signatures["predict"](**{inputs: tf.constant(X)}), outputs)
        words = {"words": np.array([b"cat", b"?"], object)}
        assert_same(loaded.signatures["words"](words=tf.constant(words["words"])), Loaded(network).call(words, "words"))
    assert list(Loaded(tmp_path / "b").signatures["count"].inputs) == ["x"]


def test_unknown_fields_stay_where_they_were(network, tmp_path):
    def places(saved, key):
        meta = saved.meta_graphs[0]
        function = next(it for it in meta.graph_def.library.function if any(n.op == "LeakyRelu" for n in it.node_def))
        node = next(node for node in function.node_def if node.op == "LeakyRelu")
        top = next(node for node in meta.graph_def.node if node.name == "serving_default_x")
        signature = meta.signature_def[key]
        outer = [saved, meta, meta.graph_def, meta.graph_def.library, meta.object_graph_def.nodes[0]]
        return [*outer, function, node, node.attr["alpha"], top, signature, signature.outputs["y"]]

    def unknown(message):
        return [(it.field_number, it.data) for it in UnknownFieldSet(message)]

    shutil.copytree(network, tmp_path / "newer")
    saved = parse_saved_model(str(network))
    for number, message in enumerate(places(saved, "serving_default")):
        message.MergeFromString(bytes([0xC0, 0x3E, number]))
    # TensorFlow lists a function's copies in no fixed order, and any of them may be the default signature's.
    for function in saved.meta_graphs[0].graph_def.library.function:
        for node in (it for it in function.node_def if it.op == "LeakyRelu" and not unknown(it)):
            node.MergeFromString(bytes([0xC0, 0x3E, 6]))
    (tmp_path / "newer/saved_model.pb").write_bytes(saved.SerializeToString())
    changes = ["--set", "LeakyRelu", "alpha=0.5", "--rename-signature", "serving_default=new"]
    tfuse("edit", tmp_path / "newer", *changes, "-o", tmp_path / "edited")
    found = [unknown(message) for message in places(parse_saved_model(str(tmp_path / "edited")), "new")]
    assert found == [[(1000, number)] for number in range(11)]

    tfuse("edit", tmp_path / "newer", "-o", tmp_path / "frozen.pb")
    assert [unknown(node) for node in graph_of(tmp_path / "frozen.pb").node if node.op == "LeakyRelu"] == [[(1000, 6)]]
    assert "only the binary format" in refusal("edit", tmp_path / "newer", "-o", tmp_path / "frozen.pbtxt")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--set", "LeakyRelu", "T=float64"], "is float32, where the node declares float64"),
        (["--set", "LeakyRelu", "T=string"], "which is not one of"),
        (["--set", "LeakyRelu", "alpha=steep"], "expected a value of type float, not 'steep'"),
        (["--set", "LeakyRelu", "beta=1"], "has no attribute 'beta'"),
        (["--set", "head/product", "transpose_b=true"], "node 'head/product' (MatMul)"),
        (["--set", "Placeholder[dtype=float32]", "shape=[?,5]"], "invalid graph"),
        (["--clear", "MatMul", "T"], "attribute 'T' is required"),
        (["--set", "Conv2D", "padding=SAME"], "no node matches 'Conv2D'"),
        (["--fetch", "nowhere"], "there is no node 'nowhere'"),
        (["--fetch", "encoder/hidden:1"], "has 1 outputs"),
        (["--rename-signature", "words=count"], "already is the signature 'count'"),
        (["--rename-input", "w=v"], "there is no input 'w'"),
    ],
)
def test_an_invalid_result_is_refused_and_nothing_is_written(network, tmp_path, arguments, cause):
    assert cause in refusal("edit", network, *arguments, "-o", tmp_path / "out")
    assert not list(tmp_path.iterdir())


def test_nothing_that_exists_is_replaced(network):
    before = {path: path.read_bytes() for path in network.rglob("*") if path.is_file()}
    for output in (network, network / "saved_model.pb", network / "inner"):
        assert "cannot write" in refusal("edit", network, "--freeze", "-o", output)
    assert {path: path.read_bytes() for path in network.rglob("*") if path.is_file()} == before
