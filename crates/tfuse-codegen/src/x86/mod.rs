//! x86-64 with AVX2, FMA and BMI2.

mod table;

use crate::Lane;
use crate::ir::VectorOp;

pub const VECTOR_BYTES: usize = 32;
pub const VECTOR_REGISTERS: usize = 16;
pub const INDEX_SCALES: [i64; 4] = [1, 2, 4, 8];

pub fn host_has_avx2() -> bool {
    #[cfg(target_arch = "x86_64")]
    return is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") && is_x86_feature_detected!("bmi2");
    #[cfg(not(target_arch = "x86_64"))]
    false
}

pub fn supports(op: VectorOp, lane: Lane) -> bool {
    table::lookup(op, lane).is_some()
}
