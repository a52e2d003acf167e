//! `tfuse._native.Scorer`, which `Model.score` and `tfuse.spark` are built on.

use crate::capsules::{self, Batches};
use crate::error::raise;
use crate::interrupt::Interrupt;
use crate::model::{Model, positive};
use anyhow::{Result, ensure};
use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_select::concat::concat_batches;
use pyo3::exceptions::PyUserWarning;
use pyo3::prelude::*;
use std::ffi::CString;
use std::path::Path;
use std::sync::Arc;
use tfuse_score::{Column, Faults, Job, Notation, Options, Pace, Plan, Scored, Shift, in_order};

const SAMPLE_ROWS: usize = 64;

self_cell::self_cell! {
    struct OwnedJob {
        owner: Arc<tfuse::Model>,
        #[not_covariant]
        dependent: Job,
    }
}

/// A model with the options for scoring, ready for any number of tables.
#[pyclass(module = "tfuse", frozen)]
pub struct Scorer(OwnedJob);

#[pymethods]
impl Scorer {
    #[new]
    fn new(
        model: &Bound<'_, Model>,
        signature: Option<&str>,
        names: [Vec<String>; 3],
        map: Vec<(String, Vec<String>)>,
        batch_size: Option<i64>,
    ) -> PyResult<Self> {
        let [keep, read_files, binary] = names;
        let batch_size = batch_size.map(|size| positive("batch_size", size)).transpose()?;
        let (options, shared) =
            (Options { keep, map, read_files, binary, batch_size, spell: None }, model.get().shared());
        let prepare = || {
            OwnedJob::try_new(shared, |model| {
                Job::new(signature.map_or(Ok(model.default_signature()), |key| model.signature(key))?, options)
            })
        };
        model.py().detach(prepare).map(Self).map_err(raise)
    }

    /// The positions of the columns that go to the model, and of those that are kept.
    fn columns(&self, table: &Bound<'_, PyAny>) -> PyResult<(Vec<usize>, Vec<usize>)> {
        let schema = capsules::import(table)?.schema();
        let plan = self.0.with_dependent(|_, job| job.plan(schema.fields(), Path::new(""))).map_err(raise)?;
        Ok((plan.fed().collect(), plan.kept))
    }

    /// `first_row` is the number that messages give the table's first row.
    fn score(&self, table: &Bound<'_, PyAny>, first_row: usize) -> PyResult<Batches> {
        let (py, reader, interrupt) = (table.py(), capsules::import(table)?, Interrupt::new());
        self.0.with_dependent(|_, job| {
            let plan = job.plan(reader.schema().fields(), Path::new("")).map_err(raise)?;
            for note in &plan.notes {
                PyErr::warn(py, &py.get_type::<PyUserWarning>(), &CString::new(note.as_str())?, 3)?;
            }
            let batches = py.detach(|| score_all(job, &plan, reader, first_row, &interrupt));
            interrupt.finish()?;
            batches.map_err(raise)
        })
    }
}

fn score_all(
    job: &Job,
    plan: &Plan,
    reader: impl RecordBatchReader + Send,
    first_row: usize,
    interrupt: &Interrupt,
) -> Result<Batches> {
    let score = |(start, chunk): (usize, RecordBatch), shift: &Shift| {
        let Scored { batch, faults } = job.score(plan, chunk.columns(), chunk.num_rows(), Faults::new(), shift)?;
        faults.first_key_value().map_or(Ok(batch), |(row, fault)| Err(fault.at(format_args!("row {}", start + row))))
    };
    let empty = score((0, RecordBatch::new_empty(reader.schema())), &Shift::default())?;
    let (mut batches, mut next_row) = (Vec::<RecordBatch>::new(), first_row);
    let numbered = chunks(reader, job.pace()).map(|chunk| {
        let (chunk, start) = (chunk?, next_row);
        next_row += chunk.num_rows();
        Ok((start, chunk))
    });
    let keep = |batch: RecordBatch| {
        let is_alike = batches.first().is_none_or(|first| first.schema() == batch.schema());
        ensure!(is_alike, "an output's rank changes from row to row");
        batches.push(batch);
        Ok(())
    };
    in_order(numbered, job.workers(), score, keep, || interrupt.poll())?;
    Ok(Batches { schema: batches.first().unwrap_or(&empty).schema(), batches })
}

fn chunk_rows(batch: &RecordBatch, pace: Pace) -> Result<usize> {
    let rows = batch.num_rows().min(SAMPLE_ROWS);
    let sizes = batch
        .columns()
        .iter()
        .map(|array| Ok(Column::new(&array.slice(0, rows), Notation::Literal)?.byte_size(0..rows)));
    Ok(pace.chunk_rows(rows, sizes.sum::<Result<_>>()?))
}

/// Cuts and joins a stream's batches into chunks.
fn chunks(mut reader: impl RecordBatchReader, pace: Pace) -> impl Iterator<Item = Result<RecordBatch>> {
    let (schema, mut wanted) = (reader.schema(), 1);
    let mut rest = RecordBatch::new_empty(Arc::clone(&schema));
    let mut next = move || {
        let (mut pieces, mut rows) = (Vec::new(), 0);
        while rows < wanted {
            if rest.num_rows() == 0 {
                let Some(batch) = reader.next().transpose()? else { break };
                if rows == 0 {
                    wanted = chunk_rows(&batch, pace)?;
                }
                rest = batch;
            }
            let count = rest.num_rows().min(wanted - rows);
            pieces.push(rest.slice(0, count));
            (rest, rows) = (rest.slice(count, rest.num_rows() - count), rows + count);
        }
        anyhow::Ok((rows > 0).then(|| concat_batches(&schema, &pieces)).transpose()?)
    };
    std::iter::from_fn(move || next().transpose())
}
