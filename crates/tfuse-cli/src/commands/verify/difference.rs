//! How far an output is from the one that was recorded.

use anyhow::{Result, bail, ensure};
use itertools::izip;
use serde::Serialize;
use tfuse_tensor::{Bytes, DType, Tensor};

/// The element that is farthest off.
#[derive(Clone, Serialize)]
pub struct Difference {
    /// As a share of the recorded value's size plus the root mean square of its tensor. `None` where no size applies.
    pub relative: Option<f64>,
    pub index: Vec<usize>,
    pub recorded: String,
    pub computed: String,
}

impl Difference {
    pub fn size(&self) -> f64 {
        self.relative.unwrap_or(f64::INFINITY)
    }

    /// `None` if they are equal. Fails if they cannot be compared.
    pub fn between(recorded: &Tensor, computed: &Tensor) -> Result<Option<Self>> {
        let describe = |tensor: &Tensor| format!("{}{:?}", tensor.dtype(), tensor.shape());
        ensure!(describe(recorded) == describe(computed), "it is {}, not {}", describe(computed), describe(recorded));
        let dtype = recorded.dtype();
        let (position, relative, values) = if dtype.is_float() || dtype.is_complex() {
            let (wanted, got) = (reals(recorded)?, reals(computed)?);
            let Some((position, relative)) = farthest(&wanted, &got) else { return Ok(None) };
            let text = |it: f64| {
                if dtype == DType::F64 || dtype == DType::C128 { it.to_string() } else { (it as f32).to_string() }
            };
            (
                position * recorded.len() / wanted.len(),
                Some(relative).filter(|it| it.is_finite()),
                [wanted[position], got[position]].map(text),
            )
        } else {
            let (wanted, got) = (spelled(recorded)?, spelled(computed)?);
            let Some((position, pair)) = izip!(wanted, got).enumerate().find(|(_, (a, b))| a != b) else {
                return Ok(None);
            };
            (position, None, pair.into())
        };
        let mut index = recorded.shape().to_vec();
        index.iter_mut().rfold(position, |rest, size| rest / std::mem::replace(size, rest % *size));
        let [recorded, computed] = values;
        Ok(Some(Self { relative, index, recorded, computed }))
    }
}

/// What rounding alone explains.
pub fn usual_tolerance(dtype: DType) -> f64 {
    match dtype {
        DType::F16 => 1e-2,
        DType::BF16 => 5e-2,
        DType::F64 | DType::C128 => 1e-9,
        _ => 1e-4,
    }
}

/// A complex number gives both its parts.
fn reals(tensor: &Tensor) -> Result<Vec<f64>> {
    let part = tfuse_json::element::part_of(tensor.dtype());
    Ok(Tensor::from_bytes(part, &[tensor.bytes()?.len() / part.size()], tensor.bytes()?)?.to_floats()?)
}

fn spelled(tensor: &Tensor) -> Result<Box<dyn Iterator<Item = String> + '_>> {
    Ok(match tensor.dtype() {
        DType::String => Box::new(tensor.as_slice::<Bytes>()?.iter().map(|it| format!("\"{}\"", it.escape_ascii()))),
        DType::Bool => Box::new(tensor.as_slice::<bool>()?.iter().map(bool::to_string)),
        DType::U64 => Box::new(tensor.as_slice::<u64>()?.iter().map(u64::to_string)),
        dtype if dtype.is_integer() => Box::new(tensor.to_integers()?.into_iter().map(|it| it.to_string())),
        dtype => bail!("{dtype} tensors cannot be compared"),
    })
}

fn farthest(wanted: &[f64], got: &[f64]) -> Option<(usize, f64)> {
    let finite = || wanted.iter().filter(|it| it.is_finite());
    let largest = finite().fold(f64::MIN_POSITIVE, |largest, it| it.abs().max(largest));
    let mean_square = finite().map(|it| (it / largest).powi(2)).sum::<f64>() / finite().count().max(1) as f64;
    let relative = |(a, b): (&f64, &f64)| match (a - b).abs() / (a.abs() + largest * mean_square.sqrt()) {
        _ if a == b || a.is_nan() && b.is_nan() => 0.0,
        ratio if ratio.is_nan() => f64::INFINITY,
        ratio => ratio,
    };
    izip!(wanted, got).map(relative).enumerate().filter(|(_, it)| *it > 0.0).max_by(|a, b| a.1.total_cmp(&b.1))
}
