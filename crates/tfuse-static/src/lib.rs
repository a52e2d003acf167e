//! `tfuse-embed` as a static library. A crate that Rust programs can depend on would get no link-time optimisation,
//! which is what keeps a C program small.

use tfuse_embed as _;
