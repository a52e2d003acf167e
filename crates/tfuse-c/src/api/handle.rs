//! Eager tensor handles. They are counted, so a copy that shares its tensor is the same handle again.

use super::delete;
use super::devices::{DEVICE, DEVICE_TYPE, check_exists};
use super::prelude::*;
use super::tensor::{Deallocator, adopt};
use crate::boundary::{Memory, Region, Unread};
use crate::eager::Context;
use crate::handle::Handle;
use crate::tensor::shape_of;
use tfuse_tensor::Shape;

delete! { TFE_DeleteTensorHandle: Released<Handle>, TFE_DeleteTensorDebugInfo: Box<Shape> }

#[c_function]
fn TFE_NewTensorHandle(tensor: &Tensor, status: StatusOut) -> Arc<Handle> {
    Handle::new(tensor.clone())
}

#[c_function]
fn TFE_NewTensorHandleFromTensor(_context: &Context, tensor: &Tensor, status: StatusOut) -> Arc<Handle> {
    Handle::new(tensor.clone())
}

#[c_function]
fn TFE_NewTensorHandleFromScalar(
    dtype: DataType,
    #[length(length)] bytes: &[u8],
    length: usize,
    status: StatusOut,
) -> Result<Arc<Handle>> {
    ensure!(dtype.size() > 0, "a scalar of {dtype} is not plain bytes");
    Tensor::new(dtype, &[], Memory::copy_of(bytes)?).map(Handle::new)
}

#[c_function]
fn TFE_NewTensorHandleFromDeviceMemory(
    _context: Unread,
    device: Result<&str>,
    dtype: DataType,
    #[length(rank)] dims: Result<&[i64]>,
    rank: i32,
    #[length(length)] data: Region,
    length: usize,
    deallocator: Deallocator,
    argument: Unread,
    status: StatusOut,
) -> Result<Arc<Handle>> {
    let tensor = adopt(dtype, dims, data, deallocator, argument)?;
    check_exists(device?)?;
    Ok(Handle::new(tensor))
}

#[c_function]
fn TFE_AllocateHostTensor(
    _context: &Context,
    dtype: DataType,
    #[length(rank)] dims: &[i64],
    rank: i32,
    status: StatusOut,
) -> Result<Box<Tensor>> {
    Tensor::of(dtype, tfuse_tensor::Tensor::zeros(dtype.held_as()?, &shape_of(dims)?)?).map(Box::new)
}

#[c_function]
fn TFE_TensorHandleDataType(handle: &Handle) -> DataType {
    handle.dtype
}

#[c_function]
fn TFE_TensorHandleNumDims(handle: &Handle, status: StatusOut) -> i32 {
    handle.shape.len() as i32
}

#[c_function]
fn TFE_TensorHandleNumElements(handle: &Handle, status: StatusOut) -> i64 {
    handle.shape.iter().product::<usize>() as i64
}

fn size(shape: &Shape, axis: i32) -> Result<i64> {
    match shape.get(axis as usize) {
        Some(&size) => Ok(size as i64),
        None => fail!(InvalidArgument, "a tensor of shape {shape:?} has no axis {axis}"),
    }
}

#[c_function]
fn TFE_TensorHandleDim(handle: &Handle, axis: i32, status: StatusOut) -> Result<i64> {
    size(&handle.shape, axis)
}

#[c_function]
fn TFE_TensorHandleDeviceName(_handle: &Handle, status: StatusOut) -> *const c_char {
    DEVICE.as_ptr()
}

#[c_function]
fn TFE_TensorHandleBackingDeviceName(_handle: &Handle, status: StatusOut) -> *const c_char {
    DEVICE.as_ptr()
}

#[c_function]
fn TFE_TensorHandleDeviceType(_handle: &Handle, status: StatusOut) -> *const c_char {
    DEVICE_TYPE.as_ptr()
}

#[c_function]
fn TFE_TensorHandleDeviceID(_handle: &Handle, status: StatusOut) -> i32 {
    0
}

/// An op that fails gives no handle.
#[c_function]
fn TFE_TensorHandleGetStatus(_handle: &Handle, status: StatusOut) {}

#[c_function]
fn TFE_TensorHandleCopySharingTensor(handle: Arc<Handle>, status: StatusOut) -> Arc<Handle> {
    handle
}

#[c_function]
fn TFE_TensorHandleResolve(handle: &Handle, status: StatusOut) -> Result<Box<Tensor>> {
    handle.resolve().map(Box::new)
}

#[c_function]
fn TFE_TensorHandleCopyToDevice(
    handle: &Handle,
    _context: &Context,
    device: &str,
    status: StatusOut,
) -> Result<Arc<Handle>> {
    check_exists(device)?;
    handle.resolve().map(Handle::new)
}

#[c_function]
fn TFE_TensorHandleDevicePointer(handle: &Handle, status: StatusOut) -> Result<*const u8> {
    Ok(handle.resolve()?.memory.data())
}

#[c_function]
fn TFE_TensorHandleDeviceMemorySize(handle: &Handle, status: StatusOut) -> Result<usize> {
    Ok(handle.resolve()?.memory.size())
}

#[c_function]
fn TFE_TensorHandleTensorDebugInfo(handle: &Handle, status: StatusOut) -> Box<Shape> {
    Box::new(handle.shape.clone())
}

#[c_function]
fn TFE_TensorDebugInfoOnDeviceNumDims(shape: &Shape) -> i32 {
    shape.len() as i32
}

#[c_function]
fn TFE_TensorDebugInfoOnDeviceDim(shape: &Shape, axis: i32) -> Result<i64> {
    size(shape, axis)
}
