//! The text form of dimensions, such as `2*n0+div(n1+1,2)`. Sizes are `n0`, `n1`…; signed symbols are `i0`, `i1`….

use super::{Atom, Dim, Form, Symbol};
use crate::{Error, Result, bail, ensure};
use itertools::Itertools;
use serde::de::Visitor;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use std::fmt;
use std::str::FromStr;

const MAX_NESTING: usize = 64;

impl fmt::Display for Symbol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", if self.signed { 'i' } else { 'n' }, self.index)
    }
}

impl fmt::Display for Atom {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = match self {
            Self::Symbol(symbol) => return symbol.fmt(f),
            Self::Div(_) => "div",
            Self::Min(_) => "min",
            Self::Max(_) => "max",
            Self::IfNegative(_) => "ifneg",
        };
        write!(f, "{name}({})", self.operands().iter().format(","))
    }
}

impl fmt::Display for Dim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let terms = match &self.0 {
            Form::Constant(value) => return value.fmt(f),
            Form::Sum(terms) => terms,
        };
        for (position, term) in terms.iter().enumerate() {
            let sign = if position > 0 && term.coefficient > 0 { "+" } else { "" };
            let factors = term.factors.iter().format("*");
            match term.coefficient {
                value if term.factors.is_empty() => write!(f, "{sign}{value}"),
                1 => write!(f, "{sign}{factors}"),
                -1 => write!(f, "-{factors}"),
                value => write!(f, "{sign}{value}*{factors}"),
            }?;
        }
        Ok(())
    }
}

impl fmt::Debug for Dim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Dim {
    /// Parses a dimension off the front of `text`.
    pub fn parse_prefix(text: &mut &str) -> Result<Dim> {
        sum(text, 0)
    }
}

fn eat(text: &mut &str, token: char) -> bool {
    text.trim_start_matches(' ').strip_prefix(token).map(|rest| *text = rest).is_some()
}

fn sum(text: &mut &str, nesting: usize) -> Result<Dim> {
    ensure!(nesting < MAX_NESTING, "a dimension is nested more than {MAX_NESTING} deep");
    let mut terms = Vec::new();
    loop {
        let negative = eat(text, '-');
        if !negative && !terms.is_empty() && !eat(text, '+') {
            return Ok(terms.iter().sum());
        }
        let mut term = factor(text, negative, nesting)?;
        while eat(text, '*') {
            term = term * factor(text, false, nesting)?;
        }
        terms.push(term);
    }
}

fn factor(text: &mut &str, negative: bool, nesting: usize) -> Result<Dim> {
    let start = text.trim_start_matches(' ');
    let (word, rest) = start.split_at(start.find(|c: char| !c.is_ascii_alphanumeric()).unwrap_or(start.len()));
    *text = rest;
    let sign = if negative { -1 } else { 1 };
    if let Some(value) = word.parse::<i128>().ok().and_then(|value| i64::try_from(value * i128::from(sign)).ok()) {
        return Ok(value.into());
    }
    if let Some(index) = word.strip_prefix(['n', 'i']).and_then(|digits| digits.parse().ok()) {
        return Ok(Dim::from(Symbol { index, signed: word.starts_with('i') }) * sign);
    }
    let mut operands = Vec::new();
    while eat(text, if operands.is_empty() { '(' } else { ',' }) {
        operands.push(sum(text, nesting + 1)?);
    }
    let dim = match (word, &operands[..], eat(text, ')')) {
        ("div", [a, b], true) => a.floor_div(b),
        ("min", [a, b], true) => a.at_most(b),
        ("max", [a, b], true) => a.at_least(b),
        ("ifneg", [test, a, b], true) => test.if_negative(a, b),
        _ => bail!("expected a dimension, such as 3, n0 or div(n0+1,2), not `{word}`"),
    };
    Ok(dim * sign)
}

impl FromStr for Dim {
    type Err = Error;

    fn from_str(mut text: &str) -> Result<Dim> {
        let dim = Dim::parse_prefix(&mut text)?;
        ensure!(text.is_empty(), "unexpected `{text}` after a dimension");
        Ok(dim)
    }
}

impl Serialize for Dim {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.as_constant() {
            Some(value) => serializer.serialize_i64(value),
            None => serializer.collect_str(self),
        }
    }
}

impl<'de> Deserialize<'de> for Dim {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct NumberOrText;

        impl Visitor<'_> for NumberOrText {
            type Value = Dim;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("an integer, or a dimension in quotes")
            }

            fn visit_i64<E>(self, value: i64) -> Result<Dim, E> {
                Ok(value.into())
            }

            fn visit_u64<E: serde::de::Error>(self, value: u64) -> Result<Dim, E> {
                i64::try_from(value).map(Dim::from).map_err(E::custom)
            }

            fn visit_str<E: serde::de::Error>(self, text: &str) -> Result<Dim, E> {
                text.parse().map_err(E::custom)
            }
        }

        deserializer.deserialize_any(NumberOrText)
    }
}
