//! Why a call failed.

use std::fmt::Display;
use tfuse_tensor::{Error, ErrorKind};

/// The header's `tfuse_status`.
#[derive(Clone, Copy, PartialEq)]
#[repr(C)]
pub enum Status {
    Ok = 0,
    InvalidArgument = 1,
    ShortWorkspace = 2,
    ShortOutput = 3,
    UnsupportedCpu = 4,
    InvalidInput = 5,
    OutOfMemory = 6,
    Unsupported = 7,
    Internal = 8,
}

pub struct Failure {
    pub status: Status,
    pub message: String,
}

pub type Outcome<T> = Result<T, Failure>;

impl Status {
    #[cold]
    pub fn because(self, message: impl Display) -> Failure {
        Failure { status: self, message: message.to_string() }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let status = match error.kind() {
            ErrorKind::Invalid => Status::InvalidInput,
            ErrorKind::Limit => Status::OutOfMemory,
            ErrorKind::Unsupported | ErrorKind::NotStatic => Status::Unsupported,
        };
        status.because(error)
    }
}
