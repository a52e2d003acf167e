import pytest
import tensorflow as tf
from scored import Command


@pytest.fixture
def score(tmp_path):
    return Command(tmp_path)


@pytest.fixture(scope="session")
def save(tmp_path_factory):
    """Saves a function of the named inputs, each given by its dtype and shape."""

    def save(function, module=None, **inputs):
        specs = [tf.TensorSpec(shape, dtype, name) for name, (dtype, shape) in inputs.items()]
        path, concrete = tmp_path_factory.mktemp("model"), tf.function(function, autograph=False)
        tf.saved_model.save(module or tf.Module(), path, concrete.get_concrete_function(*specs))
        return path

    return save


@pytest.fixture(scope="session")
def table_model(save):
    """`y` is x + 10 n + 100 times the length of `word`."""

    def function(x, n, word):
        return {"y": x + tf.cast(10 * n[:, 0] + 100 * tf.strings.length(word), "float32")}

    return save(function, x=("float32", [None]), n=("int32", [None, 1]), word=("string", [None]))


@pytest.fixture(scope="session")
def vector_model(save):
    module = tf.Module()
    module.weights = tf.Variable([1.0, 10.0, 100.0])
    return save(lambda x: {"y": tf.reduce_sum(x * module.weights, 1)}, module, x=("float32", [None, 3]))


@pytest.fixture(scope="session")
def example_model(save):
    """Needs `x`. `n` is 7 by default, and `tags` has any length."""

    def function(examples):
        layout = {
            "x": tf.io.FixedLenFeature([], "float32"),
            "n": tf.io.FixedLenFeature([1], "int64", [7]),
            "tags": tf.io.VarLenFeature("string"),
        }
        parsed = tf.io.parse_example(examples, layout)
        joined = tf.strings.reduce_join(tf.RaggedTensor.from_sparse(parsed["tags"]), 1, separator="|")
        return {"y": parsed["x"] + tf.cast(parsed["n"][:, 0], "float32"), "joined": joined}

    return save(function, examples=("string", [None]))


@pytest.fixture(scope="session")
def centring_model(save):
    return save(lambda x: {"y": x - tf.reduce_mean(x)}, x=("float32", [None]))
