"""The headers, the exported names and the messages, against TensorFlow's."""

import ctypes
import re
import subprocess

import pytest
import tensorflow as tf
from c_build import ROOT, THEIR_HEADERS, WHEEL, cc, run
from c_client import Client
from tensorflow.core.framework import op_def_pb2
from tensorflow.core.protobuf import saved_model_pb2

INCLUDE = ROOT / "crates/tfuse-c/include"
THEIRS = ["tensorflow/c/eager/c_api.h", "tensorflow/c/c_api_experimental.h", "tensorflow/c/eager/c_api_experimental.h"]


@pytest.fixture(scope="module")
def client(prefix):
    return Client(prefix / "lib/libtfuse_c.so")


@pytest.fixture(scope="module")
def oracle():
    return Client(WHEEL / "libtensorflow_cc.so.2")


def preprocessed(header, *options):
    return run("cc", "-E", "-P", "-x", "c", "-include", header, "/dev/null", *options).stdout


def prototypes(text):
    """By name, leaving out the strings' inline functions."""
    found = re.findall(
        r"^(?!typedef|static|\s)((?:[^;{}()]|\(\(.*?\)\))*?\b((?:TFE?|TFUSE)_\w+)\([^;{}]*\);)", text, re.M
    )
    return {name: prototype for prototype, name in found if not name.startswith("TF_TString_")}


def test_each_function_of_the_stable_headers_is_declared_and_exported(client):
    theirs = prototypes(preprocessed(THEIRS[0], *THEIR_HEADERS))
    ours = prototypes(preprocessed(INCLUDE / "tfuse/c_api.h"))
    assert len(theirs) > 270 and set(theirs) - set(ours) == set()
    assert [name for name in ours if not hasattr(client.library, name)] == []


def test_our_prototypes_agree_with_theirs(tmp_path):
    ours = prototypes(preprocessed(INCLUDE / "tfuse/c_api.h"))
    # Their experimental headers are C++, so only the prototypes are taken from those.
    experimental = [(WHEEL / "include" / header).read_text().replace("TF_CAPI_EXPORT ", "") for header in THEIRS[1:]]
    theirs = prototypes(re.sub(r"//.*|#.*", "", "".join(experimental)))
    lines = [
        f'#include "{THEIRS[0]}"',
        *(f"typedef struct {it} {it};" for it in ("TF_CheckpointReader", "TFE_Executor")),
    ]
    lines += [*ours.values(), *(theirs[name] for name in ours if name in theirs)]
    assert len(lines) > len(ours) + 30
    (tmp_path / "both.c").write_text("\n".join(lines))
    cc("-fsyntax-only", tmp_path / "both.c", *THEIR_HEADERS)


def test_our_constants_agree_with_theirs(tmp_path):
    constants = re.findall(r"\b(TFE?_\w+) = (\d+)", preprocessed(INCLUDE / "tfuse/c_api.h"))
    assert len(constants) > 65
    checks = [f'_Static_assert({name} == {value}, "{name}");' for name, value in constants]
    (tmp_path / "constants.c").write_text("\n".join([f'#include "{THEIRS[0]}"', *checks]))
    cc("-fsyntax-only", tmp_path / "constants.c", *THEIR_HEADERS)


def test_the_op_list_is_theirs(client, oracle):
    def ops(client):
        listed = op_def_pb2.OpList.FromString(client.contents(client.call("TF_GetAllOpList"))).op
        for op in listed:
            for field in ("summary", "description", "is_distributed_communication"):
                op.ClearField(field)
            for part in [*op.input_arg, *op.output_arg, *op.attr]:
                part.ClearField("description")
            if op.HasField("deprecation"):
                op.deprecation.ClearField("explanation")
            for arg in [*op.input_arg, *op.output_arg]:
                arg.ClearField("experimental_full_type")
        return {op.name: op for op in listed}

    ours, theirs = ops(client), ops(oracle)
    assert set(ours) >= {name for name in dir(tf.raw_ops) if name[0].isupper()}
    assert [name for name, op in ours.items() if op != theirs.get(name)] == []


@pytest.mark.parametrize("model", ["module", "regression"])
def test_a_loaded_model_is_exported_as_they_export_it(client, oracle, files, model):
    def exported(client):
        graph, _, meta = client.load(files / model)
        graph = tf.compat.v1.GraphDef.FromString(client.written("TF_GraphToGraphDef", graph))
        for node in graph.node:
            node.ClearField("experimental_type")
        functions = {function.signature.name: function.signature for function in graph.library.function}
        return list(graph.node), graph.versions, functions, tf.compat.v1.MetaGraphDef.FromString(meta)

    assert exported(client) == exported(oracle)
    whole = saved_model_pb2.SavedModel.FromString((files / model / "saved_model.pb").read_bytes())
    assert exported(client)[-1] == whole.meta_graphs[0]


def test_the_versions_agree(client, prefix):
    assert client.call("TF_Version", returns=ctypes.c_char_p).decode() == tf.__version__
    assert f"Version: {tf.__version__}\n" in (prefix / "lib/pkgconfig/tensorflow.pc").read_text()
    own = client.call("TFUSE_Version", returns=ctypes.c_char_p).decode()
    assert f"Version: {own}\n" in (prefix / "lib/pkgconfig/tfuse.pc").read_text()


def test_installing_never_replaces_tensorflow(prefix, tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/libtensorflow.so.2").write_text("theirs")
    install = [ROOT / "crates/tfuse-c/install", "--prefix", tmp_path, "--library", prefix / "lib/libtfuse_c.so"]
    done = subprocess.run([*install, "--as-tensorflow"], capture_output=True, text=True)
    assert done.returncode == 1 and "libtensorflow.so.2 is another library" in done.stderr
    assert [path.name for path in tmp_path.rglob("*.*")] == ["libtensorflow.so.2"]
