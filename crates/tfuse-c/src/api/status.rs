//! Statuses and buffers.

use super::delete;
use super::prelude::*;
use crate::boundary::Unread;
use crate::error::{Code, Status};
use crate::text::Text;
use std::ffi::CStr;
use std::io;

delete! { TF_DeleteStatus: Box<Status> }

#[c_function]
fn TF_NewStatus() -> Box<Status> {
    Box::default()
}

#[c_function]
fn TF_SetStatus(target: &mut Status, code: i32, message: Result<&CStr>) {
    *target = Status::new(code, &message.unwrap_or_default().to_string_lossy());
}

#[c_function]
fn TF_SetPayload(target: &mut Status, key: &str, value: &str) {
    target.payloads.retain(|(known, _)| **known != *key);
    target.payloads.extend((target.code != 0).then(|| (Text::new(key), Text::new(value))));
}

#[c_function]
fn TF_ForEachPayload(
    source: &Status,
    visit: Option<extern "C" fn(*const c_char, *const c_char, Unread)>,
    capture: Unread,
) {
    if let Some(visit) = visit {
        source.payloads.iter().for_each(|(key, value)| visit(key.as_ptr(), value.as_ptr(), capture));
    }
}

#[c_function]
fn TF_SetStatusFromIOError(target: &mut Status, number: i32, context: Result<&CStr>) {
    let (context, cause) = (context.unwrap_or_default().to_string_lossy(), io::Error::from_raw_os_error(number));
    let cause = cause.to_string();
    let message = format!("{context}; {}", cause.split(" (os error").next().unwrap_or_default());
    *target = Status::new(if number == 0 { 0 } else { code_of(number) as i32 }, &message);
}

fn code_of(errno: i32) -> Code {
    use libc::*;
    match errno {
        EINVAL | ENAMETOOLONG | E2BIG | EDESTADDRREQ | EDOM | EFAULT | EILSEQ | ENOPROTOOPT | ENOSTR | ENOTSOCK
        | ENOTTY | EPROTOTYPE | ESPIPE => Code::InvalidArgument,
        ETIMEDOUT | ETIME => Code::DeadlineExceeded,
        ENODEV | ENOENT | ENXIO | ESRCH => Code::NotFound,
        EEXIST | EADDRNOTAVAIL | EALREADY => Code::AlreadyExists,
        EPERM | EACCES | EROFS => Code::PermissionDenied,
        ENOTEMPTY | EISDIR | ENOTDIR | EADDRINUSE | EBADF | EBUSY | ECHILD | EISCONN | ENOTBLK | ENOTCONN | EPIPE
        | ESHUTDOWN | ETXTBSY => Code::FailedPrecondition,
        ENOSPC | EDQUOT | EMFILE | EMLINK | ENFILE | ENOBUFS | ENODATA | ENOMEM | ENOSR | EUSERS => {
            Code::ResourceExhausted
        }
        EFBIG | EOVERFLOW | ERANGE => Code::OutOfRange,
        ENOSYS | ENOTSUP | EAFNOSUPPORT | EPFNOSUPPORT | EPROTONOSUPPORT | ESOCKTNOSUPPORT | EXDEV => {
            Code::Unimplemented
        }
        EAGAIN | ECONNREFUSED | ECONNABORTED | ECONNRESET | EINTR | EHOSTDOWN | EHOSTUNREACH | ENETDOWN | ENETRESET
        | ENETUNREACH | ENOLCK | ENOLINK | ENONET => Code::Unavailable,
        EDEADLK | ESTALE => Code::Aborted,
        ECANCELED => Code::Cancelled,
        _ => Code::Unknown,
    }
}

#[c_function]
fn TF_GetCode(source: Option<&Status>) -> i32 {
    source.map_or(Code::InvalidArgument as i32, |source| source.code)
}

#[c_function]
fn TF_Message(source: Option<&Status>) -> *const c_char {
    source.and_then(|source| source.message.as_ref()).map_or(c"".as_ptr(), Text::as_ptr)
}

#[c_function]
fn TF_NewBuffer() -> Box<Buffer> {
    Box::new(Buffer::EMPTY)
}

#[c_function]
fn TF_NewBufferFromString(#[length(length)] bytes: &[u8], length: usize) -> Result<Box<Buffer>> {
    Buffer::copy_of(bytes)
}

#[c_function]
fn TF_DeleteBuffer(buffer: Box<Buffer>) {
    buffer.delete();
}

#[c_function]
fn TF_GetBuffer(buffer: &Buffer) -> Buffer {
    buffer.clone()
}
