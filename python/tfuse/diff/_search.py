"""Finding a node whose inputs agree and whose outputs do not."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

# By the bytes of a real number.
TOLERANCES = {2: 1e-2, 4: 1e-4, 8: 1e-9}


class Node(NamedTuple):
    name: str
    op: str
    # The outputs that can be fetched.
    tensors: list[str]
    # Positions in the list of nodes.
    inputs: list[int]


def difference(got: NDArray[Any], wanted: NDArray[Any], tolerance: float | None) -> str | None:
    """A float may be off by a share of its size plus its tensor's root mean square."""
    if got.shape != wanted.shape:
        return f"the shape is {list(got.shape)}, and {list(wanted.shape)} in TensorFlow"
    if wanted.dtype.kind in "fcV":
        share = TOLERANCES[wanted.real.dtype.itemsize] if tolerance is None else tolerance
        wide = np.asarray(wanted, np.complex128)
        sizes = np.abs(wide[np.isfinite(wide)])
        scale = float(np.hypot.reduce(sizes) / np.sqrt(max(sizes.size, 1)))
        is_wrong = ~np.isclose(np.asarray(got, np.complex128), wide, share, share * scale, equal_nan=True)
    else:
        is_wrong = np.asarray(got != wanted)
    if not is_wrong.any():
        return None
    first = np.unravel_index(is_wrong.argmax(), wanted.shape)
    place = f"at {[int(index) for index in first]} " if first else ""
    values = [np.asarray(array[first]).item() for array in (got, wanted)]
    texts = [f"{value:.9g}" if isinstance(value, float) else repr(value)[:80] for value in values]
    return f"{is_wrong.sum()} of {wanted.size} differ; {place}tfuse has {texts[0]} and TensorFlow {texts[1]}"


def first_to_part(nodes: list[Node], start: int, parts: Callable[[int], bool]) -> int:
    """Bisects back from a node that parts. Only one is fetched at a time, since each fetch changes what is fused."""
    culprit, cleared = start, set[int]()
    while True:
        suspects = sorted(it for it in _behind(nodes, [culprit], lambda _: True) - cleared if nodes[it].tensors)
        suspects = [suspect for suspect in suspects if suspect != culprit]
        if not suspects:
            # A node can agree although one behind it does not, as a shape does.
            inputs = [it for it in sorted(inputs_of(nodes, culprit)) if parts(it)]
            if not inputs:
                return culprit
            culprit, cleared = inputs[0], set()
        elif parts(middle := suspects[len(suspects) // 2]):
            culprit = middle
        else:
            cleared |= _behind(nodes, [middle], lambda _: True)


def inputs_of(nodes: list[Node], node: int) -> set[int]:
    """The nearest nodes behind one that can be fetched."""
    reached = _behind(nodes, nodes[node].inputs, lambda it: not nodes[it].tensors)
    return {it for it in reached if nodes[it].tensors and it != node}


def _behind(nodes: list[Node], starts: Iterable[int], goes_on: Callable[[int], bool]) -> set[int]:
    reached, pending = set[int](), list(starts)
    while pending:
        if (node := pending.pop()) not in reached:
            reached.add(node)
            pending += nodes[node].inputs if goes_on(node) else []
    return reached
