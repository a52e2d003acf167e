//! Reading a node's attributes.

use super::prelude::*;
use crate::attrs::{Attr, Kind};
use crate::boundary::{Unsized, Value};
use itertools::{Itertools, izip};
use tfuse_format::proto::attr_value::ListValue;
use tfuse_format::proto::{AttrValue, Message, TensorShapeProto};

/// `TF_AttrMetadata`.
#[repr(C)]
struct Metadata {
    is_list: bool,
    list_size: i64,
    kind: i32,
    /// The bytes of strings, or the dimensions of shapes.
    total_size: i64,
}

impl Value for Metadata {
    type Raw = Self;
    const FAILED: Self = Self { is_list: false, list_size: -1, kind: 0, total_size: -1 };

    fn into_raw(self) -> Self {
        self
    }
}

fn with_attr<T>(operation: &Operation, name: &str, look: impl FnOnce(&AttrValue) -> Result<T>) -> Result<T> {
    operation.with_node(|_, node| {
        let found = node.def.attr.get(name).ok_or_else(|| Error::invalid("it is not there")).and_then(look);
        found.map_err(|error| error.at(format_args!("attribute '{name}' of node '{}'", operation.name)))
    })
}

fn value(attr: &AttrValue) -> Result<&Attr> {
    attr.value.as_ref().ok_or_else(|| Error::invalid("it has no value"))
}

/// Evaluates an expression on an attribute's value, if that is of the given kind.
macro_rules! with_one {
    ($operation:ident, $name:ident, $kind:ident, $variant:ident($value:ident) => $look:expr) => {
        with_attr($operation, $name, |attr| match value(attr)? {
            Attr::$variant($value) => $look,
            other => Kind::$kind.check(false, other),
        })
    };
}

fn with_list(operation: &Operation, name: &str, kind: Kind, look: impl FnOnce(&ListValue) -> Result<()>) -> Result<()> {
    with_attr(operation, name, |attr| {
        kind.check(true, value(attr)?)?;
        if let Attr::List(list) = value(attr)? { look(list) } else { Ok(()) }
    })
}

fn rank(shape: &TensorShapeProto) -> i32 {
    if shape.unknown_rank { -1 } else { shape.dim.len() as i32 }
}

fn dims(shape: &TensorShapeProto) -> impl Iterator<Item = i64> {
    shape.dim.iter().map(|dim| dim.size)
}

#[c_function]
fn TF_OperationGetAttrMetadata(operation: &Operation, name: &str, status: StatusOut) -> Result<Metadata> {
    with_attr(operation, name, |attr| {
        let (value, declared) = (value(attr)?, operation.signature.attr.iter().find(|attr| attr.name == name));
        let (kind, length) = Kind::of(value);
        let total_size = match (value, kind) {
            (Attr::S(text), _) => text.len() as i64,
            (Attr::Shape(shape), _) => rank(shape).into(),
            (Attr::List(list), Some(Kind::String)) => list.s.iter().map(|text| text.len() as i64).sum(),
            (Attr::List(list), Some(Kind::Shape)) => list.shape.iter().map(|shape| i64::from(rank(shape).max(0))).sum(),
            _ => -1,
        };
        let kind = kind.or_else(|| Some(Kind::declared(declared?).ok()?.0)).unwrap_or(Kind::String);
        let list_size = length.map_or(-1, |length| length as i64);
        Ok(Metadata { is_list: length.is_some(), list_size, kind: kind as i32, total_size })
    })
}

#[c_function]
fn TF_OperationGetAttrString(
    operation: &Operation,
    name: &str,
    #[length(room)] mut out: Outs<u8>,
    room: usize,
    status: StatusOut,
) -> Result<()> {
    with_one!(operation, name, String, S(text) => Ok(_ = out.push(text.iter().copied())))
}

#[c_function]
fn TF_OperationGetAttrStringList(
    operation: &Operation,
    name: &str,
    #[length(room)] mut starts: Outs<*const u8>,
    #[length(room)] mut lengths: Outs<usize>,
    room: i32,
    #[length(bytes)] mut storage: Outs<u8>,
    bytes: usize,
    status: StatusOut,
) -> Result<()> {
    with_list(operation, name, Kind::String, |list| {
        for text in list.s.iter().take(starts.room()) {
            ensure!(text.len() <= storage.room(), "the storage is too small for the strings");
            starts.push([storage.push(text.iter().copied())]);
            lengths.push([text.len()]);
        }
        Ok(())
    })
}

/// The getters of one value and of a list, for a kind whose values C receives one to a place.
macro_rules! getters {
    ($($one:ident, $many:ident: $kind:ident, $variant:ident, $field:ident, $type:ty, $convert:expr;)+) => {$(
        #[c_function]
        fn $one(operation: &Operation, name: &str, out: Out<$type>, status: StatusOut) -> Result<()> {
            with_one!(operation, name, $kind, $variant(value) => $convert(value).map(|value| out.set(value)))
        }

        #[c_function]
        fn $many(
            operation: &Operation,
            name: &str,
            #[length(room)] mut out: Outs<$type>,
            room: i32,
            status: StatusOut,
        ) -> Result<()> {
            with_list(operation, name, Kind::$kind, |list| {
                let values: Vec<_> = list.$field.iter().take(out.room()).map($convert).try_collect()?;
                out.push(values);
                Ok(())
            })
        }
    )+};
}

fn copied<T: Copy>(value: &T) -> Result<T> {
    Ok(*value)
}

getters! {
    TF_OperationGetAttrInt, TF_OperationGetAttrIntList: Int, I, i, i64, copied;
    TF_OperationGetAttrFloat, TF_OperationGetAttrFloatList: Float, F, f, f32, copied;
    TF_OperationGetAttrBool, TF_OperationGetAttrBoolList: Bool, B, b, bool, copied;
    TF_OperationGetAttrType, TF_OperationGetAttrTypeList: Type, Type, r#type, i32, copied;
    TF_OperationGetAttrTensor, TF_OperationGetAttrTensorList: Tensor, Tensor, tensor, Box<Tensor>, boxed_tensor;
}

fn boxed_tensor(proto: &tfuse_format::proto::TensorProto) -> Result<Box<Tensor>> {
    Tensor::from_proto(proto).map(Box::new)
}

#[c_function]
fn TF_OperationGetAttrShape(
    operation: &Operation,
    name: &str,
    #[length(room)] out: Option<Outs<i64>>,
    room: i32,
    status: StatusOut,
) -> Result<()> {
    with_one!(operation, name, Shape, Shape(shape) => Ok(_ = out.map(|mut out| out.push(dims(shape)))))
}

#[c_function]
fn TF_OperationGetAttrShapeList(
    operation: &Operation,
    name: &str,
    #[length(room)] mut starts: Outs<*const i64>,
    #[length(room)] mut ranks: Outs<i32>,
    room: i32,
    #[length(sizes)] mut storage: Option<Outs<i64>>,
    sizes: i32,
    status: StatusOut,
) -> Result<()> {
    with_list(operation, name, Kind::Shape, |list| {
        for shape in list.shape.iter().take(starts.room()) {
            ensure!(
                shape.dim.len() <= storage.as_ref().map_or(0, Outs::room),
                "the storage is too small for the shapes"
            );
            starts.push([storage.as_mut().map_or(std::ptr::null(), |storage| storage.push(dims(shape)))]);
            ranks.push([rank(shape)]);
        }
        Ok(())
    })
}

#[c_function]
fn TF_OperationGetAttrTensorShapeProto(
    operation: &Operation,
    name: &str,
    out: &mut Buffer,
    status: StatusOut,
) -> Result<()> {
    with_one!(operation, name, Shape, Shape(shape) => out.write(shape))
}

#[c_function]
fn TF_OperationGetAttrTensorShapeProtoList(
    operation: &Operation,
    name: &str,
    #[length(room)] mut out: Outs<Box<Buffer>>,
    room: i32,
    status: StatusOut,
) -> Result<()> {
    with_list(operation, name, Kind::Shape, |list| {
        for (_, shape) in izip!(0..out.room(), &list.shape) {
            out.push([Buffer::copy_of(&shape.encode_to_vec())?]);
        }
        Ok(())
    })
}

#[c_function]
fn TF_OperationGetAttrValueProto(operation: &Operation, name: &str, out: &mut Buffer, status: StatusOut) -> Result<()> {
    with_attr(operation, name, |attr| out.write(attr))
}

#[c_function]
fn TF_OperationGetNumAttrs(operation: &Operation) -> Result<i32> {
    operation.with_node(|_, node| Ok(node.def.attr.len() as i32))
}

fn attr_name(operation: &Operation, position: i32) -> Result<String> {
    operation.with_node(|_, node| match node.def.attr.keys().nth(position as usize) {
        Some(name) => Ok(name.clone()),
        None => fail!(OutOfRange, "node '{}' has no attribute numbered {position}", operation.name),
    })
}

#[c_function]
fn TF_OperationGetAttrNameLength(operation: &Operation, position: i32) -> Result<i32> {
    Ok(attr_name(operation, position)?.len() as i32)
}

#[c_function]
fn TF_OperationGetAttrName(operation: &Operation, position: i32, out: Unsized<u8>, status: StatusOut) -> Result<()> {
    attr_name(operation, position).map(|name| out.fill(name.bytes()))
}
