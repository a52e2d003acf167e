//! Messages from the binary and the text format.

use crate::text::{text_to_binary, too_deep};
use bytes::Bytes;
use prost::Message;
use prost_reflect::DescriptorPool;
use std::sync::LazyLock;
use tfuse_tensor::{Error, Result};

static SCHEMAS: LazyLock<DescriptorPool> = LazyLock::new(|| {
    let descriptors = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));
    DescriptorPool::decode(descriptors.as_slice()).expect("the build script compiled these schemas")
});

/// Decodes the message of TensorFlow's that is called `name`, in either format.
pub(super) fn decode<M: Message + Default>(name: &str, content: &Bytes) -> Result<M> {
    let corrupt = |cause| Error::invalid(format_args!("the file is truncated or corrupt, or not a {name} ({cause})"));
    let schema = || SCHEMAS.get_message_by_name(&format!("tensorflow.{name}")).expect("the schemas have this message");
    let binary = if is_text(content) { text_to_binary(schema(), content).map_err(corrupt)? } else { content.clone() };
    M::decode(binary).map_err(|error| match error.to_string() {
        cause if cause.ends_with("recursion limit reached") => too_deep(),
        cause => corrupt(Error::invalid(cause)),
    })
}

/// A binary graph has a control character, the tag of a field, right after its first node's name.
fn is_text(content: &[u8]) -> bool {
    content.iter().take(4096).all(|byte| !byte.is_ascii_control() || byte.is_ascii_whitespace())
}
