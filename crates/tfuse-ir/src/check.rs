//! Conditions on dimensions that only a call can settle.

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use tfuse_tensor::{Dim, Error, Result};

/// Holds when `margin` is not negative.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Check {
    pub margin: Dim,
    /// Each `[]` stands for the next item of `shown` as a shape, and each `{}` for the next as bare numbers.
    pub message: String,
    pub shown: Vec<Vec<Dim>>,
}

impl Check {
    /// The margin of the condition `a == b`.
    pub fn equality(a: &Dim, b: &Dim) -> Dim {
        (a - b).at_most(b - a)
    }

    pub fn run(&self, symbols: &[i64]) -> Result<()> {
        if self.margin.evaluate(symbols)? >= 0 {
            return Ok(());
        }
        Err(self.error(|dim| dim.evaluate(symbols).map_or_else(|_| dim.clone(), Dim::from)))
    }

    pub(crate) fn error(&self, value: impl Fn(&Dim) -> Dim) -> Error {
        let (mut text, mut rest) = (String::new(), self.message.as_str());
        for dims in &self.shown {
            let Some(at) = ["[]", "{}"].iter().filter_map(|slot| rest.find(slot)).min() else { break };
            let (open, close) = if rest[at..].starts_with('[') { ("[", "]") } else { ("", "") };
            text += &format!("{}{open}{}{close}", &rest[..at], dims.iter().map(&value).format(", "));
            rest = &rest[at + 2..];
        }
        Error::invalid(text + rest)
    }
}
