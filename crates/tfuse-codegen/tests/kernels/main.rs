//! Runs generated kernels on this processor.
#![cfg(target_arch = "x86_64")]

mod inner_loops;
mod math;
#[allow(unsafe_code)]
mod native;
mod ops;
mod programs;
