from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, final

import numpy as np
from numpy.typing import ArrayLike, NDArray

__all__ = ["Error", "Model", "Scorer", "TensorInfo", "__version__", "flatten", "load", "load_copy"]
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

    def score(
        self,
        table: Any,
        signature: str | None = None,
        *,
        keep: str | Iterable[str] | None = None,
        map: Mapping[str, str | Iterable[str]] | None = None,
        read_files: str | Iterable[str] | None = None,
        binary: str | Iterable[str] | None = None,
        batch_size: int | None = None,
    ) -> Any:
        """Scores the rows of a pyarrow table, or of a pandas or Polars frame, and returns one of the same kind."""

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
    @property
    def _path(self) -> Path: ...

@final
class Scorer:
    """Internal to tfuse."""

    def __new__(
        cls,
        model: Model,
        signature: str | None,
        names: list[list[str]],
        map: list[tuple[str, list[str]]],
        batch_size: int | None,
    ) -> Scorer: ...
    def columns(self, table: Any) -> tuple[list[int], list[int]]: ...
    def score(self, table: Any, first_row: int) -> Any: ...

def flatten(
    path: Path, output: Path, signature: str | None, tags: list[str] | None, feed: list[str], fetch: list[str]
) -> list[tuple[str, str, list[str], list[int]]]:
    """Internal to tfuse."""

def convert(
    path: str | PathLike[str], output: str | PathLike[str], data: Any, choices: dict[str, Any]
) -> tuple[bytes, list[str]]:
    """Internal to tfuse."""

def quantize(path: str | PathLike[str], output: str | PathLike[str], data: Any, choices: dict[str, Any]) -> str:
    """Internal to tfuse."""

def load_copy(path: Path, files: dict[str, bytes], version: int | None, choices: dict[str, Any]) -> Model:
    """Internal to tfuse."""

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
