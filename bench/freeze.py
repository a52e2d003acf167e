"""Turns a SavedModel into the frozen, static-shape graph that the peers do best on."""

from typing import TypeAlias

import numpy as np
import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

from cache import Entry

GraphDef: TypeAlias = tf.compat.v1.GraphDef


def static_function(entry: Entry) -> tuple[tf.types.experimental.ConcreteFunction, object]:
    """The serving function with its batch size fixed, and the object that owns its variables."""
    loaded = tf.saved_model.load(str(entry.saved_model))
    inputs = entry.examples()[0][0]
    signature = {name: tf.TensorSpec(x.shape, tf.as_dtype(x.dtype), name) for name, x in inputs.items()}
    return tf.function(lambda x: loaded.serving_default(x)).get_concrete_function(signature), loaded


def frozen_graph(entry: Entry) -> GraphDef:
    """Its input and output nodes are named as in the signature."""
    function, _owner = static_function(entry)
    frozen = convert_variables_to_constants_v2(function, lower_control_flow=False, aggressive_inlining=True)
    if any(x.dtype == tf.resource for x in frozen.inputs):
        raise ValueError("lookup tables cannot be frozen")
    with frozen.graph.as_default():
        for name, output in zip(sorted(function.structured_outputs), frozen.outputs, strict=True):
            tf.identity(output, name)
    return frozen.graph.as_graph_def(add_shapes=True)


def spell_out(graph: GraphDef) -> GraphDef:
    """Rewrites, exactly, the ops that converters lack, as a determined user would."""
    nodes = {node.name: node for node in graph.node}

    def make(node: tf.compat.v1.NodeDef, op: str, *inputs: str) -> str:
        node.op, node.input[:] = op, inputs
        node.attr["T"].type = tf.float32.as_datatype_enum
        return node.name

    def add(op: str, *inputs: str) -> str:
        return make(graph.node.add(name=f"spelled_{len(graph.node)}"), op, *inputs)

    def constant(value: float) -> str:
        node = graph.node.add(name=f"spelled_{len(graph.node)}", op="Const")
        node.attr["dtype"].type = tf.float32.as_datatype_enum
        node.attr["value"].tensor.CopyFrom(tf.make_tensor_proto(np.float32(value)))
        return node.name

    for node in nodes.values():
        if node.op == "TanhGrad":
            y, dy = node.input
            make(node, "Mul", dy, add("Sub", constant(1), add("Mul", y, y)))
        elif node.op == "Log1p":
            make(node, "Log", add("AddV2", node.input[0], constant(1)))
        elif node.op == "Erfc" and node.name.endswith("Gelu/Erfc"):
            # erfc(-x * 0.707) becomes erf(x / 1.414) + 1, the form that GELU fusions look for.
            x = nodes[nodes[node.input[0]].input[0]].input[0]
            make(node, "AddV2", add("Erf", add("RealDiv", x, constant(2**0.5))), constant(1))
    return graph
