//! What a `Model` asks for.

use crate::Invalid;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// Declares a part of a spec. What a client left out stays left out.
macro_rules! parts {
    ($($(#[$doc:meta])* $name:ident { $($(#[$field_doc:meta])* $field:ident: $type:ty,)* })+) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
        #[serde(default, deny_unknown_fields, rename_all = "camelCase")]
        pub struct $name {
            $($(#[$field_doc])* #[serde(skip_serializing_if = "is_default")] pub $field: $type,)*
        }
    )+};
}

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

parts! {
    Spec {
        base_path: String,
        /// Makes the base path a model itself, rather than a folder of versions.
        single_version: Option<i64>,
        version_policy: Option<VersionPolicy>,
        version_labels: BTreeMap<String, i64>,
        batching: Option<Batching>,
        digest: Option<String>,
        on_demand: Option<OnDemand>,
    }
    /// At most one is set.
    VersionPolicy {
        latest: Option<Latest>,
        all: Option<All>,
        specific: Option<Specific>,
    }
    Latest {
        num_versions: Option<u32>,
    }
    All {}
    Specific {
        versions: Vec<i64>,
    }
    /// As in TensorFlow Serving's batching parameters.
    Batching {
        max_batch_size: Option<i64>,
        batch_timeout_micros: Option<i64>,
        max_enqueued_batches: Option<i64>,
        num_batch_threads: Option<i64>,
        enable_large_batch_splitting: Option<bool>,
        max_execution_batch_size: Option<i64>,
    }
    OnDemand {
        idle_seconds: Option<u32>,
    }
}

/// `sha512-`, and 64 bytes in base64.
pub fn is_digest(text: &str) -> bool {
    let digits = text.strip_prefix("sha512-").and_then(|rest| rest.strip_suffix("==")).unwrap_or_default();
    digits.len() == 86 && digits.chars().all(|it| it.is_ascii_alphanumeric() || "+/".contains(it))
}

impl Spec {
    pub fn check(&self) -> Result<(), Invalid> {
        Invalid::unless(!self.base_path.is_empty(), "spec.basePath", "is required")?;
        if let Some(VersionPolicy { latest, all, specific }) = &self.version_policy {
            let count = [latest.is_some(), all.is_some(), specific.is_some()].into_iter().filter(|&it| it).count();
            Invalid::unless(count <= 1, "spec.versionPolicy", "may have only one of latest, all and specific")?;
            let is_positive = latest.as_ref().is_none_or(|latest| latest.num_versions != Some(0));
            Invalid::unless(is_positive, "spec.versionPolicy.latest.numVersions", "must be at least 1")?;
            let has_versions = specific.as_ref().is_none_or(|specific| !specific.versions.is_empty());
            Invalid::unless(has_versions, "spec.versionPolicy.specific.versions", "is required")?;
        }
        Invalid::unless(!self.version_labels.contains_key(""), "spec.versionLabels", "a label cannot be empty")?;
        let is_positive = self.on_demand.as_ref().is_none_or(|on_demand| on_demand.idle_seconds != Some(0));
        Invalid::unless(is_positive, "spec.onDemand.idleSeconds", "must be at least 1")?;
        let is_digest = self.digest.as_deref().is_none_or(is_digest);
        Invalid::unless(is_digest, "spec.digest", "must be 'sha512-' and 88 characters of base64, as tfuse lock writes")
    }
}
