"""Real kubectl, against the test's own server."""

import os

import pytest
import yaml
from registries import resource
from served import wait_for

pytestmark = pytest.mark.skipif(not os.environ.get("TFUSE_TEST_FULL"), reason="needs kubectl")


def cells(table):
    return [line.split()[:3] for line in table.splitlines()]


def test_predictions_follow_apply_label_and_delete(start_registry):
    server = start_registry()
    kubectl = server.kubectl

    def apply(manifest):
        said = kubectl("apply", "-f", "-", given=manifest)
        server.settled(manifest["metadata"]["name"])
        return said.split()[-1]

    assert apply(resource("ranker", {"team": "search"})) == "created"
    kubectl("wait", "--for=condition=Ready", "model/ranker")
    assert server.factor("ranker") == 2
    assert apply(resource("ranker", {"team": "search"})) == "unchanged"
    pinned = {"versionPolicy": {"specific": {"versions": [1]}}, "versionLabels": {"stable": 1}}
    assert apply(resource("ranker", {"team": "search"}, **pinned)) == "configured"
    assert server.factor("ranker") == server.factor("ranker/labels/stable") == 1
    assert apply(resource("ranker", {"team": "search"}, versionPolicy={"all": {}})) == "configured"
    apply(resource("lost", basePath="nowhere"))

    header, ranker, lost = ["NAME", "PHASE", "VERSIONS"], ["ranker", "Ready", "2,1"], ["lost", "Failed", "<none>"]
    assert cells(kubectl("get", "models")) == [header, lost, ranker]
    assert cells(kubectl("get", "models", "--chunk-size=1", "-l", "team in (search, ads)")) == [header, ranker]
    assert cells(kubectl("get", "models", "--field-selector", "status.phase=Failed")) == [header, lost]
    kubectl("label", "model", "lost", "team=ads")
    assert kubectl("get", "models", "-l", "team=ads", "-o", "name") == "model.tfuse.dev/lost\n"
    version = yaml.safe_load(kubectl("get", "model", "ranker", "-o", "yaml"))["status"]["versions"][0]
    assert (version["version"], version["state"], version["digest"][:7]) == (2, "Available", "sha512-")

    # What kubectl saves can be applied again.
    kubectl("apply", "-f", "-", given=kubectl("get", "models", "-o", "yaml"))
    kubectl("delete", "model", "ranker")
    wait_for(lambda: server.post("/v1/models/ranker:predict", {"instances": [[1, 0, 0]]})[0] == 404)
    kubectl("delete", "models", "--all")
    assert server.get("/v1/models") == (200, {"models": []})


@pytest.mark.parametrize("choice", [["-l", "team"], ["a"]])
def test_watching_shows_each_change(start_registry, choice):
    server = start_registry()
    server.create("a", {"team": "one"})
    server.settled("a")
    with server.start_kubectl("get", "models", *choice, "-w", "--output-watch-events", "-L", "team") as watching:
        try:
            rows = (line.split() for line in watching.stdout)
            assert [next(rows)[0], next(rows)[:3]] == ["EVENT", ["ADDED", "a", "Ready"]]
            server.create("b")
            server.kubectl("label", "model", "a", "team=two", "--overwrite")
            assert (row := next(rows))[:2] + row[-1:] == ["MODIFIED", "a", "two"]
            server.kubectl("delete", "model", "a")
            assert next(rows)[:2] == ["DELETED", "a"]
        finally:
            watching.kill()


def test_refusals_reach_the_user(start_registry):
    server = start_registry()
    for spec, cause in [({"basePath": "/etc"}, "does not lie under --model_root"), ({"digets": "x"}, "`digets`")]:
        assert cause in server.kubectl("apply", "-f", "-", given=resource("m", **spec), fails=True)
    assert 'models.tfuse.dev "m" not found' in server.kubectl("get", "model", "m", fails=True)
    assert "Server Version" in server.kubectl("version")
