//! Ops that hash each element or row.

use super::Hash;
use super::farmhash::fingerprint;
use crate::arguments;
use crate::strings::{Excerpt, map_strings, scalar_string};
use serde::{Deserialize, Serialize};
use std::num::NonZeroU64;
use tfuse_ir::HostOp;
use tfuse_tensor::{Budget, DType, Result, Tensor, bail, ensure};

/// `(strings) -> buckets`.
#[derive(Debug, Serialize, Deserialize)]
pub struct HashBucket {
    pub hash: Hash,
    pub buckets: NonZeroU64,
}

#[tfuse_ir::tagged]
impl HostOp for HashBucket {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let [strings] = arguments(inputs)?;
        Ok(vec![map_strings(&strings, budget, |string| Ok((self.hash.of(string) % self.buckets) as i64))?])
    }

    fn parallel_axes(&self, _: usize, rank: usize) -> usize {
        rank
    }
}

/// `(data, method) -> bytes`: eight for each row.
#[derive(Debug, Serialize, Deserialize)]
pub struct Fingerprint;

#[tfuse_ir::tagged]
impl HostOp for Fingerprint {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let [mut data, method] = arguments(inputs)?;
        let method = scalar_string(&method, "the method")?;
        ensure!(method == "farmhash64", "the method is {}, not 'farmhash64'", Excerpt(method));
        let Some(&rows) = data.shape().first() else { bail!("a scalar has no rows to fingerprint") };
        budget.admit_tensor(DType::U64, &[rows])?;
        if data.dtype() == DType::String {
            data = map_strings(&data, budget, |string| Ok(fingerprint(string)))?;
            if data.len() == rows {
                return Ok(vec![Tensor::from_bytes(DType::U8, &[rows, 8], data.bytes()?)?]);
            }
        }
        let bytes = data.bytes()?;
        let width = bytes.len() / rows.max(1);
        let hashes = (0..rows).flat_map(|row| fingerprint(&bytes[row * width..][..width]).to_le_bytes());
        Ok(vec![Tensor::new(&[rows, 8], hashes.collect())?])
    }
}
