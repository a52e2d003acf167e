#!/usr/bin/env python3
"""Times tfuse side by side with every other way to run a SavedModel on this CPU."""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path

import convert
import report
import telemetry
from cache import Entry
from engines import ENGINES, FLOAT_RACE, INT8_RACE
from race import race

HERE = Path(__file__).resolve().parent


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--models", nargs="+", default=[], metavar="NAME", help="default: all")
    add("--model-file", type=Path, default=HERE / "models.py", metavar="PATH", help="another set of models")
    add("--engines", nargs="+", default=list(ENGINES), choices=list(ENGINES), help="default: all")
    add("--threads", nargs="+", type=int, default=[1, 2], metavar="N", help="default: 1 2")
    add("--seconds", type=float, default=15, help="timing budget for each row of the table (default: 15)")
    add("--cold", action="store_true", help="time process start to first answer, and peak memory")
    add("--int8", action="store_true", help="race tfuse's int8 against its float32 and LiteRT's int8")
    add("--json", type=Path, metavar="FILE", help="also write every measurement and failure here")
    add("--geomean-at-least", type=float, metavar="X", help="exit 1 unless the mean speed-up is X or more")
    add("--each-at-least", type=float, metavar="Y", help="exit 1 unless every speed-up is Y or more")
    args = parser.parse_args()
    cores = len(os.sched_getaffinity(0))
    if not all(1 <= threads <= cores for threads in args.threads):
        parser.error(f"--threads must be between 1 and {cores}, the number of cores available")
    return args


def built(model_file: Path, names: list[str]) -> list[Entry]:
    command: list[str | Path] = [sys.executable, HERE / "build.py", "--model-file", model_file, *names]
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True)
    if done.returncode:
        sys.exit(2)
    return [Entry(Path(folder)) for folder in done.stdout.splitlines()]


def main() -> int:
    args = arguments()
    telemetry.switch_off()
    os.environ.update(CUDA_VISIBLE_DEVICES="-1", TF_CPP_MIN_LOG_LEVEL="3")
    entries = built(args.model_file, args.models)
    entrants = INT8_RACE if args.int8 else FLOAT_RACE
    engines = [name for name in entrants if name in args.engines]
    kinds = {setup.conversion for name in engines for setup in ENGINES[name].values()}
    for entry in entries:
        convert.prepare(entry, [kind for kind in convert.KINDS if kind in kinds])

    print(report.header(engines, args.cold), flush=True)
    rows = []
    for threads in args.threads:
        for entry in entries:
            rows.append(race(entry, engines, entrants[-1], threads, args.seconds, args.cold))
            print(report.line(rows[-1], args.cold), flush=True)
            if args.json:
                args.json.write_text(json.dumps(report.as_json(rows, args.cold), indent=1))

    gated = args.geomean_at_least is not None or args.each_at_least is not None
    problems = report.shortfalls(rows, args.geomean_at_least or 0, args.each_at_least or 0) if gated else []
    for problem in problems:
        print(f"FAIL {problem}", file=sys.stderr)
    print(f"\n{report.summary(rows)}")
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
