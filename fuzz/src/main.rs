//! Every fuzz target in one program. `TFUSE_FUZZ_TARGET` chooses among them.
//!
//! It runs in a folder that `prepare.py` has filled. A target takes any bytes, and may end in any error.

#![no_main]

mod case;
mod findings;
mod mutate;
mod targets;

use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};
use std::sync::LazyLock;

static NAME: LazyLock<String> = LazyLock::new(|| std::env::var("TFUSE_FUZZ_TARGET").expect("TFUSE_FUZZ_TARGET"));

fuzz_target!(init: findings::record_panics(&NAME), |data: &[u8]| findings::watch(data, targets::named(&NAME)));

fuzz_mutator!(|data: &mut [u8], size: usize, most: usize, seed: u32| {
    // Few changes to its bytes would leave a model that gets as far as running.
    if *NAME != "model" {
        return fuzzer_mutate(data, size, most);
    }
    match mutate::mutated(&data[..size], seed).filter(|bytes| bytes.len() <= most) {
        Some(bytes) => {
            data[..bytes.len()].copy_from_slice(&bytes);
            bytes.len()
        }
        None => size,
    }
});
