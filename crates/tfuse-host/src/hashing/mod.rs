//! Hashing strings, and crossing features.

mod buckets;
mod cross;
mod farmhash;
mod functions;

pub use buckets::{Fingerprint, HashBucket};
pub use cross::{Combine, Cross, CrossInput};
pub use functions::Hash;
