//! Making a tensor of unknown rank fit to steer control flow.

use crate::arguments;
use serde::{Deserialize, Serialize};
use tfuse_ir::HostOp;
use tfuse_tensor::{Budget, Bytes, DType, Result, Tensor, bail, dispatch};

/// `(x) -> bool`. A scalar is true unless it is zero or an empty string, and any other tensor unless it is empty.
#[derive(Debug, Serialize, Deserialize)]
pub struct ToBool;

#[tfuse_ir::tagged]
impl HostOp for ToBool {
    fn run(&self, inputs: Vec<Tensor>, _: &Budget) -> Result<Vec<Tensor>> {
        let [x] = arguments(inputs)?;
        let verdict = match x.dtype() {
            _ if x.rank() > 0 => !x.is_empty(),
            DType::String => !x.item::<Bytes>()?.is_empty(),
            dtype if dtype.is_plain() => dispatch!(plain, dtype, T => *x.item::<T>()? != T::default()),
            dtype => bail!("a {dtype} tensor is neither true nor false"),
        };
        Ok(vec![Tensor::scalar(verdict)])
    }
}
