//! What the server says of a `Model`.

use crate::spec::is_default;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    pub source: Source,
    /// The latest generation whose versions have all been tried.
    pub observed_generation: u64,
    pub phase: Phase,
    #[serde(skip_serializing_if = "is_default")]
    pub message: String,
    #[serde(skip_serializing_if = "is_default")]
    pub conditions: Vec<Condition>,
    /// Highest first.
    #[serde(skip_serializing_if = "is_default")]
    pub versions: Vec<VersionStatus>,
}

/// Who owns the spec.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Source {
    #[default]
    Registry,
    /// Flags, a config file or a reload request.
    Config,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Phase {
    #[default]
    Loading,
    Ready,
    /// It loads on demand, and there is none.
    Idle,
    Failed,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Condition {
    pub r#type: String,
    pub status: String,
    pub reason: String,
    pub message: String,
    pub observed_generation: u64,
    pub last_transition_time: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct VersionStatus {
    pub version: i64,
    pub state: VersionState,
    #[serde(skip_serializing_if = "is_default")]
    pub digest: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub memory_bytes: Option<usize>,
    #[serde(skip_serializing_if = "is_default")]
    pub error: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum VersionState {
    Idle,
    Loading,
    Available,
    Unloading,
    Failed,
}
