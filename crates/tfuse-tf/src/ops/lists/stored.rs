//! Lists that a graph holds as constants.

use itertools::Itertools;
use prost::encoding::decode_varint;
use std::sync::Arc;
use tfuse_eval::lists::{ElementShape, List};
use tfuse_format::proto::{DataType, Message, TensorProto, TensorShapeProto, VariantTensorDataProto};
use tfuse_format::{dtype_from_proto, shape_from_proto, tensor_from_proto};
use tfuse_tensor::{Budget, Bytes, Error, Object, Result, Tensor, bail, element_count, ensure, unsupported};

/// Lists in lists are read by recursion.
const MAX_DEPTH: usize = 16;

/// As [`tensor_from_proto`], which leaves variants out.
pub fn constant_from_proto(proto: &TensorProto) -> Result<Tensor> {
    read_tensor(proto, 0)
}

fn read_tensor(proto: &TensorProto, depth: usize) -> Result<Tensor> {
    if proto.dtype != DataType::DtVariant as i32 {
        return tensor_from_proto(proto);
    }
    ensure!(depth < MAX_DEPTH, "constant lists are nested more than {MAX_DEPTH} deep");
    let sizes = shape_from_proto(&proto.tensor_shape.clone().unwrap_or_default())?;
    let Some(shape) = sizes.and_then(|sizes| sizes.into_iter().collect::<Option<Vec<_>>>()) else {
        bail!("a constant's shape must be fully known");
    };
    let variants = if proto.tensor_content.is_empty() {
        proto.variant_val.clone()
    } else {
        // Packed, the messages lie as strings do.
        let strings = tensor_from_proto(&TensorProto { dtype: DataType::DtString as i32, ..proto.clone() })?;
        let decode = |message: &Bytes| VariantTensorDataProto::decode(message.clone()).map_err(Error::invalid);
        strings.as_slice()?.iter().map(decode).try_collect()?
    };
    ensure!(variants.len() == element_count(&shape)?, "{} lists do not fill the shape {shape:?}", variants.len());
    Tensor::new(&shape, variants.iter().map(|variant| read_list(variant, depth)).try_collect()?)
}

/// The metadata holds the number of unset elements, their indices, the dtype, the largest length, and the shape.
fn read_list(variant: &VariantTensorDataProto, depth: usize) -> Result<Object> {
    if variant.type_name != "tensorflow::TensorList" {
        unsupported!("constants of the variant type '{}' are not supported", variant.type_name);
    }
    let corrupt = |_| Error::invalid("a constant list is corrupt");
    let mut metadata = &variant.metadata[..];
    let mut next = || decode_varint(&mut metadata).map_err(corrupt);
    let unset: Vec<u64> = (0..next()?).map(|_| next()).try_collect()?;
    let (dtype, max_len) = (dtype_from_proto(next()? as i32)?, next()? as i32);
    let shape = shape_from_proto(&TensorShapeProto::decode(metadata).map_err(corrupt)?)?;

    let (mut list, budget) = (List::new(dtype, ElementShape::new(shape)), Budget::with_memory(usize::MAX));
    let length = unset.len() + variant.tensors.len();
    ensure!(unset.iter().chain([&(length as u64)]).is_sorted_by(|a, b| a < b), "a constant list is corrupt");
    list.max_len = usize::try_from(max_len).ok();
    list.resize(length, &budget)?;
    let indices = (0..length as u64).filter(|index| unset.binary_search(index).is_err());
    for (index, item) in indices.zip(&variant.tensors) {
        list.set(index as i64, read_tensor(item, depth + 1)?, &budget)?;
    }
    Ok(Arc::new(list).into_object())
}
