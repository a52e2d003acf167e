"""Compares the error of tfuse's int8 with that of TensorFlow's converter, on trained models.

It takes the example model, and each of the corpus's public models that has float inputs and that the converter
quantises. All calibrate on the same inputs, and are measured on others against TensorFlow's float answers.
"""

import argparse
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from statistics import geometric_mean
from typing import Any

os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"

import numpy as np
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter

import tfuse
from cache import Arrays
from check import rms
from tfuse._native import flatten

EXAMPLE = Path(__file__).resolve().parents[1] / "examples/digits"
SAMPLES = 48  # for calibrating, and as many again for measuring
COLUMNS = ["TensorFlow's converter", "tfuse quantize", "tfuse convert"]
Run = Callable[[Arrays], Arrays]


@dataclass
class Subject:
    name: str
    model: Path
    rows: list[Arrays]
    spec: dict[str, Any] = field(default_factory=dict)
    labels: np.ndarray | None = None


def like(array: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Shifted by up to a tenth, scaled by up to a fifth, with noise of a tenth of its spread, within its own range."""
    for axis, size in enumerate(array.shape):
        array = np.roll(array, rng.integers(-(size // 10), size // 10 + 1), axis)
    varied = array * rng.uniform(0.8, 1.2) + 0.1 * array.std() * rng.standard_normal(array.shape)
    return np.asarray(np.clip(varied, array.min(), array.max()), array.dtype)


def subjects(corpus: Path) -> Iterator[Subject]:
    data = np.load(EXAMPLE / "test_set.npz")
    yield Subject("digits", EXAMPLE / "model", [{"image": it[None]} for it in data["image"]], labels=data["label"])
    sys.path.insert(0, str(corpus))
    for case in import_module("cases").find(corpus / "public"):
        given = [inputs for inputs, answers in case.runs() if answers]
        first, rng = given[0], np.random.default_rng(0)
        if {"MatMul", "Conv2D"} & set(case.spec["ops"]) and all(it.dtype == "float32" for it in first.values()):
            alike = [inputs for inputs in given if all(inputs[name].shape == first[name].shape for name in first)]
            rows = [{name: like(it, rng) for name, it in alike[at % len(alike)].items()} for at in range(2 * SAMPLES)]
            yield Subject(case.folder.name, case.model, rows, case.spec)


def in_litert(content: bytes) -> Run:
    runner = Interpreter(model_content=content).get_signature_runner()
    return lambda inputs: runner(**inputs)


def answers(subject: Subject, folder: Path, ranges: str) -> list[list[Arrays]]:
    """TensorFlow's float answers on the rows that do not calibrate, and then those for each column."""
    frozen, spec = folder / "frozen", subject.spec
    feed = list(subject.rows[0]) if "fetch" in spec else []
    flatten(subject.model, frozen, spec.get("signature"), spec.get("tags"), feed, spec.get("fetch", []))
    keys = {name: key for key, it in tfuse.load(frozen).inputs.items() for name in (key, it.tensor_name)}
    rows = [{keys[name]: it for name, it in row.items()} for row in subject.rows]
    calibration, trial = rows[:SAMPLES], rows[SAMPLES:]

    owner = tf.saved_model.load(str(frozen))
    original = tf.function(lambda inputs: owner.signatures["serving_default"](**inputs))
    shapes = {name: tf.TensorSpec(it.shape, "float32", name) for name, it in rows[0].items()}
    converter = tf.lite.TFLiteConverter.from_concrete_functions([original.get_concrete_function(shapes)], owner)
    converter.optimizations, converter.representative_dataset = [tf.lite.Optimize.DEFAULT], lambda: calibration
    runs = [original, in_litert(converter.convert())]

    report = tfuse.quantize(frozen, folder / "int8", calibrate=calibration, ranges=ranges)
    if all(layer["input"] != "int8" for layer in report["layers"]):
        raise ValueError("its layers are too small for tfuse to quantise")
    runs.append(tfuse.load(folder / "int8").run)
    tfuse.convert(frozen, folder / "int8.tflite", calibrate=calibration, ranges=ranges)
    runs.append(in_litert((folder / "int8.tflite").read_bytes()))
    return [[{name: np.array(it) for name, it in run(row).items()} for row in trial] for run in runs]


def error(got: list[Arrays], wanted: list[Arrays]) -> float:
    """The root mean square of the difference over that of the answers, for the worst float output."""

    def joined(rows: list[Arrays], name: str) -> np.ndarray:
        return np.concatenate([row[name].ravel() for row in rows])

    names = [name for name, it in wanted[0].items() if it.dtype == "float32"]
    return max(rms(joined(got, name) - joined(wanted, name)) / rms(joined(wanted, name)) for name in names)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--models", nargs="+", metavar="NAME", help="default: all")
    parser.add_argument("--ranges", default="least-error", help="tfuse's method")
    args, table = parser.parse_args(), []
    print(f"| model | {' | '.join(COLUMNS)} |\n|:--{'|--:' * len(COLUMNS)}|")
    for subject in (it for it in subjects(args.corpus) if it.name in (args.models or [it.name])):
        try:
            with tempfile.TemporaryDirectory() as folder:
                wanted, *others = answers(subject, Path(folder), args.ranges)
            table.append([error(got, wanted) for got in others])
        except Exception as refusal:
            print(f"{subject.name} is left out: {type(refusal).__name__}: {str(refusal)[:200]}", file=sys.stderr)
            continue
        print(f"| {subject.name} | {' | '.join(f'{it:.2%}' for it in table[-1])} |", flush=True)
        if subject.labels is not None:
            guesses = ([it.argmax() for row in got for it in row.values()] for got in (wanted, *others))
            first, *rest = (f"{np.mean(it == subject.labels[SAMPLES:]):.2%}" for it in guesses)
            print(f"| its accuracy, from {first} | {' | '.join(rest)} |")
    means = (f"{geometric_mean(column):.2%}" for column in zip(*table, strict=True))
    print(f"| geometric mean of {len(table)} | {' | '.join(means)} |")


if __name__ == "__main__":
    main()
