//! When a product passes over zeros, and its schedule.

use super::arguments::{Arguments, Work};
use super::product::{Product, finish};
use super::program::Epilogue;
use super::{Lowering, View};
use crate::kernels::sparse::{CHUNK, SparseGemm};
use tfuse_codegen::Lane;
use tfuse_ir::{Binary, Function, Op, Pooling, Value, runs};
use tfuse_tensor::{DType, Dim, Result};

/// The widths of a panel. Fewer sums would wait for one another, and more would not fit in registers.
const PANEL_VECTORS: std::ops::RangeInclusive<usize> = 8..=12;

/// What a chunk of weights must leave of the first-level cache, for the rows that pass.
const SPARE_CACHE_BYTES: usize = 8 << 10;

/// The share of the last panel's padding in all the columns at which nothing is gained.
const MAX_PADDING: f64 = 0.08;

/// A shorter run of depth does not repay loading and storing the sums.
const LEAST_RUN: usize = 48;

/// Enough rows to repay bringing a chunk of weights into the first-level cache, where they stay for a whole block.
/// Where all the weights do, blocks are short, for threads to share.
const BLOCK_ROWS: usize = 49;
const SHORT_BLOCK_ROWS: usize = 8;

/// Weights up to these sizes stay in the first-level cache from block to block, and in the second-level cache.
const RESIDENT_BYTES: usize = 20 << 10;
const CACHED_BYTES: usize = 192 << 10;

/// How many ops back the search for a ReLU looks, in all.
const MAX_SEARCHED: usize = 64;

/// Whether a good part of a value's elements is likely to be zero.
pub fn has_many_zeros(function: &Function, value: Value) -> bool {
    let is_zero = |value: &Value| {
        let elements = function.constant(*value).and_then(|tensor| tensor.as_slice::<f32>().ok());
        elements.is_some_and(|elements| elements == [0.0])
    };
    let is_constant = |value: &Value| function.constant(*value).is_some();
    // A shortcut is not negative, so a ReLU leaves few zeros in the sum.
    let adds_a_shortcut = |value: &Value| {
        let sum = function.producer(*value).filter(|node| node.op == Op::Binary(Binary::Add));
        sum.is_some_and(|sum| {
            sum.inputs.iter().all(|&term| function.ty(term).shape == function.ty(*value).shape && !is_constant(&term))
        })
    };
    let mut pending = vec![value];
    for _ in 0..MAX_SEARCHED {
        let Some(value) = pending.pop() else { return true };
        let Some(node) = function.producer(value) else { return false };
        match (&node.op, &node.inputs[..]) {
            (Op::Cluster, _) => {
                let results = node.outputs.iter().zip(&node.regions[0].results);
                pending.extend(results.filter(|&(&output, _)| output == value).map(|(_, &result)| result));
            }
            (Op::Binary(Binary::Max), [x, other] | [other, x]) if is_zero(other) && !adds_a_shortcut(x) => {}
            (Op::Select, [_, choices @ ..]) if choices.iter().any(is_zero) => {}
            (Op::Cast(_), &[from]) if function.ty(from).dtype == DType::Bool => {}
            (Op::Binary(Binary::Min | Binary::Mul), [x, other] | [other, x]) if is_constant(other) => pending.push(*x),
            (Op::Concat(_), parts) => pending.extend(parts),
            (op, &[x, ..]) if op.is_view() || matches!(op, Op::Pad(_) | Op::Pool(Pooling::Max, _)) => pending.push(x),
            _ => return false,
        }
    }
    false
}

/// The shape of a sparse product.
pub struct Sparse {
    vectors: usize,
    columns: usize,
    run_length: usize,
    /// Sizes and strides.
    outer_depth: Vec<(Dim, Dim)>,
    runs: usize,
}

impl Lowering<'_, '_, '_> {
    pub(super) fn choose_sparse(&self, product: &Product) -> Option<Sparse> {
        let (Product { left, right, batch_axes, row_axes, .. }, isa) = (product, self.segment.isa());
        let is_single = left.shape()[..*batch_axes].iter().all(|size| size.is(1));
        let suits = is_single && right.constant.is_some() && right.view.dtype == DType::F32;
        if !(product.has_many_zeros && suits && isa.has_mask_bits()) {
            return None;
        }
        let depth = batch_axes + row_axes..;
        let mut outer_depth = runs(&left.shape()[depth.clone()], &left.layout.strides[depth]);
        let (length, stride) = outer_depth.pop()?;
        let run_length = length.as_size().filter(|&length| length >= LEAST_RUN && stride.is(1))?;
        let runs = outer_depth.iter().map(|(size, _)| size).product::<Dim>().as_size()?;

        let columns = right.view.shape().last()?.as_size()?;
        let needed = columns.div_ceil(isa.lanes(Lane::F32));
        let cache_bytes = self.segment.caches().first;
        let fits = |vectors: &usize| CHUNK * vectors * isa.vector_bytes() + SPARE_CACHE_BYTES <= cache_bytes;
        let vectors = PANEL_VECTORS.filter(fits).min_by_key(|&vectors| needed.next_multiple_of(vectors))?;
        let padding = (needed.next_multiple_of(vectors) - needed) as f64 / needed as f64;
        (padding < MAX_PADDING).then_some(Sparse { vectors, columns, run_length, outer_depth, runs })
    }

    pub(super) fn sparse_product(
        &mut self,
        product: Product,
        sparse: Sparse,
        epilogue: Epilogue,
        work: Work,
    ) -> Result<()> {
        let Product { left, right, batch_axes, row_axes, .. } = product;
        let Sparse { vectors, columns, run_length, outer_depth, runs } = sparse;
        let (isa, row) = (self.segment.isa(), batch_axes..batch_axes + row_axes);
        let (rows, width) = (left.shape()[row.clone()].iter().product::<Dim>(), vectors * isa.lanes(Lane::F32));
        let weight_bytes = right.view.bytes().evaluate_size(&[])?;
        let block_rows = match rows.substitute(&|_| Dim::ONE).as_size() {
            _ if weight_bytes <= RESIDENT_BYTES => SHORT_BLOCK_ROWS,
            // One small image would otherwise be a single task.
            Some(least @ 32..=BLOCK_ROWS) if columns <= width => least.div_ceil(2),
            _ => BLOCK_ROWS,
        };

        let mut arguments = Arguments::default();
        let (panels, skipped) = self.skippable_panels(right, batch_axes, width)?;
        let starts: View = left.with_axes(outer_depth);
        let gemm = SparseGemm {
            rows: arguments.size(&rows),
            block_rows,
            columns,
            vectors,
            left: arguments.matrix(&left, &row),
            runs,
            run_length,
            run_starts: arguments.walk(&starts, 0..starts.shape().len()),
            right: arguments.address(&panels),
            skipped: arguments.address(&skipped),
            fetches_ahead: weight_bytes > CACHED_BYTES,
            finish: finish(&mut arguments, epilogue, &row),
        };
        let work = Work {
            tasks: rows.ceil_div(block_rows) * columns.div_ceil(width),
            scratch_bytes: gemm.scratch_bytes(isa.vector_bytes()).into(),
            ..work
        };
        self.launch(gemm, arguments, work);
        Ok(())
    }
}
