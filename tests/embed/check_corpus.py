"""Compiles a corpus's cases ahead of time, and holds the programs' answers to TensorFlow's.

A run whose shapes the header does not admit gets an object of its own, with its sizes given.
"""

import argparse
import re
import subprocess
import sys
import tempfile
from collections import Counter
from importlib import import_module
from pathlib import Path

from compiled import Failed, Program, Refused, compile_model


def flags_of(spec, inputs):
    lists = {"tags": [",".join(spec["tags"])] if "tags" in spec else [], "fetch": spec.get("fetch", [])}
    lists |= {
        "feed": inputs if "fetch" in spec else [],
        "signature": [spec["signature"]] if "signature" in spec else [],
    }
    return [f"--{flag}={value}" for flag, values in lists.items() for value in values]


def program_for(case, inputs, folder):
    flags = flags_of(case.spec, inputs)
    try:
        program = Program.of(case.model, folder, *flags)
    except Refused as refusal:
        if "--shape" not in str(refusal):
            raise
        program = None
    if program is None or program.sizes_for(inputs) is None:
        flags += [f"--shape={name}={','.join(map(str, array.shape))}" for name, array in inputs.items()]
        program = Program.of(case.model, folder, *flags)
    compile_model(case.model, folder / "again", *flags)
    assert (folder / "model.o").read_bytes() == (folder / "again/model.o").read_bytes(), "two objects differ"
    return program


def verdict_on(cases, case, folder):
    program = None
    for number, (inputs, expected) in enumerate(case.runs()):
        try:
            if program is None or program.sizes_for(inputs) is None:
                program = program_for(case, inputs, folder)
            if program.sizes_for(inputs) is None:
                raise Refused(f"run {number} does not give each input")
            outputs = program(inputs)
        except (Refused, Failed) as error:
            if expected is None:
                continue
            return "refused" if isinstance(error, Refused) else "fails", str(error)
        except (AssertionError, subprocess.SubprocessError) as error:
            return "fails", str(error)
        if expected is None:
            return "wrong", f"run {number} should fail"
        for name, want in expected.items():
            if problem := cases.mismatch(outputs[name], want, case.spec.get("tolerance")):
                return "wrong", f"run {number}, '{name}': {problem}"
    return "agrees", ""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("-k", default="^(public|exports)/", help="a regular expression for the cases' names")
    parser.add_argument("--at-least", type=int, default=0, help="how many must agree")
    arguments = parser.parse_args()
    sys.path.insert(0, str(arguments.corpus))
    cases, counts = import_module("cases"), Counter()
    for case in (it for it in cases.find(arguments.corpus) if re.search(arguments.k, it.name)):
        with tempfile.TemporaryDirectory() as folder:
            verdict, reason = verdict_on(cases, case, Path(folder))
        counts[verdict] += 1
        if verdict != "agrees":
            print(f"{verdict} {case.name}: {' '.join(reason.split())}", flush=True)
    print(dict(counts))
    sys.exit(bool(counts["wrong"] or counts["fails"] or counts["agrees"] < arguments.at_least))


if __name__ == "__main__":
    main()
