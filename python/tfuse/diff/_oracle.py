"""TensorFlow's answers."""

import importlib
import os
from pathlib import Path
from typing import Any

import numpy as np

from tfuse import Error
from tfuse.diff._inputs import Arrays


def run(path: Path, tags: list[str] | None, feeds: Arrays, fetches: list[str]) -> Arrays:
    """Loads a model afresh, as TensorFlow Serving does, and fetches some tensors."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    try:
        tf: Any = importlib.import_module("tensorflow")
    except ImportError as error:
        raise Error(f"this tool compares with TensorFlow, which cannot be imported: {error}") from error
    tf.get_logger().setLevel("ERROR")
    config = tf.compat.v1.ConfigProto(allow_soft_placement=True, device_count={"GPU": 0})
    try:
        with tf.compat.v1.Session(graph=tf.Graph(), config=config) as session:
            if path.is_dir():
                tf.compat.v1.saved_model.load(session, tags or _only_tags(path), str(path), clear_devices=True)
            else:
                tf.import_graph_def(_graph(tf, path), name="")
            values = session.run([_tensor(name) for name in fetches], {_tensor(k): v for k, v in feeds.items()})
    except (tf.errors.OpError, ValueError, TypeError, RuntimeError) as error:
        cause = [line for line in str(error).split("\nOriginal stack")[0].splitlines() if line.strip()][-2:]
        raise Error(f"TensorFlow refuses the model or its inputs: {' '.join(cause)}") from error
    arrays = (np.asarray(value, object if isinstance(value, bytes) else None) for value in values)
    # A quantized dtype is a record of one integer.
    return dict(zip(fetches, (it[it.dtype.names[0]] if it.dtype.names else it for it in arrays), strict=True))


def _tensor(name: str) -> str:
    return name if ":" in name else f"{name}:0"


def _only_tags(path: Path) -> list[str]:
    tools = importlib.import_module("tensorflow.python.tools.saved_model_utils")
    offered = tools.get_saved_model_tag_sets(str(path))
    return list(offered[0]) if len(offered) == 1 else ["serve"]


def _graph(tf: Any, path: Path) -> Any:
    graph = tf.compat.v1.GraphDef()
    if path.suffix.lower() == ".pbtxt":
        importlib.import_module("google.protobuf.text_format").Parse(path.read_text("utf-8-sig"), graph)
    else:
        graph.ParseFromString(path.read_bytes())
    for node in graph.node:
        node.device = ""
    return graph
