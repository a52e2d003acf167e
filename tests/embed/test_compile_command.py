"""What `tfuse compile` writes, and what it refuses."""

import shutil

import numpy as np
import pytest
import tensorflow as tf
from compiled import ROOT, Program, Refused, compile_model

v1 = tf.compat.v1
DIGITS = ROOT / "examples/digits/model"


def graph_file(path, build):
    with tf.Graph().as_default() as graph:
        build()
    path.write_bytes(graph.as_graph_def().SerializeToString())
    return path


def test_the_same_model_gives_the_same_bytes_wherever_it_lies(tmp_path):
    for name, model in ("here", DIGITS), ("there", shutil.copytree(DIGITS, tmp_path / "copy")):
        compile_model(model, tmp_path / name)
    assert sorted(path.name for path in (tmp_path / "here").iterdir()) == ["model.h", "model.o"]
    for name in ("model.o", "model.h"):
        assert (tmp_path / "here" / name).read_bytes() == (tmp_path / "there" / name).read_bytes()


def test_names_become_identifiers_and_stay_inside_comments(tmp_path):
    names = ["int", "a/b", "a_b", "batch", "9", "NULL", "x*/ #error\n??/", "\\"]
    definition = v1.GraphDef()
    for name in names:
        node = definition.node.add(name=name, op="Placeholder")
        node.attr["dtype"].type = tf.float32.as_datatype_enum
        node.attr["shape"].shape.dim.add(size=-1)
    total = definition.node.add(name="return", op="AddN", input=names)
    total.attr["N"].i, total.attr["T"].type = len(names), tf.float32.as_datatype_enum
    (tmp_path / "graph.pb").write_bytes(definition.SerializeToString())

    program = Program.of(tmp_path / "graph.pb", tmp_path)
    members = {port.member for port in program.inputs.values()}
    assert members == {"int_", "a_b", "a_b_2", "batch_2", "tensor_9", "null", "x_error", "tensor"}
    assert [port.member for port in program.outputs.values()] == ["return_"]
    assert program({name: np.ones(2, np.float32) for name in program.inputs})["return:0"].tolist() == [8, 8]


def test_shapes_fix_or_name_sizes(save, tmp_path):
    model = save(lambda a, b: {"y": tf.concat([a, b], 1)}, a=[None, None], b=[None, None])
    assert Program.of(model, tmp_path).sizes == ["batch", "dim1"]
    program = Program.of(model, tmp_path, "--shape", "a=?,left", "--shape", "b=(None, 3)")
    assert (program.sizes, program.outputs["y"].shape) == (["batch", "left"], ["batch", "left + 3"])
    outputs = program({"a": np.zeros((1, 2), np.float32), "b": np.ones((1, 3), np.float32)})
    assert outputs["y"].tolist() == [[0, 0, 1, 1, 1]]


def test_sizes_that_cannot_be_equal_are_separate(save, tmp_path):
    model = save(lambda a, b: {"y": tf.stack([a, b[1:]])}, a=[None], b=[None])
    program = Program.of(model, tmp_path)
    inputs = {"a": np.zeros(2, np.float32), "b": np.arange(3, dtype=np.float32)}
    assert program(inputs)["y"].tolist() == [[0, 0], [1, 2]]


def test_an_open_rank_asks_for_a_shape(tmp_path):
    model = graph_file(tmp_path / "graph.pb", lambda: tf.nn.relu(v1.placeholder(tf.float32, None, "x"), name="y"))
    with pytest.raises(Refused, match=r"input 'x(:0)?' has no known rank: .* --shape"):
        compile_model(model, tmp_path / "out")
    assert Program.of(model, tmp_path / "out", "--shape", "x=n,2").outputs["y:0"].shape == ["n", "2"]


def test_a_refusal_names_all_nodes_at_fault_and_writes_nothing(save, tmp_path):
    total = tf.Variable(0.0)

    def function(x, order, text):
        with tf.control_dependencies([total.assign_add(1.0, name="count", read_value=False)]):
            turned = tf.transpose(x, order, name="turn")
        return {"y": turned, "parsed": tf.io.parse_tensor(text, tf.float32, name="parse")}

    model = save(function, total, x=[2, 3], order=tf.TensorSpec([2], tf.int32), text=tf.TensorSpec([], tf.string))
    with pytest.raises(Refused) as refusal:
        compile_model(model, tmp_path / "out")
    assert "node 'count' (AssignAddVariableOp): it uses state" in str(refusal.value)
    assert "node 'turn' (Transpose): it needs a rank, a size or a value" in str(refusal.value)
    assert "node 'parse' (ParseTensor): the static runtime does not have" in str(refusal.value)
    assert not (tmp_path / "out").exists()


def test_a_variable_that_only_another_signature_writes_is_a_constant(tmp_path):
    root = tf.Module()
    root.scale = tf.Variable(3.0)
    functions = {"serving_default": lambda x: {"y": x * root.scale}, "train": lambda x: {"y": root.scale.assign(x)}}
    signatures = {
        key: tf.function(it, autograph=False).get_concrete_function(tf.TensorSpec([])) for key, it in functions.items()
    }
    tf.saved_model.save(root, str(tmp_path / "saved"), signatures)
    assert Program.of(tmp_path / "saved", tmp_path)({"x": np.array(2, np.float32)})["y"] == 6


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--shape", "picture=1,8,8,1"], "there is no input 'picture'; the inputs are 'image'"),
        (["--shape", "image=1,8,8,1", "--shape", "image=2,8,8,1"], "is given two shapes"),
        (["--shape", "image=1,9,9,7"], "every call would fail: node"),
        (["--signature", "other"], "serving_default"),
        (["--cpu", "sse2"], "there is no level 'sse2'"),
    ],
)
def test_bad_flags_name_their_cause(tmp_path, flags, message):
    with pytest.raises(Refused, match=message):
        compile_model(DIGITS, tmp_path, *flags)


def test_a_file_is_not_a_folder(tmp_path):
    (tmp_path / "taken").write_text("mine")
    with pytest.raises(Refused, match="it is not a folder"):
        compile_model(DIGITS, tmp_path / "taken")
    assert (tmp_path / "taken").read_text() == "mine"
