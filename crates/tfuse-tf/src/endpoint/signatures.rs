//! The endpoints that a SavedModel declares.

use super::tensors::Tensors;
use super::{Endpoint, Fallback, Port, source};
use crate::{Graph, INIT_SIGNATURE};
use itertools::Itertools;
use tfuse_format::proto::tensor_info::Encoding;
use tfuse_format::proto::{DataType, SignatureDef, TensorInfo};
use tfuse_format::{dtype_from_proto, shape_from_proto, tensor_from_proto};
use tfuse_tensor::{DType, ErrorKind, Result, bail, ensure};

const DEFAULT_KEY: &str = "serving_default";

/// These hold the name of an op, and cannot be called.
const OP_KEYS: [&str; 2] = [INIT_SIGNATURE, "__saved_model_train_op"];

impl Graph {
    /// Sorted.
    pub fn signature_keys(&self) -> Vec<&str> {
        self.meta().signature_def.keys().map(String::as_str).filter(|key| !OP_KEYS.contains(key)).sorted().collect()
    }

    /// The key itself if the model has it. For `None`, `serving_default` or else the only one.
    pub fn signature_key(&self, key: Option<&str>) -> Result<&str> {
        let keys = self.signature_keys();
        if let Some(found) = keys.iter().find(|&&offered| offered == key.unwrap_or(DEFAULT_KEY)) {
            return Ok(found);
        }
        let listed = keys.iter().format("', '");
        match (key, &keys[..]) {
            (None, [only]) => Ok(only),
            (None, []) => bail!("the model has no signatures, so name the tensors to fetch"),
            (None, _) => bail!("the model has no '{DEFAULT_KEY}' signature, so choose one of '{listed}'"),
            (Some(key), []) => bail!("there is no signature '{key}': the model has none, so name the tensors to fetch"),
            (Some(key), _) => bail!("there is no signature '{key}'; the signatures are '{listed}'"),
        }
    }

    /// As [`Self::signature_key`]. Unless one is named, a GraphDef and fetched tensors take no signature.
    pub fn chosen_key(&self, key: Option<&str>, fetch: Option<&[String]>) -> Result<Option<&str>> {
        let has_key = key.is_some() || self.file().folder.is_some() && fetch.is_none();
        has_key.then(|| self.signature_key(key)).transpose()
    }

    pub fn signature(&self, key: Option<&str>) -> Result<Endpoint> {
        let key = self.signature_key(key)?;
        let endpoint = endpoint(&Tensors::of(self)?, &self.meta().signature_def[key]);
        endpoint.map_err(|error| error.at(format_args!("signature '{key}'")))
    }
}

impl Endpoint {
    /// Tells `work` which inputs to feed: all, or if that is unsupported, only those that a call must give.
    /// An optional input, such as a learning phase, may be all that leads to the ops for training.
    pub fn with_supported_inputs<T>(&self, work: impl Fn(fn(&Port) -> bool) -> Result<T>) -> Result<T> {
        let is_required: fn(&Port) -> bool = |port| !matches!(port.fallback, Some(Fallback::Unfed));
        match work(|_| true) {
            Err(error) if error.kind() == ErrorKind::Unsupported && !self.inputs.iter().all(is_required) => {
                work(is_required)
            }
            result => result,
        }
    }
}

fn endpoint(tensors: &Tensors, signature: &SignatureDef) -> Result<Endpoint> {
    let mut inputs = ports(tensors, "input", &signature.inputs)?;
    let outputs = ports(tensors, "output", &signature.outputs)?;
    let keys_by_tensor = inputs.iter().map(|port| source(&port.tensor)).counts();
    let fallback = |port: &Port| match signature.defaults.get(&port.name) {
        Some(value) => {
            let value = tensor_from_proto(value).map_err(|error| error.at(format_args!("default '{}'", port.name)))?;
            ensure!(value.dtype() == port.dtype, "default '{}' is {}, not {}", port.name, value.dtype(), port.dtype);
            Ok(Some(Fallback::Value(value)))
        }
        None => {
            Ok((keys_by_tensor[&port.source()] > 1 || tensors.has_default(&port.tensor)).then_some(Fallback::Unfed))
        }
    };
    let fallbacks = inputs.iter().map(fallback).collect::<Result<Vec<_>>>()?;
    inputs.iter_mut().zip(fallbacks).for_each(|(port, fallback)| port.fallback = fallback);
    Ok(Endpoint { inputs, outputs, targets: Vec::new() })
}

fn ports<'a>(
    tensors: &Tensors,
    side: &str,
    infos: impl IntoIterator<Item = (&'a String, &'a TensorInfo)>,
) -> Result<Vec<Port>> {
    let mut ports = Vec::new();
    for (key, info) in infos {
        ports.extend(components(tensors, key, info).map_err(|error| error.at(format_args!("{side} '{key}'")))?);
    }
    ports.sort_by(|a, b| a.name.cmp(&b.name));
    if let Some(name) = ports.iter().map(|port| &port.name).duplicates().next() {
        bail!("two {side}s are named '{name}'");
    }
    Ok(ports)
}

/// The dense tensors behind a key, under the names that `tf.saved_model.load` gives them.
fn components(tensors: &Tensors, key: &str, info: &TensorInfo) -> Result<Vec<Port>> {
    let shape = info.tensor_shape.as_ref().map(shape_from_proto).transpose()?.flatten();
    let dtype = |tensor| {
        if info.dtype == DataType::DtInvalid as i32 { tensors.dtype(tensor) } else { dtype_from_proto(info.dtype) }
    };
    let port =
        |suffix, tensor, dtype, shape| Port { name: format!("{key}{suffix}"), ..Port::new(tensor, dtype, shape) };
    match &info.encoding {
        Some(Encoding::Name(tensor)) => Ok(vec![port("", tensor, dtype(tensor)?, shape)]),
        Some(Encoding::CooSparse(sparse)) => {
            let rank = shape.map(|shape| shape.len());
            Ok(vec![
                port("_indices", &sparse.indices_tensor_name, DType::I64, Some(vec![None, rank])),
                port("_values", &sparse.values_tensor_name, dtype(&sparse.values_tensor_name)?, Some(vec![None])),
                port("_dense_shape", &sparse.dense_shape_tensor_name, DType::I64, Some(vec![rank])),
            ])
        }
        Some(Encoding::CompositeTensor(composite)) => {
            let parts = composite.components.iter().enumerate();
            parts
                .map(|(index, part)| components(tensors, &format!("{key}_component_{index}"), part))
                .flatten_ok()
                .collect()
        }
        None => bail!("it names no tensor"),
    }
}
