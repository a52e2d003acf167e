"""The command, and TensorFlow as the judge of what it writes."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import tensorflow as tf
from google.protobuf import text_format
from tensorflow.python.saved_model.loader_impl import parse_saved_model

ROOT = Path(__file__).parents[2]
BINARY = os.environ.get("TFUSE_BINARY", ROOT / "target/debug/tfuse")
v1 = tf.compat.v1


def tfuse(*arguments, status=0):
    done = subprocess.run([BINARY, *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return done


def refusal(*arguments):
    return tfuse(*arguments, status=1).stderr


def graph_of(path):
    if path.is_dir():
        return parse_saved_model(str(path)).meta_graphs[0].graph_def
    if path.suffix == ".pbtxt":
        return text_format.Parse(path.read_text(), v1.GraphDef())
    return v1.GraphDef.FromString(path.read_bytes())


def ops_of(path):
    graph = graph_of(path)
    return {node.op for nodes in [graph.node, *(it.node_def for it in graph.library.function)] for node in nodes}


def weight_bytes(path):
    tensors = (node.attr["value"].tensor for node in graph_of(path).node if node.op == "Const")
    return sum(
        tf.make_ndarray(it).nbytes for it in tensors if tf.as_dtype(it.dtype).is_floating and it.tensor_shape.dim
    )


class Loaded:
    """A model in a session, as TensorFlow Serving has it."""

    def __init__(self, path, tags=("serve",)):
        self.session = v1.Session(graph=tf.Graph())
        with self.session.graph.as_default():
            if path.is_dir():
                self.signatures = v1.saved_model.load(self.session, list(tags), str(path)).signature_def
            else:
                tf.import_graph_def(graph_of(path), name="")

    def call(self, inputs, key="serving_default"):
        signature = self.signatures[key]
        feeds = {signature.inputs[name].name: value for name, value in inputs.items()}
        return self.session.run({name: info.name for name, info in signature.outputs.items()}, feeds)


class Parts:
    """The parts of a split, run as its manifest says."""

    def __init__(self, folder, tags=("serve",)):
        self.manifest = json.loads((folder / "manifest.json").read_text())
        self.parts = {name: Loaded(folder / name, tags) for name in {step["part"] for step in self.manifest["steps"]}}

    def call(self, inputs):
        values = dict(inputs)
        for step in self.manifest["steps"]:
            values |= self.parts[step["part"]].call({key: values[key] for key in step["inputs"]}, step["signature"])
        return {name: values[key] for name, key in self.manifest["outputs"].items()}


def assert_same(got, wanted):
    assert got.keys() == wanted.keys()
    for name in wanted:
        np.testing.assert_allclose(got[name], wanted[name], rtol=1e-5, atol=1e-6)
