"""Starting, stopping, TLS and metrics."""

import http.client
import json
import shutil
import ssl
import subprocess

import grpc
import pytest
import trustme
from served import BINARY, ENVIRONMENT, ROOT, free_ports, is_listening, predict_request, refusal, wait_for
from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub


@pytest.mark.parametrize("inside", ["", "3"])
def test_a_lone_model_prints_a_curl_line_that_works(start, tmp_path, inside):
    if not shutil.which("curl"):
        pytest.skip("needs curl")
    server = start(shutil.copytree(ROOT / "examples/digits/model", tmp_path / "it's mine" / inside))
    line = next(line for line in server.process.stdout if line.startswith("curl"))
    reply = subprocess.run(line, shell=True, capture_output=True, env=ENVIRONMENT, check=True).stdout
    assert ("it%27s%20mine:predict" in line, "outputs" in json.loads(reply)) == (True, True)
    assert server.states("it%27s%20mine") == {int(inside or 1): "AVAILABLE"}


def test_a_graph_def_is_served(start, tmp_path):
    (tmp_path / "negate.pbtxt").write_text(
        "node { name: 'x' op: 'Placeholder' attr { key: 'dtype' value { type: DT_INT32 } } }"
        "node { name: 'y' op: 'Neg' input: 'x' attr { key: 'T' value { type: DT_INT32 } } }"
    )
    server = start(tmp_path / "negate.pbtxt")
    assert server.post("/v1/models/negate:predict", {"instances": [1, 2]}) == (200, {"predictions": [-1, -2]})
    assert (
        "serving_default" in server.get("/v1/models/negate/metadata")[1]["metadata"]["signature_def"]["signature_def"]
    )


@pytest.mark.parametrize(
    ("flags", "file", "cause"),
    [
        ([], "", "--model_base_path"),
        (["absent"], "", "absent: no such file"),
        (["file"], "not a model", "GraphDef"),
        (["--model_base_path=/m", "--port=x"], "", "--port"),
        (["--model_base_path=/m", "--use_alts_credentials"], "", "--ssl_config_file"),
        (["--model_base_path=hdfs://m"], "", "s3://"),
        (["--model_base_path=/m", "--batching_parameters_file=file"], "", "--enable_batching"),
        (
            ["--model_base_path=/m", "--enable_batching", "--batching_parameters_file=file"],
            "allowed_batch_sizes: 2",
            "file: allowed_batch_sizes",
        ),
        (["--model_base_path=/m", "--ssl_config_file=file"], "server_key: 'key.pem'", "not a path"),
        (["--model_config_file=file"], "", "file: expected a model_config_list"),
        (
            ["--model_config_file=file"],
            "model_config_list { config { name: 'm' base_path: '/m' } }",
            "model 'm': expected either model_platform",
        ),
    ],
)
def test_a_failed_start_names_its_cause(tmp_path, flags, file, cause):
    (tmp_path / "file").write_text(file)
    ports = "--port={} --rest_api_port={}".format(*free_ports(2)).split()
    ended = subprocess.run(
        [BINARY, "serve", "--host=127.0.0.1", *ports, *flags], cwd=tmp_path, capture_output=True, text=True, timeout=60
    )
    assert (ended.returncode, cause in ended.stderr) == (255, True), ended.stderr


def test_sigterm_lets_requests_finish(start_various):
    server, body = (
        start_various("--drain_delay_seconds=1", "--unheard_of=1"),
        b'{"signature_name": "int32", "inputs": 5}',
    )
    assert server.predict("v", "int32", x=1)["y"] == 1
    with server.connect() as slow, server.connect() as idle:
        idle.sendall(b"GET /v2/health/live HTTP/1.1\r\nHost: x\r\n\r\n")
        slow.sendall(b"POST /v1/models/v:predict HTTP/1.1\r\nHost: x\r\nContent-Length: %d\r\n\r\n" % len(body))
        server.process.terminate()
        wait_for(lambda: server.get("/v2/health/ready")[0] == 503)
        wait_for(lambda: not is_listening(server.host, server.rest_port))
        slow.sendall(body)
        assert slow.recv(4096).endswith(b'{"outputs": 5}\n')
        assert server.process.wait(20) == 0
    assert "--unheard_of" in server.log()[0]["message"]


@pytest.mark.parametrize("verifies", [False, True])
def test_tls_covers_both_ports(start_various, tmp_path, verifies):
    authority = trustme.CA()
    own, client, root = (
        authority.issue_cert("127.0.0.1"),
        authority.issue_cert("client.test"),
        authority.cert_pem.bytes(),
    )
    fields = {"server_key": own.private_key_pem, "server_cert": own.cert_chain_pems[0], "custom_ca": authority.cert_pem}
    lines = [f"{name}: {json.dumps(pem.bytes().decode())}" for name, pem in fields.items()]
    (tmp_path / "ssl").write_text("\n".join([*lines, f"client_verify: {json.dumps(verifies)}"]))
    server = start_various(f"--ssl_config_file={tmp_path}/ssl")

    def over_grpc(*identity):
        with grpc.secure_channel(
            f"127.0.0.1:{server.grpc_port}",
            grpc.ssl_channel_credentials(root, *identity),
            [("grpc.enable_http_proxy", 0)],
        ) as channel:
            return PredictionServiceStub(channel).Predict(predict_request("v", "int32", x=5)).outputs["y"].int_val

    context = ssl.create_default_context(cadata=root.decode())
    client.configure_cert(context)
    connection = http.client.HTTPSConnection("127.0.0.1", server.rest_port, context=context)
    connection.request("GET", "/v2/health/live")
    assert connection.getresponse().status == 200
    assert over_grpc(client.private_key_pem.bytes(), client.cert_chain_pems[0].bytes()) == [5]
    assert refusal(over_grpc)[0] == "UNAVAILABLE" if verifies else over_grpc() == [5]
    assert refusal(server.predict, "v", "int32", x=5)[0] == "UNAVAILABLE"


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
def test_the_servers_certificate_may_have_x509_version_1(start_various, tmp_path):
    for line in [
        "req -newkey rsa:2048 -nodes -subj /CN=models.test -keyout server_key -out request",
        "x509 -req -in request -signkey server_key -out server_cert",
    ]:
        subprocess.run(["openssl", *line.split()], cwd=tmp_path, check=True, capture_output=True)
    fields = {name: (tmp_path / name).read_text() for name in ("server_key", "server_cert")}
    (tmp_path / "ssl").write_text("\n".join(f"{name}: {json.dumps(pem)}" for name, pem in fields.items()))
    server = start_various(f"--ssl_config_file={tmp_path}/ssl")
    credentials = grpc.ssl_channel_credentials(fields["server_cert"].encode())
    options = [("grpc.ssl_target_name_override", "models.test"), ("grpc.enable_http_proxy", 0)]
    with grpc.secure_channel(f"127.0.0.1:{server.grpc_port}", credentials, options) as channel:
        assert PredictionServiceStub(channel).Predict(predict_request("v", "int32", x=5)).outputs["y"].int_val == [5]


def test_metrics_have_tensorflow_servings_names_and_no_unknown_models(start_various):
    server = start_various()
    server.predict("v", "int32", x=1)
    server.post("/v1/models/v:regress", {"signature_name": "regress", "examples": [{"x": 1.0}] * 3})
    server.post("/v1/models/v:predict", {"signature_name": "int32", "inputs": "one"})
    server.post("/v1/models/made-up:predict", {})
    metrics = {name.removeprefix(":tensorflow:serving:"): value for name, value in server.metrics().items()}
    expected = {
        'request_count{model_name="v",status="OK"}': 2,
        'request_count{model_name="",status="NOT_FOUND"}': 1,
        'request_latency_count{API="Predict",entrypoint="GRPC",model_name="v"}': 1,
        'request_latency_count{API="regress",entrypoint="REST",model_name="v"}': 1,
        'runtime_latency_count{API="Predict",model_name="v",runtime="TF1"}': 1,
        'request_example_count_total{model="v"}': 3,
        'tfuse_requests_total{code="INVALID_ARGUMENT",model="v",signature="int32",version="7"}': 1,
    }
    assert {name: metrics.get(name) for name in expected} == expected
    assert not any("made-up" in name for name in metrics)


@pytest.mark.parametrize("moved", ["/metrics", "/v1/metrics"])
def test_the_monitoring_config_moves_the_metrics(start_various, tmp_path, moved):
    (tmp_path / "monitoring").write_text(f"prometheus_config {{ enable: true, path: '{moved}' }}")
    server = start_various(f"--monitoring_config_file={tmp_path}/monitoring")
    assert [server.send("GET", path)[0].status for path in [moved, "/monitoring/prometheus/metrics"]] == [200, 404]


def test_a_health_watch_does_not_hold_up_the_end(start_various):
    server = start_various("--drain_timeout_seconds=600")
    news = server.channel.unary_stream("/grpc.health.v1.Health/Watch")(b"")
    assert next(news) == b"\x08\x01"
    server.process.terminate()
    assert (next(news), refusal(next, news)[0], server.process.wait(60)) == (b"\x08\x02", "UNAVAILABLE", 0)
