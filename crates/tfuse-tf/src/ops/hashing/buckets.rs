//! Ops that hash each element or row.

use crate::ops::prelude::*;
use std::num::NonZeroU64;
use tfuse_host::hashing::{Fingerprint, Hash, HashBucket};

fn hash_bucket(cx: &Import, hash: Hash, strings: Value) -> Result<Value> {
    let Some(buckets) = NonZeroU64::new(cx.attr::<usize>("num_buckets")? as u64) else {
        bail!("there must be at least one bucket");
    };
    cx.host(HashBucket { hash, buckets }, &[strings], cx.ty(strings).with_dtype(DType::I64))
}

#[tf_op("StringToHashBucketFast")]
fn fast(cx: &Import, strings: Value) -> Result<Value> {
    hash_bucket(cx, Hash::Farm, strings)
}

#[tf_op("StringToHashBucket")]
fn legacy(cx: &Import, strings: Value) -> Result<Value> {
    hash_bucket(cx, Hash::Murmur, strings)
}

#[tf_op("StringToHashBucketStrong")]
fn strong(cx: &Import, strings: Value) -> Result<Value> {
    let [low, high] = cx.attr::<Vec<i64>>("key")?[..] else { bail!("the key must have 2 elements") };
    hash_bucket(cx, Hash::Sip(low as u64, high as u64), strings)
}

#[tf_op("Fingerprint")]
fn fingerprint(cx: &Import, data: Value, method: Value) -> Result<Value> {
    let rows = cx.ty(data).shape.and_then(|shape| shape.first().cloned()).unwrap_or_else(|| cx.fresh_dim());
    cx.host(Fingerprint, &[data, method], Type::new(DType::U8, [rows, 8.into()]))
}
