//! The values of one feature, gathered over a batch of examples.

use super::schema::{Feature, Filler, Layout};
use super::wire::{DELIMITED, FIXED_32, Reader, VARINT, tag};
use itertools::Itertools;
use tfuse_eval::layout::with_capacity;
use tfuse_tensor::{Budget, Bytes, DType, Error, Result, Shape, Tensor, bail, dispatch, ensure};

enum Values {
    Strings(Vec<Bytes>),
    Floats(Vec<f32>),
    Integers(Vec<i64>),
}

macro_rules! with_values {
    ($values:expr, $list:ident => $body:expr) => {
        match $values {
            Values::Strings($list) => $body,
            Values::Floats($list) => $body,
            Values::Integers($list) => $body,
        }
    };
}

impl Values {
    fn new(dtype: DType, capacity: usize) -> Result<Self> {
        Ok(match dtype {
            DType::String => Self::Strings(with_capacity(capacity)?),
            DType::F32 => Self::Floats(with_capacity(capacity)?),
            _ => Self::Integers(with_capacity(capacity)?),
        })
    }

    fn len(&self) -> usize {
        with_values!(self, list => list.len())
    }

    /// Appends a `BytesList`, `FloatList` or `Int64List`. Like TensorFlow, it reads only the first packed run.
    fn append(&mut self, message: &mut Reader, source: &Bytes) -> Option<()> {
        match self {
            Self::Strings(strings) => {
                while !message.is_empty() {
                    strings.push(source.slice_ref(message.field(1)?.0));
                }
            }
            Self::Floats(floats) if message.accept(tag(1, DELIMITED)) => {
                floats.extend(message.delimited()?.0.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)));
            }
            Self::Floats(floats) => {
                while !message.is_empty() {
                    message.accept(tag(1, FIXED_32)).then_some(())?;
                    floats.push(f32::from_le_bytes(message.fixed()?));
                }
            }
            Self::Integers(integers) if message.accept(tag(1, DELIMITED)) => {
                let mut packed = message.delimited()?;
                while !packed.is_empty() {
                    integers.push(packed.varint()? as i64);
                }
            }
            Self::Integers(integers) => {
                while !message.is_empty() {
                    message.accept(tag(1, VARINT)).then_some(())?;
                    integers.push(message.varint()? as i64);
                }
            }
        }
        Some(())
    }

    fn into_tensor(self, shape: &[usize]) -> Result<Tensor> {
        with_values!(self, list => Tensor::new(shape, list))
    }
}

pub fn malformed() -> Error {
    Error::invalid("the bytes are not a serialized example")
}

pub struct Column<'a> {
    pub feature: &'a Feature,
    filler: Option<&'a Tensor>,
    /// How many values make up one dense tensor.
    stride: usize,
    values: Values,
    /// Where the values of each example, or of each step of a feature list, start and end.
    value_splits: Vec<usize>,
    /// For a feature list, where the steps of each example start and end.
    step_splits: Option<Vec<usize>>,
}

impl<'a> Column<'a> {
    pub fn new(
        feature: &'a Feature,
        is_list: bool,
        rows: usize,
        inputs: &'a [Tensor],
        budget: &Budget,
    ) -> Result<Self> {
        let tensor = |filler: &'a Filler| match filler {
            Filler::Constant(literal) => Ok(&literal.0),
            Filler::Input(position) => inputs.get(*position).ok_or_else(|| Error::invalid("the default is missing")),
        };
        let (filler, shape) = match &feature.layout {
            Layout::Dense { shape, default } => {
                let default = tensor(default)?;
                let fits = default.is_empty() || default.shape() == shape;
                ensure!(fits, "the default has the shape {:?}, not {shape:?}", default.shape());
                (Some(default).filter(|default| !default.is_empty()), &shape[..])
            }
            Layout::Padded { shape, padding } => {
                let padding = tensor(padding)?;
                ensure!(padding.len() == 1, "the padding must be one value, not of shape {:?}", padding.shape());
                (Some(padding), &shape[..])
            }
            Layout::Steps { shape, .. } => (None, &shape[..]),
            Layout::Sparse | Layout::Ragged { .. } => (None, &[][..]),
        };
        let stride = shape.iter().product();
        let empty_splits = || {
            let mut splits = Vec::with_capacity(rows + 1);
            splits.push(0);
            splits
        };
        let (capacity, value_splits) = match feature.layout {
            Layout::Dense { .. } => (budget.admit_tensor(feature.dtype, &[rows, stride])?, Vec::new()),
            _ => (rows, empty_splits()),
        };
        let values = Values::new(feature.dtype, capacity)?;
        Ok(Self { feature, filler, stride, values, value_splits, step_splits: is_list.then(empty_splits) })
    }

    pub fn byte_size(&self) -> usize {
        with_values!(&self.values, list => size_of_val(&list[..])) + size_of_val(&self.value_splits[..])
    }

    /// Adds what one example has under the feature's key. `source` is the whole example.
    pub fn add(&mut self, message: Option<Reader>, source: &Bytes) -> Result<()> {
        if self.step_splits.is_none() {
            return self.add_feature(message, source);
        }
        let is_required = matches!(self.feature.layout, Layout::Steps { is_required: true, .. });
        ensure!(message.is_some() || !is_required, "it is required, but missing");
        let mut steps = message.unwrap_or(Reader(&[]));
        while !steps.is_empty() {
            self.add_feature(Some(steps.field(1).ok_or_else(malformed)?), source)?;
        }
        if let Some(splits) = &mut self.step_splits {
            splits.push(self.value_splits.len() - 1);
        }
        Ok(())
    }

    fn add_feature(&mut self, message: Option<Reader>, source: &Bytes) -> Result<()> {
        let start = self.values.len();
        if let Some(message) = message {
            self.read_feature(message, source)?;
        } else if let Layout::Dense { .. } = self.feature.layout {
            let Some(default) = self.filler else { bail!("it is required, but missing") };
            with_values!(&mut self.values, list => list.extend_from_slice(default.as_slice()?));
        }
        let (count, layout) = (self.values.len() - start, &self.feature.layout);
        if let Layout::Dense { shape, .. } | Layout::Steps { shape, .. } = layout {
            ensure!(count == self.stride, "it has {count} values, but the shape {shape:?} takes {}", self.stride);
        } else if let Layout::Padded { shape, .. } = layout {
            ensure!(count.is_multiple_of(self.stride), "its {count} values do not divide into the shape {shape:?}");
        }
        if !matches!(layout, Layout::Dense { .. }) {
            self.value_splits.push(start + count);
        }
        Ok(())
    }

    fn read_feature(&mut self, mut message: Reader, source: &Bytes) -> Result<()> {
        const KINDS: [(u8, DType); 3] = [(1, DType::String), (2, DType::F32), (3, DType::I64)];
        if message.is_empty() {
            return Ok(());
        }
        let kind = KINDS.into_iter().find(|&(field, _)| message.accept(tag(field, DELIMITED)));
        let (_, dtype) = kind.ok_or_else(malformed)?;
        ensure!(dtype == self.feature.dtype, "it holds {dtype} values, not {}", self.feature.dtype);
        let mut list = message.delimited().ok_or_else(malformed)?;
        self.values.append(&mut list, source).ok_or_else(malformed)?;
        // TensorFlow passes over what is left of a feature, but not of a step.
        let is_read = list.is_empty() && message.is_empty();
        ensure!(is_read || self.step_splits.is_none(), "a step has more than one run of values");
        Ok(())
    }

    /// Appends the results that [`Layout`] lists. `batch` is the shape of the tensor of examples.
    pub fn finish(self, batch: &[usize], results: &mut Vec<Tensor>, budget: &Budget) -> Result<()> {
        let Self { feature, filler, stride, values, value_splits, step_splits } = self;
        let count = values.len();
        match &feature.layout {
            Layout::Dense { shape, .. } => results.push(values.into_tensor(&joined(&[batch, shape]))?),
            Layout::Padded { shape, .. } | Layout::Steps { shape, .. } => {
                let (splits, lengths): (Vec<usize>, Vec<usize>) = match &step_splits {
                    Some(steps) => (steps.iter().map(|&step| value_splits[step]).collect(), widths(steps).collect()),
                    None => (value_splits.clone(), widths(&value_splits).map(|width| width / stride.max(1)).collect()),
                };
                let shape = joined(&[batch, &[lengths.iter().copied().max().unwrap_or(0)], shape]);
                results.push(padded(&values.into_tensor(&[count])?, &splits, filler, &shape, budget)?);
                if let Layout::Steps { .. } = feature.layout {
                    results.push(Tensor::new(batch, lengths.into_iter().map(|length| length as i64).collect())?);
                }
            }
            Layout::Sparse => {
                let (indices, inner) = match &step_splits {
                    Some(steps) => step_indices(steps, &value_splits, budget)?,
                    None => sparse_indices(&value_splits, budget).map(|(indices, width)| (indices, vec![width]))?,
                };
                let indices = if batch.is_empty() { without_first_column(&indices)? } else { indices };
                let extent = Tensor::zeros(DType::I64, &joined(&[batch, &inner, &[0]]))?;
                results.extend([indices, values.into_tensor(&[count])?, extent]);
            }
            Layout::Ragged { splits: dtype } => {
                results.push(values.into_tensor(&[count])?);
                for splits in step_splits.iter().chain([&value_splits]) {
                    results.push(Tensor::from_integers(*dtype, &[splits.len()], splits.iter().map(|&x| x as i64))?);
                }
            }
        }
        Ok(())
    }
}

fn joined(parts: &[&[usize]]) -> Shape {
    parts.iter().copied().flatten().copied().collect()
}

fn widths(splits: &[usize]) -> impl Iterator<Item = usize> {
    splits.windows(2).map(|ends| ends[1] - ends[0])
}

fn padded(
    values: &Tensor,
    splits: &[usize],
    filler: Option<&Tensor>,
    shape: &[usize],
    budget: &Budget,
) -> Result<Tensor> {
    let width = budget.admit_tensor(values.dtype(), shape)? / (splits.len() - 1).max(1);
    dispatch!([F32, I64, String], values.dtype(), T => {
        let filler = filler.map(Tensor::item::<T>).transpose()?.cloned().unwrap_or_default();
        let (values, mut elements) = (values.as_slice::<T>()?, with_capacity(width * (splits.len() - 1))?);
        for (&start, &end) in splits.iter().tuple_windows() {
            elements.extend_from_slice(&values[start..end]);
            elements.extend(std::iter::repeat_n(&filler, width - (end - start)).cloned());
        }
        Tensor::new(shape, elements)
    })
}

/// The `[row, position]` of each value of a ragged matrix, and the length of its longest row.
pub fn sparse_indices(splits: &[usize], budget: &Budget) -> Result<(Tensor, usize)> {
    let shape = [splits.last().copied().unwrap_or(0), 2];
    budget.admit_tensor(DType::I64, &shape)?;
    let mut indices = with_capacity(shape[0])?;
    for (row, width) in (0..).zip(widths(splits)) {
        indices.extend((0..width as i64).map(|position| [row, position]));
    }
    Ok((Tensor::new(&shape, indices.into_flattened())?, widths(splits).max().unwrap_or(0)))
}

/// The `[example, step, position]` of each value of a feature list, and the sizes of the last two axes.
fn step_indices(step_splits: &[usize], value_splits: &[usize], budget: &Budget) -> Result<(Tensor, Vec<usize>)> {
    let shape = [value_splits[value_splits.len() - 1], 3];
    budget.admit_tensor(DType::I64, &shape)?;
    let mut indices = with_capacity(shape[0])?;
    for (example, (&first, &end)) in (0..).zip(step_splits.iter().tuple_windows()) {
        for (step, width) in (0..).zip(widths(&value_splits[first..=end])) {
            indices.extend((0..width as i64).map(|position| [example, step, position]));
        }
    }
    let sizes = [step_splits, value_splits].map(|splits| widths(splits).max().unwrap_or(0));
    Ok((Tensor::new(&shape, indices.into_flattened())?, sizes.into()))
}

fn without_first_column(indices: &Tensor) -> Result<Tensor> {
    let (count, rank) = (indices.shape()[0], indices.shape()[1]);
    let rest = indices.as_slice::<i64>()?.chunks(rank).flat_map(|index| &index[1..]);
    Tensor::new(&[count, rank - 1], rest.copied().collect())
}
