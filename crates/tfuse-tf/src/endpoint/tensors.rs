//! Endpoints that are given by the names of the graph's tensors.

use super::{Endpoint, Fallback, Port, source};
use crate::Graph;
use crate::import::{Body, DeclaredShape, NO_BINDINGS, TensorName, TypedNode};
use itertools::Itertools;
use rustc_hash::FxHashSet;
use tfuse_format::proto::NodeDef;
use tfuse_format::proto::attr_value::Value as Attr;
use tfuse_format::{dtype_from_proto, op_signature};
use tfuse_tensor::{DType, Error, Result, bail, ensure};

/// Before this version of the graph format, a placeholder of unknown shape was written as a scalar.
const FIRST_VERSION_WITH_SCALAR_PLACEHOLDERS: i32 = 22;

/// Ops that are left without a consumer in graphs of which they are no output.
const LEFTOVERS: &[&str] = &["Const", "Switch", "Exit", "VarIsInitializedOp", "ReadVariableOp", "RestoreV2"];

impl Graph {
    /// The endpoint that a user's choices stand for.
    ///
    /// With no `fetch`, the outputs are the signature's, or with no key, the graph's likely ones.
    /// With no `feed`, the inputs are the signature's, or with no key, the placeholders that the outputs reach.
    pub fn endpoint(&self, key: Option<&str>, feed: Option<&[String]>, fetch: Option<&[String]>) -> Result<Endpoint> {
        let declared = key.map(|key| self.signature(Some(key))).transpose()?;
        let tensors = Tensors::of(self)?;
        let outputs = match (fetch, &declared) {
            (Some(names), _) => names.iter().unique().map(|name| tensors.fetched(name)).try_collect()?,
            (None, Some(signature)) => signature.outputs.clone(),
            (None, None) => tensors.likely_outputs()?,
        };
        let mut endpoint = Endpoint { outputs, ..Endpoint::default() };
        endpoint.inputs = match (feed, declared) {
            (Some(names), _) => names.iter().map(|name| tensors.fed(name)).try_collect()?,
            (None, Some(signature)) => signature.inputs,
            (None, None) => tensors.placeholders_behind(&endpoint)?,
        };
        if let Some(twice) = feed.into_iter().flatten().duplicates_by(|name| source(name)).next() {
            bail!("the tensor '{twice}' is fed twice");
        }
        endpoint.inputs.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(endpoint)
    }
}

/// What the graph's nodes say of their outputs.
pub struct Tensors<'g> {
    graph: &'g Graph,
    body: Body<'g>,
}

impl<'g> Tensors<'g> {
    pub fn of(graph: &'g Graph) -> Result<Self> {
        Ok(Self { graph, body: Body::new(graph.nodes())? })
    }

    fn node(&self, tensor: &str) -> Result<&'g NodeDef> {
        let name = TensorName::parse(tensor);
        ensure!(!name.is_control && name.argument.is_none(), "a tensor's name has the form 'node' or 'node:0'");
        Ok(&self.body.nodes[self.body.position(name.node)?])
    }

    /// `None` for a custom op that the model does not declare.
    fn typed(&self, node: &'g NodeDef) -> Option<TypedNode<'g>> {
        let signature = op_signature(&node.op).or_else(|| self.graph.function(&node.op)?.signature.as_ref());
        let signature = signature.or_else(|| self.graph.custom_op(&node.op))?;
        Some(TypedNode::new(node, signature, &NO_BINDINGS))
    }

    pub fn has_default(&self, tensor: &str) -> bool {
        self.node(tensor).is_ok_and(|node| node.op == "PlaceholderWithDefault")
    }

    pub fn dtype(&self, tensor: &str) -> Result<DType> {
        let def = self.node(tensor)?;
        let Some(node) = self.typed(def) else {
            // A call that reaches the custom op refuses it by name, whatever its dtype.
            return Ok(self.dtype_as_consumed(tensor).or_else(|| self.dtype_of_kind(def)).unwrap_or(DType::Variant));
        };
        let (slots, (_, index)) = (node.slots(&node.signature.output_arg)?, source(tensor));
        match slots.get(index) {
            Some(slot) => Ok(slot.dtype),
            None => bail!(
                "node '{}' ({}) has {} outputs, so none numbered {index}",
                node.def.name,
                node.def.op,
                slots.len()
            ),
        }
    }

    fn dtype_as_consumed(&self, tensor: &str) -> Option<DType> {
        self.body.nodes.iter().find_map(|consumer| {
            let position = consumer.input.iter().position(|input| source(input) == source(tensor))?;
            let consumer = self.typed(consumer)?;
            Some(consumer.slots(&consumer.signature.input_arg).ok()?.get(position)?.dtype)
        })
    }

    /// What a custom op's result is taken to be where nothing reads it: its attribute `T`, or else its first input.
    fn dtype_of_kind(&self, node: &NodeDef) -> Option<DType> {
        if let Some(Attr::Type(dtype)) = node.attr.get("T").and_then(|attr| attr.value.as_ref()) {
            return dtype_from_proto(*dtype).ok();
        }
        let input = node.input.first()?;
        let producer = self.typed(self.node(input).ok()?)?;
        Some(producer.slots(&producer.signature.output_arg).ok()?.get(source(input).1)?.dtype)
    }

    fn declared_shape(&self, tensor: &str) -> Result<DeclaredShape> {
        let Some(node) = self.typed(self.node(tensor)?).filter(|node| is_placeholder(node.def)) else {
            return Ok(None);
        };
        let shape = node.attr::<DeclaredShape>("shape")?;
        Ok(shape.filter(|shape| !is_shape_unwritten(&node.def.op, shape, self.graph.producer_version())))
    }

    fn fetched(&self, tensor: &str) -> Result<Port> {
        let dtype = self.dtype(tensor).map_err(|error| error.at(format_args!("fetching '{tensor}'")))?;
        Ok(Port::new(tensor, dtype, None))
    }

    fn fed(&self, tensor: &str) -> Result<Port> {
        let port = || Ok(Port::new(tensor, self.dtype(tensor)?, self.declared_shape(tensor)?));
        let port = port().map_err(|error: Error| error.at(format_args!("feeding '{tensor}'")))?;
        Ok(Port { fallback: self.has_default(tensor).then_some(Fallback::Unfed), ..port })
    }

    fn placeholders_behind(&self, endpoint: &Endpoint) -> Result<Vec<Port>> {
        let is_top_level = |node: &NodeDef| self.node(&node.name).is_ok_and(|named| std::ptr::eq(named, node));
        let reached = self.graph.reachable_nodes(endpoint)?.into_iter();
        let placeholders = reached.filter(|node| is_placeholder(node) && is_top_level(node));
        placeholders.map(|node| self.fed(&format!("{}:0", node.name))).collect()
    }

    /// The results of the nodes that nothing uses, other than those that set up, save or train the model.
    fn likely_outputs(&self) -> Result<Vec<Port>> {
        let nodes = self.body.nodes;
        let used: FxHashSet<&str> = nodes.iter().flat_map(|node| &node.input).map(|input| source(input).0).collect();
        let mut ports = Vec::new();
        for node in nodes.iter().filter(|node| !used.contains(node.name.as_str()) && !self.is_leftover(node)) {
            let slots = self.typed(node).and_then(|node| node.slots(&node.signature.output_arg).ok());
            let is_value = |index: &usize| {
                slots.as_ref().is_none_or(|slots| {
                    !slots[*index].is_ref && !matches!(slots[*index].dtype, DType::Resource | DType::Variant)
                })
            };
            for index in (0..slots.as_ref().map_or(1, Vec::len)).filter(is_value) {
                ports.push(self.fetched(&format!("{}:{index}", node.name))?);
            }
        }
        ensure!(!ports.is_empty(), "no node of the graph looks like an output, so name the tensors to fetch");
        Ok(ports)
    }

    fn is_leftover(&self, node: &NodeDef) -> bool {
        let is_pivot = node.name.ends_with("/switch_t") || node.name.ends_with("/switch_f");
        let is_saver = node.name.starts_with("save/") || node.name.ends_with("/control_dependency");
        is_placeholder(node) || LEFTOVERS.contains(&node.op.as_str()) || is_pivot || is_saver
    }
}

/// Whether a placeholder's shape attribute stands for an unknown rank, although it reads as a scalar's.
pub fn is_shape_unwritten(op: &str, shape: &[Option<usize>], producer_version: i32) -> bool {
    op == "Placeholder" && producer_version < FIRST_VERSION_WITH_SCALAR_PLACEHOLDERS && shape.is_empty()
}

fn is_placeholder(node: &NodeDef) -> bool {
    matches!(node.op.as_str(), "Placeholder" | "PlaceholderV2" | "PlaceholderWithDefault")
}
