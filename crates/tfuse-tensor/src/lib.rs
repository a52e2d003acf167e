//! Internal to tfuse: dtypes, tensors and symbolic dimensions.
