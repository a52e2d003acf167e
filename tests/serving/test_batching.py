"""Dynamic batching."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
import tensorflow as tf
import tf_keras as keras
from served import publish, refusal, wait_for

# A batch runs only once it is full, so what is joined does not depend on timing.
FULL_ONLY = "max_batch_size { value: 4 } batch_timeout_micros { value: 600000000 } allowed_batch_sizes: [2, 4]"


@pytest.fixture
def batching(tmp_path):
    def flags(parameters=FULL_ONLY):
        (tmp_path / "batching").write_text(parameters)
        return "--enable_batching", f"--batching_parameters_file={tmp_path}/batching"

    return flags


def together(server, signature, *requests, model="v"):
    def call(instances):
        return server.post(f"/v1/models/{model}:predict", {"signature_name": signature, "instances": instances})[1]

    with ThreadPoolExecutor(len(requests)) as pool:
        return [reply.get("predictions", reply) for reply in pool.map(call, requests)]


def batches(server, signature, model="v", version=7):
    return server.metrics().get(
        f'tfuse_batch_rows_count{{model="{model}",signature="{signature}",version="{version}"}}', 0
    )


def test_requests_of_one_shape_are_joined_and_none_is_padded(start_various, batching):
    server = start_various(*batching(FULL_ONLY + " pad_variable_length_inputs: true"))
    assert together(server, "rows", [[1, 2]], [[1], [2]], [[3, 4]] * 3, [[3], [4]]) == [[3], [1, 2], [7] * 3, [3, 4]]
    assert batches(server, "rows") == 2
    assert "max_batch_size" in together(server, "rows", [[1]] * 5)[0]["error"]


def test_signatures_that_mix_rows_or_change_state_run_alone(start_various, batching):
    server = start_various(*batching())
    assert together(server, "centre", [1, 3], [10, 30]) == [[-1, 1], [-10, 10]]
    assert [server.predict("v", "count", n=2)["calls"] for _ in range(3)] == [2, 4, 6]
    reasons = {entry["signature"]: entry["reason"] for entry in server.log() if entry["message"] == "not batched"}
    assert "(Mean) may mix rows" in reasons["centre"]
    assert not {"serving_default", "rows", "lookup", "regress", "classify", "text"} & set(reasons)


def test_a_bad_request_fails_only_itself(start_various, batching):
    good, bad = together(start_various(*batching()), "lookup", [0, 1], [2, 3])
    assert (good, "error" in bad) == ([{"found": 10, "next": 1}, {"found": 20, "next": 2}], True)


def test_a_recurrent_text_model_is_batched(start, batching, tmp_path):
    words = keras.Input((None,), dtype="string", name="words")
    ids = keras.layers.StringLookup(vocabulary=["a", "b"])(words)
    states = keras.layers.Bidirectional(keras.layers.LSTM(4))(keras.layers.Embedding(3, 4)(ids))
    model = keras.Model(words, keras.layers.Dense(2, "softmax")(states))
    tf.saved_model.save(model, tmp_path / "m/1")
    server, rows = (
        start("--model_name=m", f"--model_base_path={tmp_path}/m", *batching()),
        [["a", "b"], ["b", "?"], ["a", "a"], ["?", "a"]],
    )
    replies = together(server, "", *([row] for row in rows), model="m")
    assert [reply[0] for reply in replies] == [pytest.approx(row, abs=1e-5) for row in model(tf.constant(rows)).numpy()]
    assert batches(server, "serving_default", "m", 1) == 1


def test_the_queue_is_bounded_and_has_deadlines(start_various, batching):
    server = start_various(*batching(FULL_ONLY + " max_enqueued_batches { value: 1 }"), "--rest_api_timeout_in_ms=3000")
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(server.post, "/v1/models/v:predict", {"signature_name": "rows", "instances": [[1]] * 3})
        wait_for(lambda: server.metrics()['tfuse_queued_requests{model="v",version="7"}'] == 1)
        assert refusal(server.predict, "v", "rows", x=[[1.0]] * 2)[0] == "UNAVAILABLE"
    assert waiting.result()[0] == 429


def test_a_version_may_bring_its_own_parameters(start, scale, tmp_path):
    own = shutil.copytree(scale(1), tmp_path / "own")
    (own / "batching_params.pbtxt").write_text("max_batch_size { value: 2 }")
    base = publish(own, tmp_path / "m", 1).parent
    server = start(
        "--model_name=m", f"--model_base_path={base}", "--enable_batching", "--enable_per_model_batching_parameters"
    )
    assert (server.factor(), batches(server, "serving_default", "m", 1)) == (1, 1)
