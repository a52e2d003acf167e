//! Proving that floats lie on a grid of at most 256 steps, as they do after a FakeQuant.

use crate::rewrite::{Context, Matched};
use tfuse_ir::{Binary, Codes, Op, Unary, Value};
use tfuse_tensor::{DType, Result};

/// Bounds the ops that a search passes, of each kind.
const MAX_STEPS: usize = 12;

/// `floats` is `(code - zero) * step`, where `code` is `input * scale + shift`, clamped and rounded down.
pub struct Grid {
    pub floats: Value,
    pub step: f64,
    zero: u8,
    input: Value,
    scale: f64,
    shift: f64,
    bounds: [u8; 2],
    /// From `floats` to the value that was asked about.
    views: Vec<Op>,
}

impl Grid {
    pub fn of(cx: &Context, mut floats: Value) -> Option<Self> {
        let mut views = Vec::new();
        while let Some(view) = cx.producer_if(floats, Op::is_view).filter(|_| views.len() < MAX_STEPS) {
            floats = view.inputs[0];
            views.insert(0, view.op);
        }
        let (rounded, step) = match with_number(cx, floats) {
            Some((Binary::Mul, rounded, step)) => (rounded, step),
            _ => (floats, 1.0),
        };
        let mut input = cx.producer_if(rounded, |op| *op == Op::Unary(Unary::Floor))?.inputs[0];
        let (mut scale, mut shift, [mut low, mut high]) = (1.0, 0.0, [f64::NEG_INFINITY, f64::INFINITY]);
        for _ in 0..MAX_STEPS {
            // Once it is bounded, a ReLU of its own can still join the clamp.
            let is_bounded = low.is_finite() && high.is_finite();
            let Some((op, x, number)) = with_number(cx, input).filter(|_| !is_bounded || cx.has_one_use(input)) else {
                break;
            };
            match op {
                Binary::Max => low = (number * scale + shift).clamp(low, high),
                Binary::Min => high = (number * scale + shift).clamp(low, high),
                _ if is_bounded => break,
                Binary::Add => shift += number * scale,
                Binary::Sub => shift -= number * scale,
                Binary::Mul if number > 0.0 => scale *= number,
                Binary::Div if number > 0.0 => scale /= number,
                _ => break,
            }
            if !(scale as f32).is_normal() {
                return None;
            }
            input = x;
        }
        let zero = -low.floor().min(0.0);
        let fits = cx.dtype(floats) == DType::F32 && high.floor().max(0.0) + zero <= 255.0;
        let bounds = [low, high].map(|bound| (bound.floor() + zero) as u8);
        fits.then_some(Self { floats, step, zero: zero as u8, input, scale, shift: shift + zero, bounds, views })
    }

    /// The code that stands for zero.
    pub fn zero(&self, dtype: DType) -> i64 {
        i64::from(self.zero) - if dtype == DType::I8 { 128 } else { 0 }
    }

    pub fn encode(&self, cx: &Context, dtype: DType) -> Result<Value> {
        let codes = Codes { lowest: self.bounds[0], highest: self.bounds[1], signed: dtype == DType::I8 };
        let encoded = self.encode_parts(cx, self.input, codes, MAX_STEPS)?;
        self.views.iter().try_fold(encoded, |codes, view| cx.op(view.clone(), &[codes]))
    }

    /// The parts of a join are encoded by the kernels that compute them.
    fn encode_parts(&self, cx: &Context, x: Value, codes: Codes, depth: usize) -> Result<Value> {
        let is_join = |op: &Op| matches!(op, Op::Concat(_) | Op::Pad(_)) && depth > 0 && cx.has_one_use(x);
        let Some(Matched { op, inputs }) = cx.producer_if(x, is_join) else {
            return cx.op(Op::Encode(codes), &[cx.add(cx.mul(x, self.scale)?, self.shift)?]);
        };
        let parts = inputs.iter().map(|&part| self.encode_parts(cx, part, codes, depth - 1));
        cx.op(op, &parts.collect::<Result<Vec<_>>>()?)
    }
}

/// A value as `x op number`.
fn with_number(cx: &Context, value: Value) -> Option<(Binary, Value, f64)> {
    let node = cx.producer_if(value, |_| true)?;
    let Op::Binary(op) = node.op else { return None };
    node.orders().find_map(|[x, number]| Some((op, x, cx.number(number)?)))
}
