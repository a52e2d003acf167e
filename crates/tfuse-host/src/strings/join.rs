//! Ops that join strings.

use super::StringWriter;
use crate::arguments;
use crate::ragged::row_splits;
use itertools::{Itertools, chain};
use serde::{Deserialize, Serialize};
use std::iter::repeat_n;
use tfuse_eval::layout::transpose;
use tfuse_ir::HostOp;
use tfuse_tensor::{Budget, Bytes, Result, Tensor, bail, element_count, ensure};

/// `(strings...) -> strings`, element by element. Scalars are repeated.
#[derive(Debug, Serialize, Deserialize)]
pub struct JoinStrings {
    pub separator: Vec<u8>,
}

#[tfuse_ir::tagged]
impl HostOp for JoinStrings {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let mut shapes = inputs.iter().map(Tensor::shape).filter(|shape| !shape.is_empty());
        let shape = shapes.next().unwrap_or_default();
        if let Some(other) = shapes.find(|&other| other != shape) {
            bail!("cannot join strings of shapes {shape:?} and {other:?}");
        }
        let parts: Vec<&[Bytes]> = inputs.iter().map(Tensor::as_slice).try_collect()?;
        let joined = StringWriter::map(shape, 0..element_count(shape)?, budget, |position, writer| {
            writer.push_joined(parts.iter().map(|part| &part[position.min(part.len() - 1)]), &self.separator)
        });
        Ok(vec![joined?])
    }
}

/// `(strings, axes) -> strings`. The first of the axes varies fastest.
#[derive(Debug, Serialize, Deserialize)]
pub struct ReduceJoin {
    pub separator: Vec<u8>,
    pub keep_dims: bool,
}

impl ReduceJoin {
    /// The axes, counted from the front, and the shape that is left.
    pub fn reduce<T: Clone + From<usize>>(&self, shape: &[T], axes: &Tensor) -> Result<(Vec<usize>, Vec<T>)> {
        let (axes, rank) = (axes.to_integers()?, shape.len() as i64);
        ensure!(axes.iter().all(|axis| (-rank..rank).contains(axis)), "axes {axes:?} are out of range for rank {rank}");
        let axes = axes.iter().map(|axis| axis.rem_euclid(rank) as usize).collect_vec();
        ensure!(axes.iter().all_unique(), "an axis is among {axes:?} twice");
        let sizes = shape.iter().enumerate().filter_map(|(axis, size)| {
            if axes.contains(&axis) { self.keep_dims.then(|| 1.into()) } else { Some(size.clone()) }
        });
        let sizes = sizes.collect();
        Ok((axes, sizes))
    }
}

#[tfuse_ir::tagged]
impl HostOp for ReduceJoin {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let [strings, axes] = arguments(inputs)?;
        let (axes, shape) = self.reduce(strings.shape(), &axes)?;
        let width: usize = axes.iter().map(|&axis| strings.shape()[axis]).product();
        let order = (0..strings.rank()).filter(|axis| !axes.contains(axis)).chain(axes.iter().rev().copied());
        let strings = transpose(&strings, &order.collect_vec(), budget)?;
        let strings = strings.as_slice::<Bytes>()?;
        let joined = StringWriter::map(&shape, 0..element_count(&shape)?, budget, |row, writer| {
            writer.push_joined(&strings[row * width..][..width], &self.separator)
        });
        Ok(vec![joined?])
    }
}

/// `(strings, segments, count) -> strings`. Empty strings at the start of a segment get no separator.
#[derive(Debug, Serialize, Deserialize)]
pub struct SegmentJoin {
    pub separator: Vec<u8>,
}

#[tfuse_ir::tagged]
impl HostOp for SegmentJoin {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let [strings, segments, count] = arguments(inputs)?;
        let count = count.to_integer()?;
        ensure!(count >= 0, "there cannot be {count} segments");
        let Some(inner) = strings.shape().strip_prefix(segments.shape()).filter(|_| segments.rank() > 0) else {
            bail!("segments of shape {:?} do not fit strings of shape {:?}", segments.shape(), strings.shape());
        };
        let mut rows = segments.to_integers()?.into_iter().zip(0usize..).collect_vec();
        if let Some((segment, _)) = rows.iter().find(|(segment, _)| !(0..count).contains(segment)) {
            bail!("segment {segment} is out of range for {count} segments");
        }
        rows.sort_unstable();
        let (shape, width) = ([&[count as usize], inner].concat(), inner.iter().product::<usize>());
        let strings = strings.as_slice::<Bytes>()?;
        let joined = StringWriter::map(&shape, 0..element_count(&shape)?, budget, |position, writer| {
            let (segment, column) = ((position / width) as i64, position % width);
            let members = rows[rows.partition_point(|row| row.0 < segment)..].iter().take_while(|row| row.0 == segment);
            let parts = members.map(|row| &strings[row.1 * width + column]);
            writer.push_joined(parts.skip_while(|part| part.is_empty()), &self.separator)
        });
        Ok(vec![joined?])
    }
}

/// `(tokens, row_splits) -> (n-grams, row_splits)`.
#[derive(Debug, Serialize, Deserialize)]
pub struct NGrams {
    pub separator: Vec<u8>,
    pub widths: Vec<u32>,
    /// The tokens that pad the left and the right.
    pub pads: [Vec<u8>; 2],
    /// `None` pads as much as each width can use.
    pub pad_width: Option<u32>,
    /// Whether a row too short for any width becomes one n-gram.
    pub keep_short: bool,
}

/// The n-grams of one width in one row.
struct Windows {
    width: usize,
    padding: usize,
    count: usize,
}

impl NGrams {
    fn windows(&self, length: usize) -> impl Iterator<Item = Windows> {
        let windows = self.widths.iter().map(move |&width| {
            let padding = self.pad_width.unwrap_or(u32::MAX).min(width - 1) as usize;
            Windows { width: width as usize, padding, count: (length + 2 * padding + 1).saturating_sub(width as usize) }
        });
        let is_short = self.keep_short && length > 0 && windows.clone().all(|windows| windows.count == 0);
        let padding = self.pad_width.unwrap_or(0) as usize;
        windows.chain(is_short.then_some(Windows { width: length + 2 * padding, padding, count: 1 }))
    }
}

#[tfuse_ir::tagged]
impl HostOp for NGrams {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let [tokens, splits] = arguments(inputs)?;
        ensure!(!self.widths.contains(&0), "an n-gram cannot have width 0");
        ensure!(tokens.rank() == 1, "the tokens must be a vector, not of shape {:?}", tokens.shape());
        let bounds =
            if splits.is_empty() && tokens.is_empty() { Vec::new() } else { row_splits(&splits, tokens.len())? };
        if tokens.is_empty() {
            return Ok(vec![tokens, splits]);
        }
        let tokens = tokens.as_slice::<Bytes>()?;
        let rows = || bounds.iter().tuple_windows().map(|(&start, &end)| &tokens[start..end]);
        let (mut ends, mut total) = (vec![0], 0usize);
        for row in rows() {
            total = self.windows(row.len()).fold(total, |total, windows| total.saturating_add(windows.count));
            ends.push(total as i64);
        }
        let mut writer = StringWriter::new(total, budget)?;
        for row in rows() {
            for Windows { width, padding, count } in self.windows(row.len()) {
                let [left, right] = self.pads.each_ref().map(|pad| repeat_n(&pad[..], padding));
                for start in 0..count {
                    let words = row[start.saturating_sub(padding)..].iter().map(|token| &token[..]);
                    let padded = chain!(left.clone().skip(start), words, right.clone());
                    writer.push_joined(padded.take(width), &self.separator)?;
                    writer.end_string()?;
                }
            }
        }
        Ok(vec![writer.finish(&[total])?, Tensor::from_integers(splits.dtype(), splits.shape(), ends)?])
    }
}
