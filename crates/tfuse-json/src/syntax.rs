//! Taking JSON apart, with no tree in between.

use anyhow::{Result, anyhow, ensure};
use jiter::{Jiter, Peek};

pub fn parser(text: &(impl AsRef<[u8]> + ?Sized)) -> Jiter<'_> {
    Jiter::new(text.as_ref()).with_allow_inf_nan()
}

/// This also bounds the nesting.
pub fn check_syntax(text: &str) -> Result<()> {
    ensure!(!text.trim().is_empty(), "expected JSON, found nothing");
    let mut parser = parser(text);
    let checked = parser.next_skip().and_then(|()| parser.finish());
    checked.map_err(|error| {
        let line = text.get(error.index..).and_then(|rest| rest.lines().next()).filter(|line| !line.is_empty());
        let near = line.map(|line| format!(", near `{}`", excerpt(line))).unwrap_or_default();
        anyhow!("invalid JSON: {}{near}", error.description(&parser))
    })
}

pub fn excerpt(text: &str) -> String {
    match text.char_indices().nth(24) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.to_owned(),
    }
}

/// The keys of an object, each with its value's text, or `None` for any other value.
pub fn members(text: &str) -> Result<Option<Vec<(String, &str)>>> {
    let mut parser = parser(text);
    if parser.peek()? != Peek::Object {
        return Ok(None);
    }
    let mut members = Vec::new();
    let mut next = parser.known_object()?.map(str::to_owned);
    while let Some(key) = next {
        let start = parser.current_index();
        parser.next_skip()?;
        members.push((key, &text[start..parser.current_index()]));
        next = parser.next_key()?.map(str::to_owned);
    }
    Ok(Some(members))
}

/// Whether an object with these members is one string or complex number.
pub fn is_element(members: &[(String, &str)]) -> bool {
    match members {
        [(key, value)] => key == "b64" && value.trim_start().starts_with('"'),
        [_, _] => ["real", "imag"]
            .iter()
            .all(|part| members.iter().any(|(key, value)| key == part && parser(value).peek().is_ok_and(Peek::is_num))),
        _ => false,
    }
}
