"""What the native module leaves to NumPy: lists, scalars, and arrays of unusual layouts and dtypes."""

from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np
from numpy.typing import NDArray


@cache
def dtype_named(name: str) -> np.dtype[Any]:
    """NumPy's dtype for one of TensorFlow's. NumPy itself has no bfloat16, but float32 holds all its values."""
    if name == "bfloat16":
        return np.dtype(import_module("ml_dtypes").bfloat16 if find_spec("ml_dtypes") else np.float32)
    return np.dtype(object if name == "string" else name)


def narrowed_to_bfloat16(array: NDArray[np.float32]) -> NDArray[Any]:
    return array.astype(dtype_named("bfloat16"), copy=False)


def objects(value: Any) -> NDArray[np.object_]:
    """Makes no fixed-width strings on the way, as those lose their trailing NULs."""
    return np.require(value, object, ["C", "A", "E"])


def numbers(value: Any, wanted: str) -> NDArray[Any]:
    """The same values in a contiguous array of one of NumPy's own dtypes, for an input of the wanted one."""
    array = np.asarray(value)
    if array.size == 0:
        return np.zeros(array.shape)
    if array.dtype == object:
        value = array.tolist()
        array = np.asarray(value)
    if array.dtype.name == "bfloat16":
        array = array.astype(np.float32)
    if array.dtype.kind not in "biufc":
        raise TypeError(f"expected {wanted}, not {'string' if array.dtype.kind in 'SUT' else array.dtype}")
    if array.dtype.kind == "f" and "int" in wanted and isinstance(value, list | tuple):
        # NumPy makes floats of a list that mixes kinds, or int64 with uint64, and so rounds its large integers.
        exact = objects(value)
        if np.isfinite(array).all() and (exact != array.astype(object)).any():
            array = exact.astype(wanted)
            if (exact != array.astype(object)).any():
                raise ValueError(f"expected {wanted}, which cannot hold all of the values")
    return np.require(array, array.dtype.newbyteorder("="), ["C", "A", "E"])
