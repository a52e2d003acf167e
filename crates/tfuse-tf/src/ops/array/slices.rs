//! Slices.

use super::operands::{depends_on_data, ranked_by, size_or, vector_dims, with_rank};
use crate::ops::prelude::*;
use itertools::izip;
use std::slice::from_ref;
use tfuse_host::subscripts::{SliceMasks, Subscript};
use tfuse_ir::Range;
use tfuse_tensor::Dim;

/// Longer than any axis that has elements. Bounds and steps are cut to it so that their arithmetic cannot overflow.
const FAR: i64 = 1 << 40;

#[tf_op("Slice")]
fn slice(cx: &Import, x: Value, begin: Value, sizes: Value) -> Result<Value> {
    let x = ranked_by(cx, x, begin)?;
    let shape = cx.shape(x)?;
    let (begin, sizes) = (vector_dims(cx, begin, shape.len())?, vector_dims(cx, sizes, shape.len())?);
    let range = |(whole, start, size): (&Dim, &Dim, &Dim)| {
        let size = size_or(size, whole - start);
        for margin in [start.clone(), size.clone(), whole - start - &size] {
            cx.require(margin, "the shape [] has no slice of size [] at []", &[&shape, &sizes, &begin])?;
        }
        Ok(Range::new(start, size))
    };
    cx.slice(x, izip!(&*shape, &begin, &sizes).map(range).collect::<Result<_>>()?)
}

#[tf_op("StridedSlice")]
fn strided_slice(cx: &Import, x: Value, begin: Value, end: Value, steps: Value) -> Result<Value> {
    let shape = cx.shape(x)?;
    let steps = cx.integers(with_rank(cx, steps, 1)?)?;
    let (begin, end) = (vector_dims(cx, begin, steps.len())?, vector_dims(cx, end, steps.len())?);
    let subscripts = slice_masks(cx)?.decode(&begin, &end, &steps)?;
    let named = subscripts.iter().filter(|subscript| subscript.names_an_axis()).count();
    ensure!(named <= shape.len(), "a tensor of shape {shape:?} cannot take {named} indices");
    let (mut ranges, mut result) = (Vec::new(), Vec::new());
    for subscript in subscripts {
        let rest = &shape[ranges.len()..];
        match subscript {
            Subscript::Ellipsis => {
                let skipped = &rest[..shape.len() - named];
                ranges.extend(skipped.iter().map(Range::whole));
                result.extend_from_slice(skipped);
            }
            Subscript::NewAxis => result.push(Dim::ONE),
            Subscript::Index(index) => {
                let position = from_start(&index, &rest[0]);
                for margin in [position.clone(), &rest[0] - &position - 1] {
                    let shown = [from_ref(&index), &[ranges.len().into()], &shape];
                    cx.require(margin, "index {} is out of range for axis {} of the shape []", &shown)?;
                }
                ranges.push(Range::new(position, 1));
            }
            Subscript::Span { begin, end, step } => {
                let range = span(&rest[0], begin, end, step);
                result.push(range.size.clone());
                ranges.push(range);
            }
        }
    }
    cx.reshape(cx.slice(x, ranges)?, result)
}

pub fn slice_masks(cx: &Import) -> Result<SliceMasks> {
    Ok(SliceMasks {
        no_begin: cx.attr("begin_mask")?,
        no_end: cx.attr("end_mask")?,
        ellipsis: cx.attr("ellipsis_mask")?,
        new_axis: cx.attr("new_axis_mask")?,
        shrink: cx.attr("shrink_axis_mask")?,
    })
}

/// A negative position counts from the end.
fn from_start(position: &Dim, size: &Dim) -> Dim {
    position.if_negative(position + size, position)
}

/// Python's `begin:end:step` over an axis of the given size.
fn span(size: &Dim, begin: Option<Dim>, end: Option<Dim>, step: i64) -> Range {
    let step = step.clamp(-FAR, FAR);
    // Counting in the direction of travel makes the two directions one case.
    let mirrored = |position: Dim| if step > 0 { position } else { size - position - 1 };
    let place = |bound: Dim| {
        let bound = if depends_on_data(&bound) { bound.at_least(-FAR).at_most(FAR) } else { bound };
        mirrored(from_start(&bound, size))
    };
    let first = begin.map_or(Dim::ZERO, place);
    let stop = end.map_or_else(|| size.clone(), |end| place(end).at_most(size));
    let count = (&stop - &first).at_most(stop).ceil_div(step.abs()).at_least(0);
    match count.as_constant() {
        Some(0) => Range::new(0, 0),
        Some(1) => Range::new(mirrored(first.at_least(0)), 1),
        _ => Range { start: mirrored(first.at_least(0)), step, size: count },
    }
}
