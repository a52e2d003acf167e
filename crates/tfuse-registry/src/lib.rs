//! Internal to tfuse: `Model` resources, their selectors, and their store, by Kubernetes' conventions.

mod catalog;
mod disk;
mod names;
mod resource;
mod selector;
mod spec;
mod status;

pub use catalog::{Catalog, Edit, Event, Expired, Snapshot};
pub use resource::{API_VERSION, GROUP, Invalid, KIND, Metadata, Model, now};
pub use selector::Selector;
pub use spec::{All, Batching, Latest, OnDemand, Spec, Specific, VersionPolicy, is_digest};
pub use status::{Condition, Phase, Source, Status, VersionState, VersionStatus};
