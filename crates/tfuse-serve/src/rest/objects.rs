//! Walking the objects of a request, with no tree in between.

use crate::refusal::{Result, require};
use jiter::{Jiter, Peek};
use tfuse_json::parser;

/// Gives `visit` the top-level keys, each with the parser at its value. Text after the object is ignored.
pub fn for_each_member(text: &[u8], mut visit: impl FnMut(&str, &mut Jiter) -> Result<()>) -> Result<()> {
    require!(!text.trim_ascii().is_empty(), "JSON Parse error: The document is empty");
    let mut parser = parser(text);
    require!(parser.peek()? == Peek::Object, "the request must be a JSON object");
    members(&mut parser, &mut visit)
}

/// Gives `visit` the keys of the object that was peeked at, each with the parser at its value.
pub fn members(parser: &mut Jiter, mut visit: impl FnMut(&str, &mut Jiter) -> Result<()>) -> Result<()> {
    let mut key = parser.known_object()?.map(str::to_owned);
    while let Some(name) = key {
        visit(&name, parser)?;
        key = parser.next_key()?.map(str::to_owned);
    }
    Ok(())
}

pub fn read_signature_name<'p>(parser: &'p mut Jiter) -> Result<&'p str> {
    require!(parser.peek()? == Peek::String, "'signature_name' must be a string");
    Ok(parser.known_str()?)
}

/// Visits the items of the list that was peeked at.
pub fn for_each_item(parser: &mut Jiter, mut visit: impl FnMut(&mut Jiter) -> Result<()>) -> Result<()> {
    let mut next = parser.known_array()?;
    while next.is_some() {
        visit(parser)?;
        next = parser.array_step()?;
    }
    Ok(())
}
