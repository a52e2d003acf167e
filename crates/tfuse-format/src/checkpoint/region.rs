//! Rectangular parts of a tensor, and building one out of others.

use crate::proto::TensorSliceProto;
use crate::proto::tensor_slice_proto::Extent;
use crate::types::size_from_proto;
use std::ops::Range;
use tfuse_tensor::{DType, Error, Result, Shape, Tensor, dispatch, ensure};

/// A range along each axis, inside the tensor's shape.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Region(Vec<Range<usize>>);

impl Region {
    pub(super) fn whole(shape: &[usize]) -> Self {
        Self(shape.iter().map(|&size| 0..size).collect())
    }

    pub(super) fn from_proto(slice: &TensorSliceProto, shape: &[usize]) -> Result<Self> {
        let rank = slice.extent.len();
        ensure!(rank == shape.len(), "a slice with {rank} axes does not fit the shape {shape:?}");
        let ranges = slice.extent.iter().zip(shape).map(|(extent, &size)| {
            let start = size_from_proto(extent.start)?;
            let end = start.saturating_add(extent.length.map_or(Ok(size), size_from_proto)?);
            ensure!(end <= size, "the range {start}..{end} does not fit the shape {shape:?}");
            Ok(start..end)
        });
        ranges.collect::<Result<_>>().map(Self)
    }

    /// Reads the whole tensor's sizes, then for each axis `start,length` or `-`, joined by colons.
    pub(super) fn parse(spec: &str, shape: &[usize]) -> Result<Self> {
        if spec.is_empty() {
            return Ok(Self::whole(shape));
        }
        let malformed = || Error::invalid(format_args!("{spec:?} is not a shape and a slice"));
        let (sizes, extents) = spec.rsplit_once(' ').ok_or_else(malformed)?;
        let sizes: Vec<usize> = sizes.split(' ').map(str::parse).collect::<Result<_, _>>().map_err(|_| malformed())?;
        ensure!(sizes == shape, "the checkpoint has the shape {shape:?}, not {sizes:?}");
        let extent = extents.split(':').map(parse_extent).collect::<Option<_>>().ok_or_else(malformed)?;
        Self::from_proto(&TensorSliceProto { extent }, shape)
    }

    pub(super) fn shape(&self) -> Shape {
        self.0.iter().map(Range::len).collect()
    }

    fn len(&self) -> usize {
        self.0.iter().map(Range::len).product()
    }

    fn overlap(&self, other: &Self) -> Option<Self> {
        let ranges = self.0.iter().zip(&other.0).map(|(a, b)| a.start.max(b.start)..a.end.min(b.end));
        Some(Self(ranges.collect())).filter(|overlap| overlap.len() > 0)
    }

    /// Builds this region out of the pieces that overlap it. `read` gives a piece's elements.
    pub(super) fn assemble(
        &self,
        dtype: DType,
        pieces: &[Self],
        read: impl Fn(usize) -> Result<Tensor>,
    ) -> Result<Tensor> {
        if let Some(index) = pieces.iter().position(|piece| piece == self) {
            return read(index);
        }
        let overlaps: Vec<_> =
            pieces.iter().enumerate().filter_map(|(index, piece)| Some((index, self.overlap(piece)?))).collect();
        let covered = overlaps.iter().fold(0usize, |count, (_, overlap)| count.saturating_add(overlap.len()));
        ensure!(covered == self.len(), "the saved slices hold {covered} of its {} elements", self.len());

        // Reading comes first, so that a size which the files do not bear out allocates nothing.
        let tensors = overlaps.iter().map(|&(index, _)| read(index)).collect::<Result<Vec<_>>>()?;
        let mut result = Tensor::zeros(dtype, &self.shape())?;
        let mut written = vec![false; self.len()];
        for ((index, overlap), tensor) in overlaps.iter().zip(&tensors) {
            dispatch!(values, dtype, T => {
                let (target, source) = (result.as_slice_mut::<T>()?, tensor.as_slice::<T>()?);
                for (to, from) in overlap.rows_in(self).zip(overlap.rows_in(&pieces[*index])) {
                    written[to.clone()].fill(true);
                    target[to].clone_from_slice(&source[from]);
                }
            });
        }
        ensure!(!written.contains(&false), "the saved slices overlap");
        Ok(result)
    }

    /// Where each row of this region, which is not empty, lies among the elements of one that contains it.
    fn rows_in(&self, outer: &Self) -> impl Iterator<Item = Range<usize>> {
        let row_len = self.0.last().map_or(1, Range::len);
        (0..self.len()).step_by(row_len).map(move |mut position| {
            let (mut start, mut stride) = (0, 1);
            for (range, outer_range) in self.0.iter().zip(&outer.0).rev() {
                start += (range.start - outer_range.start + position % range.len()) * stride;
                position /= range.len();
                stride *= outer_range.len();
            }
            start..start + row_len
        })
    }
}

fn parse_extent(text: &str) -> Option<Extent> {
    if text == "-" {
        return Some(Extent::default());
    }
    let (start, length) = text.split_once(',')?;
    Some(Extent { start: start.parse().ok()?, length: Some(length.parse().ok()?) })
}
