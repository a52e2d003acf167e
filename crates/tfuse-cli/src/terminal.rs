//! Printing. Names and messages may quote a model, so nothing in them may command the terminal.

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use anyhow::{Context, Result};
use std::fmt::Display;
use std::io::{self, BufWriter, Write};

/// Spells control characters, and those that reorder text, as JSON does: `\u001b`.
pub fn escaped(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            escaped += &format!("\\u{:04x}", u32::from(character));
        } else {
            escaped.push(character);
        }
    }
    escaped
}

/// As [`escaped`], but line feeds stay.
fn escaped_lines(text: &str) -> String {
    text.split('\n').map(escaped).collect::<Vec<_>>().join("\n")
}

pub fn note(message: impl Display) {
    report("note", message);
}

pub fn error(error: &anyhow::Error) {
    report("error", format_args!("{error:#}"));
}

fn report(label: &str, message: impl Display) {
    // Later lines are indented, so that none can pass for a message of its own.
    let message = escaped_lines(&message.to_string()).replace('\n', "\n  ");
    // There is nowhere left to report a failure of standard error.
    _ = writeln!(io::stderr(), "{label}: {message}");
}

/// Writes to standard output. A reader that leaves early, such as `head`, is not a failure.
pub fn print(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write to standard output"),
    }
}

pub fn print_json(value: &impl serde::Serialize) -> Result<()> {
    let json = serde_json::to_string_pretty(value)?;
    print(|out| writeln!(out, "{}", escaped_lines(&json)))
}

/// An error that shows the line of some text, with a mark under the place at fault.
pub fn pointing(name: &str, text: &str, offset: usize, cause: impl Display) -> anyhow::Error {
    /// A line of IR can hold a whole tensor.
    const AROUND: usize = 60;
    let start = text[..offset].rfind('\n').map_or(0, |at| at + 1);
    let end = text[offset..].find(['\r', '\n']).map_or(text.len(), |at| offset + at);
    let (line, column) = (text[..start].matches('\n').count() + 1, text[start..offset].chars().count() + 1);
    let start = start.max(text.floor_char_boundary(offset.saturating_sub(AROUND)));
    let shown = &text[start..end.min(text.ceil_char_boundary(offset + AROUND))];
    let mark = AnnotationKind::Primary.span(offset - start..offset - start);
    let group = Group::with_level(Level::ERROR).element(Snippet::source(shown).line_start(line).annotation(mark));
    anyhow::anyhow!("{name}: line {line}, column {column}: {cause}\n{}", Renderer::plain().render(&[group]))
}
