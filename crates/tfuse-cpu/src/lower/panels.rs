//! A product's right operand, as panels that are one tile wide.

use super::arguments::Arguments;
use super::winograd::transform_filter;
use super::{Lowering, View};
use crate::kernels::gemm::Panels;
use crate::kernels::winograd::Transform;
use itertools::{Itertools, izip};
use tfuse_ir::{Range, Strided, Value, runs};
use tfuse_tensor::{Dim, Result, Tensor};

/// A right operand up to this size is read where it lies: packing it would cost more than it saves.
const IN_PLACE_BYTES: usize = 64 << 10;

pub struct Right {
    pub view: View,
    /// The constant that the view looks at. It is packed once, so the view has no memory of its own.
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
    pub(super) fn right_operand(&mut self, value: Value) -> Result<Right> {
        let Some(tensor) = self.function.constant(value) else {
            return Ok(Right { view: self.view(value)?, constant: None });
        };
        Ok(self.weights(Weights { value, tensor: tensor.clone(), transform: None }, self.function.ty(value).dims()?))
    }

    pub(super) fn weights(&mut self, weights: Weights, shape: &[Dim]) -> Right {
        let view = View {
            buffer: self.segment.temporary(Dim::ZERO),
            dtype: weights.tensor.dtype(),
            layout: Strided::dense(shape),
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
        let (columns, column_stride) = &axes[axes.len() - 1];
        let (batch, depth) = (&axes[..batch_axes], &axes[batch_axes..axes.len() - 1]);
        let depth_size: Dim = depth.iter().map(|(size, _)| size).product();
        let depth_runs =
            runs(&view.shape()[batch_axes..axes.len() - 1], &view.layout.strides[batch_axes..axes.len() - 1]);
        let bytes = |elements: &Dim| elements * view.dtype.size();

        let is_small = bytes(&(&depth_size * columns)).as_size().is_some_and(|bytes| bytes <= IN_PLACE_BYTES);
        if constant.is_none() && is_small && view.last_axis_is_packed() && depth_runs.len() <= 1 {
            return Ok(Panels {
                base: arguments.address(&view),
                batch: arguments.walk(&view, 0..batch_axes),
                panel_stride: arguments.size(&bytes(&width.into())),
                depth_stride: arguments.size(&depth_runs.first().map_or(Dim::ZERO, |(_, stride)| bytes(stride))),
                is_padded: false,
            });
        }

        // The source as `[batch.., panel, depth.., column]`, where the last panel may reach past the columns.
        let distinct =
            batch.iter().map(|(size, stride)| (if stride.is(0) { Dim::ONE } else { size.clone() }, stride.clone()));
        let panel_axis = (columns.ceil_div(width), column_stride * width);
        let source = view.with_axes(
            distinct.chain([panel_axis]).chain(depth.to_vec()).chain([(width.into(), column_stride.clone())]),
        );
        let packed = match constant {
            Some(Weights { value, tensor, transform }) => {
                let layout = Strided::dense(source.shape());
                let packing = Packing::new(&source, batch_axes, columns)?;
                let (size, key) = (bytes(&layout.count()).evaluate_size(&[])?, (packing.clone(), transform));
                let fill = move |packed: &mut [u8]| {
                    match transform {
                        Some(transform) => transform_filter(transform, &tensor, width, packed),
                        None => packing.run(&tensor, packed),
                    }
                    tensor.bytes().into_iter().for_each(tfuse_tensor::release_pages);
                };
                View { buffer: self.segment.packed(value, key, size, fill), dtype: view.dtype, layout }
            }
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
        })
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

    fn run(&self, tensor: &Tensor, packed: &mut [u8]) {
        /// Rows are read this many at a time, so that both sides move through whole pages.
        const BAND: usize = 32;
        let source = tensor.bytes().unwrap_or_default();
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
