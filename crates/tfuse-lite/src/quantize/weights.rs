//! Weights as float16 or int8, for layers whose inputs and outputs stay float32.

use super::{Rewrite, Storage};
use crate::graph::{Builtin, Field, Id, Operator, Scales, Slot};
use itertools::{Itertools, izip};
use rustc_hash::FxHashMap;
use tfuse_quant::Weights;
use tfuse_tensor::{DType, Error, Result, Tensor, f16};

/// Smaller weights would save next to nothing, and they are often the sensitive ones.
const MIN_ELEMENTS: usize = 1024;
/// A table with shorter rows has a scale for each column, since those of its rows would take an eighth of its size.
const MIN_SCALED_ROW: usize = 32;
/// How far from a whole number of steps float32's rounding can leave a weight.
const GRID_SLACK: f32 = 1e-4;

/// The narrow form of each constant that has one, by its axis of channels.
pub type Stored = FxHashMap<(Id, usize), Option<Id>>;

/// int8 weights, with a step for each place on an axis.
pub fn coded(floats: &Tensor, axis: usize, storage: Storage) -> Result<Option<(Tensor, Vec<f32>)>> {
    let values = floats.as_slice::<f32>()?;
    if values.is_empty() || values.iter().any(|value| !value.is_finite()) {
        return Ok(None);
    }
    if let Some(exact) = on_grid(values, floats.shape(), axis) {
        return Ok(Some((Tensor::new(floats.shape(), exact.0)?, exact.1)));
    }
    if storage == Storage::Lossless {
        return Ok(None);
    }
    let weights = Weights::new(floats, &[axis]).map_err(Error::invalid)?;
    Ok(Some((weights.codes, weights.scales.into_vec()?)))
}

/// The codes and steps of weights that were quantised before. A channel's greatest code may be under 127.
fn on_grid(values: &[f32], shape: &[usize], axis: usize) -> Option<(Vec<i8>, Vec<f32>)> {
    let run = shape[axis + 1..].iter().product();
    let step_of = |channel: usize| {
        let own = || values.chunks(run).skip(channel).step_by(shape[axis]).flatten();
        let peak = own().fold(0f32, |peak, value| peak.max(value.abs()));
        let fits = |step: &f32| own().all(|value| (value / step - (value / step).round()).abs() <= GRID_SLACK);
        let mut steps = (1..=i8::MAX).rev().map(|code| peak / f32::from(code)).filter(|step| step.is_normal());
        if peak == 0.0 { Some(f32::MIN_POSITIVE) } else { steps.find(fits) }
    };
    let steps: Vec<f32> = (0..shape[axis]).map(step_of).collect::<Option<_>>()?;
    let runs = izip!(values.chunks(run), steps.iter().cycle());
    Some((runs.flat_map(|(run, step)| run.iter().map(move |value| (value / step).round() as i8)).collect(), steps))
}

pub fn coded_slot(codes: Tensor, steps: Vec<f32>, axis: usize) -> Slot {
    Slot { scales: Some(Scales { steps, zero: 0, axis }), ..Slot::constant(codes) }
}

impl Rewrite<'_> {
    pub(super) fn store(&mut self, mut operator: Operator, storage: Storage, known: &mut Stored) -> Result<()> {
        let is_table = operator.is(Builtin::Gather) && operator.field(0) == Some(&Field::Int(0));
        if is_table && storage != Storage::Float16 && self.look_up(&operator, storage)? {
            return Ok(());
        }
        for position in 0..operator.inputs.len() {
            let id = operator.inputs[position];
            let Some(data) = self.large_floats(id) else { continue };
            let axis = match operator.builtin() {
                Some(_) if storage == Storage::Float16 => Some(0),
                Some(Builtin::BatchMatMul) => Some(data.rank() - 1),
                builtin => builtin.and_then(Builtin::channel_axis).filter(|_| position == 1),
            };
            let Some(axis) = axis else { continue };
            let narrow = match known.get(&(id, axis)) {
                Some(&narrow) => narrow,
                None => narrowed(&data, axis, storage)?.map(|slot| self.tensor(slot)),
            };
            known.insert((id, axis), narrow);
            let Some(narrow) = narrow else { continue };
            operator.inputs[position] = if storage == Storage::Int8 && self.takes_int8_weights(&mut operator) {
                narrow
            } else {
                let wide = self.like(id, DType::F32);
                self.push(Builtin::Dequantize, &[narrow], wide)
            };
        }
        self.operators.push(operator);
        Ok(())
    }

    fn large_floats(&self, id: Id) -> Option<Tensor> {
        self.tensors[id].data.clone().filter(|data| data.dtype() == DType::F32 && data.len() >= MIN_ELEMENTS)
    }

    /// Readies a layer for its dynamic-range kernel, if it has one that gains anything.
    fn takes_int8_weights(&self, layer: &mut Operator) -> bool {
        let depth = |input: usize| self.tensors[layer.inputs[input]].shape.as_ref().and_then(|it| it.last().copied());
        match layer.builtin() {
            Some(Builtin::Conv) => depth(0) == depth(1),
            Some(Builtin::FullyConnected) => {
                // Its inputs get a zero point, and so twice the precision after a ReLU.
                layer.set(3, Field::flag(true));
                true
            }
            _ => false,
        }
    }

    /// Gathers an embedding table's codes, and scales only those.
    fn look_up(&mut self, gather: &Operator, storage: Storage) -> Result<bool> {
        let (indices, output) = (gather.inputs[1], gather.outputs[0]);
        let Some(table) = self.large_floats(gather.inputs[0]).filter(|table| table.rank() > 1) else {
            return Ok(false);
        };
        let last = table.rank() - 1;
        let usual = if table.len() / table.shape()[0] < MIN_SCALED_ROW { last } else { 0 };
        let choices = [(0, Storage::Lossless), (last, Storage::Lossless), (usual, storage)].into_iter();
        let mut choices = choices.map(|(axis, storage)| Ok(coded(&table, axis, storage)?.map(|it| (axis, it))));
        let Some((axis, (codes, steps))) = choices.find_map(Result::transpose).transpose()? else { return Ok(false) };
        let rows_of = |rewrite: &mut Self, data: Tensor, rows: Id| {
            let inputs = vec![rewrite.tensor(Slot::constant(data)), indices];
            rewrite.operators.push(Operator { inputs, outputs: vec![rows], ..gather.clone() });
            rows
        };
        let (narrow, wide) = (self.like(output, DType::I8), self.like(output, DType::F32));
        rows_of(self, codes, narrow);
        self.push(Builtin::Cast, &[narrow], wide);
        let steps = if axis == 0 {
            let column = [steps.len()].into_iter().pad_using(table.rank(), |_| 1).collect_vec();
            let shape = self.tensors[indices].shape.as_ref().map(|picks| [&picks[..], &vec![Some(1); last]].concat());
            let picked = self.tensor(Slot::new(DType::F32, shape));
            rows_of(self, Tensor::new(&column, steps)?, picked)
        } else {
            self.tensor(Slot::constant(Tensor::vector(steps)))
        };
        self.push(Builtin::Mul, &[wide, steps], output);
        Ok(true)
    }
}

fn narrowed(floats: &Tensor, axis: usize, storage: Storage) -> Result<Option<Slot>> {
    if storage != Storage::Float16 {
        return Ok(coded(floats, axis, storage)?.map(|(codes, steps)| coded_slot(codes, steps, axis)));
    }
    // Weights that float16 would turn to infinities, or would leave with few digits, stay as they are.
    let peak = floats.as_slice::<f32>()?.iter().fold(0f32, |peak, value| peak.max(value.abs()));
    let fits = peak == 0.0 || (f16::MIN_POSITIVE.to_f32()..=f16::MAX.to_f32()).contains(&peak);
    fits.then(|| tfuse_eval::cast(floats, DType::F16).map(Slot::constant)).transpose()
}
