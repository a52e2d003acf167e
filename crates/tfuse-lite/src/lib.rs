//! Internal to tfuse: converting models to TensorFlow Lite's format.
