//! A product's right operand, as panels that are one tile wide.

use super::arguments::Arguments;
use super::integers::in_quads;
use super::winograd::transform_filter;
use super::{Lowering, View};
use crate::kernels::gemm::Panels;
use crate::kernels::program::is_byte;
use crate::kernels::winograd::Transform;
use itertools::{Itertools, izip};
use tfuse_ir::{Node, Range, Strided, Value, runs};
use tfuse_opt::integers::QUAD;
use tfuse_tensor::{DType, Dim, Result, Tensor};

/// A right operand up to this size is read where it lies: packing it would cost more than it saves.
const IN_PLACE_BYTES: usize = 64 << 10;

pub struct Right {
    pub view: View,
    /// The constant that the view looks at. It is packed once, so the view has no memory of its own. In a product of
    /// codes, the view sees four steps of depth as one int32.
    pub constant: Option<Weights>,
}

#[derive(Clone)]
pub struct Weights {
    pub value: Value,
    pub tensor: Tensor,
    /// What makes a filter into the matrices that the view sees.
    pub transform: Option<Transform>,
}

impl Lowering<'_, '_, '_> {
    pub(super) fn right_operand(&mut self, product: &Node) -> Result<Right> {
        let (left, value) = (self.function.ty(product.inputs[0]).dtype, product.inputs[1]);
        let Some(tensor) = self.function.constant(value) else {
            return Ok(Right { view: self.view(value)?, constant: None });
        };
        let (mut shape, mut dtype) = (self.function.ty(value).dims()?.to_vec(), tensor.dtype());
        if let (true, [.., depth, _]) = (is_byte(left), &mut shape[..]) {
            (*depth, dtype) = (depth.floor_div(QUAD), DType::I32);
        }
        let right = self.weights(Weights { value, tensor: tensor.clone(), transform: None }, &shape);
        Ok(Right { view: View { dtype, ..right.view }, ..right })
    }

    pub(super) fn weights(&mut self, weights: Weights, shape: &[Dim]) -> Right {
        let view = View {
            buffer: self.segment.temporary(Dim::ZERO),
            dtype: weights.tensor.dtype(),
            layout: Strided::dense(shape),
            is_streamed: false,
        };
        Right { view, constant: Some(weights) }
    }

    pub(super) fn panels(
        &mut self,
        right: Right,
        batch_axes: usize,
        width: usize,
        arguments: &mut Arguments,
    ) -> Result<Panels> {
        let Right { view, constant } = right;
        let axes = view.axes();
        let ((columns, _), depth) = (&axes[axes.len() - 1], &axes[batch_axes..axes.len() - 1]);
        let depth_size: Dim = depth.iter().map(|(size, _)| size).product();
        let depth_runs =
            runs(&view.shape()[batch_axes..axes.len() - 1], &view.layout.strides[batch_axes..axes.len() - 1]);
        let bytes = |elements: &Dim| elements * view.dtype.size();

        let is_small = bytes(&(&depth_size * columns)).as_size().is_some_and(|bytes| bytes <= IN_PLACE_BYTES);
        if constant.is_none()
            && (is_small || self.is_padded(&view))
            && view.last_axis_is_packed()
            && depth_runs.len() <= 1
        {
            // Where only a call knows the columns, the last panel is read whole, padding included.
            let mut read = view.clone();
            if columns.as_size().is_none() {
                read.layout.shape[axes.len() - 1] = columns.ceil_div(width) * width;
            }
            return Ok(Panels {
                base: arguments.address(&read),
                batch: arguments.walk(&view, 0..batch_axes),
                panel_stride: arguments.size(&bytes(&width.into())),
                depth_stride: arguments.size(&depth_runs.first().map_or(Dim::ZERO, |(_, stride)| bytes(stride))),
                is_padded: false,
                are_narrow: false,
            });
        }

        let source = in_panels(&view, batch_axes, width);
        let packed = match constant {
            Some(weights) => self.pack(weights, &source, batch_axes, columns, false)?,
            None => self.pack_at_run_time(&source, batch_axes, columns, width)?,
        };
        let repeated = packed
            .with(packed.layout.broadcast(&[&view.shape()[..batch_axes], &packed.shape()[batch_axes..]].concat()));
        Ok(Panels {
            base: arguments.address(&packed),
            batch: arguments.walk(&repeated, 0..batch_axes),
            panel_stride: arguments.size(&bytes(&(depth_size * width))),
            depth_stride: arguments.size(&bytes(&width.into())),
            is_padded: true,
            are_narrow: view.dtype == DType::I8,
        })
    }

    /// The panels of float32 weights, and the number that a product may pass over in its left operand. That is zero,
    /// unless a weight is not finite: then it is NaN, which nothing equals.
    pub(super) fn skippable_panels(&mut self, right: Right, batch_axes: usize, width: usize) -> Result<(View, View)> {
        let (source, shape) = (in_panels(&right.view, batch_axes, width), right.view.shape());
        let weights = right.constant.expect("only constants are known to be finite");
        let panels = self.pack(weights, &source, batch_axes, &shape[shape.len() - 1], true)?;
        let skipped = panels.with(Strided { offset: panels.layout.count(), ..Strided::dense(&[]) });
        Ok((panels, skipped))
    }

    fn pack(
        &mut self,
        weights: Weights,
        source: &View,
        panel_axis: usize,
        columns: &Dim,
        adds_skipped: bool,
    ) -> Result<View> {
        let (Weights { value, tensor, transform }, dtype) = (weights, source.dtype);
        let (layout, packing) = (Strided::dense(source.shape()), Packing::new(source, panel_axis, columns)?);
        let (size, key) = ((layout.count() * dtype.size()).evaluate_size(&[])?, (packing.clone(), transform, dtype));
        let fill = move |packed: &mut [u8]| {
            let (panels, skipped) = packed.split_at_mut(size);
            match transform {
                Some(transform) => transform_filter(transform, &tensor, packing.width / dtype.size(), panels),
                None if tensor.dtype() != dtype => packing.run(&in_quads(&tensor), panels),
                None => packing.run(tensor.bytes().unwrap_or_default(), panels),
            }
            if adds_skipped && !are_finite(tensor.as_slice().unwrap_or_default()) {
                skipped.copy_from_slice(&f32::NAN.to_ne_bytes());
            }
            tensor.bytes().into_iter().for_each(tfuse_tensor::release_pages);
        };
        let bytes = size + usize::from(adds_skipped) * dtype.size();
        Ok(View { buffer: self.segment.packed(value, key, bytes, fill), dtype, layout, is_streamed: false })
    }

    /// Copies the whole panels and then the last. What lies beyond it is multiplied, but never stored.
    fn pack_at_run_time(&mut self, source: &View, panel_axis: usize, columns: &Dim, width: usize) -> Result<View> {
        let packed = self.temporary(source.dtype, source.shape());
        let (whole, rest) = (columns.floor_div(width), columns.floor_mod(width));
        for (panels, taken) in [(Range::new(0, &whole), Dim::from(width)), (Range::new(&whole, rest.at_most(1)), rest)]
        {
            let part = |view: &View| {
                let layout = view.layout.sliced_axis(panel_axis, panels.clone());
                view.with(layout.sliced_axis(layout.shape.len() - 1, Range::new(0, &taken)))
            };
            if !panels.size.is(0) {
                self.copy(&part(source), &part(&packed))?;
            }
        }
        Ok(packed)
    }
}

/// `[batch.., depth.., column]` as `[batch.., panel, depth.., column]`, where the last panel may reach past the columns.
fn in_panels(view: &View, batch_axes: usize, width: usize) -> View {
    let mut axes = view.axes();
    let (columns, stride) = axes.pop().expect("a matrix has columns");
    axes[..batch_axes].iter_mut().filter(|(_, stride)| stride.is(0)).for_each(|(size, _)| *size = Dim::ONE);
    axes.insert(batch_axes, (columns.ceil_div(width), &stride * width));
    view.with_axes(axes.into_iter().chain([(width.into(), stride)]))
}

/// With no early exit, so that it is vectorised.
fn are_finite(numbers: &[f32]) -> bool {
    numbers.iter().fold(true, |all, number| all & number.is_finite())
}

/// The copy of a constant into panels. Its columns are neighbours, and so are its axes of depth.
#[derive(Clone, Hash)]
struct Packing {
    /// Sizes and strides in bytes, up to the panels'.
    outer: Vec<(usize, usize)>,
    depth: usize,
    depth_stride: usize,
    width: usize,
    row_bytes: usize,
}

impl Packing {
    fn new(source: &View, panel_axis: usize, columns: &Dim) -> Result<Self> {
        let bytes = |elements: &Dim| (elements * source.dtype.size()).evaluate_size(&[]);
        let axes: Vec<(usize, usize)> = source
            .axes()
            .iter()
            .map(|(size, stride)| Ok((size.evaluate_size(&[])?, bytes(stride)?)))
            .collect::<Result<_>>()?;
        let depth = &axes[panel_axis + 1..axes.len() - 1];
        Ok(Self {
            outer: axes[..panel_axis].to_vec(),
            depth: depth.iter().map(|(size, _)| size).product(),
            depth_stride: depth.iter().rfind(|(size, _)| *size > 1).map_or(0, |&(_, stride)| stride),
            width: bytes(&source.shape()[axes.len() - 1])?,
            row_bytes: bytes(columns)?,
        })
    }

    fn run(&self, source: &[u8], packed: &mut [u8]) {
        /// Rows are read this many at a time, so that both sides move through whole pages.
        const BAND: usize = 32;
        let starts = self.outer.iter().map(|&(size, stride)| (0..size).map(move |index| index * stride));
        let starts = starts.multi_cartesian_product().map(|offsets| offsets.iter().sum::<usize>());
        let panel_bytes = self.depth * self.width;
        for (start, matrix) in izip!(starts, packed.chunks_mut(self.row_bytes.div_ceil(self.width) * panel_bytes)) {
            for band in (0..self.depth).step_by(BAND) {
                for (column, panel) in izip!((0..).step_by(self.width), matrix.chunks_mut(panel_bytes)) {
                    let taken = self.width.min(self.row_bytes - column);
                    for row in band..self.depth.min(band + BAND) {
                        let from = start + row * self.depth_stride + column;
                        panel[row * self.width..][..taken].copy_from_slice(&source[from..from + taken]);
                    }
                }
            }
        }
    }
}
