//! Arithmetic on dimensions that keeps their normal form. Constants saturate, and no tensor is that large.

use super::{Atom, Dim, Form, Term, floor_div};
use std::borrow::{Borrow, Cow};
use std::iter::{Product, Sum};
use std::ops::{Add, Mul, Neg, Sub};

/// No dimension of a tensor is larger: see `element_count`.
const MAX_SIZE: i128 = 1 << 56;

impl Dim {
    pub(super) fn from_atom(atom: Atom) -> Self {
        Self(Form::Sum([Term { factors: vec![atom], coefficient: 1 }].into()))
    }

    fn terms(&self) -> Cow<'_, [Term]> {
        match &self.0 {
            Form::Constant(0) => Cow::Borrowed(&[]),
            Form::Constant(value) => vec![Term { factors: Vec::new(), coefficient: *value }].into(),
            Form::Sum(terms) => Cow::Borrowed(terms),
        }
    }

    fn from_terms(mut terms: Vec<Term>) -> Self {
        terms.sort_by(|a, b| b.factors.len().cmp(&a.factors.len()).then_with(|| a.factors.cmp(&b.factors)));
        terms.dedup_by(|next, kept| {
            let alike = next.factors == kept.factors;
            if alike {
                kept.coefficient = kept.coefficient.saturating_add(next.coefficient);
            }
            alike
        });
        terms.retain(|term| term.coefficient != 0);
        match &terms[..] {
            [] => Self::ZERO,
            [only] if only.factors.is_empty() => only.coefficient.into(),
            _ => Self(Form::Sum(terms.into())),
        }
    }

    fn plus(&self, other: &Dim) -> Dim {
        match (self.as_constant(), other.as_constant()) {
            (Some(a), Some(b)) => a.saturating_add(b).into(),
            (Some(0), _) => other.clone(),
            (_, Some(0)) => self.clone(),
            _ => Self::from_terms([self.terms(), other.terms()].concat()),
        }
    }

    fn times(&self, other: &Dim) -> Dim {
        match (self.as_constant(), other.as_constant()) {
            (Some(a), Some(b)) => return a.saturating_mul(b).into(),
            (Some(1), _) => return other.clone(),
            (_, Some(1)) => return self.clone(),
            _ => {}
        }
        let (left, right) = (self.terms(), other.terms());
        let products = itertools::iproduct!(left.iter(), right.iter()).map(|(a, b)| Term {
            factors: itertools::merge(&a.factors, &b.factors).cloned().collect(),
            coefficient: a.coefficient.saturating_mul(b.coefficient),
        });
        Self::from_terms(products.collect())
    }

    fn minus(&self, other: &Dim) -> Dim {
        match (self.as_constant(), other.as_constant()) {
            (Some(a), Some(b)) => a.saturating_sub(b).into(),
            _ => self.plus(&-other),
        }
    }

    /// The quotient, where the divisor divides this as a polynomial.
    pub fn exact_div(&self, divisor: &Dim) -> Option<Dim> {
        /// Division ends much sooner, unless a coefficient has saturated.
        const MAX_STEPS: usize = 256;
        let divisor_terms = divisor.terms();
        let lead = divisor_terms.first()?;
        let (mut rest, mut quotient) = (self.clone(), Dim::ZERO);
        for _ in 0..MAX_STEPS {
            let Some(mut term) = rest.terms().first().cloned() else { return Some(quotient) };
            for factor in &lead.factors {
                term.factors.remove(term.factors.iter().position(|own| own == factor)?);
            }
            if term.coefficient.checked_rem(lead.coefficient)? != 0 {
                return None;
            }
            term.coefficient /= lead.coefficient;
            let part = Self::from_terms(vec![term]);
            rest = rest - &part * divisor;
            quotient = quotient + part;
        }
        None
    }

    /// Rounds down. Where the divisor is zero at run time, the result is some finite number.
    pub fn floor_div(&self, divisor: impl Into<Dim>) -> Dim {
        let divisor = divisor.into();
        match (self.as_constant(), divisor.as_constant()) {
            (Some(a), Some(b)) => floor_div(a, b).into(),
            (_, Some(b)) if b > 0 => self.floor_div_by_positive(b),
            _ => self.exact_div(&divisor).unwrap_or_else(|| Self::from_atom(Atom::Div([self.clone(), divisor]))),
        }
    }

    fn floor_div_by_positive(&self, divisor: i64) -> Dim {
        let (mut whole, mut rest) = (Vec::new(), Vec::new());
        for term in self.terms().iter() {
            let splits = term.factors.is_empty() || term.coefficient % divisor == 0;
            let quotient = if splits { term.coefficient.div_euclid(divisor) } else { 0 };
            let remainder = if splits { term.coefficient.rem_euclid(divisor) } else { term.coefficient };
            whole.push(Term { coefficient: quotient, ..term.clone() });
            rest.push(Term { coefficient: remainder, ..term.clone() });
        }
        let (whole, rest) = (Self::from_terms(whole), Self::from_terms(rest));
        if rest.is_at_least(0) && Dim::from(divisor - 1).is_at_least(&rest) {
            return whole;
        }
        // Merging nested divisions keeps the sizes along a chain of strided layers short.
        let constant = rest.terms().last().filter(|term| term.factors.is_empty()).map_or(0, |term| term.coefficient);
        if let Some(Atom::Div([inner, by])) = (&rest - constant).as_atom()
            && let Some(by) = by.as_constant().filter(|&by| by > 0)
            && let Some(both) = by.checked_mul(divisor)
        {
            return whole + (inner + constant * by).floor_div_by_positive(both);
        }
        whole + Self::from_atom(Atom::Div([rest, divisor.into()]))
    }

    /// Rounds up, for a positive divisor.
    pub fn ceil_div(&self, divisor: impl Into<Dim>) -> Dim {
        let divisor = divisor.into();
        (self + &divisor - 1).floor_div(divisor)
    }

    /// The remainder of [`Self::floor_div`].
    pub fn floor_mod(&self, divisor: impl Into<Dim>) -> Dim {
        let divisor = divisor.into();
        self - self.floor_div(&divisor) * divisor
    }

    /// The smaller of the two.
    pub fn at_most(&self, other: impl Into<Dim>) -> Dim {
        self.ordered(other.into()).map_or_else(|pair| Self::from_atom(Atom::Min(pair)), |[low, _]| low)
    }

    /// The larger of the two.
    pub fn at_least(&self, other: impl Into<Dim>) -> Dim {
        self.ordered(other.into()).map_or_else(|pair| Self::from_atom(Atom::Max(pair)), |[_, high]| high)
    }

    /// The pair from low to high where that is known, else in a fixed order.
    fn ordered(&self, other: Dim) -> Result<[Dim; 2], [Dim; 2]> {
        if other.is_at_least(self) {
            Ok([self.clone(), other])
        } else if self.is_at_least(&other) {
            Ok([other, self.clone()])
        } else {
            let mut pair = [self.clone(), other];
            pair.sort();
            Err(pair)
        }
    }

    pub fn if_negative(&self, negative: impl Into<Dim>, otherwise: impl Into<Dim>) -> Dim {
        let (negative, otherwise) = (negative.into(), otherwise.into());
        if self.is_at_least(0) || negative == otherwise {
            otherwise
        } else if Dim::from(-1).is_at_least(self) {
            negative
        } else {
            Self::from_atom(Atom::IfNegative([self.clone(), negative, otherwise]))
        }
    }

    pub fn if_equal(&self, other: impl Into<Dim>, equal: impl Into<Dim>, otherwise: impl Into<Dim>) -> Dim {
        let difference = self - other.into();
        (-&difference).at_most(difference).if_negative(otherwise, equal)
    }

    /// Whether `self >= other` is certain. `false` may also mean that it is not known.
    pub fn is_at_least(&self, other: impl Into<Dim>) -> bool {
        let other = other.into();
        if self.bounds().0 >= other.bounds().1 || (self - &other).bounds().0 >= 0 {
            return true;
        }
        matches!(other.as_atom(), Some(Atom::Min(pair)) if pair.contains(self))
            || matches!(self.as_atom(), Some(Atom::Max(pair)) if pair.contains(&other))
    }

    /// Whether the two differ for every binding.
    pub fn differs_from(&self, other: &Dim) -> bool {
        let (low, high) = (self - other).bounds();
        low > 0 || high < 0
    }

    fn bounds(&self) -> (i128, i128) {
        if let Some(value) = self.as_constant() {
            return (value.into(), value.into());
        }
        let term_bounds = |term: &Term| {
            let start = (i128::from(term.coefficient), i128::from(term.coefficient));
            term.factors.iter().map(Atom::bounds).fold(start, |(a, b), (c, d)| {
                let corners = [a.saturating_mul(c), a.saturating_mul(d), b.saturating_mul(c), b.saturating_mul(d)];
                corners.iter().fold((i128::MAX, i128::MIN), |(low, high), &x| (low.min(x), high.max(x)))
            })
        };
        self.terms().iter().map(term_bounds).fold((0, 0), |(a, b), (c, d)| (a.saturating_add(c), b.saturating_add(d)))
    }
}

impl Atom {
    fn bounds(&self) -> (i128, i128) {
        const ANY: (i128, i128) = (i64::MIN as i128, i64::MAX as i128);
        let pair = |a: &Dim, b: &Dim| (a.bounds(), b.bounds());
        match self {
            Self::Symbol(symbol) if symbol.signed => ANY,
            Self::Symbol(_) => (0, MAX_SIZE),
            Self::Div([a, b]) => match pair(a, b) {
                ((low, high), (by, same)) if by == same && by > 0 => (low.div_euclid(by), high.div_euclid(by)),
                ((0.., high), (0.., _)) => (0, high),
                _ => ANY,
            },
            Self::Min([a, b]) => {
                let (a, b) = pair(a, b);
                (a.0.min(b.0), a.1.min(b.1))
            }
            Self::Max([a, b]) => {
                let (a, b) = pair(a, b);
                (a.0.max(b.0), a.1.max(b.1))
            }
            Self::IfNegative([_, a, b]) => {
                let (a, b) = pair(a, b);
                (a.0.min(b.0), a.1.max(b.1))
            }
        }
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident $inner:ident,)+) => {$(
        impl<T: Into<Dim>> $trait<T> for &Dim {
            type Output = Dim;
            fn $method(self, other: T) -> Dim {
                self.$inner(&other.into())
            }
        }
        impl<T: Into<Dim>> $trait<T> for Dim {
            type Output = Dim;
            fn $method(self, other: T) -> Dim {
                self.$inner(&other.into())
            }
        }
    )+};
}

operators! { Add add plus, Sub sub minus, Mul mul times, }

impl Neg for &Dim {
    type Output = Dim;
    fn neg(self) -> Dim {
        self * -1
    }
}

impl Neg for Dim {
    type Output = Dim;
    fn neg(self) -> Dim {
        -&self
    }
}

impl<D: Borrow<Dim>> Sum<D> for Dim {
    fn sum<I: Iterator<Item = D>>(dims: I) -> Dim {
        let (mut constant, mut terms) = (0i64, Vec::new());
        dims.for_each(|dim| match &dim.borrow().0 {
            Form::Constant(value) => constant = constant.saturating_add(*value),
            Form::Sum(own) => terms.extend_from_slice(own),
        });
        Self::from_terms(terms) + constant
    }
}

impl<D: Borrow<Dim>> Product<D> for Dim {
    fn product<I: Iterator<Item = D>>(dims: I) -> Dim {
        dims.fold(Dim::ONE, |product, dim| product.times(dim.borrow()))
    }
}
