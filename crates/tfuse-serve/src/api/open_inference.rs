//! What KServe V2's two transports have in common.

use super::Target;
use crate::Server;
use crate::access::Caller;
use crate::models::Choice;
use crate::proto::inference::model_metadata_response::TensorMetadata;
use crate::proto::inference::{ModelMetadataResponse, ServerMetadataResponse};
use crate::refusal::{Code, Refusal, Result, refuse, require};
use crate::run::{Inputs, Runner};
use bytes::{Buf, BufMut};
use itertools::Itertools;
use tfuse::internal::wrap;
use tfuse::{Bytes, DType, Tensor, TensorInfo};
use tfuse_tensor::element_count;

/// The last three are not in the protocol.
const DATATYPES: [(&str, DType); 16] = [
    ("FP32", DType::F32),
    ("FP64", DType::F64),
    ("FP16", DType::F16),
    ("BOOL", DType::Bool),
    ("BYTES", DType::String),
    ("INT8", DType::I8),
    ("INT16", DType::I16),
    ("INT32", DType::I32),
    ("INT64", DType::I64),
    ("UINT8", DType::U8),
    ("UINT16", DType::U16),
    ("UINT32", DType::U32),
    ("UINT64", DType::U64),
    ("BF16", DType::BF16),
    ("COMPLEX64", DType::C64),
    ("COMPLEX128", DType::C128),
];

pub fn datatype(dtype: DType) -> &'static str {
    DATATYPES.iter().find(|(_, ours)| *ours == dtype).map_or("", |(name, _)| name)
}

/// An empty version is the latest, and one that is not a number is a label.
pub fn target<'a>(model: &'a str, version: &'a str) -> Target<'a> {
    let choice = if version.is_empty() {
        Choice::Latest
    } else {
        version.parse().map_or(Choice::Label(version), Choice::Number)
    };
    Target { model, choice }
}

pub fn server_metadata() -> ServerMetadataResponse {
    let extensions = vec!["binary_tensor_data".into()];
    ServerMetadataResponse { name: "tfuse".into(), version: env!("CARGO_PKG_VERSION").into(), extensions }
}

pub async fn model_metadata(server: &Server, caller: &Caller, target: Target<'_>) -> Result<ModelMetadataResponse> {
    let version = server.version(caller, target, None).await?;
    let runner = version.runner("", Code::InvalidArgument)?;
    let describe = |tensor: &TensorInfo| TensorMetadata {
        name: tensor.name().to_owned(),
        datatype: datatype(tensor.dtype()).to_owned(),
        shape: tensor.shape().unwrap_or(&[None]).iter().map(|size| size.map_or(-1, |size| size as i64)).collect(),
    };
    let live = server.models.get(target.model).map(|model| model.live()).unwrap_or_default();
    Ok(ModelMetadataResponse {
        name: target.model.to_owned(),
        versions: live.iter().map(|version| version.number.to_string()).collect(),
        platform: "tensorflow_savedmodel".into(),
        inputs: runner.inputs().iter().map(describe).collect(),
        outputs: runner.outputs().iter().map(describe).collect(),
    })
}

/// Puts an input in its place. `decode` gets its dtype and shape, and gives its elements in any shape.
pub fn set_input(
    runner: &Runner,
    inputs: &mut Inputs,
    (name, given, shape): (&str, &str, &[i64]),
    decode: impl FnOnce(DType, &[usize]) -> Result<Tensor>,
) -> Result<()> {
    let position = runner.input_position(name)?;
    let dtype = runner.inputs()[position].dtype();
    let read = || {
        require!(inputs[position].is_none(), "it is given twice");
        require!(given == datatype(dtype), "expected the datatype {}, not '{given}'", datatype(dtype));
        let Ok(shape) = shape.iter().map(|&size| usize::try_from(size)).collect::<Result<Vec<_>, _>>() else {
            refuse!(InvalidArgument, "the shape {shape:?} has a negative size")
        };
        let count = element_count(&shape)?;
        let tensor = tfuse::internal::unwrap(decode(dtype, &shape)?);
        require!(tensor.len() == count, "the shape {shape:?} has {count} elements, not {}", tensor.len());
        Ok(wrap(tensor.reshaped(&shape)?))
    };
    inputs[position] = Some(read().map_err(|error: Refusal| error.at(format_args!("input '{name}'")))?);
    Ok(())
}

/// Numbers are little-endian, and each string follows its length in four bytes.
pub fn from_raw(dtype: DType, shape: &[usize], mut raw: Bytes) -> Result<Tensor> {
    if dtype != DType::String {
        return Ok(wrap(tfuse_tensor::Tensor::from_shared(dtype, shape, raw)?));
    }
    let (mut strings, count) = (Vec::new(), element_count(shape)?);
    while !raw.is_empty() {
        require!(strings.len() < count, "bytes are left over after {count} strings");
        let Some(length) =
            raw.try_get_u32_le().ok().map(|length| length as usize).filter(|&length| length <= raw.len())
        else {
            refuse!(InvalidArgument, "string {} is cut short", strings.len())
        };
        strings.push(raw.split_to(length));
    }
    Ok(Tensor::new(&[strings.len()], strings)?)
}

pub fn to_raw(tensor: &Tensor) -> Result<Bytes> {
    if tensor.dtype() != DType::String {
        return Ok(Bytes::copy_from_slice(tensor.as_bytes()?));
    }
    let mut raw = Vec::new();
    for string in tensor.as_slice::<Bytes>()? {
        raw.put_u32_le(string.len() as u32);
        raw.put_slice(string);
    }
    Ok(raw.into())
}

/// A runner's outputs by name, in the order in which they were asked for. No names ask for all.
pub fn in_order<'a>(runner: &'a Runner, outputs: &'a [Tensor], names: &[String]) -> Vec<(&'a str, &'a Tensor)> {
    let named = runner.outputs().iter().map(TensorInfo::name).zip(outputs);
    named.sorted_by_key(|(own, _)| names.iter().position(|name| name == own)).collect()
}
