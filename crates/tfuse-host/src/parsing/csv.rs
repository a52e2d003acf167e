//! Parsing lines of comma-separated values, by TensorFlow's own rules for quotes and line ends.

use super::numbers::parse_number;
use serde::{Deserialize, Serialize};
use std::borrow::Cow;
use tfuse_eval::Meter;
use tfuse_ir::HostOp;
use tfuse_tensor::{Budget, Bytes, DType, Element, Error, Result, Tensor, bail, dispatch, ensure};

type Field<'a> = Cow<'a, [u8]>;

/// `(records, defaults...) -> columns`. A column has its default's dtype; an empty default makes it required.
#[derive(Debug, Serialize, Deserialize)]
pub struct DecodeCsv {
    pub delimiter: u8,
    pub has_quotes: bool,
    /// Stands for a missing value, as an empty field does.
    pub missing: Vec<u8>,
    /// The fields to keep, in rising order. Empty keeps all.
    pub selected: Vec<usize>,
}

#[tfuse_ir::tagged]
impl HostOp for DecodeCsv {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let Some((records, defaults)) = inputs.split_first() else { bail!("expected records") };
        budget.admit_tensor(DType::String, &[records.len(), defaults.len()])?;
        let (mut fields, mut meter) = (Vec::new(), Meter::new(budget));
        for (row, record) in records.as_slice::<Bytes>()?.iter().enumerate() {
            meter.spend(record.len() + 1)?;
            self.split(record, defaults.len(), &mut fields).map_err(|error| error.at(format_args!("record {row}")))?;
        }
        let columns = defaults.iter().enumerate().map(|(position, default)| {
            let fields = fields.iter().skip(position).step_by(defaults.len());
            let column = match default.dtype() {
                DType::String => self.column(records, fields, default, |record, field| match field {
                    Cow::Borrowed(text) => Ok(record.slice_ref(text)),
                    Cow::Owned(text) => Ok(Bytes::copy_from_slice(text)),
                }),
                dtype => dispatch!([I32, I64, F32, F64], dtype, T => {
                    self.column(records, fields, default, |_, field| parse_number::<T>(field))
                }),
            };
            column.map_err(|error| error.at(format_args!("column {position}")))
        });
        columns.collect()
    }
}

impl DecodeCsv {
    fn column<'a, T: Element>(
        &self,
        records: &Tensor,
        fields: impl Iterator<Item = &'a Field<'a>>,
        default: &Tensor,
        convert: fn(&Bytes, &Field) -> Result<T>,
    ) -> Result<Tensor> {
        ensure!(default.rank() < 2 && default.len() < 2, "a default cannot have the shape {:?}", default.shape());
        let default = default.as_slice::<T>()?.first();
        let values = records.as_slice()?.iter().zip(fields).enumerate().map(|(row, (record, field))| {
            let value = if field.is_empty() || **field == self.missing {
                default.cloned().ok_or_else(|| Error::invalid("the field is required, but missing"))
            } else {
                convert(record, field)
            };
            value.map_err(|error| error.at(format_args!("record {row}")))
        });
        Tensor::new(records.shape(), values.collect::<Result<_>>()?)
    }

    /// Appends the record's `count` selected fields. What follows the last of a selection is not looked at.
    fn split<'a>(&self, record: &'a [u8], count: usize, fields: &mut Vec<Field<'a>>) -> Result<()> {
        let (mut rest, mut kept) = (record, 0);
        let mut has_empty_end = record.last() == Some(&self.delimiter);
        for position in 0.. {
            rest = &rest[rest.iter().take_while(|&&byte| is_line_end(byte)).count()..];
            let is_complete = !self.selected.is_empty() && kept == self.selected.len();
            if is_complete || (rest.is_empty() && !std::mem::take(&mut has_empty_end)) {
                break;
            }
            let field = self.take_field(&mut rest)?;
            if self.selected.get(kept).is_none_or(|&selected| selected == position) {
                kept += 1;
                fields.extend((kept <= count).then_some(field));
            }
        }
        ensure!(kept == count, "expected {count} fields, not {kept}");
        Ok(())
    }

    /// Steps over a field and its delimiter.
    fn take_field<'a>(&self, rest: &mut &'a [u8]) -> Result<Field<'a>> {
        let is_quote = |byte| self.has_quotes && byte == b'"';
        let (field, after) = match rest.split_first() {
            Some((&first, quoted)) if is_quote(first) => unquote(quoted)?,
            _ => {
                let length = rest.iter().position(|&byte| byte == self.delimiter).unwrap_or(rest.len());
                let (field, after) = rest.split_at(length);
                let is_plain = !field.iter().any(|&byte| is_quote(byte) || is_line_end(byte));
                ensure!(is_plain, "a field without quotes around it has a quote or a line end inside");
                (field.into(), after)
            }
        };
        ensure!(after.first().is_none_or(|&byte| byte == self.delimiter), "a quote inside a field must be doubled");
        *rest = after.get(1..).unwrap_or_default();
        Ok(field)
    }
}

fn is_line_end(byte: u8) -> bool {
    byte == b'\n' || byte == b'\r'
}

/// Reads up to the closing quote, and returns what follows it too.
fn unquote(mut rest: &[u8]) -> Result<(Field<'_>, &[u8])> {
    let mut head = Vec::new();
    loop {
        let Some(quote) = memchr::memchr(b'"', rest) else { bail!("a field lacks its closing quote") };
        if rest.get(quote + 1) != Some(&b'"') {
            let field = if head.is_empty() { rest[..quote].into() } else { [&head, &rest[..quote]].concat().into() };
            return Ok((field, &rest[quote + 1..]));
        }
        head.extend_from_slice(&rest[..=quote]);
        rest = &rest[quote + 2..];
    }
}
