//! The version of each op that an operator needs, so that an older runtime refuses the file rather than misread it.

use crate::graph::{Builtin, Field, Operator, Slot, Tensors};
use itertools::Itertools;
use tfuse_tensor::DType::{BF16, Bool, F16, F32, F64, I8, I64, String, U16, U32};

pub fn version(builtin: Builtin, operator: &Operator, tensors: &Tensors) -> i32 {
    let input = |position: usize| operator.inputs.get(position).map(|&id| &tensors[id]);
    let Some(subject) = input(builtin.subject()) else { return 1 };
    let dtype = subject.dtype;
    let all = || operator.inputs.iter().chain(&operator.outputs).map(|&id| &tensors[id]);
    let (rank, has) = (all().map(Slot::rank).max().unwrap_or(0), |dtype| all().any(|slot| slot.dtype == dtype));
    let has_int8_weights = dtype == F32 && input(1).is_some_and(|weights| weights.dtype == I8);
    let is_per_channel = all().any(|slot| slot.scales.as_ref().is_some_and(|scales| scales.steps.len() > 1));
    let last_size = |slot: &Slot| slot.shape.as_ref().and_then(|sizes| sizes.last().copied());
    let is_dilated = || [5, 6].iter().any(|&at| operator.field(at) != Some(&Field::Int(1)));
    let needed = match builtin {
        Builtin::Conv if input(1).map(last_size) != Some(last_size(subject)) => 6,
        Builtin::Conv if has_int8_weights => 5,
        Builtin::Depthwise if has_int8_weights => 6,
        Builtin::Depthwise if is_dilated() => 2,
        Builtin::FullyConnected if has_int8_weights => 12,
        Builtin::FullyConnected if operator.field(2).is_some() => 5,
        Builtin::TransposeConv if operator.has_activation() => 4,
        Builtin::Dequantize if is_per_channel => 5,
        Builtin::Dequantize if dtype == I8 => return 2,
        Builtin::Cast if has(BF16) => 7,
        Builtin::Cast if has(F16) || has(F64) => 5,
        Builtin::Cast if has(U16) => 4,
        Builtin::Cast if has(I8) => 3,
        Builtin::Cast if has(U32) => 2,
        Builtin::Add | Builtin::Sub if dtype == I64 => 4,
        Builtin::Mul if dtype == I64 => 5,
        Builtin::Mul if scales_up(all()) => 3,
        Builtin::Transpose if rank > 6 => 8,
        Builtin::Transpose if rank > 5 => 6,
        Builtin::Pad | Builtin::PadWith | Builtin::Slice | Builtin::Transpose if rank > 4 && dtype != String => 4,
        Builtin::Max | Builtin::Min | Builtin::Sub if rank > 4 => 3,
        Builtin::Div if rank > 4 => 2,
        Builtin::Slice if dtype == String => 5,
        Builtin::Equal | Builtin::NotEqual if dtype == String => 3,
        Builtin::Gather | Builtin::Slice | Builtin::Transpose if dtype == Bool => 3,
        Builtin::Fill if matches!(dtype, Bool | String) => 2,
        Builtin::UpdateSlice if dtype == I64 => 2,
        _ => 1,
    };
    needed.max(builtin.kernel().versions[usize::from(dtype == I8)])
}

/// Whether the product of two quantised inputs has a step that is no finer than the output's.
fn scales_up<'a>(slots: impl Iterator<Item = &'a Slot>) -> bool {
    let steps = slots.filter_map(|slot| slot.scales.as_ref()?.steps.first()).collect_tuple();
    steps.is_some_and(|(a, b, output)| a * b / output >= 1.0)
}
