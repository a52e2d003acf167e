//! Ranking the elements of each row. These ops take int32, int64, uint64, float32 and float64.

use crate::arguments;
use crate::indexing::{count, index_tensor, is_within, sizes, vector};
use serde::{Deserialize, Serialize};
use std::cmp::Ordering;
use tfuse_eval::{Meter, Real};
use tfuse_ir::HostOp;
use tfuse_tensor::{Budget, DType, Result, Tensor, bail, dispatch, ensure};

/// The size of the last axis, and the sizes of the others.
fn row_length(x: &Tensor) -> Result<(usize, &[usize])> {
    let Some((&length, outer)) = x.shape().split_last() else { bail!("the input must not be a scalar") };
    Ok((length, outer))
}

/// NaN comes after all numbers.
fn descending<T: Real>(a: &T, b: &T) -> Ordering {
    b.partial_cmp(a).unwrap_or_else(|| a.is_nan().cmp(&b.is_nan()))
}

/// `(x, k) -> (values, positions)` of the greatest `k` in each row. Of equals, the first wins.
#[derive(Debug, Serialize, Deserialize)]
pub struct TopK {
    pub sorted: bool,
    pub dtype: DType,
}

#[tfuse_ir::tagged]
impl HostOp for TopK {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let [x, k] = arguments(inputs)?;
        let (k, (length, outer)) = (count(&k, "k")?, row_length(&x)?);
        ensure!(k <= length, "cannot take the top {k} of rows of {length}");
        let shape = [outer, &[k]].concat();
        dispatch!([I32, I64, U64, F32, F64], x.dtype(), T => {
            let (values, positions) = self.select::<T>(x.as_slice()?, length, k, budget)?;
            Ok(vec![Tensor::new(&shape, values)?, index_tensor(self.dtype, &shape, positions)?])
        })
    }

    fn parallel_axes(&self, _: usize, rank: usize) -> usize {
        rank.saturating_sub(1)
    }
}

impl TopK {
    fn select<T: Real>(&self, x: &[T], length: usize, k: usize, budget: &Budget) -> Result<(Vec<T>, Vec<i64>)> {
        let (mut results, mut best, mut meter) = ((Vec::new(), Vec::new()), Vec::new(), Meter::new(budget));
        for row in x.chunks(length.max(1)).take_while(|_| k > 0) {
            meter.spend(length)?;
            best.clear();
            if k == length {
                sort_row(&mut best, row);
            } else {
                keep_best(&mut best, row, k, self.sorted);
            }
            results.extend(best.iter().copied());
        }
        Ok(results)
    }
}

/// An element and its position in the row.
type Entry<T> = (T, i64);

/// No order suits NaN. A short row is sorted by insertion, which leaves it where TensorFlow does.
fn sort_row<T: Real>(entries: &mut Vec<Entry<T>>, row: &[T]) {
    const SHORT: usize = 16;
    if row.len() > SHORT {
        entries.extend(row.iter().copied().zip(0..));
        return entries.sort_by(|a, b| descending(&a.0, &b.0));
    }
    for entry in row.iter().copied().zip(0..) {
        let passed = entries.iter().rev().take_while(|other| entry.0 > other.0).count();
        let leads = entries.first().is_some_and(|first| entry.0 > first.0);
        entries.insert(if leads { 0 } else { entries.len() - passed }, entry);
    }
}

/// Keeps the best `k` of a longer row in a heap with the worst on top. The heap moves as TensorFlow's does, since
/// models see its order when they ask for no sorting, and when the row holds NaN.
fn keep_best<T: Real>(heap: &mut Vec<Entry<T>>, row: &[T], k: usize, sorted: bool) {
    /// Most of a long row is below the heap's top, which is checked for this many elements at once.
    const BLOCK: usize = 32;
    // The single best is a number, if the row has one.
    let start = if k == 1 { row.iter().position(|element| !element.is_nan()).unwrap_or(0) } else { 0 };
    let rest = if k == 1 { start + 1 } else { k + 1 };
    heap.extend(row[start..rest].iter().copied().zip(start as i64..));
    (0..heap.len() / 2).rev().for_each(|parent| sink(heap, parent));
    if heap.len() > k {
        move_worst_to_end(heap);
        heap.truncate(k);
    }
    for (block, first) in row[rest..].chunks(BLOCK).zip((rest as i64..).step_by(BLOCK)) {
        let worst = heap[0].0;
        if !block.iter().fold(false, |any, &element| any | (element > worst)) {
            continue;
        }
        for entry in block.iter().copied().zip(first..) {
            if entry.0 > heap[0].0 {
                move_worst_to_end(heap);
                rise(heap, k - 1, 0, entry);
            }
        }
    }
    if sorted {
        (2..=k).rev().for_each(|end| move_worst_to_end(&mut heap[..end]));
    }
}

fn beats<T: Real>(a: Entry<T>, b: Entry<T>) -> bool {
    a.0 > b.0 || (!a.0.lt(&b.0) && a.1 < b.1)
}

/// What comes before the end is then a heap again.
fn move_worst_to_end<T: Real>(heap: &mut [Entry<T>]) {
    let last = heap.len() - 1;
    if last > 0 {
        heap.swap(0, last);
        sink(&mut heap[..last], 0);
    }
}

/// Takes out the entry at `top`, sinks its hole to a leaf, and lets the entry rise from there.
fn sink<T: Real>(heap: &mut [Entry<T>], top: usize) {
    let (entry, mut hole) = (heap[top], top);
    while 2 * hole + 1 < heap.len() {
        let (left, right) = (2 * hole + 1, 2 * hole + 2);
        let worse = if right == heap.len() || beats(heap[right], heap[left]) { left } else { right };
        (heap[hole], hole) = (heap[worse], worse);
    }
    rise(heap, hole, top, entry);
}

fn rise<T: Real>(heap: &mut [Entry<T>], mut hole: usize, top: usize, entry: Entry<T>) {
    while hole > top && beats(heap[(hole - 1) / 2], entry) {
        (heap[hole], hole) = (heap[(hole - 1) / 2], (hole - 1) / 2);
    }
    heap[hole] = entry;
}

/// `(x, n) -> values`: the element of each row that `n` others lie below, or above if `reverse` is set.
#[derive(Debug, Serialize, Deserialize)]
pub struct NthElement {
    pub reverse: bool,
}

#[tfuse_ir::tagged]
impl HostOp for NthElement {
    fn run(&self, inputs: Vec<Tensor>, _: &Budget) -> Result<Vec<Tensor>> {
        let [mut x, n] = arguments(inputs)?;
        let (n, (length, outer)) = (count(&n, "n")?, row_length(&x)?);
        ensure!(n < length, "rows of {length} have no element {n}");
        let (shape, above) = (outer.to_vec(), if self.reverse { n } else { length - 1 - n });
        dispatch!([I32, I64, U64, F32, F64], x.dtype(), T => {
            let rows = x.as_slice_mut::<T>()?.chunks_mut(length);
            Ok(vec![Tensor::new(&shape, rows.map(|row| *row.select_nth_unstable_by(above, descending).1).collect())?])
        })
    }
}

/// `(scores, targets, k) -> flags`: whether fewer than `k` classes beat the target, in a row that is all finite.
#[derive(Debug, Serialize, Deserialize)]
pub struct InTopK;

#[tfuse_ir::tagged]
impl HostOp for InTopK {
    fn run(&self, inputs: Vec<Tensor>, _: &Budget) -> Result<Vec<Tensor>> {
        let [scores, targets, k] = arguments(inputs)?;
        let ([rows, classes], targets, []) =
            (sizes(&scores, "the predictions")?, vector(&targets, "the targets")?, sizes(&k, "k")?);
        ensure!(rows == targets.len(), "there are {rows} predictions, and {} targets", targets.len());
        let (scores, k) = (scores.as_slice::<f32>()?, k.to_integer()?);
        let is_in = |(row, &target): (usize, &i64)| {
            let row = &scores[row * classes..][..classes];
            let better = || row.iter().filter(|&&score| score > row[target as usize]).count() as i64;
            is_within(target, classes) && row.iter().all(|score| score.is_finite()) && better() < k
        };
        Ok(vec![Tensor::vector(targets.iter().enumerate().map(is_in).collect())])
    }
}
