//! A product that passes over the zeros in its left operand, as a ReLU leaves them. Its sums are a dense product's.
//!
//! The depth is cut into chunks, each with a word of bits that tells which of a row's elements count. A chunk of a wide
//! panel stays in the first-level cache while a block of rows goes by.

use super::finish::{Corner, Finish, Matrix};
use super::loops::{ceil_div, for_each_task, spans};
use super::{CACHE_LINE, Size, Specification, Walk};
use itertools::Itertools;
use tfuse_codegen::{Compare, Int, Kernel, Lane, Vector};

const LANE: Lane = Lane::F32;
const WORD: usize = size_of::<u64>();
pub const CHUNK: usize = u64::BITS as usize;

/// How many rows ahead the epilogue's operands are fetched.
const ROWS_AHEAD: usize = 4;

/// `epilogue(left[row, depth] × right[depth, column])`. A task is a block of rows and a panel.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SparseGemm {
    pub rows: Size,
    pub block_rows: usize,
    pub columns: usize,
    /// The width of a panel.
    pub vectors: usize,
    pub left: Matrix,
    /// The left operand's depth is `runs` runs of `run_length` neighbours, which start where `run_starts` says.
    pub runs: usize,
    pub run_length: usize,
    pub run_starts: Walk,
    /// The addresses of the padded panels, and of the number that is passed over: zero, or NaN for none.
    pub right: usize,
    pub skipped: usize,
    /// Whether the rows of a block share out the fetching of the next chunk of weights.
    pub fetches_ahead: bool,
    pub finish: Finish,
}

impl SparseGemm {
    fn run_chunks(&self) -> usize {
        self.run_length.div_ceil(CHUNK)
    }

    fn chunks(&self) -> usize {
        self.runs * self.run_chunks()
    }

    /// A block's sums, each row's address, and its words.
    pub fn scratch_bytes(&self, vector_bytes: usize) -> usize {
        self.block_rows * (self.vectors * vector_bytes + (1 + self.chunks()) * WORD)
    }
}

impl Specification for SparseGemm {
    fn name(&self) -> String {
        format!("sparse gemm m={} n={} k={}", self.rows, self.columns, self.runs * self.run_length)
    }

    fn generate(&self, k: &Kernel) {
        let (rows, row_bytes) = (self.rows.get(k), self.vectors * k.isa().vector_bytes());
        let panels = (self.columns * LANE.bytes()).div_ceil(row_bytes);
        for_each_task(k, &[ceil_div(k, rows, self.block_rows), panels.into()], |task| {
            let first = k.mul(task[0], self.block_rows);
            let rows = k.min(k.sub(rows, first), self.block_rows);
            let block = Block { k, gemm: self, first, rows, panel: task[1], row_bytes };
            let tasks_done = k.sub(k.add(k.mul(task[0], panels), task[1]), k.first_task());
            let panels_done = if panels == 1 { 0.into() } else { k.min(task[1], tasks_done) };
            k.when(k.equal(panels_done, 0), || block.survey());
            k.repeat(0, self.chunks(), 1, |chunk| block.multiply(chunk));
        });
    }
}

struct Block<'a> {
    k: &'a Kernel,
    gemm: &'a SparseGemm,
    first: Int,
    rows: Int,
    panel: Int,
    /// Of a panel.
    row_bytes: usize,
}

impl Block<'_> {
    fn sums(&self, row: Int) -> Int {
        self.k.add(self.k.scratch(), self.k.mul(row, self.row_bytes))
    }

    /// Where a row's address is kept.
    fn start(&self, row: Int) -> Int {
        self.k.add(self.sums(self.gemm.block_rows.into()), self.k.mul(row, WORD))
    }

    fn word(&self, chunk: Int, row: Int) -> Int {
        let k = self.k;
        self.start(k.add(k.mul(k.add(chunk, 1), self.gemm.block_rows), row))
    }

    /// Notes where each row starts, and which of its elements count.
    fn survey(&self) {
        let (k, gemm) = (self.k, self.gemm);
        let skipped = k.load_splat(LANE, k.argument(gemm.skipped));
        k.repeat(0, self.rows, 1, |row| {
            let start = gemm.left.row(k, 0.into(), k.add(self.first, row));
            k.store_i64(self.start(row), start);
            k.repeat(0, gemm.runs, 1, |run| {
                let start = k.add(start, gemm.run_starts.offset(k, run));
                let note = |chunk: Int, length: usize| {
                    let elements = k.add(start, k.mul(chunk, CHUNK * LANE.bytes()));
                    let bits = spans(k, 0.into(), length, k.isa().lanes(LANE)).into_iter().map(|span| {
                        let vector = k.load(LANE, k.add(elements, k.mul(span.first, LANE.bytes())), span.count);
                        k.shl(k.mask_bits(k.compare(Compare::NotEqual, vector, skipped)), span.first)
                    });
                    let bits = bits.tree_reduce(|a, b| k.add(a, b)).expect("a chunk has elements");
                    let word = self.word(k.add(k.mul(run, gemm.run_chunks()), chunk), row);
                    k.store_i64(word, k.and(bits, (u64::MAX >> (CHUNK - length)) as i64));
                };
                k.repeat(0, gemm.run_length / CHUNK, 1, |chunk| note(chunk, CHUNK));
                if !gemm.run_length.is_multiple_of(CHUNK) {
                    note((gemm.run_length / CHUNK).into(), gemm.run_length % CHUNK);
                }
            });
        });
    }

    fn multiply(&self, chunk: Int) {
        let (k, gemm, lanes) = (self.k, self.gemm, self.k.isa().lanes(LANE));
        let (run, done) = (k.div(chunk, gemm.run_chunks()), k.mul(k.rem(chunk, gemm.run_chunks()), CHUNK));
        let offset = k.add(gemm.run_starts.offset(k, run), k.mul(done, LANE.bytes()));
        let depth = k.add(k.mul(k.add(k.mul(self.panel, gemm.runs), run), gemm.run_length), done);
        let weights = k.add(k.argument(gemm.right), k.mul(depth, self.row_bytes));
        let next_weights = k.add(weights, k.mul(k.min(k.sub(gemm.run_length, done), CHUNK), self.row_bytes));
        let lines =
            if gemm.fetches_ahead { (CHUNK * self.row_bytes).div_ceil(CACHE_LINE * gemm.block_rows) } else { 0 };
        let vector_at = |start: Int, index: usize| k.add(start, index * k.isa().vector_bytes());
        let load_row = |start: Int| (0..gemm.vectors).map(|i| k.load(LANE, vector_at(start, i), lanes)).collect_vec();

        k.repeat(0, self.rows, 1, |row| {
            let ahead = k.add(next_weights, k.mul(row, lines * CACHE_LINE));
            (0..lines).for_each(|line| k.prefetch(k.add(ahead, line * CACHE_LINE)));
            let (elements, bits) = (k.add(k.load_i64(self.start(row)), offset), k.load_i64(self.word(chunk, row)));
            let zeros = || vec![k.constant(LANE, 0.0); gemm.vectors];
            let sums = k.branch(k.less(0, chunk), || load_row(self.sums(row)), zeros);
            let (sums, _) = k.fold(0, k.count_ones(bits), 1, (sums, bits), |_, (sums, bits)| {
                let step = k.trailing_zeros(bits);
                let factor = k.load_splat(LANE, k.add(elements, k.mul(step, LANE.bytes())));
                let weights = load_row(k.add(weights, k.mul(step, self.row_bytes)));
                let sums = weights.into_iter().zip(sums).map(|(weight, sum)| k.fma(factor, weight, sum));
                (sums.collect(), k.and(bits, k.sub(bits, 1)))
            });
            let keep =
                || sums.iter().enumerate().for_each(|(i, &sum)| k.store(vector_at(self.sums(row), i), sum, lanes));
            k.branch(k.less(chunk, gemm.chunks() - 1), keep, || self.finish(row, &sums));
        });
    }

    fn finish(&self, row: Int, sums: &[Vector]) {
        let (k, gemm) = (self.k, self.gemm);
        let width = self.row_bytes / LANE.bytes();
        let corner = Corner { batch: 0.into(), row: k.add(self.first, row), column: k.mul(self.panel, width) };
        gemm.finish.prefetch(k, corner, ROWS_AHEAD..ROWS_AHEAD + 1, width);
        let finish = |width: usize| {
            let spans = spans(k, 0.into(), width, k.isa().lanes(LANE));
            gemm.finish.in_registers(k, corner, &sums[..spans.len()], &spans);
        };
        match gemm.columns % width {
            0 => finish(width),
            rest => k.branch(k.less(self.panel, gemm.columns / width), || finish(width), || finish(rest)),
        }
    }
}
