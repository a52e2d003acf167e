//! Reads JSON as a given dtype, with no tree in between.

use crate::tensors::element::{Elements, Number, does_not_fit, part_of};
use crate::tensors::{MAX_RANK, at};
use anyhow::{Context, Result, anyhow, bail, ensure};
use base64::Engine;
use base64::engine::general_purpose::STANDARD_PAD_INDIFFERENT;
use jiter::{Jiter, Peek};
use tfuse::{DType, Tensor};

fn parser(text: &str) -> Jiter<'_> {
    Jiter::new(text.as_bytes()).with_allow_inf_nan()
}

/// The other functions here take only text that has passed this check, which also bounds its nesting.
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

/// An empty list hides the dimensions inside it, so those come from the declared shape.
pub fn read(text: &str, dtype: DType, declared: Option<&[Option<usize>]>) -> Result<Tensor> {
    let elements = Elements::new(dtype);
    let mut reader = Reader { parser: parser(text), elements, index: Vec::new(), sizes: Vec::new(), rank: None };
    let first = reader.parser.peek()?;
    reader.value(first).map_err(|error| anyhow!("{}{error:#}", at(&reader.index)))?;
    let mut shape: Vec<usize> = reader.sizes.into_iter().flatten().collect();
    if shape.contains(&0) {
        shape.extend(declared.unwrap_or_default().iter().skip(shape.len()).map(|size| size.unwrap_or(0)));
    }
    reader.elements.into_tensor(&shape)
}

struct Reader<'a> {
    parser: Jiter<'a>,
    elements: Elements,
    /// The position being read, which stays in place after an error.
    index: Vec<usize>,
    /// The length of the first list at each depth, once that has ended.
    sizes: Vec<Option<usize>>,
    /// The depth of the first element.
    rank: Option<usize>,
}

impl Reader<'_> {
    fn value(&mut self, next: Peek) -> Result<()> {
        let depth = self.index.len();
        if next == Peek::Array {
            ensure!(self.rank.is_none_or(|rank| depth < rank), "ragged lists: a list where others have a single value");
            return self.list();
        }
        ensure!(depth == self.sizes.len(), "ragged lists: a single value where others have a list");
        self.rank = Some(depth);
        self.element(next)
    }

    fn list(&mut self) -> Result<()> {
        let depth = self.index.len();
        if depth == MAX_RANK {
            self.index.clear();
            bail!("lists are nested more than {MAX_RANK} deep");
        }
        if depth == self.sizes.len() {
            self.sizes.push(None);
        }
        let (mut length, mut next) = (0, self.parser.known_array()?);
        while let Some(item) = next {
            self.index.push(length);
            self.value(item)?;
            self.index.pop();
            length += 1;
            next = self.parser.array_step()?;
        }
        let expected = *self.sizes[depth].get_or_insert(length);
        ensure!(length == expected, "ragged lists: a list of {length} where others have {expected}");
        Ok(())
    }

    fn element(&mut self, next: Peek) -> Result<()> {
        let dtype = self.elements.dtype();
        match next {
            Peek::Null => bail!("expected {dtype}, found null"),
            Peek::True | Peek::False => {
                let truth = self.parser.known_bool(next)?;
                ensure!(dtype == DType::Bool, "expected {dtype}, found {truth}");
                self.elements.push(Number::Integer(truth.into()))
            }
            Peek::String => {
                let text = self.parser.known_str()?;
                ensure!(dtype == DType::String, "expected {dtype}, found the string {:?}", excerpt(text));
                self.elements.push_string(text.into())
            }
            Peek::Object if dtype == DType::String => self.binary().context(r#"expected {"b64": "..."}"#),
            Peek::Object if dtype.is_complex() => self.complex().context(r#"expected {"real": ..., "imag": ...}"#),
            Peek::Object => bail!("expected {dtype}, found an object"),
            _ => {
                let text = std::str::from_utf8(self.parser.known_number_bytes(next)?)?;
                ensure!(dtype != DType::String, "expected string, found the number {text}");
                let part = part_of(dtype);
                let number =
                    if part.is_float() { real(text, part).map(Number::Real) } else { whole(text).map(Number::Integer) };
                self.elements.push(number.ok_or_else(|| does_not_fit(text, dtype))?)
            }
        }
    }

    fn binary(&mut self) -> Result<()> {
        ensure!(self.parser.known_object()? == Some("b64"), "found another object");
        ensure!(self.parser.peek()? == Peek::String, "its value is not a string");
        let bytes = STANDARD_PAD_INDIFFERENT.decode(self.parser.known_str()?).context("its value is not base64")?;
        ensure!(self.parser.next_key()?.is_none(), "found more keys");
        self.elements.push_string(bytes)
    }

    fn complex(&mut self) -> Result<()> {
        let start = self.parser.current_index();
        self.parser.next_skip()?;
        let text = std::str::from_utf8(self.parser.slice_to_current(start))?;
        let members = members(text)?.unwrap_or_default();
        ensure!(members.len() == 2, "found another object");
        let dtype = part_of(self.elements.dtype());
        let part = |name| {
            let (_, text) = members.iter().find(|(key, _)| key == name).context("found another object")?;
            real(text.trim(), dtype).ok_or_else(|| does_not_fit(text.trim(), dtype))
        };
        self.elements.push(Number::Complex(part("real")?, part("imag")?))
    }
}

/// The nearest float, unless the number is too large for one.
fn real(text: &str, dtype: DType) -> Option<f64> {
    // Going through a float64 would round twice.
    let real = if dtype == DType::F32 { f64::from(text.parse::<f32>().ok()?) } else { text.parse().ok()? };
    (!real.is_infinite() || text.ends_with("Infinity")).then_some(real)
}

/// The exact value of a whole number, however it is spelled: `30`, `30.0` or `3e1`.
fn whole(text: &str) -> Option<i128> {
    if let Ok(integer) = text.parse() {
        return Some(integer);
    }
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (units, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = format!("{units}{fraction}");
    let significant = digits.trim_end_matches('0');
    if matches!(significant, "" | "-") {
        return Some(0);
    }
    let zeros = digits.len() - significant.len();
    let power = i128::from(exponent.parse::<i64>().ok()?) + zeros as i128 - fraction.len() as i128;
    significant.parse::<i128>().ok()?.checked_mul(10i128.checked_pow(power.try_into().ok()?)?)
}
