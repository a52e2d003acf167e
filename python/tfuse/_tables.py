"""`Model.score`, for each kind of table. No library of tables is imported unless one of its tables is given."""

import sys
from collections.abc import Iterable, Mapping
from importlib import import_module
from typing import Any

from tfuse._native import Error, Model, Scorer

Names = str | Iterable[str]


def listed(names: Names | None) -> list[str]:
    return [names] if isinstance(names, str) else [str(name) for name in (() if names is None else names)]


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
    """Only the columns that the model needs cross over to it. Kept ones go around, and so stay as they are."""
    prepared = scorer(model, signature, **options)
    if is_from(table, "polars", "DataFrame"):
        return score_polars(prepared, table)
    if is_from(table, "pandas", "DataFrame"):
        return score_pandas(prepared, table)
    if not hasattr(table, "__arrow_c_stream__"):
        raise TypeError(f"expected a pyarrow table, or a pandas or Polars frame, not {type(table).__name__}")
    return score_arrow(prepared, import_module("pyarrow").table(table))


def score_arrow(prepared: Scorer, table: Any) -> Any:
    arrow, (fed, kept) = import_module("pyarrow"), prepared.columns(table)
    columns = [arrow.nulls(len(table))] * table.num_columns
    for position in fed:
        column = table.column(position)
        # Its chunks' dictionaries together may outgrow its keys.
        columns[position] = column.cast(column.type.value_type) if arrow.types.is_dictionary(column.type) else column
    result = arrow.table(prepared.score(arrow.table(columns, names=table.column_names), 0))
    for place, position in enumerate(kept):
        result = result.set_column(place, result.column_names[place], table.column(position))
    return result


def score_polars(prepared: Scorer, frame: Any) -> Any:
    polars = sys.modules["polars"]

    def blank(column: Any) -> Any:
        return polars.Series(column.name, dtype=polars.Boolean).extend_constant(None, len(column))

    def portable(column: Any) -> Any:
        """Polars exports some of its types in forms that are not Arrow's."""
        if column.dtype == polars.List(polars.Null):
            return column.cast(polars.List(polars.Boolean))
        if column.dtype == polars.Enum or str(column.dtype).endswith("Int128"):
            return column.cast(polars.String)
        return blank(column) if column.dtype in (polars.Null, polars.Object) else column

    fed, kept = prepared.columns(polars.DataFrame([portable(column) for column in frame.clear()]))
    columns = [(portable if position in fed else blank)(column) for position, column in enumerate(frame)]
    result = polars.DataFrame(prepared.score(polars.DataFrame(columns), 0))
    return result.with_columns(frame.to_series(at).alias(name) for name, at in zip(result.columns, kept, strict=False))


def score_pandas(prepared: Scorer, frame: Any) -> Any:
    arrow, arrays, failures = import_module("pyarrow"), [], {}
    for position, (_, column) in enumerate(frame.items()):
        try:
            # pyarrow takes no array of several dimensions as a cell.
            is_nested = len(column) and getattr(column.iloc[0], "ndim", 0) > 1
            arrays.append(arrow.array([cell.tolist() for cell in column] if is_nested else column, from_pandas=True))
        except (arrow.ArrowException, ArithmeticError, AttributeError, ValueError) as error:
            arrays.append(arrow.nulls(len(frame)))
            failures[position] = error
    table = arrow.table(arrays, names=[str(name) for name in frame.columns])
    fed, kept = prepared.columns(table)
    if failed := failures.keys() & fed:
        raise Error(f"column '{frame.columns[min(failed)]}': {failures[min(failed)]}")
    result = score_arrow(prepared, table).to_pandas().set_axis(frame.index)
    for place, position in enumerate(kept):
        result.isetitem(place, frame.iloc[:, position].array)
    return result
