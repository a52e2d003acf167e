//! Choosing the operators that work on int8 activations.
//!
//! Each layer with ranges does. An operator between two of them does where it can, and any other stays float32, since
//! it would lose precision and save no conversion.

use crate::graph::{Builtin, Field, Id, Operator, Program, Tensors};
use itertools::izip;
use rustc_hash::{FxHashMap, FxHashSet};
use tfuse_quant::Affine;
use tfuse_tensor::DType;

pub type Grids = FxHashMap<Id, Affine>;

/// How an operator's int8 kernel relates its tensors' grids.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Layer,
    /// Rounds to a grid that the model itself gives.
    Rounding(Affine),
    /// Its output has its input's grid.
    Moving,
    /// Its inputs have its output's grid.
    Joining,
    /// Each tensor has a grid of its own.
    Rescaling,
    /// Its output has this grid.
    Bounded(Affine),
}

pub fn kind(operator: &Operator, tensors: &Tensors) -> Option<Kind> {
    let is_float = operator.outputs.first().is_some_and(|&output| tensors[output].dtype == DType::F32);
    Some(match operator.builtin().filter(|_| is_float)? {
        Builtin::Conv | Builtin::Depthwise | Builtin::FullyConnected | Builtin::TransposeConv => {
            [operator.inputs[1], *operator.inputs.last()?]
                .into_iter()
                .try_for_each(|id| tensors.floats(id).map(drop))?;
            Kind::Layer
        }
        Builtin::FakeQuant => Kind::Rounding(nudged(operator)?),
        Builtin::AveragePool | Builtin::MaxPool | Builtin::ResizeBilinear | Builtin::ResizeNearest => Kind::Moving,
        Builtin::DepthToSpace | Builtin::SpaceToDepth | Builtin::MirrorPad | Builtin::Pad => Kind::Moving,
        Builtin::Reshape | Builtin::Slice | Builtin::Transpose => Kind::Moving,
        Builtin::Concat => Kind::Joining,
        Builtin::Add | Builtin::Mul | Builtin::Mean => Kind::Rescaling,
        Builtin::HardSwish | Builtin::LeakyRelu | Builtin::Relu | Builtin::Relu6 => Kind::Rescaling,
        Builtin::Logistic => Kind::Bounded(Affine { scale: 1.0 / 256.0, zero: 0 }),
        Builtin::Tanh => Kind::Bounded(Affine { scale: 1.0 / 128.0, zero: 128 }),
        _ => return None,
    })
}

/// The grid of an 8-bit FAKE_QUANT, which moves its range so that zero has a code.
fn nudged(operator: &Operator) -> Option<Affine> {
    let [&Field::Float(min), &Field::Float(max), Field::Int(8)] =
        [operator.field(0)?, operator.field(1)?, operator.field(2)?]
    else {
        return None;
    };
    let scale = (max - min) / f32::from(u8::MAX);
    scale.is_normal().then(|| Affine { scale, zero: (-min / scale).round() as u8 })
}

/// The positions of the inputs that are activations.
pub fn operands(operator: &Operator, kind: Kind) -> std::ops::Range<usize> {
    match operator.builtin() {
        Some(Builtin::Add | Builtin::Mul | Builtin::Concat) => 0..operator.inputs.len(),
        Some(builtin) if kind == Kind::Layer => builtin.subject()..builtin.subject() + 1,
        _ => 0..1,
    }
}

/// The tensors whose ranges could matter.
pub fn candidates(program: &Program) -> impl Iterator<Item = Id> {
    program.body.operators.iter().flat_map(|operator| {
        let own = kind(operator, &program.tensors)
            .map(|kind| [&operator.inputs[operands(operator, kind)], &operator.outputs]);
        own.into_iter().flatten().flatten().copied()
    })
}

/// Completes the grids, and gives the kind of each operator of the program's body that is to be int8.
pub fn choose(program: &Program, grids: &mut Grids) -> Vec<Option<Kind>> {
    let (operators, tensors) = (&program.body.operators, &program.tensors);
    let mut kinds: Vec<_> = operators.iter().map(|operator| kind(operator, tensors)).collect();
    // What is only rounded, or only moved on its way to that, may as well be made on that grid.
    let (uses, mut given) = (program.body.use_counts(tensors), FxHashSet::default());
    for (operator, kind) in izip!(operators, &kinds).rev() {
        let (Some(kind), Some(&input), &[output]) = (kind, operator.inputs.first(), &operator.outputs[..]) else {
            continue;
        };
        if let Kind::Rounding(grid) = kind {
            grids.insert(output, *grid);
            given.insert(output);
        }
        let commutes = !operator.is(Builtin::AveragePool) && !operator.is(Builtin::ResizeBilinear);
        let passes_back = matches!(kind, Kind::Rounding(_) | Kind::Moving) && commutes && uses[input.0] == 1;
        if let Some(&grid) =
            grids.get(&output).filter(|_| passes_back && (given.contains(&output) || !grids.contains_key(&input)))
        {
            grids.insert(input, grid);
            given.extend(given.contains(&output).then_some(input));
        }
    }

    let mut coded = FxHashSet::default();
    for (operator, choice) in izip!(operators, &mut kinds) {
        let Some(kind) = *choice else { continue };
        let (inputs, output) = (&operator.inputs[operands(operator, kind)], operator.outputs[0]);
        let is_fed = inputs.iter().all(|input| coded.contains(input));
        match (kind, grids.get(&inputs[0])) {
            (Kind::Moving, Some(&grid)) if is_fed || !grids.contains_key(&output) => _ = grids.insert(output, grid),
            (Kind::Bounded(grid), _) if is_fed => _ = grids.insert(output, grid),
            _ => {}
        }
        let has_grids = inputs.iter().chain([&output]).all(|id| grids.contains_key(id));
        let is_possible = match kind {
            Kind::Rounding(_) => true,
            Kind::Layer => has_grids,
            _ => has_grids && is_fed && has_usable_ratios(operator, inputs, grids),
        };
        *choice = choice.filter(|_| is_possible);
        coded.extend(is_possible.then_some(output));
    }

    let mut wanted = FxHashSet::default();
    for (operator, choice) in izip!(operators, &mut kinds).rev() {
        *choice = choice
            .filter(|kind| matches!(kind, Kind::Layer | Kind::Rounding(_)) || wanted.contains(&operator.outputs[0]));
        wanted.extend(choice.iter().flat_map(|&kind| &operator.inputs[operands(operator, kind)]).copied());
    }
    kinds
}

/// XNNPACK's kernels rescale by a fixed-point factor of limited range.
fn has_usable_ratios(operator: &Operator, inputs: &[Id], grids: &Grids) -> bool {
    let (output, steps) = (grids[&operator.outputs[0]].scale, inputs.iter().map(|input| grids[input].scale));
    if operator.is(Builtin::Mul) {
        return (1.0 / 65536.0..128.0).contains(&(steps.product::<f32>() / output));
    }
    steps.map(|step| step / output).all(|ratio| (1.0 / 128.0..128.0).contains(&ratio))
}
