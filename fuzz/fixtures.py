"""The models that the fuzz targets call."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import tensorflow as tf

ROW = {"x": ("float32", [None, 2]), "n": ("int64", [None]), "s": ("string", [None]), "b": ("bool", [None])}
ECHOED = ["int8", "uint64", "float16", "float64", "complex64", "string"]

FEATURES = {
    "x": tf.io.FixedLenFeature([2], "float32", [0, 0]),
    "n": tf.io.FixedLenSequenceFeature([], "int64", allow_missing=True),
    "s": tf.io.VarLenFeature("string"),
    "r": tf.io.RaggedFeature("int64", "b"),
}
FEATURE_LISTS = {
    "x": tf.io.FixedLenSequenceFeature([2], "float32", allow_missing=True),
    "n": tf.io.RaggedFeature("int64"),
    "s": tf.io.VarLenFeature("string"),
}

# Each takes a vector of two strings.
PARSERS: dict[str, Callable[[Any], Any]] = {
    "example": lambda s: tf.io.parse_example(s, FEATURES),
    "sequence": lambda s: tf.io.parse_sequence_example(s, {"x": FEATURES["x"]}, FEATURE_LISTS),
    "json_example": lambda s: tf.io.decode_json_example(s[0]),
    "tensor": lambda s: [tf.io.parse_tensor(s[0], "float32"), tf.io.parse_tensor(s[1], "string")],
    "csv": lambda s: tf.io.decode_csv(s, [0.0, tf.constant(0, "int64"), ""]),
    "number": lambda s: [tf.strings.to_number(s[0], "float32"), tf.strings.to_number(s[1], "int64")],
    "regex": lambda s: tf.strings.regex_replace("Some text, 12 é", s[0], s[1]),
    "unicode": lambda s: [tf.strings.unicode_decode(s, encoding) for encoding in ("UTF-8", "UTF-16-BE", "UTF-32-BE")],
    "image": lambda s: tf.io.decode_image(s[0]),
    "wav": lambda s: tf.audio.decode_wav(s[0]),
}


def signature(function: Callable[..., Any], **inputs: tuple[str, Any]) -> Any:
    specs = [tf.TensorSpec(shape, dtype, name) for name, (dtype, shape) in inputs.items()]
    return tf.function(function, autograph=False).get_concrete_function(*specs)


def parser(parse: Callable[[Any], Any]) -> Any:
    def outputs(strings: Any) -> dict[str, Any]:
        return {f"y{i}": y for i, y in enumerate(tf.nest.flatten(parse(strings), expand_composites=True))}

    return signature(outputs, strings=("string", [2]))


def echo(*tensors: Any) -> dict[str, Any]:
    return {f"y{i}": tf.identity(tensor) for i, tensor in enumerate(tensors)}


def scores(inputs: Any) -> Any:
    return tf.io.parse_example(inputs, FEATURES)["x"]


def save(folder: Path) -> None:
    signatures = {key: parser(parse) for key, parse in PARSERS.items()}
    signatures |= {dtype: signature(echo, x=(dtype, None)) for dtype in ECHOED}
    signatures["serving_default"] = signature(echo, **ROW)
    signatures["classify"] = signature(lambda inputs: {"scores": scores(inputs)}, inputs=("string", [None]))
    signatures["regress"] = signature(lambda inputs: {"outputs": scores(inputs)[:, 0]}, inputs=("string", [None]))
    tf.saved_model.save(tf.Module(), folder / "model/1", signatures)

    with tf.Graph().as_default() as graph:
        echo(*(tf.compat.v1.placeholder(dtype, shape, name) for name, (dtype, shape) in ROW.items()))
    (folder / "rows.pb").write_bytes(graph.as_graph_def().SerializeToString())
