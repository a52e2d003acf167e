"""Scores a corpus's tabular cases from Parquet, from CSV and on Spark: `check_tables.py CORPUS`."""

import csv
import json
import sys
import tempfile
import warnings
from pathlib import Path

import cluster
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import tensorflow as tf
from scored import Command

import tfuse.spark

NAMES = [
    "keras3-tabular-preprocessing",
    "estimator-linear-raw-tensors",
    "estimator-wide-and-deep-predict",
    "tfx-penguin-keras",
    "tfx-taxi-estimator-predict",
]


def texts(value):
    if isinstance(value, list):
        return [texts(item) for item in value]
    return value.decode() if isinstance(value, bytes) else value


def rows_of(inputs):
    if "examples" not in inputs:
        columns = {name: texts(array.tolist()) for name, array in inputs.items()}
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    examples = [tf.train.Example.FromString(example).features.feature for example in inputs["examples"]]
    return [
        {name: texts(list(getattr(it, kind).value)) for name, it in example.items() if (kind := it.WhichOneof("kind"))}
        for example in examples
    ]


def cell(value):
    if isinstance(value, list):
        return value[0] if len(value) == 1 and value != [""] else json.dumps(value)
    return value


def results(score, spark, case, rows):
    names, signature = sorted({name for row in rows for name in row}), case.spec.get("signature")
    flags = [f"--signature={signature}"] if signature else []
    pq.write_table(pa.table({name: [row.get(name) for row in rows] for name in names}), score.folder / "in.parquet")
    with (score.folder / "in.csv").open("w", newline="") as file:
        csv.writer(file).writerows([names, *([cell(row.get(name)) for name in names] for row in rows)])
    for name in ["in.parquet", "in.csv"]:
        yield name, score(case.model.resolve(), score.folder / name, *flags, output="out.parquet")
    frame = spark.read.parquet(str(score.folder / "in.parquet"))
    yield "Spark", tfuse.spark.score(frame, case.model, signature=signature).toArrow().to_pydict()


def faults(score, spark, case, mismatch):
    runs = [(inputs, expected) for inputs, expected in case.runs() if expected]
    rows = [row for inputs, _ in runs for row in rows_of(inputs)]
    got = dict(results(score, spark, case, rows))
    yield got["Spark"] != got["in.parquet"] and "Spark's rows are not the command's"
    for way, columns in got.items():
        for name, column in columns.items():
            want = np.concatenate([expected[name] for _, expected in runs])
            have = np.char.encode(column, "utf-8") if want.dtype == object else np.array(column, want.dtype)
            fault = mismatch(have, want, case.spec.get("tolerance"))
            yield fault and f"{way}, {name}: {fault}"
    print(f"{case.name}: {len(rows)} rows")


def main(corpus, scratch):
    sys.path.insert(0, str(corpus))
    import cases

    warnings.simplefilter("ignore")
    with cluster.start(scratch) as spark:
        chosen = [case for case in cases.find(corpus) if case.folder.name in NAMES]
        found = [(case, it) for case in chosen for it in faults(Command(scratch), spark, case, cases.mismatch) if it]
    for case, fault in found:
        print(f"{case.name}: {fault}")
    return bool(found)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(main(Path(sys.argv[1]), Path(folder)))
