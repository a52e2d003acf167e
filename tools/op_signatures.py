"""Writes tfuse-format's table of op signatures from TensorFlow's registry.

Usage: python tools/op_signatures.py

Each op is one line, and the lines are sorted by name:

    Name | inputs | outputs | attributes | traits

An argument is `name: T`, where T is a dtype or an attribute that holds one; `name: N * T` for N
tensors of that type; or `name: list(T)` where the attribute lists a dtype for each tensor. `ref`
marks a reference. An attribute is `name: type`, and then what it has of `>= minimum`, `in allowed` and
`= default`. Those are JSON, and allowed dtypes are numbers.
"""

import inspect
import json
import math
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
from tensorflow.core.framework import op_def_pb2, types_pb2
from tensorflow.python.client import pywrap_tf_session
from tensorflow.python.framework import test_ops

TABLE = Path(__file__).parents[1] / "crates/tfuse-format/src/op_signatures.txt"

# Ops named with an underscore are TensorFlow's own. These turn up in graphs that Grappler rewrote.
INTERNAL_OPS = {
    "_Arg",
    "_ArrayToList",
    "_FusedBatchNormEx",
    "_FusedConv2D",
    "_FusedConv3D",
    "_FusedDepthwiseConv2dNative",
    "_FusedMatMul",
    "_If",
    "_ListToArray",
    "_MklFusedBatchMatMulV2",
    "_MklFusedInstanceNorm",
    "_MklFusedMish",
    "_MklLayerNorm",
    "_MklSwish",
    "_ParallelConcatStart",
    "_ParallelConcatUpdate",
    "_ReadVariablesOp",
    "_Retval",
    "_SwitchN",
    "_TensorToHashBucketFast",
    "_UnaryOpsComposition",
    "_VarHandlesOp",
    "_While",
}


def float_json(value: float) -> float | str:
    """The shortest decimal that gives this float32. JSON has no infinity, so that is a string."""
    return float(str(np.float32(value))) if math.isfinite(value) else str(value)


def shape_json(shape: Any) -> list[int] | None:
    return None if shape.unknown_rank else [dim.size for dim in shape.dim]


def tensor_json(tensor: Any) -> dict[str, Any]:
    if not tensor.int_val:
        raise ValueError(f"only integer tensors can be defaults in the table: {tensor}")
    dtype = types_pb2.DataType.Name(tensor.dtype)
    return {"dtype": dtype, "shape": shape_json(tensor.tensor_shape), "values": [*tensor.int_val]}


# For each attribute type, the field of AttrValue that holds it and how that becomes JSON.
KINDS: dict[str, tuple[str, Callable[[Any], Any]]] = {
    "bool": ("b", bool),
    "float": ("f", float_json),
    "int": ("i", int),
    "shape": ("shape", shape_json),
    "string": ("s", bytes.decode),
    "tensor": ("tensor", tensor_json),
    "type": ("type", types_pb2.DataType.Name),
}


def default_json(attr: Any) -> Any:
    if not attr.type.startswith("list("):
        field, convert = KINDS[attr.type]
        return convert(getattr(attr.default_value, field))
    if not attr.default_value.list.ListFields():
        return []
    field, convert = KINDS[attr.type.removeprefix("list(").removesuffix(")")]
    return [convert(item) for item in getattr(attr.default_value.list, field)]


def attr_text(attr: Any) -> str:
    default = f" = {json.dumps(default_json(attr))}" if attr.HasField("default_value") else ""
    minimum = f" >= {attr.minimum}" if attr.has_minimum else ""
    choices = [*attr.allowed_values.list.type, *map(bytes.decode, attr.allowed_values.list.s)]
    allowed = f" in {json.dumps(choices, separators=(',', ':'))}" if choices else ""
    return f"{attr.name}: {attr.type}{minimum}{allowed}{default}"


def arg_text(arg: Any) -> str:
    ref = "ref " if arg.is_ref else ""
    if arg.type_list_attr:
        return f"{arg.name}: {ref}list({arg.type_list_attr})"
    count = f"{arg.number_attr} * " if arg.number_attr else ""
    return f"{arg.name}: {ref}{count}{arg.type_attr or types_pb2.DataType.Name(arg.type)}"


def traits(op: Any) -> Iterable[str]:
    if op.is_commutative:
        yield "commutative"
    if op.is_aggregate:
        yield "aggregate"
    if op.allows_uninitialized_input:
        yield "takes uninitialized"
    if op.is_stateful:
        yield "stateful"
    if op.HasField("deprecation"):
        yield f"deprecated since {op.deprecation.version}"


def section(items: Iterable[str]) -> str:
    texts = list(items)
    if any(";" in text or "|" in text for text in texts):
        raise ValueError(f"a separator appears inside {texts}")
    return "; ".join(texts)


def op_line(op: Any) -> str:
    parts = [
        map(arg_text, op.input_arg),
        map(arg_text, op.output_arg),
        map(attr_text, op.attr),
        traits(op),
    ]
    return " | ".join([op.name, *map(section, parts)]).rstrip()


def is_listed(name: str) -> bool:
    if name.startswith("_"):
        return name in INTERNAL_OPS
    # The registry also holds the made-up ops of TensorFlow's own tests.
    wrapper = getattr(test_ops, name.replace(">", "_"), None)
    return not inspect.isfunction(wrapper)


def table() -> str:
    registry = pywrap_tf_session.TF_GetBuffer(pywrap_tf_session.TF_GetAllOpList())
    ops = sorted(op_def_pb2.OpList.FromString(registry).op, key=lambda op: op.name)
    return "".join(f"{op_line(op)}\n" for op in ops if is_listed(op.name))


if __name__ == "__main__":
    TABLE.write_text(table(), encoding="utf-8", newline="\n")
