//! Ops between encoded strings and code points.

use super::encoding::Decoder;
use super::{Encoding, OutputEncoding, StringWriter, at_element, rewrite_strings};
use crate::arguments;
use crate::ragged::row_splits;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use tfuse_eval::Meter;
use tfuse_ir::HostOp;
use tfuse_tensor::{Budget, Bytes, DType, Result, Tensor, bail, ensure};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum OnError {
    Fail,
    Replace,
    Ignore,
}

/// What becomes of that which is not a character.
#[derive(Debug, Serialize, Deserialize)]
pub struct Repair {
    pub on_error: OnError,
    pub replacement: char,
    /// Whether U+0000 to U+001F are errors too.
    pub includes_controls: bool,
}

impl Repair {
    /// `None` leaves the character out.
    fn apply(&self, character: Option<char>) -> Result<Option<char>> {
        match (character.filter(|&character| !self.includes_controls || character >= ' '), self.on_error) {
            (None, OnError::Fail) => bail!("the text is not valid Unicode"),
            (None, OnError::Replace) => Ok(Some(self.replacement)),
            (character, _) => Ok(character),
        }
    }

    fn write(&self, character: Option<char>, encoding: OutputEncoding, writer: &mut StringWriter) -> Result<()> {
        match self.apply(character)? {
            Some(character) => encoding.write(character, writer),
            None => writer.spend(1),
        }
    }
}

/// `(strings) -> (row_splits, code points)`, and then the byte offsets if they are wanted.
#[derive(Debug, Serialize, Deserialize)]
pub struct DecodeUnicode {
    pub encoding: Encoding,
    pub repair: Repair,
    pub splits: DType,
    pub with_offsets: bool,
}

#[tfuse_ir::tagged]
impl HostOp for DecodeUnicode {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let [strings] = arguments(inputs)?;
        let (mut splits, mut codes, mut offsets, mut meter) = (vec![0], Vec::new(), Vec::new(), Meter::new(budget));
        let mut decoder = Decoder::new(self.encoding);
        // Unlike transcoding, strict decoding replaces a control character.
        let replaces_controls = self.repair.includes_controls && self.repair.on_error == OnError::Fail;
        for (position, string) in strings.as_slice::<Bytes>()?.iter().enumerate() {
            meter.spend(string.len() + 1)?;
            budget.admit_tensor(DType::I32, &[codes.len() + string.len(), if self.with_offsets { 3 } else { 1 }])?;
            for (offset, character) in decoder.characters(string) {
                let character = match character {
                    Some(..' ') if replaces_controls => Some(self.repair.replacement),
                    _ => self.repair.apply(character).map_err(|error| at_element(error, position))?,
                };
                codes.extend(character.map(|character| character as i32));
                offsets.extend(character.filter(|_| self.with_offsets).map(|_| offset as i64));
            }
            splits.push(codes.len() as i64);
        }
        let mut results = vec![Tensor::from_integers(self.splits, &[splits.len()], splits)?, Tensor::vector(codes)];
        results.extend(self.with_offsets.then(|| Tensor::vector(offsets)));
        Ok(results)
    }
}

/// `(code points, row_splits) -> strings`.
#[derive(Debug, Serialize, Deserialize)]
pub struct EncodeUnicode {
    pub encoding: OutputEncoding,
    pub repair: Repair,
}

#[tfuse_ir::tagged]
impl HostOp for EncodeUnicode {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let [codes, splits] = arguments(inputs)?;
        ensure!(codes.rank() == 1, "the code points must be a vector, not of shape {:?}", codes.shape());
        let (splits, codes) = (row_splits(&splits, codes.len())?, codes.as_slice::<i32>()?);
        let rows = splits.iter().tuple_windows().map(|(&start, &end)| &codes[start..end]);
        let strings = StringWriter::map(&[splits.len() - 1], rows, budget, |row, writer| {
            row.iter().try_for_each(|&code| self.repair.write(char::from_u32(code as u32), self.encoding, writer))
        });
        Ok(vec![strings?])
    }
}

/// `(strings) -> strings`.
#[derive(Debug, Serialize, Deserialize)]
pub struct Transcode {
    pub from: Encoding,
    pub to: OutputEncoding,
    pub repair: Repair,
}

#[tfuse_ir::tagged]
impl HostOp for Transcode {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let mut decoder = Decoder::new(self.from);
        rewrite_strings(inputs, budget, |string, writer| {
            decoder.characters(string).try_for_each(|(_, character)| self.repair.write(character, self.to, writer))
        })
    }
}
