"""`tfuse.quantize`."""

import os
import warnings
from collections.abc import Sequence
from typing import Any

from tfuse import _native


def quantize(
    path: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    calibrate: Any = None,
    ranges: str = "least-error",
    weights_only: bool = False,
    max_error: float | None = None,
    signature: str | None = None,
    tags: str | Sequence[str] | None = None,
    feed: str | Sequence[str] | None = None,
    fetch: str | Sequence[str] | None = None,
    threads: int | None = None,
) -> dict[str, Any]:
    """Writes a copy of a model with int8 weights, and with `calibrate` int8 activations too. Returns the report.

    `calibrate` is a dict with an array for each input, one array, an iterable of either, a table, or the path of an
    .npz or .npy file. `max_error` keeps the worst layers in floats until no output's relative error is above it.
    """
    import json

    choices = {
        "signature": signature,
        "tags": tags,
        "feed": feed,
        "fetch": fetch,
        "ranges": ranges,
        "weights_only": weights_only,
        "max_error": max_error,
        "threads": threads,
    }
    report: dict[str, Any] = json.loads(_native.quantize(path, output, calibrate, choices))
    for note in report["notes"]:
        warnings.warn(note, stacklevel=2)
    return report
