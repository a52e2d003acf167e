//! Cutting programs into subgraphs, each of which takes all that it uses as inputs.

use crate::graph::{Block, Builtin, Code, Field, Id, Operator, Slot, Tensors};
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
        regions.iter_mut().for_each(|region| own_outputs(region, tensors));
        regions.iter_mut().for_each(|region| region.inputs.extend(&captured));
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
    for output in block.outputs.iter_mut().filter(|output| !computed.remove(output)) {
        let slot = Slot { data: None, ..tensors[*output].clone() };
        let mut add = |builtin, inputs: &[Id], fields, result| {
            let operator = Operator::new(Code::Builtin(builtin), inputs, &[result], Origin::default());
            block.operators.push(Operator { fields, ..operator });
        };
        let shape = match slot.shape.as_ref().filter(|sizes| crate::emit::is_implied(sizes)) {
            Some(sizes) => {
                let sizes = sizes.iter().map(|size| size.map_or(-1, |size| size as i32));
                tensors.add(Slot::constant(Tensor::vector(sizes.collect())))
            }
            None => {
                let shape = tensors.add(Slot::new(DType::I32, Some(vec![slot.shape.as_ref().map(Vec::len)])));
                add(Builtin::Shape, &[*output], vec![(0, Field::Byte(crate::graph::type_code(DType::I32)))], shape);
                shape
            }
        };
        let copy = tensors.add(slot);
        add(Builtin::Reshape, &[*output, shape], Vec::new(), copy);
        *output = copy;
    }
}
