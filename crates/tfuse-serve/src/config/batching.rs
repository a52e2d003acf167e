//! The parameters of dynamic batching.

use super::read_text;
use crate::proto::serving::BatchingParameters;
use anyhow::{Result, ensure};
use std::path::Path;
use std::time::Duration;

#[derive(Clone, PartialEq)]
pub struct Batching {
    /// The most rows in a batch.
    pub max_rows: usize,
    /// The most rows in a request. Where there is no limit, one that fills a batch runs alone.
    pub max_request_rows: Option<usize>,
    pub max_queued_rows: usize,
    /// How long a batch waits to be filled.
    pub timeout: Duration,
    /// How many batches a version runs at once.
    pub threads: Option<usize>,
    /// A label of the metrics.
    pub pool_name: String,
}

impl Batching {
    pub fn read(path: &Path) -> Result<Self> {
        read_text(path, "BatchingParameters", Self::new)
    }

    pub fn of_spec(spec: &tfuse_registry::Batching) -> Result<Self> {
        Self::new(BatchingParameters {
            max_batch_size: spec.max_batch_size,
            batch_timeout_micros: spec.batch_timeout_micros,
            max_enqueued_batches: spec.max_enqueued_batches,
            num_batch_threads: spec.num_batch_threads,
            enable_large_batch_splitting: spec.enable_large_batch_splitting,
            max_execution_batch_size: spec.max_execution_batch_size,
            ..BatchingParameters::default()
        })
    }

    fn new(parameters: BatchingParameters) -> Result<Self> {
        let at_least = |least: i64, name: &str, value: Option<i64>| {
            let is_valid = value.is_none_or(|value| (least..=i32::MAX.into()).contains(&value));
            ensure!(is_valid, "{name} must be from {least} to {}", i32::MAX);
            Ok(value.map(|value| value as usize))
        };
        let size = at_least(1, "max_batch_size", parameters.max_batch_size)?.unwrap_or(1000);
        let splits = parameters.enable_large_batch_splitting == Some(true);
        let executed = parameters.max_execution_batch_size.filter(|_| splits);
        let max_rows = at_least(1, "max_execution_batch_size", executed)?.unwrap_or(size);
        let allowed = &parameters.allowed_batch_sizes;
        ensure!(
            allowed.is_sorted_by(|a, b| a < b) && allowed.last().is_none_or(|&last| splits || last == size as i64),
            "allowed_batch_sizes must ascend, and end with max_batch_size ({size})"
        );
        if parameters.pad_variable_length_inputs {
            tracing::warn!(
                "pad_variable_length_inputs is ignored, as it changes answers: only equal shapes are joined"
            );
        }
        let batches = at_least(1, "max_enqueued_batches", parameters.max_enqueued_batches)?.unwrap_or(10);
        let micros = at_least(0, "batch_timeout_micros", parameters.batch_timeout_micros)?.unwrap_or(0);
        Ok(Self {
            max_rows,
            max_request_rows: (!splits).then_some(size),
            max_queued_rows: batches * max_rows,
            timeout: Duration::from_micros(micros as u64),
            threads: at_least(1, "num_batch_threads", parameters.num_batch_threads)?,
            pool_name: parameters.thread_pool_name.unwrap_or_else(|| "batch_threads".into()),
        })
    }
}

impl Default for Batching {
    fn default() -> Self {
        Self::new(BatchingParameters::default()).expect("the defaults are valid")
    }
}
