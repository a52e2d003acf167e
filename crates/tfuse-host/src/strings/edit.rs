//! Ops that measure, cut or change the case of each string.

use super::{Excerpt, map_strings, rewrite_strings, trim};
use crate::arguments;
use serde::{Deserialize, Serialize};
use std::ops::Range;
use tfuse_eval::layout::{broadcast, broadcast_shape};
use tfuse_ir::HostOp;
use tfuse_tensor::{Budget, Bytes, Error, Result, Tensor, ensure};

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Unit {
    Byte,
    /// Starts at each byte that is not a UTF-8 continuation, whether or not the string is valid.
    Character,
}

fn starts_character(byte: u8) -> bool {
    byte & 0xc0 != 0x80
}

/// `(strings) -> lengths`.
#[derive(Debug, Serialize, Deserialize)]
pub struct StringLength {
    pub unit: Unit,
}

#[tfuse_ir::tagged]
impl HostOp for StringLength {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let [strings] = arguments(inputs)?;
        let length = |string: &Bytes| match self.unit {
            Unit::Byte => string.len(),
            Unit::Character => string.iter().filter(|&&byte| starts_character(byte)).count(),
        };
        Ok(vec![map_strings(&strings, budget, |string| Ok(length(string) as i32))?])
    }

    fn parallel_axes(&self, _: usize, rank: usize) -> usize {
        rank
    }
}

/// `(strings, positions, lengths) -> strings`. A negative position counts from the end.
#[derive(Debug, Serialize, Deserialize)]
pub struct Substring {
    pub unit: Unit,
}

#[tfuse_ir::tagged]
impl HostOp for Substring {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let [strings, positions, lengths] = arguments(inputs)?;
        let shapes = [positions.shape(), lengths.shape()];
        ensure!(shapes[0] == shapes[1], "the positions and lengths have different shapes: {shapes:?}");
        let shape = broadcast_shape(&[strings.shape(), positions.shape()])?;
        let integers = |tensor| broadcast(tensor, &shape, budget)?.to_integers();
        let mut requests = integers(&positions)?.into_iter().zip(integers(&lengths)?);
        let parts = map_strings(&broadcast(&strings, &shape, budget)?, budget, |string| {
            let (position, length) = requests.next().unwrap_or_default();
            let range = match self.unit {
                Unit::Byte => byte_range(string.len(), position, length),
                Unit::Character => character_range(string, position, length),
            };
            let refusal =
                || Error::invalid(format_args!("position {position} is out of range for {}", Excerpt(string)));
            Ok(string.slice(range.ok_or_else(refusal)?))
        });
        Ok(vec![parts?])
    }
}

/// A negative length takes all the rest.
fn byte_range(size: usize, position: i64, length: i64) -> Option<Range<usize>> {
    let start = usize::try_from(if position < 0 { position + size as i64 } else { position }).ok()?;
    Some(start..start + size.checked_sub(start)?.min(length as usize))
}

/// A negative length takes nothing, and is an error if the position is negative too.
fn character_range(string: &[u8], position: i64, length: i64) -> Option<Range<usize>> {
    let mut boundaries =
        (0..=string.len()).filter(|&at| at == 0 || string.get(at).is_none_or(|&b| starts_character(b)));
    let (start, length) = match usize::try_from(position) {
        Ok(position) => (boundaries.nth(position)?, length.max(0) as usize),
        Err(_) => {
            let position = boundaries.clone().count().checked_sub(position.unsigned_abs() as usize + 1)?;
            (boundaries.nth(position)?, usize::try_from(length).ok()?)
        }
    };
    Some(start..boundaries.take(length).last().unwrap_or(start))
}

/// `(strings) -> strings` without ASCII white space at either end.
#[derive(Debug, Serialize, Deserialize)]
pub struct Strip;

#[tfuse_ir::tagged]
impl HostOp for Strip {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let [strings] = arguments(inputs)?;
        Ok(vec![map_strings(&strings, budget, |string| Ok(string.slice_ref(trim(string))))?])
    }

    fn parallel_axes(&self, _: usize, rank: usize) -> usize {
        rank
    }
}

/// `(strings) -> strings`.
#[derive(Debug, Serialize, Deserialize)]
pub struct ChangeCase {
    pub to_upper: bool,
    /// Otherwise only ASCII letters change.
    pub is_utf8: bool,
}

#[tfuse_ir::tagged]
impl HostOp for ChangeCase {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        rewrite_strings(inputs, budget, |string, writer| {
            if self.is_utf8 {
                // TensorFlow reads a C string here.
                let text = String::from_utf8_lossy(string.split(|&byte| byte == 0).next().unwrap_or_default());
                return writer.push(if self.to_upper { text.to_uppercase() } else { text.to_lowercase() }.as_bytes());
            }
            writer.push(string)?;
            let written = writer.current();
            if self.to_upper {
                written.make_ascii_uppercase()
            } else {
                written.make_ascii_lowercase()
            }
            Ok(())
        })
    }

    fn parallel_axes(&self, _: usize, rank: usize) -> usize {
        rank
    }
}
