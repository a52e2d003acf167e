//! Made-up inputs, for timing.

use anyhow::{Context, Result};
use tfuse::{DType, Tensor, TensorInfo};
use tfuse_json::element::{Elements, Number};

/// The size of open dimensions other than the first, such as a sequence's length.
const OPEN_SIZE: usize = 32;

const MAX_ELEMENTS: usize = 1 << 28;

/// Floats are random in [0, 1), and the same each time. The rest are zero or empty, which is valid as any index.
pub fn generate(input: &TensorInfo, batch_size: usize) -> Result<Tensor> {
    let (name, dtype) = (input.name(), input.dtype());
    let refusal = |why: &str| format!("cannot generate input '{name}': {why}; give it with --input {name}=VALUE");
    let declared = input.shape().with_context(|| refusal("its rank is unknown"))?;
    let size = |(axis, size): (usize, &Option<usize>)| size.unwrap_or(if axis == 0 { batch_size } else { OPEN_SIZE });
    let shape: Vec<usize> = declared.iter().enumerate().map(size).collect();
    let count = shape.iter().try_fold(1usize, |count, &size| count.checked_mul(size));
    let count = count
        .filter(|&count| count <= MAX_ELEMENTS)
        .with_context(|| refusal(&format!("the shape {shape:?} has more than {MAX_ELEMENTS} elements")))?;

    let mut random = fastrand::Rng::with_seed(0);
    let mut elements = Elements::new(dtype);
    for _ in 0..count {
        match dtype {
            DType::String => elements.push_string(Vec::new())?,
            _ if dtype.is_float() || dtype.is_complex() => elements.push(Number::Real(random.f32().into()))?,
            _ => elements.push(Number::Integer(0))?,
        }
    }
    elements.into_tensor(&shape)
}
