//! Runs TensorFlow models as native vector code, with no TensorFlow installed.
//!
//! [`Model::load`] reads a SavedModel or a GraphDef and compiles it. [`Model::run`] takes tensors by name and
//! returns tensors by name.
//!
//! ```
//! use tfuse::{Model, TensorView};
//!
//! # let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/digits/model");
//! let model = Model::load(folder)?;
//! let pixels = [0.0f32; 64];
//! let mut outputs = model.run([("image", TensorView::new(&[1, 8, 8, 1], &pixels)?)])?;
//! let probabilities: Vec<f32> = outputs.take("probabilities")?.into_vec()?;
//! assert_eq!(probabilities.len(), 10);
//! # Ok::<(), tfuse::Error>(())
//! ```
//!
//! - [`LoadOptions`] chooses a signature, tags, or any tensors to feed and fetch.
//! - [`RunOptions`] gives a call a deadline, a memory limit, or a way to cancel it.
//! - [`inspect`] describes a file without compiling it.
//!
//! Setting the environment variable `TFUSE_ISA` to `none` turns generated code off. Models then run in plain Rust,
//! as they do on a processor for which tfuse generates no code. `avx512-vnni`, `avx512`, `avx2`, `neon-dot` or `neon`
//! names the instruction set to use, and loading fails if the processor cannot run it.

#![deny(missing_docs)]

mod arguments;
mod compile;
mod convert;
mod error;
mod info;
mod inspect;
#[doc(hidden)]
pub mod internal;
mod model;
mod options;
mod outputs;
mod signature;
mod tensor;

pub use error::{Error, ErrorKind, Result};
pub use info::TensorInfo;
pub use inspect::{FileInfo, GraphInfo, SignatureInfo, Unsupported, inspect};
pub use model::Model;
pub use options::{LoadOptions, RunOptions};
pub use outputs::Outputs;
pub use signature::Signature;
pub use tensor::{Tensor, TensorView};
pub use tfuse_tensor::{Bytes, Complex32, Complex64, DType, Element, Plain, bf16, f16};
