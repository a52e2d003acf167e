//! Internal to tfuse: TensorFlow's files and op signatures.
