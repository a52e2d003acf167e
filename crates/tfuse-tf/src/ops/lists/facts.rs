//! What is known of a list before the run: where it came from, its length, and its elements' shape.

use crate::ops::prelude::*;
use itertools::izip;
use tfuse_eval::lists::{ListFromTensor, Reserve, SetItem};
use tfuse_ir::{Builder, Contents, Function, Op};
use tfuse_tensor::Dim;

/// The tensor whose rows a list holds, if it came straight from one.
pub fn source(builder: &Builder, list: Value) -> Option<Value> {
    let function = builder.function();
    let (ListFromTensor, &[x, element_shape]) = function.made_by(list)? else { return None };
    // Otherwise only running the op would check the element shape.
    (function.ty(x).shape.is_some() && function.known_dims(element_shape).is_some()).then_some(x)
}

pub fn length(builder: &Builder, list: Value) -> Option<Dim> {
    /// Keeps a graph that measures a long chain of lists at every link from taking quadratic time.
    const MAX_STEPS: usize = 4096;
    let function = builder.function();
    let origin = length_origin(&function, list, &mut (0..MAX_STEPS));
    if let Some((ListFromTensor, inputs)) = function.made_by(origin) {
        return function.ty(inputs[0]).shape.as_ref()?.first().cloned();
    }
    let (_, inputs) = function.made_by::<Reserve>(origin)?;
    function.known_dims(inputs[1])?.pop().filter(|length| length.as_constant().is_none_or(|length| length >= 0))
}

/// The earliest list that is known to be as long as this one.
fn length_origin(function: &Function, mut list: Value, steps: &mut std::ops::Range<usize>) -> Value {
    while let Some(earlier) = steps.next().and_then(|_| as_long_as(function, list, steps)) {
        list = earlier;
    }
    list
}

fn as_long_as(function: &Function, list: Value, steps: &mut std::ops::Range<usize>) -> Option<Value> {
    if let Some((SetItem { grows: false }, inputs)) = function.made_by(list) {
        return Some(inputs[0]);
    }
    let node = function.producer(list).filter(|node| matches!(node.op, Op::Case | Op::While))?;
    let position = node.outputs.iter().position(|&output| output == list)?;
    let (last, others) = node.regions.split_last()?;
    let origin = length_origin(function, last.results[position], steps);
    if node.op == Op::Case {
        let agree = others.iter().all(|other| length_origin(function, other.results[position], steps) == origin);
        return agree.then_some(origin);
    }
    let initial = node.inputs[position];
    if origin == last.params[position] {
        return Some(initial);
    }
    (origin == length_origin(function, initial, steps)).then_some(origin)
}

/// What an `element_shape` input says.
pub fn declared(builder: &Builder, element_shape: Value) -> Contents {
    let function = builder.function();
    let Some([rank]) = function.ty(element_shape).shape.as_deref() else { return Contents::Unknown };
    match (function.known_dims(element_shape), rank.as_size()) {
        (Some(dims), _) => {
            Contents::Shaped(dims.into_iter().map(|dim| Some(dim).filter(|dim| dim.is_at_least(0))).collect())
        }
        (None, Some(rank @ ..=tfuse_tensor::MAX_RANK)) => Contents::Shaped(vec![None; rank].into()),
        _ => Contents::Unknown,
    }
}

/// The simplest way to say what both say of the same tensors. Where their ranks clash, the first is believed.
pub fn both(first: Contents, second: Contents) -> Contents {
    match (&first, &second) {
        (Contents::Shaped(a), Contents::Shaped(b)) if a.len() == b.len() => {
            let simplest = |(a, b): (&Option<Dim>, &Option<Dim>)| match (a, b) {
                (Some(a), Some(b)) if a.as_constant().is_none() && b.as_constant().is_some() => Some(b.clone()),
                _ => a.as_ref().or(b.as_ref()).cloned(),
            };
            Contents::Shaped(izip!(a.iter(), b.iter()).map(simplest).collect())
        }
        (Contents::Shaped(_), _) => first,
        _ => second,
    }
}
