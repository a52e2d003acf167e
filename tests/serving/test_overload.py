"""Limits, deadlines and stalled clients. After each, the server must go on answering."""

import gzip
import signal
import socket
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pytest
from served import predict_request, refusal, wait_for
from tensorflow.core.framework.tensor_pb2 import TensorProto

FOR_EVER = np.int64(2**62)
DEEP = "[" * 50_000 + "]" * 50_000
HEAD = b"POST /v1/models/v:predict HTTP/1.1\r\nHost: x\r\n"


def answers(server):
    return server.predict("v", "spin", n=np.int64(1))["y"] == 1


def until_closed(connection):
    with connection:
        return b"".join(iter(lambda: connection.recv(4096), b""))


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/v1/models/m:predict", f'{{"instances": {DEEP}}}'),
        ("/v1/models/m:predict", f'{{"ignored": {DEEP}, "inputs": 1}}'),
        ("/v1/models/m:predict", '{"inputs": ' + '{"x":' * 50_000),
        ("/v1/models/m:classify", f'{{"examples": [{{"x": {DEEP}}}]}}'),
        ("/v2/models/m/infer", f'{{"inputs": [{{"data": {DEEP}}}]}}'),
        ("/v2/models/m/infer", f'{{"parameters": {DEEP}}}'),
        (
            "/v2/models/m/infer",
            '{"inputs": [{"name": "x", "datatype": "FP32", "shape": [100000000000, 3], "data": [1]}]}',
        ),
    ],
    ids=range(7),
)
def test_deep_or_boastful_json_is_refused(server, path, body):
    assert (server.post(path, body)[0], answers(server)) == (400, True)


@pytest.mark.parametrize("dtype", ["DT_FLOAT", "DT_STRING"])
def test_a_tiny_message_cannot_claim_a_terabyte(server, dtype):
    claim = TensorProto(dtype=dtype, tensor_shape={"dim": [{"size": 10**11}, {"size": 3}]})
    code, message = refusal(server.predict, "m", x=claim)
    assert (code, "--max_request_bytes" in message, answers(server)) == ("INVALID_ARGUMENT", True, True)


def test_large_bodies_and_gzip_bombs_are_refused(start_various):
    server, zeros = start_various("--max_request_bytes=1000000"), np.zeros(2_000_000, "f4")
    assert server.post("/v1/models/v:predict", zeros.tobytes())[0] == 413
    assert server.post("/v1/models/v:predict", iter([zeros.tobytes()]))[0] == 413
    status, reply = server.post("/v1/models/v:predict", gzip.compress(zeros.tobytes()), {"Content-Encoding": "gzip"})
    assert (status, "inflates" in reply["error"]) == (400, True)
    for compression in grpc.Compression:
        request = predict_request("v", "float32", x=zeros)
        assert refusal(server.predictions.Predict, request, compression=compression)[0] == "RESOURCE_EXHAUSTED"
    assert answers(server)


def test_stalled_clients_are_dropped_and_idle_ones_are_not(start_various):
    server, live = start_various("--client_stall_timeout_in_ms=500"), b"GET /v2/health/live HTTP/1.1\r\nHost: x\r\n"
    idle, silent, in_head, in_second_head, in_body = (server.connect() for _ in range(5))
    for connection in (idle, in_second_head):
        connection.sendall(live + b"\r\n")
        assert b"200 OK" in connection.recv(4096)
    in_head.sendall(HEAD)
    in_second_head.sendall(HEAD)
    in_body.sendall(HEAD + b"Content-Length: 100\r\n\r\n{")
    silent_grpc = socket.create_connection((server.host, server.grpc_port), timeout=30)
    assert answers(server)
    assert [until_closed(connection) for connection in (silent, in_head, in_second_head)] == [b""] * 3
    assert until_closed(in_body).startswith(b"HTTP/1.1 408")
    until_closed(silent_grpc)
    idle.sendall(live + b"Connection: close\r\n\r\n")
    assert b"200 OK" in until_closed(idle)


def test_deadlines_and_departures_stop_the_work(start_various):
    """There is one turn, so the next call is answered only if the last has stopped."""
    server = start_various("--tensorflow_inter_op_parallelism=1", "--rest_api_timeout_in_ms=200")
    # Calls of this shape have been quick, so the next starts on the thread that read it.
    assert all(answers(server) for _ in range(5))
    assert server.post("/v1/models/v:predict", {"signature_name": "spin", "inputs": int(FOR_EVER)})[0] == 504
    assert refusal(server.predict, "v", "spin", n=FOR_EVER, timeout=0.2)[0] == "DEADLINE_EXCEEDED"
    call = server.predictions.Predict.future(predict_request("v", "spin", n=FOR_EVER))
    with pytest.raises(grpc.FutureTimeoutError):
        call.result(0.2)
    call.cancel()
    assert server.predict("v", "count", n=1)["calls"] == 1


def test_calls_that_time_out_unread_do_not_end_their_connection(start_various):
    server, request = start_various("--tensorflow_inter_op_parallelism=2"), predict_request("v", "int32", x=5)
    running = server.predictions.Predict.future(predict_request("v", "spin", n=FOR_EVER), timeout=3)
    assert answers(server)
    server.process.send_signal(signal.SIGSTOP)
    unread = [server.predictions.Predict.future(request, timeout=0.5) for _ in range(100)]
    assert {call.code() for call in unread} == {grpc.StatusCode.DEADLINE_EXCEEDED}
    server.process.send_signal(signal.SIGCONT)
    assert running.code() == grpc.StatusCode.DEADLINE_EXCEEDED


def test_a_full_queue_refuses(start_various):
    server = start_various("--tensorflow_inter_op_parallelism=1", "--max_queued_requests=1")
    calls = [server.predictions.Predict.future(predict_request("v", "spin", n=FOR_EVER)) for _ in range(2)]
    wait_for(lambda: server.metrics()['tfuse_queued_requests{model="v",version="7"}'] == 1)
    assert server.post("/v1/models/v:predict", {"signature_name": "count", "inputs": 1})[0] == 503
    assert server.get("/v2/health/live") == (200, {"live": True})
    assert all(call.cancel() for call in calls)


def test_state_changes_once_for_each_call(start_various):
    server = start_various()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: server.predict("v", "count", n=1), range(100)))
    assert server.predict("v", "count", n=0)["calls"] == 100
