//! Why a request or a load failed, in gRPC's terms and in HTTP's.

use axum::http::StatusCode;
use std::fmt::{self, Display};
use tfuse::ErrorKind;
pub use tonic::Code;

/// gRPC sends the message in a header, which clients bound.
const MAX_MESSAGE_BYTES: usize = 1024;

pub type Result<T, E = Refusal> = std::result::Result<T, E>;

#[derive(Clone, Debug, PartialEq)]
pub struct Refusal {
    pub code: Code,
    pub http_status: StatusCode,
    pub message: String,
}

impl Refusal {
    #[cold]
    pub fn new(code: Code, message: impl Display) -> Self {
        let mut message = message.to_string();
        if message.len() > MAX_MESSAGE_BYTES {
            message.truncate(message.floor_char_boundary(MAX_MESSAGE_BYTES));
            message += "...TRUNCATED";
        }
        Self { code, http_status: http_status(code), message }
    }

    pub fn invalid(message: impl Display) -> Self {
        Self::new(Code::InvalidArgument, message)
    }

    pub fn too_large(message: impl Display) -> Self {
        Self { http_status: StatusCode::PAYLOAD_TOO_LARGE, ..Self::new(Code::ResourceExhausted, message) }
    }

    /// Names the place at fault.
    pub fn at(self, place: impl Display) -> Self {
        Self { http_status: self.http_status, ..Self::new(self.code, format_args!("{place}: {self}")) }
    }
}

/// Returns a refusal with the named code.
macro_rules! refuse {
    ($code:ident, $($message:tt)+) => {
        return Err($crate::refusal::Refusal::new($crate::refusal::Code::$code, format_args!($($message)+)))
    };
}

/// Refuses as an invalid argument unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            $crate::refusal::refuse!(InvalidArgument, $($message)+);
        }
    };
}

pub(crate) use {refuse, require};

fn http_status(code: Code) -> StatusCode {
    match code {
        Code::InvalidArgument | Code::FailedPrecondition | Code::OutOfRange => StatusCode::BAD_REQUEST,
        Code::Unauthenticated => StatusCode::UNAUTHORIZED,
        Code::PermissionDenied => StatusCode::FORBIDDEN,
        Code::NotFound => StatusCode::NOT_FOUND,
        Code::ResourceExhausted => StatusCode::TOO_MANY_REQUESTS,
        Code::Unimplemented => StatusCode::NOT_IMPLEMENTED,
        Code::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
        Code::DeadlineExceeded => StatusCode::GATEWAY_TIMEOUT,
        _ => StatusCode::INTERNAL_SERVER_ERROR,
    }
}

/// As gRPC spells it. These are all the codes that the server gives.
pub fn code_name(code: Code) -> &'static str {
    match code {
        Code::Ok => "OK",
        Code::Cancelled => "CANCELLED",
        Code::InvalidArgument => "INVALID_ARGUMENT",
        Code::DeadlineExceeded => "DEADLINE_EXCEEDED",
        Code::NotFound => "NOT_FOUND",
        Code::PermissionDenied => "PERMISSION_DENIED",
        Code::ResourceExhausted => "RESOURCE_EXHAUSTED",
        Code::FailedPrecondition => "FAILED_PRECONDITION",
        Code::Unimplemented => "UNIMPLEMENTED",
        Code::Unavailable => "UNAVAILABLE",
        _ => "INTERNAL",
    }
}

impl Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Refusal {}

impl From<Refusal> for tonic::Status {
    fn from(refusal: Refusal) -> Self {
        Self::new(refusal.code, refusal.message)
    }
}

impl From<tfuse::Error> for Refusal {
    fn from(error: tfuse::Error) -> Self {
        let code = match error.kind() {
            ErrorKind::InvalidInput | ErrorKind::UnknownSignature => Code::InvalidArgument,
            ErrorKind::InvalidModel => Code::FailedPrecondition,
            ErrorKind::Unsupported => Code::Unimplemented,
            ErrorKind::DeadlineExceeded => Code::DeadlineExceeded,
            ErrorKind::Cancelled => Code::Cancelled,
            ErrorKind::ResourceExhausted => Code::ResourceExhausted,
            _ => Code::Internal,
        };
        Self::new(code, error)
    }
}

/// These come from decoding a request.
impl From<tfuse_tensor::Error> for Refusal {
    fn from(error: tfuse_tensor::Error) -> Self {
        Self::invalid(error)
    }
}

/// These come from decoding a request.
impl From<anyhow::Error> for Refusal {
    fn from(error: anyhow::Error) -> Self {
        error.downcast().unwrap_or_else(|error| Self::invalid(format_args!("{error:#}")))
    }
}

impl From<tokio::task::JoinError> for Refusal {
    fn from(error: tokio::task::JoinError) -> Self {
        Self::new(Code::Internal, format_args!("internal error, which is a bug in tfuse: {error}"))
    }
}
