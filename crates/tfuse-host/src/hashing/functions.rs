//! TensorFlow's hash functions.

use super::farmhash::{fingerprint, shift_mix};
use serde::{Deserialize, Serialize};
use siphasher::sip::SipHasher24;
use std::num::Wrapping;

const MURMUR_FACTOR: Wrapping<u64> = Wrapping(0xc6a4_a793_5bd1_e995);

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Hash {
    Farm,
    Murmur,
    /// With its key.
    Sip(u64, u64),
}

impl Hash {
    pub fn of(self, bytes: &[u8]) -> u64 {
        match self {
            Self::Farm => fingerprint(bytes),
            Self::Murmur => murmur(bytes),
            Self::Sip(low, high) => SipHasher24::new_with_keys(low, high).hash(bytes),
        }
    }
}

fn murmur_step(hash: Wrapping<u64>, word: u64) -> Wrapping<u64> {
    (hash ^ (shift_mix(Wrapping(word) * MURMUR_FACTOR) * MURMUR_FACTOR)) * MURMUR_FACTOR
}

fn murmur_finish(hash: Wrapping<u64>) -> u64 {
    shift_mix(shift_mix(hash) * MURMUR_FACTOR).0
}

/// MurmurHash64A, with TensorFlow's seed.
fn murmur(bytes: &[u8]) -> u64 {
    let (words, rest) = bytes.as_chunks();
    let start = Wrapping(0xde_cafc_affe) ^ (Wrapping(bytes.len() as u64) * MURMUR_FACTOR);
    let mut hash = words.iter().map(|&word| u64::from_le_bytes(word)).fold(start, murmur_step);
    if !rest.is_empty() {
        hash ^= rest.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte));
        hash *= MURMUR_FACTOR;
    }
    murmur_finish(hash)
}

/// One hash from two, as TensorFlow's `FingerprintCat64`.
pub fn chain(first: u64, second: u64) -> u64 {
    murmur_finish(murmur_step(Wrapping(first) ^ MURMUR_FACTOR, second))
}
