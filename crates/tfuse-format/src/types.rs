//! Dtypes and shapes, to and from their messages.

use crate::proto::{DataType, TensorShapeProto, tensor_shape_proto};
use tfuse_tensor::{DType, Error, MAX_RANK, Result, Shape, element_count, ensure, unsupported};

/// A reference dtype's number is its base's plus this.
pub const REF_OFFSET: i32 = 100;

/// The first row for a `DType` is the one that it is written as.
const DTYPES: &[(DataType, DType)] = &[
    (DataType::DtFloat, DType::F32),
    (DataType::DtInt32, DType::I32),
    (DataType::DtInt64, DType::I64),
    (DataType::DtResource, DType::Resource),
    (DataType::DtString, DType::String),
    (DataType::DtBool, DType::Bool),
    (DataType::DtVariant, DType::Variant),
    (DataType::DtDouble, DType::F64),
    (DataType::DtHalf, DType::F16),
    (DataType::DtBfloat16, DType::BF16),
    (DataType::DtInt8, DType::I8),
    (DataType::DtInt16, DType::I16),
    (DataType::DtUint8, DType::U8),
    (DataType::DtUint16, DType::U16),
    (DataType::DtUint32, DType::U32),
    (DataType::DtUint64, DType::U64),
    (DataType::DtComplex64, DType::C64),
    (DataType::DtComplex128, DType::C128),
    (DataType::DtQint8, DType::I8),
    (DataType::DtQint16, DType::I16),
    (DataType::DtQint32, DType::I32),
    (DataType::DtQuint8, DType::U8),
    (DataType::DtQuint16, DType::U16),
];

/// A reference dtype gives its base, and a quantized dtype the integer that stores it.
pub fn dtype_from_proto(number: i32) -> Result<DType> {
    let base = if number > REF_OFFSET { number - REF_OFFSET } else { number };
    if let Some(&(_, dtype)) = DTYPES.iter().find(|&&(theirs, _)| theirs as i32 == base) {
        return Ok(dtype);
    }
    ensure!(number != DataType::DtInvalid as i32, "the dtype is not set");
    match DataType::try_from(number) {
        Ok(known) => unsupported!("the dtype {} is not supported", known.as_str_name()),
        Err(_) => unsupported!("{number} is not a known dtype"),
    }
}

/// The number of a [`DataType`], as messages hold it.
pub fn dtype_to_proto(dtype: DType) -> i32 {
    DTYPES.iter().find(|&&(_, ours)| ours == dtype).map_or(DataType::DtInvalid, |&(theirs, _)| theirs).into()
}

/// `None` stands for an unknown rank, and for an unknown size.
pub fn shape_from_proto(shape: &TensorShapeProto) -> Result<Option<Vec<Option<usize>>>> {
    if shape.unknown_rank {
        return Ok(None);
    }
    ensure!(shape.dim.len() <= MAX_RANK, "a shape has at most {MAX_RANK} dimensions, not {}", shape.dim.len());
    let sizes = shape.dim.iter().map(|dim| (dim.size != -1).then(|| size_from_proto(dim.size)).transpose());
    sizes.collect::<Result<_>>().map(Some)
}

/// The shape of a stored tensor, in which every size is known.
pub fn full_shape_from_proto(shape: Option<&TensorShapeProto>) -> Result<Shape> {
    let dims = shape.iter().flat_map(|shape| &shape.dim);
    let sizes = dims.map(|dim| size_from_proto(dim.size)).collect::<Result<Shape>>()?;
    element_count(&sizes)?;
    Ok(sizes)
}

pub fn shape_to_proto(sizes: impl IntoIterator<Item = i64>) -> TensorShapeProto {
    let dim = sizes.into_iter().map(|size| tensor_shape_proto::Dim { size, name: String::new() }).collect();
    TensorShapeProto { dim, unknown_rank: false }
}

pub(crate) fn size_from_proto(size: i64) -> Result<usize> {
    usize::try_from(size).map_err(|_| Error::invalid(format_args!("{size} is not a valid size")))
}
