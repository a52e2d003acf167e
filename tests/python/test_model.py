"""Loading, describing and calling a model."""

import inspect
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from types import MappingProxyType

import numpy as np
import pytest

import tfuse


def test_the_example_reads_digits_as_well_as_tensorflow_does(digits, test_set):
    probabilities = digits.run({"image": test_set["image"]})["probabilities"]
    assert (probabilities.argmax(axis=1) == test_set["label"]).sum() == 353


def test_a_model_describes_itself(digits):
    image = digits.inputs["image"]
    assert (image.name, image.dtype, image.shape, image.optional) == ("image", np.float32, (None, 8, 8, 1), False)
    assert {name: info.shape for name, info in digits.outputs.items()} == {"probabilities": (None, 10)}
    assert digits.signatures == ["serve", "serving_default"]
    assert "image: float32[?, 8, 8, 1]" in repr(digits)


def test_another_signature_takes_any_mapping(digits, test_set):
    inputs = MappingProxyType({"image": test_set["image"][:2]})
    np.testing.assert_equal(digits.run(inputs, "serve"), digits.run(inputs))


def test_a_saved_model_s_tensors_can_be_fed_and_fetched(digits, digits_path, test_set):
    feed, fetch = digits.inputs["image"].tensor_name, digits.outputs["probabilities"].tensor_name
    image = test_set["image"][:2]
    outputs = tfuse.load(digits_path, feed=[feed], fetch=fetch, tags=["serve"], threads=1).run({feed: image})
    np.testing.assert_equal(outputs, {fetch: digits.run({"image": image})["probabilities"]})


def test_a_new_batch_size_compiles_nothing(digits_path, test_set):
    model = tfuse.load(digits_path)
    for batch in [1, 0, 5, 17]:
        assert model.run({"image": test_set["image"][:batch]})["probabilities"].shape == (batch, 10)
    assert model._compilations == 1


def test_many_threads_get_the_same_bits(digits, test_set):
    def bits(batch):
        return digits.run({"image": test_set["image"][:batch]})["probabilities"].tobytes()

    batches = [1, 2, 3, 9]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(bits, batches * 8)) == [bits(batch) for batch in batches] * 8


def test_the_newest_version_is_taken_and_named(digits_path, tmp_path):
    (tmp_path / "9").mkdir()
    shutil.copytree(digits_path, tmp_path / "10")
    with pytest.warns(UserWarning, match="version 10, the newest"):
        assert tfuse.load(tmp_path).version == 10
    for write, name in [(tfuse.quantize, "int8"), (tfuse.convert, "digits.tflite")]:
        with pytest.warns(UserWarning, match="version 10, the newest") as caught:
            write(tmp_path, tmp_path / name)
        assert caught[0].filename == __file__


def test_tags_are_spelled_as_on_the_command_line(digits_path):
    assert tfuse.load(digits_path, tags=" serve,").signatures == tfuse.load(digits_path, tags=["serve"]).signatures


def test_the_notes_of_quantizing_are_warnings(load_graph, tmp_path):
    model = load_graph(("x", "Placeholder", [], {"dtype": "FLOAT"}), ("y", "Neg", ["x"], {"T": "FLOAT"}))
    with pytest.warns(UserWarning) as caught:
        report = tfuse.quantize(model._path, tmp_path / "int8.pb")
    assert [str(warning.message) for warning in caught] == report["notes"] != []


def test_help_shows_the_options_of_score(digits):
    assert {"keep", "map", "read_files", "binary", "batch_size"} < set(inspect.signature(digits.score).parameters)


def test_importing_loads_nothing_heavy():
    subprocess.run([sys.executable, "-c", "import sys, tfuse; assert 'numpy' not in sys.modules"], check=True)


@pytest.fixture
def long_call(load_graph):
    """A call that would take minutes."""
    products = [(f"x{i + 1}", "MatMul", [f"x{i}", "x0"], {"T": "FLOAT"}) for i in range(1000)]
    model = load_graph(("x0", "Placeholder", [], {"dtype": "FLOAT"}), *products, threads=1)
    return lambda **limits: model.run({"x0": np.zeros((2048, 2048), np.float32)}, **limits)


def test_a_timeout_stops_a_call(long_call):
    with pytest.raises(tfuse.Error, match="deadline"):
        long_call(timeout=0.2)


def test_ctrl_c_from_another_thread_stops_a_call(long_call):
    # The timer can fire only if the call has released the GIL.
    threading.Timer(0.5, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt) as raised:
        try:
            long_call(timeout=30)
        except tfuse.Error:
            threading.Event().wait(1)
    assert raised.value.__context__ is None
