//! What the processor can do.

macro_rules! detect {
    ($name:expr, $detected:ident: $($feature:tt)+) => {
        match $name {
            $($feature => std::arch::$detected!($feature),)+
            _ => false,
        }
    };
}

/// Whether this processor has one of the features that generated code can need.
pub fn has_feature(name: &str) -> bool {
    #[cfg(target_arch = "x86_64")]
    return detect!(name, is_x86_feature_detected:
        "avx2" "fma" "popcnt" "bmi1" "bmi2" "avx512f" "avx512vl" "avx512bw" "avx512dq" "avx512vnni");
    #[cfg(target_arch = "aarch64")]
    return cfg!(target_endian = "little") && detect!(name, is_aarch64_feature_detected: "neon" "dotprod");
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    false
}
