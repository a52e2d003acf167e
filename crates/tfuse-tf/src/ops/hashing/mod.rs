//! Hashing strings, and crossing features.

mod buckets;
mod crosses;
