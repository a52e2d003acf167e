from itertools import count

import pytest
import tensorflow as tf


@pytest.fixture
def save(tmp_path):
    """Saves a function as a model. An input is a spec, or a float32 tensor's shape."""
    numbers = count()

    def save(function, owner=None, **specs):
        path, root = tmp_path / f"model{next(numbers)}", tf.Module()
        root.owner = owner
        specs = {name: it if isinstance(it, tf.TensorSpec) else tf.TensorSpec(it) for name, it in specs.items()}
        tf.saved_model.save(root, str(path), tf.function(function, autograph=False).get_concrete_function(**specs))
        return path

    return save
