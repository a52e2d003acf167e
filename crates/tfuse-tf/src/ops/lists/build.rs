//! Adding list ops, with results that are typed as well as can be.
//!
//! An `element_shape` is a value, as [`element_shape`] makes one.

use super::facts;
use crate::ops::array::with_rank;
use crate::ops::control::require;
use crate::ops::prelude::*;
use itertools::{Itertools, chain, izip};
use tfuse_eval::lists::{
    AddLists, ConcatItems, ElementShape, EmptyList, GatherItems, GetItem, ListFromTensor, ListLength, PopBack,
    PushBack, Reserve, ScatterItems, SetItem, SplitToList, Stack, ZerosLikeList,
};
use tfuse_ir::{Builder, Contents};
use tfuse_tensor::Dim;

pub fn element_shape(builder: &Builder, shape: &DeclaredShape) -> Result<Value> {
    builder.literal(ElementShape::new(shape.clone()).to_tensor(DType::I64)?)
}

pub(super) fn list_of(contents: Contents) -> Type {
    Type { contents, ..Type::scalar(DType::Variant) }
}

/// The shape of `x` from one of its axes on.
pub(super) fn shape_from(builder: &Builder, x: Value, axis: usize) -> Contents {
    Contents::like(builder.ty(x).shape.as_ref().and_then(|shape| shape.get(axis..)))
}

/// A list that also holds tensors like the given ones.
fn extended(builder: &Builder, list: Value, added: &Contents) -> Type {
    list_of(builder.ty(list).contents.join(added))
}

fn unfilled(builder: &Builder, element_shape: Value) -> Type {
    // Where sizes are open, the elements to come will tell more.
    match facts::declared(builder, element_shape) {
        Contents::Shaped(shape) if shape.iter().all(Option::is_some) => list_of(Contents::Shaped(shape)),
        _ => list_of(Contents::Nothing),
    }
}

fn read_shape(builder: &Builder, list: Value, element_shape: Value) -> Contents {
    facts::both(builder.ty(list).contents, facts::declared(builder, element_shape))
}

fn tensor_type(builder: &Builder, dtype: DType, leading: &[Option<Dim>], inner: Option<&[Option<Dim>]>) -> Type {
    let dim = |dim: &Option<Dim>| dim.clone().unwrap_or_else(|| builder.fresh_dim());
    inner.map_or(Type::unranked(dtype), |inner| Type::new(dtype, chain(leading, inner).map(dim)))
}

/// Elements of a list, under the given leading axes.
fn read_type(builder: &Builder, dtype: DType, leading: &[Option<Dim>], list: Value, element_shape: Value) -> Type {
    tensor_type(builder, dtype, leading, read_shape(builder, list, element_shape).shape().map(|shape| &shape[..]))
}

/// Requires tensors of a shape to fit an element shape, as far as that is known now.
fn require_fit(builder: &Builder, shape: &[Dim], element_shape: Value) -> Result<()> {
    let Contents::Shaped(declared) = facts::declared(builder, element_shape) else { return Ok(()) };
    ensure!(declared.len() == shape.len(), "an element of shape {shape:?} does not have rank {}", declared.len());
    let required = izip!(declared.iter(), shape).map(|(size, own)| size.as_ref().unwrap_or(own).clone()).collect_vec();
    let message = "an element of shape [] does not fit the shape []";
    izip!(shape, &required).try_for_each(|(own, size)| builder.require_equal(own, size, message, &[shape, &required]))
}

/// The tensor whose rows a list holds, where core ops can read that instead.
fn source(builder: &Builder, dtype: DType, list: Value) -> Option<Value> {
    facts::source(builder, list).filter(|&x| builder.dtype(x) == dtype)
}

pub fn reserve(builder: &Builder, dtype: DType, element_shape: Value, length: Value) -> Result<Value> {
    builder.host(Reserve { dtype }, &[element_shape, length], unfilled(builder, element_shape))
}

/// `max_length` may be -1.
pub fn empty(builder: &Builder, dtype: DType, element_shape: Value, max_length: Value) -> Result<Value> {
    builder.host(EmptyList { dtype }, &[element_shape, max_length], unfilled(builder, element_shape))
}

pub fn from_tensor(builder: &Builder, x: Value, element_shape: Value) -> Result<Value> {
    if let Some(shape) = builder.ty(x).shape {
        ensure!(!shape.is_empty(), "expected at least a vector, not a scalar");
        require_fit(builder, &shape[1..], element_shape)?;
    }
    let contents = facts::both(shape_from(builder, x, 1), facts::declared(builder, element_shape));
    builder.host(ListFromTensor, &[x, element_shape], list_of(contents))
}

pub fn split(builder: &Builder, x: Value, element_shape: Value, lengths: Value) -> Result<Value> {
    let runs = match shape_from(builder, x, 1) {
        Contents::Shaped(inner) => Contents::Shaped(chain([None], inner.iter().cloned()).collect()),
        unknown => unknown,
    };
    let contents = facts::both(runs, facts::declared(builder, element_shape));
    builder.host(SplitToList, &[x, element_shape, lengths], list_of(contents))
}

/// With `grows`, an index past the end makes the list longer.
pub fn set_item(builder: &Builder, list: Value, index: Value, item: Value, grows: bool) -> Result<Value> {
    builder.host(SetItem { grows }, &[list, index, item], extended(builder, list, &shape_from(builder, item, 0)))
}

pub fn push_back(builder: &Builder, list: Value, item: Value) -> Result<Value> {
    builder.host(PushBack, &[list, item], extended(builder, list, &shape_from(builder, item, 0)))
}

/// The shorter list, and the element.
pub fn pop_back(builder: &Builder, dtype: DType, list: Value, element_shape: Value) -> Result<Vec<Value>> {
    let outputs = vec![list_of(builder.ty(list).contents), read_type(builder, dtype, &[], list, element_shape)];
    builder.host_multi(PopBack { dtype }, &[list, element_shape], outputs)
}

/// Sets the elements at the indices to the rows of `x`. The list grows as needed.
pub fn scatter(builder: &Builder, list: Value, x: Value, indices: Value) -> Result<Value> {
    builder.host(ScatterItems, &[list, x, indices], extended(builder, list, &shape_from(builder, x, 1)))
}

pub fn get_item(builder: &Builder, dtype: DType, list: Value, index: Value, element_shape: Value) -> Result<Value> {
    if let Some(x) = source(builder, dtype, list) {
        return builder.gather(x, with_rank(builder, index, 0)?, 0);
    }
    builder.host(GetItem { dtype }, &[list, index, element_shape], read_type(builder, dtype, &[], list, element_shape))
}

/// `length` is the one that the list must have.
pub fn stack(
    builder: &Builder,
    dtype: DType,
    list: Value,
    element_shape: Value,
    length: Option<usize>,
) -> Result<Value> {
    let is_known = builder.function().known_dims(element_shape).is_some();
    if let Some(x) = source(builder, dtype, list).filter(|_| is_known) {
        require_fit(builder, &builder.shape(x)?[1..], element_shape)?;
        return length.map_or(Ok(x), |length| builder.with_dim(x, 0, length));
    }
    let count = length.map(Dim::from).or_else(|| facts::length(builder, list));
    let ty = read_type(builder, dtype, &[count], list, element_shape);
    builder.host(Stack { dtype, length }, &[list, element_shape], ty)
}

pub fn gather(builder: &Builder, dtype: DType, list: Value, indices: Value, element_shape: Value) -> Result<Value> {
    let count = builder.ty(indices).shape.map(|shape| shape.iter().product());
    let ty = read_type(builder, dtype, &[count], list, element_shape);
    builder.host(GatherItems { dtype }, &[list, indices, element_shape], ty)
}

/// The elements joined along their first axis, and their lengths. `lengths` may give those of elements never set.
pub fn concat(
    builder: &Builder,
    dtype: DType,
    list: Value,
    element_shape: Value,
    lengths: Option<Value>,
) -> Result<Vec<Value>> {
    let lengths = lengths.map_or_else(|| builder.dims_vector(DType::I64, &[]), Ok)?;
    let shape = read_shape(builder, list, element_shape);
    let joined = tensor_type(builder, dtype, &[None], shape.shape().and_then(|shape| shape.get(1..)));
    let outputs = vec![joined, tensor_type(builder, DType::I64, &[facts::length(builder, list)], Some(&[]))];
    builder.host_multi(ConcatItems { dtype }, &[list, element_shape, lengths], outputs)
}

/// An int32 scalar.
pub fn length(builder: &Builder, list: Value) -> Result<Value> {
    match facts::length(builder, list).filter(|length| length.is_at_least(0)) {
        Some(length) => builder.dim_scalar(DType::I32, length),
        None => builder.host(ListLength, &[list], Type::scalar(DType::I32)),
    }
}

pub fn zeros_like(builder: &Builder, lists: Value) -> Result<Value> {
    builder.host(ZerosLikeList, &[lists], builder.ty(lists))
}

pub fn add(builder: &Builder, a: Value, b: Value) -> Result<Value> {
    builder.host(AddLists, &[a, b], union(builder, a, b))
}

/// Lists in the shape of `a`, with elements like those of either.
pub(super) fn union(builder: &Builder, a: Value, b: Value) -> Type {
    let ty = builder.ty(a);
    Type { contents: ty.contents.join(&builder.ty(b).contents), ..ty }
}

/// Tensors of any rank that are read row by row, side by side.
pub struct Rows {
    lists: Vec<(DType, Value)>,
    /// An int32 scalar.
    pub count: Value,
}

impl Rows {
    pub fn new(builder: &Builder, tensors: &[Value]) -> Result<Self> {
        let any_shape = element_shape(builder, &None)?;
        let list = |&x: &Value| Ok((builder.dtype(x), from_tensor(builder, x, any_shape)?));
        let lists = tensors.iter().map(list).collect::<Result<Vec<_>>>()?;
        let counts: Vec<_> = lists.iter().map(|&(_, list)| length(builder, list)).try_collect()?;
        let Some(&count) = counts.first() else { bail!("expected at least one tensor") };
        for &other in counts.iter().filter(|&&other| other != count) {
            require(builder, builder.equal(count, other)?, "the tensors have different numbers of rows")?;
        }
        Ok(Self { lists, count })
    }

    pub fn at(&self, builder: &Builder, index: Value) -> Result<Vec<Value>> {
        let any_shape = element_shape(builder, &None)?;
        self.lists.iter().map(|&(dtype, list)| get_item(builder, dtype, list, index, any_shape)).collect()
    }
}
