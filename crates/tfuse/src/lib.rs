//! Runs TensorFlow models as native vector code.
