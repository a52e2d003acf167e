//! What quantising did.

use serde::Serialize;
use std::collections::BTreeMap;

#[derive(Serialize)]
pub struct Report {
    pub layers: Vec<LayerReport>,
    /// For each output. `None`, like `seconds`, if there are no inputs that the model takes.
    pub output_errors: Option<BTreeMap<String, f64>>,
    /// Of all the model's files.
    pub bytes: Change<u64>,
    /// For the first call of the data.
    pub seconds: Option<Change<f64>>,
    pub notes: Vec<String>,
}

#[derive(Serialize)]
pub struct Change<T> {
    pub before: T,
    pub after: T,
}

#[derive(Serialize)]
pub struct LayerReport {
    pub name: String,
    pub op: String,
    pub shape: Vec<usize>,
    /// `int8` or `float32`, as is `input`.
    pub weights: &'static str,
    pub input: &'static str,
    /// What int8 costs this layer alone, whether or not it was chosen.
    pub error: Option<f64>,
    /// Why it stays in floats.
    pub reason: Option<&'static str>,
}
