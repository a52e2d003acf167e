"""Checkpoints, assets, and the ops that a model may not use."""

import shutil

import keras
import numpy as np
import pytest
import tensorflow as tf
from harness import Graph, assert_close, floats, strings
from sessions import Pair, v1
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

import tfuse

raw = tf.raw_ops


def save(folder, module, function, x):
    signature = tf.function(function).get_concrete_function(tf.TensorSpec(x.shape, x.dtype, "x"))
    tf.saved_model.save(module, str(folder), signature)
    return tf.saved_model.load(str(folder)).signatures["serving_default"](x=tf.constant(x))["output_0"].numpy()


def answer(folder, x):
    return tfuse.load(folder).run({"x": x})["output_0"]


def test_keras_3_saved_by_tensorflow(tmp_path):
    layers = [
        keras.layers.Dense(4),
        keras.layers.BatchNormalization(),
        keras.layers.Dropout(0.5),
        keras.layers.Dense(2),
    ]
    model, x = keras.Sequential([keras.Input([3]), *layers]), floats(5, 3)
    model.set_weights([np.abs(floats(*weights.shape)) + index for index, weights in enumerate(model.get_weights())])
    tf.saved_model.save(model, str(tmp_path))
    with v1.Session(graph=tf.Graph()) as session, pytest.raises(tf.errors.OpError, match="Could not find variable"):
        signature = v1.saved_model.load(session, ["serve"], str(tmp_path)).signature_def["serving_default"]
        session.run(signature.outputs["output_0"].name, {signature.inputs["inputs"].name: x})
    loaded = tfuse.load(tmp_path)
    assert_close(*loaded.run({"inputs": x}).values(), model(x).numpy())


def test_state_that_no_signature_needs_may_be_unsupported(tmp_path):
    m = tf.Module()
    m.weights, m.unneeded = tf.Variable(floats(3)), tf.Variable(0.0)
    m.table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer([1], [2]), 0)
    want = save(tmp_path, m, lambda x: x * m.weights, floats(3))

    # The restore op and the init op each get a step that tfuse does not know.
    model = SavedModel.FromString((tmp_path / "saved_model.pb").read_bytes())
    nodes = [node for function in model.meta_graphs[0].graph_def.library.function for node in function.node_def]
    for node in nodes:
        node.op = node.op.replace("LookupTableImportV2", "Custom>Fill")
    assignments = [node for node in nodes if node.op == "AssignVariableOp"]
    outcomes = []
    for node in assignments:
        node.op = "Custom>Assign"
        (tmp_path / "saved_model.pb").write_bytes(model.SerializeToString())
        try:
            assert_close(answer(tmp_path, floats(3)), want)
            outcomes.append("answered")
        except tfuse.Error as error:
            assert "Custom>Assign" in str(error)
            outcomes.append("refused")
        node.op = "AssignVariableOp"
    assert sorted(outcomes) == ["answered", "refused"]


def test_a_saved_iterator_does_not_stop_the_load(tmp_path):
    def build():
        iterator = v1.data.make_one_shot_iterator(tf.data.Dataset.range(3))
        v1.add_to_collection(v1.GraphKeys.SAVEABLE_OBJECTS, tf.data.experimental.make_saveable_from_iterator(iterator))
        return {"read": ({}, {"y": tf.Variable(2.0) * 3})}

    assert Pair(tmp_path, build).load().call("read")["y"] == 6


def test_a_missing_variables_folder_is_named(tmp_path):
    m = tf.Module()
    m.weights = tf.Variable(floats(3), name="weights")
    save(tmp_path, m, lambda x: x * m.weights, floats(3))
    shutil.rmtree(tmp_path / "variables")
    with pytest.raises(tfuse.Error, match=r"'weights' has no value.*variables/ folder is missing"):
        answer(tmp_path, floats(3))


@pytest.mark.parametrize("anonymous", [False, True])
def test_assets_may_be_links_only_to_where_the_graph_lies(tmp_path, anonymous):
    words, folder, blobs = tmp_path / "words.txt", tmp_path / "snapshot", tmp_path / "blobs"
    words.write_text("s2\ns1\n")
    m = tf.Module()
    initializer = tf.lookup.TextFileInitializer(str(words), tf.string, -2, tf.int64, -1)
    m.table = tf.lookup.StaticHashTable(initializer, -1, experimental_is_anonymous=anonymous)
    x = np.array([b"s1", b"s2", b"s3"], object)
    want = save(folder, m, lambda x: m.table.lookup(x), x)

    blobs.mkdir()
    for index, file in enumerate([file for file in folder.rglob("*") if file.is_file()]):
        file.symlink_to(file.rename(blobs / str(index)))
    assert_close(answer(folder, x), want)

    (folder / "assets/words.txt").unlink()
    (folder / "assets/words.txt").symlink_to(words)
    with pytest.raises(tfuse.Error, match="outside the model's folder"):
        tfuse.load(folder)

    (blobs / "private").mkdir()
    (folder / "assets/words.txt").unlink()
    (folder / "assets/words.txt").symlink_to(words.rename(blobs / "private/words.txt"))
    with pytest.raises(tfuse.Error, match="outside the model's folder"):
        tfuse.load(folder)


def test_a_graph_of_another_name_does_not_own_the_files_beside_it(tmp_path):
    def build():
        text = v1.Variable("", use_resource=False)
        v1.add_to_collection(v1.GraphKeys.TABLE_INITIALIZERS, v1.assign(text, tf.io.read_file(str(tmp_path / "notes"))))
        return {"read": ({}, {"y": tf.identity(text)})}

    (tmp_path / "notes").write_text("private")
    shutil.copy(f"{Pair(tmp_path, build).folder}/saved_model.pb", tmp_path / "frozen.pb")
    with pytest.raises(tfuse.Error, match="reads nothing outside assets/"):
        tfuse.load(tmp_path / "frozen.pb")


@pytest.mark.parametrize(
    ("initializer", "message"),
    [
        (lambda path: v1.assign(v1.Variable("", use_resource=False), tf.io.read_file(path)), "outside"),
        (lambda path: tf.io.write_file(path, "changed"), "writes files"),
    ],
)
def test_an_init_op_stays_in_its_folder(tmp_path, initializer, message):
    (tmp_path / "other").write_text("kept")

    def build():
        v1.add_to_collection(v1.GraphKeys.TABLE_INITIALIZERS, initializer(str(tmp_path / "other")))
        return {"read": ({}, {"y": tf.constant(1)})}

    with pytest.raises(tfuse.Error, match=message):
        tfuse.load(Pair(tmp_path, build).folder)
    assert (tmp_path / "other").read_text() == "kept"


def test_the_first_form_of_checkpoint(tmp_path):
    with tf.Graph().as_default(), v1.Session() as session:
        parts = v1.get_variable(
            "w", shape=[4, 2], initializer=v1.random_normal_initializer(), partitioner=v1.fixed_size_partitioner(2)
        )
        y = tf.identity(parts + tf.Variable(1.0), "y")
        session.run(v1.global_variables_initializer())
        builder = v1.saved_model.Builder(str(tmp_path))
        builder.add_meta_graph_and_variables(session, ["serve"], saver=v1.train.Saver(write_version=1))
        builder.save()
        want = session.run(y)
    assert_close(tfuse.load(tmp_path, fetch=[y.name]).run({})[y.name], want)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: tf.io.read_file(x), "ReadFile.*reads a file"),
        (lambda x: tf.io.matching_files(x), "MatchingFiles.*reads files"),
        (lambda x: v1.py_func(len, [x], tf.int64), "PyFunc.*Python"),
        (lambda x: tf.py_function(len, [x], tf.int64), "EagerPyFunc.*Python"),
        (lambda x: tf.queue.FIFOQueue(1, tf.string).dequeue(), "queue"),
        (lambda x: raw.Restore(file_pattern=x, tensor_name="w", dt=tf.float32), "Restore.*checkpoint"),
    ],
)
def test_ops_that_reach_outside_are_refused_at_load(function, message):
    with pytest.raises(tfuse.Error, match=message):
        Graph(function, [strings()], "static").load_tfuse()


def test_devices_and_compiler_hints_change_nothing():
    def double(x):
        with tf.device("/job:worker/replica:3/device:TPU:7"), tf.xla.experimental.jit_scope():
            y = x + x
        y.op._set_attr("_tpu_replicate", v1.AttrValue(s=b"cluster"))
        return y

    assert_close(*Graph(double, [floats(3)], "static").run_tfuse(), 2 * floats(3))
