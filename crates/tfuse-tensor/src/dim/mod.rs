//! Symbolic dimensions: integer polynomials over sizes that are known only at run time.
//!
//! A [`Dim`] is kept in a normal form, so two that compare equal are equal for every binding of their symbols.
//! Two that compare unequal may still be equal at run time.

mod arithmetic;
mod formula;
#[cfg(test)]
mod tests;
mod text;

pub use formula::Formula;

use crate::{Error, Result};
use std::sync::Arc;

/// An integer that a call's inputs or an op's results supply.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Symbol {
    pub index: u32,
    /// Whether it is read from a tensor's elements, and so may be negative, rather than from a shape.
    pub signed: bool,
}

#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Dim(Form);

#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Form {
    Constant(i64),
    /// Sorted by degree and then by factors, highest first. At least one term has factors.
    Sum(Arc<[Term]>),
}

#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
struct Term {
    factors: Vec<Atom>,
    coefficient: i64,
}

#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Atom {
    Symbol(Symbol),
    /// Rounds down. Division by zero gives zero.
    Div([Dim; 2]),
    Min([Dim; 2]),
    Max([Dim; 2]),
    /// The second if the first is negative, else the third.
    IfNegative([Dim; 3]),
}

impl Atom {
    fn operands(&self) -> &[Dim] {
        match self {
            Self::Symbol(_) => &[],
            Self::Div(operands) | Self::Min(operands) | Self::Max(operands) => operands,
            Self::IfNegative(operands) => operands,
        }
    }

    fn evaluate(&self, symbols: &[i64]) -> Option<i64> {
        Some(match self {
            Self::Symbol(symbol) => *symbols.get(symbol.index as usize)?,
            Self::Div([a, b]) => floor_div(a.try_evaluate(symbols)?, b.try_evaluate(symbols)?),
            Self::Min([a, b]) => a.try_evaluate(symbols)?.min(b.try_evaluate(symbols)?),
            Self::Max([a, b]) => a.try_evaluate(symbols)?.max(b.try_evaluate(symbols)?),
            Self::IfNegative([test, a, b]) => {
                if test.try_evaluate(symbols)? < 0 { a } else { b }.try_evaluate(symbols)?
            }
        })
    }
}

fn floor_div(a: i64, b: i64) -> i64 {
    match a.checked_div(b) {
        Some(quotient) => quotient - i64::from(a % b != 0 && (a < 0) != (b < 0)),
        None => 0,
    }
}

impl Dim {
    pub const ZERO: Dim = Dim(Form::Constant(0));
    pub const ONE: Dim = Dim(Form::Constant(1));

    pub fn as_constant(&self) -> Option<i64> {
        match self.0 {
            Form::Constant(value) => Some(value),
            Form::Sum(_) => None,
        }
    }

    /// The value, if it is a constant and not negative.
    pub fn as_size(&self) -> Option<usize> {
        self.as_constant()?.try_into().ok()
    }

    /// Whether this is the given constant.
    pub fn is(&self, value: i64) -> bool {
        self.0 == Form::Constant(value)
    }

    pub fn as_symbol(&self) -> Option<Symbol> {
        match self.as_atom()? {
            Atom::Symbol(symbol) => Some(*symbol),
            _ => None,
        }
    }

    fn as_atom(&self) -> Option<&Atom> {
        let Form::Sum(terms) = &self.0 else { return None };
        match &terms[..] {
            [Term { factors, coefficient: 1 }] if factors.len() == 1 => factors.first(),
            _ => None,
        }
    }

    fn atoms(&self) -> impl Iterator<Item = &Atom> {
        let terms: &[Term] = if let Form::Sum(terms) = &self.0 { terms } else { &[] };
        terms.iter().flat_map(|term| &term.factors)
    }

    /// The value, given each symbol's value by its index.
    #[inline]
    pub fn evaluate(&self, symbols: &[i64]) -> Result<i64> {
        self.try_evaluate(symbols).ok_or_else(|| Error::invalid("a size or an index overflows 64 bits"))
    }

    /// As [`Self::evaluate`], for a dimension of a tensor.
    #[inline]
    pub fn evaluate_size(&self, symbols: &[i64]) -> Result<usize> {
        let value = self.evaluate(symbols)?;
        value.try_into().map_err(|_| Error::invalid(format_args!("a dimension would be negative: {value}")))
    }

    #[inline]
    fn try_evaluate(&self, symbols: &[i64]) -> Option<i64> {
        match &self.0 {
            Form::Constant(value) => Some(*value),
            Form::Sum(terms) => terms.iter().try_fold(0i64, |sum, term| {
                let mut factors = term.factors.iter();
                sum.checked_add(factors.try_fold(term.coefficient, |x, atom| x.checked_mul(atom.evaluate(symbols)?))?)
            }),
        }
    }

    pub fn for_each_symbol(&self, visit: &mut dyn FnMut(Symbol)) {
        for atom in self.atoms() {
            if let Atom::Symbol(symbol) = atom {
                visit(*symbol);
            }
            atom.operands().iter().for_each(|operand| operand.for_each_symbol(visit));
        }
    }

    /// Whether any symbol passes the test.
    pub fn mentions(&self, test: impl Fn(Symbol) -> bool) -> bool {
        let mut found = false;
        self.for_each_symbol(&mut |symbol| found |= test(symbol));
        found
    }

    /// Whether it depends on a tensor's elements rather than only on shapes.
    pub fn is_from_data(&self) -> bool {
        self.mentions(|symbol| symbol.signed)
    }

    /// Replaces each symbol.
    pub fn substitute(&self, replace: &dyn Fn(Symbol) -> Dim) -> Dim {
        let Form::Sum(terms) = &self.0 else { return self.clone() };
        let atom = |atom: &Atom| match atom {
            Atom::Symbol(symbol) => replace(*symbol),
            Atom::Div([a, b]) => a.substitute(replace).floor_div(b.substitute(replace)),
            Atom::Min([a, b]) => a.substitute(replace).at_most(b.substitute(replace)),
            Atom::Max([a, b]) => a.substitute(replace).at_least(b.substitute(replace)),
            Atom::IfNegative([test, a, b]) => {
                test.substitute(replace).if_negative(a.substitute(replace), b.substitute(replace))
            }
        };
        terms.iter().map(|term| term.factors.iter().map(atom).product::<Dim>() * term.coefficient).sum()
    }

    /// The number of nodes in the expression.
    pub fn complexity(&self) -> usize {
        self.atoms().map(|atom| 1 + atom.operands().iter().map(Dim::complexity).sum::<usize>()).sum()
    }
}

impl Default for Dim {
    fn default() -> Self {
        Self::ZERO
    }
}

impl From<i64> for Dim {
    fn from(value: i64) -> Self {
        Self(Form::Constant(value))
    }
}

impl From<i32> for Dim {
    fn from(value: i32) -> Self {
        i64::from(value).into()
    }
}

impl From<usize> for Dim {
    fn from(value: usize) -> Self {
        i64::try_from(value).unwrap_or(i64::MAX).into()
    }
}

impl From<&Dim> for Dim {
    fn from(dim: &Dim) -> Self {
        dim.clone()
    }
}

impl From<Symbol> for Dim {
    fn from(symbol: Symbol) -> Self {
        Self::from_atom(Atom::Symbol(symbol))
    }
}
