//! Tensors to and from serialized `TensorProto`s. Their host ops are here, since they need TensorFlow's formats.

use crate::ops::prelude::*;
use serde::{Deserialize, Serialize};
use tfuse_format::proto::{Message, TensorProto};
use tfuse_format::{dtype_from_proto, tensor_from_proto, tensor_to_proto};
use tfuse_ir::HostOp;
use tfuse_tensor::{Budget, Bytes, Error};

#[tf_op("ParseTensor")]
fn parse_tensor(cx: &Import, serialized: Value) -> Result<Value> {
    let dtype = cx.output_dtype(0)?;
    cx.host(ParseTensor { dtype }, &[serialized], Type::unranked(dtype))
}

#[tf_op("SerializeTensor")]
fn serialize_tensor(cx: &Import, x: Value) -> Result<Value> {
    cx.host(SerializeTensor, &[x], Type::scalar(DType::String))
}

#[derive(Debug, Serialize, Deserialize)]
struct ParseTensor {
    dtype: DType,
}

#[typetag::serde]
impl HostOp for ParseTensor {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let [serialized] = &inputs[..] else { bail!("expected one input") };
        ensure!(serialized.rank() == 0, "expected a scalar, not a tensor of shape {:?}", serialized.shape());
        let proto = TensorProto::decode(serialized.item::<Bytes>()?.clone()).map_err(Error::invalid)?;
        let dtype = dtype_from_proto(proto.dtype)?;
        ensure!(dtype == self.dtype, "the serialized tensor is {dtype}, not {}", self.dtype);
        let sizes = proto.tensor_shape.iter().flat_map(|shape| &shape.dim).map(|dim| dim.size.max(0) as usize);
        budget.admit_tensor(dtype, &sizes.collect::<Vec<_>>())?;
        Ok(vec![tensor_from_proto(&proto)?])
    }
}

#[derive(Debug, Serialize, Deserialize)]
struct SerializeTensor;

#[typetag::serde]
impl HostOp for SerializeTensor {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let [x] = &inputs[..] else { bail!("expected one input") };
        budget.admit(x.byte_size())?;
        Ok(vec![Tensor::scalar(Bytes::from(tensor_to_proto(x)?.encode_to_vec()))])
    }
}
