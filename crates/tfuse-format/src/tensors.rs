//! Tensors, to and from their messages.

use crate::proto::TensorProto;
use crate::types::{dtype_from_proto, dtype_to_proto, full_shape_from_proto, shape_to_proto};
use bytes::Bytes;
use prost::encoding::decode_varint;
use tfuse_tensor::{Complex32, Complex64, DType, Element, Error, Result, Tensor};
use tfuse_tensor::{bail, bf16, element_count, ensure, f16, unsupported};

/// A few bytes of a file can ask for any number of repeats. No constant that is written out in full is larger.
const MAX_CONSTANT_BYTES: usize = if cfg!(fuzzing) { 16 << 20 } else { 2 << 30 };

/// The last listed value repeats to fill the shape; with none listed, the tensor is zeros.
pub fn tensor_from_proto(proto: &TensorProto) -> Result<Tensor> {
    let shape = full_shape_from_proto(proto.tensor_shape.as_ref())?;
    tensor_from_values(dtype_from_proto(proto.dtype)?, &shape, proto)
}

/// Reads only the values of the message.
pub(crate) fn tensor_from_values(dtype: DType, shape: &[usize], proto: &TensorProto) -> Result<Tensor> {
    let count = element_count(shape)?;
    if count == 0 {
        return Tensor::zeros(dtype, shape);
    }
    if !proto.tensor_content.is_empty() && dtype.is_plain() {
        return Tensor::from_shared(dtype, shape, proto.tensor_content.clone());
    }
    let ints = proto.int_val.iter();
    let halves = proto.half_val.iter().map(|&bits| bits as u16);
    match dtype {
        DType::Bool => filled(shape, proto.bool_val.iter().copied()),
        DType::I8 => filled(shape, ints.map(|&x| x as i8)),
        DType::I16 => filled(shape, ints.map(|&x| x as i16)),
        DType::I32 => filled(shape, ints.copied()),
        DType::I64 => filled(shape, proto.int64_val.iter().copied()),
        DType::U8 => filled(shape, ints.map(|&x| x as u8)),
        DType::U16 => filled(shape, ints.map(|&x| x as u16)),
        DType::U32 => filled(shape, proto.uint32_val.iter().copied()),
        DType::U64 => filled(shape, proto.uint64_val.iter().copied()),
        DType::F16 => filled(shape, halves.map(f16::from_bits)),
        DType::BF16 => filled(shape, halves.map(bf16::from_bits)),
        DType::F32 => filled(shape, proto.float_val.iter().copied()),
        DType::F64 => filled(shape, proto.double_val.iter().copied()),
        DType::C64 => filled(shape, proto.scomplex_val.as_chunks().0.iter().map(|&[re, im]| Complex32::new(re, im))),
        DType::C128 => filled(shape, proto.dcomplex_val.as_chunks().0.iter().map(|&[re, im]| Complex64::new(re, im))),
        DType::String if proto.tensor_content.is_empty() => filled(shape, proto.string_val.iter().cloned()),
        DType::String => {
            let mut content = proto.tensor_content.clone();
            let lengths = take_string_lengths(&mut content, count)?;
            split_strings(shape, &lengths, content)
        }
        _ => unsupported!("{dtype} constants are not supported"),
    }
}

fn filled<T: Element>(shape: &[usize], listed: impl DoubleEndedIterator<Item = T> + Clone) -> Result<Tensor> {
    let (bytes, dtype) = (element_count(shape)?.saturating_mul(size_of::<T>()), T::DTYPE);
    ensure!(bytes <= MAX_CONSTANT_BYTES, "a {dtype} constant of shape {shape:?} is over the limit of 2 GiB");
    let mut tensor = Tensor::full(shape, listed.clone().next_back().unwrap_or_default())?;
    tensor.as_slice_mut()?.iter_mut().zip(listed).for_each(|(element, value)| *element = value);
    Ok(tensor)
}

/// Packed strings start with all their lengths.
pub(crate) fn take_string_lengths(content: &mut Bytes, count: usize) -> Result<Vec<u64>> {
    let lengths = (0..count).map(|_| decode_varint(content));
    lengths.collect::<Result<_, _>>().map_err(|_| Error::invalid("the lengths of the strings are corrupt"))
}

pub(crate) fn split_strings(shape: &[usize], lengths: &[u64], mut content: Bytes) -> Result<Tensor> {
    let total = lengths.iter().fold(0u64, |total, &length| total.saturating_add(length));
    ensure!(total == content.len() as u64, "the strings take {total} bytes, not {}", content.len());
    Tensor::new(shape, lengths.iter().map(|&length| content.split_to(length as usize)).collect())
}

/// Fails for resources and variants, which have no stored form.
pub fn tensor_to_proto(tensor: &Tensor) -> Result<TensorProto> {
    match tensor.dtype() {
        DType::String => tensor_to_listed_proto(tensor),
        _ => Ok(TensorProto { tensor_content: Bytes::copy_from_slice(tensor.bytes()?), ..without_values(tensor) }),
    }
}

/// As [`tensor_to_proto`], but lists the values in the field for their dtype.
pub fn tensor_to_listed_proto(tensor: &Tensor) -> Result<TensorProto> {
    let mut proto = without_values(tensor);
    match tensor.dtype() {
        DType::Bool => proto.bool_val = tensor.as_slice()?.to_vec(),
        DType::I8 | DType::I16 | DType::I32 | DType::U8 | DType::U16 => {
            proto.int_val = tensor.to_integers()?.into_iter().map(|x| x as i32).collect();
        }
        DType::I64 => proto.int64_val = tensor.as_slice()?.to_vec(),
        DType::U32 => proto.uint32_val = tensor.as_slice()?.to_vec(),
        DType::U64 => proto.uint64_val = tensor.as_slice()?.to_vec(),
        DType::F16 | DType::BF16 => {
            proto.half_val =
                tensor.bytes()?.as_chunks().0.iter().map(|&bits| u16::from_le_bytes(bits).into()).collect();
        }
        DType::F32 => proto.float_val = tensor.as_slice()?.to_vec(),
        DType::F64 => proto.double_val = tensor.as_slice()?.to_vec(),
        DType::C64 => proto.scomplex_val = tensor.as_slice::<Complex32>()?.iter().flat_map(|z| [z.re, z.im]).collect(),
        DType::C128 => proto.dcomplex_val = tensor.as_slice::<Complex64>()?.iter().flat_map(|z| [z.re, z.im]).collect(),
        DType::String => proto.string_val = tensor.as_slice()?.to_vec(),
        dtype => bail!("{dtype} tensors are not plain bytes"),
    }
    Ok(proto)
}

fn without_values(tensor: &Tensor) -> TensorProto {
    TensorProto {
        dtype: dtype_to_proto(tensor.dtype()),
        tensor_shape: Some(shape_to_proto(tensor.shape().iter().map(|&size| size as i64))),
        ..TensorProto::default()
    }
}
