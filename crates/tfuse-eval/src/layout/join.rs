//! Tensors put together from pieces of others.

use super::{Runs, broadcast, strides, tensor_of, unravel, with_capacity};
use crate::cast::common_dtype;
use itertools::{Itertools, izip};
use smallvec::SmallVec;
use std::borrow::Cow;
use tfuse_tensor::{Budget, DType, Element, Error, Result, Shape, Tensor, bail, dispatch, element_count, ensure};

pub fn concat(parts: &[Tensor], axis: usize, budget: &Budget) -> Result<Tensor> {
    let Some(first) = parts.first() else { bail!("there is nothing to concatenate") };
    let mut shape = Shape::from_slice(first.shape());
    ensure!(axis < shape.len(), "a tensor of shape {shape:?} has no axis {axis}");
    for part in &parts[1..] {
        common_dtype(first, part)?;
        let own = part.shape();
        let agrees = own.len() == shape.len() && izip!(0.., own, &shape).all(|(at, a, b)| at == axis || a == b);
        ensure!(agrees, "cannot concatenate the shapes {:?} and {own:?} along axis {axis}", first.shape());
        shape[axis] = shape[axis].saturating_add(own[axis]);
    }
    let filled: SmallVec<[&Tensor; 8]> = parts.iter().filter(|part| !part.is_empty()).collect();
    if filled.len() <= 1 {
        return filled.first().unwrap_or(&first).part(0, &shape);
    }
    let (dtype, outer) = (first.dtype(), shape[..axis].iter().product());
    let count = budget.admit_tensor(dtype, &shape)?;
    dispatch!(all, dtype, T => tensor_of(dtype, &shape, interleave::<T>(&filled, outer, count)?))
}

fn interleave<T: Element>(parts: &[&Tensor], outer: usize, count: usize) -> Result<Vec<T>> {
    let mut sources = SmallVec::<[(&[T], usize); 8]>::new();
    for part in parts {
        sources.push((part.as_slice()?, part.len() / outer));
    }
    let mut result = with_capacity(count)?;
    for row in 0..outer {
        for &(source, length) in &sources {
            result.extend_from_slice(&source[row * length..][..length]);
        }
    }
    Ok(result)
}

/// Surrounds `x` with a scalar, by the amounts before and after each axis.
pub fn pad(x: &Tensor, filler: &Tensor, amounts: &[[usize; 2]], budget: &Budget) -> Result<Tensor> {
    let dtype = common_dtype(x, filler)?;
    ensure!(amounts.len() == x.rank(), "cannot pad {} axes of the shape {:?}", amounts.len(), x.shape());
    let padded = |(size, [before, after]): (&usize, &[usize; 2])| size.saturating_add(*before).saturating_add(*after);
    let shape: Shape = izip!(x.shape(), amounts).map(padded).collect();
    if *shape == *x.shape() {
        return Ok(x.clone());
    }
    let mut result = broadcast(&filler.part(0, &[])?, &shape, budget)?;
    let strides = strides(&shape);
    let first = izip!(amounts, &strides).map(|([before, _], &stride)| before * stride as usize).sum();
    let runs = Runs::new(x.shape(), [&strides], [first]);
    dispatch!(all, dtype, T => write_runs::<T>(result.as_slice_mut()?, x.as_slice()?, runs));
    Ok(result)
}

fn write_runs<T: Clone>(target: &mut [T], source: &[T], runs: Runs<1>) {
    let (length, [step]) = (runs.length, runs.steps);
    for (run, [first]) in source.chunks(length).zip(runs) {
        if step == 1 {
            target[first..][..length].clone_from_slice(run);
        } else {
            run.iter().enumerate().for_each(|(i, element)| target[first + i * step as usize] = element.clone());
        }
    }
}

/// The shape of `indices`, which may be of any integer dtype, takes the axis's place.
pub fn gather(x: &Tensor, indices: &Tensor, axis: usize, budget: &Budget) -> Result<Tensor> {
    let positions = match indices.dtype() {
        DType::I64 => Cow::Borrowed(indices.as_slice()?),
        _ => Cow::Owned(indices.to_integers()?),
    };
    take(x, &positions, indices.shape(), axis, budget)
}

/// The given rows of the first axis, in the given order.
pub fn gather_rows(x: &Tensor, rows: &[usize], budget: &Budget) -> Result<Tensor> {
    take(x, &rows.iter().map(|&row| row as i64).collect_vec(), &[rows.len()], 0, budget)
}

fn take(x: &Tensor, indices: &[i64], index_shape: &[usize], axis: usize, budget: &Budget) -> Result<Tensor> {
    ensure!(axis < x.rank(), "a tensor of shape {:?} has no axis {axis}", x.shape());
    let (outer, size, inner) = (&x.shape()[..axis], x.shape()[axis], &x.shape()[axis + 1..]);
    let shape: Shape = outer.iter().chain(index_shape).chain(inner).copied().collect();
    // TensorFlow looks at no index when there is nothing to copy.
    if element_count(&shape)? == 0 {
        return x.part(0, &shape);
    }
    if let Some(position) = indices.iter().position(|&index| index as u64 >= size as u64) {
        return Err(out_of_range(&unravel(position, index_shape), indices[position], size));
    }
    let length: usize = inner.iter().product();
    if let [index] = indices
        && x.len() == size * length
    {
        return x.part(*index as usize * length, &shape);
    }
    let count = budget.admit_tensor(x.dtype(), &shape)?;
    dispatch!(all, x.dtype(), T => tensor_of(x.dtype(), &shape, copy_rows::<T>(x.as_slice()?, indices, size, length, count)?))
}

fn out_of_range(place: &[usize], index: i64, size: usize) -> Error {
    let place = if place.is_empty() { String::new() } else { format!("[{}]", place.iter().format(",")) };
    Error::invalid(format_args!("indices{place} = {index} is not in [0, {size})"))
}

fn copy_rows<T: Clone>(source: &[T], indices: &[i64], size: usize, length: usize, count: usize) -> Result<Vec<T>> {
    let mut result = with_capacity(count)?;
    for table in source.chunks(size * length) {
        if length == 1 {
            result.extend(indices.iter().map(|&index| table[index as usize].clone()));
        } else {
            indices.iter().for_each(|&index| result.extend_from_slice(&table[index as usize * length..][..length]));
        }
    }
    Ok(result)
}
