//! The `Model` resource.

use crate::names::{KEY_RULE, NAME_RULE, VALUE_RULE, is_key, is_name, is_value};
use crate::{Spec, Status};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::collections::BTreeMap;
use std::fmt::Display;
use std::time::{Duration, SystemTime};

pub const GROUP: &str = "tfuse.dev";
pub const API_VERSION: &str = "tfuse.dev/v1";
pub const KIND: &str = "Model";

/// Kubernetes' own limit.
const MAX_ANNOTATION_BYTES: usize = 256 << 10;

/// Its JSON is also how the registry stores it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Model {
    pub api_version: String,
    pub kind: String,
    pub metadata: Metadata,
    pub spec: Spec,
    pub status: Status,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Metadata {
    pub name: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub generate_name: String,
    pub uid: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub resource_version: String,
    pub generation: u64,
    pub creation_timestamp: String,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub annotations: BTreeMap<String, String>,
}

/// A field that is at fault.
#[derive(Debug, PartialEq)]
pub struct Invalid {
    pub field: String,
    pub cause: String,
}

impl Invalid {
    pub fn new(field: impl Display, cause: impl Display) -> Self {
        Self { field: field.to_string(), cause: cause.to_string() }
    }

    pub(crate) fn unless(holds: bool, field: &str, cause: impl Display) -> Result<(), Self> {
        if holds { Ok(()) } else { Err(Self::new(field, cause)) }
    }
}

impl Display for Invalid {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}: {}", self.field, self.cause)
    }
}

impl std::error::Error for Invalid {}

pub fn now() -> String {
    humantime::format_rfc3339_seconds(SystemTime::now()).to_string()
}

impl Model {
    pub fn new(name: String, spec: Spec) -> Self {
        let metadata = Metadata { name, ..Metadata::default() };
        Self { api_version: API_VERSION.into(), kind: KIND.into(), metadata, spec, status: Status::default() }
    }

    /// Reads what a client sent, but for its status. Kubernetes would drop an unknown field, such as a misspelt digest.
    pub fn from_client(mut json: Value) -> Result<Self, Invalid> {
        drop_nulls(&mut json);
        json.as_object_mut().map(|object| object.remove("status"));
        if let Some(metadata) = json.get_mut("metadata").and_then(Value::as_object_mut) {
            // Tools add these, and they ask nothing of the server.
            metadata.retain(|key, _| !["namespace", "managedFields", "selfLink"].contains(&&**key));
        }
        let model: Self = serde_path_to_error::deserialize(json).map_err(|it| Invalid::new(it.path(), it.inner()))?;
        Invalid::unless(model.api_version == API_VERSION, "apiVersion", format_args!("must be {API_VERSION}"))?;
        Invalid::unless(model.kind == KIND, "kind", format_args!("must be {KIND}"))?;
        Ok(model)
    }

    pub fn name(&self) -> &str {
        &self.metadata.name
    }

    pub fn age(&self) -> Duration {
        let created = humantime::parse_rfc3339(&self.metadata.creation_timestamp);
        created.ok().and_then(|created| created.elapsed().ok()).unwrap_or_default()
    }

    /// Gives a new model what only the server sets, and a name if it asks for one.
    pub fn begin_life(&mut self) {
        let Metadata { name, generate_name, uid, generation, creation_timestamp, .. } = &mut self.metadata;
        (*uid, *generation, *creation_timestamp) = (uuid::Uuid::new_v4().to_string(), 1, now());
        if name.is_empty() && !generate_name.is_empty() {
            *name = format!("{generate_name}{}", &uid[..8]);
        }
    }

    /// Takes what only the server sets from the model that this one replaces.
    pub fn succeed(&mut self, old: &Self) {
        let (labels, annotations) = (self.metadata.labels.clone(), std::mem::take(&mut self.metadata.annotations));
        let generation = old.metadata.generation + u64::from(self.spec != old.spec);
        self.metadata = Metadata { labels, annotations, generation, ..old.metadata.clone() };
        self.status = old.status.clone();
    }

    pub fn check_name(&self) -> Result<(), Invalid> {
        Invalid::unless(is_name(self.name()), "metadata.name", format_args!("'{}' {NAME_RULE}", self.name()))
    }

    pub fn check_labels(&self) -> Result<(), Invalid> {
        let Metadata { labels, annotations, .. } = &self.metadata;
        for (key, value) in labels {
            Invalid::unless(is_key(key), "metadata.labels", format_args!("the key '{key}' {KEY_RULE}"))?;
            Invalid::unless(is_value(value), "metadata.labels", format_args!("the value '{value}' {VALUE_RULE}"))?;
        }
        for key in annotations.keys() {
            let is_valid = is_key(&key.to_ascii_lowercase());
            Invalid::unless(is_valid, "metadata.annotations", format_args!("the key '{key}' {KEY_RULE}"))?;
        }
        let bytes: usize = annotations.iter().chain(labels).map(|(key, value)| key.len() + value.len()).sum();
        Invalid::unless(bytes <= MAX_ANNOTATION_BYTES, "metadata", "labels and annotations are limited to 256 KiB")
    }
}

/// A null stands for a field that is not set. The parser has bounded the depth.
fn drop_nulls(json: &mut Value) {
    if let Value::Object(fields) = json {
        fields.retain(|_, value| !value.is_null());
        fields.values_mut().for_each(drop_nulls);
    }
}
