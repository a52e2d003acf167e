//! Writing into a tensor at places that are data.

mod combine;
mod indexed;
mod partition;
mod strided;

pub use combine::Combine;
pub(crate) use combine::{SKIP, combine_rows};
pub use indexed::{ScatterNd, ScatterRows, scatter_nd, scatter_rows};
pub use partition::{PartitionOrder, StitchOrder};
pub use strided::SliceUpdate;
