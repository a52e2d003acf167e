//! The schedule of a matrix product: its tile, its blocks, and the packing of its right operand.

use super::arguments::{Arguments, Work};
use super::program::Epilogue;
use super::{Lowering, View};
use crate::kernels::gemm::{Gemm, Matrix, Panels, Tile};
use crate::kernels::program::lane_of;
use itertools::{Itertools, izip};
use tfuse_codegen::Isa;
use tfuse_ir::{Node, Range, Strided, Value, runs};
use tfuse_tensor::{Dim, Result, Tensor};

/// A block of the right operand shares a 512 KB second-level cache with the next block and with the rows that pass.
const BLOCK_BYTES: usize = 128 << 10;

/// Where the depth is not known.
const DEFAULT_BLOCK_PANELS: usize = 8;

/// A right operand up to this size is read where it lies: packing it would cost more than it saves.
const IN_PLACE_BYTES: usize = 64 << 10;

/// Each row of a convolution's tile needs a general register for its address.
const MAX_TILE_ROWS: usize = 8;

/// `left` is `[batch.., rows.., depth..]`, `right` is `[batch.., depth.., columns]`, and the epilogue's operands are
/// `[batch.., rows.., columns]`.
pub struct Product {
    pub left: View,
    pub right: Right,
    pub batch_axes: usize,
    pub row_axes: usize,
}

pub struct Right {
    pub view: View,
    /// The constant that the view looks at, which is then packed once and never read.
    pub constant: Option<(Value, Tensor)>,
}

impl Lowering<'_, '_, '_> {
    pub(super) fn right_operand(&mut self, value: Value) -> Result<Right> {
        let Some(tensor) = self.function.constant(value) else {
            return Ok(Right { view: self.view(value)?, constant: None });
        };
        let layout = Strided::dense(self.function.ty(value).dims()?);
        let view = View { buffer: self.segment.temporary(Dim::ZERO), dtype: tensor.dtype(), layout };
        Ok(Right { view, constant: Some((value, tensor.clone())) })
    }

    pub(super) fn matmul(&mut self, node: &Node, epilogue: Epilogue) -> Result<()> {
        let (left, right) = (self.view(node.inputs[0])?, self.right_operand(node.inputs[1])?);
        let batch = &epilogue.shape[..epilogue.shape.len() - 2];
        let batched =
            |view: &View| view.with(view.layout.broadcast(&[batch, &view.shape()[view.shape().len() - 2..]].concat()));
        let (left, mut view) = (batched(&left), batched(&right.view));
        // Axes along which the right operand stays the same only add rows.
        let moves = |(size, stride): &(Dim, Dim)| !size.is(1) && !stride.is(0);
        let mut axes = view.axes();
        let batch_axes = axes[..batch.len()].iter().rposition(moves).map_or(0, |axis| axis + 1);
        axes.drain(batch_axes..batch.len());
        view = view.with_axes(axes);
        let row_axes = batch.len() - batch_axes + 1;
        self.product(Product { left, right: Right { view, ..right }, batch_axes, row_axes }, epilogue)
    }

    pub(super) fn product(&mut self, product: Product, epilogue: Epilogue) -> Result<()> {
        let Product { left, right, batch_axes, row_axes } = product;
        let (batch, row, depth) =
            (0..batch_axes, batch_axes..batch_axes + row_axes, batch_axes + row_axes..left.shape().len());
        let count = |axes: &std::ops::Range<usize>| left.shape()[axes.clone()].iter().product::<Dim>();
        let (batches, rows, depth_size) = (count(&batch), count(&row), count(&depth));
        let columns = right.view.shape()[right.view.shape().len() - 1].clone();

        let (isa, lane) =
            (self.segment.isa(), lane_of(left.dtype).expect("the policy admits only dtypes that have lanes"));
        let tile = choose_tile(isa, columns.as_size().map(|columns| columns.div_ceil(isa.lanes(lane))));
        let width = tile.vectors * isa.lanes(lane);
        let panel_bytes = depth_size.as_size().map(|depth| depth.saturating_mul(width * lane.bytes()));
        let mut block_panels = panel_bytes.map_or(DEFAULT_BLOCK_PANELS, |bytes| (BLOCK_BYTES / bytes).max(1));
        if let Some(panels) = columns.ceil_div(width).as_size() {
            block_panels = panels.div_ceil(panels.div_ceil(block_panels));
        }

        let mut arguments = Arguments::default();
        let matrix = |arguments: &mut Arguments, view: &View| Matrix {
            base: arguments.address(view),
            batch: arguments.walk(view, batch.clone()),
            row: arguments.walk(view, row.clone()),
        };
        let operand = |view| (matrix(&mut arguments, view), arguments.stride(view, row.end));
        let operands = epilogue.operands.iter().map(operand).collect();
        let vectors = &batches * &rows * columns.ceil_div(isa.lanes(lane));
        let work = Work {
            tasks: &batches * columns.ceil_div(width * block_panels) * rows.ceil_div(tile.rows),
            cycles: (vectors * (depth_size + epilogue.program.cost() + 2)).floor_div(2),
            ..Work::default()
        };
        let divides =
            |multiple: &usize| tile.rows.is_multiple_of(*multiple) && rows.exact_div(&(*multiple).into()).is_some();
        let gemm = Gemm {
            lane,
            batches: arguments.size(&batches),
            rows: arguments.size(&rows),
            row_multiple: [8, 4, 2].into_iter().find(divides).unwrap_or(1),
            columns: arguments.size(&columns),
            tile,
            block_panels,
            left: matrix(&mut arguments, &left),
            depth: arguments.walk(&left, depth),
            right: self.panels(right, batch_axes, width, &mut arguments)?,
            program: epilogue.program,
            operands,
        };
        self.launch(gemm, arguments, work);
        Ok(())
    }

    fn panels(&mut self, right: Right, batch_axes: usize, width: usize, arguments: &mut Arguments) -> Result<Panels> {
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
                prefetch: false,
            });
        }

        // The source as `[batch.., panel, depth.., column]`, where the last panel may reach past the columns.
        let distinct =
            batch.iter().map(|(size, stride)| (if stride.is(0) { Dim::ONE } else { size.clone() }, stride.clone()));
        let panel_axis = (columns.ceil_div(width), column_stride * width);
        let source = view.with_axes(
            distinct.chain([panel_axis]).chain(depth.to_vec()).chain([(width.into(), column_stride.clone())]),
        );
        let packed = match &constant {
            Some((value, tensor)) => {
                let layout = Strided::dense(source.shape());
                let packing = Packing::new(&source, batch_axes, columns)?;
                let (size, tensor) = (bytes(&layout.count()).evaluate_size(&[])?, tensor.clone());
                let fill = {
                    let packing = packing.clone();
                    move |packed: &mut [u8]| packing.run(&tensor, packed)
                };
                View { buffer: self.segment.packed(*value, packing, size, fill), dtype: view.dtype, layout }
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
            prefetch: constant.is_some(),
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

/// The tile that takes the fewest cycles for each row, given the vectors that a row fills.
fn choose_tile(isa: Isa, row_vectors: Option<usize>) -> Tile {
    // Beside the sums, registers hold one step of the right operand and one element of the left.
    let tile =
        |vectors: usize| Tile { rows: ((isa.vector_registers() - vectors - 1) / vectors).min(MAX_TILE_ROWS), vectors };
    let cycles = |tile: &Tile| {
        // A step is bound by its FMAs, by its loads, or by the latency of one FMA; all in half cycles.
        let step =
            |vectors: usize| if vectors == 0 { 0 } else { (tile.rows * vectors).max(tile.rows + vectors).max(8) };
        row_vectors.map_or(0.0, |all| {
            (all / tile.vectors * step(tile.vectors) + step(all % tile.vectors)) as f64 / tile.rows as f64
        })
    };
    // A narrower tile reads less of the right operand for the same work, so a wider one must be clearly better.
    [2, 3, 1]
        .map(tile)
        .into_iter()
        .reduce(|best, next| if cycles(&next) < 0.96 * cycles(&best) { next } else { best })
        .expect("there are three")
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
