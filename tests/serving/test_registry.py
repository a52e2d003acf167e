"""The admin port's conventions, and what the server does with the resources."""

import gzip
import itertools
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from resource import RLIMIT_FSIZE, prlimit

from registries import MERGE, resource
from served import BINARY, is_listening, model_list, publish, refusal, wait_for

ROW = {"instances": [[1, 0, 0]]}


def names(reply):
    return [model["metadata"]["name"] for model in reply["items"]]


def version_of(reply):
    return reply["metadata"]["resourceVersion"]


def outcome(reply):
    return reply[0], reply[1]["reason"]


def test_writes_follow_the_conventions(start_registry):
    server = start_registry()
    created = server.create("m", {"team": "a"})
    assert outcome(server.admin("POST", "", resource("m"))) == (409, "AlreadyExists")
    server.settled("m")
    current = server.admin("GET", "/m/status")[1]
    assert outcome(server.admin("PUT", "/m", created)) == (409, "Conflict")
    assert outcome(server.admin("PUT", "/m", resource("m"))) == (422, "Invalid")
    assert outcome(server.admin("PUT", "/other", current)) == (404, "NotFound")
    assert outcome(server.admin("PUT", "/m/status", current)) == (403, "Forbidden")
    assert outcome(server.admin("PATCH", "/m", {}, "application/strategic-merge-patch+json"))[0] == 415
    assert outcome(server.admin("DELETE", "/m", {"preconditions": {"uid": "other"}})) == (409, "Conflict")
    assert server.admin("DELETE", "/m?dryRun=All")[0] == server.admin("POST", "?dryRun=All", resource("n"))[0] - 1

    # None of that changed anything, and nor does a status that a client makes up.
    assert server.admin("PUT", "/m", current | {"status": {"phase": "Failed"}}) == (200, current)
    assert server.admin("GET")[1]["items"] == [current]
    assert server.patch("m", metadata={"labels": {"team": None}})["metadata"].get("labels") is None
    steps = [{"op": "add", "path": "/spec/versionLabels", "value": {"old": 1}}]
    assert server.admin("PATCH", "/m", steps, "application/json-patch+json")[1]["metadata"]["generation"] == 2
    assert server.settled("m")["message"] == "label 'old' names version 1, which is not live"


def test_bad_resources_name_their_field(start_registry, tmp_path):
    server = start_registry()
    (tmp_path / "root/out").symlink_to(tmp_path)
    cases = [
        (resource("M"), 422, "metadata.name"),
        (resource("m", {"a b": "c"}), 422, "metadata.labels"),
        (resource("m", basePath=None), 422, "spec.basePath: is required"),
        (resource("m", basePath="../m"), 422, "--model_root"),
        (resource("m", basePath="out/m"), 422, "--model_root"),
        (resource("m", versionPolicy={"all": {}, "latest": {}}), 422, "spec.versionPolicy"),
        (resource("m", versionLabels={"a": "one"}), 422, "spec.versionLabels.a"),
        (resource("m", batching={"maxBatchSize": 0}), 422, "spec.batching"),
        (resource("m", digest="md5-x"), 422, "spec.digest"),
        (resource("m", base_path="m"), 400, "unknown field `base_path`"),
        (resource("m") | {"kind": "Pod"}, 400, "kind"),
        ("[" * 5000, 400, "cannot be read"),
        (" " * (2 << 20), 413, "limit"),
    ]
    for body, code, cause in cases:
        status, reply = server.admin("POST", "", body)
        assert (status, reply["code"], cause in reply["message"]) == (code, code, True), reply
    assert server.admin("POST", "", resource("m"), "text/plain")[0] == 415
    assert server.admin("GET", headers={"Host": "rebound.test"})[0] == 403
    assert names(server.admin("GET")[1]) == []


def test_a_link_that_leaves_the_root_is_not_loaded(start_registry, scale, tmp_path):
    server = start_registry()
    (tmp_path / "root/m/3").symlink_to(scale(3))
    server.create("m")
    assert "leads out of --model_root" in server.settled("m")["message"]
    assert server.factor() == 2


def test_pages_and_exact_versions_show_one_moment(start_registry):
    server = start_registry("--watch_history=20")
    for name in "abcde":
        server.create(name, {"odd": "yes"} if name in "ace" else {})
        server.settled(name)
    first = server.admin("GET", "?limit=2&labelSelector=odd")[1]
    then, rest = version_of(first), f"?limit=2&labelSelector=odd&continue={first['metadata']['continue']}"
    assert names(server.admin("DELETE", "?fieldSelector=metadata.name%3De")[1]) == ["e"]
    assert (names(first), names(server.admin("GET", rest)[1])) == (["a", "c"], ["e"])
    at = f"?resourceVersion={then}&resourceVersionMatch="
    assert [len(names(server.admin("GET", at + match)[1])) for match in ("Exact", "NotOlderThan")] == [5, 4]
    codes = {
        "resourceVersionMatch=Exact": 422,
        "resourceVersionMatch=Exact&resourceVersion=0": 422,
        "resourceVersionMatch=Near&resourceVersion=1": 422,
        "sendInitialEvents=true": 422,
        "watch=1&resourceVersionMatch=Exact&resourceVersion=1": 422,
        "resourceVersion=x": 400,
        "continue=x": 400,
        "labelSelector=a%20b": 400,
        "fieldSelector=spec.other%3Dx": 400,
        "resourceVersion=9999": 504,
    }
    assert {query: server.admin("GET", f"?{query}")[0] for query in codes} == codes

    for number in range(20):
        server.patch("a", metadata={"labels": {"n": str(number)}})
    assert outcome(server.admin("GET", rest)) == outcome(server.admin("GET", at + "Exact")) == (410, "Expired")
    [event] = server.watch(f"resourceVersion={then}")
    assert (event["type"], event["object"]["code"]) == ("ERROR", 410)


def test_a_watch_sees_models_enter_and_leave_its_selector(start_registry):
    server = start_registry()
    server.create("m")
    server.settled("m")
    start = version_of(server.admin("GET")[1])
    labels = [{"a": "1"}, {"b": "1"}, {"a": None}, {"b": None}]
    versions = [version_of(server.patch("m", metadata={"labels": change})) for change in labels]
    events = server.watch(f"resourceVersion={start}&labelSelector=a&timeoutSeconds=1")
    expected = list(zip(["ADDED", "MODIFIED", "DELETED"], versions, strict=False))
    assert [(event["type"], version_of(event["object"])) for event in events] == expected
    initial = server.watch("sendInitialEvents=true&resourceVersionMatch=NotOlderThan")
    assert [event["type"] for event in itertools.islice(initial, 2)] == ["ADDED", "BOOKMARK"]
    server.process.terminate()
    assert (list(initial), server.process.wait(20)) == ([], 0)


def test_a_bookmark_carries_a_watch_past_the_changes_that_it_does_not_show(start_registry):
    server = start_registry()
    start = version_of(server.create("m"))
    server.settled("m")
    latest = version_of(server.patch("m", metadata={"labels": {"a": "1"}}))
    events = server.watch(f"resourceVersion={start}&labelSelector=b&allowWatchBookmarks=true&timeoutSeconds=3")
    assert [(event["type"], version_of(event["object"])) for event in events] == [("BOOKMARK", latest)]


def test_configured_models_are_resources_that_only_their_config_changes(start_registry, tmp_path):
    base, config = tmp_path / "root/m", tmp_path / "models.config"
    config.write_text(model_list(Old_Name=base))
    server = start_registry(f"--model_config_file={config}")
    server.create("own")
    assert (server.settled("Old_Name")["source"], server.settled("own")["source"]) == ("Config", "Registry")
    assert server.admin("DELETE", "/Old_Name")[0] == 403
    assert server.admin("PATCH", "/Old_Name", {"spec": {"basePath": "x"}}, MERGE)[0] == 403
    server.patch("Old_Name", metadata={"labels": {"kept": "yes"}})
    assert "so does the registry" in refusal(server.reload, own=base)[1]
    assert "--model_root" in refusal(server.reload, outside=tmp_path)[1]
    server.reload(Old_Name=base, new=base)
    assert server.factor("new") == server.factor("own") == 2
    server.process.kill()
    server.process.wait()

    server = start_registry(f"--model_config_file={config}")
    assert names(server.admin("GET")[1]) == ["Old_Name", "own"]
    assert names(server.admin("GET", "?labelSelector=kept")[1]) == ["Old_Name"]
    assert server.factor("Old_Name") == server.factor("own") == 2


def test_a_broken_model_leaves_the_server_ready(start_registry, unsupported, tmp_path):
    server = start_registry()
    publish(unsupported, tmp_path / "root/bad", 4)
    server.create("bad", basePath="bad")
    status = server.settled("bad", "Failed")
    assert "RandomGamma" in status["versions"][0]["error"]
    assert (status["conditions"][0]["status"], server.get("/v2/health/ready")[0]) == ("False", 200)
    server.patch("bad", spec={"basePath": "m"})
    assert [it["version"] for it in server.settled("bad", "Ready")["versions"]] == [2]


def test_batching_follows_the_spec(start_registry):
    server, rows = start_registry(), {"instances": [[1, 0, 0]] * 3}
    server.create("m", batching={"maxBatchSize": 2})
    server.settled("m")
    assert server.post("/v1/models/m:predict", rows)[0] == 400
    server.patch("m", spec={"batching": None})
    server.settled("m")
    assert server.post("/v1/models/m:predict", rows)[0] == 200


def test_a_model_loads_on_first_use_and_unloads_when_idle(start_registry):
    server = start_registry()
    server.create("m", onDemand={"idleSeconds": 1})
    server.create("lost", basePath="nowhere", onDemand={})
    assert server.settled("m", "Idle")["versions"] == [{"version": 2, "state": "Idle"}]
    assert (server.get("/v2/models/m/ready")[0], server.states("m")) == (200, {2: "START"})
    for _ in range(2):
        with ThreadPoolExecutor(4) as pool:
            assert set(pool.map(server.factor, "m" * 4)) == {2}
        wait_for(lambda: server.states("m") == {2: "START"})
    assert sum(entry["message"] == "loaded" for entry in server.log()) == 2
    assert server.post("/v1/models/m/versions/1:predict", ROW)[0] == 404
    status, reply = server.post("/v1/models/lost:predict", ROW)
    assert (status, "nowhere" in reply["error"]) == (503, True)


def test_the_least_recently_used_model_gives_up_its_memory(start_registry):
    server = start_registry()
    for name in "abcd":
        server.create(name, onDemand={})
    server.factor("a")
    size = server.settled("a", "Ready")["versions"][0]["memoryBytes"] + 4096
    server.process.kill()
    server.process.wait()

    server = start_registry(f"--on_demand_memory={2 * size}")
    for name in "abac":
        server.factor(name)
    wait_for(lambda: [server.states(name)[2] for name in "abcd"] == ["AVAILABLE", "START", "AVAILABLE", "START"])
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(server.factor, "abcd" * 25)) == {2}
    assert sum(server.states(name)[2] == "AVAILABLE" for name in "abcd") <= 2
    server.process.kill()
    server.process.wait()

    status, reply = start_registry("--on_demand_memory=4KiB").post("/v1/models/a:predict", ROW)
    assert (status, "do not fit in --on_demand_memory" in reply["error"]) == (503, True)


def test_the_admin_port_keeps_to_loopback_and_a_registry_to_one_server(start_registry, tmp_path):
    server = start_registry()
    assert not is_listening("127.0.0.2", server.admin_port)
    second = [BINARY, "serve", f"--registry={tmp_path}/registry", "--host=127.0.0.1"]
    ended = subprocess.run(second, capture_output=True, text=True, timeout=60)
    assert (ended.returncode, "another process has it open" in ended.stderr) == (255, True)


def test_writes_go_on_once_a_full_disk_has_room(start_registry, scale, tmp_path):
    server = start_registry()
    server.create("m")
    server.settled("m")
    limits = prlimit(server.process.pid, RLIMIT_FSIZE)
    prlimit(server.process.pid, RLIMIT_FSIZE, (server.log_path.stat().st_size + 2000, limits[1]))
    assert outcome(server.admin("POST", "", resource("lost"))) == (500, "InternalError")
    publish(scale(3), tmp_path / "root/m", 3)
    wait_for(lambda: "cannot write statuses" in server.log_path.read_text() and server.factor() == 3)
    prlimit(server.process.pid, RLIMIT_FSIZE, limits)
    server.create("kept")
    wait_for(lambda: server.settled("m")["versions"][0]["version"] == 3)
    server.process.kill()
    server.process.wait()
    assert names(start_registry().admin("GET")[1]) == ["kept", "m"]


def test_opens_a_registry_of_the_first_format(start_registry, tmp_path):
    (tmp_path / "registry").mkdir()
    stored = gzip.decompress(Path(__file__).with_name("registry-1.redb.gz").read_bytes())
    (tmp_path / "registry/registry.redb").write_bytes(stored)
    server = start_registry()
    [model] = server.admin("GET", "?labelSelector=team%3Dsearch")[1]["items"]
    assert model["spec"] == {
        "basePath": "m",
        "versionPolicy": {"specific": {"versions": [1]}},
        "versionLabels": {"stable": 1},
        "batching": {"maxBatchSize": 8},
        "onDemand": {"idleSeconds": 60},
    }
    assert server.factor("ranker/labels/stable") == 1
    assert next(server.watch("resourceVersion=1"))["type"] == "ADDED"
