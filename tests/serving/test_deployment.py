"""The files in `deploy` agree with the server."""

import http.client
import json
import os
import shutil
import subprocess
import urllib.parse

import pytest
import yaml
from served import ENVIRONMENT, ROOT, free_ports, is_listening, publish, wait_for

DEPLOY = ROOT / "deploy"


def manifest(name):
    return yaml.safe_load((DEPLOY / "kubernetes" / name).read_text())


@pytest.mark.parametrize("name", ["deployment.yaml", "serving-runtime.yaml"])
def test_a_container_starts_with_its_arguments_and_passes_its_probes(start, scale, tmp_path, name):
    spec = manifest(name)["spec"]
    [container] = spec.get("containers") or spec["template"]["spec"]["containers"]
    base = publish(scale(1), tmp_path / "m", 1).parent
    server = start(*container["args"], "--model_name=m", f"--model_base_path={base}")
    assert [entry for entry in server.log() if entry["level"] != "INFO"] == []
    for probe in ["startupProbe", "livenessProbe", "readinessProbe"]:
        assert server.get(container[probe]["httpGet"]["path"])[0] == 200


@pytest.mark.skipif(not os.environ.get("TFUSE_TEST_FULL"), reason="needs Prometheus")
def test_prometheus_answers_every_query_of_the_dashboard(start, scale, tmp_path):
    base = publish(scale(1), tmp_path / "m", 1).parent
    (base / "2").mkdir()
    server, [port] = start("--model_name=m", f"--model_base_path={base}", "--enable_batching"), free_ports(1)
    target = {"targets": [f"127.0.0.1:{server.rest_port}"]}
    job = {"job_name": "tfuse", "metrics_path": "/monitoring/prometheus/metrics", "static_configs": [target]}
    (tmp_path / "prometheus.yml").write_text(
        yaml.dump({"global": {"scrape_interval": "250ms"}, "scrape_configs": [job]})
    )
    panels = json.loads((DEPLOY / "grafana-dashboard.json").read_text())["panels"]
    queries = [query["expr"] for panel in panels for query in panel["targets"]]

    def has_values(query):
        assert (server.factor(), server.post("/v1/models/m:predict", {"inputs": "bad"})[0]) == (1, 400)
        connection = http.client.HTTPConnection("127.0.0.1", port)
        text = query.replace("$__rate_interval", "1m").replace("$model", "m")
        connection.request("GET", "/api/v1/query?" + urllib.parse.urlencode({"query": text}))
        response = connection.getresponse()
        assert response.status in (200, 503), (query, response.read())
        results = json.load(response)["data"]["result"] if response.status == 200 else []
        return results and all(result["value"][1] != "NaN" for result in results)

    flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=data", f"--web.listen-address=127.0.0.1:{port}"]
    with subprocess.Popen([shutil.which("prometheus"), *flags], cwd=tmp_path, env=ENVIRONMENT) as prometheus:
        try:
            wait_for(lambda: is_listening("127.0.0.1", port))
            assert len([wait_for(lambda query=query: has_values(query), 60) for query in queries]) >= 7
        finally:
            prometheus.kill()
