//! Scales, offsets and new ranges. One rounding more or less here would move elements to other codes.

use super::Codes;
use itertools::{Itertools, izip};
use serde::{Deserialize, Serialize};
use tfuse_eval::cast;
use tfuse_ir::HostOp;
use tfuse_tensor::{Budget, DType, Result, Tensor, bail, ensure};

/// Each takes the ends of a range first. The comments name any other arguments, and the results.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Formula {
    /// `-> (min, max, step, 1 / step, codes below zero)`, moved so that zero has a code.
    Nudge(Codes),
    /// `-> (min, max)`, which hold zero and are at least this fraction of their size apart.
    Widen(f32),
    /// `-> (scale)`, from floats to codes.
    Scale(Codes),
    /// `-> (min, max, scale)`, the widest that keep zero at code 0.
    Symmetric(Codes),
    /// `-> (scale, offset)`, where a code is `round(x * scale) - offset`.
    Encoding(Codes),
    /// `-> (step, base)`, where a float is `code * step + base`.
    Decoding(Codes),
    /// `-> (code)` of a float, which may lie outside the codes.
    CodeOf(Codes, f32),
    /// `(lowest code, highest code) -> (min, max)`, the part of the range that is in use.
    Used(Codes),
    /// `(new min, new max) -> (factor, offset)`, where a uint8 code is `((int32 * factor >> 32) + offset) >> 16`.
    Narrowing,
    /// `(new min, new max, uint8 code, is exact) -> (int32 code)`. An inexact one lies on the line through the first two.
    Widening,
}

impl Formula {
    pub fn result_count(self) -> usize {
        match self {
            Self::Nudge(_) => 5,
            Self::Symmetric(_) => 3,
            Self::Widen(_) | Self::Encoding(_) | Self::Decoding(_) | Self::Used(_) | Self::Narrowing => 2,
            Self::Scale(_) | Self::CodeOf(..) | Self::Widening => 1,
        }
    }

    fn apply(self, arguments: &[f64]) -> Result<Vec<f64>> {
        let [min, max, rest @ ..] = arguments else { bail!("expected a range") };
        let range @ [min, max] = [*min as f32, *max as f32];
        let floats = |results: &[f32]| results.iter().map(|&result| result.into()).collect();
        Ok(match (self, rest) {
            (Self::Nudge(codes), []) => floats(&nudge(codes, range)),
            (Self::Widen(fraction), []) => {
                ensure!(min <= max || min.is_nan() || max.is_nan(), "the range from {min} to {max} is reversed");
                let (start, least) = (min.min(0.0), min.abs().max(max.abs()).max(1.0) * fraction);
                floats(&[start, max.max(start + least).max(0.0)])
            }
            (Self::Scale(codes), []) => floats(&[scale(codes, range)]),
            (Self::Symmetric(codes), []) => {
                let [lowest, highest] = [codes.lowest as f32, codes.highest as f32];
                let limit = |code: f32, end: f32| if code * end > 0.0 { code / end } else { f32::MAX };
                let scale = limit(lowest, min).min(limit(highest, max));
                floats(&[lowest / scale, highest / scale, scale])
            }
            (Self::Encoding(codes), []) => {
                let scale = if min == max { 0.0 } else { scale(codes, range) };
                floats(&[scale, (min * scale).round() - codes.lowest as f32])
            }
            (Self::Decoding(codes), []) => {
                let step = (f64::from(max - min) / codes.steps()) as f32;
                let start = if min == max { min } else { (min / step).round() * step };
                floats(&[step, start - codes.lowest as f32 * step])
            }
            (Self::CodeOf(codes, x), []) => vec![codes.encode(x, range)],
            (Self::Used(codes), &[low, high]) => {
                floats(&[codes.decode(low, range).min(0.0), codes.decode(high, range)])
            }
            (Self::Narrowing, &[new_min, new_max]) => narrowing(range, [new_min as f32, new_max as f32])?,
            (Self::Widening, &[new_min, new_max, code, is_exact]) => {
                ensure!(min < max, "the range from {min} to {max} is empty");
                let exact =
                    |code| Codes::INT32.encode(Codes::UINT8.decode(code, range), [new_min as f32, new_max as f32]);
                let widened = if is_exact != 0.0 { exact(code) } else { exact(0.0) + code * (exact(1.0) - exact(0.0)) };
                vec![Codes::INT32.clamp(widened)]
            }
            _ => bail!("{self:?} does not take {} inputs", arguments.len()),
        })
    }
}

fn scale(codes: Codes, [min, max]: [f32; 2]) -> f32 {
    (codes.steps() / f64::from(max - min)) as f32
}

fn nudge(codes: Codes, [min, max]: [f32; 2]) -> [f32; 5] {
    let [lowest, highest] = [codes.lowest as f32, codes.highest as f32];
    let (step, scale) = ((max - min) / (highest - lowest), (highest - lowest) / (max - min));
    let zero = (lowest - min / step).max(lowest).min(highest).round();
    let start = (lowest - zero) * step;
    [start, (highest - zero) * step, step, scale, (-start * scale + 0.5).floor()]
}

fn narrowing([min, max]: [f32; 2], [new_min, new_max]: [f32; 2]) -> Result<Vec<f64>> {
    /// One code, in fixed point.
    const UNIT: f64 = 65536.0;
    ensure!(
        new_min <= 0.0 && new_min <= new_max,
        "the range from {new_min} to {new_max} is reversed or starts above 0"
    );
    let (width, steps) = (f64::from(new_max - new_min), Codes::UINT8.steps());
    if width == 0.0 {
        return Ok(vec![0.0, UNIT / 2.0]);
    }
    let middle = f64::from((min + max) / 2.0 * (steps / width) as f32) * UNIT;
    let start = UNIT * (f64::from(new_min) * steps) / width;
    Ok(vec![(steps * UNIT * f64::from(max - min) / width).trunc(), middle.trunc() - start.round() + UNIT / 2.0])
}

/// `(arguments..) -> results..`, element by element. Arguments have the results' shape, or are scalars.
#[derive(Debug, Serialize, Deserialize)]
pub struct RangeMath {
    pub formula: Formula,
    pub dtype: DType,
}

#[tfuse_ir::tagged]
impl HostOp for RangeMath {
    fn run(&self, inputs: Vec<Tensor>, _: &Budget) -> Result<Vec<Tensor>> {
        let shapes = || inputs.iter().map(Tensor::shape).filter(|shape| !shape.is_empty());
        ensure!(shapes().all_equal(), "the shapes {:?} differ", shapes().format(" and "));
        let shape = shapes().next().unwrap_or_default();
        let columns: Vec<_> = inputs.iter().map(Tensor::to_floats).try_collect()?;
        let mut results = vec![Vec::new(); self.formula.result_count()];
        for index in 0..shape.iter().product() {
            let arguments = columns.iter().map(|column| column[index % column.len()]).collect_vec();
            izip!(&mut results, self.formula.apply(&arguments)?).for_each(|(result, value)| result.push(value));
        }
        results.into_iter().map(|result| cast(&Tensor::new(shape, result)?, self.dtype)).collect()
    }
}
