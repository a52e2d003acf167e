import numpy as np
import pytest
import tensorflow as tf
from tools import parse_saved_model, v1


def weights(*shape):
    return np.random.default_rng(sum(shape)).normal(size=shape).astype("float32")


class Network(tf.Module):
    """Reads its variables in calls, in a loop and in a branch, and has a table from an asset."""

    def __init__(self, vocabulary):
        self.rows, self.first, self.second = (tf.Variable(weights(*shape)) for shape in [(4, 3), (3, 3), (3, 2)])
        self.calls = tf.Variable(0.0)
        lines = tf.lookup.TextFileIndex
        initializer = tf.lookup.TextFileInitializer(vocabulary, "string", lines.WHOLE_LINE, "int64", lines.LINE_NUMBER)
        self.table = tf.lookup.StaticHashTable(initializer, 3)

    @tf.function(autograph=False)
    def encode(self, x):
        check = tf.debugging.assert_less(x, 100.0)
        with tf.control_dependencies([check]):
            return tf.nn.leaky_relu(tf.matmul(x, self.first, name="encoder/product"), 0.25, name="encoder/hidden")

    def dense(self, x):
        start = (0, self.encode(x))
        _, x = tf.while_loop(lambda i, _: i < 2, lambda i, x: (i + 1, tf.tanh(x @ self.first)), start)
        y = tf.cond(tf.reduce_sum(x) > 0, lambda: x @ self.second, lambda: -x @ self.second)
        return {"y": tf.nn.softmax(y, name="head/softmax"), "z": y}

    def words(self, words):
        return {"y": tf.matmul(tf.gather(self.rows, self.table.lookup(words)), self.second, name="head/product")}

    def count(self, x):
        total = self.calls.assign_add(tf.reduce_sum(self.encode(x)))
        return {"y": tf.multiply(total, self.second, name="head/scaled")}


@pytest.fixture(scope="session")
def network(tmp_path_factory):
    folder = tmp_path_factory.mktemp("network")
    (folder / "words.txt").write_text("ant\nbee\ncat\n")
    module, x = Network(str(folder / "words.txt")), tf.TensorSpec([None, 3], name="x")
    functions = {
        "serving_default": (module.dense, x),
        "words": (module.words, tf.TensorSpec([None], "string", "words")),
        "count": (module.count, x),
    }
    signatures = {
        key: tf.function(f, autograph=False).get_concrete_function(spec) for key, (f, spec) in functions.items()
    }
    tf.saved_model.save(module, folder / "model", signatures)
    return folder / "model"


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    """A TensorFlow 1 model with an embedding and a layer on parameter servers, and a loop on its worker."""
    path = tmp_path_factory.mktemp("cluster") / "model"
    v1.disable_control_flow_v2()
    with tf.Graph().as_default() as graph:
        ids = v1.placeholder("int32", [None], "ids")
        with tf.device("/job:worker/task:0"):
            shifted = tf.add(ids, 1, name="shifted")
        with tf.device("/job:ps/task:0"):
            rows = tf.gather(v1.Variable(weights(5, 3), name="rows", use_resource=True), shifted)
        with tf.device("/job:ps/task:1"):
            layer = v1.Variable(weights(3, 3), name="layer", use_resource=False)
        with tf.device("/job:worker/task:0/device:CPU:0"):
            body = lambda i, x: (i + 1, tf.tanh(tf.matmul(x, layer, name="product")))  # noqa: E731
            y = tf.identity(tf.while_loop(lambda i, _: i < 3, body, (0, rows), name="loop")[1], "y")
        v1.train.Saver()
        placed = v1.train.export_meta_graph(graph=graph)
    v1.enable_control_flow_v2()
    devices = {node.name: node.device for node in placed.graph_def.node}

    # A local session cannot place these, so the devices go back in once it is saved.
    with v1.Session(graph=tf.Graph()) as session:
        v1.train.import_meta_graph(placed, clear_devices=True)
        session.run(v1.global_variables_initializer())
        ids, y = map(session.graph.get_tensor_by_name, [ids.name, y.name])
        v1.saved_model.simple_save(session, str(path), {"ids": ids}, {"y": y})
    saved = parse_saved_model(str(path))
    for node in saved.meta_graphs[0].graph_def.node:
        node.device = devices.get(node.name, "")
    (path / "saved_model.pb").write_bytes(saved.SerializeToString())
    return path
