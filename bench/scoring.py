#!/usr/bin/env python3
"""Times `tfuse score` on generated CSV rows beside TensorFlow with tf.data, and then on ten times as many rows."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

HERE = Path(__file__).parent
WORDS = ["paris", "lima", "oslo", "東京", "atlantis", "web", "ios", "android"]
BATCH_SIZES = [1024, 4096, 16384, 65536]


def generate(inputs: dict[str, str], rows: int) -> list[str]:
    rng = np.random.default_rng(0)

    def column(dtype: str) -> list[str]:
        if dtype == "string":
            return list(rng.choice(WORDS, rows))
        return list(map(str, rng.uniform(0, 100, rows).round(2) if "float" in dtype else rng.integers(0, 5, rows)))

    return [",".join(cells) + "\n" for cells in zip(*map(column, inputs.values()), strict=True)]


def timed(command: list[str]) -> tuple[float, float, str]:
    """Seconds, peak MiB and standard output. A small parent, since a child's peak starts at its parent's."""
    start = time.perf_counter()
    done = subprocess.run(["/usr/bin/time", "-f", "%M", *command], capture_output=True, text=True, check=True)
    return time.perf_counter() - start, int(done.stderr.split()[-1]) / 1024, done.stdout


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a SavedModel whose inputs each take one value for each row")
    parser.add_argument("--binary", default=shutil.which("tfuse") or str(HERE.parent / "target/release/tfuse"))
    parser.add_argument("--rows", type=int, default=1_000_000)
    args = parser.parse_args()
    os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"

    shown = json.loads(timed([args.binary, "show", args.model, "--signature=serving_default", "--json"])[2])
    inputs = {entry["name"]: entry["dtype"] for entry in shown["graphs"][0]["signatures"][0]["inputs"]}
    header, body = ",".join(inputs) + "\n", "".join(generate(inputs, args.rows))
    with tempfile.TemporaryDirectory() as folder:
        for name, copies in [("small", 1), ("large", 10)]:
            with Path(folder, f"{name}.csv").open("w") as file:
                file.writelines([header, *[body] * copies])
        os.sync()

        def ours(name: str) -> tuple[float, float, str]:
            command = [args.binary, "score", args.model, f"{folder}/{name}.csv", "--output", f"{folder}/{name}-out.csv"]
            return sorted(timed(command) for _ in range(3))[1]

        script = [sys.executable, str(HERE / "plain_scorer.py"), args.model, f"{folder}/small.csv", f"{folder}/tf.csv"]
        theirs = {size: timed([*script, str(size)]) for size in BATCH_SIZES}
        small, large = ours("small"), ours("large")
    for size, (seconds, memory, loop) in theirs.items():
        print(f"TensorFlow, batches of {size}: {seconds:.2f} s, {float(loop):.2f} s once loaded, {memory:.0f} MiB")
    best, best_loop = min(run[0] for run in theirs.values()), min(float(run[2]) for run in theirs.values())
    print(f"tfuse: {small[0]:.2f} s, {small[1]:.0f} MiB", end="; ")
    print(f"{best / small[0]:.1f} times as fast, {best_loop / small[0]:.1f} times TensorFlow once loaded")
    print(f"ten times the rows: {large[0] / small[0]:.1f} times as long, {large[1] / small[1]:.2f} times the memory")


if __name__ == "__main__":
    main()
