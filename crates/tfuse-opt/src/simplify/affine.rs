//! Turning a bias and a batch normalisation after a product into one `x * scale + shift`.
//!
//! The weights are left alone, since scaling them would copy them at start-up.

use crate::rewrite::{Context, Rule};
use tfuse_ir::Binary::{self, Add, Mul, Sub};
use tfuse_ir::{Op, Value};
use tfuse_macros::rules;
use tfuse_tensor::{DType, Result};

/// A merged chain has two steps, and is merged again as soon as it gains a third.
const MAX_STEPS: usize = 3;
/// Constants for each channel are smaller. Larger ones are not worth reading and copying.
const MAX_ELEMENTS: usize = 1 << 16;

pub const RULES: &[Rule] = rules! {
    approx merge_scales_and_shifts: y @ Binary[Add | Sub | Mul](.._operands)
        if let Some(merged) = merge(cx, y)? => merged;
};

/// `input op constant`, or `constant op input` if it is reversed.
struct Step {
    input: Value,
    op: Binary,
    constant: Value,
    reversed: bool,
}

fn step(cx: &Context, value: Value) -> Option<Step> {
    let function = cx.function();
    let node = function.producer(value)?;
    let (&Op::Binary(op @ (Add | Sub | Mul)), &[a, b]) = (&node.op, &node.inputs[..]) else { return None };
    let reversed = cx.is_constant(a);
    let (input, constant) = if reversed { (b, a) } else { (a, b) };
    Some(Step { input, op, constant, reversed }).filter(|_| cx.is_constant(constant))
}

/// A product of codes takes in the subtraction of their zero point, which is exact only while it stands alone.
fn is_product(cx: &Context, value: Value) -> bool {
    let product = |value| cx.producer_if(value, |op| matches!(op, Op::Conv(_) | Op::MatMul));
    let sums = step(cx, value).filter(|step| step.op == Sub).and_then(|step| product(step.input));
    product(value).is_some() || sums.is_some_and(|sums| cx.dtype(sums.inputs[1]) == DType::I8)
}

/// The steps that lead from a product to the value, first to last.
fn chain(cx: &Context, value: Value) -> Option<Vec<Step>> {
    let mut steps = vec![step(cx, value)?];
    loop {
        let input = steps[0].input;
        if is_product(cx, input) {
            return Some(steps);
        }
        if steps.len() == MAX_STEPS || !cx.has_one_use(input) {
            return None;
        }
        steps.insert(0, step(cx, input)?);
    }
}

fn is_small_and_finite(cx: &Context, value: Value) -> bool {
    let small = cx.as_constant(value).filter(|tensor| tensor.len() <= MAX_ELEMENTS);
    small.and_then(|tensor| tensor.to_floats().ok()).is_some_and(|floats| floats.iter().all(|x| x.is_finite()))
}

fn merge(cx: &Context, value: Value) -> Result<Option<Value>> {
    // Narrower floats round so coarsely that another order of steps would show.
    let steps = chain(cx, value).filter(|_| matches!(cx.dtype(value), DType::F32 | DType::F64)).unwrap_or_default();
    let is_merged = matches!(steps[..], [] | [_] | [Step { op: Mul, .. }, Step { op: Add, .. }]);
    if is_merged || !steps.iter().all(|step| is_small_and_finite(cx, step.constant)) {
        return Ok(None);
    }
    let (mut scale, mut shift) = (None, None);
    let mut apply = |op: Binary, constant: Value| {
        let combined = |term: Option<Value>| term.map(|term| cx.binary(op, term, constant)).transpose();
        if op == Mul {
            scale = combined(scale)?.or(Some(constant));
            shift = combined(shift)?;
        } else {
            shift = combined(shift)?.or(Some(constant));
        }
        Ok(())
    };
    for step in &steps {
        match (step.op, step.reversed) {
            (Sub, false) => apply(Add, cx.mul(step.constant, -1.0)?),
            (Sub, true) => apply(Mul, cx.scalar(cx.dtype(value), -1.0)?).and_then(|()| apply(Add, step.constant)),
            (op, _) => apply(op, step.constant),
        }?;
    }
    if !scale.into_iter().chain(shift).all(|term| is_small_and_finite(cx, term)) {
        return Ok(None);
    }
    let scaled = scale.map_or(Ok(steps[0].input), |scale| cx.mul(steps[0].input, scale))?;
    shift.map_or(Ok(scaled), |shift| cx.add(scaled, shift)).map(Some)
}
