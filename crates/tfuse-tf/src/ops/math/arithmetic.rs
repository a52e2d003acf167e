//! Elementwise arithmetic.

use super::{broadcast_together, conjugate, widened};
use crate::ops::prelude::*;
use tfuse_host::math::AppendStrings;
use tfuse_ir::{Binary, Range, Unary};

macro_rules! unary_ops {
    ($($function:ident: $($name:tt),+ => $op:ident;)+) => {
        $(
            #[tf_op($($name),+)]
            fn $function(cx: &Import, x: Value) -> Result<Value> {
                cx.unary(Unary::$op, x)
            }
        )+

        /// The core op that a TensorFlow op of one tensor is, if it is just one.
        pub fn unary_named(name: &str) -> Option<Unary> {
            match name {
                $($($name)|+ => Some(Unary::$op),)+
                _ => None,
            }
        }
    };
}

macro_rules! binary_ops {
    ($($function:ident: $($name:tt),+ => $op:ident;)+) => {$(
        #[tf_op($($name),+)]
        fn $function(cx: &Import, x: Value, y: Value) -> Result<Value> {
            cx.binary(Binary::$op, x, y)
        }
    )+};
}

unary_ops! {
    neg: "Neg" => Neg;
    abs: "Abs" => Abs;
    sign: "Sign" => Sign;
    floor: "Floor" => Floor;
    ceil: "Ceil" => Ceil;
    round: "Round", "Rint" => Round;
    sqrt: "Sqrt" => Sqrt;
    rsqrt: "Rsqrt" => Rsqrt;
    exp: "Exp" => Exp;
    expm1: "Expm1" => Expm1;
    log: "Log" => Log;
    log1p: "Log1p" => Log1p;
    sigmoid: "Sigmoid" => Sigmoid;
    erf: "Erf" => Erf;
    erfc: "Erfc" => Erfc;
    sin: "Sin" => Sin;
    cos: "Cos" => Cos;
    tan: "Tan" => Tan;
    asin: "Asin" => Asin;
    acos: "Acos" => Acos;
    atan: "Atan" => Atan;
    sinh: "Sinh" => Sinh;
    cosh: "Cosh" => Cosh;
    tanh: "Tanh" => Tanh;
    asinh: "Asinh" => Asinh;
    acosh: "Acosh" => Acosh;
    atanh: "Atanh" => Atanh;
    not: "LogicalNot", "Invert" => Not;
}

binary_ops! {
    sub: "Sub" => Sub;
    mul: "Mul" => Mul;
    div: "RealDiv", "Div" => Div;
    floor_div: "FloorDiv" => FloorDiv;
    rem: "TruncateMod", "Mod" => Rem;
    floor_mod: "FloorMod" => FloorMod;
    pow: "Pow" => Pow;
    atan2: "Atan2" => Atan2;
    minimum: "Minimum" => Min;
    maximum: "Maximum" => Max;
    and: "LogicalAnd", "BitwiseAnd" => And;
    or: "LogicalOr", "BitwiseOr" => Or;
    xor: "BitwiseXor" => Xor;
    left_shift: "LeftShift" => ShiftLeft;
    right_shift: "RightShift" => ShiftRight;
}

#[tf_op("AddV2", "Add")]
fn add(cx: &Import, x: Value, y: Value) -> Result<Value> {
    if cx.dtype(x) != DType::String {
        return cx.add(x, y);
    }
    let strings = broadcast_together(cx, x, y)?;
    cx.host(AppendStrings, &strings, cx.ty(strings[0]))
}

#[tf_op("TruncateDiv")]
fn truncate_div(cx: &Import, x: Value, y: Value) -> Result<Value> {
    let quotient = cx.div(x, y)?;
    if !cx.dtype(x).is_float() {
        return Ok(quotient);
    }
    cx.select(cx.less(quotient, 0.0)?, ceil(cx, quotient)?, floor(cx, quotient)?)
}

#[tf_op("Square")]
pub fn square(cx: &Import, x: Value) -> Result<Value> {
    cx.mul(x, x)
}

#[tf_op("SquaredDifference")]
fn squared_difference(cx: &Import, x: Value, y: Value) -> Result<Value> {
    widened(cx, [x, y], |[x, y]| {
        let difference = cx.sub(x, y)?;
        cx.mul(difference, conjugate(cx, difference)?)
    })
}

#[tf_op("Reciprocal", "Inv")]
pub fn reciprocal(cx: &Import, x: Value) -> Result<Value> {
    cx.div(1.0, x)
}

#[tf_op("AddN", "AccumulateNV2", ignores = ["shape"])]
fn add_n(cx: &Import, terms: &[Value]) -> Result<Value> {
    if let &[only] = terms {
        return Ok(only);
    }
    if let Some((&first, rest)) = terms.split_first().filter(|&(&first, _)| cx.dtype(first) == DType::Variant) {
        return rest.iter().try_fold(first, |sum, &term| crate::ops::lists::add(cx, sum, term));
    }
    let terms = cx.same_shape(terms, None)?;
    widened(cx, [terms[0]], |[first]| {
        terms[1..].iter().try_fold(first, |sum, &term| cx.add(sum, cx.cast(term, cx.dtype(sum))?))
    })
}

/// Zero where `guard` is, even if `result` is not finite there.
pub fn unless_zero(cx: &Import, guard: Value, result: Value) -> Result<Value> {
    cx.select(cx.equal(guard, 0.0)?, 0.0, result)
}

#[tf_op("DivNoNan")]
fn div_no_nan(cx: &Import, x: Value, y: Value) -> Result<Value> {
    unless_zero(cx, y, cx.div(x, y)?)
}

#[tf_op("MulNoNan")]
fn mul_no_nan(cx: &Import, x: Value, y: Value) -> Result<Value> {
    unless_zero(cx, y, cx.mul(x, y)?)
}

#[tf_op("Xdivy")]
fn xdivy(cx: &Import, x: Value, y: Value) -> Result<Value> {
    unless_zero(cx, x, cx.div(x, y)?)
}

#[tf_op("Xlogy")]
fn xlogy(cx: &Import, x: Value, y: Value) -> Result<Value> {
    widened(cx, [x, y], |[x, y]| unless_zero(cx, x, cx.mul(x, log(cx, y)?)?))
}

#[tf_op("Xlog1py")]
fn xlog1py(cx: &Import, x: Value, y: Value) -> Result<Value> {
    widened(cx, [x, y], |[x, y]| unless_zero(cx, x, cx.mul(x, log1p(cx, y)?)?))
}

/// Where the bounds cross, the lower one wins.
#[tf_op("ClipByValue")]
fn clip_by_value(cx: &Import, x: Value, low: Value, high: Value) -> Result<Value> {
    let shape = cx.shape(x)?;
    let bound = |bound| if cx.rank(bound)? == 0 { Ok(bound) } else { cx.with_shape(bound, &shape) };
    cx.max(cx.min(x, bound(high)?)?, bound(low)?)
}

#[tf_op("Cross")]
fn cross(cx: &Import, a: Value, b: Value) -> Result<Value> {
    let Some(last) = cx.rank(a)?.checked_sub(1) else { bail!("expected vectors of 3 elements, not a scalar") };
    let vectors = cx.same_shape(&[cx.with_dim(a, last, 3)?, b], None)?;
    widened(cx, [vectors[0], vectors[1]], |[a, b]| {
        let part = |x, index: usize| cx.slice_axis(x, last, Range::new(index, 1));
        let minor = |i, j| cx.sub(cx.mul(part(a, i)?, part(b, j)?)?, cx.mul(part(a, j)?, part(b, i)?)?);
        cx.concat(&[minor(1, 2)?, minor(2, 0)?, minor(0, 1)?], last)
    })
}
