//! The instruction sets, and what the target-neutral code may ask about them.

use crate::allocate::allocate;
use crate::ir::{Class, Function, VectorOp};
use crate::simplify::simplify;
use crate::target::Target;
use crate::{Code, aarch64, x86};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Isa {
    /// `Avx512` with VNNI.
    Avx512Vnni,
    /// x86-64 with AVX-512.
    Avx512,
    /// x86-64 with AVX2 and FMA.
    Avx2,
    /// `Neon` with its dot products.
    NeonDot,
    /// AArch64 with its Advanced SIMD instructions.
    Neon,
}

/// How a target multiplies bytes, four to a lane. The right operand's are signed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ByteDot {
    pub has_signed_left: bool,
    /// Whether it is one instruction. If not, it is exact only where no two neighbours in the right operand, the first
    /// at an even place, add up to more than 128 in size.
    pub is_native: bool,
}

impl Isa {
    /// Best first. Code for any of them can be generated on any processor.
    pub const ALL: &[Isa] = &[Isa::Avx512Vnni, Isa::Avx512, Isa::Avx2, Isa::NeonDot, Isa::Neon];

    /// The best instruction set of a processor that has the features which pass this test.
    pub fn best(has_feature: fn(&str) -> bool) -> Option<Isa> {
        Isa::ALL.iter().copied().find(|isa| isa.features().all(has_feature))
    }

    /// What it needs of a processor, by Rust's names.
    pub fn features(self) -> impl Iterator<Item = &'static str> {
        const X86: &[&str] = &["avx2", "fma", "popcnt", "bmi1", "bmi2"];
        const AVX512: &[&str] = &["avx512f", "avx512vl", "avx512bw", "avx512dq"];
        let groups: &[&[&str]] = match self {
            Isa::Avx512Vnni => &[X86, AVX512, &["avx512vnni"]],
            Isa::Avx512 => &[X86, AVX512],
            Isa::Avx2 => &[X86],
            Isa::NeonDot => &[&["neon", "dotprod"]],
            Isa::Neon => &[&["neon"]],
        };
        groups.iter().flat_map(|group| group.iter().copied())
    }

    pub fn name(self) -> &'static str {
        match self {
            Isa::Avx512Vnni => "avx512-vnni",
            Isa::Avx512 => "avx512",
            Isa::Avx2 => "avx2",
            Isa::NeonDot => "neon-dot",
            Isa::Neon => "neon",
        }
    }

    pub fn from_name(name: &str) -> Option<Isa> {
        Isa::ALL.iter().copied().find(|isa| isa.name() == name)
    }

    pub fn vector_bytes(self) -> usize {
        match self {
            Isa::Avx512Vnni | Isa::Avx512 => x86::Avx512::VECTOR_BYTES,
            Isa::Avx2 => x86::Avx2::VECTOR_BYTES,
            Isa::NeonDot | Isa::Neon => aarch64::VECTOR_BYTES,
        }
    }

    pub fn vector_registers(self) -> usize {
        match self {
            Isa::Avx512Vnni | Isa::Avx512 => x86::Avx512::registers(Class::Vector).len(),
            Isa::Avx2 => x86::Avx2::registers(Class::Vector).len(),
            Isa::NeonDot | Isa::Neon => aarch64::VECTOR_REGISTERS,
        }
    }

    pub fn lanes(self, lane: Lane) -> usize {
        self.vector_bytes() / lane.bytes()
    }

    /// Whether a mask can become the bits of a scalar.
    pub fn has_mask_bits(self) -> bool {
        self.supports(VectorOp::SignBits, Lane::F32)
    }

    /// `None` where multiplying bytes would be no faster than multiplying floats.
    pub fn byte_dot(self) -> Option<ByteDot> {
        let is_native = self.supports(VectorOp::DotBytes, Lane::I32);
        (self != Isa::Neon).then_some(ByteDot { has_signed_left: self == Isa::NeonDot, is_native })
    }

    pub(crate) fn compile(self, function: Function) -> Code {
        match self {
            Isa::Avx512Vnni | Isa::Avx512 => lower(function, x86::Avx512::default()),
            Isa::Avx2 => lower(function, x86::Avx2::default()),
            Isa::NeonDot | Isa::Neon => lower(function, aarch64::Assembler::default()),
        }
    }

    /// Whether `op` is native. The builder synthesises what is not.
    pub(crate) fn supports(self, op: VectorOp, lane: Lane) -> bool {
        match self {
            Isa::Avx512 | Isa::Neon if matches!(op, VectorOp::DotBytes | VectorOp::DotBytesByFirst) => false,
            Isa::Avx512Vnni | Isa::Avx512 => x86::Avx512::supports(op, lane),
            Isa::Avx2 => x86::Avx2::supports(op, lane),
            Isa::NeonDot | Isa::Neon => aarch64::supports(op, lane),
        }
    }

    /// Whether an address can add an index, multiplied by `scale`.
    pub(crate) fn scales_index_by(self, scale: i64) -> bool {
        match self {
            Isa::Avx512Vnni | Isa::Avx512 | Isa::Avx2 => x86::INDEX_SCALES.contains(&scale),
            // An access has an index or a displacement, and unrolled accesses can share one sum if they use the latter.
            Isa::NeonDot | Isa::Neon => false,
        }
    }

    pub(crate) fn masking(self) -> Masking {
        match self {
            Isa::Avx512Vnni | Isa::Avx512 => Masking::Bytes,
            // Several narrow stores beat a masked one, which is very slow on AMD processors.
            Isa::Avx2 => Masking::Loads,
            Isa::NeonDot | Isa::Neon => Masking::Nothing,
        }
    }
}

/// Which accesses can skip the end of a vector. The others go in pieces.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Masking {
    /// A vector must then be one block.
    Nothing,
    /// Loads of whole lanes.
    Loads,
    /// Loads and stores of any length.
    Bytes,
}

fn lower<T: Target>(mut function: Function, target: T) -> Code {
    simplify::<T>(&mut function);
    Code { bytes: allocate(&function, target) }
}

/// The type of one element of a vector.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Lane {
    F32,
    I32,
    F64,
    I64,
}

impl Lane {
    pub fn bytes(self) -> usize {
        match self {
            Lane::F32 | Lane::I32 => 4,
            Lane::F64 | Lane::I64 => 8,
        }
    }

    pub fn is_float(self) -> bool {
        matches!(self, Lane::F32 | Lane::F64)
    }

    /// The integer lane of the same width.
    pub fn integer(self) -> Lane {
        match self {
            Lane::F32 | Lane::I32 => Lane::I32,
            Lane::F64 | Lane::I64 => Lane::I64,
        }
    }

    pub(crate) fn sign_bit(self) -> u64 {
        1 << (8 * self.bytes() - 1)
    }
}
