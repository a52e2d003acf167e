//! Runs of core ops that one builtin op computes.

use super::Lowering;
use crate::graph::{Builtin, Field, Id};
use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI};
use tfuse_ir::{Binary, Node, Op, Reduction, Unary, Value};
use tfuse_tensor::{DType, Dim};

/// The weight of the cube in GELU's approximation by tanh.
const GELU_CUBE: f64 = 0.044_715;

/// Whether two numbers are one constant, rounded to float32 at different points.
fn is_near(a: f64, b: f64) -> bool {
    (a - b).abs() <= 4.0 * f64::from(f32::EPSILON) * b.abs()
}

impl Lowering<'_> {
    pub(super) fn pattern(&self, node: &Node) -> Option<Id> {
        let &[y] = &node.outputs[..] else { return None };
        if !matches!(node.op, Op::Binary(_)) || self.function.ty(y).dtype != DType::F32 {
            return None;
        }
        let patterns =
            [Self::clamp, Self::floored_pool, Self::leaky_relu, Self::prelu, Self::gated, Self::mean, Self::square];
        patterns.iter().find_map(|pattern| pattern(self, y))
    }

    fn number(&self, value: Value) -> Option<f64> {
        self.function.constant(value).filter(|tensor| tensor.len() == 1)?.to_floats().ok()?.pop()
    }

    /// The operands of an op that does not care for their order, in both orders.
    fn operands(&self, y: Value, binary: Binary) -> impl Iterator<Item = (Value, Value)> {
        let pair = match self.producer(y) {
            Some((Op::Binary(own), &[a, b])) if *own == binary => Some([(a, b), (b, a)]),
            _ => None,
        };
        pair.into_iter().flatten()
    }

    /// `x` and the number, if `y` is such an op on them.
    fn with_number(&self, y: Value, binary: Binary) -> Option<(Value, f64)> {
        let (x, number) = self.operands(y, binary).find_map(|(x, other)| Some((x, self.number(other)?)))?;
        (self.dims(x) == self.dims(y)).then_some((x, number))
    }

    fn beside(&self, y: Value, binary: Binary, number: f64) -> Option<Value> {
        self.with_number(y, binary).filter(|&(_, own)| own == number).map(|(x, _)| x)
    }

    fn argument(&self, y: Value, unary: Unary) -> Option<Value> {
        self.producer(y).filter(|(op, _)| **op == Op::Unary(unary)).map(|(_, inputs)| inputs[0])
    }

    /// A value as a multiple of another that is no multiple itself.
    fn scaled(&self, y: Value) -> (Value, f64) {
        let quotient = |y: Value| match self.producer(y)? {
            (Op::Binary(Binary::Div), &[x, by]) if self.dims(x) == self.dims(y) => Some((x, self.number(by)?.recip())),
            _ => None,
        };
        let step = |&(y, total): &(Value, f64)| {
            let negated = || Some((self.argument(y, Unary::Neg)?, -1.0));
            let (x, factor) = self.with_number(y, Binary::Mul).or_else(|| quotient(y)).or_else(negated)?;
            Some((x, total * factor))
        };
        /// A longer chain is not worth following from each of its links.
        const MAX_STEPS: usize = 8;
        std::iter::successors(Some((y, 1.0)), step).take(MAX_STEPS).last().unwrap_or((y, 1.0))
    }

    fn relu_of(&self, y: Value) -> Option<Value> {
        self.beside(y, Binary::Max, 0.0)
    }

    fn relu6_of(&self, y: Value) -> Option<Value> {
        let capped = |y| self.beside(y, Binary::Min, 6.0);
        capped(y).and_then(|x| self.relu_of(x)).or_else(|| capped(self.relu_of(y)?))
    }

    fn clamp(&self, y: Value) -> Option<Id> {
        let capped = self.relu6_of(y).map(|x| (Builtin::Relu6, x));
        let (builtin, x) = capped.or_else(|| Some((Builtin::Relu, self.relu_of(y)?)))?;
        Some(self.unary(builtin, self.id(x)))
    }

    /// The kernel too starts each window from the lowest finite number.
    fn floored_pool(&self, y: Value) -> Option<Id> {
        let x = self.beside(y, Binary::Max, f32::MIN.into())?;
        matches!(self.producer(x)?, (Op::Pool(..), _)).then(|| self.id(x))
    }

    fn leaky_relu(&self, y: Value) -> Option<Id> {
        self.operands(y, Binary::Max).find_map(|(x, leak)| {
            let (_, alpha) =
                self.with_number(leak, Binary::Mul).filter(|&(own, it)| own == x && it > 0.0 && it < 1.0)?;
            let x = self.id(x);
            Some(self.op(Builtin::LeakyRelu, &[x], vec![(0, Field::Float(alpha as f32))], self.like(x)))
        })
    }

    /// `relu(x) + slopes * relu(-x)`.
    fn prelu(&self, y: Value) -> Option<Id> {
        self.operands(y, Binary::Add).find_map(|(above, below)| {
            let x = self.relu_of(above).filter(|&x| self.dims(x) == self.dims(y))?;
            let is_mirror = |value| self.relu_of(value).and_then(|it| self.argument(it, Unary::Neg)) == Some(x);
            let (_, slopes) = self.operands(below, Binary::Mul).find(|&(mirror, _)| is_mirror(mirror))?;
            let fits = self.dims(x).ok()?.len() <= Builtin::Prelu.kernel().max_rank;
            let slopes = self.folded(&Op::Unary(Unary::Neg), &[self.id(slopes)]).filter(|_| fits)?;
            Some(self.binary(Builtin::Prelu, self.id(x), slopes))
        })
    }

    /// `x` times a gate on `x`, wherever the constant factors stand.
    fn gated(&self, y: Value) -> Option<Id> {
        let (product, outer) = self.scaled(y);
        self.operands(product, Binary::Mul).find_map(|(a, b)| {
            let ((x, left), (gate, right)) = (self.scaled(a), self.scaled(b));
            let (builtin, fields, gain) = match self.gelu_gate(gate, x) {
                Some(is_approximate) => (Builtin::Gelu, vec![(0, Field::flag(is_approximate))], 2.0),
                None if self.beside(self.relu6_of(gate)?, Binary::Add, 3.0)? == x => (Builtin::HardSwish, vec![], 6.0),
                None => return None,
            };
            let result = self.op(builtin, &[self.id(x)], fields, self.like(self.id(x)));
            let factor = outer * left * right * gain;
            Some(if is_near(factor, 1.0) { result } else { self.mul(result, factor) })
        })
    }

    /// If the gate is twice the normal distribution's function of `x`, whether it is the approximation by tanh.
    fn gelu_gate(&self, gate: Value, x: Value) -> Option<bool> {
        let multiple = |y: Value, unary, factor| {
            let (source, own) = self.scaled(self.argument(y, unary)?);
            is_near(own, factor).then_some(source)
        };
        if multiple(gate, Unary::Erfc, -FRAC_1_SQRT_2) == Some(x) {
            return Some(false);
        }
        let odd = self.beside(gate, Binary::Add, 1.0)?;
        if multiple(odd, Unary::Erf, FRAC_1_SQRT_2) == Some(x) {
            return Some(false);
        }
        let is_square = |y| self.operands(y, Binary::Mul).any(|pair| pair == (x, x));
        let is_cube = |(y, factor)| {
            is_near(factor, GELU_CUBE) && self.operands(y, Binary::Mul).any(|(a, b)| a == x && is_square(b))
        };
        let sum = multiple(odd, Unary::Tanh, FRAC_2_PI.sqrt())?;
        self.operands(sum, Binary::Add).any(|(a, b)| a == x && is_cube(self.scaled(b))).then_some(true)
    }

    fn mean(&self, y: Value) -> Option<Id> {
        let (sum, count) = match (self.with_number(y, Binary::Mul), self.producer(y)?) {
            (Some((sum, factor)), _) => (sum, Err(factor.recip())),
            (None, (Op::Binary(Binary::Div), &[sum, count])) => (sum, self.number(count).map_or(Ok(count), Err)),
            _ => return None,
        };
        let (Op::Reduce(Reduction::Sum, axes), &[x]) = self.producer(sum)? else { return None };
        let dims = self.dims(x).ok()?;
        let terms: Dim = axes.iter().map(|&axis| &dims[axis]).product();
        let is_count = match count {
            Err(number) => terms.as_size().is_some_and(|terms| is_near(number, terms as f64)),
            Ok(count) => match self.producer(count)? {
                (Op::Cast(_), &[count]) => self.function.known_dims(count)? == [terms],
                _ => false,
            },
        };
        (is_count && self.dims(sum) == self.dims(y)).then(|| self.reduce(Builtin::Mean, self.id(x), axes))
    }

    fn square(&self, y: Value) -> Option<Id> {
        let (x, _) = self.operands(y, Binary::Mul).find(|(a, b)| a == b)?;
        Some(match self.function.producer(x) {
            Some(node) if node.op == Op::Binary(Binary::Sub) => {
                let operands = self.ids(&self.unbroadcast(node, 0));
                self.binary(Builtin::SquaredDifference, operands[0], operands[1])
            }
            _ => self.unary(Builtin::Square, self.id(x)),
        })
    }
}
