//! Operations that a trace shows, each with its outcome.

use std::fmt::Display;
pub use tracing;
use tracing::field::display;

/// `traced!("name", field = value; work)` evaluates `work`, which is a `Result`, inside a span.
/// A field called `name` becomes part of the operation's name.
#[macro_export]
macro_rules! traced {
    ($name:literal $(, $field:ident = $value:expr)*; $work:expr) => {{
        use $crate::tracing::field::Empty;
        let span = $crate::tracing::info_span!($name, $($field = %$value,)* result = Empty, error = Empty);
        let _entered = span.enter();
        let outcome = $crate::called(|| $work);
        $crate::record_outcome(&span, &outcome);
        outcome
    }};
}

#[inline]
pub fn record_outcome<T, E: Display>(span: &tracing::Span, outcome: &Result<T, E>) {
    if !span.is_disabled() {
        span.record("result", display(if outcome.is_ok() { "ok" } else { "failed" }));
        span.record("error", outcome.as_ref().err().map(|error| display(format!("{error:#}"))));
    }
}

/// Makes `?` and `return` end only the work.
#[inline]
pub fn called<T>(work: impl FnOnce() -> T) -> T {
    work()
}
