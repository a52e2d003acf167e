//! Cutting programs into subgraphs, each of which takes all that it uses as inputs.

use crate::emit::is_implied;
use crate::graph::{Block, Builtin, Code, Field, Id, Operator, Slot, Tensors, type_code};
use itertools::{Itertools, izip};
use rustc_hash::FxHashSet;
use tfuse_ir::Origin;
use tfuse_tensor::{DType, Tensor};

/// Moves the regions inside a block to the end of `outlined`, where the first has the number `first` in the file.
pub fn outline(block: &mut Block, tensors: &mut Tensors, first: usize, outlined: &mut Vec<Block>) {
    for operator in block.operators.iter_mut().filter(|operator| !operator.regions.is_empty()) {
        let mut regions = std::mem::take(&mut operator.regions);
        regions.iter_mut().for_each(|region| outline(region, tensors, first, outlined));
        let captured = regions.iter().flat_map(|region| captures(region, tensors)).unique().collect_vec();
        for region in &mut regions {
            delay_outputs(region, tensors);
            own_outputs(region, tensors);
            region.inputs.extend(&captured);
        }
        operator.inputs.extend(&captured);
        if operator.is(Builtin::While) {
            regions[1].outputs.extend(&captured);
            operator.outputs.extend(captured.iter().map(|&id| tensors.add(tensors[id].clone())));
        }
        operator.fields = izip!(0.., first + outlined.len()..).take(2).map(|(at, it)| (at, Field::size(it))).collect();
        outlined.extend(regions);
    }
}

/// The tensors that a block without regions takes from those around it.
fn captures(block: &Block, tensors: &Tensors) -> Vec<Id> {
    let own: FxHashSet<Id> = block.operators.iter().flat_map(|it| &it.outputs).chain(&block.inputs).copied().collect();
    let mut captured = Vec::new();
    block.for_each_use(&mut |id| {
        captured.extend(Some(id).filter(|id| !own.contains(id) && tensors[*id].data.is_none()))
    });
    captured
}

/// Copies each output that is a constant, an input or another output too. LiteRT takes over the outputs' memory.
pub fn own_outputs(block: &mut Block, tensors: &mut Tensors) {
    let mut computed: FxHashSet<Id> = block.operators.iter().flat_map(|it| &it.outputs).copied().collect();
    for position in 0..block.outputs.len() {
        let output = block.outputs[position];
        if computed.remove(&output) {
            continue;
        }
        let sizes = tensors[output].shape.clone();
        let shape = match sizes.as_ref().filter(|sizes| is_implied(sizes)) {
            Some(sizes) => {
                let sizes = sizes.iter().map(|size| size.map_or(-1, |size| size as i32));
                tensors.add(Slot::constant(Tensor::vector(sizes.collect())))
            }
            None => {
                let shape = tensors.add(Slot::new(DType::I32, Some(vec![sizes.map(|sizes| sizes.len())])));
                append(block, Builtin::Shape, &[output], shape).set(0, Field::Byte(type_code(DType::I32)));
                shape
            }
        };
        block.outputs[position] = tensors.add(Slot { data: None, ..tensors[output].clone() });
        append(block, Builtin::Reshape, &[output, shape], block.outputs[position]);
    }
}

/// LiteRT computes some ops on constants and shapes while it prepares them, in memory that a branch or a loop then
/// frees twice if it holds an output. So those outputs pass through an op that always waits for the run.
fn delay_outputs(region: &mut Block, tensors: &mut Tensors) {
    let mut early = FxHashSet::default();
    let is_early = |early: &FxHashSet<Id>, id: &Id| tensors[*id].data.is_some() || early.contains(id);
    for operator in &region.operators {
        if operator.is(Builtin::Shape) || operator.inputs.iter().all(|input| is_early(&early, input)) {
            early.extend(&operator.outputs);
        }
    }
    let is_at_risk = |id: &Id| is_early(&early, id) && tensors[*id].dtype.is_plain();
    for position in region.outputs.iter().positions(is_at_risk).collect_vec() {
        let (output, yes) = (region.outputs[position], tensors.add(Slot::constant(Tensor::scalar(true))));
        region.outputs[position] = tensors.add(Slot { data: None, ..tensors[output].clone() });
        append(region, Builtin::Select, &[yes, output, output], region.outputs[position]);
    }
}

fn append<'b>(block: &'b mut Block, builtin: Builtin, inputs: &[Id], output: Id) -> &'b mut Operator {
    let position = block.operators.len();
    block.operators.push(Operator::new(Code::Builtin(builtin), inputs, &[output], Origin::default()));
    &mut block.operators[position]
}
