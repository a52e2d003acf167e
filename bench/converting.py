#!/usr/bin/env python3
"""Times `tfuse convert` beside TensorFlow's converter, and then both float32 files in LiteRT.

TensorFlow's converter gets a fixed batch, as it does in the race, and its time leaves out importing TensorFlow.
tfuse's is that of the whole process, and its file keeps the open batch.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from importlib import import_module
from itertools import cycle
from pathlib import Path
from statistics import median

from ai_edge_litert.interpreter import Interpreter

from cache import Arrays, Entry, root
from check import TOLERANCE, worst_error
from convert import to_tflite

ROUNDS = 9


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def loaded(path: Path, example: Arrays, threads: int) -> Callable[[Arrays], Arrays]:
    interpreter = Interpreter(str(path), num_threads=threads)
    signature = interpreter._get_full_signature_list()["serving_default"]
    for name, slot in signature["inputs"].items():
        interpreter.resize_tensor_input(slot, example[name].shape)
    interpreter.allocate_tensors()

    def run(inputs: Arrays) -> Arrays:
        for name, slot in signature["inputs"].items():
            interpreter.set_tensor(slot, inputs[name])
        interpreter.invoke()
        return {name: interpreter.get_tensor(slot) for name, slot in signature["outputs"].items()}

    return run


def latencies(entry: Entry, files: list[Path], threads: int, duration: float) -> list[float]:
    """The files take turns. Each figure is the median of its rounds' medians."""
    inputs, expected = zip(*entry.examples(), strict=True)
    runs = [loaded(path, inputs[0], threads) for path in files]
    if (error := worst_error([runs[-1](it) for it in inputs], expected)) > TOLERANCE:
        sys.exit(f"the answers of {entry.name} are off by {error:.1e}")

    def one_round(run: Callable[[Arrays], Arrays]) -> float:
        times: list[float] = []
        end, examples = time.perf_counter() + duration / ROUNDS, cycle(inputs)
        while len(times) < 3 or time.perf_counter() < end:
            times.append(seconds(partial(run, next(examples))))
        return median(times)

    rounds = [[one_round(run) for run in runs] for _ in range(ROUNDS)]
    return [median(column) for column in zip(*rounds, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", metavar="NAME", help="default: all that `python models.py` has built")
    parser.add_argument("--binary", type=Path, default=Path(__file__).parents[1] / "target/release/tfuse")
    parser.add_argument("--threads", type=int, default=1, help="LiteRT's")
    parser.add_argument("--seconds", type=float, default=1.0, help="for which each file runs")
    args = parser.parse_args()
    print("| model | TensorFlow converts, s | tfuse converts, s | share | its file runs, ms | ours runs, ms | ratio |")
    print(f"|:--{'|--:' * 6}|")
    for info in sorted((root() / import_module("models").SET).glob("*/info.json")):
        entry = Entry(info.parent)
        if entry.name not in (args.models or [entry.name]):
            continue
        with tempfile.TemporaryDirectory() as folder:
            theirs, ours = Path(folder, "theirs.tflite"), Path(folder, "ours.tflite")
            command = [args.binary, "convert", entry.saved_model, "-o", ours]
            try:
                quick = median(seconds(partial(subprocess.run, command, check=True)) for _ in range(3))
                slow = seconds(partial(to_tflite, entry, theirs))
            except Exception as refusal:
                print(f"{entry.name} is left out: {str(refusal)[:200]}", file=sys.stderr)
                continue
            before, after = (1e3 * it for it in latencies(entry, [theirs, ours], args.threads, args.seconds))
        cells = f"{slow:.2f} | {quick:.3f} | {quick / slow:.1%} | {before:.3g} | {after:.3g} | {after / before:.2f}"
        print(f"| {entry.name} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
