"""Scores Spark data frames. Needs PySpark and pyarrow, and tfuse on every worker."""

import functools
import os
import warnings
from collections.abc import Iterator, Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

from tfuse._native import Error, Model, load
from tfuse._tables import Names, listed, scorer

__all__ = ["score"]


def score(
    dataframe: Any,
    model_path: str | os.PathLike[str],
    *,
    signature: str | None = None,
    tags: Names | None = None,
    keep: Names | None = None,
    map: Mapping[str, Names] | None = None,
    read_files: Names | None = None,
    binary: Names | None = None,
    batch_size: int | None = None,
    threads: int = 1,
) -> Any:
    """Gives a data frame of the kept columns and the outputs. The workers must see the model at the same path."""
    arrow, types = import_module("pyarrow"), import_module("pyspark.sql.pandas.types")
    tags = tags if tags is None or isinstance(tags, str) else tuple(listed(tags))
    model = load(model_path, signature=signature, tags=tags, threads=threads)
    # The workers take the version that the driver found, and load it again once it has been saved anew.
    path = Path(model._path)
    key = (str(path), max(entry.stat().st_mtime_ns for entry in [path, *path.glob("*")]), signature, tags, threads)
    options = {
        "keep": listed(keep),
        "map": {name: listed(columns) for name, columns in (map or {}).items()},
        "read_files": listed(read_files),
        "binary": listed(binary),
        "batch_size": batch_size,
    }
    prepared = scorer(model, **options)  # type: ignore[arg-type]

    empty = types.to_arrow_schema(dataframe.schema).empty_table()
    fed, kept = prepared.columns(empty)
    needed = sorted({*fed, *kept})
    sample = empty.select(needed)
    # Spark reads a dot in a name as a path, so the columns travel under their positions.
    dataframe = dataframe.toDF(*(f"c{i}" for i in range(empty.num_columns))).select(*(f"c{i}" for i in needed))
    # Only a row shows the rank of an output whose rank is open.
    if any(output.shape is None for output in model.outputs.values()):
        sample = dataframe.limit(1).toArrow().rename_columns(sample.column_names)
    fields = arrow.table(prepared.score(sample, 0)).schema
    schema = arrow.schema(field.with_type(_signed(field.type)) for field in fields)
    task = functools.partial(_score_partition, key, options, sample.column_names, schema)
    return dataframe.mapInArrow(task, types.from_arrow_schema(schema, prefer_timestamp_ntz=True))


def _signed(kind: Any) -> Any:
    """Spark has no unsigned integers."""
    arrow = import_module("pyarrow")
    if arrow.types.is_list(kind):
        return arrow.list_(kind.value_field.with_type(_signed(kind.value_type)))
    wider = {"uint8": arrow.int16(), "uint16": arrow.int32(), "uint32": arrow.int64(), "uint64": arrow.decimal128(20)}
    return wider.get(str(kind), kind)


@functools.lru_cache(maxsize=4)
def _loaded(path: str, _saved: int, signature: str | None, tags: str | tuple[str, ...] | None, threads: int) -> Model:
    """Spark reuses a worker's process from task to task."""
    return load(path, signature=signature, tags=tags, threads=threads)


def _score_partition(
    key: tuple[Any, ...], options: dict[str, Any], names: list[str], schema: Any, batches: Iterator[Any]
) -> Iterator[Any]:
    arrow, prepared, first_row = import_module("pyarrow"), scorer(_loaded(*key), **options), 0

    def scored(table: Any) -> Any:
        with warnings.catch_warnings():
            # The driver has given them.
            warnings.simplefilter("ignore")
            try:
                return arrow.table(prepared.score(table.rename_columns(names), first_row)).cast(schema).to_batches()
            except Error as error:
                raise Error(f"partition {import_module('pyspark').TaskContext.get().partitionId()}: {error}") from None

    # Spark's own batches must not cut those that the user asked for.
    rest = None
    for batch in batches:
        table = arrow.table(batch) if rest is None else arrow.concat_tables([rest, arrow.table(batch)])
        whole = len(table) - len(table) % (options["batch_size"] or 1)
        yield from scored(table.slice(0, whole)) if whole else ()
        rest, first_row = table.slice(whole), first_row + whole
    yield from scored(rest) if rest else ()
