//! For tfuse's own command line, Python package and server. It may change in any release.

mod callable;
mod generate;
mod scoring;
mod serving;
mod session;
mod staging;

use crate::compile::Program;
use crate::{Error, Model, Result, RunOptions, Signature, Tensor, TensorInfo, TensorView};

pub use crate::arguments::position as input_position;
pub use callable::{Callable, without_panic};
pub use generate::generate;
pub use scoring::{FeatureInfo, features, needs_scalar};
pub use serving::{Joinable, Restored, Traits, narrowed};
pub use session::{Runner, Step};
pub use staging::{Staged, imported, run_passes};
pub use tfuse_cpu::Peak;
pub use tfuse_runtime::{Timing, peak_memory};
pub use tfuse_tf::{AttributeInfo, OpInfo, supported_ops};

/// How many programs the model has compiled so far.
pub fn compilations(model: &Model) -> usize {
    model.compiler.compilations()
}

/// A SavedModel's folder, or a GraphDef's file.
pub fn path(model: &Model) -> &std::path::Path {
    let file = model.graph.file();
    file.folder.as_ref().unwrap_or(&file.path)
}

/// The most threads that the signature's model was told to use.
pub fn threads(signature: &Signature) -> usize {
    signature.variants.compiler.threads
}

/// The tags in `A,B`.
pub fn split_tags(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').map(str::trim).filter(|tag| !tag.is_empty())
}

/// Makes one call, and times each of its kernel launches and host steps.
pub fn profile<'a>(
    signature: &Signature,
    inputs: impl IntoIterator<Item = (impl AsRef<str>, impl Into<TensorView<'a>>)>,
) -> Result<Vec<Timing>> {
    signature.call(&signature.arguments(inputs)?, RunOptions::new(), Program::profile)
}

/// Measures what the model's threads can do at best, if it has generated code.
pub fn peak(model: &Model) -> Result<Option<Peak>> {
    model.compiler.peak().map_err(Error::in_model)
}

/// Gives a tensor an input's dtype, if that loses nothing but a float's last digits.
pub fn convert(tensor: Tensor, input: &TensorInfo) -> Result<Tensor> {
    let converted = crate::convert::convert(tensor.0, input.dtype());
    converted.map(Tensor).map_err(|error| Error::in_input(error.at(format_args!("input '{}'", input.name()))))
}

/// The public form of a tensor.
pub fn wrap(tensor: tfuse_tensor::Tensor) -> Tensor {
    Tensor(tensor)
}

/// The internal form of a tensor.
pub fn unwrap(tensor: Tensor) -> tfuse_tensor::Tensor {
    tensor.0
}
