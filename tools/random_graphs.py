"""Compares tfuse with TensorFlow on seeded random graphs.

    python tools/random_graphs.py --seconds 300
    python tools/random_graphs.py --first 1234 --count 1

A disagreement prints its seed, and the smallest part of the graph that was found to still show it.
"""

import argparse
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from random_ops import add_step
from random_scope import DTYPES, SYMBOLS, Scope, Sizes, Value, is_small, random_array, static_shape

import tfuse

RUNS = 3
SYMBOL_SIZES = (0, 1, 1, 2, 3, 4, 5, 7, 8, 9, 13, 17)
TOLERANCES = {4: 1e-4, 8: 1e-10}
"""By a float's bytes. An error counts against the element's own size plus the tensor's, or 1 if that is more."""

# Grappler would answer for some kernels.
CONFIG = tf.compat.v1.ConfigProto(inter_op_parallelism_threads=1, intra_op_parallelism_threads=1)
CONFIG.graph_options.rewrite_options.disable_meta_optimizer = True
CONFIG.graph_options.optimizer_options.opt_level = tf.compat.v1.OptimizerOptions.L0

Cuts = Mapping[int, list[Any]]
"""Steps whose results are fed instead, with an array for each run."""


@contextmanager
def control_flow_version(version: int) -> Iterator[None]:
    if version == 1:
        tf.compat.v1.disable_control_flow_v2()
    try:
        yield
    finally:
        tf.compat.v1.enable_control_flow_v2()


class RandomGraph:
    """A seed's graph, and its inputs for a few runs."""

    def __init__(self, seed: int, cuts: Cuts) -> None:
        self.rng = np.random.default_rng([seed, 1])
        self.symbols = [{name: int(self.rng.choice(SYMBOL_SIZES)) for name in SYMBOLS} for _ in range(RUNS)]
        self.feeds: dict[str, list[Any]] = {}
        self.steps: list[str] = []
        scope = Scope(np.random.default_rng(seed), self.new_input)
        with tf.Graph().as_default() as self.graph, control_flow_version(scope.between(1, 2)):
            while len(scope.values) < 3:
                sizes = tuple(scope.size() for _ in range(scope.pick([0, 1, 2, 2, 3, 3, 4, 4, 4])))
                if is_small(sizes):
                    scope.values.append(self.new_input(sizes, scope.pick(DTYPES)))
            for number in range(scope.between(5, 40)):
                value = add_step(scope)
                if number in cuts:
                    value = scope.values[-1] = value.moved(
                        self.fed(value.sizes, value.dtype, cuts[number]), value.sizes
                    )
                self.steps.append(value.tensor.name)
        # Fetching every step would leave nothing to fuse.
        unused = [name for name in self.steps if not self.graph.get_tensor_by_name(name).consumers()]
        self.outputs = list(dict.fromkeys([*unused, scope.pick(self.steps), self.steps[-1]]))

    def fed(self, sizes: Sizes, dtype: Any, arrays: list[Any]) -> Any:
        tensor = tf.compat.v1.placeholder(dtype, static_shape(sizes), "input")
        self.feeds[tensor.name] = arrays
        return tensor

    def new_input(self, sizes: Sizes, dtype: Any) -> Value:
        shapes = [[known[size] if isinstance(size, str) else size for size in sizes] for known in self.symbols]
        return Value(self.fed(sizes, dtype, [random_array(self.rng, shape, dtype) for shape in shapes]), sizes)

    def inputs(self, run: int) -> dict[str, Any]:
        return {name: arrays[run] for name, arrays in self.feeds.items()}

    def run_tensorflow(self, fetch: list[str]) -> list[list[Any] | None]:
        """Some kernels refuse empty tensors. Those runs give `None`."""
        answers: list[list[Any] | None] = []
        with tf.compat.v1.Session(graph=self.graph, config=CONFIG) as session:
            for run in range(RUNS):
                try:
                    answers.append(session.run(fetch, self.inputs(run)))
                except tf.errors.OpError:
                    answers.append(None)
        return answers

    def disagreement(self, fetch: list[str]) -> str | None:
        answers = self.run_tensorflow(fetch)
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "graph.pb")
            path.write_bytes(self.graph.as_graph_def().SerializeToString())
            try:
                model = tfuse.load(path, feed=list(self.feeds), fetch=fetch)
                for run, wanted in enumerate(answers):
                    outputs = model.run(self.inputs(run)) if wanted else {}
                    for name, want in zip(fetch, wanted or [], strict=False):
                        if fault := difference(np.asarray(outputs[name]), np.asarray(want)):
                            return f"{name} {fault}, with {self.symbols[run]}"
            except tfuse.Error as error:
                return f"tfuse refused: {error}"
        return None

    def listing(self, fetch: list[str]) -> str:
        needed, pending = set(), [self.graph.get_tensor_by_name(name).op for name in fetch]
        while pending:
            if (op := pending.pop()) not in needed:
                needed.add(op)
                pending += [tensor.op for tensor in op.inputs] + list(op.control_inputs)
        return "\n".join(self.describe(op) for op in self.graph.get_operations() if op in needed and op.type != "Const")

    def describe(self, op: Any) -> str:
        def operand(tensor: Any) -> str:
            if tensor.op.type != "Const":
                return str(tensor.name)
            value = np.asarray(tf.get_static_value(tensor))
            return str(value.tolist()) if value.size <= 8 else f"constant{list(value.shape)}"

        attrs = {
            name: attr for name, attr in sorted(op.node_def.attr.items()) if attr.i or attr.b or attr.s or attr.list.i
        }
        arguments = [*map(operand, op.inputs), *(f"{name}={op.get_attr(name)}" for name in attrs)]
        types = ", ".join(f"{tensor.dtype.name}{tensor.shape}" for tensor in op.outputs)
        fed = [array.shape for array in self.feeds.get(f"{op.name}:0", [])]
        return f"  {op.name} = {op.type}({', '.join(arguments)}): {types} {fed or ''}"


def difference(got: Any, want: Any) -> str | None:
    if (got.dtype, got.shape) != (want.dtype, want.shape):
        return f"is {got.dtype}{list(got.shape)}, not {want.dtype}{list(want.shape)}"
    agrees = got == want
    if want.dtype.kind == "f" and want.size:
        typical = max(1.0, float(np.sqrt(np.mean(np.square(want, dtype=np.float64)))))
        agrees = np.abs(got - want) <= TOLERANCES[want.itemsize] * (np.abs(want) + typical)
    if agrees.all():
        return None
    place = np.unravel_index(np.argmin(agrees), want.shape)
    return f"has {got[place]}, not {want[place]}, at {list(map(int, place))} of {list(want.shape)}"


def shrunk(seed: int) -> str:
    """Fetches as little as it can, and then feeds as many steps as it can, while the disagreement lasts."""
    graph = RandomGraph(seed, {})
    fetch = next(([name] for name in graph.steps if graph.disagreement([name])), graph.outputs)
    for name in list(fetch):
        rest = [other for other in fetch if other != name]
        fetch = rest if rest and graph.disagreement(rest) else fetch
    numbers, answers = [graph.steps.index(name) for name in fetch], graph.run_tensorflow(graph.steps)
    usable = [answer for answer in answers if answer]
    cuts: Cuts = {}
    for number in reversed(range(max(numbers)) if len(usable) == RUNS else []):
        tried = {**cuts, number: [np.asarray(answer[number]) for answer in usable]}
        smaller = RandomGraph(seed, tried)
        if smaller.disagreement([smaller.steps[number] for number in numbers]):
            graph, cuts = smaller, tried
    fetch = [graph.steps[number] for number in numbers]
    return f"{graph.disagreement(fetch)}\n{graph.listing(fetch)}"


def check(seed: int) -> str | None:
    """A report, if tfuse and TensorFlow disagree on the seed's graph."""
    graph = RandomGraph(seed, {})
    return f"seed {seed}: {shrunk(seed)}" if graph.disagreement(graph.outputs) else None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, help="stop after this many graphs")
    parser.add_argument("--seconds", type=float, default=60, help="stop after this long (default: 60)")
    options = parser.parse_args()
    deadline, checked, faults = time.monotonic() + options.seconds, 0, 0
    while checked != options.count and time.monotonic() < deadline:
        if report := check(options.first + checked):
            print(report, flush=True)
            faults += 1
        checked += 1
    print(f"{checked} graphs from seed {options.first}, {faults} disagreements")
    return int(faults > 0)


if __name__ == "__main__":
    sys.exit(main())
