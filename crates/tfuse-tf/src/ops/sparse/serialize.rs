//! Sparse tensors as three variants, or as three serialized `TensorProto`s.

use super::sparse_input;
use crate::ops::array::operands::with_rank;
use crate::ops::prelude::*;
use crate::ops::results::{size_in, sparse_types};
use serde::{Deserialize, Serialize};
use tfuse_format::proto::{Message, TensorProto};
use tfuse_format::{dtype_from_proto, tensor_from_proto, tensor_to_proto};
use tfuse_host::sparse::{PackSparse, UnpackSparse, pack, unpack};
use tfuse_ir::HostOp;
use tfuse_tensor::{Budget, Bytes, Error};

#[tf_op("SerializeSparse", "SerializeManySparse")]
fn serialize(cx: &Import) -> Result<Value> {
    let (sparse, by_row) = (sparse_input(cx, 0)?, cx.op_name().contains("Many"));
    let shape = by_row.then(|| size_in(cx, sparse[2], 0)).into_iter().chain([3.into()]);
    let variants = cx.host(PackSparse { by_row }, &sparse, Type::new(DType::Variant, shape))?;
    match cx.output_dtype(0)? {
        DType::String => cx.host(EncodeTensors, &[variants], cx.ty(variants).with_dtype(DType::String)),
        _ => Ok(variants),
    }
}

#[tf_op("DeserializeSparse")]
fn deserialize(cx: &Import, packed: Value) -> Result<Vec<Value>> {
    let variants = match cx.dtype(packed) {
        DType::String => cx.host(DecodeTensors, &[packed], cx.ty(packed).with_dtype(DType::Variant))?,
        _ => packed,
    };
    let dtype = cx.output_dtype(1)?;
    cx.host_multi(UnpackSparse { dtype }, &[variants], sparse_types(dtype, &cx.fresh_dim(), &cx.fresh_dim()))
}

#[tf_op("DeserializeManySparse")]
fn deserialize_batch(cx: &Import, packed: Value) -> Result<Vec<Value>> {
    deserialize(cx, with_rank(cx, packed, 2)?)
}

/// `(variants) -> strings`.
#[derive(Debug, Serialize, Deserialize)]
struct EncodeTensors;

#[typetag::serde]
impl HostOp for EncodeTensors {
    fn run(&self, inputs: Vec<Tensor>, _: &Budget) -> Result<Vec<Tensor>> {
        let [variants] = &inputs[..] else { bail!("expected one input") };
        let strings = variants.as_slice()?.iter().map(|variant| encode(unpack(variant)?));
        Ok(vec![Tensor::new(variants.shape(), strings.collect::<Result<_>>()?)?])
    }
}

/// Here TensorFlow packs strings too into the content: all their lengths, and then all their bytes.
fn encode(tensor: &Tensor) -> Result<Bytes> {
    let mut proto = tensor_to_proto(tensor)?;
    let (strings, mut lengths) = (std::mem::take(&mut proto.string_val), Vec::new());
    strings.iter().for_each(|string| prost::encoding::encode_varint(string.len() as u64, &mut lengths));
    if !strings.is_empty() {
        proto.tensor_content = [lengths, strings.concat()].concat().into();
    }
    Ok(proto.encode_to_vec().into())
}

/// `(strings) -> variants`.
#[derive(Debug, Serialize, Deserialize)]
struct DecodeTensors;

#[typetag::serde]
impl HostOp for DecodeTensors {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let [strings] = &inputs[..] else { bail!("expected one input") };
        // A few bytes can stand for a huge tensor, so the budget is asked about each and about their total.
        let mut total = 0;
        let decode = |string: &Bytes| {
            let proto = TensorProto::decode(string.clone()).map_err(Error::invalid)?;
            let sizes = proto.tensor_shape.iter().flat_map(|shape| &shape.dim).map(|dim| dim.size.max(0) as usize);
            budget.admit_tensor(dtype_from_proto(proto.dtype)?, &sizes.collect::<Vec<_>>())?;
            let tensor = tensor_from_proto(&proto)?;
            total += tensor.byte_size();
            budget.admit(total).map(|()| pack(tensor))
        };
        Ok(vec![Tensor::new(strings.shape(), strings.as_slice()?.iter().map(decode).collect::<Result<_>>()?)?])
    }
}
