//! Failures, under TensorFlow's codes.

use crate::text::Text;
use std::fmt::Display;
use tfuse::ErrorKind;
use tfuse_tensor::ErrorKind as Cause;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Code {
    Cancelled = 1,
    Unknown = 2,
    InvalidArgument = 3,
    DeadlineExceeded = 4,
    NotFound = 5,
    AlreadyExists = 6,
    PermissionDenied = 7,
    ResourceExhausted = 8,
    FailedPrecondition = 9,
    Aborted = 10,
    OutOfRange = 11,
    Unimplemented = 12,
    Internal = 13,
    Unavailable = 14,
    DataLoss = 15,
}

/// The faults for which TensorFlow has a code of their own, by what tfuse says of them. The first that fits counts.
const FAULTS: &[(&str, Code)] = &[
    ("has no value to destroy", Code::NotFound),
    ("' has no value: ", Code::FailedPrecondition),
    ("the table is not initialized", Code::FailedPrecondition),
    ("the counter has reached its limit", Code::OutOfRange),
    ("no such file or folder", Code::NotFound),
    ("No such file or directory", Code::NotFound),
    ("the checkpoint has no tensor", Code::NotFound),
    ("no graph has the tags", Code::NotFound),
    ("the graph has no function", Code::NotFound),
    ("the file is truncated", Code::DataLoss),
    ("the file is corrupt", Code::DataLoss),
    ("Permission denied", Code::PermissionDenied),
];

#[derive(Clone)]
pub struct Error {
    pub code: Code,
    pub message: String,
}

impl Error {
    #[cold]
    pub fn new(code: Code, message: impl Display) -> Self {
        Self { code, message: message.to_string() }
    }

    pub fn invalid(message: impl Display) -> Self {
        Self::new(Code::InvalidArgument, message)
    }

    /// Names the place at fault.
    #[must_use]
    pub fn at(self, place: impl Display) -> Self {
        Self::new(self.code, format_args!("{place}: {}", self.message))
    }

    fn fault(message: String) -> Self {
        let code = FAULTS.iter().find(|(words, _)| message.contains(words)).map(|&(_, code)| code);
        Self { code: code.unwrap_or(Code::InvalidArgument), message }
    }
}

impl From<tfuse::Error> for Error {
    fn from(error: tfuse::Error) -> Self {
        let code = match error.kind() {
            ErrorKind::Unsupported => Code::Unimplemented,
            ErrorKind::DeadlineExceeded => Code::DeadlineExceeded,
            ErrorKind::Cancelled => Code::Cancelled,
            ErrorKind::ResourceExhausted => Code::ResourceExhausted,
            ErrorKind::Internal => Code::Internal,
            _ => return Self::fault(error.to_string()),
        };
        Self::new(code, error)
    }
}

impl From<tfuse_tensor::Error> for Error {
    fn from(error: tfuse_tensor::Error) -> Self {
        match error.kind() {
            Cause::Invalid => Self::fault(error.to_string()),
            Cause::Limit => Self::new(Code::ResourceExhausted, error),
            _ => Self::new(Code::Unimplemented, error),
        }
    }
}

/// Returns an error: `fail!(NotFound, "there is no {name}")`.
macro_rules! fail {
    ($code:ident, $($message:tt)+) => {
        return Err($crate::error::Error::new($crate::error::Code::$code, format_args!($($message)+)))
    };
}

/// Returns [`Code::InvalidArgument`] unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            $crate::error::fail!(InvalidArgument, $($message)+);
        }
    };
}

pub(crate) use {ensure, fail};

/// `TF_Status`. The default is success.
#[derive(Default)]
pub struct Status {
    pub code: i32,
    pub message: Option<Text>,
    pub payloads: Vec<(Text, Text)>,
}

impl Status {
    pub fn new(code: i32, message: &str) -> Self {
        Self { code, message: (code != 0).then(|| Text::new(message)), payloads: Vec::new() }
    }
}

/// Decodes a message that the caller serialised.
pub fn decode<M: prost::Message + Default>(name: &str, bytes: &[u8]) -> Result<M> {
    let decoded = M::decode(tfuse_tensor::Bytes::copy_from_slice(bytes));
    decoded.map_err(|error| Error::invalid(format_args!("the bytes are not a serialized {name} ({error})")))
}
