"""`Model.score`, pickling and `fork`."""

import multiprocessing
import os
import pickle
import shutil
import time

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import tfuse

COLUMNS = {"id": ["007", "8"], "x": [1.5, -0.25], "n": [2, 3], "word": ["ab", ""]}


@pytest.mark.parametrize(
    ("make", "unmake"),
    [
        (pa.table, pa.Table.to_pydict),
        (pd.DataFrame, lambda frame: frame.to_dict("list")),
        (pl.DataFrame, lambda frame: frame.to_dict(as_series=False)),
    ],
)
def test_a_table_comes_back_in_its_own_kind(table_model, make, unmake):
    model, table = tfuse.load(table_model), make(COLUMNS)
    result = model.score(table, keep="id")
    assert (type(result), unmake(result)) == (type(table), {"id": ["007", "8"], "y": [221.5, 29.75]})
    assert unmake(model.score(table[:0])) == {"y": []}


def test_a_frame_keeps_its_index_and_needs_only_its_columns_to_convert(table_model):
    frame = pd.DataFrame(COLUMNS | {"odd": [1, "a"], "word": pd.Categorical(COLUMNS["word"])}, index=[5, 5])
    result = tfuse.load(table_model).score(frame, keep=["odd"])
    assert (list(result.index), result.to_dict("list")) == ([5, 5], {"odd": [1, "a"], "y": [221.5, 29.75]})
    with pytest.raises(tfuse.Error, match="column 'odd'"):
        tfuse.load(table_model).score(frame, map={"word": "odd"})


def test_slices_and_chunks_do_not_move_the_batches(centring_model, vector_model):
    pieces = np.split(np.arange(9000.0), [1, 1, 5, 5000])
    result = tfuse.load(centring_model).score(pa.table({"x": pa.chunked_array(pieces)}), batch_size=3)
    assert result["y"].to_pylist() == [-1, 0, 1] * 3000
    for kind in [pa.list_(pa.float32(), 3), pa.large_list(pa.int16())]:
        table = pa.table({"x": pa.array([[i, 0, 0] for i in range(5000)], kind)}).slice(7)
        assert tfuse.load(vector_model).score(table)["y"].to_pylist() == list(range(7, 5000))


def test_faults_and_notes_name_their_places(table_model, example_model, centring_model):
    with pytest.raises(tfuse.Error, match="row 1, column 'x': the value is missing"):
        tfuse.load(table_model).score(pa.table(COLUMNS | {"x": [1, None]}))
    with pytest.raises(tfuse.Error, match="batch_size="):
        tfuse.load(centring_model).score(pa.table({"x": [1, 2]}))
    with pytest.warns(UserWarning, match="no column for 'tags'"):
        assert list(tfuse.load(example_model).score(pd.DataFrame({"x": [1, 1], "n": [2, None]}))["y"]) == [3, 8]
    with pytest.raises(TypeError, match="not dict"):
        tfuse.load(table_model).score(COLUMNS)


def answer(model):
    return model.score(pa.table({"x": [[1, 2, 3]] * 5000}))["y"].unique().to_pylist()


def test_a_pickle_needs_none_of_the_files(vector_model, tmp_path):
    shutil.copytree(vector_model, tmp_path / "m/3")
    with pytest.warns(UserWarning):
        model = tfuse.load(tmp_path / "m", threads=1)
    pickled = pickle.dumps(model)
    time.sleep(0.05)  # Files' times move only with the kernel's tick.
    os.utime(tmp_path / "m/3/saved_model.pb")
    with pytest.raises(tfuse.Error, match="has changed since it was loaded"):
        pickle.dumps(model)
    shutil.rmtree(tmp_path / "m")
    again = pickle.loads(pickle.dumps(pickle.loads(pickled)))
    assert (answer(again), again.version) == ([321], 3)


def test_a_pickle_of_the_first_format_opens():
    graph = b"""
        node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_INT32 } } }
        node { name: "y" op: "Neg" input: "x" attr { key: "T" value { type: DT_INT32 } } }"""
    options = {"signature": None, "tags": None, "feed": ["x"], "fetch": ["y"], "threads": None}
    arguments = pickle.dumps((1, "g.pbtxt", {"g.pbtxt": graph}, options, None), 0)
    assert pickle.loads(b"ctfuse._pickling\nrestore\n" + arguments[:-1] + b"R.").run({"x": 2})["y"] == -2


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_model_survives_fork(vector_model):
    model, context = tfuse.load(vector_model), multiprocessing.get_context("fork")
    assert answer(model) == [321]
    child = context.Process(target=lambda: os._exit(answer(model) != [321]))
    child.start()
    child.join(60)
    assert child.exitcode == 0


def test_a_small_slice_of_a_large_table_still_shows_a_dependence(centring_model):
    with pytest.raises(tfuse.Error, match="not independent"):
        tfuse.load(centring_model).score(pa.table({"x": np.arange(1e6)}).slice(999_997))


def test_polars_columns_that_arrow_lacks_do_not_stand_in_the_way(example_model):
    odd = {"thing": pl.Series([object, int], dtype=pl.Object), "wide": pl.Series([1, 2], dtype=pl.Int128)}
    frame = pl.DataFrame({"x": [1, 2], "n": [None, None], "tags": [[], []]} | odd)
    result = tfuse.load(example_model).score(frame, keep=["thing", "wide"])
    assert result.to_dict(as_series=False) == {"thing": [object, int], "wide": [1, 2], "joined": ["", ""], "y": [8, 9]}
