//! Calibration data, as the inputs of some calls.

use anyhow::{Context, Result, bail, ensure};
use itertools::{Itertools, izip};
use tfuse::internal::{Traits, convert, generate, unwrap, wrap};
use tfuse::{Signature, Tensor, TensorInfo};

/// A call holds every layer's input at once, so it has few rows.
const CALL_ROWS: usize = 16;
const CALL_BYTES: usize = 1 << 20;

const MAX_BYTES: usize = 8 << 30;

pub type Call = Vec<(String, Tensor)>;

/// There is at least one call. All fit the signature, and all their floats are finite.
pub struct Samples {
    calls: Vec<Call>,
    /// Whether they are made up.
    pub are_generated: bool,
}

impl Samples {
    /// Each batch has an array for each input, by name. Its rows are shared out among calls.
    pub fn new(signature: &Signature, batches: impl IntoIterator<Item = Result<Call>>) -> Result<Self> {
        let (mut calls, mut rows, mut bytes) = (Vec::new(), 0, 0);
        let has_independent_rows = Traits::of(signature)?.joinable.is_ok();
        for batch in batches {
            let arrays = matched(signature, batch?)?;
            let mut with_rows = arrays.iter().filter(|array| array.tensor.rank() > 0).peekable();
            if with_rows.peek().is_some() && with_rows.all(|array| array.tensor.is_empty()) {
                continue;
            }
            for Array { input, tensor } in &arrays {
                check_values(tensor, rows).with_context(|| format!("input '{}'", input.name()))?;
                bytes += tensor.byte_size();
            }
            ensure!(bytes <= MAX_BYTES, "there are over {} GiB of inputs; a few hundred rows do", MAX_BYTES >> 30);
            rows += arrays.iter().find_map(|array| array.tensor.shape().first()).unwrap_or(&1);
            calls.extend(shared_out(&arrays, has_independent_rows)?);
        }
        ensure!(!calls.is_empty(), "it is empty");
        Ok(Self { calls, are_generated: false })
    }

    /// One call with random floats, where there is no data.
    pub fn generated(signature: &Signature) -> Result<Self> {
        let inputs = signature.inputs().iter().filter(|input| !input.is_optional());
        let call = inputs.map(|input| Ok((input.name().to_owned(), generate(input, 1)?))).collect::<Result<_>>()?;
        Ok(Self { calls: vec![call], are_generated: true })
    }

    pub fn calls(&self) -> &[Call] {
        &self.calls
    }
}

struct Array<'s> {
    input: &'s TensorInfo,
    tensor: tfuse_tensor::Tensor,
}

/// The arrays in their inputs' dtypes.
fn matched(signature: &Signature, batch: Call) -> Result<Vec<Array<'_>>> {
    let array = |(name, tensor): (String, Tensor)| {
        let input = signature.input(&name)?;
        anyhow::Ok(Array { input, tensor: unwrap(convert(tensor, input)?) })
    };
    let arrays: Vec<_> = batch.into_iter().map(array).try_collect()?;
    let is_missing = |input: &&TensorInfo| !input.is_optional() && arrays.iter().all(|array| array.input != *input);
    let missing = signature.inputs().iter().filter(is_missing).join(", ");
    ensure!(missing.is_empty(), "it has nothing for {missing}");
    Ok(arrays)
}

fn check_values(tensor: &tfuse_tensor::Tensor, earlier_rows: usize) -> Result<()> {
    let find = |values: &mut dyn Iterator<Item = f64>| values.enumerate().find(|(_, value)| !value.is_finite());
    let found = match tensor.as_slice::<f32>() {
        Ok(floats) => find(&mut floats.iter().copied().map(f64::from)),
        Err(_) if tensor.dtype().is_float() => find(&mut tensor.to_floats()?.into_iter()),
        Err(_) => None,
    };
    let Some((position, value)) = found else { return Ok(()) };
    let row = earlier_rows + position / tensor.shape().iter().skip(1).product::<usize>() + 1;
    bail!("row {row} holds {}, which no range covers", if value.is_nan() { "NaN" } else { "an infinity" })
}

/// How an array's first axis goes into calls.
#[derive(Clone, Copy, PartialEq)]
enum Cut {
    /// Each call gets all of it.
    Never,
    /// The axis is an extra one, which counts calls.
    Stacked,
    /// Each call takes this many rows, or any number.
    Rows(Option<usize>),
}

impl Array<'_> {
    fn cut(&self) -> Result<Cut> {
        let shape = self.tensor.shape();
        let fits = |declared: &[Option<usize>], own: &[usize]| {
            declared.len() == own.len() && izip!(declared, own).all(|(size, own)| size.is_none_or(|size| size == *own))
        };
        Ok(match (self.input.shape(), shape) {
            (None | Some([]), []) => Cut::Never,
            (None, _) => Cut::Rows(None),
            (Some([size, rest @ ..]), [rows, own @ ..]) if fits(rest, own) && *rows >= size.unwrap_or(0) => {
                Cut::Rows(*size)
            }
            (Some(declared), [_, own @ ..]) if fits(declared, own) => Cut::Stacked,
            _ => bail!("an array of shape {shape:?} does not fit the input {}", self.input),
        })
    }
}

fn shared_out(arrays: &[Array], has_independent_rows: bool) -> Result<Vec<Call>> {
    let cuts: Vec<Cut> = arrays.iter().map(Array::cut).try_collect()?;
    let cut_arrays = || izip!(arrays, &cuts).filter(|(_, cut)| **cut != Cut::Never);
    let counts = || cut_arrays().map(|(array, _)| array.tensor.shape()[0]);
    let is_whole = |(array, cut): (&Array, &Cut)| matches!(cut, Cut::Rows(size) if size.is_none_or(|size| size == array.tensor.shape()[0]));
    // Rows that may belong together, such as a recording's samples, stay together. Images are too large for that.
    let may_part = has_independent_rows || cut_arrays().all(|(array, _)| array.tensor.rank() >= 4);
    let whole = |array: &Array| (array.input.name().to_owned(), wrap(array.tensor.clone()));
    let agreed = counts().all_equal_value().ok().filter(|_| may_part || !cut_arrays().all(is_whole));
    let Some(rows) = agreed else {
        let mut counts =
            izip!(cut_arrays(), counts()).map(|((array, _), count)| format!("'{}' has {count}", array.input.name()));
        let counts = counts.join(", ");
        ensure!(!has_independent_rows && cut_arrays().all(is_whole), "the inputs differ in their rows: {counts}");
        return Ok(vec![arrays.iter().map(whole).collect()]);
    };
    let row_bytes = cut_arrays().map(|(array, _)| array.tensor.byte_size()).sum::<usize>() / rows.max(1);
    let fixed = cuts.iter().find_map(|cut| match cut {
        Cut::Stacked => Some(1),
        Cut::Rows(size) => *size,
        Cut::Never => None,
    });
    let step = fixed.unwrap_or((CALL_BYTES / row_bytes.max(1)).clamp(1, CALL_ROWS)).max(1);
    let call = |start: usize| {
        // The last call of a fixed size repeats some rows.
        let (start, count) =
            if fixed.is_some() { (start.min(rows - step), step) } else { (start, step.min(rows - start)) };
        let part = |(array, cut): (&Array, &Cut)| {
            let shape = match (cut, array.tensor.shape()) {
                (Cut::Stacked, [_, row @ ..]) => row.to_vec(),
                (Cut::Rows(_), [_, row @ ..]) => [&[count], row].concat(),
                _ => return Ok(whole(array)),
            };
            Ok((array.input.name().to_owned(), wrap(array.tensor.part(start * (array.tensor.len() / rows), &shape)?)))
        };
        izip!(arrays, &cuts).map(part).collect::<Result<Call>>()
    };
    (0..rows).step_by(step).map(call).collect()
}
