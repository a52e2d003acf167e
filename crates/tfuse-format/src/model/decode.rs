//! Messages in the binary and the text format.

use crate::text::{text_to_binary, too_deep};
use bytes::Bytes;
use prost::Message;
use prost_reflect::text_format::FormatOptions;
use prost_reflect::{DescriptorPool, DynamicMessage, MessageDescriptor};
use std::fmt::Display;
use std::sync::LazyLock;
use tfuse_tensor::{Error, Result, ensure};

static SCHEMAS: LazyLock<DescriptorPool> = LazyLock::new(|| {
    let descriptors = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));
    DescriptorPool::decode(descriptors.as_slice()).expect("the build script compiled these schemas")
});

fn schema(name: &str) -> MessageDescriptor {
    SCHEMAS.get_message_by_name(&format!("tensorflow.{name}")).expect("the schemas have this message")
}

fn corrupt(name: &str, cause: impl Display) -> Error {
    Error::invalid(format_args!("the file is truncated or corrupt, or not a {name} ({cause})"))
}

/// The message of TensorFlow's that is called `name`, from either format.
pub(super) fn binary_form(name: &str, content: &Bytes) -> Result<Bytes> {
    if !is_text(content) {
        return Ok(content.clone());
    }
    text_to_binary(schema(name), content).map_err(|cause| corrupt(name, cause))
}

pub(super) fn decode<M: Message + Default>(name: &str, content: &Bytes) -> Result<M> {
    M::decode(binary_form(name, content)?).map_err(|error| match error.to_string() {
        cause if cause.ends_with("recursion limit reached") => too_deep(),
        cause => corrupt(name, cause),
    })
}

/// Fails for a graph with unknown fields, which have no names.
pub fn graph_as_text(binary: Bytes) -> Result<String> {
    let graph = DynamicMessage::decode(schema("GraphDef"), binary).map_err(|cause| corrupt("GraphDef", cause))?;
    let text = |skips| graph.to_text_format_with_options(&FormatOptions::new().pretty(true).skip_unknown_fields(skips));
    let known = text(true);
    ensure!(known.len() == text(false).len(), "the graph has fields that only the binary format can keep");
    Ok(known + "\n")
}

/// A binary graph has a control character, the tag of a field, right after its first node's name.
fn is_text(content: &[u8]) -> bool {
    content.iter().take(4096).all(|byte| !byte.is_ascii_control() || byte.is_ascii_whitespace())
}
