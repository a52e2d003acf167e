//! Finding, ranking and counting elements.

mod bounds;
mod counts;
mod isotonic;
mod nonzero;
mod ranking;
mod unique;

pub use bounds::{Bucketize, SearchSorted};
pub use counts::{Batching, Bincount, Histogram, SparseCounts};
pub use isotonic::IsotonicRegression;
pub use nonzero::Where;
pub use ranking::{InTopK, NthElement, TopK};
pub(crate) use unique::label_together;
pub use unique::{ListDiff, Unique};
