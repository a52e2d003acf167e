//! Runs generated kernels on this processor.
#![cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]

mod distances;
mod inner_loops;
mod math;
#[allow(unsafe_code)]
mod native;
mod neon_loops;
mod ops;
mod programs;
mod repeated;
