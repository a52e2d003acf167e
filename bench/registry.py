#!/usr/bin/env python3
"""Fills a registry with copies of the example model, and times loading and listing them, then and after a restart."""

import argparse
import http.client
import json
import re
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from serving import free_port, listening

ROOT = Path(__file__).parents[1]
MODELS = "/apis/tfuse.dev/v1/models"
TABLE = "application/json;as=Table;v=v1;g=meta.k8s.io"


def call(port: int, method: str, path: str, body: object = None, accept: str = "application/json") -> bytes:
    connection = http.client.HTTPConnection("127.0.0.1", port)
    headers = {"Content-Type": "application/json", "Accept": accept}
    connection.request(method, path, None if body is None else json.dumps(body), headers)
    response = connection.getresponse()
    content = response.read()
    assert response.status < 300, content
    return content


@contextmanager
def registry(binary: Path, folder: Path) -> Iterator[tuple[int, int]]:
    """Gives the process's id and its admin port, once that is open."""
    port = free_port()
    ports = ["--host=127.0.0.1", "--port=0", "--rest_api_port=0", f"--grpc_socket_path={folder}/grpc"]
    flags = [f"--registry={folder}/registry", f"--model_root={folder}", f"--admin_port={port}", *ports]
    with listening([str(binary), "serve", *flags], port) as pid:
        yield pid, port


def report(what: str, pid: int, port: int, started: float) -> None:
    while json.loads(call(port, "GET", f"{MODELS}?limit=1&fieldSelector=status.phase!%3DReady"))["items"]:
        time.sleep(0.05)
    seconds, status = time.perf_counter() - started, Path(f"/proc/{pid}/status").read_text()
    peak = int(re.findall(r"VmHWM:\s+(\d+)", status)[0]) * 1024
    print(f"{what}: all are ready after {seconds:.1f} s, in at most {peak / 1e6:.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--binary", type=Path, default=ROOT / "target/release/tfuse")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for number in range(args.count):
            shutil.copytree(ROOT / "examples/digits/model", folder / f"m{number}/1")
        with registry(args.binary, folder) as (pid, port):
            started = time.perf_counter()
            for number in range(args.count):
                metadata = {"name": f"m{number}", "labels": {"kind": "digits", "team": f"t{number % 10}"}}
                spec = {"basePath": f"m{number}"}
                call(
                    port,
                    "POST",
                    MODELS,
                    {"apiVersion": "tfuse.dev/v1", "kind": "Model", "metadata": metadata, "spec": spec},
                )
            report("created one by one", pid, port, started)
        started = time.perf_counter()
        with registry(args.binary, folder) as (pid, port):
            report("restarted", pid, port, started)
            for selector, accept in ("team=t3", "*/*"), ("kind=digits", "*/*"), ("kind=digits", TABLE):
                times = []
                for _ in range(50):
                    started = time.perf_counter()
                    call(port, "GET", f"{MODELS}?labelSelector={selector}", accept=accept)
                    times.append(1e3 * (time.perf_counter() - started))
                form = "a table" if accept == TABLE else "JSON"
                print(f"listing {selector} as {form}: median {median(times):.1f} ms, slowest {max(times):.1f} ms")


if __name__ == "__main__":
    main()
