"""The forms that calibration data can have."""

import os
from collections.abc import Iterable, Mapping
from importlib import import_module
from typing import Any
from zipfile import BadZipFile

import numpy as np

from tfuse._native import Error
from tfuse._tables import is_from


def batches(data: Any, inputs: list[str]) -> Any:
    """A table that Arrow can stream, or else dicts of arrays. `inputs` are the names that a call needs."""
    if isinstance(data, str | os.PathLike):
        data = loaded(data)
    if is_from(data, "pandas", "DataFrame"):
        return import_module("pyarrow").Table.from_pandas(data, preserve_index=False)
    if hasattr(data, "__arrow_c_stream__"):
        return data
    if isinstance(data, Mapping) or hasattr(data, "__array__"):
        return [named(data, inputs)]
    data = data() if callable(data) else data
    if not isinstance(data, Iterable):
        raise TypeError(f"expected arrays, batches of them, a table or a path, not {type(data).__name__}")
    return (named(batch, inputs) for batch in data)


def loaded(path: str | os.PathLike[str]) -> Any:
    try:
        with open(path, "rb") as file:
            # NumPy takes any other file for a pickle, and advises allowing those.
            if file.peek(2)[:2] not in (b"\x93N", b"PK"):
                raise ValueError("it is neither; give a table as a pyarrow table, or a pandas or Polars frame")
            content = np.load(file)
            return dict(content) if isinstance(content, Mapping) else content
    except (OSError, ValueError, EOFError, BadZipFile) as error:
        raise Error(f"cannot read {os.fspath(path)} as an .npz or .npy file: {error}") from None


def named(batch: Any, inputs: list[str]) -> dict[str, Any]:
    """One array serves one input, whatever its name. A list of arrays is in the order of the inputs' names."""
    if isinstance(batch, Mapping):
        return dict(zip(inputs, batch.values(), strict=True)) if len(inputs) == len(batch) == 1 else dict(batch)
    is_listed = isinstance(batch, list | tuple) and all(hasattr(array, "__array__") for array in batch)
    arrays = batch if is_listed else [batch]
    if len(arrays) != len(inputs):
        raise Error(f"a batch of calibration data has {len(arrays)} arrays, but the inputs are {', '.join(inputs)}")
    return dict(zip(inputs, arrays, strict=True))
