//! The loop behind every scatter.

use serde::{Deserialize, Serialize};
use std::ops::Div;
use tfuse_eval::{Number, Real};
use tfuse_tensor::{Bytes, DType, Element, Result, Tensor, dispatch, ensure};

/// How an update meets the element that is there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Combine {
    Update,
    /// Also joins strings, and is "or" on booleans.
    Add,
    Sub,
    Mul,
    /// Integers round towards zero.
    Div,
    /// Where either is NaN, the element stays.
    Min,
    Max,
    /// Where either is NaN, the update wins.
    MinOrUpdate,
    MaxOrUpdate,
}

/// In place of a row, drops the update.
pub const SKIP: usize = usize::MAX;

/// Sees both tensors as rows of `width` elements, and combines row `i` of `updates` into row `rows[i]` of `target`,
/// in order. A scalar stands for all updates. The caller has checked the rows.
pub fn combine_rows(target: &mut Tensor, rows: &[usize], width: usize, updates: &Tensor, how: Combine) -> Result<()> {
    let dtype = target.dtype();
    ensure!(updates.dtype() == dtype, "cannot write {} updates into a {dtype} tensor", updates.dtype());
    if rows.is_empty() || width == 0 {
        return Ok(());
    }
    let job = Job { target, rows, width, updates };
    match how {
        Combine::Update => dispatch!(all, dtype, T => job.apply(T::clone_from)),
        Combine::Add if dtype == DType::Bool => job.apply(|a: &mut bool, b| *a |= b),
        Combine::Add if dtype == DType::String => job.apply(|a: &mut Bytes, b| *a = [&a[..], b].concat().into()),
        Combine::Add => dispatch!(numbers, dtype, T => job.compute(T::plus)),
        Combine::Sub => dispatch!(numbers, dtype, T => job.compute(T::minus)),
        Combine::Mul => dispatch!(numbers, dtype, T => job.compute(T::times)),
        Combine::Div if dtype.is_integer() => dispatch!(integers, dtype, T => {
            ensure!(!updates.as_slice::<T>()?.contains(&0), "integer division by zero");
            job.compute(T::wrapping_div)
        }),
        Combine::Div => dispatch!([F16, BF16, F32, F64, C64, C128], dtype, T => job.compute(<T as Div>::div)),
        Combine::Min => dispatch!(reals, dtype, T => job.compute(lower::<T>)),
        Combine::Max => dispatch!(reals, dtype, T => job.compute(higher::<T>)),
        Combine::MinOrUpdate => dispatch!(reals, dtype, T => job.compute(|element: T, update| lower(update, element))),
        Combine::MaxOrUpdate => dispatch!(reals, dtype, T => job.compute(|element: T, update| higher(update, element))),
    }
}

fn lower<T: Real>(usual: T, other: T) -> T {
    if other < usual { other } else { usual }
}

fn higher<T: Real>(usual: T, other: T) -> T {
    if other > usual { other } else { usual }
}

struct Job<'a> {
    target: &'a mut Tensor,
    rows: &'a [usize],
    width: usize,
    updates: &'a Tensor,
}

impl Job<'_> {
    fn compute<T: Number>(self, function: impl Fn(T, T) -> T) -> Result<()> {
        self.apply(|element: &mut T, update| *element = function(*element, *update))
    }

    fn apply<T: Element>(self, change: impl Fn(&mut T, &T)) -> Result<()> {
        let (target, updates) = (self.target.as_slice_mut::<T>()?, self.updates.as_slice::<T>()?);
        let is_scalar = self.updates.rank() == 0;
        for (source, &row) in self.rows.iter().enumerate().filter(|&(_, &row)| row != SKIP) {
            let row = &mut target[row * self.width..][..self.width];
            if is_scalar {
                row.iter_mut().for_each(|element| change(element, &updates[0]));
            } else {
                row.iter_mut().zip(&updates[source * self.width..]).for_each(|(element, new)| change(element, new));
            }
        }
        Ok(())
    }
}
