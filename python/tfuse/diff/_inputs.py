"""The inputs that both engines are given."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tfuse import Error, TensorInfo

Arrays = dict[str, NDArray[Any]]

OPEN_SIZE = 32


def read(argument: str) -> dict[str | None, Any]:
    """`NAME=VALUE`, a file of all inputs, or the value of the only one, which has no name."""
    is_whole = "=" not in argument or argument.lstrip().startswith(("{", "[")) or Path(argument).is_file()
    name, text = (None, argument) if is_whole else argument.split("=", 1)
    suffix = Path(text).suffix.lower()
    try:
        if suffix == ".npz":
            with np.load(text) as members:
                return {name: members[name]} if name else dict(members)
        value = (
            np.load(text) if suffix == ".npy" else json.loads(Path(text).read_bytes() if suffix == ".json" else text)
        )
    except (OSError, ValueError, KeyError, EOFError, RecursionError) as error:
        raise Error(f"cannot read the input {argument}: {error}") from error
    return value if isinstance(value, dict) and name is None else {name: value}


def complete(given: dict[str | None, Any], inputs: dict[str, TensorInfo], batch_size: int, seed: int) -> Arrays:
    """Gives each value its input's dtype, and generates the inputs that are missing."""
    by_name: dict[str | None, str] = {alias: name for name in inputs for alias in (name, name.removesuffix(":0"))}
    by_name |= {None: next(iter(inputs))} if len(inputs) == 1 else {}
    arrays = {by_name[name]: _typed(value, inputs[by_name[name]]) for name, value in given.items() if name in by_name}
    if len(arrays) < len(inputs) and (strays := given.keys() - by_name.keys()):
        raise Error(f"give each input by its name, one of {list(inputs)}, and not as {strays.pop() or 'a bare value'}")
    batched = (arrays[name] for name in arrays if (inputs[name].shape or (0,))[0] is None and arrays[name].ndim)
    batch_size, random = next(map(len, batched), batch_size), np.random.default_rng(seed)
    missing = [info for name, info in inputs.items() if name not in arrays and not info.optional]
    return arrays | {info.name: _generate(info, batch_size, random) for info in missing}


def _typed(value: Any, info: TensorInfo) -> NDArray[Any]:
    try:
        array = np.asarray(value)
        if info.dtype == object:
            items = [
                item.encode() if isinstance(item, str) else bytes(memoryview(item)) for item in array.ravel().tolist()
            ]
            return np.array(items, object).reshape(array.shape)
        typed = array.astype(info.dtype)
        if info.dtype.kind in "biu" and not np.array_equal(typed, array):
            raise ValueError(f"{info.dtype} cannot hold its values")
        return typed
    except (TypeError, ValueError, OverflowError) as error:
        raise Error(f"input '{info.name}': {error}") from error


def _generate(info: TensorInfo, batch_size: int, random: np.random.Generator) -> NDArray[Any]:
    """Integers are 0 or 1, which are valid as most indices."""
    if info.shape is None:
        raise Error(f"cannot generate input '{info.name}', whose rank is unknown; give it with --input")
    shape = [(OPEN_SIZE if axis else batch_size) if size is None else size for axis, size in enumerate(info.shape)]
    if info.dtype == object:
        return np.full(shape, b"", object)
    return np.asarray(random.integers(2, size=shape) if info.dtype.kind in "biu" else random.random(shape), info.dtype)
