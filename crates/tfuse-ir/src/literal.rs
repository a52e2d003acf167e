//! A tensor as an op's attribute.

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use std::hash::{Hash, Hasher};
use tfuse_tensor::{Bytes, Tensor};

#[derive(Clone, Debug, PartialEq)]
pub struct Literal(pub Tensor);

impl Eq for Literal {}

impl Hash for Literal {
    fn hash<H: Hasher>(&self, state: &mut H) {
        /// Enough to tell weights apart without reading them all.
        const HASHED_BYTES: usize = 1024;
        (self.0.dtype(), self.0.shape()).hash(state);
        if self.0.dtype().is_plain() {
            self.0.bytes().iter().for_each(|bytes| bytes[..bytes.len().min(HASHED_BYTES)].hash(state));
        } else if let Ok(strings) = self.0.as_slice::<Bytes>() {
            strings.first().hash(state);
        }
    }
}

impl Serialize for Literal {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("{:?}", self.0))
    }
}

impl<'de> Deserialize<'de> for Literal {
    fn deserialize<D: Deserializer<'de>>(_: D) -> Result<Self, D::Error> {
        Err(serde::de::Error::custom("literals have no text form"))
    }
}
