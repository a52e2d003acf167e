"""Keeps TensorFlow quiet, and on the kernels that define its answers."""

import os

import pytest

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
os.environ.setdefault("CUDA_VISIBLE_DEVICES", "-1")

pytest.register_assert_rewrite("harness")


@pytest.fixture
def dataflow():
    """Makes `tf.cond`, `tf.while_loop` and `tf.TensorArray` build TensorFlow 1's ops."""
    import tensorflow as tf

    tf.compat.v1.disable_control_flow_v2()
    yield
    tf.compat.v1.enable_control_flow_v2()
