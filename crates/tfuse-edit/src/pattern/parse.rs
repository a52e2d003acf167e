//! Reading patterns.

use super::{Input, Pattern, Term};
use itertools::Itertools;
use regex::Regex;
use std::fmt;
use std::str::FromStr;

const MAX_NESTING: usize = 64;

#[derive(Debug)]
pub struct SyntaxError {
    /// In bytes.
    pub offset: usize,
    pub message: String,
}

impl fmt::Display for SyntaxError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for SyntaxError {}

type Result<T> = std::result::Result<T, SyntaxError>;

impl FromStr for Pattern {
    type Err = SyntaxError;

    fn from_str(text: &str) -> Result<Self> {
        let mut parser = Parser { text, rest: text.trim_start() };
        let root = parser.alternatives(0)?;
        if !parser.rest.is_empty() {
            return Err(parser.fault("expected `|` or the end of the pattern"));
        }
        Ok(Self { text: text.to_owned(), root })
    }
}

/// `rest` never starts with a space.
struct Parser<'a> {
    text: &'a str,
    rest: &'a str,
}

impl<'a> Parser<'a> {
    fn fault(&self, message: impl fmt::Display) -> SyntaxError {
        SyntaxError { offset: self.text.len() - self.rest.len(), message: message.to_string() }
    }

    fn take(&mut self, length: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(length);
        self.rest = rest.trim_start();
        taken
    }

    fn eat(&mut self, token: &str) -> bool {
        let is_next = self.rest.starts_with(token);
        self.take(if is_next { token.len() } else { 0 });
        is_next
    }

    fn word(&mut self, ends: &str, what: &str) -> Result<&'a str> {
        match self.rest.find(|c: char| c.is_whitespace() || ends.contains(c)).unwrap_or(self.rest.len()) {
            0 => Err(self.fault(format_args!("expected {what}"))),
            length => Ok(self.take(length)),
        }
    }

    fn quoted(&mut self) -> Result<Option<&'a str>> {
        let Some(quote) = self.rest.chars().next().filter(|first| ['"', '\''].contains(first)) else { return Ok(None) };
        let length = self.rest[1..].find(quote).ok_or_else(|| self.fault("this quote is never closed"))?;
        Ok(Some(&self.take(length + 2)[1..=length]))
    }

    /// Items with commas between them, up to a closing bracket.
    fn list<T>(&mut self, close: &str, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(close) {
            if !items.is_empty() && !self.eat(",") {
                return Err(self.fault(format_args!("expected `,` or `{close}`")));
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn alternatives(&mut self, depth: usize) -> Result<Term> {
        let mut terms = vec![self.term(depth)?];
        while self.eat("|") {
            terms.push(self.term(depth)?);
        }
        Ok(Term::Any(terms))
    }

    fn term(&mut self, depth: usize) -> Result<Term> {
        if depth > MAX_NESTING {
            return Err(self.fault(format_args!("patterns nest at most {MAX_NESTING} deep")));
        }
        if self.eat("!") {
            return Ok(Term::Not(self.term(depth + 1)?.into()));
        }
        let mut terms = Vec::from_iter(self.head(depth)?);
        if self.eat("[") {
            terms.extend(self.list("]", Self::test)?);
        }
        if self.eat("(") {
            terms.extend(self.inputs(depth + 1)?);
        }
        Ok(Term::All(terms))
    }

    fn head(&mut self, depth: usize) -> Result<Option<Term>> {
        if self.eat("(") {
            let group = self.alternatives(depth + 1)?;
            return if self.eat(")") { Ok(Some(group)) } else { Err(self.fault("expected `|` or `)`")) };
        }
        if let Some(name) = self.quoted()? {
            return self.equals("name", name).map(Some);
        }
        if self.rest.starts_with('[') {
            return Ok(None);
        }
        Ok(match self.word("()[],|!^:=~\"'", "an op, a name or `*`")? {
            "*" => None,
            word => Some(Term::Any(vec![self.equals("op", word)?, self.equals("name", word)?])),
        })
    }

    fn equals(&self, field: &str, spelling: &str) -> Result<Term> {
        let literal = |part: &str| part.split('?').map(regex::escape).join(".");
        let glob = Regex::new(&format!("(?s)^{}$", spelling.split('*').map(literal).join(".*")));
        let glob = glob.map_err(|_| self.fault("the text before this is too long"))?;
        Ok(Term::Equals { field: field.to_owned(), spelling: spelling.to_owned(), glob })
    }

    fn test(&mut self) -> Result<Term> {
        if self.eat("!") {
            return Ok(Term::Not(Term::Has(self.word("[],=~!", "an attribute's name")?.to_owned()).into()));
        }
        let field = self.word("()[],=~!", "`name`, `op`, `device` or an attribute's name")?;
        if self.eat("~") {
            let place = self.fault("");
            let regex = Regex::new(self.value()?).map_err(|error| {
                let cause = error.to_string().lines().last().unwrap_or_default().replace("error: ", "");
                SyntaxError { message: format!("this is not a regular expression: {cause}"), ..place }
            });
            return Ok(Term::Contains { field: field.to_owned(), regex: regex? });
        }
        let is_negated = self.eat("!=");
        if !(is_negated || self.eat("==") || self.eat("=")) {
            return Ok(Term::Has(field.to_owned()));
        }
        let equals = self.value().and_then(|value| self.equals(field, value))?;
        Ok(if is_negated { Term::All(vec![Term::Has(field.to_owned()), Term::Not(equals.into())]) } else { equals })
    }

    fn value(&mut self) -> Result<&'a str> {
        if !self.rest.starts_with('[') {
            return self.quoted()?.map_or_else(|| self.word(",]", "a value"), Ok);
        }
        let mut depth = 0;
        let end = self.rest.find(|character| {
            depth += i32::from(character == '[') - i32::from(character == ']');
            depth == 0
        });
        end.map(|end| self.take(end + 1)).ok_or_else(|| self.fault("this bracket is never closed"))
    }

    /// A list of only control inputs leaves the data inputs open.
    fn inputs(&mut self, depth: usize) -> Result<Vec<Term>> {
        let (mut terms, mut data) = (Vec::new(), Vec::new());
        self.list(")", |parser| {
            if parser.eat("...") {
                data.push(None);
            } else if parser.eat("^") {
                terms.push(Term::ControlInput(parser.alternatives(depth)?.into()));
            } else {
                let source = parser.alternatives(depth)?;
                let output = parser.eat(":").then(|| parser.number()).transpose()?;
                data.push(Some(Input { source, output }));
            }
            Ok(())
        })?;
        if terms.is_empty() || !data.is_empty() {
            terms.push(Term::Inputs(data));
        }
        Ok(terms)
    }

    fn number(&mut self) -> Result<usize> {
        let fault = self.fault("expected the number of an output");
        self.word(",)", "the number of an output")?.parse().map_err(|_| fault)
    }
}
