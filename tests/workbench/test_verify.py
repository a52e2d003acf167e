import gzip
import json

import numpy as np
import pytest
import tensorflow as tf
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog
from tools import Loaded, refusal, tfuse


def write(path, logs):
    with tf.io.TFRecordWriter(str(path)) as writer:
        for log in logs:
            writer.write(log.SerializeToString())
    return path


@pytest.fixture(scope="module")
def traffic(network):
    """With calls that change the state, so that their order matters."""
    model, logs = Loaded(network), []
    for seed, key in enumerate(["serving_default", "count"] * 3):
        x, log = np.random.default_rng(seed).normal(size=[4, 3]).astype("float32"), PredictionLog()
        log.predict_log.request.model_spec.signature_name = key
        log.predict_log.request.inputs["x"].CopyFrom(tf.make_tensor_proto(x))
        for name, value in model.call({"x": x}, key).items():
            log.predict_log.response.outputs[name].CopyFrom(tf.make_tensor_proto(value))
        logs.append(log)
    return logs


def test_tensorflows_traffic_agrees(network, traffic, tmp_path):
    log = write(tmp_path / "log", traffic)
    (tmp_path / "log.gz").write_bytes(gzip.compress(log.read_bytes()))
    assert "6 records: 6 agree, 0 disagree" in tfuse("verify", network, log).stdout
    report = json.loads(tfuse("verify", network, tmp_path / "log.gz", "--json").stdout)
    assert (report["agree"], report["disagreements"]) == (6, []) and report["latency_ms"]["p50"] > 0


def test_one_changed_weight_is_caught(network, traffic, tmp_path):
    module = tf.saved_model.load(str(network))
    module.second[2, 1].assign(module.second[2, 1] * 1.01)
    tf.saved_model.save(module, tmp_path / "changed", module.signatures)
    log = write(tmp_path / "log", traffic)
    report = json.loads(tfuse("verify", tmp_path / "changed", log, "--json", status=1).stdout)
    assert report["disagree"] == 6 and report["largest_differences"]["count/y"]["index"] == [2, 1]
    tfuse("verify", tmp_path / "changed", log, "--tolerance", "0.1")


def test_classify_and_regress_are_compared(tmp_path):
    def parsed(inputs):
        return tf.io.parse_example(inputs, {"x": tf.io.FixedLenFeature([1], "float32")})["x"]

    spec = [tf.TensorSpec([None], "string", "inputs")]
    signatures = {
        "regress": tf.function(lambda inputs: {"outputs": 2 * parsed(inputs)}, spec, autograph=False),
        "classify": tf.function(lambda inputs: {"scores": -parsed(inputs)}, spec, autograph=False),
    }
    tf.saved_model.save(tf.Module(), tmp_path / "model", signatures)
    regress, classify = PredictionLog(), PredictionLog()
    for key, request in {"regress": regress.regress_log.request, "classify": classify.classify_log.request}.items():
        request.model_spec.signature_name = key
        request.input.example_list.examples.add().features.feature["x"].float_list.value.append(3)
    regress.regress_log.response.result.regressions.add(value=6)
    classify.classify_log.response.result.classifications.add().classes.add(score=float("nan"))
    report = tfuse("verify", tmp_path / "model", write(tmp_path / "log", [regress, classify]), status=1).stdout
    assert "1 agree, 1 disagree" in report and "record 2: output 'scores': at [0][0]: -3, not NaN" in report


def test_what_proves_nothing_fails(network, traffic, tmp_path):
    bare, stray = PredictionLog(), PredictionLog()
    bare.predict_log.request.CopyFrom(traffic[0].predict_log.request)
    stray.CopyFrom(traffic[0])
    stray.predict_log.request.model_spec.signature_name = "gone"
    assert "nothing was compared" in refusal("verify", network, write(tmp_path / "bare", [bare]))
    assert (
        "refused: there is no signature 'gone'"
        in tfuse("verify", network, write(tmp_path / "a", [stray]), status=1).stdout
    )
    assert "record 1: it is not a PredictionLog" in refusal(
        "verify", network, write(tmp_path / "b", [tf.train.Example()])
    )
    (tmp_path / "short").write_bytes(write(tmp_path / "c", traffic).read_bytes()[:-3])
    assert "record 6: the file is truncated" in refusal("verify", network, tmp_path / "short")
