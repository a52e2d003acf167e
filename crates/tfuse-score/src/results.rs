//! Outputs as columns.

use crate::column::NUMBERS;
use anyhow::{Context, Result, ensure};
use arrow_array::{Array, ArrayRef, BinaryArray, BooleanArray, ListArray, StringArray, make_array};
use arrow_buffer::{Buffer, OffsetBuffer};
use arrow_schema::Field;
use std::sync::Arc;
use tfuse::{Bytes, DType};
use tfuse_tensor::Tensor;

/// Arrow's offsets have 32 bits.
const MAX_SIZE: usize = i32::MAX as usize;

/// A tensor's first axis as a column, and its others as lists. Strings are text if `is_text`, and else bytes.
pub fn plain_array(tensor: &Tensor, is_text: bool) -> Result<ArrayRef> {
    let shape = tensor.shape();
    let largest: usize = shape.iter().take_while(|&&size| size > 0).product();
    ensure!(largest <= MAX_SIZE && tensor.byte_size() <= MAX_SIZE, "a call's values take over 2 GiB");
    let mut array = elements(tensor, is_text)?;
    for axis in (1..shape.len()).rev() {
        let offsets = OffsetBuffer::from_repeated_length(shape[axis], shape[..axis].iter().product());
        let item = Field::new_list_field(array.data_type().clone(), true);
        array = Arc::new(ListArray::try_new(item.into(), offsets, array, None)?);
    }
    Ok(array)
}

fn elements(tensor: &Tensor, is_text: bool) -> Result<ArrayRef> {
    Ok(match tensor.dtype() {
        DType::Bool => Arc::new(BooleanArray::from(tensor.as_slice::<bool>()?.to_vec())),
        // Spark, and many readers of Parquet, have no narrower floats.
        DType::F16 | DType::BF16 => elements(&tfuse_eval::cast(tensor, DType::F32)?, is_text)?,
        DType::String => {
            let strings = tensor.as_slice::<Bytes>()?;
            ensure!(strings.iter().map(Bytes::len).sum::<usize>() <= MAX_SIZE, "a call's strings take over 2 GiB");
            let bytes = BinaryArray::from_iter_values(strings);
            if is_text { Arc::new(StringArray::try_from_binary(bytes)?) } else { Arc::new(bytes) }
        }
        dtype => {
            let found = NUMBERS.iter().find(|(own, _)| *own == dtype);
            let data_type = &found.with_context(|| format!("a table cannot hold {dtype}"))?.1;
            let data = arrow_array::new_empty_array(data_type).to_data().into_builder();
            make_array(data.len(tensor.len()).buffers(vec![Buffer::from(tensor.bytes()?)]).build()?)
        }
    })
}
