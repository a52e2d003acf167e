//! From what Python gives as calibration data to samples.

use crate::capsules;
use crate::error::raise;
use crate::inputs::Input;
use itertools::Itertools;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use std::path::Path;
use tfuse::{Signature, TensorInfo};
use tfuse_quant::{Call, Samples};
use tfuse_score::{Faults, Job, Options};

/// `data` is anything that `tfuse._calibration.batches` takes.
pub fn read(data: &Bound<'_, PyAny>, signature: &Signature) -> PyResult<Samples> {
    let needed = signature.inputs().iter().filter(|input| !input.is_optional()).map(TensorInfo::name).collect_vec();
    let batches = data.py().import("tfuse._calibration")?.call_method1("batches", (data, needed))?;
    let calls = if batches.hasattr("__arrow_c_stream__")? {
        from_table(capsules::import(&batches)?, signature)
    } else {
        Ok(batches.try_iter()?.map(|batch| from_arrays(batch?.cast()?, signature)).try_collect()?)
    };
    let samples = calls.and_then(|calls| Samples::new(signature, calls.into_iter().map(Ok)));
    samples.map_err(|error| raise(error.context("cannot calibrate on the data")))
}

/// Arrays that are no input's, such as labels, are passed over.
fn from_arrays(batch: &Bound<'_, PyDict>, signature: &Signature) -> PyResult<Call> {
    let mut call = Call::new();
    for (name, value) in batch {
        if let Ok(input) = signature.input(&name.extract::<String>()?) {
            call.push((input.name().to_owned(), Input::new(&value, input)?.into_tensor()?));
        }
    }
    Ok(call)
}

fn from_table(table: impl arrow_array::RecordBatchReader, signature: &Signature) -> anyhow::Result<Vec<Call>> {
    let job = Job::for_batches(signature, Options::default())?;
    let (plan, mut calls, mut first) = (job.plan(table.schema().fields(), Path::new(""))?, Vec::new(), 0);
    for batch in table {
        let batch = batch?;
        let place = |row| format!("row {}", first + row);
        calls.extend(job.batches(&plan, batch.columns(), batch.num_rows(), Faults::new(), &place)?);
        first += batch.num_rows();
    }
    Ok(calls)
}
