//! Where the compiler cannot prove rows independent, some rows of every call run again alone, and must agree.

use anyhow::Result;
use itertools::izip;
use tfuse::{Bytes, DType};
use tfuse_tensor::Tensor;

/// How many rows to try in a job's first call, and after one that differs.
pub const MANY: usize = 16;
/// Beside the last row, whose place is the least like that of a row alone.
pub const FEW: usize = 1;

/// Finds an output in which a row depends on its company. `alone` gives the outputs of a call with only one row.
pub fn find_dependence(
    outputs: &[Tensor],
    rows: usize,
    mut tries: usize,
    alone: impl Fn(usize) -> Result<Option<Vec<Tensor>>>,
) -> Result<Option<usize>> {
    let mut order: Vec<usize> = (0..rows).rev().collect();
    fastrand::Rng::with_seed(0).shuffle(&mut order[1..]);
    let mut has_flipped = false;
    for (tried, row) in order.into_iter().enumerate() {
        if tried > tries {
            break;
        }
        let Some(own) = alone(row)? else { continue };
        let mut flips = false;
        for (position, joint, own) in izip!(0.., outputs, &own) {
            if !agrees(joint, row, own)? {
                // Rounding can flip a near tie between classes, but hardly in two rows.
                if has_flipped || rows <= MANY || joint.dtype().is_float() || joint.shape()[1..] != own.shape()[1..] {
                    return Ok(Some(position));
                }
                (flips, tries) = (true, tried + MANY);
            }
        }
        has_flipped |= flips;
    }
    Ok(None)
}

/// Whether a row of `joint` is the first of `own`, up to rounding.
fn agrees(joint: &Tensor, row: usize, own: &Tensor) -> Result<bool> {
    let shape = &joint.shape()[1..];
    if *shape != own.shape()[1..] {
        return Ok(false);
    }
    let (together, own) = (joint.part(row * shape.iter().product::<usize>(), shape)?, own.part(0, shape)?);
    let tolerance = match joint.dtype() {
        DType::String => return Ok(together.as_slice::<Bytes>()? == own.as_slice::<Bytes>()?),
        _ if together.bytes()? == own.bytes()? => return Ok(true),
        DType::F16 | DType::BF16 => 2e-2,
        DType::F32 | DType::F64 => 1e-4,
        _ => return Ok(false),
    };
    // A value near zero is rounded as its larger terms are. The median is deaf to a mask's -1e9.
    let mut sizes: Vec<f64> = joint.to_floats()?.iter().map(|x| x.abs()).filter(|x| x.is_normal()).collect();
    let middle = sizes.len() / 2;
    let usual = if sizes.is_empty() { 0.0 } else { *sizes.select_nth_unstable_by(middle, f64::total_cmp).1 };
    let is_close = |(&a, &b): (&f64, &f64)| {
        a == b || a.is_nan() && b.is_nan() || (a - b).abs() <= tolerance * (a.abs().min(b.abs()) + usual)
    };
    Ok(together.to_floats()?.iter().zip(&own.to_floats()?).all(is_close))
}
