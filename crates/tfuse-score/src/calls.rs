//! Running a chunk's rows: in which company, and which of them are to blame for a failure.

use crate::cells::Cells;
use crate::wants::Input;
use crate::{Fault, Faults, Options, Shift, audit};
use anyhow::{Result, bail, ensure};
use itertools::{Itertools, izip};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use tfuse::internal::{Traits, unwrap, wrap};
use tfuse::{ErrorKind, RunOptions, Signature};
use tfuse_tensor::Tensor;

/// A call that needs more is halved. Past this, more rows in a call gain nothing.
const CALL_BYTES: usize = 128 << 20;

/// Some rows, and outputs that start with a row for each.
pub type Part = (Vec<usize>, Vec<Tensor>);

pub struct Caller<'m> {
    signature: &'m Signature,
    /// The rows that every call must have, if the signature says.
    fixed_rows: Option<usize>,
    /// For each output, whether it has an axis of rows. If not, all of it is the result of a call's only row.
    pub has_rows: Vec<bool>,
    pub is_repeatable: bool,
    /// Why rows may not be independent.
    doubt: Option<String>,
    batch_size: Option<usize>,
    option: String,
    /// The most rows that have not been seen to need too much memory.
    max_rows: AtomicUsize,
    was_audited: AtomicBool,
}

impl<'m> Caller<'m> {
    pub fn new(signature: &'m Signature, inputs: &[Input], options: &Options) -> Result<Self> {
        let (batch_size, option) = (options.batch_size, options.spelled("batch_size"));
        let required = inputs.iter().filter(|input| !input.want.is_optional);
        let sizes = required.clone().filter_map(|input| if input.has_rows { input.fixed_rows } else { Some(1) });
        let Ok(fixed_rows) = sizes.unique().at_most_one() else {
            bail!("the inputs share no first dimension to hold rows: {}", signature.inputs().iter().format(", "))
        };
        ensure!(fixed_rows != Some(0), "the model takes no rows");
        if let Some((fixed, size)) = fixed_rows.zip(batch_size) {
            ensure!(size == fixed, "the model takes {fixed} rows in a call, so {option} cannot be {size}");
        }
        let Traits { is_repeatable, joinable } = Traits::of(signature)?;
        ensure!(
            is_repeatable || batch_size.is_some(),
            "the rows are not independent, since calls change the model's state or draw random numbers; \
             give {option} to score them in order, that many at a time"
        );
        let (is_single, takes_rows) = (fixed_rows.or(batch_size) == Some(1), required.clone().any(|it| it.has_rows));
        let has_rows = |output: &tfuse::TensorInfo| match output.shape() {
            Some([Some(1), ..]) => true,
            Some([] | [Some(_), ..]) => !is_single,
            _ => takes_rows || !is_single,
        };
        Ok(Self {
            signature,
            fixed_rows,
            has_rows: signature.outputs().iter().map(has_rows).collect(),
            is_repeatable,
            doubt: joinable.err(),
            batch_size,
            option,
            max_rows: usize::MAX.into(),
            was_audited: false.into(),
        })
    }

    /// How many consecutive rows belong together, if that is not free.
    pub fn step(&self) -> Option<usize> {
        self.batch_size.or(self.fixed_rows)
    }

    /// The inputs of one call. If it must have more rows, it repeats the first.
    pub fn inputs(&self, fed: &[(&Input, Cells)], rows: &[usize]) -> Result<Vec<(String, tfuse::Tensor)>> {
        let rows = rows.iter().copied().pad_using(self.fixed_rows.unwrap_or(0), |_| rows[0]).collect_vec();
        let gather = |(input, cells): &(&Input, Cells)| {
            let (has_rows, name) = (input.has_rows, &input.want.name);
            ensure!(has_rows || rows.len() == 1, "'{name}' is a scalar, so {} must be 1", self.option);
            Ok((name.clone(), wrap(cells.gather(&rows, has_rows)?)))
        };
        fed.iter().map(gather).collect()
    }

    pub fn run(&self, fed: &[(&Input, Cells)], rows: usize, shift: &Shift, faults: &mut Faults) -> Result<Vec<Part>> {
        let mut run = Run { caller: self, fed, shift, faults, parts: Vec::new() };
        let good = (0..rows).filter(|row| !run.faults.contains_key(row)).collect_vec();
        let step = self.batch_size.unwrap_or(usize::MAX);
        for batch in good.chunk_by(|a, b| a / step == b / step) {
            // Nothing is padded, so only rows of one shape run together.
            let shapes = |row: usize| fed.iter().map(move |(_, cells)| &cells.shapes[row]);
            let batch = batch.iter().copied().sorted_by(|&a, &b| shapes(a).cmp(shapes(b))).collect_vec();
            for alike in batch.chunk_by(|&a, &b| shapes(a).eq(shapes(b))) {
                match self.batch_size {
                    Some(_) => run.together(alike)?,
                    None => run.freely(alike)?,
                }
            }
        }
        Ok(run.parts)
    }
}

struct Run<'a> {
    caller: &'a Caller<'a>,
    fed: &'a [(&'a Input, Cells)],
    shift: &'a Shift,
    faults: &'a mut Faults,
    parts: Vec<Part>,
}

impl Run<'_> {
    /// The inner error is one that the rows may be to blame for.
    fn call(&self, rows: &[usize], options: RunOptions<'_>) -> Result<tfuse::Result<Vec<Tensor>>> {
        let Caller { signature, fixed_rows, has_rows, option, .. } = self.caller;
        let (inputs, count) = (self.caller.inputs(self.fed, rows)?, rows.len().max(fixed_rows.unwrap_or(0)));
        let (inputs, is_over) = (inputs.iter().map(|(name, tensor)| (name, tensor)), || self.shift.is_over());
        let mut outputs = match self.shift.share(|| signature.run_with(inputs, options.cancel_when(&is_over))) {
            Ok(outputs) => outputs,
            Err(error) if matches!(error.kind(), ErrorKind::InvalidInput | ErrorKind::ResourceExhausted) => {
                return Ok(Err(error));
            }
            Err(error) => return Err(error.into()),
        };
        let with_rows = |((name, tensor), &has_rows): ((&str, tfuse::Tensor), &bool)| {
            let tensor = unwrap(tensor);
            let shape = if has_rows { tensor.shape().to_vec() } else { [&[1], tensor.shape()].concat() };
            ensure!(
                shape.first() == Some(&count),
                "the rows are not independent: for {count} of them, output '{name}' has the shape {shape:?}; \
                 with {option} at 1, an output of a fixed shape is each row's result"
            );
            Ok(tensor.reshaped(&shape)?)
        };
        izip!(outputs.drain(), has_rows).map(with_rows).try_collect().map(Ok)
    }

    /// Runs rows in calls of any size.
    fn freely(&mut self, mut rows: &[usize]) -> Result<()> {
        let caller = self.caller;
        while !rows.is_empty() {
            let some;
            (some, rows) = rows.split_at(caller.fixed_rows.unwrap_or(caller.max_rows.load(Relaxed)).min(rows.len()));
            let may_shrink = some.len() > 1 && caller.fixed_rows.is_none();
            let options = if may_shrink { RunOptions::new().memory_limit(CALL_BYTES) } else { RunOptions::new() };
            match self.call(some, options)? {
                Ok(outputs) => {
                    self.audit(some, &outputs)?;
                    self.parts.push((some.to_vec(), outputs));
                }
                Err(error) if some.len() == 1 => self.blame(some, &error),
                Err(error) => {
                    let half = some.len().div_ceil(2);
                    if error.kind() == ErrorKind::ResourceExhausted {
                        caller.max_rows.fetch_min(half, Relaxed);
                    }
                    some.chunks(half).try_for_each(|half| self.freely(half))?;
                }
            }
        }
        Ok(())
    }

    fn audit(&self, rows: &[usize], outputs: &[Tensor]) -> Result<()> {
        let Caller { signature, doubt, was_audited, option, .. } = self.caller;
        let Some(doubt) = doubt.as_ref().filter(|_| rows.len() > 1) else { return Ok(()) };
        let tries = if was_audited.swap(true, Relaxed) { audit::FEW } else { audit::MANY };
        let alone = |row: usize| Ok(self.call(&rows[row..=row], RunOptions::new())?.ok());
        if let Some(output) = audit::find_dependence(outputs, rows.len(), tries, alone)? {
            bail!(
                "the rows are not independent: a row's '{}' changes with the rows beside it ({doubt}); \
                 give {option} to score them that many at a time",
                signature.outputs()[output].name()
            );
        }
        Ok(())
    }

    /// Runs rows in one call, but for those that fail alone.
    fn together(&mut self, rows: &[usize]) -> Result<()> {
        if let Some(fixed) = self.caller.fixed_rows.filter(|&fixed| fixed != rows.len()) {
            self.blame(rows, &format_args!("its batch has {} rows, and the model takes {fixed}", rows.len()));
            return Ok(());
        }
        let error = match self.call(rows, RunOptions::new())? {
            Ok(outputs) => {
                self.parts.push((rows.to_vec(), outputs));
                return Ok(());
            }
            Err(error) => error,
        };
        let mut rest = Vec::new();
        for &row in rows {
            match self.caller.is_repeatable.then(|| self.call(&[row], RunOptions::new())).transpose()? {
                Some(Err(error)) => self.blame(&[row], &error),
                _ => rest.push(row),
            }
        }
        match rest.len() {
            0 => {}
            count if count == rows.len() => {
                self.blame(rows, &format_args!("its batch of {count} rows failed: {error}"))
            }
            _ => self.together(&rest)?,
        }
        Ok(())
    }

    fn blame(&mut self, rows: &[usize], cause: &dyn std::fmt::Display) {
        self.faults.extend(rows.iter().map(|&row| (row, Fault::new(None, cause))));
    }
}
