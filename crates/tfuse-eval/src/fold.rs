//! Constant folding.

use crate::run_op;
use tfuse_ir::{Effect, Op, Type};
use tfuse_tensor::{Budget, Bytes, DType, Tensor};

/// A result of up to this many elements is folded even if it outgrows its inputs.
const SMALL_ELEMENTS: usize = 4096;

/// More multiply-adds than this are left to generated code.
const MAX_WORK: usize = 100_000_000;

/// For an op whose results' size is not known beforehand.
const BLIND_MEMORY: usize = 256 << 20;

/// A [`tfuse_ir::Folder`]. It declines where the op fails, takes long, or would make the model bigger.
pub fn fold(op: &Op, inputs: Vec<Tensor>, ty: Option<&Type>) -> Option<Vec<Tensor>> {
    if matches!(op, Op::Late(_)) || matches!(op, Op::Host(host) if host.effect() != Effect::Pure) {
        return None;
    }
    // Products and gathers may yet take int8 weights as they are.
    if *op == Op::Cast(DType::F32) && inputs.iter().all(|x| x.dtype() == DType::I8 && x.rank() > 1) {
        return None;
    }
    let input_bytes: usize = inputs.iter().map(Tensor::byte_size).sum();
    // A cast may widen, but it keeps the number of elements.
    let grows =
        |count: usize, bytes: usize| count > SMALL_ELEMENTS && bytes > input_bytes && !matches!(op, Op::Cast(_));
    let count = ty.and_then(Type::static_len);
    if work(op, &inputs, count)? > MAX_WORK {
        return None;
    }
    if let Some((ty, count)) = ty.zip(count) {
        let size = if ty.dtype.is_plain() { ty.dtype.size() } else { size_of::<Bytes>() };
        if grows(count, count.saturating_mul(size)) {
            return None;
        }
        return run_op(op, inputs, &[], &Budget::with_memory(usize::MAX)).ok();
    }
    let results = run_op(op, inputs, &[], &Budget::with_memory(BLIND_MEMORY)).ok()?;
    (!grows(results.iter().map(Tensor::len).sum(), results.iter().map(Tensor::byte_size).sum())).then_some(results)
}

/// The steps that an op takes beyond reading and writing, given the number of elements in its result.
fn work(op: &Op, inputs: &[Tensor], count: Option<usize>) -> Option<usize> {
    let per_column = |filter: &Tensor| Some(filter.len() / filter.shape().last()?.max(&1));
    match (op, inputs) {
        (Op::MatMul, [a, _]) => count?.checked_mul(*a.shape().last()?),
        (Op::Conv(_), [_, filter]) => count?.checked_mul(per_column(filter)?),
        (Op::ConvTranspose(_), [x, filter]) => x.len().checked_mul(per_column(filter)?),
        (Op::Pool(_, windows), _) => windows.iter().try_fold(count?, |work, window| work.checked_mul(window.size)),
        _ => Some(0),
    }
}
