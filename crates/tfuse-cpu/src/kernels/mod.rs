//! The kernels, each written once against the kernel IR.
//!
//! A kernel is generated from a specification: plain data in which each size is a constant or an argument.
//! Equal specifications share their code. All strides are in bytes.

pub mod finish;
pub mod gemm;
mod loops;
pub mod map;
pub mod program;
pub mod sparse;
pub mod window;
pub mod winograd;

use std::hash::Hash;
use tfuse_codegen::{Int, Kernel};

const CACHE_LINE: usize = 64;

pub trait Specification: Clone + Eq + Hash + 'static {
    /// For profiles.
    fn name(&self) -> String;

    fn generate(&self, k: &Kernel);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Size {
    Fixed(i64),
    Argument(usize),
}

impl Size {
    fn get(self, k: &Kernel) -> Int {
        match self {
            Self::Fixed(value) => value.into(),
            Self::Argument(index) => k.argument(index),
        }
    }

    pub fn fixed(self) -> Option<i64> {
        if let Self::Fixed(value) = self { Some(value) } else { None }
    }
}

impl std::fmt::Display for Size {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.fixed().map_or_else(|| "?".to_owned(), |value| value.to_string()).fmt(f)
    }
}

/// An operand's address, which is an argument, and its stride along each of the kernel's axes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    pub base: usize,
    pub strides: Vec<Size>,
}

impl Access {
    /// The address at the given position along the first axes.
    fn at(&self, k: &Kernel, position: &[Int]) -> Int {
        let offsets = position.iter().zip(&self.strides).map(|(&index, stride)| k.mul(index, stride.get(k)));
        offsets.fold(k.argument(self.base), |address, offset| k.add(address, offset))
    }
}

/// Several axes that one flat index runs through, as `(size, stride)` from the outermost.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Walk(pub Vec<(Size, Size)>);

impl Walk {
    fn offset(&self, k: &Kernel, index: Int) -> Int {
        let sizes: Vec<Int> = self.0.iter().map(|(size, _)| size.get(k)).collect();
        let offsets = loops::unflatten(k, index, &sizes).into_iter().zip(&self.0);
        offsets.fold(0.into(), |sum, (index, (_, stride))| k.add(sum, k.mul(index, stride.get(k))))
    }
}
