//! Internal to tfuse: how an object file holds a compiled model.
//!
//! It has machine code, weights, an [`Image`] in CBOR, and a [`Descriptor`] that points to them. Objects outlive
//! releases, so all that an image reaches is a stored format: plans, core ops and the attributes of host ops. A new
//! field needs a default, and any other change needs a new [`VERSION`] that is read beside the old ones.

mod ops;

pub use ops::{Builder, LinkedOp, Step, build};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::sync::atomic::AtomicPtr;
use tfuse_runtime::Plan;
use tfuse_tensor::{Bytes, DType, Dim, Error, Result};

pub const VERSION: usize = 1;

/// An object's entry points are `PREFIX_` and one of these. Each adds its descriptor to its three arguments, and
/// jumps to `tfuse_` and the same.
pub const ENTRY_POINTS: [&str; 2] = ["run", "measure"];

#[repr(C)]
pub struct Descriptor {
    pub version: usize,
    /// Null until the runtime has read the image.
    pub loaded: AtomicPtr<()>,
    pub text: Span<u8>,
    pub image: Span<u8>,
    pub weights: Span<u8>,
    pub builders: Span<&'static Builder>,
}

#[repr(C)]
pub struct Span<T> {
    pub start: *const T,
    pub count: usize,
}

#[derive(Serialize, Deserialize)]
pub struct Image {
    /// The instruction set's name, and what it needs of the processor.
    pub cpu: String,
    pub features: Vec<String>,
    pub interface: Interface,
    pub plan: Plan,
    pub constants: Vec<Constant>,
    pub host_steps: Vec<LinkedOp>,
}

impl Image {
    /// Unlike the generic function, this is compiled here, where code is kept small.
    #[inline(never)]
    pub fn decode(bytes: &[u8]) -> Result<Self> {
        decode(bytes)
    }
}

#[derive(Serialize, Deserialize)]
pub struct Interface {
    /// The names of the sizes that a call chooses. In a [`Port`]'s shape, they are the symbols of the same index.
    pub sizes: Vec<String>,
    pub inputs: Vec<Port>,
    pub outputs: Vec<Port>,
}

#[derive(Serialize, Deserialize)]
pub struct Port {
    pub name: String,
    pub dtype: DType,
    /// `None` stands for a size that the data decides, which only an output can have.
    pub shape: Vec<Option<Dim>>,
}

#[derive(Serialize, Deserialize)]
pub enum Constant {
    /// Numbers or booleans, at this offset in the weights.
    Plain {
        dtype: DType,
        shape: Vec<usize>,
        offset: usize,
    },
    Strings {
        shape: Vec<usize>,
        elements: Vec<Bytes>,
    },
    /// Handles or variants that hold nothing.
    Empty {
        dtype: DType,
        shape: Vec<usize>,
    },
    /// A table or a list, as ops with their inputs. The first makes it. Each other takes it before its own inputs,
    /// and either changes it or returns it anew.
    Built(Vec<(LinkedOp, Vec<Constant>)>),
}

pub fn encode<T: Serialize + ?Sized>(value: &T) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    ciborium::into_writer(value, &mut bytes).map_err(Error::unsupported)?;
    Ok(bytes)
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    // The compiler has already bounded the nesting.
    let decoded = ciborium::de::from_reader_with_recursion_limit(bytes, usize::MAX);
    decoded.map_err(|error| Error::invalid(format_args!("the compiled model is corrupt ({error})")))
}
