//! A fault for `tfuse.diff` to find. Like many real rules, it stops firing once its inner value is fetched.

use crate::rewrite::Rule;
use tfuse_ir::Unary::{Neg, Sigmoid};
use tfuse_macros::rules;

pub const RULES: &[Rule] = rules! {
    exact sigmoid_is_odd: Sigmoid(negated @ Neg(x)) if cx.has_one_use(negated) => cx.unary(Neg, cx.unary(Sigmoid, x)?)?;
};
