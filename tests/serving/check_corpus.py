"""Checks a corpus's cases that use a signature through the server: `check_corpus.py CORPUS`.

Those that the Python package cannot load are passed over. REST gets the runs that JSON can express.
"""

import base64
import collections
import sys
import tempfile
from pathlib import Path

import grpc
import numpy as np
import tensorflow as tf
from served import Server, predict_request

import tfuse


def to_json(value):
    if isinstance(value, list):
        return [to_json(item) for item in value]
    if isinstance(value, complex):
        return {"real": value.real, "imag": value.imag}
    return {"b64": base64.b64encode(value).decode()} if isinstance(value, bytes) else value


def from_json(value):
    if isinstance(value, list):
        return [from_json(item) for item in value]
    if isinstance(value, dict):
        return base64.b64decode(value["b64"]) if "b64" in value else complex(value["real"], value["imag"])
    return value.encode() if isinstance(value, str) else value


def visible_shape(shape):
    """An empty list hides the dimensions inside it."""
    return shape[: shape.index(0) + 1] if 0 in shape else shape


def over_grpc(server, signature, inputs, _):
    request = predict_request("grpc", signature)
    for name, array in inputs.items():
        request.inputs[name].CopyFrom(tf.make_tensor_proto(array))
    try:
        return {name: tf.make_ndarray(tensor) for name, tensor in server.predictions.Predict(request).outputs.items()}
    except grpc.RpcError as error:
        return f"{error.code().name}: {error.details()}"


def over_rest(server, signature, inputs, expected):
    columns = {name: to_json(array.tolist()) for name, array in inputs.items()}
    status, reply = server.post("/v1/models/rest:predict", {"signature_name": signature, "inputs": columns})
    if status != 200 or expected is None:
        return reply.get("error", reply)
    outputs = dict.fromkeys(expected, reply["outputs"]) if len(expected) == 1 else reply["outputs"]
    arrays = {name: np.array(from_json(value), expected[name].dtype) for name, value in outputs.items()}
    return {
        name: array.reshape(expected[name].shape) if array.shape == visible_shape(expected[name].shape) else array
        for name, array in arrays.items()
    }


def is_expressible(model, inputs):
    """A wrong dtype does not show in JSON, and nor does a size after a 0."""
    dtypes = {name: info.dtype for name, info in model.inputs.items()}
    return all(
        array.dtype == dtypes.get(name, array.dtype) and visible_shape(array.shape) == array.shape
        for name, array in inputs.items()
    )


def faults(server, case, model, mismatch, counts):
    for number, (inputs, expected) in enumerate(case.runs()):
        for front in [over_grpc, over_rest] if is_expressible(model, inputs) else [over_grpc]:
            counts[front.__name__] += 1
            got = front(server, case.spec.get("signature", ""), inputs, expected)
            if expected is None or isinstance(got, str) or set(got) != set(expected):
                wrong = [] if expected is None and isinstance(got, str) else [got]
            else:
                wrong = [mismatch(got[name], want, case.spec.get("tolerance")) for name, want in expected.items()]
            yield from (f"{case.name}, run {number}, {front.__name__}: {fault}" for fault in wrong if fault)


def main(corpus, scratch):
    sys.path.insert(0, str(corpus))
    import cases

    by_tags, counts = collections.defaultdict(list), collections.Counter()
    for case in cases.find(corpus):
        if case.model.is_dir() and "fetch" not in case.spec:
            by_tags[",".join(case.spec.get("tags", []))].append(case)
    (scratch / "none").write_text("model_config_list {}")
    for tags, chosen in by_tags.items():
        with Server(scratch, f"--model_config_file={scratch}/none", f"--saved_model_tags={tags}") as server:
            for case in chosen:
                try:
                    model = tfuse.load(
                        case.model, **{key: case.spec[key] for key in ("signature", "tags") if key in case.spec}
                    )
                except tfuse.Error:
                    counts["passed over"] += 1
                    continue
                base = Path(tempfile.mkdtemp(dir=scratch))
                (base / "1").symlink_to(case.model.resolve())
                # Each front has a copy of its own, since state carries over between runs.
                server.reload(grpc=base, rest=base)
                counts["cases"] += 1
                for fault in faults(server, case, model, cases.mismatch, counts):
                    counts["faults"] += 1
                    print(fault)
    print(dict(counts))
    return counts["faults"] > 0


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(main(Path(sys.argv[1]), Path(folder)))
