"""Only the versions that were approved go live."""

import base64
import hashlib
import json
import subprocess

import pytest
import tensorflow as tf
from registries import resource
from served import BINARY, model_list, publish, wait_for


def lock(folder, *arguments, given=None):
    command = [BINARY, "lock", *map(str, arguments)]
    done = subprocess.run(command, cwd=folder, input=given, capture_output=True, text=True, timeout=60)
    return done.stderr if done.returncode else json.loads((folder / "tfuse.lock").read_text())


def integrity(version):
    files = sorted(str(path.relative_to(version)) for path in version.rglob("*") if path.is_file())
    listing = "".join(f"{hashlib.sha512((version / name).read_bytes()).hexdigest()}  {name}\0" for name in files)
    return "sha512-" + base64.b64encode(hashlib.sha512(listing.encode()).digest()).decode()


def error_of(server, version):
    return wait_for(lambda: server.statuses("m").get(version, {}).get("status", {}).get("error_message"))


@pytest.fixture
def base(tmp_path, scale):
    publish(scale(1), tmp_path / "m", 1)
    return tmp_path / "m"


def test_each_way_to_name_a_model_gives_the_same_lock(tmp_path, base):
    entry = {"source": str(base / "1"), "integrity": integrity(base / "1")}
    expected = {"lockfileVersion": 1, "models": {"m": {"1": entry}}}
    (tmp_path / "config").write_text(model_list(m=base))
    ways = [["m"], ["m/1"], ["--model_name=m", f"--model_base_path={base}"], ["--model_config_file=config"]]
    for arguments in ways:
        assert lock(tmp_path, *arguments) == expected
    listed = json.dumps({"kind": "List", "items": [resource("m")]})
    assert lock(tmp_path, "-f", "-", f"--model_root={tmp_path}", given=listed) == expected
    assert "item 1: metadata.name" in lock(tmp_path, "-f", "-", given=json.dumps(resource(None)))
    assert "no folder whose name is a version" in lock(tmp_path, "m/1/variables")
    assert lock(tmp_path, "m", "--check") == expected
    (tmp_path / "tfuse.lock").write_text(json.dumps({"lockfileVersion": 2, "signer": "us"}))
    assert "reads lockfileVersion 1, but found 2" in lock(tmp_path, "m", "--check")


def test_one_changed_byte_in_any_file_is_caught(tmp_path, base):
    lock(tmp_path, "m")
    for path in (it for it in (base / "1").rglob("*") if it.is_file()):
        whole = path.read_bytes()
        path.write_bytes(whole[:-1] + bytes([whole[-1] ^ 1]))
        assert "model 'm', version 1" in lock(tmp_path, "m", "--check")
        path.write_bytes(whole)
    (base / "1/assets/extra").write_text("")
    assert "differs" in lock(tmp_path, "m", "--check")


def test_a_version_that_differs_is_refused_and_the_old_one_serves(tmp_path, base, scale, start):
    staged = publish(scale(2), tmp_path / "staged/m", 2)
    publish(scale(1), staged.parent, 1)
    lock(tmp_path, "staged/m")
    server = start(base, f"--locked={tmp_path}/tfuse.lock")

    # Nothing but the lock would notice this file.
    whole = (staged / "fingerprint.pb").read_bytes()
    (staged / "fingerprint.pb").write_bytes(whole[:-1] + bytes([whole[-1] ^ 1]))
    staged.rename(base / "2")
    publish(scale(3), base, 3)
    assert "but the lock file has sha512-" in error_of(server, 2)
    assert "the lock file does not have this version" in error_of(server, 3)
    assert server.factor() == 1
    (base / "2/fingerprint.pb").write_bytes(whole)
    wait_for(lambda: server.factor() == 2)

    (tmp_path / "tfuse.lock").write_text("{")
    wait_for(lambda: any("lock file is refused" in entry["message"] for entry in server.log()))
    lock(tmp_path, "m")
    wait_for(lambda: server.factor() == 3)
    lock(tmp_path, "m/1")
    wait_for(lambda: server.factor() == 1)


def test_a_graph_file_can_be_locked(tmp_path, start):
    with tf.Graph().as_default() as graph:
        tf.multiply(tf.compat.v1.placeholder(tf.float32, [None, 3], "x"), 5.0)
    (tmp_path / "m.pb").write_bytes(graph.as_graph_def().SerializeToString())
    lock(tmp_path, "m.pb")
    assert start(tmp_path / "m.pb", f"--locked={tmp_path}/tfuse.lock").factor() == 5


def test_a_digest_in_the_spec_chooses_the_version(tmp_path, start_registry):
    server, first = start_registry(), integrity(tmp_path / "root/m/1")
    server.create("m", digest=first)
    newest, chosen = server.settled("m")["versions"]
    assert ("but the spec has" in newest["error"], chosen["digest"], server.factor()) == (True, first, 1)
    server.patch("m", spec={"digest": "sha512-" + "A" * 86 + "=="})
    assert (server.settled("m")["conditions"][0]["reason"], server.factor()) == ("SpecNotMet", 1)
    server.patch("m", spec={"digest": None})
    assert (server.settled("m")["conditions"][0]["status"], server.factor()) == ("True", 2)

    assert "pipe `kubectl get models" in lock(tmp_path, "--registry=registry")
    server.process.kill()
    server.process.wait()
    assert lock(tmp_path, "--registry=registry", "--model_root=root")["models"]["m"]["1"]["integrity"] == first
