//! The tokens of the text form.

use super::notation;
use serde::de::DeserializeOwned;
use tfuse_tensor::{Dim, Error, Result, ensure};

/// The text that is still to be read. A method that fails leaves it at the fault.
#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    pub rest: &'a str,
}

fn is_word_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

impl<'a> Cursor<'a> {
    /// Skips spaces and comments.
    pub fn skip_blanks(&mut self) {
        self.rest = self.rest.trim_start();
        while self.rest.starts_with("//") {
            self.rest = self.rest.split_once('\n').map_or("", |(_, rest)| rest.trim_start());
        }
    }

    pub fn sees(&mut self, token: &str) -> bool {
        self.skip_blanks();
        let splits_word = |rest: &str| token.ends_with(is_word_char) && rest.starts_with(is_word_char);
        self.rest.strip_prefix(token).is_some_and(|rest| !splits_word(rest))
    }

    pub fn eat(&mut self, token: &str) -> bool {
        let seen = self.sees(token);
        if seen {
            self.rest = &self.rest[token.len()..];
        }
        seen
    }

    pub fn expect(&mut self, token: &str) -> Result<()> {
        ensure!(self.eat(token), "expected `{token}`");
        Ok(())
    }

    /// One or more items, with commas between them.
    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Any number of items, and then the closing token.
    pub fn list_until<T>(&mut self, close: &str, item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let items = if self.sees(close) { Vec::new() } else { self.list(item)? };
        self.expect(close)?;
        Ok(items)
    }

    /// A value's name, and the place at which it stands.
    pub fn name(&mut self) -> Result<(&'a str, Self)> {
        self.skip_blanks();
        let place = *self;
        self.expect("%")?;
        let (name, rest) = self.rest.split_at(self.rest.find(|c| !is_word_char(c)).unwrap_or(self.rest.len()));
        ensure!(!name.is_empty(), "expected a name");
        self.rest = rest;
        Ok((name, place))
    }

    pub fn dim(&mut self) -> Result<Dim> {
        self.skip_blanks();
        let mut rest = self.rest;
        let dim = Dim::parse_prefix(&mut rest)?;
        self.rest = rest;
        Ok(dim)
    }

    pub fn ron<T: DeserializeOwned>(&mut self) -> Result<T> {
        let mut reader = ron::Deserializer::from_str_with_options(self.rest, &notation())
            .map_err(|error| Error::invalid(error.code))?;
        let value = T::deserialize(&mut reader);
        self.rest = reader.remainder();
        value.map_err(Error::invalid)
    }
}
