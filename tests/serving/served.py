"""A running `tfuse serve` on loopback, and its clients."""

import http.client
import json
import os
import shutil
import socket
import subprocess
import time
from pathlib import Path

import grpc
import tensorflow as tf
from google.protobuf import text_format
from tensorflow_serving.apis import (
    model_management_pb2,
    model_service_pb2_grpc,
    predict_pb2,
    prediction_service_pb2_grpc,
)

ROOT = Path(__file__).parents[2]
BINARY = os.environ.get("TFUSE_BINARY", ROOT / "target/debug/tfuse")
# No client may find a proxy, or a cloud's settings, in the environment.
ENVIRONMENT = {"PATH": os.environ["PATH"]}


def free_ports(count):
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [listener.getsockname()[1] for listener in sockets]
    for listener in sockets:
        listener.close()
    return ports


def wait_for(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)
    return result


def is_listening(host, port):
    with socket.socket() as probe:
        return probe.connect_ex((host, port)) == 0


def publish(model, base, version):
    """Adds a version in one step, as a careful deployment does."""
    shutil.copytree(model, base / "incoming")
    return (base / "incoming").rename(base / str(version))


def model_list(**models):
    """The text of a config, from each model's base path, or that and more fields."""
    entries = {name: model if isinstance(model, tuple) else (model, "") for name, model in models.items()}
    lines = [
        f'config {{ name: "{name}" base_path: "{base}" model_platform: "tensorflow" {more} }}'
        for name, (base, more) in entries.items()
    ]
    return "model_config_list {\n" + "\n".join(lines) + "\n}"


def predict_request(model, signature="", version=None, label=None, only=(), **inputs):
    request = predict_pb2.PredictRequest(output_filter=only)
    request.model_spec.name, request.model_spec.signature_name = model, signature
    if version is not None:
        request.model_spec.version.value = version
    if label is not None:
        request.model_spec.version_label = label
    for name, value in inputs.items():
        request.inputs[name].CopyFrom(value if hasattr(value, "tensor_shape") else tf.make_tensor_proto(value))
    return request


def refusal(call, *arguments, **options):
    """The name of the code, and the message, with which a gRPC call fails."""
    try:
        call(*arguments, **options)
    except grpc.RpcError as error:
        return error.code().name, error.details()
    raise AssertionError("the call succeeded")


class Server:
    def __init__(self, folder, *flags, host="127.0.0.1", environment=None):
        self.host, (self.grpc_port, self.rest_port) = host, free_ports(2)
        self.log_path = folder / f"server-{self.grpc_port}.log"
        ports = [f"--port={self.grpc_port}", f"--rest_api_port={self.rest_port}"]
        with self.log_path.open("w") as log:
            self.process = subprocess.Popen(
                [BINARY, "serve", *map(str, flags), *ports, "--host", host],
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
                env=ENVIRONMENT | (environment or {}),
                # SIGXFSZ stays ignored, so that a limit on the size of files can stand in for a full disk.
                restore_signals=False,
            )
        wait_for(lambda: self.process.poll() is not None or is_listening(host, self.grpc_port), 120)
        assert self.process.poll() is None, self.log_path.read_text()
        unbounded = [("grpc.max_receive_message_length", -1), ("grpc.enable_http_proxy", 0)]
        self.channel = grpc.insecure_channel(f"{host}:{self.grpc_port}", unbounded)
        self.predictions = prediction_service_pb2_grpc.PredictionServiceStub(self.channel)
        self.models = model_service_pb2_grpc.ModelServiceStub(self.channel)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.channel.close()
        self.process.kill()
        self.process.communicate()
        assert "panicked" not in self.log_path.read_text()

    def log(self):
        return [json.loads(line) for line in self.log_path.read_text().splitlines()]

    def connect(self):
        return socket.create_connection((self.host, self.rest_port), timeout=30)

    def send(self, method, path, body=None, headers=None):
        """The response, and its bytes."""
        connection = http.client.HTTPConnection(self.host, self.rest_port, timeout=60)
        try:
            connection.request(method, path, json.dumps(body) if isinstance(body, dict) else body, headers or {})
            response = connection.getresponse()
            return response, response.read()
        finally:
            connection.close()

    def get(self, path):
        response, body = self.send("GET", path)
        return response.status, json.loads(body)

    def post(self, path, body, headers=None):
        response, body = self.send("POST", path, body, headers)
        return response.status, json.loads(body)

    def predict(self, *arguments, timeout=60, **options):
        reply = self.predictions.Predict(predict_request(*arguments, **options), timeout=timeout)
        return {name: tf.make_ndarray(tensor) for name, tensor in reply.outputs.items()}

    def reload(self, **models):
        request = model_management_pb2.ReloadConfigRequest()
        text_format.Parse(model_list(**models), request.config)
        return self.models.HandleReloadConfigRequest(request)

    def statuses(self, model):
        found = self.get(f"/v1/models/{model}")[1].get("model_version_status", [])
        return {int(entry["version"]): entry for entry in found}

    def states(self, model):
        return {version: entry["state"] for version, entry in self.statuses(model).items()}

    def metrics(self):
        lines = self.send("GET", "/monitoring/prometheus/metrics")[1].decode().splitlines()
        return {name: float(value) for name, _, value in (line.rpartition(" ") for line in lines if line[0] != "#")}

    def factor(self, path="m"):
        """What the `scale` model multiplies by, which tells its versions apart."""
        status, reply = self.post(f"/v1/models/{path}:predict", {"instances": [[1, 0, 0]]})
        assert status == 200, reply
        return reply["predictions"][0][0]
