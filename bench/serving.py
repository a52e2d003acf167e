#!/usr/bin/env python3
"""Measures `tfuse serve` under wrk, on loopback: its rate, version swaps, and latency while another model reloads."""

import argparse
import http.client
import json
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from cache import Entry
from compare import HERE, built

PREDICT, LIVE = "/v1/models/mlp:predict", "/v2/health/live"
CONNECTIONS = 32
REPORT = """
function done(summary, latency)
  local e = summary.errors
  print(summary.requests, summary.duration, e.connect + e.read + e.write + e.status + e.timeout, latency:percentile(99))
end
"""


@dataclass
class Load:
    requests: int = 0
    rate: float = 0
    failures: int = 0
    p99_us: int = 0


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


@contextmanager
def listening(command: list[str], port: int) -> Iterator[int]:
    """Runs a server, and gives its process id."""
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        try:
            while process.poll() is None:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.01)
            else:
                sys.exit(f"{command} did not start")
            yield process.pid
        finally:
            process.kill()


class Bench:
    def __init__(self, binary: str, folder: Path, seconds: float) -> None:
        self.folder, self.seconds, self.port = folder, seconds, free_port()
        self.models: dict[str, Entry] = {entry.name: entry for entry in built(HERE / "models.py", ["mlp", "resnet50"])}
        self.versions = dict.fromkeys(self.models, 0)
        [rows] = self.models["mlp"].examples()[0][0].values()
        self.body = json.dumps({"instances": rows.tolist()})
        configs = [
            f"config {{ name: '{name}' base_path: '{folder / name}' model_platform: 'tensorflow' }}"
            for name in self.models
        ]
        (folder / "config").write_text(f"model_config_list {{ {' '.join(configs)} }}")
        self.command = [binary, "serve", "--host=127.0.0.1", f"--port={free_port()}", f"--rest_api_port={self.port}"]
        for name in self.models:
            (folder / name).mkdir()
            self.publish(name)

    def publish(self, name: str) -> None:
        """A link, so that no copying competes with the server."""
        self.versions[name] += 1
        (self.folder / name / str(self.versions[name])).symlink_to(self.models[name].saved_model)

    def swap(self, name: str) -> None:
        self.publish(name)
        connection = http.client.HTTPConnection("127.0.0.1", self.port)
        while True:
            connection.request("GET", f"/v1/models/{name}/versions/{self.versions[name] - 1}")
            if json.load(connection.getresponse())["model_version_status"][0]["state"] == "END":
                return
            time.sleep(0.05)

    @contextmanager
    def load(self, port: int, path: str, connections: int = CONNECTIONS, pause_ms: int = 0) -> Iterator[Load]:
        """Runs wrk while the block does, and then fills in the result."""
        script = REPORT + (f"wrk.method = 'POST'\nwrk.body = '{self.body}'\n" if path == PREDICT else "")
        (self.folder / "wrk.lua").write_text(script + (f"function delay() return {pause_ms} end" if pause_ms else ""))
        command = [
            "wrk",
            "-t1",
            f"-c{connections}",
            "-d1h",
            "-s",
            str(self.folder / "wrk.lua"),
            f"http://127.0.0.1:{port}{path}",
        ]
        result = Load()
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as wrk:
            try:
                yield result
            finally:
                wrk.send_signal(signal.SIGINT)
            result.requests, micros, result.failures, result.p99_us = map(int, wrk.communicate()[0].split()[-4:])
        result.rate = result.requests / micros * 1e6

    def timed(self, port: int, path: str, connections: int = CONNECTIONS, pause_ms: int = 0) -> Load:
        with self.load(port, path, connections, pause_ms) as result:
            time.sleep(self.seconds)
        return result

    def rates(self) -> float:
        """Gives predict's peak rate."""
        rounds = [(self.timed(self.port, LIVE), self.timed(self.port, PREDICT)) for _ in range(3)]
        live, predict = (sorted(loads, key=lambda load: load.rate)[1] for loads in zip(*rounds, strict=True))
        port = free_port()
        with listening(
            [sys.executable, str(HERE / "plain_server.py"), str(self.models["mlp"].saved_model), str(port)], port
        ):
            plain = max((self.timed(port, PREDICT, count) for count in (1, 4, CONNECTIONS)), key=lambda load: load.rate)
        print(f"requests a second: liveness {live.rate:.0f}, predict {predict.rate:.0f}, plain {plain.rate:.0f}")
        print(f"  {predict.rate / live.rate:.2f} of liveness, {predict.rate / plain.rate:.1f} times plain", end=", ")
        print(f"{live.failures + predict.failures + plain.failures} failed")
        return predict.rate

    def swaps(self, pid: int, count: int) -> None:
        def resident_after_swap() -> float:
            self.swap("mlp")
            return int(Path(f"/proc/{pid}/status").read_text().split("VmRSS:")[1].split()[0]) / 1024

        with self.load(self.port, PREDICT) as result:
            first, *_, last = [resident_after_swap() for _ in range(count)]
        print(f"{count} swaps: {result.failures} of {result.requests} requests failed")
        print(f"  resident {first:.1f} MiB after the first, {last:.1f} after the last ({last / first - 1:+.1%})")

    def reloads(self, peak: float) -> None:
        """wrk cannot hold a rate, so its connections pause, and their number is fitted."""
        connections = max(1, round(CONNECTIONS * peak / 4 / self.timed(self.port, PREDICT, CONNECTIONS, 2).rate))
        for _ in range(3):
            quiet, reloads = self.timed(self.port, PREDICT, connections, 2), 0
            with self.load(self.port, PREDICT, connections, 2) as busy:
                end = time.monotonic() + self.seconds
                while time.monotonic() < end:
                    self.swap("resnet50")
                    reloads += 1
            print(f"p99 at {quiet.rate / peak:.2f} of the peak rate: {quiet.p99_us} us alone", end=", ")
            print(f"{busy.p99_us} us during {reloads} reloads", end=" ")
            print(f"({busy.p99_us / quiet.p99_us:.2f} times), {busy.failures} failed")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", default=shutil.which("tfuse") or str(HERE.parent / "target/release/tfuse"))
    parser.add_argument("--seconds", type=float, default=5, help="the length of each measurement")
    parser.add_argument("--swaps", type=int, default=100)
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(args.binary, Path(folder), args.seconds)
        # Alone, so that the larger model's memory hides no growth.
        with listening([*bench.command, "--model_name=mlp", f"--model_base_path={folder}/mlp"], bench.port) as pid:
            peak = bench.rates()
            bench.swaps(pid, args.swaps)
        with listening([*bench.command, f"--model_config_file={folder}/config"], bench.port):
            bench.reloads(peak)


if __name__ == "__main__":
    main()
