from pathlib import Path

import numpy as np
import pytest

import tfuse

DIGITS = Path(__file__).parents[2] / "examples" / "digits"


@pytest.fixture(scope="session")
def digits_path():
    return DIGITS / "model"


@pytest.fixture(scope="session")
def digits(digits_path):
    return tfuse.load(digits_path)


@pytest.fixture(scope="session")
def test_set():
    with np.load(DIGITS / "test_set.npz") as arrays:
        return dict(arrays)


@pytest.fixture
def load_graph(tmp_path):
    """Loads a GraphDef of nodes that are each (name, op, inputs, the dtype of each type attribute)."""

    def load(*nodes, **options):
        lines = []
        for name, op, inputs, dtypes in nodes:
            attrs = " ".join(f"attr {{ key: '{key}' value {{ type: DT_{dtype} }} }}" for key, dtype in dtypes.items())
            lines.append(f"node {{ name: '{name}' op: '{op}' input: {inputs} {attrs} }}")
        path = tmp_path / f"graph{len(list(tmp_path.iterdir()))}.pbtxt"
        path.write_text("\n".join(lines))
        return tfuse.load(path, **options)

    return load


@pytest.fixture
def echo(load_graph):
    """Makes a function that passes a value through a model whose input has the given dtype."""

    def make(dtype):
        model = load_graph(("x", "Placeholder", [], {"dtype": dtype}), ("y", "Identity", ["x"], {"T": dtype}))
        return lambda value: model.run({"x": value})["y:0"]

    return make
