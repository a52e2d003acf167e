"""TensorFlow Serving's gRPC API, through its own client."""

import grpc
import numpy as np
import pytest
from google.protobuf import descriptor_pool, text_format
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase
from served import predict_request, refusal
from tensorflow.core.framework.tensor_pb2 import TensorProto
from tensorflow.python.saved_model.loader_impl import parse_saved_model
from tensorflow_serving.apis import (
    classification_pb2,
    get_model_metadata_pb2,
    get_model_status_pb2,
    inference_pb2,
    prediction_log_pb2,  # noqa: F401
    prediction_service_pb2_grpc,
    regression_pb2,
)
from tritonclient.grpc import service_pb2  # noqa: F401

EXAMPLES = """input { example_list_with_context {
  context { features { feature { key: "n" value { int64_list { value: 10 } } } } }
  examples { features { feature { key: "x" value { float_list { value: 1.5 } } } } }
} }"""


def tensor(text):
    return text_format.Parse(text, TensorProto())


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint16", "int64", "uint64", "float16", "float64", "complex64"])
def test_each_dtype_comes_back(server, dtype):
    x = np.arange(6).reshape(2, 3).astype(dtype)
    np.testing.assert_array_equal(server.predict("v", dtype, x=x)["y"], x, strict=True)


def test_a_reply_lists_its_values_and_says_what_answered(server):
    short = tensor("dtype: DT_FLOAT tensor_shape { dim { size: 1 } dim { size: 3 } } float_val: [1, 2]")
    reply = server.predictions.Predict(predict_request("m", x=short), compression=grpc.Compression.Gzip)
    assert (reply.outputs["y"].float_val, reply.outputs["y"].tensor_content) == ([2, 4, 4], b"")
    assert (reply.model_spec.name, reply.model_spec.version.value, reply.model_spec.signature_name) == (
        "m",
        2,
        "serving_default",
    )
    assert server.predict("m", label="stable", x=short)["y"].tolist() == [[1, 2, 2]]


def test_large_tensors_pass(server):
    x = np.arange(3_000_000, dtype="f4")
    np.testing.assert_array_equal(server.predict("v", "float32", x=x)["y"], x)


def test_only_the_filtered_outputs_are_computed(server):
    assert refusal(server.predict, "v", "lookup", i=[5])[0] == "INVALID_ARGUMENT"
    assert server.predict("v", "lookup", only=["next"], i=[5]) == {"next": [6]}


@pytest.mark.parametrize(
    ("call", "code"),
    [
        ({"model": "other"}, "NOT_FOUND"),
        ({"version": 3}, "NOT_FOUND"),
        ({"model": ""}, "INVALID_ARGUMENT"),
        ({"label": "canary"}, "INVALID_ARGUMENT"),
        ({"signature": "other"}, "FAILED_PRECONDITION"),
        ({"extra": [1.0]}, "INVALID_ARGUMENT"),
        ({"x": [[1, 2, 3]]}, "INVALID_ARGUMENT"),
        ({"x": tensor("dtype: DT_FLOAT tensor_shape { dim { size: -1 } }")}, "INVALID_ARGUMENT"),
        ({"x": tensor("dtype: DT_FLOAT tensor_shape { dim { size: 3 } } tensor_content: 'abc'")}, "INVALID_ARGUMENT"),
        ({"only": ["z"]}, "INVALID_ARGUMENT"),
        ({"only": ["y", "y"]}, "INVALID_ARGUMENT"),
    ],
)
def test_refusals_have_tensorflow_servings_codes(server, call, code):
    assert refusal(server.predict, **({"model": "m", "x": [[1.0, 2, 3]]} | call))[0] == code


def test_classify_regress_and_both(server):
    def spec(name):
        return f'model_spec {{ name: "v" signature_name: "{name}" }}'

    def both(*tasks):
        text = "".join(f'tasks {{ {spec(name)} method_name: "tensorflow/serving/{method}" }}' for name, method in tasks)
        return server.predictions.MultiInference(
            text_format.Parse(text + EXAMPLES, inference_pb2.MultiInferenceRequest())
        )

    classified = server.predictions.Classify(
        text_format.Parse(spec("classify") + EXAMPLES, classification_pb2.ClassificationRequest())
    )
    assert [(it.label, it.score) for it in classified.result.classifications[0].classes] == [
        ("up", 11.5),
        ("down", -11.5),
    ]
    regressed = server.predictions.Regress(
        text_format.Parse(spec("regress") + EXAMPLES, regression_pb2.RegressionRequest())
    )
    assert [it.value for it in regressed.result.regressions] == [11.5]
    first, second = both(("classify", "classify"), ("regress", "regress")).results
    assert (first.classification_result, second.regression_result) == (classified.result, regressed.result)
    assert refusal(both, ("regress", "regress"), ("regress", "regress"))[0] == "INVALID_ARGUMENT"
    assert refusal(both, ("regress", "predict"))[0] == "UNIMPLEMENTED"
    assert (
        refusal(server.predictions.Regress, text_format.Parse(spec("regress"), regression_pb2.RegressionRequest()))[0]
        == "INVALID_ARGUMENT"
    )


def test_status_and_metadata(server, scale):
    request = get_model_status_pb2.GetModelStatusRequest(model_spec={"name": "m"})
    assert [(it.version, it.state) for it in server.models.GetModelStatus(request).model_version_status] == [
        (2, 30),
        (1, 30),
    ]
    request = get_model_metadata_pb2.GetModelMetadataRequest(model_spec={"name": "m"})
    assert refusal(server.predictions.GetModelMetadata, request)[0] == "INVALID_ARGUMENT"
    request.metadata_field.append("signature_def")
    signatures = get_model_metadata_pb2.SignatureDefMap()
    assert server.predictions.GetModelMetadata(request).metadata["signature_def"].Unpack(signatures)
    saved = parse_saved_model(str(scale(2)))
    assert signatures.signature_def == saved.meta_graphs[0].signature_def


@pytest.mark.parametrize("service", ["", "ModelService", "PredictionService"])
def test_health(server, service):
    reply = health_pb2_grpc.HealthStub(server.channel).Check(health_pb2.HealthCheckRequest(service=service))
    assert reply.status == reply.SERVING


def test_the_reflected_schemas_agree_with_the_clients(server):
    database = ProtoReflectionDescriptorDatabase(server.channel)
    ours, theirs, seen = descriptor_pool.DescriptorPool(database), descriptor_pool.Default(), set()

    def outline(field):
        named = field.message_type or field.enum_type
        return field.number, field.type, field.is_repeated, named and named.full_name

    def compare(message):
        if message and message.full_name not in seen:
            seen.add(message.full_name)
            for field in message.fields:
                assert outline(field) == outline(theirs.FindFieldByName(field.full_name))
                compare(field.message_type)

    assert {"tensorflow.serving.ModelService", "grpc.health.v1.Health"} <= set(database.get_services())
    for name in [
        "tensorflow.serving.PredictionService",
        "tensorflow.serving.ModelService",
        "inference.GRPCInferenceService",
    ]:
        for method in ours.FindServiceByName(name).methods:
            compare(method.input_type)
            compare(method.output_type)
    compare(ours.FindMessageTypeByName("tensorflow.serving.PredictionLog"))
    assert len(seen) > 60


def test_flags_that_change_replies(start_various, tmp_path):
    flags = ["--enable_serialization_as_tensor_content", "--enable_signature_method_name_check"]
    server = start_various(
        *flags, f"--grpc_socket_path={tmp_path}/s", "--grpc_channel_arguments=grpc.max_connection_age_ms=1000"
    )
    with grpc.insecure_channel(f"unix:{tmp_path}/s") as channel:
        reply = prediction_service_pb2_grpc.PredictionServiceStub(channel).Predict(
            predict_request("v", "int32", x=[1]), wait_for_ready=True, timeout=30
        )
    assert reply.outputs["y"].tensor_content == b"\1\0\0\0"
    status, reply = server.post("/v1/models/v:regress", {"signature_name": "regress", "examples": [{"x": 1.0}]})
    assert (status, "method_name" in reply["error"]) == (400, True)
