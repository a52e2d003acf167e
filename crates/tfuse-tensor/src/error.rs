//! The error that every internal crate returns.

use std::fmt;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The model or its input is at fault. TensorFlow would refuse too.
    Invalid,
    /// TensorFlow may have an answer, but tfuse does not.
    Unsupported,
    /// A call ran out of time or memory, or was cancelled.
    Limit,
    /// Lowering needs a rank or a value that is known only at run time. Never shown to users.
    NotStatic,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(Box<(ErrorKind, String)>);

impl Error {
    #[cold]
    pub fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        Self(Box::new((kind, message.to_string())))
    }

    pub fn invalid(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    pub fn unsupported(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Unsupported, message)
    }

    pub fn kind(&self) -> ErrorKind {
        self.0.0
    }

    /// Names the place at fault: a file, a node or an input.
    #[must_use]
    pub fn at(self, place: impl fmt::Display) -> Self {
        Self::new(self.kind(), format_args!("{place}: {self}"))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.1)
    }
}

impl std::error::Error for Error {}

/// Returns an [`ErrorKind::Invalid`] error.
#[macro_export]
macro_rules! bail {
    ($($message:tt)+) => { return Err($crate::Error::invalid(format_args!($($message)+))) };
}

/// Returns an [`ErrorKind::Invalid`] error unless the condition holds.
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            $crate::bail!($($message)+);
        }
    };
}

/// Returns an [`ErrorKind::Unsupported`] error.
#[macro_export]
macro_rules! unsupported {
    ($($message:tt)+) => { return Err($crate::Error::unsupported(format_args!($($message)+))) };
}
