//! The two open-ended kinds of op: those that run as plain Rust, and those that are lowered at run time.

use crate::Function;
use serde::{Deserialize, Serialize};
use std::any::Any;
use std::fmt::Debug;
use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::sync::Arc;
use tfuse_tensor::{Budget, Error, Result, Tensor};

/// The attribute of an implementation of [`HostOp`]. With the feature `registry`, it lets the text form find the op by
/// name. That keeps every op in a program, so the static runtime does without it.
#[cfg(feature = "registry")]
pub use typetag::serde as tagged;
#[cfg(not(feature = "registry"))]
pub use typetag::serialize as tagged;

/// How free a pass is to move, fold or drop an op, from most to least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effect {
    /// The results depend on the inputs alone.
    Pure,
    /// Reads state: keeps its place among writes, and is dropped if unused.
    Reads,
    /// Writes state, or exists to fail: keeps its place, and is never dropped.
    Writes,
}

/// An op that runs as plain Rust. Its fields are its attributes, and make up its text form.
/// Object files store them too, so a new field needs a default, and none may be renamed.
#[tagged]
pub trait HostOp: Any + Debug + Send + Sync {
    /// An input that has no later use arrives unshared, so that the op can change it in place.
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>>;

    fn effect(&self) -> Effect {
        Effect::Pure
    }

    /// How many leading axes of an input of this rank the op handles position by position. Each result starts with them.
    fn parallel_axes(&self, _input: usize, _rank: usize) -> usize {
        0
    }
}

#[cfg(not(feature = "registry"))]
impl<'de> Deserialize<'de> for Box<dyn HostOp> {
    fn deserialize<D: serde::Deserializer<'de>>(_: D) -> Result<Self, D::Error> {
        Err(serde::de::Error::custom("this build cannot find host ops by name"))
    }
}

/// The inputs of a host op that takes `N`.
pub fn arguments<const N: usize>(inputs: Vec<Tensor>) -> Result<[Tensor; N]> {
    inputs
        .try_into()
        .map_err(|inputs: Vec<_>| Error::invalid(format_args!("expected {N} inputs, not {}", inputs.len())))
}

/// An op whose lowering needs a rank, a size or a value that is known only at run time.
#[typetag::serde]
pub trait Deferred: Debug + Send + Sync {
    /// Lowers the op for inputs like these, fixing as little about them as it can.
    fn specialise(&self, inputs: &[Tensor]) -> Result<Specialised>;

    fn effect(&self) -> Effect;
}

/// A deferred op, lowered. It serves all inputs that fit the function's parameters and have the fixed values.
pub struct Specialised {
    pub function: Function,
    /// The positions of the inputs whose values the function takes for granted.
    pub fixed_values: Vec<usize>,
}

/// A trait object that is equal only to its own clones.
#[derive(Debug, Serialize, Deserialize)]
#[serde(transparent, bound(deserialize = "Box<T>: Deserialize<'de>"))]
pub struct Shared<T: ?Sized>(pub Arc<T>);

impl<T: ?Sized> Clone for Shared<T> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<T: ?Sized> PartialEq for Shared<T> {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl<T: ?Sized> Eq for Shared<T> {}

impl<T: ?Sized> Hash for Shared<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Arc::as_ptr(&self.0).cast::<()>().hash(state);
    }
}

impl<T: ?Sized> Deref for Shared<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl Shared<dyn HostOp> {
    pub fn downcast<T: HostOp>(&self) -> Option<&T> {
        (&*self.0 as &dyn Any).downcast_ref()
    }
}
