//! The one device.

use super::delete;
use super::prelude::*;
use crate::eager::Context;
use crate::session::Session;
use std::ffi::CStr;

pub const DEVICE: &CStr = c"/job:localhost/replica:0/task:0/device:CPU:0";
pub const DEVICE_TYPE: &CStr = c"CPU";

/// What TensorFlow reports for a CPU, whatever the machine has.
const MEMORY_BYTES: i64 = 256 << 20;

struct DeviceList {
    count: i32,
}

/// A device's name, or some of its parts, as TensorFlow spells it.
pub fn canonical(name: &str) -> Result<String> {
    let part = |part: &str| {
        let (key, value) = part.split_once(':')?;
        let is_number = |text: &str| text == "*" || text.parse::<u32>().is_ok();
        match key {
            "job" | "device" => Some(format!("/{part}")),
            "replica" | "task" => is_number(value).then(|| format!("/{part}")),
            "cpu" | "CPU" | "gpu" | "GPU" => is_number(value).then(|| format!("/device:{}", part.to_uppercase())),
            _ => None,
        }
    };
    let parts: Option<String> = name.split('/').filter(|part| !part.is_empty()).map(part).collect();
    parts.ok_or_else(|| Error::invalid(format_args!("'{name}' is not the name of a device")))
}

/// Fails unless the name, or the parts that it has, fit the one device.
pub fn check_exists(name: &str) -> Result<()> {
    let (own, given) = (DEVICE.to_string_lossy(), canonical(name)?);
    let fits = |part: &str| own.split('/').any(|own| own == part.replace('*', "0"));
    ensure!(given.split('/').all(fits), "there is no device '{name}'; the only one is '{own}'");
    Ok(())
}

fn all() -> Box<DeviceList> {
    Box::new(DeviceList { count: 1 })
}

fn at<T>(list: &DeviceList, index: i32, value: T) -> Result<T> {
    ensure!((0..list.count).contains(&index), "there is no device numbered {index}");
    Ok(value)
}

delete! { TF_DeleteDeviceList: Box<DeviceList> }

#[c_function]
fn TF_SessionListDevices(_session: &Session, status: StatusOut) -> Box<DeviceList> {
    all()
}

#[c_function]
fn TF_DeprecatedSessionListDevices(_session: &Session, status: StatusOut) -> Box<DeviceList> {
    all()
}

#[c_function]
fn TFE_ContextListDevices(_context: &Context, status: StatusOut) -> Box<DeviceList> {
    all()
}

#[c_function]
fn TF_DeviceListCount(list: &DeviceList) -> i32 {
    list.count
}

#[c_function]
fn TF_DeviceListName(list: &DeviceList, index: i32, status: StatusOut) -> Result<*const c_char> {
    at(list, index, DEVICE.as_ptr())
}

#[c_function]
fn TF_DeviceListType(list: &DeviceList, index: i32, status: StatusOut) -> Result<*const c_char> {
    at(list, index, DEVICE_TYPE.as_ptr())
}

#[c_function]
fn TF_DeviceListMemoryBytes(list: &DeviceList, index: i32, status: StatusOut) -> Result<i64> {
    at(list, index, MEMORY_BYTES)
}

/// It tells one start of a device from the next, and is never 0.
#[c_function]
fn TF_DeviceListIncarnation(list: &DeviceList, index: i32, status: StatusOut) -> Result<u64> {
    at(list, index, std::process::id().into())
}
