//! Parsing `tf.Example` and `tf.SequenceExample`.

use super::column::{Column, malformed};
use super::schema::{Feature, Layout, Schema};
use super::wire::{DELIMITED, Reader, tag};
use crate::strings::Excerpt;
use serde::{Deserialize, Serialize};
use tfuse_eval::Meter;
use tfuse_ir::HostOp;
use tfuse_tensor::{Budget, Bytes, Error, Result, Tensor, bail, ensure};

/// `(serialized, names, fed defaults...) ->` the results of each feature, and then of each feature list.
///
/// The names, if there are any, only serve messages.
#[derive(Debug, Serialize, Deserialize)]
pub struct ParseExamples {
    /// Those of an Example, or the context of a SequenceExample.
    pub features: Schema,
    /// `None` for an Example.
    pub feature_lists: Option<Schema>,
    /// Whether `serialized` is a vector, rather than a scalar.
    pub is_batch: bool,
}

#[tfuse_ir::tagged]
impl HostOp for ParseExamples {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let [serialized, names, ..] = &inputs[..] else { bail!("expected examples and their names") };
        let (batch, rank) = (serialized.shape(), usize::from(self.is_batch));
        ensure!(batch.len() == rank, "the examples must have rank {rank}, not the shape {batch:?}");
        ensure!(names.is_empty() || names.shape() == batch, "names of shape {:?} do not fit {batch:?}", names.shape());
        let (examples, names) = (serialized.as_slice::<Bytes>()?, names.as_slice::<Bytes>()?);

        let lists = self.feature_lists.iter().flat_map(|lists| &lists.features).map(|feature| (feature, true));
        let mut columns = Vec::with_capacity(self.features.features.len());
        for (feature, is_list) in self.features.features.iter().map(|feature| (feature, false)).chain(lists) {
            let column = Column::new(feature, is_list, examples.len(), &inputs, budget);
            columns.push(column.map_err(|error| at_feature(error, feature))?);
        }

        let (mut meter, mut found) = (Meter::new(budget), vec![None; columns.len()]);
        for (row, example) in examples.iter().enumerate() {
            meter.spend(example.len() + columns.len())?;
            let size = self.add(example, &mut found, &mut columns).map_err(|error| match names.get(row) {
                Some(name) => error.at(format_args!("example {row} ({})", Excerpt(name))),
                None => error.at(format_args!("example {row}")),
            })?;
            budget.admit(size)?;
        }

        let mut results = Vec::with_capacity(3 * columns.len());
        columns.into_iter().try_for_each(|column| column.finish(batch, &mut results, budget))?;
        Ok(results)
    }

    fn parallel_axes(&self, input: usize, _: usize) -> usize {
        let is_fixed = |feature: &Feature| matches!(feature.layout, Layout::Dense { .. });
        usize::from(input == 0 && self.feature_lists.is_none() && self.features.features.iter().all(is_fixed))
    }
}

impl ParseExamples {
    /// Returns the memory that the columns then take.
    fn add<'a>(&self, example: &'a Bytes, found: &mut [Option<Reader<'a>>], columns: &mut [Column]) -> Result<usize> {
        self.find(Reader(example), found).ok_or_else(malformed)?;
        let mut size = 0;
        for (column, message) in columns.iter_mut().zip(found) {
            column.add(message.take(), example).map_err(|error| at_feature(error, column.feature))?;
            size += column.byte_size();
        }
        Ok(size)
    }

    /// Notes each feature's message. Examples may be concatenated, and the last entry with a key wins.
    fn find<'a>(&self, mut example: Reader<'a>, found: &mut [Option<Reader<'a>>]) -> Option<()> {
        let (features, lists) = found.split_at_mut(self.features.features.len());
        while !example.is_empty() {
            if example.accept(tag(1, DELIMITED)) {
                self.find_entries(example.delimited()?, &self.features, features)?;
            } else if let Some(schema) = &self.feature_lists
                && example.accept(tag(2, DELIMITED))
            {
                self.find_entries(example.delimited()?, schema, lists)?;
            } else {
                example.skip_field()?;
            }
        }
        Some(())
    }

    fn find_entries<'a>(&self, mut map: Reader<'a>, schema: &Schema, found: &mut [Option<Reader<'a>>]) -> Option<()> {
        while !map.is_empty() {
            let (key, value) = map.map_entry()?;
            let Some(position) = schema.position(key) else { continue };
            // In an Example, an entry with no list is passed over, except by a batch of sparse or ragged features.
            let is_passed_over = || match schema.features[position].layout {
                _ if self.feature_lists.is_some() => false,
                Layout::Sparse | Layout::Ragged { .. } => !self.is_batch,
                _ => true,
            };
            if !(value.is_empty() && is_passed_over()) {
                found[position] = Some(value);
            }
        }
        Some(())
    }
}

fn at_feature(error: Error, feature: &Feature) -> Error {
    error.at(format_args!("feature {}", Excerpt(&feature.key)))
}
