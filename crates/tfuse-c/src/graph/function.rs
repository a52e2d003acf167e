//! Making a function of some of a graph's nodes.

use super::{Node, Nodes, Operation, Port, Source};
use crate::attrs::Attr;
use crate::error::{Result, ensure, fail};
use crate::library::Function;
use itertools::Itertools;
use prost::Message;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use std::hash::BuildHasher;
use std::sync::Arc;
use tfuse_format::proto::op_def::{ArgDef, AttrDef};
use tfuse_format::proto::{FunctionDef, NodeDef, OpDef};

/// What goes into a function.
pub struct Outline<'a> {
    pub name: &'a str,
    pub appends_hash: bool,
    pub description: Option<&'a str>,
    /// `None` for all nodes but the inputs'.
    pub body: Option<Vec<Arc<Operation>>>,
    pub inputs: Vec<Port>,
    pub outputs: Vec<Port>,
    pub output_names: Option<Vec<&'a str>>,
    pub controls: Vec<Arc<Operation>>,
    pub control_names: Option<Vec<&'a str>>,
}

/// Arguments and nodes share one set of names. Each comes with the next number to try after it.
#[derive(Default)]
struct Scope(FxHashMap<String, usize>);

impl Scope {
    fn unique(&mut self, base: &str) -> String {
        let mut name = base.to_owned();
        while self.0.contains_key(&name) {
            let next = self.0.entry(base.to_owned()).or_default();
            name = format!("{base}_{next}");
            *next += 1;
        }
        self.0.insert(name.clone(), 0);
        name
    }

    /// An argument's name starts with a letter, and has only small letters, digits and underscores.
    fn argument(&mut self, node: &str) -> String {
        let plain = node.to_ascii_lowercase().replace(|it: char| !it.is_ascii_alphanumeric(), "_");
        self.unique(plain.find(|it: char| it.is_ascii_alphabetic()).map_or("unknown", |start| &plain[start..]))
    }
}

impl Nodes {
    pub fn function(&self, outline: &Outline) -> Result<Function> {
        let (inputs, outputs) = (self.arguments(&outline.inputs)?, self.arguments(&outline.outputs)?);
        let body = self.body(outline, &inputs)?;
        let (mut scope, mut signature) = (Scope::default(), OpDef::default());
        let argument =
            |name: String, source: Source| ArgDef { name, r#type: self.dtype(source).0, ..ArgDef::default() };
        for (position, &source) in outputs.iter().enumerate() {
            let given = outline.output_names.as_ref().map(|names| names[position]);
            let name = scope.argument(given.unwrap_or(&self.all[source.node].def.name));
            ensure!(given.is_none_or(|given| given == name), "output {position} has a name that is taken or not valid");
            signature.output_arg.push(argument(name, source));
        }

        let (mut tensors, mut nodes) = (FxHashMap::default(), FxHashMap::default());
        for &source in &inputs {
            let name = scope.argument(&self.all[source.node].def.name);
            ensure!(tensors.insert(source, name.clone()).is_none(), "'{}' is an input twice", self.tensor_name(source));
            nodes.insert(source.node, name.clone());
            signature.input_arg.push(argument(name, source));
        }
        for node in &body {
            let (name, Operation { id, signature, .. }) = (scope.unique(&node.def.name), &*node.operation);
            for (argument, range) in signature.ranges(&node.def, &signature.output_arg)? {
                for (index, output) in range.enumerate() {
                    tensors.entry(Source { node: *id, output }).or_insert_with(|| format!("{name}:{argument}:{index}"));
                }
            }
            nodes.insert(*id, name);
        }
        let tensor = |source: &Source| match tensors.get(source) {
            Some(name) => Ok(name.clone()),
            None => fail!(InvalidArgument, "'{}' is neither in the function nor its input", self.tensor_name(*source)),
        };
        let node_name = |id: &usize| match nodes.get(id) {
            Some(name) => Ok(name.clone()),
            None => fail!(InvalidArgument, "node '{}' is not in the function", self.all[*id].def.name),
        };

        let mut def = FunctionDef::default();
        for node in &body {
            let controls = node.controls.iter().map(|id| node_name(id).map(|name| format!("^{name}")));
            let input = node.inputs.iter().map(tensor).chain(controls).try_collect()?;
            let inner = NodeDef { name: node_name(&node.operation.id)?, input, ..self.node_def(node) };
            def.node_def.push(inner.encode_to_vec().into());
            signature.is_stateful |= node.operation.signature.is_stateful;
            signature.attr.extend(placeholders(node));
        }
        signature.attr = signature.attr.into_iter().unique_by(|attr| attr.name.clone()).collect();
        for (arg, source) in signature.output_arg.iter().zip(&outputs) {
            def.ret.insert(arg.name.clone(), tensor(source)?);
        }
        for (position, control) in outline.controls.iter().enumerate() {
            let name = outline.control_names.as_ref().map_or(&*control.name, |names| names[position]);
            let is_new = def.control_ret.insert(name.to_owned(), node_name(&self.id(control)?)?).is_none();
            ensure!(is_new, "two control outputs are named '{name}'");
        }
        signature.control_output = def.control_ret.keys().cloned().collect();
        outline.description.unwrap_or_default().clone_into(&mut signature.description);
        let hash = FxBuildHasher.hash_one((def.encode_to_vec(), signature.encode_to_vec()));
        signature.name = if outline.appends_hash { format!("{}_{hash:x}", outline.name) } else { outline.name.into() };
        Ok(Function::new(FunctionDef { signature: Some(signature), ..def }))
    }

    fn arguments(&self, ports: &[Port]) -> Result<Vec<Source>> {
        let argument = |port: &Port| {
            ensure!(
                !port.dtype()?.is_ref(),
                "node '{}' gives a reference, which cannot be an argument",
                port.operation.name
            );
            self.source(port)
        };
        ports.iter().map(argument).collect()
    }

    fn body(&self, outline: &Outline, inputs: &[Source]) -> Result<Vec<&Node>> {
        if let Some(operations) = &outline.body {
            return operations.iter().unique_by(|it| it.id).map(|it| Ok(&self.all[self.id(it)?])).collect();
        }
        for Port { operation, .. } in &outline.inputs {
            let name = &operation.name;
            ensure!(operation.types.outputs.len() == 1, "input '{name}' has several outputs, so list the body's nodes");
        }
        let left_out: FxHashSet<_> = inputs.iter().map(|source| source.node).collect();
        Ok(self.all.iter().filter(|node| !left_out.contains(&node.operation.id)).collect())
    }
}

/// The attributes that a node takes from its function's.
fn placeholders(node: &Node) -> impl Iterator<Item = AttrDef> {
    node.operation.signature.attr.iter().filter_map(|declared| match &node.def.attr.get(&declared.name)?.value {
        Some(Attr::Placeholder(name)) => {
            Some(AttrDef { name: name.clone(), r#type: declared.r#type.clone(), ..AttrDef::default() })
        }
        _ => None,
    })
}
