"""Decides whether an engine's outputs are TensorFlow's."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from cache import Arrays

# Reordered float32 sums stay well below this; float16, bfloat16 and int8 arithmetic do not.
TOLERANCE = 1e-4
# Deep networks with random weights magnify the rounding of int8. Unrelated answers are off by over 1.
INT8_TOLERANCE = 0.5
OUTLIER = 10  # a single element may be off by this many tolerances


def worst_error(answers: Sequence[Arrays | Sequence[np.ndarray]], expected: Sequence[Arrays]) -> float:
    """The worst output's root mean square error, as a share of its own root mean square.

    A missing output, a wrong shape or type, or a NaN is infinitely wrong.
    """
    names = sorted(expected[0])
    named = [answer if isinstance(answer, Mapping) else dict(zip(names, answer, strict=False)) for answer in answers]
    worst = 0.0
    for name in names:
        got: list[Any] = [answer.get(name) for answer in named]
        want = np.stack([y[name] for y in expected])
        if not all(isinstance(y, np.ndarray) and (y.shape, y.dtype) == (want.shape[1:], want.dtype) for y in got):
            return math.inf
        difference = np.abs(np.stack(got) - want)
        if not np.isfinite(difference).all():
            return math.inf
        worst = max(worst, max(rms(difference), float(difference.max()) / OUTLIER) / rms(want))
    return worst


def rms(values: np.ndarray) -> float:
    return float(np.sqrt(np.mean(np.square(values, dtype=np.float64))))
