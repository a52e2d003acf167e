from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any, final

import numpy as np
from numpy.typing import ArrayLike, NDArray

__all__ = ["Error", "Model", "TensorInfo", "__version__", "load"]
__version__: str

class Error(Exception):
    """A model cannot be loaded, or a call cannot be answered."""

@final
class TensorInfo:
    """An input or an output of a model."""

    @property
    def name(self) -> str: ...
    @property
    def tensor_name(self) -> str: ...
    @property
    def dtype(self) -> np.dtype[Any]: ...
    @property
    def shape(self) -> tuple[int | None, ...] | None: ...
    @property
    def optional(self) -> bool: ...

@final
class Model:
    """A compiled model. Many threads may call it at once."""

    def run(
        self,
        inputs: Mapping[str, ArrayLike],
        signature: str | None = None,
        *,
        timeout: float | None = None,
        memory_limit: int | None = None,
    ) -> dict[str, NDArray[Any]]:
        """Computes the outputs, by name, from the inputs, by name."""

    @property
    def inputs(self) -> dict[str, TensorInfo]: ...
    @property
    def outputs(self) -> dict[str, TensorInfo]: ...
    @property
    def signatures(self) -> list[str]: ...
    @property
    def version(self) -> int | None: ...
    @property
    def _compilations(self) -> int: ...

def load(
    path: str | PathLike[str],
    *,
    signature: str | None = None,
    tags: str | Sequence[str] | set[str] | None = None,
    feed: str | Sequence[str] | set[str] | None = None,
    fetch: str | Sequence[str] | set[str] | None = None,
    threads: int | None = None,
) -> Model:
    """Loads and compiles a SavedModel, a GraphDef, or the newest in a folder of numbered versions."""
