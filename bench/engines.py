"""How each engine is loaded and called. An engine has several setups; its fastest one counts.

Every timed call takes fresh NumPy inputs and returns outputs that the caller owns: a dict, or a
list in the order of the sorted output names.
"""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from cache import Arrays, Entry
from check import INT8_TOLERANCE, TOLERANCE

Run = Callable[[Arrays], Arrays | Sequence[np.ndarray]]


@dataclass(frozen=True)
class Job:
    model: Path
    threads: int
    inputs: Arrays  # an example, for its names, shapes and types
    outputs: list[str]


def tensorflow(job: Job, onednn: bool = False, inline: bool = False, xla: bool = False) -> Run:
    """A session's prebuilt callable, which is what TensorFlow Serving runs."""
    os.environ["TF_ENABLE_ONEDNN_OPTS"] = str(int(onednn))
    import tensorflow as tf
    from tensorflow.core.protobuf.config_pb2 import CallableOptions

    v1, names = tf.compat.v1, sorted(job.inputs)
    config = v1.ConfigProto(
        intra_op_parallelism_threads=job.threads,
        inter_op_parallelism_threads=-1 if inline or job.threads == 1 else job.threads,  # -1: the caller's
    )
    session = v1.Session(graph=tf.Graph(), config=config)
    with session.graph.as_default():
        if job.model.is_dir():
            signature = v1.saved_model.load(session, ["serve"], str(job.model)).signature_def["serving_default"]
            feeds = [signature.inputs[name].name for name in names]
            fetches = [signature.outputs[name].name for name in job.outputs]
        else:
            graph = v1.GraphDef.FromString(job.model.read_bytes())
            wanted = [f"{name}:0" for name in job.outputs]

            def body(*values: tf.Tensor) -> list[tf.Tensor]:
                return tf.import_graph_def(graph, dict(zip(names, values, strict=True)), wanted)

            slots = [v1.placeholder(job.inputs[name].dtype, job.inputs[name].shape) for name in names]
            results = (tf.function(body, jit_compile=True, autograph=False) if xla else body)(*slots)
            feeds, fetches = [x.name for x in slots], [y.name for y in results]
    call = session._make_callable_from_options(CallableOptions(feed=feeds, fetch=fetches))
    return lambda inputs: call(*[inputs[name] for name in names])


def onnxruntime(job: Job, layout: bool = True) -> Run:
    import onnxruntime as ort

    ort.disable_telemetry_events()
    levels, options = ort.GraphOptimizationLevel, ort.SessionOptions()
    options.graph_optimization_level = levels.ORT_ENABLE_ALL if layout else levels.ORT_ENABLE_EXTENDED
    options.intra_op_num_threads, options.inter_op_num_threads = job.threads, 1
    session = ort.InferenceSession(job.model, options, ["CPUExecutionProvider"])
    run = session._sess.run  # what `session.run` calls after checking its arguments in Python
    return lambda inputs: run(job.outputs, inputs, None)


def openvino(job: Job) -> Run:
    import openvino as ov

    config = {
        "INFERENCE_PRECISION_HINT": "f32",
        "PERFORMANCE_HINT": "LATENCY",
        "NUM_STREAMS": 1,
        "INFERENCE_NUM_THREADS": job.threads,
    }
    model = ov.Core().compile_model(job.model, "CPU", config)
    request = model.create_infer_request()
    ports = {name.removesuffix(":0"): port for port in model.inputs + model.outputs for name in port.names}
    slots = [(name, request.get_tensor(ports[name]).data) for name in job.inputs]
    results = [request.get_tensor(ports[name]).data for name in job.outputs]
    infer = super(ov.InferRequest, request).infer  # skips the slow dispatch on argument types

    def run(inputs: Arrays) -> list[np.ndarray]:
        for name, slot in slots:
            slot[...] = inputs[name]
        infer({}, True, False)
        return [result.copy() for result in results]

    return run


def litert(job: Job) -> Run:
    """The interpreter, which hands all it can to XNNPACK."""
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(str(job.model), num_threads=job.threads)
    interpreter.allocate_tensors()
    signature = interpreter._get_full_signature_list()["serving_default"]
    slots = list(signature["inputs"].items())
    results = [signature["outputs"][name] for name in job.outputs]
    native = interpreter._interpreter  # what the public methods call after checks in Python
    write, invoke, read = native.SetTensor, native.Invoke, native.GetTensor

    def run(inputs: Arrays, _keep_alive: object = interpreter) -> list[np.ndarray]:
        for name, slot in slots:
            write(slot, inputs[name])
        invoke()
        return [read(result) for result in results]

    return run


def tfuse(job: Job) -> Run:
    import tfuse

    return tfuse.load(str(job.model), threads=job.threads).run


@dataclass(frozen=True)
class Setup:
    load: Callable[[Job], Run]
    conversion: str | None = None  # a kind from convert.py, or None for the SavedModel itself
    tolerance: float = TOLERANCE

    def model(self, entry: Entry) -> Path:
        return entry.converted(self.conversion) if self.conversion else entry.saved_model


ENGINES: dict[str, dict[str, Setup]] = {
    "tf": {
        "saved": Setup(partial(tensorflow, inline=True)),
        "frozen": Setup(tensorflow, "frozen.pb"),
        "onednn": Setup(partial(tensorflow, inline=True, onednn=True), "frozen.pb"),
    },
    "xla": {"frozen": Setup(partial(tensorflow, inline=True, xla=True), "frozen.pb")},
    "ort": {
        "all": Setup(onnxruntime, "onnx"),
        "nchw": Setup(partial(onnxruntime, layout=False), "onnx"),
        "fused": Setup(onnxruntime, "fused.onnx"),
    },
    "openvino": {"from-tf": Setup(openvino, "from-tf.xml"), "from-onnx": Setup(openvino, "from-onnx.xml")},
    "litert": {"xnnpack": Setup(litert, "tflite")},
    "tfuse": {"default": Setup(tfuse)},
    "litert-int8": {"xnnpack": Setup(litert, "int8.tflite", INT8_TOLERANCE)},
    "tfuse-int8": {"default": Setup(tfuse, "int8", INT8_TOLERANCE)},
}

# In each race the last is the subject, and the others are its peers.
FLOAT_RACE = [name for name in ENGINES if not name.endswith("-int8")]
INT8_RACE = ["tfuse", "litert-int8", "tfuse-int8"]
