import contextlib
import functools

import pytest
import tensorflow as tf
from registries import Registry
from served import Server, model_list, publish

ECHOED = ["bool", "int8", "uint8", "uint16", "int32", "int64", "uint64", "float16", "float32", "float64", "complex64"]


def signature(function, **inputs):
    specs = [tf.TensorSpec(shape, dtype, name) for name, (dtype, shape) in inputs.items()]
    return tf.function(function, autograph=False).get_concrete_function(*specs)


@pytest.fixture(scope="session")
def scale(tmp_path_factory):
    """Gives the folder of a model that multiplies by a factor, which is a variable."""

    @functools.cache
    def save(factor):
        module, path = tf.Module(), tmp_path_factory.mktemp("scale")
        module.factor = tf.Variable([float(factor)] * 3)
        tf.saved_model.save(module, path, signature(lambda x: {"y": x * module.factor}, x=("float32", [None, 3])))
        return path

    return save


@pytest.fixture(scope="session")
def unsupported(tmp_path_factory):
    path = tmp_path_factory.mktemp("unsupported")
    tf.saved_model.save(tf.Module(), path, signature(lambda x: {"y": tf.random.gamma([1], x)}, x=("float32", [None])))
    return path


@pytest.fixture(scope="session")
def various_path(tmp_path_factory):
    """The base path of a model with a signature for each thing that a test needs."""
    module, base = tf.Module(), tmp_path_factory.mktemp("various")
    module.calls = tf.Variable(0)
    table, vector, rows = tf.constant([10.0, 20.0, 30.0]), ("float32", [None]), ("float32", [None, None])

    def features(inputs):
        layout = {"x": tf.io.FixedLenFeature([], "float32"), "n": tf.io.FixedLenFeature([], "int64", 0)}
        parsed = tf.io.parse_example(inputs, layout)
        return parsed["x"] + tf.cast(parsed["n"], "float32")

    def classify(inputs):
        x = features(inputs)
        return {"scores": tf.stack([x, -x], 1), "classes": tf.broadcast_to(["up", "down"], [tf.size(x), 2])}

    def spin(n):
        return {"y": tf.while_loop(lambda i, y: i < n, lambda i, y: (i + 1, y * 0.5 + 1), (n * 0, 0.0))[1]}

    signatures = {
        "serving_default": signature(lambda a, b: {"sum": a + b, "product": a * b}, a=vector, b=vector),
        "text": signature(lambda s: {"text": tf.identity(s), "text_bytes": tf.identity(s)}, s=("string", [None])),
        "rows": signature(lambda x: {"y": tf.reduce_sum(x, 1)}, x=rows),
        "centre": signature(lambda x: {"y": x - tf.reduce_mean(x)}, x=vector),
        "lookup": signature(lambda i: {"found": tf.gather(table, i), "next": i + 1}, i=("int32", [None])),
        "count": signature(lambda n: {"calls": module.calls.assign_add(n)}, n=("int32", [])),
        "spin": signature(spin, n=("int64", [])),
        "gamma": signature(lambda x: {"y": tf.random.gamma([1], x)}, x=vector),
        "classify": signature(classify, inputs=("string", [None])),
        "regress": signature(lambda inputs: {"outputs": features(inputs)}, inputs=("string", [None])),
    }
    signatures |= {dtype: signature(lambda x: {"y": tf.identity(x)}, x=(dtype, None)) for dtype in ECHOED}
    tf.saved_model.save(module, base / "7", signatures)
    return base


@pytest.fixture(scope="session")
def server(tmp_path_factory, scale, various_path):
    """Serves `various` as `v`, and as `m` two versions of `scale`, of which 1 is labelled `stable`."""
    folder = tmp_path_factory.mktemp("server")
    for version in (1, 2):
        publish(scale(version), folder / "m", version)
    more = "model_version_policy { all {} } version_labels { key: 'stable' value: 1 }"
    (folder / "models.config").write_text(model_list(m=(folder / "m", more), v=various_path))
    with Server(folder, f"--model_config_file={folder}/models.config") as running:
        yield running


@pytest.fixture
def start(tmp_path):
    """Starts a server, which ends with the test."""
    with contextlib.ExitStack() as servers:
        yield lambda *flags, **options: servers.enter_context(Server(tmp_path, *flags, **options))


@pytest.fixture
def start_various(start, various_path):
    return functools.partial(start, "--model_name=v", f"--model_base_path={various_path}")


@pytest.fixture
def start_registry(tmp_path, scale):
    """Starts a server with a registry. Its root has `m`, whose versions 1 and 2 multiply by those numbers."""
    for version in (1, 2):
        publish(scale(version), tmp_path / "root/m", version)
    with contextlib.ExitStack() as servers:
        yield lambda *flags, **options: servers.enter_context(Registry(tmp_path, *flags, **options))
