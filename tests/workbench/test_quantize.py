import json

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
import tf_keras as keras
from tools import ROOT, Loaded, graph_of, refusal, tfuse

import tfuse as library

DIGITS = ROOT / "examples/digits"


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).normal(size=shape).astype("float32")


def error(got, wanted):
    return np.linalg.norm(got - wanted) / np.linalg.norm(wanted)


def saved(folder, function, *variables, **specs):
    module = tf.Module()
    module.held = variables
    specs = {name: tf.TensorSpec(shape, "int32" if name == "ids" else "float32", name) for name, shape in specs.items()}
    named = tf.function(lambda **inputs: {"y": function(**inputs)}, autograph=False)
    tf.saved_model.save(module, folder / "model", named.get_concrete_function(**specs))
    return folder / "model"


def kernels(model, folder, inputs):
    np.savez(folder / "inputs.npz", **inputs)
    return tfuse("profile", model, "--input", folder / "inputs.npz", "--seconds", 0).stdout


def size(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


@pytest.fixture(scope="module")
def dense(tmp_path_factory):
    """Its first layer's input has one huge feature, which that layer ignores."""
    first, second = tf.Variable(normal(16, 64) * (np.arange(16) > 0)[:, None]), tf.Variable(normal(64, 8))

    def layers(x):
        return tf.matmul(tf.nn.relu(tf.matmul(x * ([300] + [1] * 15), first, name="first")), second, name="second")

    return saved(tmp_path_factory.mktemp("dense"), layers, first, second, x=[None, 16])


def test_the_example_keeps_its_accuracy(tmp_path):
    data = np.load(DIGITS / "test_set.npz")
    np.savez(tmp_path / "some.npz", image=data["image"][:60], label=data["label"][:60])
    report = tfuse("quantize", DIGITS / "model", "-o", tmp_path / "int8", "--calibrate", tmp_path / "some.npz").stdout
    assert all(word in report for word in ["conv2d_1", "3x3x16x32", "output 'probabilities'", "size:", "time:"])

    def accuracy(call):
        return np.mean(call({"image": data["image"][60:]})["probabilities"].argmax(1) == data["label"][60:])

    before = accuracy(library.load(DIGITS / "model").run)
    assert min(accuracy(library.load(tmp_path / "int8").run), accuracy(Loaded(tmp_path / "int8").call)) > before - 0.01


def test_a_table_may_hold_labels(tmp_path):
    data = ["--calibrate", DIGITS / "sample.csv", "--ignore", "label", "--json"]
    report = json.loads(tfuse("quantize", DIGITS / "model", "-o", tmp_path / "int8", *data).stdout)
    assert [layer["input"] for layer in report["layers"]] == ["float32", "int8", "int8"]


def test_signatures_with_the_same_inputs_are_all_calibrated(tmp_path):
    images = {"image": np.load(DIGITS / "test_set.npz")["image"][:20]}
    library.quantize(DIGITS / "model", tmp_path / "int8", calibrate=images)
    model = Loaded(tmp_path / "int8")
    (first,), (second,) = (model.call(images, key).values() for key in ("serving_default", "serve"))
    np.testing.assert_array_equal(first, second)


def test_weights_shrink_in_tables_loops_and_every_kind_of_layer(tmp_path):
    keras.utils.set_random_seed(0)
    layers, ids = keras.layers, keras.Input((6,), dtype="int32")
    x = layers.Concatenate()([layers.Embedding(3000, 64)(ids), layers.Embedding(3000, 8)(ids)])
    x = layers.Conv1DTranspose(96, 3)(layers.SeparableConv1D(96, 3)(layers.MultiHeadAttention(4, 48)(x, x)))
    model = keras.Model(ids, layers.Dense(40)(layers.GRU(128)(layers.LSTM(128, return_sequences=True)(x))))
    path = saved(tmp_path, lambda ids: model(ids), *model.weights, ids=[None, 6])
    report = library.quantize(path, tmp_path / "int8")
    assert len(report["layers"]) == 14 and {layer["weights"] for layer in report["layers"]} == {"int8"}
    codes = [node.attr["value"].tensor for node in graph_of(tmp_path / "int8").node if node.op == "Const"]
    assert sum(len(tensor.tensor_content) for tensor in codes) < 4 * model.count_params() / 3.5
    assert report["bytes"] == {"before": size(path), "after": size(tmp_path / "int8")}
    inputs = {"ids": np.arange(12, dtype="int32").reshape(2, 6) * 200}
    wanted = tf.saved_model.load(str(tmp_path / "int8")).signatures["serving_default"](ids=tf.constant(inputs["ids"]))
    assert error(library.load(tmp_path / "int8").run(inputs)["y"], wanted["y"]) < 1e-5
    assert 1e-4 < error(wanted["y"], model(inputs["ids"])) < 0.03


def test_large_weights_stay_int8_in_memory(tmp_path):
    weights, inputs = tf.Variable(normal(600, 500)), {"x": normal(3, 600)}
    library.quantize(saved(tmp_path, lambda x: x @ weights, weights, x=[None, 600]), tmp_path / "int8")
    assert "int8 weights gemm" in kernels(tmp_path / "int8", tmp_path, inputs)
    assert error(library.load(tmp_path / "int8").run(inputs)["y"], Loaded(tmp_path / "int8").call(inputs)["y"]) < 1e-6


@pytest.mark.parametrize("ranges", ["min-max", "percentile", "percentile=99.9", "least-error"])
def test_convolutions_run_on_integers(tmp_path, ranges):
    shapes = [(1, 1, 10, 32), (3, 3, 32, 1), (2, 2, 32, 32)]
    expand, depthwise, project = weights = [tf.Variable(normal(*shape) / 3) for shape in shapes]

    def block(x):
        wide = tf.nn.relu(tf.nn.conv2d(x, expand, 1, "SAME"))
        y = tf.nn.silu(tf.nn.depthwise_conv2d(wide, depthwise, [1] * 4, "SAME"))
        return tf.nn.conv2d(y, project, 1, "SAME") + wide

    path, inputs = saved(tmp_path, block, *weights, x=[None, 9, 9, 10]), {"x": normal(3, 9, 9, 10, seed=1)}
    library.quantize(path, tmp_path / "int8", calibrate=normal(40, 9, 9, 10), ranges=ranges)
    got, original = library.load(tmp_path / "int8").run(inputs)["y"], block(**inputs)
    assert error(got, Loaded(tmp_path / "int8").call(inputs)["y"]) < 1e-3
    assert 1e-3 < error(got, original) < 0.06
    listed = kernels(tmp_path / "int8", tmp_path, inputs)
    assert (listed.count("int8 gemm"), listed.count("int8 depthwise")) == (2, 1)


@pytest.mark.parametrize(("low", "narrow"), [(-1.0, True), (-0.3, False)])
def test_ranges_from_training_are_kept(tmp_path, low, narrow):
    weights, rounded = tf.Variable(normal(32, 16) / 8), tf.quantization.fake_quant_with_min_max_vars

    def layer(x):
        return rounded(x, -1.0, 2.0) @ rounded(weights, low, 1.0, narrow_range=narrow)

    path, inputs = saved(tmp_path, layer, weights, x=[None, 32]), {"x": normal(5, 32)}
    (report,) = library.quantize(path, tmp_path / "int8", calibrate=100 * normal(20, 32))["layers"]
    assert (report["weights"], report["input"]) == ("int8", "int8")
    assert [node.op for node in graph_of(tmp_path / "int8").node if "Fake" in node.op] == ["FakeQuantWithMinMaxVars"]
    for call in (library.load(tmp_path / "int8").run, Loaded(tmp_path / "int8").call):
        assert error(call(inputs)["y"], layer(**inputs)) < 1e-5


def test_a_greatest_error_keeps_the_worst_layer_in_floats(dense, tmp_path):
    np.save(tmp_path / "x.npy", normal(50, 16))
    arguments = ["quantize", dense, "--calibrate", tmp_path / "x.npy", "--json", "-o"]
    free = json.loads(tfuse(*arguments, tmp_path / "free").stdout)
    assert free["output_errors"]["y"] > 0.2 and free["layers"][0]["error"] > 10 * free["layers"][1]["error"]
    held = json.loads(tfuse(*arguments, tmp_path / "held", "--max-error", "3%").stdout)
    assert [(layer["name"], layer["weights"]) for layer in held["layers"]] == [("first", "float32"), ("second", "int8")]
    measured = error(*(Loaded(path).call({"x": normal(50, 16)})["y"] for path in (tmp_path / "held", dense)))
    assert measured == pytest.approx(held["output_errors"]["y"], rel=0.02) and measured < 0.03
    assert "no layer became int8" in tfuse(*arguments, tmp_path / "none", "--max-error", 0).stderr


def test_every_form_of_data_gives_the_same_model(dense, tmp_path):
    x = normal(40, 16)
    frame = pd.DataFrame(x, columns=[f"x_{at}" for at in range(16)])
    np.savez(tmp_path / "unnamed.NPZ.npz", x.astype("float64"))
    frame.to_csv(tmp_path / "rows.csv", sep=";", index=False)
    frame.to_parquet(tmp_path / "rows.parquet")
    for name in ("unnamed.NPZ.npz", "rows.csv", "rows.parquet"):
        tfuse("quantize", dense, "-o", tmp_path / f"from-{name}-", "--calibrate", tmp_path / name)
    forms = [[x[:0], x], {"x": x, "label": x}, lambda: ([row[None]] for row in x), frame, tmp_path / "unnamed.NPZ.npz"]
    for at, data in enumerate(forms):
        library.quantize(dense, tmp_path / f"from-{at}", calibrate=data)
    first, *others = [library.load(path).run({"x": x})["y"] for path in tmp_path.glob("from-*")]
    assert len(others) == 7 and all(error(other, first) < 1e-3 for other in others)


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"x": normal(0, 16)}, "it is empty"),
        ({"x": np.where(np.arange(64).reshape(4, 16) == 40, np.nan, 1)}, "input 'x': row 3 holds NaN"),
        ({"x": np.full((1, 16), np.inf)}, "row 1 holds an infinity"),
        ({"x": normal(4, 15)}, "an array of shape [4, 15] does not fit the input x: float32[?, 16]"),
        ({"a": normal(4, 16), "b": normal(4)}, "for x: float32[?, 16]"),
        ({"x": np.full((4, 16), "text")}, "input 'x'"),
    ],
)
def test_bad_data_is_refused_with_its_cause(dense, tmp_path, arrays, cause):
    np.savez(tmp_path / "data.npz", **arrays)
    message = refusal("quantize", dense, "-o", tmp_path / "int8", "--calibrate", tmp_path / "data.npz")
    assert cause in message and "data.npz" in message
    with pytest.raises(library.Error) as raised:
        library.quantize(dense, tmp_path / "int8", calibrate=arrays)
    assert cause in str(raised.value) and not (tmp_path / "int8").exists()


@pytest.mark.parametrize(("rows", "cause"), [([], "it is empty"), (["1"] * 15 + ["nan"], "row 1 holds NaN")])
def test_a_bad_table_is_refused(dense, tmp_path, rows, cause):
    (tmp_path / "rows.csv").write_text(",".join(f"x_{at}" for at in range(16)) + "\n" + ",".join(rows))
    assert cause in refusal("quantize", dense, "-o", tmp_path / "int8", "--calibrate", tmp_path / "rows.csv")


def test_signatures_tables_and_state_survive(network, tmp_path):
    assert "generated inputs" in tfuse("quantize", network, "-o", tmp_path / "int8").stderr
    original, copy, x = Loaded(network), Loaded(tmp_path / "int8"), {"x": normal(2, 3)}
    for key, inputs in [("count", x), ("count", x), ("words", {"words": [b"bee"]})]:
        assert error(copy.call(inputs, key)["y"], original.call(inputs, key)["y"]) < 1e-6
    assert "already exists" in refusal("quantize", network, "-o", tmp_path / "int8")
    assert "`convert`" in refusal("quantize", network, "-o", tmp_path / "int8.tflite")
