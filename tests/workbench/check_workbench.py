"""Puts a corpus's whole models through explain, opt, edit, quantize and split, with Chromium and TensorFlow as judges.

Usage: python tests/workbench/check_workbench.py CORPUS [PART_OF_A_NAME]...
"""

import collections
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from browser import VIEWS, chromium, opened, show
from tools import BINARY, Loaded, Parts, graph_of, weight_bytes

import tfuse

corpus = Path(sys.argv[1]).resolve()
sys.path.insert(0, str(corpus))
import cases  # noqa: E402

LEAST_EDITED = 20
PRODUCTS = "MatMul | BatchMatMul* | Conv2D | Conv3D | DepthwiseConv2dNative | Einsum"


class Refused(Exception):
    pass


def command(*arguments):
    done = subprocess.run([BINARY, *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode in (0, 1), done.stderr
    if done.returncode:
        raise Refused(done.stderr.strip())
    return done.stdout


class Subject:
    def __init__(self, case, folder):
        self.case, self.folder, self.tags = case, folder, case.spec.get("tags", ["serve"])
        self.runs = [run for run in case.runs() if run[1] is not None]
        self.key, self.fetch = case.spec.get("signature", "serving_default"), case.spec.get("fetch", [])
        self.graph = [case.model, *(["--tags", ",".join(self.tags)] if "tags" in case.spec else [])]
        self.outputs = [it for name in self.fetch for it in ("--fetch", name)] or ["--signature", self.key]
        self.choice = self.outputs + [it for name in self.runs[0][0] if self.fetch for it in ("--feed", name)]

    def check(self, call):
        for inputs, expected in self.runs:
            got = call(inputs)
            for name, wanted in expected.items():
                value = np.asarray(got[name], object if wanted.dtype == object else None)
                assert not (fault := cases.mismatch(value, wanted, self.case.spec.get("tolerance"))), fault

    def by_key(self, call, signature):
        """A frozen copy of a graph with no signature knows its tensors by keys."""
        if not self.fetch:
            return call
        inputs, outputs = ({it.name: key for key, it in side.items()} for side in (signature.inputs, signature.outputs))

        def keyed(values):
            got = call({inputs[name]: value for name, value in values.items() if name in inputs})
            return {name: got[outputs[name]] for name in self.fetch}

        return keyed

    def explain(self, context):
        inputs = {name: it.astype(bytes) if it.dtype == object else it for name, it in self.runs[0][0].items()}
        np.savez(self.folder / "inputs.npz", **inputs)
        is_exact = all(
            np.array_equal(it.astype(object), self.runs[0][0][name], False)
            for name, it in inputs.items()
            if it.dtype.kind == "S"
        )
        given = ["--input", self.folder / "inputs.npz"] if inputs and is_exact else []
        command("explain", *self.graph, *self.outputs, *given, "--seconds", 0, "-o", self.folder / "report.html")
        with opened(context, self.folder / "report.html") as page:
            page.locator(".unit").first.dispatch_event("click")
            for view in VIEWS:
                show(page, view)

    def reparse(self):
        for passes in (["--passes", "none"], []):
            command("opt", *self.graph, *self.outputs, *passes, "-o", self.folder / "a.ir")
            assert command("opt", self.folder / "a.ir", "--passes", "none") == (self.folder / "a.ir").read_text()

    def freeze(self):
        command("edit", *self.graph, *self.choice, "--freeze", "-o", self.folder / "frozen")
        frozen = Loaded(self.folder / "frozen", self.tags)
        self.frozen_key = "serving_default" if self.fetch else self.key
        self.signature = frozen.signatures[self.frozen_key]
        self.check(self.by_key(lambda inputs: frozen.call(inputs, self.frozen_key), self.signature))

    def quantize(self):
        """A last bit can tip an activation to the next code, so the two may differ by less than quantising costs."""
        keys = {it.name if self.fetch else key: key for key, it in self.signature.inputs.items()}
        calls = [{keys[name]: value for name, value in inputs.items() if name in keys} for inputs, _ in self.runs]
        choice = {"tags": self.tags, "signature": self.frozen_key}
        for name, data in [("weights", None), ("int8", calls)]:
            report = tfuse.quantize(self.folder / "frozen", self.folder / name, calibrate=data, **choice)
            ours, theirs = tfuse.load(self.folder / name, **choice), Loaded(self.folder / name, self.tags)
            errors = report["output_errors"] if data else {}
            for inputs in calls:
                got = ours.run(inputs)
                for output, wanted in theirs.call(inputs, self.frozen_key).items():
                    wanted = np.asarray(wanted, got[output].dtype)
                    if fault := cases.mismatch(got[output], wanted, self.case.spec.get("tolerance")):
                        distance = np.linalg.norm(got[output] - wanted) / np.linalg.norm(wanted)
                        assert distance < errors.get(output, 0), f"{name}: {fault}"

    def products(self):
        found = json.loads(command("find", self.folder / "frozen", "--tags", ",".join(self.tags), PRODUCTS, "--json"))
        names = [node["name"] for node in found if node["function"] is None and "while" not in node["name"]]
        if len(names) < 2:
            raise Refused("it has under two products")
        return names

    def extract(self):
        names = self.products()
        middle, fetches = names[(len(names) - 1) // 2], self.outputs if not self.fetch else []
        feeds = [it for name in self.runs[0][0] if self.fetch for it in ("--feed", name)]
        model = [self.folder / "frozen", "--tags", ",".join(self.tags), *fetches] if feeds else [*self.graph, *fetches]
        command("edit", *model, "--fetch", middle, "-o", self.folder / "front")
        command("edit", *model, "--feed", middle, "-o", self.folder / "back")
        parts = [Loaded(self.folder / name, self.tags) for name in ("front", "back")]
        assert any(node.name == middle and node.op == "Placeholder" for node in graph_of(self.folder / "back").node)

        def call(values):
            for part in parts:
                got = part.call({key: values[key] for key in part.signatures["serving_default"].inputs})
                values = values | got
            return got

        self.check(self.by_key(call, self.signature))

    def split(self):
        names = self.products()
        pattern = " | ".join(f'"{name}"' for name in names[: len(names) // 2])
        command("split", *self.graph, *self.choice, "--part", f"front={pattern}", "-o", self.folder / "parts")
        self.check(self.by_key(Parts(self.folder / "parts", self.tags).call, self.signature))
        if not all(weight_bytes(self.folder / "parts" / name) for name in ("front", "rest")):
            raise Refused("a part has no weights")


def runs_in_tfuse(case):
    options = {name: case.spec[name] for name in ("signature", "tags", "fetch") if name in case.spec}
    try:
        tfuse.load(case.model, **options, feed=list(next(case.runs())[0]) if "fetch" in options else None)
    except tfuse.Error:
        return False
    return True


def main():
    chosen = [case for suite in ("exports", "public") for case in cases.find(corpus / suite)]
    chosen = [
        case for case in chosen if any(part in case.name for part in sys.argv[2:] or [""]) and runs_in_tfuse(case)
    ]
    passed, failures = collections.Counter(), 0
    with chromium() as context:
        for case in chosen:
            with tempfile.TemporaryDirectory() as folder:
                subject = Subject(case, Path(folder))
                shown = {"explain": lambda it=subject: it.explain(context), "reparse": subject.reparse}
                edits = {name: getattr(subject, name) for name in ("freeze", "quantize", "extract", "split")}
                for name, step in (shown | edits).items():
                    try:
                        step()
                        passed[name] += 1
                    except Exception as error:
                        is_refusal = isinstance(error, Refused) and name in edits
                        failures += not is_refusal
                        print(f"{'skip' if is_refusal else 'FAIL'} {case.name}: {name}: {str(error)[:400]}", flush=True)
                        if name in edits:
                            break
    print(f"of {len(chosen)} models:", ", ".join(f"{name} {count}" for name, count in passed.items()))
    return failures > 0 or passed["split"] < (0 if sys.argv[2:] else LEAST_EDITED)


if __name__ == "__main__":
    sys.exit(main())
