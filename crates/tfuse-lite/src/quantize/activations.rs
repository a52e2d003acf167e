//! Rewriting the chosen operators for int8 activations.
//!
//! Each also restores its float32 output, and pruning drops those that nothing reads.

use super::plan::{Kind, choose, operands};
use super::weights::{coded, coded_slot};
use super::{Calibration, Rewrite, Storage};
use crate::graph::{Builtin, Id, Operator, Program, Scales, Slot};
use itertools::{Itertools, izip};
use rustc_hash::FxHashMap;
use tfuse_quant::Affine;
use tfuse_tensor::{DType, Result, Tensor};

/// Leaves half of int32's range to the sum of products.
const MAX_BIAS_STEPS: f32 = (1 << 30) as f32;
/// The factors from a layer's sums to its output's steps that XNNPACK takes.
const FACTORS: std::ops::Range<f32> = 1.0 / (1u32 << 31) as f32..255.0;

/// Returns the number of int8 layers.
pub fn rewrite(program: &mut Program, calibration: Calibration, storage: Storage) -> Result<usize> {
    let Calibration { mut grids, means } = calibration;
    let mut kinds = choose(program, &mut grids).into_iter();
    let (mut codes, mut layers) = (FxHashMap::<Id, Id>::default(), 0);
    Rewrite::of_block(&mut program.body, &mut program.tensors, |rewrite, mut operator| {
        let mut kind = kinds.next().flatten();
        if kind == Some(Kind::Layer) {
            let ends = [operator.inputs[operands(&operator, Kind::Layer).start], operator.outputs[0]];
            let means = means.get(&ends[0]).map_or(&[][..], Vec::as_slice);
            let is_coded = rewrite.code_layer(&mut operator, ends.map(|id| grids[&id].scale), means, storage)?;
            layers += usize::from(is_coded);
            kind = kind.filter(|_| is_coded);
        }
        let Some(kind) = kind else {
            rewrite.operators.push(operator);
            return Ok(());
        };
        let (positions, output) = (operands(&operator, kind), operator.outputs[0]);
        for input in &mut operator.inputs[positions] {
            let grid = grids[if matches!(kind, Kind::Rounding(_) | Kind::Joining) { &output } else { &*input }];
            let known = codes.get(input).copied();
            let coded = match known.filter(|&known| rewrite.tensors[known].scales == Some(scales(grid))) {
                Some(coded) => coded,
                None => {
                    let coded = rewrite.coded_like(*input, grid);
                    rewrite.push(Builtin::Quantize, &[known.unwrap_or(*input)], coded)
                }
            };
            codes.extend((grids.get(input) == Some(&grid)).then_some((*input, coded)));
            *input = coded;
        }
        let is_rounding = matches!(kind, Kind::Rounding(_));
        let result = if is_rounding { operator.inputs[0] } else { rewrite.coded_like(output, grids[&output]) };
        rewrite.operators.extend((!is_rounding).then(|| Operator { outputs: vec![result], ..operator }));
        rewrite.push(Builtin::Dequantize, &[result], output);
        codes.insert(output, result);
        Ok(())
    })?;
    Ok(layers)
}

fn scales(grid: Affine) -> Scales {
    Scales { steps: vec![grid.scale], zero: i64::from(grid.zero) + i64::from(i8::MIN), axis: 0 }
}

/// How far rounding a layer's weights moves each output's mean, given the means of its input's channels.
fn drift(layer: &Operator, floats: &Tensor, codes: &[i8], steps: &[f32], means: &[f32]) -> Result<Vec<f32>> {
    let (mut drift, width) = (vec![0.0; steps.len()], floats.shape()[floats.rank() - 1]);
    let is_depthwise = layer.is(Builtin::Depthwise) && !means.is_empty();
    // An output of a grouped or a transposed convolution sees only some of the channels or of the weights.
    if !is_depthwise && (means.len() != width || layer.is(Builtin::TransposeConv)) {
        return Ok(drift);
    }
    let (per_output, per_input) = (codes.len() / steps.len(), width / means.len());
    for (at, &weight, &code) in izip!(0.., floats.as_slice::<f32>()?, codes) {
        let output = if is_depthwise { at % width } else { at / per_output };
        drift[output] += (f32::from(code) * steps[output] - weight) * means[at % width / per_input];
    }
    Ok(drift)
}

impl Rewrite<'_> {
    fn coded_like(&mut self, id: Id, grid: Affine) -> Id {
        let coded = self.like(id, DType::I8);
        self.tensors[coded].scales = Some(scales(grid));
        coded
    }

    /// Gives a layer int8 weights and an int32 bias, given the steps of its input and output, or returns `false`.
    fn code_layer(
        &mut self,
        layer: &mut Operator,
        [input, output]: [f32; 2],
        means: &[f32],
        storage: Storage,
    ) -> Result<bool> {
        let last = layer.inputs.len() - 1;
        let axis = layer.builtin().and_then(Builtin::channel_axis);
        let (Some(axis), Some(floats), Some(bias)) =
            (axis, &self.tensors[layer.inputs[1]].data, self.tensors.floats(layer.inputs[last]))
        else {
            return Ok(false);
        };
        let Some((mut codes, fine)) = coded(floats, axis, storage)? else { return Ok(false) };
        // A channel whose weights are next to nothing needs a coarser step, to count its bias in.
        let least = |bias: &f32| (bias.abs() / MAX_BIAS_STEPS).max(output * FACTORS.start * 2.0) / input;
        let steps = izip!(&fine, bias).map(|(step, bias)| step.max(least(bias))).collect_vec();
        let is_usable = |step: &f32| FACTORS.contains(&(step * input / output)) && (step * input).is_normal();
        if !steps.iter().all(is_usable) {
            return Ok(false);
        }
        let run = floats.shape()[axis + 1..].iter().product();
        for (run, (fine, step)) in izip!(codes.as_slice_mut::<i8>()?.chunks_mut(run), izip!(&fine, &steps).cycle()) {
            run.iter_mut()
                .filter(|_| fine != step)
                .for_each(|code| *code = (f32::from(*code) * fine / step).round() as i8);
        }
        let drift = drift(layer, floats, codes.as_slice()?, &steps, means)?;
        let bias = izip!(bias, drift).map(|(bias, drift)| bias - drift);
        let bias_steps = steps.iter().map(|step| step * input).collect_vec();
        let bias = Tensor::vector(izip!(bias, &bias_steps).map(|(bias, step)| (bias / step).round() as i32).collect());
        let slots: [Slot; 2] = [coded_slot(codes, steps, axis), coded_slot(bias, bias_steps, 0)];
        [layer.inputs[1], layer.inputs[last]] = slots.map(|slot| self.tensor(slot));
        Ok(true)
    }
}
