"""The schemas and the op table in tfuse-format agree with TensorFlow."""

import re
import runpy
from pathlib import Path

import pytest
import tensorflow as tf
from google.protobuf import descriptor_pb2, descriptor_pool
from tensorflow.core.protobuf import tensor_bundle_pb2  # noqa: F401
from tensorflow.core.util import saved_tensor_slice_pb2  # noqa: F401

ROOT = Path(__file__).parents[2]
POOL = descriptor_pool.Default()

BLOCK = re.compile(r"(message|enum|oneof) (\w+) \{(\})?")
FIELD = re.compile(r"(repeated |optional )?(?:(.+) )?(\w+) = (\d+)(?: \[.*\])?;")
PREAMBLE = re.compile(r"$|//|syntax |package |import ")


def read_schemas():
    """{(kind, full name): {field: (number, type, is repeated, is in a oneof)}}"""
    found = {}
    for path in sorted((ROOT / "crates/tfuse-format/proto").glob("*.proto")):
        blocks = []
        for line in map(str.strip, path.read_text().splitlines()):
            if block := BLOCK.fullmatch(line):
                kind, name, closed = block.groups()
                outer = blocks[-1][1] if blocks else "tensorflow"
                blocks.append((kind, outer if kind == "oneof" else f"{outer}.{name}"))
                if kind != "oneof":
                    found[blocks[-1]] = {}
                if closed:
                    blocks.pop()
            elif line == "}":
                blocks.pop()
            elif not PREAMBLE.match(line):
                label, type_name, name, number = FIELD.fullmatch(line).groups()
                in_oneof = blocks[-1][0] == "oneof"
                fields = found[blocks[-2 if in_oneof else -1]]
                fields[name] = (int(number), type_name, label == "repeated ", in_oneof)
    return found


SCHEMAS = read_schemas()


def names(kind):
    return [name for found, name in SCHEMAS if found == kind]


def is_map(field):
    return field.message_type is not None and field.message_type.GetOptions().map_entry


def type_name(field):
    if is_map(field):
        return "map<{}, {}>".format(*map(type_name, field.message_type.fields))
    if named := field.message_type or field.enum_type:
        return named.name
    return descriptor_pb2.FieldDescriptorProto.Type.Name(field.type).removeprefix("TYPE_").lower()


def test_the_schemas_were_found():
    assert {"tensorflow.SavedModel", "tensorflow.BundleEntryProto"} <= set(names("message"))
    assert "tensorflow.DataType" in names("enum")


@pytest.mark.parametrize("name", names("message"))
def test_a_message_has_exactly_tensorflows_fields(name):
    theirs = {
        field.name: (
            field.number,
            type_name(field),
            field.is_repeated and not is_map(field),
            # A oneof with one member is the older spelling of `optional`.
            field.containing_oneof is not None and len(field.containing_oneof.fields) > 1,
        )
        for field in POOL.FindMessageTypeByName(name).fields
    }
    ours = {
        field: (number, written_type.rpartition(".")[2], *flags)
        for field, (number, written_type, *flags) in SCHEMAS["message", name].items()
    }
    assert ours == theirs


@pytest.mark.parametrize("name", names("enum"))
def test_an_enum_has_exactly_tensorflows_values(name):
    theirs = {value.name: value.number for value in POOL.FindEnumTypeByName(name).values}
    assert {value: number for value, (number, *_) in SCHEMAS["enum", name].items()} == theirs


def test_the_op_table_is_what_its_script_writes():
    script = runpy.run_path(str(ROOT / "tools/op_signatures.py"))
    assert script["TABLE"].read_text().splitlines() == script["table"]().splitlines()


def test_the_op_table_has_every_public_op():
    table = (ROOT / "crates/tfuse-format/src/op_signatures.txt").read_text()
    listed = {line.split()[0] for line in table.splitlines()}
    assert {name for name in dir(tf.raw_ops) if name[0].isupper()} - listed == set()
