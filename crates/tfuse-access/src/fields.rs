//! Walking a document so that every error names its place, and no field goes unread.

use anyhow::{Error, Result, anyhow};
use itertools::Itertools;
use serde_json::Value;
use std::fmt::Display;

/// A value, with its path such as `spec.rules[0].from`.
pub(crate) struct Field<'a> {
    pub value: &'a Value,
    pub path: String,
}

impl<'a> Field<'a> {
    pub fn fault(&self, cause: impl Display) -> Error {
        if self.path.is_empty() { anyhow!("{cause}") } else { anyhow!("{}: {cause}", self.path) }
    }

    pub fn get(&self, key: &str) -> Option<Field<'a>> {
        let dot = if self.path.is_empty() { "" } else { "." };
        Some(Field { value: self.value.get(key)?, path: format!("{}{dot}{key}", self.path) })
    }

    pub fn require(&self, key: &str) -> Result<Field<'a>> {
        self.get(key).ok_or_else(|| self.fault(format_args!("'{key}' is missing")))
    }

    /// Fails unless it is a mapping that has no other keys. `refused` are known ones, each with its reason.
    pub fn only(&self, known: &[impl AsRef<str>], refused: &[(&str, &str)]) -> Result<&Self> {
        let mapping = self.value.as_object().ok_or_else(|| self.fault("expected a mapping"))?;
        let known = || known.iter().map(AsRef::as_ref);
        let Some(key) = mapping.keys().find(|key| !known().contains(key.as_str())) else { return Ok(self) };
        Err(match refused.iter().find(|(name, _)| name == key) {
            Some((_, reason)) => self.fault(format_args!("'{key}' cannot be enforced: {reason}")),
            None => self.fault(format_args!("there is no field '{key}'; the fields are {}", known().format(", "))),
        })
    }

    pub fn items(&self) -> Result<Vec<Field<'a>>> {
        let items = self.value.as_array().ok_or_else(|| self.fault("expected a list"))?;
        Ok(items
            .iter()
            .zip(0..)
            .map(|(value, index)| Field { value, path: format!("{}[{index}]", self.path) })
            .collect())
    }

    /// The items of a list that may be left out.
    pub fn list(&self, key: &str) -> Result<Vec<Field<'a>>> {
        self.get(key).map_or(Ok(Vec::new()), |field| field.items())
    }

    /// A port need not be in quotes.
    pub fn text(&self) -> Result<String> {
        match self.value {
            Value::String(text) => Ok(text.clone()),
            Value::Number(number) if !number.is_f64() => Ok(number.to_string()),
            _ => Err(self.fault("expected a string")),
        }
    }
}
