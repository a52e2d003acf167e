"""A server with a registry, and its clients: plain HTTP, and kubectl."""

import http.client
import json
import os
import subprocess

from served import ENVIRONMENT, Server, free_ports, wait_for

MODELS = "/apis/tfuse.dev/v1/models"
MERGE = "application/merge-patch+json"


def resource(name, labels=None, **spec):
    metadata = {"name": name, "labels": labels}
    return {"apiVersion": "tfuse.dev/v1", "kind": "Model", "metadata": metadata, "spec": {"basePath": "m"} | spec}


class Registry(Server):
    """Keeps its registry in `folder/registry`, and has `folder/root` as its root."""

    def __init__(self, folder, *flags, **options):
        self.folder, self.admin_port = folder, free_ports(1)[0]
        (folder / "root").mkdir(exist_ok=True)
        own = [f"--registry={folder}/registry", f"--model_root={folder}/root", f"--admin_port={self.admin_port}"]
        super().__init__(folder, *own, *flags, **options)

    def request(self, method, path, body=None, kind="application/json", headers=None):
        """The response, which is yet to be read."""
        connection = http.client.HTTPConnection("127.0.0.1", self.admin_port, timeout=60)
        text = body if body is None or isinstance(body, str) else json.dumps(body)
        connection.request(method, path, text, {"Content-Type": kind, "Connection": "close"} | (headers or {}))
        return connection.getresponse()

    def admin(self, method, path="", *arguments, **options):
        with self.request(method, MODELS + path, *arguments, **options) as response:
            return response.status, json.load(response)

    def create(self, *arguments, **spec):
        status, reply = self.admin("POST", "", resource(*arguments, **spec))
        assert status == 201, reply
        return reply

    def patch(self, name, **parts):
        status, reply = self.admin("PATCH", f"/{name}", parts, MERGE)
        assert status == 200, reply
        return reply

    def settled(self, name, phase=None):
        """The status, once it has caught up with the spec."""

        def status():
            model = self.admin("GET", f"/{name}")[1]
            is_current = model["status"]["observedGeneration"] == model["metadata"]["generation"]
            states = {version["state"] for version in model["status"].get("versions", [])}
            is_still = not states & {"Loading", "Unloading"} and phase in (None, model["status"]["phase"])
            return is_current and is_still and model["status"]

        return wait_for(status)

    def watch(self, query=""):
        with self.request("GET", f"{MODELS}?watch=true&{query}") as response:
            assert response.status == 200
            yield from map(json.loads, response)

    def start_kubectl(self, *arguments):
        """Its home is the test's folder, so that it knows of no other cluster."""
        command = [os.environ.get("KUBECTL", "kubectl"), f"--server=http://127.0.0.1:{self.admin_port}", *arguments]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        return subprocess.Popen(command, text=True, env=ENVIRONMENT | {"HOME": str(self.folder)}, **pipes)

    def kubectl(self, *arguments, given=None, fails=False):
        process = self.start_kubectl(*arguments)
        output, errors = process.communicate(json.dumps(given) if isinstance(given, dict) else given, timeout=60)
        assert bool(process.returncode) == fails, errors
        return errors if fails else output
