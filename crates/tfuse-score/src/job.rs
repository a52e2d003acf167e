//! Scoring with one signature, from columns to columns.

use crate::calls::{Caller, Part};
use crate::cells::{Cells, Source};
use crate::mapping::Feed;
use crate::wants::{Input, Want};
use crate::{Column, Faults, Notation, Options, Pace, Plan, Shift, examples, plain_array};
use anyhow::{Context, Result, bail, ensure};
use arrow_array::{ArrayRef, BooleanArray, RecordBatch, RecordBatchOptions};
use arrow_schema::{ArrowError, Field, Fields, Schema};
use arrow_select::{filter::filter, interleave::interleave};
use itertools::{Itertools, izip};
use std::path::Path;
use std::sync::Arc;
use tfuse::internal::Traits;
use tfuse::{DType, Signature, TensorInfo};
use tfuse_tensor::Tensor;

pub struct Job<'m> {
    signature: &'m Signature,
    pub options: Options,
    inputs: Vec<Input>,
    caller: Caller<'m>,
}

pub struct Scored {
    /// The kept columns and then the outputs, for each row that has no fault.
    pub batch: RecordBatch,
    pub faults: Faults,
}

impl<'m> Job<'m> {
    pub fn new(signature: &'m Signature, options: Options) -> Result<Self> {
        let outputs = signature.outputs().iter().map(TensorInfo::name);
        ensure!(!signature.inputs().is_empty(), "the model has no inputs");
        if let Some(name) = options.keep.iter().map(String::as_str).chain(outputs.clone()).duplicates().next() {
            bail!("the result would have two columns named '{name}'");
        }
        if let Some(name) = options.map.iter().map(|(name, _)| name).duplicates().next() {
            bail!("{} names '{name}' twice", options.spelled("map"));
        }
        if let Some(name) = options.binary.iter().find(|name| !outputs.clone().contains(name.as_str())) {
            bail!("there is no output '{name}'; the outputs are '{}'", outputs.format("', '"));
        }
        let inputs = Input::all(signature);
        Ok(Self { caller: Caller::new(signature, &inputs, &options)?, signature, options, inputs })
    }

    /// For a job that only makes [`Self::batches`], and so need not know that rows are independent.
    pub fn for_batches(signature: &'m Signature, options: Options) -> Result<Self> {
        let fixed_rows = Input::all(signature).iter().find_map(|input| input.fixed_rows);
        let batch_size = (!Traits::of(signature)?.is_repeatable).then(|| fixed_rows.unwrap_or(1));
        Self::new(signature, Options { batch_size, ..options })
    }

    /// The names of the columns that it may take.
    pub fn names(&self) -> Vec<&str> {
        let Options { keep, map, read_files, .. } = &self.options;
        let wants = self.inputs.iter().flat_map(|input| input.wants().skip(usize::from(!input.features.is_empty())));
        let unmapped = wants.filter(|want| map.iter().all(|(own, _)| !want.names().contains(&&**own)));
        let given = keep.iter().chain(read_files).chain(map.iter().flat_map(|(_, columns)| columns));
        unmapped.flat_map(Want::names).chain(given.map(String::as_str)).unique().collect()
    }

    /// If all that the model needs is one string for each row, that input's name, and whether it takes Examples.
    pub fn only_string(&self) -> Option<(&str, bool)> {
        let input = self.inputs.iter().filter(|input| !input.want.is_optional).exactly_one().ok()?;
        (input.want.dtype == DType::String).then_some((&input.want.name, !input.features.is_empty()))
    }

    pub fn pace(&self) -> Pace {
        Pace::new(self.caller.step().unwrap_or(1), !self.options.read_files.is_empty())
    }

    /// How many chunks may be scored at once.
    pub fn workers(&self) -> usize {
        if self.caller.is_repeatable { tfuse::internal::threads(self.signature) } else { 1 }
    }

    /// For a table with these columns, whose relative paths start from `folder`.
    pub fn plan(&self, fields: &Fields, folder: &Path) -> Result<Plan> {
        Plan::new(&self.inputs, &self.options, fields, folder)
    }

    /// Only the columns that the plan needs are looked at. Rows that have a fault already are left out.
    pub fn score(
        &self,
        plan: &Plan,
        columns: &[ArrayRef],
        rows: usize,
        mut faults: Faults,
        shift: &Shift,
    ) -> Result<Scored> {
        let fed = self.read(plan, columns, rows, &mut faults)?;
        let parts = self.caller.run(&fed, rows, shift, &mut faults)?;

        let is_good = BooleanArray::from((0..rows).map(|row| !faults.contains_key(&row)).collect_vec());
        let (mut fields, mut arrays) = (Vec::new(), Vec::new());
        for (name, &position) in izip!(&self.options.keep, &plan.kept) {
            fields.push(Field::clone(&plan.fields[position]).with_name(name));
            arrays.push(filter(&columns[position], &is_good)?);
        }
        for (position, output) in self.signature.outputs().iter().enumerate() {
            let array = self.output(position, &parts).with_context(|| format!("output '{}'", output.name()))?;
            fields.push(Field::new(output.name(), array.data_type().clone(), true));
            arrays.push(array);
        }
        let options = RecordBatchOptions::new().with_row_count(Some(rows - faults.len()));
        Ok(Scored {
            batch: RecordBatch::try_new_with_options(Arc::new(Schema::new(fields)), arrays, &options)?,
            faults,
        })
    }

    /// The inputs of the calls that would score these rows. `place` says where a bad one is.
    pub fn batches(
        &self,
        plan: &Plan,
        columns: &[ArrayRef],
        rows: usize,
        mut faults: Faults,
        place: &dyn Fn(usize) -> String,
    ) -> Result<Vec<Vec<(String, tfuse::Tensor)>>> {
        let fed = self.read(plan, columns, rows, &mut faults)?;
        if let Some((&row, fault)) = faults.first_key_value() {
            return Err(fault.at(place(row)));
        }
        let rows = (0..rows).collect_vec();
        let alike = rows.chunk_by(|&a, &b| fed.iter().all(|(_, cells)| cells.shapes[a] == cells.shapes[b]));
        let calls = alike.flat_map(|rows| rows.chunks(self.caller.step().unwrap_or(usize::MAX)));
        calls.map(|rows| self.caller.inputs(&fed, rows)).collect()
    }

    fn read(
        &self,
        plan: &Plan,
        columns: &[ArrayRef],
        rows: usize,
        faults: &mut Faults,
    ) -> Result<Vec<(&Input, Cells)>> {
        let source = |&position: &usize| {
            let (field, files_in) = (&plan.fields[position], plan.paths.contains(&position).then_some(&*plan.folder));
            let column = Column::new(&columns[position], Notation::of(field));
            let column = column.with_context(|| format!("column '{}'", field.name()))?;
            anyhow::Ok(Source { name: field.name(), column, files_in })
        };
        let mut read = |want: &Want, positions: &[usize]| {
            Cells::read(want, &positions.iter().map(source).collect::<Result<Vec<_>>>()?, rows, faults)
        };
        let mut fed = Vec::new();
        for (input, feed) in izip!(&self.inputs, &plan.feeds) {
            match feed {
                Feed::Columns(positions) => fed.push((input, read(&input.want, positions)?)),
                Feed::Examples(features) => {
                    let given = izip!(&input.features, features).filter(|(_, positions)| !positions.is_empty());
                    let cells = given.map(|(want, positions)| Ok((want, read(want, positions)?)));
                    fed.push((input, examples::serialize(&input.want, &cells.collect::<Result<Vec<_>>>()?, rows)?));
                }
                Feed::LeftOut => {}
            }
        }
        Ok(fed)
    }

    /// One output for all the good rows, in their order.
    fn output(&self, position: usize, parts: &[Part]) -> Result<ArrayRef> {
        let output = &self.signature.outputs()[position];
        let is_binary = output.name().ends_with("_bytes") || self.options.binary.iter().any(|it| it == output.name());
        let array = |tensor: &Tensor| {
            plain_array(tensor, !is_binary).map_err(|error| match error.downcast_ref::<ArrowError>() {
                Some(_) => anyhow::anyhow!("it is not UTF-8; name it in {}", self.options.spelled("binary")),
                None => error,
            })
        };
        let arrays: Vec<_> = parts.iter().map(|(_, outputs)| array(&outputs[position])).try_collect()?;
        match (parts, &arrays[..]) {
            ([], _) => {
                let rank = output.shape().map_or(1, |shape| shape.len() + usize::from(!self.caller.has_rows[position]));
                array(&Tensor::zeros(output.dtype(), &vec![0; rank.max(1)])?)
            }
            ([(rows, _)], [only]) => Ok(only.slice(0, rows.len())),
            _ => {
                let places = parts.iter().enumerate().flat_map(|(part, (rows, _))| {
                    rows.iter().enumerate().map(move |(index, row)| (row, (part, index)))
                });
                let places = places.sorted_unstable().map(|(_, place)| place).collect_vec();
                Ok(interleave(&arrays.iter().map(AsRef::as_ref).collect_vec(), &places)?)
            }
        }
    }
}
