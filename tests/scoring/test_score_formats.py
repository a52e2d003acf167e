"""The other formats, in and out."""

import datetime
import decimal
import json
import signal
import subprocess
import time

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tensorflow as tf
from scored import BINARY


def example(**features):
    def feature(values):
        kind = {float: "float_list", int: "int64_list", bytes: "bytes_list"}[type(values[0])]
        return {kind: {"value": values}}

    return tf.train.Example(features={"feature": {k: feature(v) for k, v in features.items()}}).SerializeToString()


def write_records(path, records, compression=""):
    with tf.io.TFRecordWriter(str(path), compression) as writer:
        for record in records:
            writer.write(record)
    return path


@pytest.mark.parametrize("output", ["o.csv", "o.tsv", "o.jsonl", "o.parquet"])
def test_many_rows_from_several_files_stay_in_order(score, vector_model, tmp_path, output):
    ids = np.arange(9000)
    for part, some in enumerate(np.split(ids, [5000, 5000])):
        table = pa.table({"id": some, "x": pa.array([[i, 0, 1] for i in some], pa.list_(pa.float64()))})
        pq.write_table(table, tmp_path / f"{part}.parquet", row_group_size=777, compression="zstd")
    result = score(vector_model, tmp_path / "0.parquet", "1.parquet", "2.parquet", "--keep=id", output=output)
    assert [float(y) for y in result["y"]] == [int(i) + 100 for i in result["id"]] == list(ids + 100)


def test_kept_columns_keep_their_types_or_their_spelling(score, vector_model, tmp_path):
    kept = {
        "day": [datetime.date(2024, 2, 1)],
        "at": pa.array([0], pa.timestamp("ms", "UTC")),
        "price": [decimal.Decimal("1.10")],
        "raw": [b"\xff"],
        "record": [{"a": [1, None]}],
        "kind": pa.array(["a"]).dictionary_encode(),
        "none": pa.array([None], pa.int8()),
    }
    pq.write_table(pa.table(kept | {"x": [[1, 0, 0]]}), path := tmp_path / "in.parquet")
    flag = "--keep=" + ",".join(kept)
    assert score(vector_model, path, flag, output="o.parquet") == pa.table(kept | {"y": [1.0]}).to_pydict()
    texts = ["2024-02-01", "1970-01-01T00:00:00Z", "1.10", '{"b64": "/w=="}', '{"a": [1, null]}', "a", "", "1.0"]
    assert [cell for [cell] in score(vector_model, path, flag, output="o.csv").values()] == texts


def test_outputs_keep_their_shapes_and_dtypes(score, save):
    def function(x):
        return {"grid": tf.tile(x[:, None, None], [1, 2, 1]), "is_big": x > 1, "text_bytes": tf.strings.as_string(x)}

    model = save(function, x=("int64", [None]))
    expected = {"grid": [[[2**60], [2**60]]], "is_big": [True], "text_bytes": [str(2**60).encode()]}
    assert score(model, f"x\n{2**60}\n", output="o.parquet") == expected
    assert score(model, "x\n1\n", output="o.csv") == {"grid": ["[[1], [1]]"], "is_big": ["false"], "text_bytes": ["1"]}


def test_json_lines_may_bring_a_key_late(score, example_model):
    data = '{"x": 1, "id": 1}\n\n' * 3000 + '{"x": 1.5, "n": null, "tags": ["a", "b"], "id": 2}'
    result = score(example_model, data, "--keep=id", name="in.jsonl", output="o.parquet")
    assert [column[-2:] for column in result.values()] == [[1, 2], ["", "a|b"], [8, 8.5]]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"x": [1, 2]}', "in.jsonl, row 2, column 'x': found 2 values, but the model wants x: float32[3]"),
        ('{"x": [1, "2", 3]}', "at [1]: expected float32"),
        ('{"x": [1, 2, 3]', "row 2: invalid JSON"),
        ('{"x": [1, 2, 3], "x": [1, 2, 3]}', "given twice"),
        ('{"x": ' + "[" * 50_000, "invalid JSON"),
        ("[1, 2, 3]", "expected an object"),
    ],
    ids=range(6),
)
def test_a_bad_line_of_json_is_named(score, vector_model, line, message):
    assert message in score.refusal(vector_model, '{"x": [1, 2, 3]}\n' + line, name="in.jsonl")


@pytest.mark.parametrize(("name", "compression"), [("a.tfrecord", ""), ("a.tfrecord-00000-of-00001.gz", "GZIP")])
def test_records_go_whole_to_a_model_that_parses(score, example_model, tmp_path, name, compression):
    records = [example(x=[1.0], id=[b"a"]), example(x=[2.0], n=[1], tags=[b"p", b"q"])]
    path = write_records(tmp_path / name, records, compression)
    assert score(example_model, path) == {"joined": ["", "p|q"], "y": [8, 3]}
    assert score(example_model, path, "--keep=id,tags") | {"y": 0} == {
        "id": ["a", None],
        "tags": [None, ["p", "q"]],
        "joined": ["", "p|q"],
        "y": 0,
    }


def test_the_features_of_records_are_columns_for_any_other_model(score, vector_model, tmp_path):
    path = write_records(tmp_path / "a.tfrecord", [example(x=[1.0, 2.0, 3.0])] * 2)
    assert score(vector_model, path) == {"y": [321, 321]}
    assert "row 2: the file is truncated" in score.refusal(vector_model, path.read_bytes()[:-1], name="b.tfrecord")


@pytest.mark.parametrize("convert", [np.float32, np.asfortranarray, lambda array: array.astype(">i2")])
def test_an_array_feeds_the_only_input(score, vector_model, tmp_path, convert):
    array = np.arange(15000.0).reshape(-1, 3) % 7
    np.save(path := tmp_path / "data.npy", convert(array))
    assert score(vector_model, path) == {"y": list(array @ [1, 10, 100])}
    assert "truncated" in score.refusal(vector_model, path.read_bytes()[:-1], name="cut.npy")


def test_a_corrupt_parquet_file_is_refused(score, vector_model, tmp_path):
    pq.write_table(pa.table({"x": [[1, 2, 3]] * 100}), path := tmp_path / "in.parquet")
    whole = path.read_bytes()
    for data in [whole[:-9], whole[:4] + bytes(40) + whole[44:]]:
        assert "bad.parquet" in score.refusal(vector_model, data, name="bad.parquet")


def test_an_input_is_never_overwritten(score, table_model, tmp_path):
    assert score.run(table_model, "x,n,word\n", output="in.csv")[0] == 1
    assert (tmp_path / "in.csv").read_text() == "x,n,word\n"


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_leaves_the_old_output_and_nothing_else(vector_model, tmp_path, ending):
    (output := tmp_path / "out.csv").write_text("old")
    words = [BINARY, "score", vector_model, "/dev/stdin", "--format=csv", "--output", output]
    with subprocess.Popen(
        words, stdin=subprocess.PIPE, preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN)
    ) as run:
        run.stdin.write(b"x\n" + f'"{json.dumps([1, 2, 3])}"\n'.encode() * 500_000)
        while not any(draft.stat().st_size for draft in tmp_path.glob(".tmp*")):
            assert run.poll() is None
            time.sleep(0.01)
        run.send_signal(ending)
        assert run.wait() == -ending
    assert (list(tmp_path.iterdir()), output.read_text()) == ([output], "old")


def test_columns_fill_a_vector_only_in_an_order_that_is_theirs(score, vector_model, tmp_path):
    path = write_records(tmp_path / "a.tfrecord", [example(a=[1.0], b=[2.0], c=[3.0])])
    assert "no order" in score.refusal(vector_model, path)
    assert score(vector_model, path, "--map=x=a,b,c") == {"y": [321]}
    (tmp_path / "other.csv").write_text("c,b,a\n3,2,1\n")
    assert "not those of the first file" in score.refusal(vector_model, "a,b,c\n1,2,3\n", "other.csv")


def test_records_with_none_of_the_features_are_refused(score, example_model, tmp_path):
    assert "no column for 'x'" in score.refusal(example_model, write_records(tmp_path / "a.tfr", [example(z=[1])]))


def test_parquet_of_old_timestamps_and_growing_dictionaries(score, vector_model, tmp_path):
    kinds = [pa.array([f"{part}{i}" for i in range(100)]).cast(pa.dictionary(pa.int8(), pa.string())) for part in "ab"]
    table = pa.table({"x": [[0, 0, 0]] * 200, "kind": pa.chunked_array(kinds)})
    pq.write_table(table, path := tmp_path / "in.parquet", row_group_size=100)
    assert score(vector_model, path, "--keep=kind")["kind"] == table["kind"].to_pylist()
    table = pa.table({"x": [[0, 0, 0]], "at": [datetime.datetime(9999, 12, 31)]})
    pq.write_table(table, path, use_deprecated_int96_timestamps=True, store_schema=False)
    assert score(vector_model, path, "--keep=at")["at"] == ["9999-12-31T00:00:00"]
