//! Tests of the evaluator. Literal answers at the edges are those of TensorFlow 2.21 on x86.

mod elementwise;
mod functions;
mod layout;
mod limits;
mod lists;
mod sums;

use tfuse_eval::{cast, run_op};
use tfuse_ir::{Op, Window};
use tfuse_tensor::{Budget, DType, Dim, Element, Result, Tensor};

fn budget() -> Budget<'static> {
    Budget::with_memory(1 << 26)
}

fn try_run(op: Op, inputs: &[&Tensor]) -> Result<Tensor> {
    Ok(run_op(&op, inputs.iter().copied().cloned().collect(), &[], &budget())?.remove(0))
}

#[track_caller]
fn run(op: Op, inputs: &[&Tensor]) -> Tensor {
    try_run(op, inputs).unwrap()
}

fn vector<T: Element>(elements: &[T]) -> Tensor {
    Tensor::vector(elements.to_vec())
}

fn typed<T: Element>(dtype: DType, elements: &[T]) -> Tensor {
    cast(&vector(elements), dtype).unwrap()
}

/// Each element is its own position.
fn counting(shape: &[usize]) -> Tensor {
    Tensor::new(shape, (0..shape.iter().product::<usize>() as i64).collect()).unwrap()
}

fn dims(shape: &[usize]) -> Vec<Dim> {
    shape.iter().map(|&size| size.into()).collect()
}

fn window(size: usize, stride: usize, before: i64, output: usize) -> Window {
    Window { size, stride, dilation: 1, before: before.into(), output: output.into() }
}

fn random_shape(rng: &mut fastrand::Rng) -> Vec<usize> {
    (0..rng.usize(..5)).map(|_| if rng.u8(..16) == 0 { 0 } else { rng.usize(1..4) }).collect()
}

/// A shape that broadcasts to the given one.
fn narrowed(rng: &mut fastrand::Rng, shape: &[usize]) -> Vec<usize> {
    let skipped = if rng.bool() { 0 } else { rng.usize(..=shape.len()) };
    shape[skipped..].iter().map(|&size| if rng.u8(..3) == 0 { 1 } else { size }).collect()
}

/// The element of an `int64` tensor at an index, as broadcasting finds it.
fn at(x: &Tensor, index: &[usize]) -> i64 {
    let axes = x.shape().iter().zip(&index[index.len() - x.rank()..]);
    x.as_slice().unwrap()[axes.fold(0, |position, (size, i)| position * size + i % size)]
}

fn tabulate(shape: &[usize], element: impl Fn(&[usize]) -> i64) -> Tensor {
    let positions = 0..shape.iter().product();
    Tensor::new(shape, positions.map(|position| element(&tfuse_eval::layout::unravel(position, shape))).collect())
        .unwrap()
}
