//! The version, and the lists of ops and kernels.

use super::devices::DEVICE_TYPE;
use super::prelude::*;
use prost::Message;
use tfuse_format::proto::OpList;
use tfuse_format::{op_names, op_signature};

#[derive(Message)]
struct KernelList {
    #[prost(message, repeated, tag = "1")]
    kernel: Vec<KernelDef>,
}

#[derive(Message)]
struct KernelDef {
    #[prost(string, tag = "1")]
    op: String,
    #[prost(string, tag = "2")]
    device_type: String,
}

/// The release of TensorFlow whose interface and ops these are. Programs parse it.
#[c_function]
fn TF_Version() -> *const c_char {
    c"2.21.0".as_ptr()
}

#[c_function]
fn TFUSE_Version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

#[c_function]
fn TF_GetAllOpList() -> Result<Box<Buffer>> {
    let public = op_names().filter(|name| !name.starts_with('_'));
    Buffer::copy_of(&OpList { op: public.filter_map(op_signature).cloned().collect() }.encode_to_vec())
}

#[c_function]
fn TF_OpIsStateful(op: &str, status: StatusOut) -> Result<i32> {
    Ok(crate::library::Library::default().signature(op)?.is_stateful.into())
}

/// One for each op that can run.
fn kernels(is_wanted: impl Fn(&str) -> bool) -> Result<Box<Buffer>> {
    let kernel = |op: &str| KernelDef { op: op.to_owned(), device_type: DEVICE_TYPE.to_string_lossy().into_owned() };
    let ops = tfuse_tf::supported_ops().into_iter().map(|op| op.name).filter(|op| is_wanted(op));
    Buffer::copy_of(&KernelList { kernel: ops.map(kernel).collect() }.encode_to_vec())
}

#[c_function]
fn TF_GetAllRegisteredKernels(status: StatusOut) -> Result<Box<Buffer>> {
    kernels(|_| true)
}

#[c_function]
fn TF_GetRegisteredKernelsForOp(op: &str, status: StatusOut) -> Result<Box<Buffer>> {
    kernels(|other| other == op)
}
