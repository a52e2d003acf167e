#!/usr/bin/env python3
"""Times programs linked with compiled objects beside the library, which `tfuse bench` times from Rust.

The objects are first held to TensorFlow's answers. Each round starts one process of each, and a figure is the
best round's median, since a whole process can be slowed by its neighbours.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

import numpy as np

from cache import Arrays, Entry, root
from check import TOLERANCE, worst_error

ROUNDS = 31
ROOT = Path(__file__).parents[1]
Workload = tuple[str, Path, list[str], Arrays, Arrays]  # a name, the model, flags, inputs, and TensorFlow's outputs


def workloads(models: list[str], corpus: Path | None) -> Iterator[Workload]:
    for entry in (Entry(root() / import_module("models").SET / name) for name in models):
        yield entry.name, entry.saved_model, [], *entry.examples()[0]
    if corpus:
        sys.path.append(str(corpus))
        for case in (it for it in import_module("cases").find(corpus / "exports") if "/basic-" in it.name):
            inputs, expected = next(case.runs())
            yield case.name, case.model, [f"--fetch={name}" for name in case.spec.get("fetch", [])], inputs, expected


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="*", default=["lstm"], metavar="NAME", help="built by `python models.py`")
    parser.add_argument("--corpus", type=Path, help="also time its basic- cases")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=0.03, help="for each side of each round")
    parser.add_argument("--answers-only", action="store_true", help="as under an emulator")
    args = parser.parse_args()
    os.environ.setdefault("TFUSE_BINARY", str(ROOT / "target/release/tfuse"))
    os.environ.setdefault("TFUSE_RUNTIME", str(ROOT / "target/release/libtfuse_static.a"))
    sys.path.append(str(ROOT / "tests/embed"))
    compiled = import_module("compiled")

    print(f"| model | error | library, µs | object, µs | ratio |\n|:--{'|--:' * 4}|")
    for name, model, flags, inputs, expected in workloads(args.models, args.corpus):
        with tempfile.TemporaryDirectory() as folder:
            feeds = [f"--feed={name}" for name in inputs if flags]
            program = compiled.Program.of(model, Path(folder), *flags, *feeds)
            if (error := worst_error([program(inputs)], [expected])) > TOLERANCE:
                sys.exit(f"the answers of {name} are off by {error:.1e}")
            if args.answers_only:
                print(f"| {name} | {error:.0e} |")
                continue
            np.savez(Path(folder, "inputs.npz"), allow_pickle=False, **inputs)
            command = [compiled.BINARY, "bench", model, *flags, "--input", Path(folder, "inputs.npz")]
            rounds = []
            for _ in range(ROUNDS):
                report = subprocess.check_output([*command, f"--threads={args.threads}", f"--seconds={args.seconds}"])
                calls, milliseconds = re.findall(rb"(?:calls|p50) +([\d.]+)", report)
                program(inputs, args.threads, timed_calls=int(calls))
                rounds.append((1e3 * float(milliseconds), float(np.median(program.nanoseconds)) / 1e3))
        library, linked = (min(column) for column in zip(*rounds, strict=True))
        print(f"| {name} | {error:.0e} | {library:.1f} | {linked:.1f} | {linked / library:.2f} |", flush=True)


if __name__ == "__main__":
    main()
