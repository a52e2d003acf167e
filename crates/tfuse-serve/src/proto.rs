//! The messages and services that are generated from the schemas in `proto/`.

use prost_reflect::{DescriptorPool, MessageDescriptor};
use std::sync::LazyLock;

#[allow(clippy::all, dead_code)]
pub mod serving {
    include!(concat!(env!("OUT_DIR"), "/tensorflow.serving.rs"));
}

#[allow(clippy::all)]
pub mod inference {
    include!(concat!(env!("OUT_DIR"), "/inference.rs"));
}

pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));

/// The schema of one of TensorFlow Serving's messages.
pub fn schema(name: &str) -> MessageDescriptor {
    static POOL: LazyLock<DescriptorPool> =
        LazyLock::new(|| DescriptorPool::decode(DESCRIPTORS).expect("the build script compiled these schemas"));
    POOL.get_message_by_name(&format!("tensorflow.serving.{name}")).expect("the schemas have this message")
}
