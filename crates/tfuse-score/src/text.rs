//! Numbers as people and spreadsheets write them.

use anyhow::{Result, bail};
use tfuse::DType;
use tfuse_json::element::{Elements, Number};
use tfuse_json::excerpt;

/// A file's decimal mark. The other one is taken too, where it cannot be a mark of thousands.
#[derive(Clone, Copy, PartialEq)]
pub enum Mark {
    /// Commas separate the cells, so one within a cell could be anything.
    OnlyPoint,
    Point,
    Comma,
}

impl Mark {
    /// The mark of a file, from some of its cells.
    pub fn of<'a>(separator: u8, cells: impl Iterator<Item = &'a str> + Clone) -> Self {
        let with = |mark| cells.clone().map(str::trim).filter(move |cell| is_decimal(cell, mark));
        match separator {
            b',' => Self::OnlyPoint,
            _ if with(',').any(|cell| !may_group(cell, ',')) => Self::Comma,
            b';' if with('.').next().is_none() => Self::Comma,
            _ => Self::Point,
        }
    }
}

fn is_decimal(text: &str, mark: char) -> bool {
    text.contains(mark) && text.replacen(mark, ".", 1).parse::<f64>().is_ok()
}

/// As in `1,234`.
fn may_group(text: &str, mark: char) -> bool {
    text.trim_start_matches(['-', '+']).split_once(mark).is_some_and(|(head, tail)| {
        let is_tail = tail.len() == 3 && tail.bytes().all(|byte| byte.is_ascii_digit());
        is_tail && (1..=3).contains(&head.len()) && !head.starts_with('0')
    })
}

pub fn push_number(elements: &mut Elements, text: &str, mark: Mark) -> Result<()> {
    let dtype = elements.dtype();
    let is_grouping = |own| may_group(text, own) && is_decimal(text, own);
    if mark == Mark::Comma && is_grouping('.') {
        bail!("'{text}' is ambiguous: the file has decimal commas, so the point may be a thousands separator");
    }
    if mark != Mark::OnlyPoint && dtype.is_integer() && (is_grouping('.') || is_grouping(',')) {
        bail!("'{text}' is ambiguous: write whole numbers with no thousands separators");
    }
    let Err(error) = elements.push_spelled(text) else { return Ok(()) };
    let truth = ["false", "true"].iter().position(|word| text.eq_ignore_ascii_case(word));
    let is_grouped = || text.replace([',', '.', '\'', ' ', '\u{a0}', '\u{202f}'], "").parse::<i128>().is_ok();
    match truth {
        Some(truth) if dtype == DType::Bool => elements.push(Number::Integer(truth as i128)),
        _ if text.parse::<f64>().is_ok() => Err(error),
        // The minus sign of Swedish and Finnish spreadsheets. A refusal would quote what looks like a good number.
        _ if text.starts_with('\u{2212}') => push_number(elements, &text.replacen('\u{2212}', "-", 1), mark),
        _ if is_decimal(text, ',') && (mark == Mark::Comma || mark == Mark::Point && !may_group(text, ',')) => {
            elements.push_spelled(&text.replace(',', "."))
        }
        _ if is_grouped() => bail!(
            "expected {dtype}, found '{}'; write numbers with a decimal point, and with no thousands separators",
            excerpt(text)
        ),
        _ => bail!("expected {dtype}, found '{}'", excerpt(text)),
    }
}
