//! Models as the tables that kubectl prints.

use super::query::Query;
use bytesize::ByteSize;
use itertools::Itertools;
use serde_json::{Value, json};
use std::sync::Arc;
use tfuse_registry::{Model, VersionState};

/// Those of priority 1 show only with `-o wide`.
const COLUMNS: [(&str, u8, &str); 7] = [
    ("Name", 0, "The name that requests use"),
    ("Phase", 0, "Loading, Ready, Idle or Failed"),
    ("Versions", 0, "The live versions"),
    ("Memory", 0, "What they hold"),
    ("Age", 0, "The time since it was created"),
    ("Base path", 1, "Where its versions lie"),
    ("Message", 1, "What is wrong"),
];

pub fn of_one(model: &Arc<Model>, query: &Query) -> Value {
    of(std::slice::from_ref(model), json!({"resourceVersion": model.metadata.resource_version}), query)
}

pub fn of(models: &[Arc<Model>], metadata: Value, query: &Query) -> Value {
    let columns = COLUMNS.map(|(name, priority, description)| {
        let format = if name == "Name" { "name" } else { "" };
        json!({"name": name, "type": "string", "format": format, "description": description, "priority": priority})
    });
    let row = |model: &Arc<Model>| {
        let object = match query.text("includeObject") {
            Some("Object") => json!(model),
            Some("None") => Value::Null,
            _ => json!({"kind": "PartialObjectMetadata", "apiVersion": "meta.k8s.io/v1", "metadata": model.metadata}),
        };
        Value::from_iter([("cells", cells(model)), ("object", object)])
    };
    let mut table =
        json!({"kind": "Table", "apiVersion": "meta.k8s.io/v1", "metadata": metadata, "columnDefinitions": columns});
    table["rows"] = models.iter().map(row).collect();
    table
}

fn cells(model: &Model) -> Value {
    let Model { spec, status, .. } = model;
    let live = status.versions.iter().filter(|version| version.state == VersionState::Available);
    let bytes: usize = live.clone().filter_map(|version| version.memory_bytes).sum();
    let numbers = Some(live.map(|version| version.version).join(",")).filter(|numbers| !numbers.is_empty());
    let memory = ByteSize(bytes as u64).display().iec().to_string().replace(' ', "");
    let units = [(86_400, 'd'), (3600, 'h'), (60, 'm')];
    let seconds = model.age().as_secs();
    let (length, unit) = units.into_iter().find(|(length, _)| seconds >= 2 * length).unwrap_or((1, 's'));
    let age = format!("{}{unit}", seconds / length);
    json!([
        model.name(),
        status.phase,
        numbers.as_deref().unwrap_or("<none>"),
        memory,
        age,
        spec.base_path,
        status.message
    ])
}
