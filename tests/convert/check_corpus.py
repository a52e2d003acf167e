"""Converts a corpus's cases with builtin ops only, and holds LiteRT's answers to TensorFlow's.

A case may be refused. It fails the check if LiteRT then gives other answers, or none.
"""

import argparse
import multiprocessing
import os
import re
import sys
import tempfile
from collections import Counter
from importlib import import_module
from pathlib import Path

import numpy as np
from litert import RESOLVERS, Runtime, run_converter

SECONDS_FOR_A_CASE = 120


def flags_of(case):
    spec = case.spec
    flags = ["--tags", ",".join(spec["tags"])] if "tags" in spec else []
    if "fetch" in spec:
        feeds = [f"--feed={name}" for name in spec["runs"][0]["inputs"]]
        return [*flags, *feeds, *(f"--fetch={name}" for name in spec["fetch"])]
    return [*flags, "--signature", spec["signature"]] if "signature" in spec else flags


def is_ordinary(*groups):
    """LiteRT's kernels promise nothing for NaN, infinities and empty tensors."""
    arrays = [array for group in groups for array in group.values()]
    return all(array.size and (array.dtype.kind not in "fc" or np.isfinite(array).all()) for array in arrays)


def disagreement(cases, case, path, skips_edges):
    for kernels, resolver in RESOLVERS.items():
        runtime = Runtime(path, resolver)
        key = next(iter(runtime.interpreter.get_signature_list()), None)
        key = "serving_default" if "serving_default" in runtime.interpreter.get_signature_list() else key
        for number, (inputs, expected) in enumerate(case.runs()):
            if expected is None or (skips_edges and not is_ordinary(inputs, expected)):
                continue
            try:
                outputs = runtime(inputs, key)
            except (RuntimeError, ValueError) as error:
                return "fails", f"run {number}, {kernels}: {error}"
            for name, want in expected.items():
                if problem := cases.mismatch(outputs[name], want, case.spec.get("tolerance")):
                    return "wrong", f"run {number}, {kernels}, '{name}': {problem}"
    return "agrees", ""


def judge_apart(*arguments):
    """LiteRT may crash, and it logs to the process's standard error."""

    def work():
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        sender.send(disagreement(*arguments))

    receiver, sender = multiprocessing.Pipe(duplex=False)
    process = multiprocessing.get_context("fork").Process(target=work)
    process.start()
    sender.close()
    try:
        return receiver.recv() if receiver.poll(SECONDS_FOR_A_CASE) else ("fails", "it hangs")
    except EOFError:
        return "fails", "it crashes"
    finally:
        process.kill()
        process.join()


def verdict_on(cases, case, path, skips_edges):
    flags = flags_of(case)
    done = run_converter(case.model, "-o", path, *flags)
    if "--signature would choose" in done.stderr and "'serving_default'" in done.stderr.splitlines()[-1]:
        done = run_converter(case.model, "-o", path, *flags, "--signature", "serving_default")
    if done.returncode:
        return "refused" if done.returncode == 1 else "fails", done.stderr
    return judge_apart(cases, case, path, skips_edges)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("-k", default="^(public|exports)/", help="a regular expression for the cases' names")
    parser.add_argument("--at-least", type=int, default=0, help="how many must agree")
    parser.add_argument("--skip-edges", action="store_true", help="pass over runs with NaN, infinities or no elements")
    parser.add_argument("--verbose", action="store_true", help="say why each case was refused")
    arguments = parser.parse_args()
    sys.path.insert(0, str(arguments.corpus))
    cases, counts = import_module("cases"), Counter()
    with tempfile.TemporaryDirectory() as folder:
        for case in cases.find(arguments.corpus):
            if re.search(arguments.k, case.name):
                verdict, reason = verdict_on(cases, case, Path(folder, "model.tflite"), arguments.skip_edges)
                counts[verdict] += 1
                if verdict in ("wrong", "fails") or (verdict == "refused" and arguments.verbose):
                    print(f"{verdict} {case.name}: {' '.join(reason.split())}", flush=True)
    print(", ".join(f"{counts[verdict]} {verdict}" for verdict in ("agrees", "refused", "wrong", "fails")))
    sys.exit(bool(counts["wrong"] or counts["fails"] or counts["agrees"] < arguments.at_least))


if __name__ == "__main__":
    main()
