"""KServe V2, through Triton's clients."""

import numpy as np
import pytest
import tritonclient.grpc
import tritonclient.http
from served import refusal
from tritonclient.grpc import service_pb2, service_pb2_grpc
from tritonclient.utils import InferenceServerException, np_to_triton_dtype


@pytest.fixture(params=["grpc", "binary", "json"])
def infer(request, server):
    is_grpc = request.param == "grpc"
    module, options = (
        (tritonclient.grpc, {}) if is_grpc else (tritonclient.http, {"binary_data": request.param == "binary"})
    )

    def call(signature, outputs, **arrays):
        inputs = [
            module.InferInput(name, list(array.shape), np_to_triton_dtype(array.dtype)).set_data_from_numpy(
                array, **options
            )
            for name, array in arrays.items()
        ]
        asked = [module.InferRequestedOutput(name, **options) for name in outputs]
        reply = call.client.infer("v", inputs, outputs=asked, parameters={"signature_name": signature})
        return [reply.as_numpy(name) for name in outputs]

    with module.InferenceServerClient(f"{server.host}:{server.grpc_port if is_grpc else server.rest_port}") as client:
        call.client = client
        yield call


def test_health(infer):
    client = infer.client
    assert client.is_server_live() and client.is_server_ready() and client.is_model_ready("m", "1")
    assert not client.is_model_ready("m", "3") and not client.is_model_ready("other")


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint64", "float16", "float32", "float64"])
def test_each_dtype_comes_back(infer, dtype):
    x = np.arange(6).reshape(2, 3).astype(dtype)
    np.testing.assert_array_equal(infer(dtype, ["y"], x=x)[0], x, strict=True)


def test_strings_and_several_tensors(infer):
    [text] = infer("text", ["text"], s=np.array([b"ab", b""], object))
    assert [it if isinstance(it, bytes) else it.encode() for it in text] == [b"ab", b""]
    total, product = infer("", ["sum", "product"], b=np.float32([2, 4]), a=np.float32([1, 3]))
    assert (total.tolist(), product.tolist()) == ([3, 7], [2, 12])
    with pytest.raises(InferenceServerException, match="input 'x': expected the datatype INT32"):
        infer("int32", ["y"], x=np.float32([1]))


def test_metadata_and_nested_data(server):
    tensor = {"datatype": "FP32", "shape": [-1, 3]}
    assert server.get("/v2/models/m")[1] == {
        "name": "m",
        "versions": ["1", "2"],
        "platform": "tensorflow_savedmodel",
        "inputs": [{"name": "x"} | tensor],
        "outputs": [{"name": "y"} | tensor],
    }
    assert server.get("/v2")[1]["extensions"] == ["binary_tensor_data"]
    x = {"data": [[1, 2, 3]], "name": "x", "datatype": "FP32", "shape": [1, 3]}
    y = x | {"name": "y", "data": [1, 2, 3]}
    reply = {"model_name": "m", "model_version": "1", "id": "7", "outputs": [y]}
    assert server.post("/v2/models/m/versions/1/infer", {"id": "7", "inputs": [x]}) == (200, reply)
    for bad in [{"shape": [2, 3]}, {"shape": [-1, 3]}, {"parameters": {"binary_data_size": 12}}, {"name": "z"}]:
        assert server.post("/v2/models/m/infer", {"inputs": [x | bad]})[0] == 400


def test_a_body_may_be_one_tensor_and_no_json(server):
    def send(model, body):
        return server.send("POST", f"/v2/models/{model}/infer", body, {"Inference-Header-Content-Length": "0"})

    x = np.float32([[1, 2, 3], [4, 5, 6]])
    response, body = send("m", x.tobytes())
    length = int(response.headers["Inference-Header-Content-Length"])
    reply = tritonclient.http.InferenceServerClient.parse_response_body(body, header_length=length)
    np.testing.assert_array_equal(reply.as_numpy("y"), 2 * x)
    assert send("m", x.tobytes()[:-4])[0].status == send("v", x.tobytes())[0].status == 400


def test_typed_contents(server):
    def call(values):
        x = {"name": "x", "datatype": "INT8", "shape": [2], "contents": {"int_contents": values}}
        request = service_pb2.ModelInferRequest(
            model_name="v", inputs=[x], parameters={"signature_name": {"string_param": "int8"}}
        )
        return service_pb2_grpc.GRPCInferenceServiceStub(server.channel).ModelInfer(request)

    assert call([1, -1]).raw_output_contents == [b"\x01\xff"]
    assert refusal(call, [1, 300]) == ("INVALID_ARGUMENT", "input 'x': int8 cannot hold 300")
