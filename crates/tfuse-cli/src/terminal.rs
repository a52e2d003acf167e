//! Printing. Names and messages may quote a model, so nothing in them may command the terminal.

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
pub fn escaped_lines(text: &str) -> String {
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
