//! The results of a call.

use crate::arguments::quoted;
use crate::{Error, ErrorKind, Result, Tensor};
use std::fmt;
use std::sync::Arc;
use tfuse_tf::Endpoint;

/// The results of a call, by name, in the order of [`Signature::outputs`](crate::Signature::outputs).
#[derive(Clone)]
pub struct Outputs {
    endpoint: Arc<Endpoint>,
    /// `None` once taken.
    tensors: Vec<Option<Tensor>>,
}

impl Outputs {
    pub(crate) fn new(endpoint: Arc<Endpoint>, tensors: Vec<tfuse_tensor::Tensor>) -> Self {
        Self { endpoint, tensors: tensors.into_iter().map(|tensor| Some(Tensor(tensor))).collect() }
    }

    /// The output of this name. Fails if there is none, or if it was taken.
    pub fn get(&self, name: &str) -> Result<&Tensor> {
        self.position(name).and_then(|position| self.tensors[position].as_ref()).ok_or_else(|| self.missing(name))
    }

    /// As [`Self::get`], but moves the output out.
    pub fn take(&mut self, name: &str) -> Result<Tensor> {
        self.position(name).and_then(|position| self.tensors[position].take()).ok_or_else(|| self.missing(name))
    }

    /// The outputs that were not taken, with their names.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Tensor)> {
        let named = self.endpoint.outputs.iter().zip(&self.tensors);
        named.filter_map(|(port, tensor)| Some((port.name.as_str(), tensor.as_ref()?)))
    }

    /// Takes the outputs one by one, with their names.
    pub fn drain(&mut self) -> impl Iterator<Item = (&str, Tensor)> {
        let named = self.endpoint.outputs.iter().zip(&mut self.tensors);
        named.filter_map(|(port, tensor)| Some((port.name.as_str(), tensor.take()?)))
    }

    fn position(&self, name: &str) -> Option<usize> {
        self.endpoint.outputs.iter().position(|port| port.name == name)
    }

    fn missing(&self, name: &str) -> Error {
        let left = quoted(self.iter().map(|(name, _)| name));
        Error::new(ErrorKind::InvalidInput, format_args!("there is no output '{name}'; the outputs are {left}"))
    }
}

impl fmt::Debug for Outputs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}
