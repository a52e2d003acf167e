//! Tensors and strings.

use super::delete;
use super::prelude::*;
use crate::boundary::{ALIGNMENT, Cloned, Memory, Region, TString, Unread};
use crate::tensor::shape_of;
use std::ptr::{from_ref, null};

delete! { TF_DeleteTensor: Box<Tensor> }

#[c_function]
fn TF_DataTypeSize(dtype: DataType) -> usize {
    dtype.size()
}

#[c_function]
fn TF_TensorDefaultAlignment() -> usize {
    ALIGNMENT
}

pub type Deallocator = Option<extern "C" fn(*mut u8, usize, Unread)>;

/// The deallocator runs even if this fails. As in TensorFlow, numbers that are not aligned are copied and released.
pub fn adopt(
    dtype: DataType,
    dims: Result<&[i64]>,
    data: Region,
    free: Deallocator,
    argument: Unread,
) -> Result<Tensor> {
    let mut memory =
        Memory::adopt(data, move |data, length| free.into_iter().for_each(|free| free(data, length, argument)));
    if dtype.size() > 0 && !memory.is_aligned() {
        memory = Memory::copy_of(memory.numbers(memory.size())?)?;
    }
    Tensor::new(dtype, dims?, memory)
}

#[c_function]
fn TF_NewTensor(
    dtype: DataType,
    #[length(rank)] dims: Result<&[i64]>,
    rank: i32,
    #[length(length)] data: Region,
    length: usize,
    deallocator: Deallocator,
    argument: Unread,
) -> Result<Box<Tensor>> {
    adopt(dtype, dims, data, deallocator, argument).map(Box::new)
}

#[c_function]
fn TF_AllocateTensor(dtype: DataType, #[length(rank)] dims: &[i64], rank: i32, length: usize) -> Result<Box<Tensor>> {
    Tensor::new(dtype, dims, Memory::zeroed(length)?).map(Box::new)
}

#[c_function]
fn TF_TensorMaybeMove(tensor: &Tensor) -> *const Tensor {
    if Arc::strong_count(&tensor.memory) == 1 && !tensor.memory.is_callers() { from_ref(tensor) } else { null() }
}

#[c_function]
fn TF_TensorType(tensor: &Tensor) -> DataType {
    tensor.dtype
}

/// A shape that outgrows the elements fails the calls that read them.
#[c_function]
fn TF_SetShape(tensor: &mut Tensor, #[length(rank)] dims: &[i64], rank: i32) -> Result<()> {
    shape_of(dims).map(|shape| tensor.shape = shape)
}

#[c_function]
fn TF_NumDims(tensor: &Tensor) -> i32 {
    tensor.shape.len() as i32
}

#[c_function]
fn TF_Dim(tensor: &Tensor, axis: i32) -> Option<i64> {
    tensor.shape.get(axis as usize).map(|&size| size as i64)
}

#[c_function]
fn TF_TensorByteSize(tensor: &Tensor) -> usize {
    tensor.memory.size()
}

#[c_function]
fn TF_TensorData(tensor: &Tensor) -> *const u8 {
    tensor.memory.data()
}

#[c_function]
fn TF_TensorElementCount(tensor: &Tensor) -> i64 {
    tensor.count() as i64
}

#[c_function]
fn TF_TensorBitcastFrom(
    from: Cloned<Tensor>,
    dtype: DataType,
    to: &mut Tensor,
    #[length(rank)] dims: &[i64],
    rank: i32,
    status: StatusOut,
) -> Result<()> {
    from.0.bitcast(dtype, dims).map(|cast| *to = cast)
}

#[c_function]
fn TF_TensorIsAligned(tensor: &Tensor) -> bool {
    tensor.memory.is_aligned()
}

#[c_function]
fn TF_TensorFromProto(from: &Buffer, to: &mut Tensor, status: StatusOut) -> Result<()> {
    Tensor::from_proto(&decode("TensorProto", from.bytes()?)?).map(|tensor| *to = tensor)
}

#[c_function]
fn TF_StringInit(string: Out<TString>) {
    string.set(TString::default());
}

#[c_function]
fn TF_StringCopy(string: &mut TString, #[length(length)] text: &[u8], length: usize) -> Result<()> {
    TString::copy_of(text).map(|copy| string.replace(copy))
}

#[c_function]
fn TF_StringAssignView(string: &mut TString, #[length(length)] text: Region, length: usize) {
    string.replace(TString::view_of(&text));
}

#[c_function]
fn TF_StringGetDataPointer(string: &TString) -> *const u8 {
    string.data()
}

#[c_function]
fn TF_StringGetType(string: &TString) -> i32 {
    string.kind() as i32
}

#[c_function]
fn TF_StringGetSize(string: &TString) -> usize {
    string.size()
}

#[c_function]
fn TF_StringGetCapacity(string: &TString) -> usize {
    string.capacity()
}

#[c_function]
fn TF_StringDealloc(string: &mut TString) {
    string.replace(TString::default());
}
