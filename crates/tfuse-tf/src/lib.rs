//! Internal to tfuse: lowering TensorFlow's graphs to the graph IR.
