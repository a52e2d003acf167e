"""Valid inputs for each fuzz target, laid out as src/targets reads them."""

import base64
import hmac
import io
import json
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
import yaml
from google.protobuf import json_format, text_format
from tritonclient.grpc.service_pb2 import ModelInferRequest

import model_seeds
from model_seeds import field

ROOT = Path(__file__).parents[1]
FIXTURES = ROOT / "crates/tfuse-format/tests/fixtures"

ROW = {"x": [1.5, -2e3], "n": 7, "s": "café", "b": True}
COLUMNS = {name: [value, value] for name, value in ROW.items()}
FEATURES = """
    feature { key: 'x' value { float_list { value: [1.5, 2] } } }
    feature { key: 'n' value { int64_list { value: -7 } } }
    feature { key: 's' value { bytes_list { value: 'a' } } }
    feature { key: 'b' value { int64_list { value: 1 } } }"""
EXAMPLE = text_format.Parse(f"features {{ {FEATURES} }}", tf.train.Example())


def parts(*items: Any) -> bytes:
    """Whatever is not bytes or text becomes JSON."""
    texts = (item if isinstance(item, bytes | str) else json.dumps(item) for item in items)
    return b"~|~".join(text.encode() if isinstance(text, str) else text for text in texts)


def chosen(choice: int, *items: Any) -> bytes:
    return bytes([choice]) + parts(*items)


def saved(save: Callable[..., Any], *arguments: Any, **named: Any) -> bytes:
    save(file := io.BytesIO(), *arguments, **named)
    return file.getvalue()


def tensor(value: Any) -> bytes:
    return bytes(tf.make_tensor_proto(value).SerializeToString())


def examples() -> Iterator[bytes]:
    sequence = tf.train.SequenceExample(context=EXAMPLE.features)
    for name, feature in EXAMPLE.features.feature.items():
        sequence.feature_lists.feature_list[name].feature.extend([feature, feature])
    yield chosen(0, EXAMPLE.SerializeToString(), EXAMPLE.SerializeToString())
    yield chosen(1, sequence.SerializeToString(), sequence.SerializeToString())
    yield chosen(2, json_format.MessageToJson(EXAMPLE, indent=None))
    yield chosen(3, tensor([[1.0, 2.0]]), tensor(["a", "bc"]))


def encoded() -> Iterator[bytes]:
    yield chosen(0, '1.5,2,"a ""b"""', ",,c")
    yield chosen(1, " -0x1.8p3", "+12")
    yield chosen(2, r"(?i)(?P<a>[[:alpha:]\p{Greek}\d-f]{1,3}?)|\Q.\E\b\x{e9}$", r"<\1\0>")
    yield chosen(3, "aé€😀", "aé😀".encode("utf-16-be"))
    for channels in (1, 3):
        pixels = np.random.default_rng(0).integers(0, 255, (9, 10, channels), "uint8")
        yield chosen(4, tf.io.encode_png(pixels).numpy())
        yield chosen(4, tf.io.encode_jpeg(pixels, progressive=channels == 1).numpy())
    yield chosen(4, b"BM" + np.array([58, 0, 54, 40, 1, 1, 24 << 16 | 1, 0, 4, 0, 0, 0, 0, 255], "<i4").tobytes())
    yield chosen(4, b"GIF89a\1\0\1\0\x80\0\0\0\0\0\xff\xff\xff,\0\0\0\0\1\0\1\0\0\2\2D\1\0;")
    yield chosen(5, tf.audio.encode_wav(np.ones((4, 2), "float32"), 8000).numpy())


def checkpoints() -> Iterator[bytes]:
    for layout, name in enumerate(["dtypes.*", "sliced.*", "v1-*"]):
        files = sorted(FIXTURES.glob(name), key=lambda file: (file.suffix != ".index", file))
        yield chosen(layout, "4 6 1,2:-", *(file.read_bytes() for file in files))


def records(folder: Path) -> Iterator[bytes]:
    for compression in ("", "GZIP"):
        with tf.io.TFRecordWriter(str(folder / "rows.tfrecord"), compression) as writer:
            for _ in range(3):
                writer.write(EXAMPLE.SerializeToString())
        yield (folder / "rows.tfrecord").read_bytes()


def data_files() -> Iterator[bytes]:
    arrays = {name: np.array(column) for name, column in COLUMNS.items()}
    yield chosen(0, 'x,n,s,b\n"[1.5, 2]",7,"a ""b""",true\r\n\n"[0, 1]",8,c,0\n')
    yield chosen(0, "Title\nx_0;x_1;N;s;b\n1,5;2;7;é;TRUE\n".encode("utf-16"))
    yield chosen(1, f"{json.dumps(ROW)}\n{json.dumps(ROW)}\n")
    yield chosen(2, saved(np.save, np.zeros(2, [("x", "<f4", 2), ("n", ">i8"), ("s", "U3"), ("b", "?")])))
    for array in arrays.values():
        yield from (chosen(kind, saved(np.save, np.asfortranarray(array))) for kind in (2, 3))
    yield from (chosen(4, saved(save, **arrays)) for save in (np.savez, np.savez_compressed))
    yield chosen(5, COLUMNS | {"s": [{"b64": "/wA="}, "a"]})
    yield chosen(6, ";".join(f"{name}={column!r}" for name, column in COLUMNS.items()))
    yield chosen(7, f"s=[{COLUMNS | {'x': [1.5]}!r}]")


def functions() -> Iterator[bytes]:
    for file in (ROOT / "crates/tfuse-opt/tests/cases").glob("*.tfir"):
        yield from (found.encode() for found in re.findall(r"^fn.*?^\}", file.read_text(), re.M | re.S))


def rules() -> Iterator[bytes]:
    def text(content: bytes) -> str:
        return base64.urlsafe_b64encode(content).decode().rstrip("=")

    example = (ROOT / "docs/access.md").read_text().split("```yaml")[1].split("```")[0]
    documents = list(yaml.safe_load_all(example))
    source = {"notNamespaces": ["a*"], "serviceAccounts": ["shop/web"], "remoteIpBlocks": ["2.2.0.0/16", "::1"]}
    when = [{"key": key, "values": ["*b"]} for key in ("request.auth.claims[org][teams]", "request.headers[x-a]")]
    to = [{"operation": {"paths": ["/v1/{*}/{**}"], "hosts": ["*.example:80"], "notMethods": ["GET"]}}]
    documents[-1]["spec"]["rules"].insert(0, {"from": [{"source": source}], "to": to, "when": when})
    claims = {"iss": "https://login.example", "sub": "search", "aud": "tfuse", "org": {"teams": ["b"]}}
    signed = ".".join(text(parts(part)) for part in ({"alg": "HS256"}, claims))
    token = f"Bearer {signed}.{text(hmac.digest(b'key', signed.encode(), 'sha256'))}"
    keys = {"keys": [{"kty": "oct", "k": text(b"key")}]}
    yield parts(documents, keys, "/V1/models/%6d/versions/007:predict?a=b", token, "1.1.1.1, 2.2.2.2")


def requests() -> Iterator[bytes]:
    yield from (chosen(0, body) for body in ({"instances": [ROW, ROW]}, {"inputs": COLUMNS}))
    values = {"int8": [[1]], "uint64": 2**63, "float16": [float("nan")], "float64": [], "string": [{"b64": "/w=="}]}
    for key, value in values.items():
        yield chosen(0, {"signature_name": key, "inputs": value})
        yield chosen(6, field(1, field(1, "m") + field(3, key)) + field(2, field(1, "x") + field(2, tensor([1.0]))))
    for choice, key in ((1, "classify"), (2, "regress")):
        yield chosen(choice, {"signature_name": key, "context": {"n": [1]}, "examples": [{"x": [1.5, 2.0], "s": "a"}]})

    datatypes = {"x": "FP32", "n": "INT64", "s": "BYTES", "b": "BOOL"}
    inputs = [{"name": n, "datatype": it, "shape": [1, 2] if n == "x" else [1]} for n, it in datatypes.items()]
    raw = [bytes(8), bytes(8), b"\1\0\0\0a", b"\1"]
    outputs = [{"name": "y2", "parameters": {"binary_data": True}}]
    yield chosen(3, {"id": "a", "inputs": [it | {"data": [ROW[str(it["name"])]]} for it in inputs], "outputs": outputs})
    yield chosen(4, "models/m/versions/1/metadata")
    yield chosen(4, "models/m/labels/a:predict", {"instances": [ROW]})
    sized = [it | {"parameters": {"binary_data_size": len(data)}} for it, data in zip(inputs, raw, strict=True)]
    yield chosen(5, {"inputs": sized}, b"".join(raw))

    given = b"".join(field(2, field(1, name) + field(2, tensor(column))) for name, column in COLUMNS.items())
    spec, listed = field(1, field(1, "m") + field(3, "classify")), field(1, field(1, EXAMPLE.SerializeToString()))
    yield chosen(6, field(1, field(1, "m")) + given + field(3, "y0"))
    yield chosen(7, spec + field(2, listed))
    yield chosen(8, field(1, spec + field(2, "tensorflow/serving/classify")) + field(2, listed))
    yield chosen(9, spec + field(2, "signature_def"))
    yield chosen(10, ModelInferRequest(model_name="m", inputs=inputs, raw_input_contents=raw).SerializeToString())
    typed = [{"fp32_contents": [1, 2]}, {"int64_contents": [1]}, {"bytes_contents": [b"a"]}, {"bool_contents": [True]}]
    filled = [it | {"contents": contents} for it, contents in zip(inputs, typed, strict=True)]
    yield chosen(10, ModelInferRequest(model_name="m", inputs=filled).SerializeToString())

    resource = (ROOT / "docs/registry.md").read_text().split("```yaml")[1].split("```")[0]
    yield from (chosen(11, yaml.safe_load(resource)), chosen(12, resource))
    yield chosen(13, {"metadata": {"labels": {"a": "b"}}, "spec": yaml.safe_load(resource)["spec"]})
    yield chosen(
        14, [{"op": "add", "path": "/spec/tags", "value": ["a"]}, {"op": "copy", "from": "/spec", "path": "/a"}]
    )


def by_target(folder: Path, corpus: Path | None) -> dict[str, Iterable[bytes]]:
    cases = dict(model_seeds.of_corpus(corpus))
    graphs = [*FIXTURES.rglob("*.pb*"), folder / "rows.pb", *(path for path in cases if path.is_file())]
    patterns = [
        "Identity(ParseExampleV2:1 | !Const, ..., ^No?p)",
        '"a/*"[T!=float32, name~^y\\d, !device, shape=[?,2]]',
    ]
    selectors = [("team=ads,!a,b notin (c, d),tfuse.dev/tier>1", "metadata.name==m,status.phase!=a\\,b")]
    return {
        "graph": (path.read_bytes() for path in graphs if path.stat().st_size < 32 << 10),
        "model": [*model_seeds.own(ROOT, folder), *cases.values()],
        "example": examples(),
        "decode": encoded(),
        "checkpoint": checkpoints(),
        "records": records(folder),
        "data": data_files(),
        "ir": functions(),
        "pattern": map(parts, patterns),
        "selector": (parts(*pair) for pair in selectors),
        "rules": rules(),
        "request": requests(),
    }
