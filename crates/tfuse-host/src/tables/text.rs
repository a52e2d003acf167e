//! Filling a table from the lines of a text.

use super::TableKind;
use super::ops::{import, table};
use crate::arguments;
use serde::{Deserialize, Serialize};
use std::str::FromStr;
use tfuse_ir::{Effect, HostOp};
use tfuse_tensor::{Budget, Bytes, DType, Element, Error, Result, Tensor, bail, ensure};

/// What a line gives as its key or its value.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Field {
    WholeLine,
    LineNumber,
    Column(usize),
}

/// `(handle, text)`. A table that has its entries is left as it is.
#[derive(Debug, Serialize, Deserialize)]
pub struct InitializeTableFromText {
    pub key: Field,
    pub value: Field,
    /// Later lines are passed over.
    pub line_count: Option<usize>,
    pub delimiter: u8,
    /// Added to line numbers, and to fields that are int32.
    pub offset: i64,
}

#[tfuse_ir::tagged]
impl HostOp for InitializeTableFromText {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let [handle, text] = arguments(inputs)?;
        let table = table(&handle)?;
        ensure!(table.ty.kind == TableKind::Static, "only a static table can be initialized from a file");
        if !table.is_sealed() {
            let lines = self.lines(text.item::<Bytes>()?)?;
            let keys = self.fields(&lines, self.key, table.ty.key_dtype)?;
            import(table, &keys, &self.fields(&lines, self.value, table.ty.value_dtype)?, budget)?;
        }
        Ok(Vec::new())
    }

    fn effect(&self) -> Effect {
        Effect::Writes
    }
}

impl InitializeTableFromText {
    /// A line may end in one carriage return. After the last line feed, that alone makes no line.
    fn lines(&self, text: &Bytes) -> Result<Vec<Bytes>> {
        let lines = text.split(|&byte| byte == b'\n').map(|line| line.strip_suffix(b"\r").unwrap_or(line));
        let mut lines: Vec<_> = lines.map(|line| text.slice_ref(line)).collect();
        lines.pop_if(|last| last.is_empty());
        lines.truncate(self.line_count.unwrap_or(usize::MAX));
        if let Some(position) = lines.iter().position(Bytes::is_empty) {
            bail!("line {} of the file is empty", position + 1);
        }
        if let Some(count) = self.line_count {
            ensure!(lines.len() == count, "the file should have {count} lines, not {}", lines.len());
        }
        Ok(lines)
    }

    fn fields(&self, lines: &[Bytes], field: Field, dtype: DType) -> Result<Tensor> {
        let texts = match field {
            Field::LineNumber => {
                ensure!(dtype == DType::I64, "line numbers are int64, not {dtype}");
                return Ok(Tensor::vector(
                    (0..lines.len() as i64).map(|line| line.wrapping_add(self.offset)).collect(),
                ));
            }
            Field::WholeLine => {
                ensure!(dtype.is_integer() || dtype == DType::String, "a whole line cannot be {dtype}");
                lines.to_vec()
            }
            Field::Column(column) => {
                let cell = |(number, line): (usize, &Bytes)| match line.split(|&b| b == self.delimiter).nth(column) {
                    Some(cell) => Ok(line.slice_ref(cell)),
                    None => bail!("line {number} of the file has no column {column}"),
                };
                (1..).zip(lines).map(cell).collect::<Result<_>>()?
            }
        };
        Ok(match dtype {
            DType::String => Tensor::vector(texts),
            DType::I32 => {
                Tensor::vector(parsed::<i32>(&texts)?.into_iter().map(|x| x.wrapping_add(self.offset as i32)).collect())
            }
            DType::I64 => Tensor::vector(parsed::<i64>(&texts)?),
            DType::F32 => Tensor::vector(parsed::<f32>(&texts)?),
            DType::F64 => Tensor::vector(parsed::<f64>(&texts)?),
            _ => bail!("a file cannot hold {dtype} fields"),
        })
    }
}

fn parsed<T: Element + FromStr>(texts: &[Bytes]) -> Result<Vec<T>> {
    let parse = |(number, text): (usize, &Bytes)| {
        let text = String::from_utf8_lossy(text.trim_ascii());
        text.parse().map_err(|_| Error::invalid(format_args!("line {number} of the file: {text:?} is no {}", T::DTYPE)))
    };
    (1..).zip(texts).map(parse).collect()
}
