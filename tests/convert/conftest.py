from itertools import count

import numpy as np
import pytest
import tensorflow as tf
from litert import RESOLVERS, Runtime, run_converter


class Bench:
    """Saves functions as models, and converts them, in a test's own folder."""

    def __init__(self, folder):
        self.folder, self.numbers = folder, count()

    def path(self, suffix=""):
        return self.folder / f"{next(self.numbers)}{suffix}"

    def save(self, function, owner=None, **specs):
        """An input is a spec, or a float32 tensor's shape."""
        return self.save_all({"serving_default": (function, specs)}, owner)

    def save_all(self, signatures, owner=None):
        def concrete(function, specs):
            specs = {name: it if isinstance(it, tf.TensorSpec) else tf.TensorSpec(it) for name, it in specs.items()}

            def named(**inputs):
                outputs = function(**inputs)
                return outputs if isinstance(outputs, dict) else {"y": outputs}

            return tf.function(named, autograph=False).get_concrete_function(**specs)

        path, root = self.path(), tf.Module()
        root.owner = owner
        tf.saved_model.save(root, str(path), {key: concrete(*it) for key, it in signatures.items()})
        return path

    def convert(self, model, *flags):
        path = self.path(".tflite")
        done = run_converter(model, "-o", path, *flags)
        assert done.returncode == 0, done.stderr
        return path

    def refusal(self, model, *flags):
        path = self.path(".tflite")
        done = run_converter(model, "-o", path, *flags)
        assert done.returncode == 1, done.stderr
        assert not path.exists()
        return done.stderr

    def check(self, function, calls, owner=None, **specs):
        """Holds one loaded file to TensorFlow on each call in turn, with and without XNNPACK. Returns the file."""
        path = self.convert(self.save(function, owner, **specs))
        wanted = [function(**{name: tf.constant(it) for name, it in call.items()}) for call in calls]
        for resolver in RESOLVERS.values():
            runtime = Runtime(path, resolver)
            for call, want in zip(calls, wanted, strict=True):
                got, want = runtime(call), want if isinstance(want, dict) else {"y": want}
                assert got.keys() == want.keys()
                for name, tensor in want.items():
                    assert_agrees(got[name], tensor.numpy())
        return path


def assert_agrees(got, want):
    if want.dtype.kind != "f":
        assert got.tolist() == want.tolist()
        assert got.dtype == want.dtype or want.dtype == object
        return
    np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-4 * np.sqrt(np.mean(np.square(want))), strict=True)


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path)
