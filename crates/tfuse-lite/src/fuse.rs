//! Merging operators: scales, biases and activations into layers, and reshapes into each other.

use crate::graph::{Block, Builtin, Field, Id, Operator, Program, Slot, Tensors};
use itertools::{Itertools, izip};
use rustc_hash::FxHashMap;
use tfuse_tensor::{DType, Result, Tensor};

struct Fusion<'a> {
    tensors: &'a mut Tensors,
    uses: &'a [usize],
    operators: Vec<Operator>,
    /// The position of the operator that gives each tensor of this block.
    producers: FxHashMap<Id, usize>,
}

pub fn fuse(program: &mut Program) -> Result<()> {
    let uses = program.body.use_counts(&program.tensors);
    program.body.try_for_each_block(&mut |block: &mut Block| {
        let (operators, producers) = Default::default();
        let mut fusion = Fusion { tensors: &mut program.tensors, uses: &uses, operators, producers };
        std::mem::take(&mut block.operators).into_iter().try_for_each(|operator| fusion.add(operator))?;
        block.operators = fusion.operators;
        Ok(())
    })?;
    program.prune();
    Ok(())
}

impl Fusion<'_> {
    fn add(&mut self, operator: Operator) -> Result<()> {
        let position = match self.merge(&operator)? {
            Some(position) => {
                self.operators[position].outputs.clone_from(&operator.outputs);
                position
            }
            None => {
                self.operators.push(operator);
                self.operators.len() - 1
            }
        };
        self.producers.extend(self.operators[position].outputs.iter().map(|&output| (output, position)));
        Ok(())
    }

    /// The operator that gives a tensor, if nothing else reads that.
    fn sole_source(&self, id: Id) -> Option<usize> {
        self.producers.get(&id).copied().filter(|_| self.uses[id.0] == 1)
    }

    /// Makes an earlier operator do this one's work too, and returns its position.
    fn merge(&mut self, operator: &Operator) -> Result<Option<usize>> {
        match (operator.builtin(), &operator.inputs[..]) {
            (Some(Builtin::Relu), &[x]) => Ok(self.activate(x, 1)),
            (Some(Builtin::Relu6), &[x]) => Ok(self.activate(x, 3)),
            (Some(Builtin::Reshape), &[x, shape]) => Ok(self.reshape_again(x, shape)),
            (Some(Builtin::BatchToSpace), &[x, blocks, crops]) => Ok(self.dilate(x, blocks, crops)),
            (Some(builtin @ (Builtin::Add | Builtin::Mul)), &[a, b]) if self.tensors[a].data.is_some() => {
                self.adjust(builtin, b, a)
            }
            (Some(builtin @ (Builtin::Add | Builtin::Sub | Builtin::Mul | Builtin::Div)), &[a, b]) => {
                self.adjust(builtin, a, b)
            }
            _ => Ok(None),
        }
    }

    /// As [`Self::sole_source`], but behind a shuffle that keeps each element in its channel, and with its position.
    fn behind_shuffle(&self, x: Id) -> Option<(usize, usize)> {
        let last = self.sole_source(x)?;
        let shuffle = &self.operators[last];
        let first = if shuffle.is(Builtin::DepthToSpace) { self.sole_source(shuffle.inputs[0])? } else { last };
        Some((first, last))
    }

    fn activate(&mut self, x: Id, function: i8) -> Option<usize> {
        let (first, last) = self.behind_shuffle(x)?;
        let layer = Some(&mut self.operators[first]).filter(|layer| !layer.has_activation())?;
        layer.set(layer.builtin()?.activation_field()?, Field::Byte(function));
        self.tensors[layer.outputs[0]].source = None;
        Some(last)
    }

    fn reshape_again(&mut self, x: Id, shape: Id) -> Option<usize> {
        let position = self.sole_source(x).filter(|_| self.tensors[shape].data.is_some())?;
        Some(&mut self.operators[position]).filter(|it| it.is(Builtin::Reshape))?.inputs[1] = shape;
        Some(position)
    }

    /// Folds arithmetic with one constant for each channel into a layer's weights and bias.
    fn adjust(&mut self, builtin: Builtin, x: Id, constant: Id) -> Result<Option<usize>> {
        let Some((first, last)) = self.behind_shuffle(x) else { return Ok(None) };
        let (layer, tensors) = (&self.operators[first], &*self.tensors);
        let parts = || {
            let axis = layer.builtin()?.channel_axis().filter(|_| !layer.has_activation())?;
            let (terms, sizes) = (tensors.floats(constant)?, tensors[x].shape.as_ref()?);
            let shape = tensors[constant].shape.as_ref()?;
            let is_per_channel =
                terms.len() == 1 || shape.last() == sizes.last() && shape.last()? == &Some(terms.len());
            let is_safe = terms.iter().all(|term| term.is_finite() && (builtin != Builtin::Div || term.is_normal()));
            let weights = tensors[layer.inputs[1]].data.as_ref().filter(|weights| weights.dtype() == DType::F32)?;
            (is_per_channel && is_safe && shape.len() <= sizes.len()).then_some((
                axis,
                terms,
                weights,
                tensors.floats(*layer.inputs.last()?)?,
            ))
        };
        let Some((axis, terms, weights, bias)) = parts() else { return Ok(None) };
        let apply = |x: f32, term: f32| match builtin {
            Builtin::Add => x + term,
            Builtin::Sub => x - term,
            Builtin::Mul => x * term,
            _ => x / term,
        };
        let terms = terms.iter().copied().cycle();
        let bias = Tensor::vector(izip!(bias, terms.clone()).map(|(&x, term)| apply(x, term)).collect());
        if matches!(builtin, Builtin::Mul | Builtin::Div) {
            let (mut weights, run) = (weights.clone(), weights.shape()[axis + 1..].iter().product::<usize>());
            for (run, term) in izip!(weights.as_slice_mut::<f32>()?.chunks_mut(run.max(1)), terms) {
                run.iter_mut().for_each(|weight| *weight = apply(*weight, term));
            }
            self.replace(first, 1, weights);
        }
        self.replace(first, self.operators[first].inputs.len() - 1, bias);
        self.tensors[self.operators[first].outputs[0]].source = None;
        Ok(Some(last))
    }

    fn replace(&mut self, position: usize, input: usize, data: Tensor) {
        let operator = &mut self.operators[position];
        operator.inputs[input] = self.tensors.add(Slot { origin: operator.origin.clone(), ..Slot::constant(data) });
    }

    /// TensorFlow spells a dilated convolution as a plain one between two shuffles.
    fn dilate(&mut self, x: Id, blocks: Id, crops: Id) -> Option<usize> {
        let position = self.sole_source(x)?;
        let layer = &self.operators[position];
        let dilations_at = match layer.builtin()? {
            Builtin::Conv => 4,
            Builtin::Depthwise => 5,
            _ => return None,
        };
        // The padding VALID, and no steps.
        let is_plain = [1, 2, dilations_at, dilations_at + 1].iter().all(|&at| layer.field(at) == Some(&Field::Int(1)));
        let is_plain = is_plain && layer.field(0) == Some(&Field::Byte(1));
        let spread =
            Some(&self.operators[self.sole_source(layer.inputs[0])?]).filter(|it| it.is(Builtin::SpaceToBatch))?;
        let integers = |id: Id| self.tensors[id].data.as_ref()?.to_integers().ok();
        let (blocks, filter) = (integers(blocks)?, self.tensors[layer.inputs[1]].shape.as_ref()?);
        let amounts = izip!(integers(spread.inputs[2])?, integers(crops)?).map(|(pad, crop)| pad - crop).collect_vec();
        let spans = izip!(&filter[1..], &blocks).map(|(size, block)| Some((size.map(|it| it as i64)? - 1) * block));
        let same =
            spans.collect::<Option<Vec<_>>>()?.into_iter().flat_map(|span| [span / 2, span - span / 2]).collect_vec();
        let is_valid = amounts == [0; 4];
        if !is_plain || integers(spread.inputs[1])? != blocks || !is_valid && amounts != same {
            return None;
        }
        let source = spread.inputs[0];
        let layer = &mut self.operators[position];
        layer.inputs[0] = source;
        layer.set(0, Field::flag(is_valid));
        izip!(dilations_at.., blocks.iter().rev()).for_each(|(at, &block)| layer.set(at, Field::Int(block as i32)));
        Some(position)
    }
}
