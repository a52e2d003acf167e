//! Messages that are written again with the fields that their Rust types lack.

use crate::proto::{FunctionDef, GraphDef, MetaGraphDef, NodeDef, SavedModel};
use bytes::Bytes;
use prost::Message;
use prost_reflect::{DescriptorPool, DynamicMessage, ReflectMessage, Value};
use std::collections::HashMap;
use std::ops::{Deref, DerefMut};
use std::sync::LazyLock;
use tfuse_tensor::{Error, Result};

/// The fields that the Rust types have. A map is the list that it is on the wire, so that its order stays.
static KNOWN: LazyLock<DescriptorPool> = LazyLock::new(|| {
    let descriptors = include_bytes!(concat!(env!("OUT_DIR"), "/known_descriptors.bin"));
    DescriptorPool::decode(descriptors.as_slice()).expect("the build script compiled these schemas")
});

pub trait Named: Message + Default + PartialEq {
    const NAME: &str;
}

macro_rules! named {
    ($($type:ident),+) => { $(impl Named for $type { const NAME: &str = concat!("tensorflow.", stringify!($type)); })+ };
}

named!(FunctionDef, GraphDef, MetaGraphDef, NodeDef, SavedModel);

/// A message, and the bytes that it was read from.
#[derive(Clone, Debug, Default)]
pub struct Whole<M> {
    known: M,
    original: Bytes,
}

impl<M: Named> Whole<M> {
    pub fn decode(original: Bytes) -> Result<Self> {
        Ok(Self { known: M::decode(original.clone()).map_err(corrupt)?, original })
    }

    /// Each unknown field stays in the message that held it, for as long as that exists.
    pub fn encode(&self) -> Result<Bytes> {
        if M::decode(self.original.clone()).is_ok_and(|original| original == self.known) {
            return Ok(self.original.clone());
        }
        let mut edited = dynamic::<M>(self.known.encode_to_vec().into())?;
        graft(&dynamic::<M>(self.original.clone())?, &mut edited);
        Ok(edited.encode_to_vec().into())
    }

    /// Changes the message by its fields' names, which can move a part with all that it holds.
    pub fn reflect<T>(&mut self, change: impl FnOnce(&mut DynamicMessage) -> T) -> Result<T> {
        let mut message = dynamic::<M>(self.encode()?)?;
        let result = change(&mut message);
        *self = Self::decode(message.encode_to_vec().into())?;
        Ok(result)
    }

    /// Removes the messages of a field, which a path of names leads to.
    pub fn take<P: Named>(&mut self, path: &[&str]) -> Result<Vec<Whole<P>>> {
        let taken = self.reflect(|message| {
            let (last, outer) = path.split_last()?;
            let parent = outer.iter().try_fold(message, |message, name| {
                message.has_field_by_name(name).then(|| message.get_field_by_name_mut(name)?.as_message_mut())?
            });
            parent?.take_field_by_name(last)
        })?;
        let values = match taken {
            Some(Value::List(values)) => values,
            single => single.into_iter().collect(),
        };
        let bytes = |value: Value| match value {
            Value::Message(message) => message.encode_to_vec().into(),
            other => other.as_bytes().cloned().unwrap_or_default(),
        };
        values.into_iter().map(|value| Whole::decode(bytes(value))).collect()
    }
}

impl<M> From<M> for Whole<M> {
    fn from(known: M) -> Self {
        Self { known, original: Bytes::new() }
    }
}

impl<M> Deref for Whole<M> {
    type Target = M;

    fn deref(&self) -> &M {
        &self.known
    }
}

impl<M> DerefMut for Whole<M> {
    fn deref_mut(&mut self) -> &mut M {
        &mut self.known
    }
}

fn corrupt(error: prost::DecodeError) -> Error {
    Error::invalid(format_args!("the file is corrupt ({error})"))
}

fn dynamic<M: Named>(bytes: Bytes) -> Result<DynamicMessage> {
    let schema = KNOWN.get_message_by_name(M::NAME).expect("the schemas have this message");
    DynamicMessage::decode(schema, bytes).map_err(corrupt)
}

fn graft(original: &DynamicMessage, edited: &mut DynamicMessage) {
    let mut unknown = Vec::new();
    original.unknown_fields().for_each(|field| field.encode(&mut unknown));
    edited.merge(&unknown[..]).expect("these fields were read before");
    for (field, value) in original.fields() {
        // An entry whose value has nothing known is written without one.
        if !edited.has_field(&field) && !is_entry(original) {
            continue;
        }
        match (value, edited.get_field_mut(&field)) {
            (Value::Message(original), Value::Message(edited)) => graft(original, edited),
            (Value::List(originals), Value::List(edited)) => {
                let originals: HashMap<_, _> = (originals.iter().zip(0..))
                    .filter_map(|(value, position)| {
                        Some((identity(value.as_message()?, position), value.as_message()?))
                    })
                    .collect();
                for (edited, position) in edited.iter_mut().filter_map(Value::as_message_mut).zip(0..) {
                    originals.get(&identity(edited, position)).inspect(|original| graft(original, edited));
                }
            }
            _ => {}
        }
    }
}

/// A map's entry is known by its key, and any other element by its position.
fn identity(element: &DynamicMessage, position: usize) -> String {
    let key = element.get_field_by_name("key").filter(|_| is_entry(element));
    key.map_or_else(|| position.to_string(), |key| format!("{key:?}"))
}

fn is_entry(message: &DynamicMessage) -> bool {
    message.descriptor().name().ends_with("Entry")
}
