use crate::{assert_fails, every_dtype, fixture};
use std::collections::BTreeMap;
use tfuse_format::proto::attr_value::Value;
use tfuse_format::proto::{DataType, TensorProto, TensorShapeProto, tensor_shape_proto::Dim};
use tfuse_format::{ModelFile, dtype_from_proto, dtype_to_proto, shape_from_proto, tensor_from_proto, tensor_to_proto};
use tfuse_tensor::{Bytes, DType, ErrorKind, Result, Tensor, dispatch};

fn shape(sizes: &[i64]) -> TensorShapeProto {
    TensorShapeProto { dim: sizes.iter().map(|&size| Dim { size, ..Dim::default() }).collect(), unknown_rank: false }
}

fn proto(dtype: DType, sizes: &[i64]) -> TensorProto {
    TensorProto { dtype: dtype_to_proto(dtype), tensor_shape: Some(shape(sizes)), ..TensorProto::default() }
}

fn constants(file: &str) -> BTreeMap<String, Tensor> {
    let graph = ModelFile::open(fixture(file)).unwrap().meta_graphs.remove(0).graph_def.unwrap();
    let constants = graph.node.into_iter().map(|node| match &node.attr["value"].value {
        Some(Value::Tensor(tensor)) => (node.name, tensor_from_proto(tensor).unwrap()),
        other => panic!("{other:?} is not a tensor"),
    });
    constants.collect()
}

fn last_repeated(tensor: &Tensor, count: usize) -> Result<Tensor> {
    dispatch!(values, tensor.dtype(), T => Tensor::full(&[count], T::clone(tensor.as_slice::<T>()?.last().unwrap())))
}

#[test]
fn constants_of_every_dtype_are_read_from_both_formats() {
    for constants in [constants("constants.pb"), constants("constants.pbtxt")] {
        for tensor in every_dtype() {
            assert_eq!(constants[tensor.dtype().name()], tensor);
            assert_eq!(constants[&format!("{}_listed", tensor.dtype())], last_repeated(&tensor, 3).unwrap());
        }
        assert!(constants["nan"].item::<f32>().unwrap().is_nan());
        for (name, number) in [("low", f32::NEG_INFINITY), ("zero", -0.0), ("tiny", 1e-40)] {
            assert_eq!(constants[name], Tensor::scalar(number));
        }
    }
}

#[test]
fn tensors_and_dtypes_round_trip() {
    for tensor in every_dtype() {
        assert_eq!(tensor_from_proto(&tensor_to_proto(&tensor).unwrap()).unwrap(), tensor);
    }
    for &dtype in DType::ALL {
        assert_eq!(dtype_from_proto(dtype_to_proto(dtype)).unwrap(), dtype);
    }
}

#[test]
fn the_last_listed_value_repeats_and_none_means_zeros() {
    let read = |int_val| tensor_from_proto(&TensorProto { int_val, ..proto(DType::I32, &[3]) }).unwrap();
    assert_eq!(read(vec![]), Tensor::vector(vec![0, 0, 0]));
    assert_eq!(read(vec![1, 2]), Tensor::vector(vec![1, 2, 2]));
    assert_eq!(read(vec![1, 2, 3, 4]), Tensor::vector(vec![1, 2, 3]));
}

#[test]
fn strings_may_be_packed() {
    let packed = |content| TensorProto { tensor_content: Bytes::from_static(content), ..proto(DType::String, &[2]) };
    let expected = Tensor::vector(vec![Bytes::from("a"), Bytes::from("bc")]);
    assert_eq!(tensor_from_proto(&packed(b"\x01\x02abc")).unwrap(), expected);
    assert_fails(tensor_from_proto(&packed(b"\x01\x09abc")), &["take 10 bytes, not 3"]);
}

#[test]
fn impossible_sizes_are_refused() {
    assert_fails(tensor_from_proto(&proto(DType::F32, &[1 << 30])), &["2 GiB"]);
    assert_fails(tensor_from_proto(&proto(DType::F32, &[1 << 40, 1 << 40])), &["too many elements"]);
    assert_fails(tensor_from_proto(&proto(DType::F32, &[-1])), &["-1 is not a valid size"]);
    for dtype in [DType::F32, DType::String] {
        let short = TensorProto { tensor_content: Bytes::from_static(&[0; 4]), ..proto(dtype, &[1 << 40]) };
        assert_eq!(tensor_from_proto(&short).unwrap_err().kind(), ErrorKind::Invalid);
    }
}

#[test]
fn references_and_quantized_dtypes_give_their_storage() {
    assert_eq!(dtype_from_proto(DataType::DtFloatRef.into()).unwrap(), DType::F32);
    assert_eq!(dtype_from_proto(DataType::DtQuint8Ref.into()).unwrap(), DType::U8);
    assert_fails(dtype_from_proto(DataType::DtInt4.into()), &["DT_INT4"]);
    assert!([0, 100, 201, -1, i32::MIN].into_iter().all(|number| dtype_from_proto(number).is_err()));
}

#[test]
fn shapes_may_be_partly_known() {
    assert_eq!(shape_from_proto(&shape(&[-1, 0, 3])).unwrap(), Some(vec![None, Some(0), Some(3)]));
    assert_eq!(shape_from_proto(&TensorShapeProto { unknown_rank: true, ..shape(&[]) }).unwrap(), None);
    assert_fails(shape_from_proto(&shape(&[-2])), &["-2"]);
}
