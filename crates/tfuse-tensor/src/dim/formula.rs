//! A dimension's outermost operation, for code that computes it elsewhere.

use super::{Atom, Dim, Form, Symbol, Term};

pub enum Formula {
    Constant(i64),
    Symbol(Symbol),
    Sum(Vec<Dim>),
    Product(Vec<Dim>),
    /// Rounds down. Division by zero gives zero.
    Div([Dim; 2]),
    Min([Dim; 2]),
    Max([Dim; 2]),
    /// The second if the first is negative, else the third.
    IfNegative([Dim; 3]),
}

impl Dim {
    pub fn formula(&self) -> Formula {
        let terms = match &self.0 {
            Form::Constant(value) => return Formula::Constant(*value),
            Form::Sum(terms) => terms,
        };
        let factors = |term: &Term| {
            let coefficient = (term.coefficient != 1).then(|| Dim::from(term.coefficient));
            term.factors.iter().cloned().map(Dim::from_atom).chain(coefficient).collect::<Vec<_>>()
        };
        match (self.as_atom().cloned(), &terms[..]) {
            (Some(Atom::Symbol(symbol)), _) => Formula::Symbol(symbol),
            (Some(Atom::Div(operands)), _) => Formula::Div(operands),
            (Some(Atom::Min(operands)), _) => Formula::Min(operands),
            (Some(Atom::Max(operands)), _) => Formula::Max(operands),
            (Some(Atom::IfNegative(operands)), _) => Formula::IfNegative(operands),
            (None, [term]) => Formula::Product(factors(term)),
            (None, _) => Formula::Sum(terms.iter().map(|term| factors(term).into_iter().product()).collect()),
        }
    }
}
