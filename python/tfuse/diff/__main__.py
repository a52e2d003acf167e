"""Runs a model in TensorFlow and in tfuse, and names the first node at which they part."""

import argparse
import functools
import sys
import tempfile
from pathlib import Path

import tfuse
from tfuse._native import flatten
from tfuse.diff import _inputs, _oracle
from tfuse.diff._inputs import Arrays
from tfuse.diff._search import Node, difference, first_to_part, inputs_of

EPILOG = """The exit status is 0 if they agree, 1 if they part, and 2 if they cannot be compared.

example:
  python -m tfuse.diff examples/digits/model --input examples/digits/seven.json"""


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "python -m tfuse.diff", description=__doc__, epilog=EPILOG, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("model", metavar="MODEL", help="a SavedModel's folder, a folder of numbered versions, or a GraphDef")
    add("--input", action="append", default=[], metavar="NAME=VALUE|FILE", help="JSON, or a .json, .npy or .npz file")
    add("--signature", metavar="KEY", help="default: serving_default, or the only one")
    add("--tags", type=lambda tags: tags.replace(",", " ").split(), metavar="A,B", help="default: serve")
    add("--fetch", action="append", metavar="TENSOR", help="an output; the names of --input are then tensors to feed")
    add("--batch-size", type=int, default=2, metavar="N", help="of generated inputs (default: 2)")
    add("--seed", type=int, default=0, metavar="N", help="of generated inputs (default: 0)")
    add("--tolerance", type=float, metavar="T", help="as for tfuse verify (default: 1e-4 for float32)")
    options = parser.parse_args()
    if not min(options.batch_size, options.seed, options.tolerance or 0) >= 0:
        parser.error("--batch-size, --seed and --tolerance cannot be negative")
    return options


def say(text: str) -> None:
    """A model's names must not command the terminal."""
    print("".join(character if character.isprintable() else ascii(character)[1:-1] for character in text))


def faults(model: tfuse.Model, inputs: Arrays, wanted: Arrays, tolerance: float | None) -> dict[str, str]:
    """What is wrong with each output, by its tensor's name."""
    tensors = {name: info.tensor_name for name, info in model.outputs.items()}
    try:
        got = model.run(inputs)
    except tfuse.Error as error:
        return dict.fromkeys(tensors.values(), f"tfuse fails: {error}")
    found = {tensor: difference(got[name], wanted[tensor], tolerance) for name, tensor in tensors.items()}
    return {tensor: fault for tensor, fault in found.items() if fault}


def locate(options: argparse.Namespace, model: tfuse.Model, inputs: Arrays, wanted: Arrays, flat: Path) -> None:
    """Works on a frozen copy, in which the nodes inside calls can be fetched."""
    fed = list(inputs) if options.fetch else []
    probes = flatten(model._path, flat, options.signature, options.tags, fed, options.fetch or [])
    nodes = [Node(*probe) for probe in probes]
    positions = {node.name: position for position, node in enumerate(nodes)}
    declared = model.inputs | tfuse.load(flat).inputs
    feeds = {declared[name].tensor_name: value for name, value in inputs.items()}
    feeds = {tensor: value for tensor, value in feeds.items() if tensor.partition(":")[0] in positions}
    values = _oracle.run(flat, options.tags, feeds, [tensor for node in nodes for tensor in node.tensors])
    outputs = {tensor: positions[tensor.partition(":")[0]] for tensor in wanted}
    if any(
        difference(values.get(it, values.get(f"{it}:0", wanted[it])), wanted[it], options.tolerance) for it in wanted
    ):
        say("TensorFlow itself answers otherwise with the weights that tfuse read: they differ, or the model is random")

    @functools.cache
    def faults_of(position: int) -> dict[str, str]:
        return faults(
            tfuse.load(flat, feed=list(feeds), fetch=nodes[position].tensors), feeds, values, options.tolerance
        )

    start = next((position for position in sorted(outputs.values()) if faults_of(position)), None)
    if start is None:
        return say("no node differs when it is fetched alone from a frozen copy")
    culprit = first_to_part(nodes, start, lambda position: bool(faults_of(position)))
    say(f"first node at which they part: '{nodes[culprit].name}' ({nodes[culprit].op})")
    for tensor, fault in faults_of(culprit).items():
        say(f"  {tensor}: {fault}")
    for position in sorted(inputs_of(nodes, culprit)):
        say(f"  agrees: its input '{nodes[position].name}' ({nodes[position].op})")


def compare(options: argparse.Namespace) -> int:
    given = {name: value for argument in options.input for name, value in _inputs.read(argument).items()}
    feed = [name for name in given if name] if options.fetch else []
    choices = {"signature": options.signature, "tags": options.tags, "fetch": options.fetch, "feed": feed or None}
    model = tfuse.load(options.model, **choices)
    inputs = _inputs.complete(given, model.inputs, options.batch_size, options.seed)
    feeds = {model.inputs[name].tensor_name: value for name, value in inputs.items()}
    wanted = _oracle.run(model._path, options.tags, feeds, [info.tensor_name for info in model.outputs.values()])
    found = faults(model, inputs, wanted, options.tolerance)
    for name, info in model.outputs.items():
        say(f"output '{name}': {found.get(info.tensor_name, 'agrees')}")
    if found:
        with tempfile.TemporaryDirectory() as folder:
            locate(options, model, inputs, wanted, Path(folder, "flat"))
    return int(bool(found))


def main() -> int:
    try:
        return compare(arguments())
    except tfuse.Error as error:
        print(f"error: {error}", file=sys.stderr)
        return 2


if __name__ == "__main__":
    sys.exit(main())
