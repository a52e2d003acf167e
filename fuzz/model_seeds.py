"""Models with their inputs, as the message in src/case.rs."""

import importlib
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from google.protobuf import text_format
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

# Larger models are slow to load, and few changes to them matter.
MAX_BYTES = 96 << 10


def field(number: int, content: bytes | str) -> bytes:
    """A field of a protocol buffer that is a string or a message."""
    content = content.encode() if isinstance(content, str) else content
    length, head = len(content), [number << 3 | 2]
    while length > 127:
        head.append(length & 127 | 128)
        length >>= 7
    return bytes([*head, length]) + content


def read(path: Path, message: Any) -> Any:
    if path.suffix == ".pbtxt":
        return text_format.Parse(path.read_text(), message)
    return message.FromString(path.read_bytes())


def case(model: Path, inputs: Mapping[str, Any], spec: Mapping[str, Any]) -> bytes:
    if model.is_dir():
        graph = read(next(model.glob("saved_model.pb*")), SavedModel()).meta_graphs[0]
        graph.meta_info_def.ClearField("stripped_op_list")
    else:
        graph = tf.compat.v1.MetaGraphDef(graph_def=read(model, tf.compat.v1.GraphDef()))
    fields = [field(1, graph.SerializeToString())]
    for file in (file for file in model.glob("*/*") if file.is_file()):
        fields.append(field(2, field(1, str(file.relative_to(model))) + field(2, file.read_bytes())))
    for name, array in inputs.items():
        fields.append(field(3, field(1, name) + field(2, tf.make_tensor_proto(array).SerializeToString())))
    fields += [field(4, tensor) for tensor in spec.get("fetch", [])]
    return b"".join(fields) + (field(5, spec["signature"]) if "signature" in spec else b"")


def own(root: Path, folder: Path) -> Iterator[bytes]:
    yield case(root / "examples/digits/model", {"image": np.ones((2, 8, 8, 1), "float32")}, {})
    yield case(folder / "model/1", {"strings": np.array([b"", b""], object)}, {"signature": "sequence"})


def of_corpus(corpus: Path | None) -> Iterator[tuple[Path, bytes]]:
    """Each small case's model, and its seed."""
    if corpus is None:
        return
    sys.path.append(str(corpus))
    for found in importlib.import_module("cases").find(corpus):
        if len(seed := case(found.model, next(found.runs())[0], found.spec)) <= MAX_BYTES:
            yield found.model, seed
