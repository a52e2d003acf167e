//! The public error.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use tfuse_tensor::ErrorKind as Cause;

/// What tfuse's functions return.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, for programs. The error's text is for people, and may change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The model's files are missing or corrupt, or lack the tags or tensors that were asked for.
    InvalidModel,
    /// The model has no signature of that key, or no default one.
    UnknownSignature,
    /// An input is missing or unknown, or has a dtype, a shape or values that the model cannot take.
    InvalidInput,
    /// The model needs something that tfuse does not implement.
    Unsupported,
    /// The call passed its deadline.
    DeadlineExceeded,
    /// The call's cancellation hook returned `true`.
    Cancelled,
    /// The work needs more memory than it may have, or passes a limit on size.
    ResourceExhausted,
    /// A bug in tfuse.
    Internal,
}

/// A failure, with a message that names the file, node or input at fault.
#[derive(Clone, Debug)]
pub struct Error {
    kind: ErrorKind,
    message: Box<str>,
}

impl Error {
    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    #[cold]
    pub(crate) fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        Self { kind, message: message.to_string().into() }
    }

    pub(crate) fn in_model(error: tfuse_tensor::Error) -> Self {
        Self::blaming(ErrorKind::InvalidModel, &error)
    }

    pub(crate) fn in_input(error: tfuse_tensor::Error) -> Self {
        Self::blaming(ErrorKind::InvalidInput, &error)
    }

    fn blaming(invalid: ErrorKind, error: &tfuse_tensor::Error) -> Self {
        let kind = match error.kind() {
            Cause::Invalid => invalid,
            Cause::Unsupported | Cause::NotStatic => ErrorKind::Unsupported,
            Cause::Limit => ErrorKind::ResourceExhausted,
        };
        Self::new(kind, error)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// Turns a panic into an error. Calls share only caches and variables, which are replaced whole.
pub(crate) fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        let text = text.unwrap_or("a panic");
        Err(Error::new(ErrorKind::Internal, format_args!("internal error, which is a bug in tfuse: {text}")))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_an_error() {
        let error = guarded::<()>(|| panic!("{} went wrong", 1 + 1)).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Internal);
        assert!(error.to_string().ends_with("2 went wrong"));
    }
}
