//! Python literals, which are parsed and never run.

use anyhow::{Context, Result, anyhow, bail, ensure};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use itertools::Itertools;
pub use py_literal::Value as Literal;

/// The parser's time doubles with each level.
const MAX_DEPTH: usize = 10;

/// Parses `a=LITERAL;b=LITERAL`.
pub fn assignments(text: &str) -> Result<Vec<(String, Literal)>> {
    let parse = |statement: &String| {
        let (name, text) = statement.split_once('=').context("expected NAME=LITERAL")?;
        let (name, text) = (name.trim(), text.trim());
        let literal = text.parse().map_err(|_| {
            anyhow!(
                "input '{name}': `{}` is not a Python literal. Nothing is evaluated, so save the value of an \
                 expression such as np.ones(...) with numpy.save, and give the file to --inputs",
                tfuse_json::excerpt(text)
            )
        })?;
        Ok((name.to_owned(), literal))
    };
    statements(text)?.iter().filter(|statement| !statement.trim().is_empty()).map(parse).collect()
}

/// Splits at the semicolons outside strings, puts each part on one line, and bounds its nesting.
fn statements(text: &str) -> Result<Vec<String>> {
    let (mut statements, mut statement) = (Vec::new(), String::new());
    let (mut quote, mut is_escaped, mut depth) = (None, false, 0usize);
    for mut character in text.chars() {
        match (quote, character) {
            (Some(_), _) if is_escaped => is_escaped = false,
            (Some(_), '\\') => is_escaped = true,
            (Some(opening), _) if character == opening => quote = None,
            // A quote in a name opens no string.
            (None, '\'' | '"') if statement.contains('=') => quote = Some(character),
            (None, '[' | '(' | '{') => depth += 1,
            (None, ']' | ')' | '}') => depth = depth.saturating_sub(1),
            (None, '\n' | '\r') => character = ' ',
            (None, ';') => {
                statements.push(std::mem::take(&mut statement));
                continue;
            }
            _ => {}
        }
        ensure!(depth <= MAX_DEPTH, "brackets are nested more than {MAX_DEPTH} deep");
        statement.push(character);
    }
    statements.push(statement);
    Ok(statements)
}

/// The same tensor as JSON, so that one set of rules gives values their dtypes.
pub fn to_json(literal: &Literal) -> Result<String> {
    let real = |real: f64| format!("{real:?}").replace("inf", "Infinity");
    Ok(match literal {
        Literal::Boolean(truth) => truth.to_string(),
        Literal::Integer(integer) => integer.to_string(),
        Literal::Float(number) => real(*number),
        Literal::Complex(number) => format!(r#"{{"real": {}, "imag": {}}}"#, real(number.re), real(number.im)),
        Literal::String(text) => serde_json::to_string(text)?,
        Literal::Bytes(bytes) => format!(r#"{{"b64": "{}"}}"#, STANDARD.encode(bytes)),
        Literal::List(items) | Literal::Tuple(items) => {
            format!("[{}]", items.iter().map(to_json).process_results(|mut items| items.join(","))?)
        }
        Literal::Dict(_) => bail!("a dictionary is not a tensor; give tf.Examples to --input_examples"),
        Literal::Set(_) | Literal::None => bail!("expected numbers, strings or lists, found {}", quoted(literal)),
    })
}

/// For errors.
pub fn quoted(literal: &Literal) -> String {
    // Only an empty set has no spelling, and no literal is one.
    tfuse_json::excerpt(&literal.format_ascii().unwrap_or_default())
}
