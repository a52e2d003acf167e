//! Internal to tfuse: what each op means, in plain Rust.
