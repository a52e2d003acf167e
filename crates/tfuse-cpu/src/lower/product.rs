//! The schedule of a matrix product: its tile and its blocks.

use super::arguments::{Arguments, Work};
use super::integers::byte_step_cost;
use super::panels::Right;
use super::program::Epilogue;
use super::sparse::has_many_zeros;
use super::{Lowering, Schedule, View, usual};
use crate::kernels::finish::{Finish, Operand};
use crate::kernels::gemm::{Ahead, Gemm, Tile};
use crate::kernels::program::{Action, carrier_of, is_byte};
use std::ops::Range;
use tfuse_ir::{Binary, Node, Reduction};
use tfuse_opt::integers::QUAD;
use tfuse_tensor::{Dim, Result};

/// A block of the right operand shares a 512 KB second-level cache with the next block and with the rows that pass.
const BLOCK_BYTES: usize = 128 << 10;

/// The rows that pass over every block of the right operand before the next rows start. On Zen 3, Xception at batch 8
/// took 1,580 ms with this, 1,600 with 1 MB, and 2,200 with no blocks of rows.
const ROW_BLOCK_BYTES: usize = 256 << 10;

/// Enough tiles to hide the fetching of the right operand, which each block of rows reads again.
const LEAST_BLOCK_TILES: usize = 12;

/// What one core reads from its second-level cache in a cycle, which bounds a product of few rows.
const CACHED_BYTES_PER_CYCLE: usize = 26;

/// Where the depth is not known.
const DEFAULT_BLOCK_PANELS: usize = 8;

/// From this depth on, one column is faster as a dot product than in a tile that wastes all its other lanes.
const LEAST_DOT_DEPTH: usize = 96;

/// Each row of a convolution's tile needs a general register for its address.
const MAX_TILE_ROWS: usize = 8;

/// `left` is `[batch.., rows.., depth..]`, `right` is `[batch.., depth.., columns]`, and the epilogue's operands are
/// `[batch.., rows.., columns]`.
pub struct Product {
    pub left: View,
    pub right: Right,
    pub batch_axes: usize,
    pub row_axes: usize,
    /// Of the left operand.
    pub has_many_zeros: bool,
}

impl Lowering<'_, '_, '_> {
    pub(super) fn matmul(&mut self, node: &Node, epilogue: Epilogue) -> Result<()> {
        let left = self.view(node.inputs[0])?;
        let left = self.dense_unless(left, View::suits_a_product)?;
        if self.runs_down_columns(&epilogue) && !is_byte(self.function.ty(node.inputs[1]).dtype) {
            let (weights, right) = (self.view(node.inputs[1])?, Right { view: left.transposed(), constant: None });
            let product =
                Product { left: weights.transposed(), right, batch_axes: 0, row_axes: 1, has_many_zeros: false };
            return self.product(product, epilogue.transposed());
        }
        let right = self.right_operand(node)?;
        let shape = self.function.ty(node.outputs[0]).dims()?;
        let batch = &shape[..shape.len() - 2];
        let batched =
            |view: &View| view.with(view.layout.broadcast(&[batch, &view.shape()[view.shape().len() - 2..]].concat()));
        let (mut left, mut view) = (batched(&left), batched(&right.view));
        if let Schedule::Band(band) = &self.schedule {
            left = band.rows_of(&left, &band.rows);
            view = if batch.len() > 1 { band.rows_of(&view, &band.rows) } else { band.image_of(&view) };
        }
        // Axes along which the right operand stays the same only add rows.
        let moves = |(size, stride): &(Dim, Dim)| !size.is(1) && !stride.is(0);
        let mut axes = view.axes();
        let batch_axes = axes[..batch.len()].iter().rposition(moves).map_or(0, |axis| axis + 1);
        axes.drain(batch_axes..batch.len());
        view = view.with_axes(axes);
        let row_axes = batch.len() - batch_axes + 1;
        let has_many_zeros = has_many_zeros(self.function, node.inputs[0]);
        self.product(Product { left, right: Right { view, ..right }, batch_axes, row_axes, has_many_zeros }, epilogue)
    }

    pub(super) fn product(&mut self, product: Product, epilogue: Epilogue) -> Result<()> {
        let &Product { ref left, ref right, batch_axes, row_axes, .. } = &product;
        let (row, depth) = (batch_axes..batch_axes + row_axes, batch_axes + row_axes..left.shape().len());
        let (elements, are_codes) = (left.in_lanes(), is_byte(left.dtype));
        let count = |axes: &Range<usize>| elements.shape()[axes.clone()].iter().product::<Dim>();
        let (batches, rows, depth_size) = (count(&(0..batch_axes)), count(&row), count(&depth));
        let columns = right.view.shape()[right.view.shape().len() - 1].clone();

        let runs_along_depth = left.axes().last().is_some_and(|(_, stride)| stride.is(1));
        let is_plain =
            right.view.dtype == left.dtype && right.constant.as_ref().is_none_or(|weights| weights.transform.is_none());
        if columns.is(1) && is_plain && runs_along_depth && depth_size.is_at_least(LEAST_DOT_DEPTH) {
            return self.dot(&product.left, product.right, depth, epilogue);
        }

        let (isa, lane) =
            (self.segment.isa(), carrier_of(left.dtype).expect("the policy admits only dtypes that have lanes"));
        let (terms, step_cost) = if are_codes { (QUAD, byte_step_cost(isa)) } else { (1, 1) };
        let vectors = &batches * &rows * columns.ceil_div(isa.lanes(lane));
        let [low, high] = left.layout.reach();
        // A convolution's windows overlap, so its input is smaller than its view.
        let left_bytes = left.bytes().at_most((high - low) * left.dtype.size());
        let work = Work {
            flops: &batches * &rows * &columns * &depth_size * (2 * terms),
            bytes: &left_bytes + epilogue.operands.iter().chain([&right.view]).map(View::bytes).sum::<Dim>(),
            cycles: (vectors * (&depth_size * step_cost + epilogue.program.cost() + 2)).floor_div(2)
                + right.view.bytes().floor_div(CACHED_BYTES_PER_CYCLE),
            ..Work::default()
        };
        if let Some(sparse) = self.choose_sparse(&product) {
            return self.sparse_product(product, sparse, epilogue, work);
        }

        // A step of several instructions needs a register for its products, and one for a constant.
        let registers = isa.vector_registers() - if step_cost > 1 { 2 } else { 0 };
        let tile =
            choose_tile(registers, rows.as_size(), columns.as_size().map(|columns| columns.div_ceil(isa.lanes(lane))));
        let width = tile.vectors * isa.lanes(lane);
        let panel_bytes = depth_size.as_size().map(|depth| depth.saturating_mul(width * right.view.dtype.size()));
        let mut block_panels = panel_bytes.map_or(DEFAULT_BLOCK_PANELS, |bytes| (BLOCK_BYTES / bytes).max(1));
        if let Some(panels) = columns.ceil_div(width).as_size() {
            block_panels = panels.div_ceil(panels.div_ceil(block_panels));
        }
        let (column_blocks, tiles) = (columns.ceil_div(width * block_panels), rows.ceil_div(tile.rows));
        let row_bytes = usual(&left_bytes) / usual(&rows).max(1);
        let is_read_again = batches.is(1) && !column_blocks.is(1) && row_bytes > 0;
        let row_blocks = is_read_again.then(|| row_blocks(&tiles, tile.rows * row_bytes as usize)).flatten();
        let tasks = &batches * column_blocks * row_blocks.as_ref().map_or(tiles, |sizes| sizes.iter().product());
        let divides =
            |multiple: &usize| tile.rows.is_multiple_of(*multiple) && rows.exact_div(&(*multiple).into()).is_some();
        let ahead = match right.constant {
            _ if left.is_streamed && usual(&rows) > 2 * usual(&columns) => Ahead::Rows,
            Some(_) => Ahead::Block,
            None => Ahead::Nothing,
        };
        let mut arguments = Arguments::default();
        let gemm = Gemm {
            ahead,
            lane,
            batches: arguments.size(&batches),
            rows: arguments.size(&rows),
            row_multiple: [8, 4, 2].into_iter().find(divides).unwrap_or(1),
            columns: arguments.size(&columns),
            tile,
            block_panels,
            row_blocks: row_blocks.map(|sizes| sizes.map(|size| arguments.size(&size))),
            left: arguments.matrix(left, &row),
            depth: arguments.walk(&elements, depth),
            right: self.panels(product.right, batch_axes, width, &mut arguments)?,
            finish: finish(&mut arguments, epilogue, &row),
        };
        self.launch(gemm, arguments, Work { tasks, ..work });
        Ok(())
    }

    /// A product with one column, as a reduction whose vectors lie along the depth.
    fn dot(&mut self, left: &View, right: Right, depth: Range<usize>, epilogue: Epilogue) -> Result<()> {
        let buffer =
            right.constant.map_or(Ok(right.view.buffer), |weights| self.view(weights.value).map(|view| view.buffer))?;
        let mut axes = right.view.axes();
        axes.pop();
        let batch_axes = axes.len() - depth.len();
        axes.splice(
            batch_axes..batch_axes,
            left.shape()[batch_axes..depth.start].iter().map(|size| (size.clone(), Dim::ZERO)),
        );
        let right = View { buffer, ..right.view.with_axes(axes) };

        let mut fused = Epilogue::new(left.shape());
        let factors = vec![fused.load(left), fused.load(&right)];
        let terms = fused.push(Action::Binary(Binary::Mul), factors, left.dtype);
        let sum = fused.push(Action::Reduce(Reduction::Sum), vec![terms], left.dtype);
        let along_depth = |view: &View| {
            let repeated = left.shape()[depth.clone()].iter().map(|size| (size.clone(), Dim::ZERO));
            view.with_axes(view.axes().into_iter().take(depth.start).chain(repeated))
        };
        fused.append(sum, &epilogue.program, epilogue.operands.iter().map(along_depth));
        self.map(fused, &depth.collect::<Vec<_>>(), None)
    }
}

/// The number of equal blocks of rows, and the tiles in each, unless one block always does.
fn row_blocks(tiles: &Dim, tile_bytes: usize) -> Option<[Dim; 2]> {
    let count = tiles.ceil_div((ROW_BLOCK_BYTES / tile_bytes).max(LEAST_BLOCK_TILES)).at_least(1);
    (!count.is(1)).then(|| [count.clone(), tiles.ceil_div(count)])
}

/// The epilogue of a product whose rows are the given axes.
pub fn finish(arguments: &mut Arguments, epilogue: Epilogue, rows: &Range<usize>) -> Finish {
    let operand = |view: &View| {
        let moves = view.layout.strides[rows.clone()].iter().any(|stride| !stride.is(0));
        let (matrix, stride) = (arguments.matrix(view, rows), arguments.stride(view, rows.end));
        Operand { matrix, stride, is_streamed: view.is_streamed && moves }
    };
    Finish { operands: epilogue.operands.iter().map(operand).collect(), program: epilogue.program }
}

/// The tile that takes the fewest cycles for each row, given the rows and the vectors that a row fills.
fn choose_tile(registers: usize, rows: Option<usize>, row_vectors: Option<usize>) -> Tile {
    let tile = |vectors: usize| {
        // Beside the sums, registers hold one step of the right operand and one element of the left.
        let most = ((registers - vectors - 1) / vectors).min(MAX_TILE_ROWS);
        // A few rows are shared out evenly.
        Tile { rows: rows.map_or(most, |rows| rows.div_ceil(rows.div_ceil(most).max(1))), vectors }
    };
    let cycles = |tile: &Tile| {
        // A step is bound by its FMAs, by its loads, or by the latency of one FMA; all in half cycles.
        let step =
            |vectors: usize| if vectors == 0 { 0 } else { (tile.rows * vectors).max(tile.rows + vectors).max(8) };
        let all = row_vectors.unwrap_or(tile.vectors);
        (all / tile.vectors * step(tile.vectors) + step(all % tile.vectors)) as f64 / (tile.rows * all) as f64
    };
    // A narrower tile reads less of the right operand for the same work, so a wider one must be clearly better.
    [2, 3, 1]
        .map(tile)
        .into_iter()
        .reduce(|best, next| if cycles(&next) < 0.96 * cycles(&best) { next } else { best })
        .expect("there are three")
}
