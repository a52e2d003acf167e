//! Made-up inputs, for timing.

use crate::{Error, ErrorKind, Result, Tensor, TensorInfo};

/// The size of open dimensions other than the first, such as a sequence's length.
const OPEN_SIZE: usize = 32;

const MAX_ELEMENTS: usize = 1 << 28;

/// Floats are random in [0, 1), and the same each time. The rest are zero or empty, which is valid as any index.
pub fn generate(input: &TensorInfo, batch_size: usize) -> Result<Tensor> {
    let (name, dtype) = (input.name(), input.dtype());
    let refusal = |why: &str| Error::new(ErrorKind::InvalidInput, format!("cannot generate input '{name}': {why}"));
    let declared = input.shape().ok_or_else(|| refusal("its rank is unknown"))?;
    let size = |(axis, size): (usize, &Option<usize>)| size.unwrap_or(if axis == 0 { batch_size } else { OPEN_SIZE });
    let shape: Vec<usize> = declared.iter().enumerate().map(size).collect();
    let count = shape.iter().try_fold(1usize, |count, &size| count.checked_mul(size));
    let count = count
        .filter(|&count| count <= MAX_ELEMENTS)
        .ok_or_else(|| refusal(&format!("the shape {shape:?} has more than {MAX_ELEMENTS} elements")))?;

    let tensor = if dtype.is_float() || dtype.is_complex() {
        let mut random = fastrand::Rng::with_seed(0);
        let floats = tfuse_tensor::Tensor::new(&shape, (0..count).map(|_| random.f32()).collect());
        floats.and_then(|floats| tfuse_eval::cast(&floats, dtype))
    } else {
        tfuse_tensor::Tensor::zeros(dtype, &shape)
    };
    tensor.map(Tensor).map_err(Error::in_input)
}
