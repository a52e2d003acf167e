"""`Model.score`, for each kind of table. No library of tables is imported unless one of its tables is given."""

import sys
from collections.abc import Iterable, Mapping
from importlib import import_module
from typing import Any

from tfuse._native import Error, Model, Scorer

Names = str | Iterable[str]


def listed(names: Names | None) -> list[str]:
    return [names] if isinstance(names, str) else list(() if names is None else names)


def scorer(
    model: Model,
    signature: str | None = None,
    *,
    keep: Names | None = None,
    map: Mapping[str, Names] | None = None,
    read_files: Names | None = None,
    binary: Names | None = None,
    batch_size: int | None = None,
) -> Scorer:
    columns = [(name, listed(own)) for name, own in (map or {}).items()]
    return Scorer(model, signature, [listed(keep), listed(read_files), listed(binary)], columns, batch_size)


def is_from(table: Any, library: str, kind: str) -> bool:
    return library in sys.modules and isinstance(table, getattr(sys.modules[library], kind))


def score(model: Model, table: Any, signature: str | None = None, **options: Any) -> Any:
    prepared = scorer(model, signature, **options)
    if is_from(table, "polars", "DataFrame"):
        return sys.modules["polars"].DataFrame(prepared.score(table, 0))
    if is_from(table, "pandas", "DataFrame"):
        return score_frame(prepared, table)
    if not hasattr(table, "__arrow_c_stream__"):
        raise TypeError(f"expected a pyarrow table, or a pandas or Polars frame, not {type(table).__name__}")
    return import_module("pyarrow").table(prepared.score(table, 0))


def score_frame(prepared: Scorer, frame: Any) -> Any:
    arrow, arrays, failures = import_module("pyarrow"), [], {}
    for position, (_, column) in enumerate(frame.items()):
        try:
            arrays.append(arrow.array(column, from_pandas=True))
        except (arrow.ArrowException, OverflowError) as error:
            # That matters only if the model needs the column.
            arrays.append(arrow.nulls(len(frame)))
            failures[position] = error
    table = arrow.table(arrays, names=[str(name) for name in frame.columns])
    fed, kept = prepared.columns(table)
    for position in sorted(failures.keys() & fed):
        raise Error(f"column '{frame.columns[position]}': {failures[position]}")
    result = arrow.table(prepared.score(table, 0)).to_pandas().set_axis(frame.index)
    for place, position in enumerate(kept):
        result.isetitem(place, frame.iloc[:, position].array)
    return result
