"""TensorFlow Serving's REST API."""

import gzip
import json

import pytest


def predict(server, signature, **body):
    return server.post("/v1/models/v:predict", body | {"signature_name": signature})


def test_rows_and_columns(server):
    rows = [{"a": 1, "b": 2}, {"b": 4, "a": 3}]
    assert predict(server, "", instances=rows) == (
        200,
        {"predictions": [{"sum": 3, "product": 2}, {"sum": 7, "product": 12}]},
    )
    columns = {"a": [1, 3], "b": [2, 4], "extra": [None]}
    assert predict(server, "", inputs=columns) == (200, {"outputs": {"sum": [3, 7], "product": [2, 12]}})
    for body in [
        {"instances": [[1, 2]]},
        {"instances": [{"x": [1, 2]}]},
        {"inputs": [[1, 2]]},
        {"inputs": {"x": [[1, 2]]}},
    ]:
        assert list(predict(server, "rows", **body)[1].values()) == [[3]]


@pytest.mark.parametrize(
    ("dtype", "given", "answered"),
    [
        (
            "float32",
            "[0.1,2,0.3333333333,555557.5,9e6,3e-5,1e39]",
            "[0.1,2.0,0.333333343,555557.5,9e+06,3e-05,Infinity]",
        ),
        ("float64", "[NaN,-Infinity,0.3333333333333333]", "[NaN,-Infinity,0.33333333333333331]"),
        ("float16", "[[0.5],[65504]]", "[[0.5],[65504.0]]"),
        ("int64", "-9223372036854775808", "-9223372036854775808"),
        ("uint64", "[18446744073709551615]", "[18446744073709551615]"),
        ("bool", "[true,false]", "[true,false]"),
        ("complex64", '[{"real":1,"imag":-2}]', '[{"real":1.0,"imag":-2.0}]'),
        ("int32", "[[],[]]", "[[],[]]"),
    ],
)
def test_values_are_spelled_as_clients_expect(server, dtype, given, answered):
    _, body = server.send(
        "POST", "/v1/models/v:predict", f'{{"signature_name": "{dtype}", "inputs": {given}}} trailing'
    )
    assert "".join(body.decode().split()) == f'{{"outputs":{answered}}}'


def test_strings_and_bytes(server):
    _, reply = predict(server, "text", instances=['é"\n', {"b64": "/w=="}])
    assert reply["predictions"] == [
        {"text": 'é"\n', "text_bytes": {"b64": "w6kiCg=="}},
        {"text": {"b64": "/w=="}, "text_bytes": {"b64": "/w=="}},
    ]


@pytest.mark.parametrize(
    ("signature", "body", "cause"),
    [
        ("int32", {"inputs": [1.0]}, "input 'x': at [0]: expected int32"),
        ("int32", {"inputs": ["1"]}, "expected int32"),
        ("uint8", {"inputs": [300]}, "uint8 cannot hold 300"),
        ("bool", {"inputs": [1]}, "expected bool"),
        ("float32", {"inputs": [None]}, "null"),
        ("rows", {"instances": [[1, 2], [3]]}, "instance 1: input 'x': at [1]: ragged"),
        ("rows", {"instances": []}, "empty"),
        ("rows", {"instances": [[1]], "inputs": [[1]]}, "only one"),
        ("rows", {}, "Missing 'inputs' or 'instances'"),
        ("", {"instances": [{"a": 1, "b": 2}, {"a": 1}]}, "instance 1: input 'b'"),
        ("", {"instances": [{"a": 1, "b": 2, "c": 3}]}, "no input 'c'"),
        ("", {"inputs": {"a": [1]}}, "missing input 'b'"),
        ("", {"inputs": [1]}, "an object with the keys 'a', 'b'"),
        ("lookup", {"instances": [3]}, "3"),
        ("nothing", {"inputs": 1}, "no signature 'nothing'"),
        ("x" * 5000, {"inputs": 1}, "x...TRUNCATED"),
    ],
)
def test_bad_requests_name_their_cause(server, signature, body, cause):
    status, reply = predict(server, signature, **body)
    assert (status, cause in reply["error"]) == (400, True), reply


def test_an_unsupported_signature_leaves_the_others_served(server):
    status, reply = predict(server, "gamma", inputs=[1])
    assert (status, "RandomGamma" in reply["error"]) == (501, True)


def test_classify_and_regress(server):
    body = {"context": {"n": 10}, "examples": [{"x": 1.5}, {"x": [2.0], "n": True}]}
    classes = [[["up", 11.5], ["down", -11.5]], [["up", 3], ["down", -3]]]
    assert server.post("/v1/models/v:classify", body | {"signature_name": "classify"}) == (200, {"results": classes})
    assert server.post("/v1/models/v:regress", body | {"signature_name": "regress"}) == (200, {"results": [11.5, 3]})
    for bad in [{"examples": [{"x": [1, 2.5]}]}, {"examples": []}, body | {"signature_name": "classify"}]:
        assert server.post("/v1/models/v:regress", {"signature_name": "regress"} | bad)[0] == 400


def test_routes_choose_a_version(server):
    assert [server.factor(path) for path in ["m", "m/versions/1", "m/labels/stable", "%6D/Labels/st%61ble"]] == [
        2,
        1,
        1,
        1,
    ]
    assert server.post("/V1/Models/m:Predict?a=b", {"inputs": [[1, 1, 1]]})[0] == 200
    assert server.get("/v1/models") == (200, {"models": ["m", "v"]})
    for path, status, message in [
        ("/v1/models/other:predict", 404, "Servable not found for request: Latest(other)"),
        ("/v1/models/m/versions/3:predict", 404, "Servable not found for request: Specific(m, 3)"),
        ("/v1/models/m/labels/canary:predict", 400, "Unrecognized servable version label: canary"),
        ("/v1/models/m:guess", 400, "Malformed request: POST /v1/models/m:guess"),
        ("/elsewhere", 404, "there is no route /elsewhere"),
    ]:
        assert server.post(path, {}) == (status, {"error": message})


def test_status_and_metadata(server):
    ok = {"state": "AVAILABLE", "status": {"error_code": "OK", "error_message": ""}}
    assert server.get("/v1/models/m")[1] == {"model_version_status": [{"version": "2"} | ok, {"version": "1"} | ok]}
    assert server.states("m/labels/stable") == {1: "AVAILABLE"}
    assert server.get("/v1/models/other") == (404, {"error": "Could not find any versions of model other"})

    _, reply = server.get("/v1/models/m/versions/1/metadata")
    assert reply["model_spec"] == {"name": "m", "signature_name": "", "version": "1"}
    signatures = reply["metadata"]["signature_def"]["signature_def"]
    assert set(signatures) == {"serving_default", "__saved_model_init_op"}
    assert signatures["serving_default"]["defaults"] == {}
    shape = {"dim": [{"size": "-1", "name": ""}, {"size": "3", "name": ""}], "unknown_rank": False}
    x = {"dtype": "DT_FLOAT", "tensor_shape": shape, "name": "serving_default_x:0"}
    assert signatures["serving_default"]["inputs"] == {"x": x}


def test_a_body_may_be_compressed_or_start_with_a_byte_order_mark(server):
    body, answer = json.dumps({"inputs": [[1, 2, 3]]}).encode(), (200, {"outputs": [[2, 4, 6]]})
    assert server.post("/v1/models/m:predict", gzip.compress(body), {"Content-Encoding": "gzip"}) == answer
    assert server.post("/v1/models/m:predict", b"\xef\xbb\xbf" + body) == answer
    assert server.post("/v1/models/m:predict", body, {"Content-Encoding": "gzip"})[0] == 400


def test_cross_origin_calls_need_the_flag(server, start_various):
    for running, allowed in [(server, None), (start_various("--rest_api_enable_cors_support"), "*")]:
        response, _ = running.send("OPTIONS", "/v1/models/v:predict", headers={"Origin": "https://example.test"})
        assert (response.status, response.getheader("Access-Control-Allow-Origin")) == (200, allowed)
        assert running.send("OPTIONS", "/v1/models/v:predict")[0].status == 400


def test_what_lenient_clients_send_is_taken(server):
    body = {"signature_name": "regress", "examples": [{"x": 1.5, "n": [], "": 1}]}
    assert server.post("/v1/models/v:regress", body, {"Content-Encoding": "utf-8"}) == (200, {"results": [1.5]})
    reply = server.post("/v1/models/v:predict", {"signature_name": "text", "inputs": [{"b64": "Y W\nI=\n"}]})[1]
    assert reply["outputs"]["text"] == ["ab"]
