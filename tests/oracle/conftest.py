import pytest

pytest.register_assert_rewrite("harness")


@pytest.fixture
def dataflow():
    """Makes `tf.cond`, `tf.while_loop` and `tf.TensorArray` build TensorFlow 1's ops."""
    import tensorflow as tf

    tf.compat.v1.disable_control_flow_v2()
    yield
    tf.compat.v1.enable_control_flow_v2()
