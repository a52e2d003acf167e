"""Each mistake raises `tfuse.Error` with a message that says what is wrong."""

import shutil

import numpy as np
import pytest

import tfuse

IMAGE = np.ones((1, 8, 8, 1), np.float32)


def test_a_missing_file(tmp_path):
    with pytest.raises(tfuse.Error, match="nowhere"):
        tfuse.load(tmp_path / "nowhere")


@pytest.mark.parametrize("name", ["saved_model.pb", "variables/variables.index", "variables/variables.data-*"])
@pytest.mark.parametrize("damage", [lambda data: data[: len(data) // 2], lambda data: bytes(b ^ 0xFF for b in data)])
def test_a_damaged_file(digits_path, tmp_path, name, damage):
    folder = shutil.copytree(digits_path, tmp_path / "model")
    (path,) = folder.glob(name)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(tfuse.Error, match=path.name):
        tfuse.load(folder)


@pytest.mark.parametrize(
    ("name", "start"),
    [("model.h5", b"\x89HDF\r\n\x1a\n"), ("model.keras", b"PK\x03\x04" + bytes(26) + b"metadata.json")],
)
def test_a_keras_file(tmp_path, name, start):
    (tmp_path / name).write_bytes(start + bytes(64))
    with pytest.raises(tfuse.Error, match="export"):
        tfuse.load(tmp_path / name)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"signature": "nope"}, "'nope'.*'serving_default'"),
        ({"tags": "train"}, "train.*serve"),
        ({"fetch": ["nope"]}, "no node 'nope'"),
        ({"threads": 0}, "at least 1"),
    ],
)
def test_a_bad_option(digits_path, options, message):
    with pytest.raises(tfuse.Error, match=message):
        tfuse.load(digits_path, **options)


@pytest.mark.parametrize(
    ("inputs", "options", "message"),
    [
        ({}, {}, "missing input 'image'"),
        ({"picture": IMAGE}, {}, "no input 'picture'.*'image'"),
        ({"image": IMAGE.astype(str)}, {}, "'image': expected float32, not string"),
        ({"image": np.ones((1, 8, 8, 3))}, {}, r"\[1, 8, 8, 3\].*\[\?, 8, 8, 1\]"),
        ({"image": IMAGE}, {"signature": "nope"}, "'nope'.*'serving_default'"),
        ({"image": IMAGE}, {"timeout": -1}, "timeout"),
        ({"image": IMAGE}, {"memory_limit": 8}, "memory limit"),
    ],
)
def test_a_bad_call_leaves_the_model_usable(digits, inputs, options, message):
    expected = digits.run({"image": IMAGE})
    with pytest.raises(tfuse.Error, match=message):
        digits.run(inputs, **options)
    np.testing.assert_equal(digits.run({"image": IMAGE}), expected)


def test_an_array_in_place_of_a_dict(digits):
    with pytest.raises(TypeError, match=r"dict of inputs.*\{'image': \.\.\.\}"):
        digits.run(IMAGE)


def test_the_path_of_a_table_as_calibration_data(digits_path, tmp_path):
    with pytest.raises(tfuse.Error, match=r"sample\.csv.*pandas"):
        tfuse.quantize(digits_path, tmp_path / "int8", calibrate=digits_path.parent / "sample.csv")


def test_the_converter_advises_keywords_and_not_flags(tmp_path):
    graph = tmp_path / "lgamma.pbtxt"
    graph.write_text("""
        node { name: 'x' op: 'Placeholder' attr { key: 'dtype' value { type: DT_FLOAT } }
               attr { key: 'shape' value { shape { dim { size: 2 } } } } }
        node { name: 'y' op: 'Lgamma' input: 'x' attr { key: 'T' value { type: DT_FLOAT } } }""")
    with pytest.raises(tfuse.Error, match="select_tf_ops=True"):
        tfuse.convert(graph, tmp_path / "lgamma.tflite")


def test_an_index_out_of_range(load_graph):
    model = load_graph(
        ("x", "Placeholder", [], {"dtype": "FLOAT"}),
        ("i", "Placeholder", [], {"dtype": "INT32"}),
        ("pick", "Gather", ["x", "i"], {"Tparams": "FLOAT", "Tindices": "INT32"}),
    )
    with pytest.raises(tfuse.Error, match=r"'pick'.*77"):
        model.run({"x": [5, 6], "i": [77]})
    assert model.run({"x": [5, 6], "i": [1]})["pick:0"].tolist() == [6]


def test_an_unsupported_op_is_refused_at_load(load_graph):
    with pytest.raises(tfuse.Error, match=r"'y' \(MyOp\)"):
        load_graph(("x", "Placeholder", [], {"dtype": "FLOAT"}), ("y", "MyOp", ["x"], {}))
