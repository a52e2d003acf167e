//! Ops that move a sparse tensor's entries.

use super::{Sparse, axis_within};
use crate::arguments;
use crate::indexing::{filled, is_within, shape_from, sizes, vector};
use itertools::{Itertools, izip};
use serde::{Deserialize, Serialize};
use tfuse_eval::layout::concat;
use tfuse_ir::HostOp;
use tfuse_tensor::{Budget, Result, Shape, Tensor, bail, ensure};

/// `(indices, shape, new shape) -> (indices, shape)`. One of the new sizes may be -1.
#[derive(Debug, Serialize, Deserialize)]
pub struct SparseReshape;

#[tfuse_ir::tagged]
impl HostOp for SparseReshape {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let [indices, shape, new_shape] = arguments(inputs)?;
        let ([count, rank], from) = (sizes(&indices, "the sparse indices")?, vector(&shape, "the dense shape")?);
        ensure!(rank == from.len(), "the indices have {rank} parts, and the dense shape is {from:?}");
        let to = settle(&from, &vector(&new_shape, "the new shape")?)?;
        if to.iter().map(|&size| size as i64).eq(from.iter().copied()) {
            return Ok(vec![indices, shape]);
        }
        ensure!(count == 0 || !to.contains(&0), "a tensor of shape {from:?} cannot have entries");
        let (old, mut new) = (indices.as_slice::<i64>()?, filled(0, count.saturating_mul(to.len()), budget)?);
        for (entry, index) in new.chunks_mut(to.len().max(1)).enumerate() {
            let parts = izip!(&old[entry * rank..], &*from);
            let mut position = parts.fold(0i64, |at, (&part, &size)| at.wrapping_mul(size).wrapping_add(part));
            for (part, &size) in izip!(&mut index[1..], &to[1..]).rev() {
                (*part, position) = (position % size as i64, position / size as i64);
            }
            index[0] = position;
        }
        Ok(vec![Tensor::new(&[count, to.len()], new)?, Tensor::vector(to.iter().map(|&size| size as i64).collect())])
    }
}

/// The new shape, with no -1. A sparse tensor's shape may be far larger than any dense one.
fn settle(from: &[i64], to: &[i64]) -> Result<Shape> {
    let volume = |sizes: &[usize]| sizes.iter().try_fold(1i64, |volume, &size| volume.checked_mul(size as i64));
    let open = to.iter().position(|&size| size == -1);
    let size = |(axis, &size): (usize, &i64)| if Some(axis) == open { Some(1) } else { usize::try_from(size).ok() };
    let Some(mut shape) = to.iter().enumerate().map(size).collect::<Option<Shape>>() else {
        bail!("only one of the sizes {to:?} may be negative, and it must be -1");
    };
    match (volume(&shape_from(from)?), volume(&shape), open) {
        (Some(total), Some(given), Some(axis)) if given > 0 && total % given == 0 => {
            shape[axis] = (total / given) as usize
        }
        (Some(total), Some(given), None) if total == given => {}
        _ => bail!("cannot reshape {from:?} to {to:?}"),
    }
    Ok(shape)
}

/// `(sparse) -> (indices, values)` in row-major order.
#[derive(Debug, Serialize, Deserialize)]
pub struct SparseReorder;

#[tfuse_ir::tagged]
impl HostOp for SparseReorder {
    fn run(&self, mut inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let (x, _) = Sparse::first_of(&inputs)?;
        x.sizes()?;
        if !x.all_indices().is_sorted() {
            return Ok(x.select(&x.order(), budget)?.into());
        }
        inputs.truncate(2);
        Ok(inputs)
    }
}

/// `(sparse..) -> sparse` in row-major order.
#[derive(Debug, Serialize, Deserialize)]
pub struct SparseConcat {
    pub axis: i64,
}

#[tfuse_ir::tagged]
impl HostOp for SparseConcat {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let (first, _) = Sparse::first_of(&inputs)?;
        let axis = axis_within(self.axis, first.rank())?;
        let (mut indices, mut values, mut shape) = (Vec::new(), Vec::new(), first.shape.to_vec());
        shape[axis] = 0;
        for parts in inputs.chunks(3) {
            let (part, _) = Sparse::first_of(parts)?;
            let own = part.sizes()?;
            let fits =
                own.len() == shape.len() && izip!(0.., part.shape, &shape).all(|(at, a, b)| at == axis || a == b);
            let Some(end) = fits.then(|| shape[axis].checked_add(part.shape[axis])).flatten() else {
                bail!("cannot concatenate the shapes {:?} and {own:?} along axis {axis}", first.shape);
            };
            let start = indices.len();
            indices.extend_from_slice(part.indices);
            indices[start..]
                .chunks_mut(own.len())
                .for_each(|index| index[axis] = index[axis].wrapping_add(shape[axis]));
            values.push(part.values.clone());
            shape[axis] = end;
        }
        let whole = Sparse { indices: &indices, values: &concat(&values, 0, budget)?, shape: &shape };
        let [indices, values] = whole.select(&whole.order(), budget)?;
        Ok(vec![indices, values, Tensor::vector(shape)])
    }
}

/// Some entries, as a sparse tensor of the given shape whose origin lies at `start`.
fn window(x: Sparse, entries: &[usize], start: &[i64], shape: Vec<i64>, budget: &Budget) -> Result<[Tensor; 3]> {
    let [mut indices, values] = x.select(entries, budget)?;
    izip!(indices.as_slice_mut::<i64>()?, start.iter().cycle()).for_each(|(part, start)| *part -= start);
    Ok([indices, values, Tensor::vector(shape)])
}

/// `(sparse, start, size) -> sparse`, cut short where the tensor ends.
#[derive(Debug, Serialize, Deserialize)]
pub struct SparseSlice;

#[tfuse_ir::tagged]
impl HostOp for SparseSlice {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let (x, [start, size]) = Sparse::first_of(&inputs)? else { bail!("expected a start and a size") };
        let (start, size, whole) = (vector(start, "the start")?, vector(size, "the size")?, x.sizes()?);
        let fits = |list: &[i64]| list.len() == x.rank() && list.iter().all(|&number| number >= 0);
        ensure!(fits(&start) && fits(&size), "the shape {whole:?} has no slice of size {size:?} at {start:?}");
        let is_inside =
            |index: &[i64]| izip!(index, &*start, &*size).all(|(at, start, &size)| at >= start && at - start < size);
        let shape = izip!(x.shape, &*start, &*size).map(|(whole, start, &size)| (whole - start).clamp(0, size));
        Ok(window(x, &x.all_indices().positions(is_inside).collect_vec(), &start, shape.collect(), budget)?.into())
    }
}

/// `(sparse, axis) -> sparse..`. Where the axis does not divide evenly, the first parts are longer by one.
#[derive(Debug, Serialize, Deserialize)]
pub struct SparseSplit {
    pub count: usize,
}

#[tfuse_ir::tagged]
impl HostOp for SparseSplit {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let (x, [axis]) = Sparse::first_of(&inputs)? else { bail!("expected an axis") };
        sizes::<0>(axis, "the axis")?;
        let (axis, count) = (axis_within(axis.to_integer()?, x.rank())?, self.count);
        let size = x.sizes()?[axis];
        ensure!((1..=size).contains(&count), "cannot split an axis of size {size} into {count} parts");
        let starts = (0..=count).map(|part| (part * (size / count) + part.min(size % count)) as i64).collect_vec();
        let mut entries = vec![Vec::new(); count];
        for (entry, at) in x.column(axis)?.enumerate() {
            ensure!(is_within(at, size), "indices[{entry}] is outside the shape {:?}", x.shape);
            entries[starts.partition_point(|&start| start <= at) - 1].push(entry);
        }
        let part = |(entries, bounds): (&Vec<usize>, &[i64])| {
            let (mut start, mut shape) = (vec![0; x.rank()], x.shape.to_vec());
            (start[axis], shape[axis]) = (bounds[0], bounds[1] - bounds[0]);
            window(x, entries, &start, shape, budget)
        };
        izip!(&entries, starts.windows(2)).map(part).flatten_ok().collect()
    }
}
