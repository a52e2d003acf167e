"""Version folders, policies, labels, reloads, and loads that go wrong."""

import shutil
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import tensorflow as tf
from served import model_list, predict_request, publish, refusal, wait_for
from tensorflow_serving.apis import prediction_log_pb2

DATA = "variables/variables.data-00000-of-00001"


@pytest.fixture
def base(tmp_path, scale):
    publish(scale(1), tmp_path / "m", 1)
    return tmp_path / "m"


@pytest.fixture
def serving(start, base):
    return start("--model_name=m", f"--model_base_path={base}")


def error_of(server, version):
    return wait_for(lambda: server.statuses("m").get(version, {}).get("status", {}).get("error_message"))


def test_swaps_and_rollbacks_fail_no_request(serving, base, scale):
    done = threading.Event()

    def load():
        return {serving.factor() for _ in iter(done.is_set, True)}

    with ThreadPoolExecutor() as pool:
        seen = pool.submit(load)
        try:
            (base / "notes").mkdir()
            publish(scale(2), base, "0002")
            wait_for(lambda: serving.states("m") == {2: "AVAILABLE", 1: "END"})
            assert serving.factor() == 2
            (base / "0002").rename(base / "withdrawn")
            wait_for(lambda: serving.states("m") == {2: "END", 1: "AVAILABLE"})
        finally:
            done.set()
    assert seen.result() == {1, 2}
    assert not any('version="2"' in series for series in serving.metrics())
    shutil.rmtree(base / "1")
    wait_for(lambda: serving.get("/v2/health/ready") == (503, {"ready": False}))


@pytest.mark.parametrize(
    "damage",
    [
        lambda version: shutil.rmtree(version / "variables"),
        lambda version: (version / "variables/variables.index").unlink(),
        lambda version: (version / DATA).write_bytes((version / DATA).read_bytes()[:5]),
        lambda version: (version / DATA).write_bytes(b"\1" * (version / DATA).stat().st_size),
        lambda version: (version / "saved_model.pb").write_bytes((version / "saved_model.pb").read_bytes()[:999]),
    ],
)
def test_a_damaged_version_goes_live_only_once_it_is_mended(serving, base, scale, damage, tmp_path):
    damage(shutil.copytree(scale(2), tmp_path / "damaged"))
    (tmp_path / "damaged").rename(base / "2")
    assert str(base / "2") in error_of(serving, 2)
    assert (serving.states("m"), serving.factor()) == ({2: "END", 1: "AVAILABLE"}, 1)
    shutil.copytree(scale(2), base / "2", dirs_exist_ok=True)
    wait_for(lambda: serving.factor() == 2)


def test_at_the_start_the_newest_version_that_loads_serves(start, base, unsupported):
    publish(unsupported, base, 2)
    server = start(
        "--model_name=m", f"--model_base_path={base}", "--max_num_load_retries=2", "--load_retry_interval_micros=1"
    )
    assert (server.factor(), "RandomGamma" in error_of(server, 2)) == (1, True)
    wait_for(lambda: server.metrics()['tfuse_load_failures_total{model="m"}'] == 3)


def test_a_live_version_needs_none_of_its_files(serving, base, scale):
    for name in [DATA, "saved_model.pb"]:
        with (base / "1" / name).open("r+b") as file:
            file.write(b"\xff" * 64)
            file.truncate()
    shutil.rmtree(base / "1/variables")
    # Another rank compiles anew, from the weights that the server holds.
    assert (serving.factor(), serving.predict("m", x=[1.0, 2, 3])["y"].tolist()) == (1, [1, 2, 3])


def test_one_bad_path_stalls_no_other_model(start, base, scale, tmp_path):
    (tmp_path / "models").write_text(model_list(absent=tmp_path / "later", m=base))
    server = start(f"--model_config_file={tmp_path}/models")
    assert (server.factor(), server.get("/v2/health/ready")[0], server.get("/v2/models/absent/ready")[0]) == (
        1,
        503,
        503,
    )
    assert str(tmp_path / "later") in server.get("/v1/models/absent")[1]["error"]
    publish(scale(2), tmp_path / "later", 1)
    wait_for(lambda: server.get("/v2/health/ready")[0] == 200)


def test_reloads_change_policies_and_labels(serving, base, scale):
    for version in (2, 3):
        publish(scale(version), base, version)
    pinned = "model_version_policy { specific { versions: [1, 2, 9] } }"
    serving.reload(m=(base, pinned), other=base)
    assert (serving.factor("m"), serving.factor("m/versions/1"), serving.factor("other")) == (2, 1, 3)

    code, message = refusal(serving.reload, m=(base, pinned + "version_labels { key: 'new' value: 3 }"))
    assert (code, "--allow_version_labels_for_unavailable_models" in message) == ("FAILED_PRECONDITION", True)
    serving.reload(m=(base, pinned + "version_labels { key: 'new' value: 1 }"))
    assert (serving.factor("m/labels/new"), serving.get("/v1/models")[1]) == (1, {"models": ["m"]})
    wait_for(lambda: serving.states("other") == {3: "END"})

    serving.reload(m=(base, "model_version_policy { latest { num_versions: 2 } }"))
    wait_for(lambda: serving.states("m") == {3: "AVAILABLE", 2: "AVAILABLE", 1: "END"})
    assert refusal(serving.reload, m="relative")[0] == "INVALID_ARGUMENT"
    assert "no live version" in refusal(serving.reload, m=base, other=base / "absent")[1]


def test_a_new_base_path_replaces_a_version_of_the_same_number(serving, scale, tmp_path):
    serving.reload(m=publish(scale(2), tmp_path / "moved", 1).parent)
    assert (serving.factor(), serving.states("m")) == (2, {1: "AVAILABLE"})


def test_a_polled_config_that_does_not_parse_changes_nothing(start, base, tmp_path):
    config = tmp_path / "models"
    config.write_bytes(b"\xef\xbb\xbf# a comment\r\n" + model_list(m=base).replace("\n", "\r\n").encode())
    server = start(f"--model_config_file={config}", "--model_config_file_poll_wait_seconds=1")
    config.write_text("model_config_list {\n config { nome: 'm' } }")
    wait_for(lambda: any("line 2" in entry.get("error", "") for entry in server.log()))
    assert server.factor() == 1
    config.write_text(model_list(renamed=base))
    wait_for(lambda: server.states("renamed") == {1: "AVAILABLE"} and server.states("m") == {1: "END"})


def test_reloads_from_other_addresses_need_the_flag(start, base):
    own = subprocess.run(["hostname", "-I"], capture_output=True, text=True).stdout.split()
    host = next((address for address in own if ":" not in address), None) or pytest.skip("there is only loopback")
    flags = ["--model_name=m", f"--model_base_path={base}"]
    code, message = refusal(start(*flags, host=host).reload, m=base)
    assert (code, "--allow_remote_config_reload" in message) == ("PERMISSION_DENIED", True)
    assert start(*flags, "--allow_remote_config_reload", host=host).reload(m=base).status.error_code == 0


def test_warm_up_runs_first_and_can_fail_a_load(serving, base, scale, tmp_path):
    def add(version, x, cut=None):
        folder = shutil.copytree(scale(version), tmp_path / "next")
        (folder / "assets.extra").mkdir()
        file = folder / "assets.extra/tf_serving_warmup_requests"
        with tf.io.TFRecordWriter(str(file)) as writer:
            writer.write(
                prediction_log_pb2.PredictionLog(
                    predict_log={"request": predict_request("any", x=x)}
                ).SerializeToString()
            )
        file.write_bytes(file.read_bytes()[:cut])
        folder.rename(base / str(version))

    add(2, [[1.0, 2, 3]])
    wait_for(lambda: serving.factor() == 2)
    assert serving.metrics()[f':tensorflow:serving:model_warmup_records_read{{model_path="{base}/2",status="OK"}}'] == 1
    add(3, [[1.0, 2]])
    assert "tf_serving_warmup_requests: record 1: input 'x'" in error_of(serving, 3)
    add(4, [[1.0, 2, 3]], cut=-1)
    assert "truncated" in error_of(serving, 4)
    assert serving.factor() == 2


def test_a_reload_that_finds_nothing_leaves_the_old_version_serving(serving, base, tmp_path):
    (tmp_path / "empty").mkdir()
    for model in [(base, "model_version_policy { specific { versions: 7 } }"), tmp_path / "empty"]:
        serving.reload(m=model)
        assert serving.factor() == 1


def test_the_ports_stay_shut_until_there_is_a_version(start, scale, tmp_path):
    (base := tmp_path / "late").mkdir()
    timer = threading.Timer(1, publish, [scale(3), base, 1])
    timer.start()
    assert start("--model_name=m", f"--model_base_path={base}").factor() == 3
    timer.join()
