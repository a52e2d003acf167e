import shlex

import numpy as np
import pytest
import tensorflow as tf
from c_build import ROOT, cc, needs_other_programs, ours, run

MODEL = ROOT / "examples/digits/model"
PICTURE = " ######  ++++##     +#+   #####   +##+     #+     +#      #+    "


@pytest.fixture(scope="module")
def answer():
    image = np.float32([8 * " +#".index(mark) for mark in PICTURE]).reshape(1, 8, 8, 1)
    model = tf.saved_model.load(MODEL)
    probabilities = model.signatures["serving_default"](image=tf.constant(image))["probabilities"].numpy()[0]
    return f"{probabilities.argmax()} with probability {probabilities.max():.3f}\n"


def test_digits(prefix, answer, tmp_path):
    cc(ROOT / "examples/c_api/digits.c", f"-I{prefix}/include", *ours(prefix), "-o", tmp_path / "digits")
    assert run(tmp_path / "digits", MODEL).stdout == answer


@needs_other_programs
def test_eager_through_pkg_config(prefix, tmp_path):
    flags = run("pkg-config", "--cflags", "--libs", "tfuse", PKG_CONFIG_PATH=prefix / "lib/pkgconfig").stdout
    cc(ROOT / "examples/c_api/eager.c", *shlex.split(flags), "-o", tmp_path / "eager")
    assert run(tmp_path / "eager", LD_LIBRARY_PATH=prefix / "lib").stdout == "7 10\n15 22\n"


@needs_other_programs
def test_the_tensorflow_crate(prefix, answer):
    # Without this, the crate's build would fetch TensorFlow's library.
    environment = {"PKG_CONFIG_PATH": prefix / "lib/pkgconfig", "LD_LIBRARY_PATH": prefix / "lib"}
    run("pkg-config", "--exists", "tensorflow", **environment)
    command = ["cargo", "run", "--locked", "--manifest-path", ROOT / "examples/tensorflow_crate/Cargo.toml", MODEL]
    assert run(*command, **environment).stdout == answer
