//! Putting the nodes of called functions in the place of their calls.

use crate::body::{Links, Names};
use crate::document::{Document, Function, Ops};
use crate::nodes::{self, Node, attribute, control_inputs, data_inputs, plain_op, tensor_name, type_list};
use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use rustc_hash::FxHashMap;
use tfuse_format::proto::attr_value::Value;
use tfuse_tf::TensorName;

/// Calls that each call twice grow a small file exponentially.
const MAX_NODES: usize = 2_000_000;
const MAX_DEPTH: usize = 128;

/// The attribute that ties a node to the device of others, as `loc:@NAME`.
pub const COLOCATION: &str = "_class";

impl Document {
    /// A node keeps its name unless that is taken, so the first of `roots` get theirs. A call of the graph itself
    /// stays as a node that hands on its results, since signatures name it.
    pub(crate) fn inline_calls(&mut self, roots: &[String]) -> Result<()> {
        // Inlined nodes would have to be tied to the loop or the branch around the call.
        if has_switches(&self.nodes) {
            return Ok(());
        }
        let (ops, nodes) = (self.ops(), std::mem::take(&mut self.nodes));
        let functions = self.functions.iter().map(|function| (function.name(), function)).collect();
        let mut inliner = Inliner { ops: &ops, functions, names: Names::of(&nodes), nodes: Vec::new() };
        let links = Links::new(&nodes, &ops);
        let first = links.upstream(roots.iter().filter_map(|root| Some(links.find(root).ok()?.0)));
        for (_, node) in nodes.into_iter().enumerate().sorted_by_key(|&(position, _)| !first[position]) {
            let Some(call) = inliner.call(&node, 0)? else {
                inliner.nodes.push(node);
                continue;
            };
            let dtypes = ops.outputs(&node).unwrap_or_default().iter().map(|slot| slot.dtype).collect_vec();
            let inputs = [call.results, call.after].concat();
            inliner.nodes.push(match dtypes.is_empty() {
                true => nodes::new(&node.name, "NoOp", inputs, []),
                false => nodes::new(&node.name, "IdentityN", inputs, [("T", type_list(dtypes))]),
            });
        }
        self.nodes = inliner.nodes;
        Ok(())
    }
}

fn has_switches(nodes: &[Node]) -> bool {
    nodes.iter().any(|node| matches!(plain_op(node), "Switch" | "_SwitchN" | "Enter"))
}

struct Inliner<'a> {
    ops: &'a Ops,
    functions: FxHashMap<&'a str, &'a Function>,
    names: Names,
    nodes: Vec<Node>,
}

/// What became of an argument, a call or a node.
enum Fate {
    Renamed(String),
    Inlined(Call),
}

struct Call {
    results: Vec<String>,
    /// The control inputs that stand for its effects, which happen whenever any result is used.
    after: Vec<String>,
}

struct Scope(FxHashMap<String, Fate>);

impl Scope {
    /// The inputs that take the place of one.
    fn resolve(&self, input: &str) -> Vec<String> {
        let name = TensorName::parse(input);
        let control = |tensor: &str| format!("^{}", TensorName::parse(tensor).node);
        match self.0.get(name.node) {
            None => vec![input.to_owned()],
            Some(Fate::Renamed(node)) if name.is_control => vec![control(node)],
            Some(Fate::Renamed(node)) => vec![tensor_name(node, name.index)],
            Some(Fate::Inlined(Call { results, after })) if name.is_control => {
                results.iter().map(|result| control(result)).chain(after.iter().cloned()).collect()
            }
            Some(Fate::Inlined(Call { results, after })) => {
                results.get(name.index).into_iter().chain(after).cloned().collect()
            }
        }
    }

    fn rewired(&self, node: &Node) -> Node {
        let mut node = node.clone();
        node.input = data_first(node.input.iter().flat_map(|input| self.resolve(input)));
        node
    }
}

fn data_first(inputs: impl Iterator<Item = String>) -> Vec<String> {
    let (control, data): (Vec<_>, Vec<_>) = inputs.partition(|input| input.starts_with('^'));
    data.into_iter().chain(control.into_iter().unique()).collect()
}

impl<'a> Inliner<'a> {
    /// A function with attributes of its own is a template, and stays a call.
    fn callee(&self, node: &Node) -> Option<&'a Function> {
        let name = match (node.op.as_str(), attribute(node, "f")) {
            ("PartitionedCall" | "StatefulPartitionedCall" | "BatchFunction", Some(Value::Func(f))) => &f.name,
            _ => &node.op,
        };
        let can_inline = |function: &&Function| function.signature().attr.is_empty() && !has_switches(&function.nodes);
        self.functions.get(name.as_str()).copied().filter(can_inline)
    }

    /// Inlines a node whose inputs are final, if it is a call.
    fn call(&mut self, node: &Node, depth: usize) -> Result<Option<Call>> {
        let Some(function) = self.callee(node) else { return Ok(None) };
        ensure!(depth < MAX_DEPTH, "function '{}' is recursive, or over {MAX_DEPTH} calls deep", function.name());
        self.body(node, function.clone(), depth).map(Some)
    }

    fn body(&mut self, call: &Node, mut function: Function, depth: usize) -> Result<Call> {
        function.number_outputs(self.ops)?;
        let (signature, arguments) = (function.signature(), data_inputs(call).collect_vec());
        ensure!(arguments.len() == signature.input_arg.len(), "node '{}' has the wrong number of inputs", call.name);
        let argument = |tensor: TensorName| {
            Fate::Inlined(Call { results: vec![tensor_name(tensor.node, tensor.index)], after: Vec::new() })
        };
        let names = signature.input_arg.iter().map(|arg| arg.name.clone());
        let mut scope = Scope(names.zip(arguments.into_iter().map(argument)).collect());

        let links = Links::new(&function.nodes, self.ops);
        for position in links.order(&function.nodes)? {
            ensure!(self.nodes.len() < MAX_NODES, "the graph has over {MAX_NODES} nodes when inlined");
            let mut node = scope.rewired(&function.nodes[position]);
            if links.sources(position).next().is_none() {
                node.input = data_first(node.input.iter().chain(control_inputs(call)).cloned());
            }
            if node.device.is_empty() {
                node.device = call.device.clone();
            }
            if let Some(inner) = self.call(&node, depth + 1)? {
                scope.0.insert(node.name.clone(), Fate::Inlined(inner));
            } else {
                let own = std::mem::take(&mut node.name);
                let wanted = if self.names.is_taken(&own) { format!("{}/{own}", call.name) } else { own.clone() };
                node.name = self.names.fresh(&wanted);
                node.attr.remove(COLOCATION);
                scope.0.insert(own, Fate::Renamed(node.name.clone()));
                self.nodes.push(node);
            }
        }

        let mut inputs = Vec::new();
        for arg in &signature.output_arg {
            let tensor = function.def.ret.get(&arg.name);
            inputs.extend(scope.resolve(tensor.with_context(|| format!("'{}' lacks a result", signature.name))?));
        }
        inputs.extend(function.def.control_ret.values().flat_map(|node| scope.resolve(&format!("^{node}"))));
        let (after, results): (Vec<_>, Vec<_>) =
            data_first(inputs.into_iter()).into_iter().partition(|input| input.starts_with('^'));
        if after.len() <= 1 {
            return Ok(Call { results, after });
        }
        // One node gathers them, so that each reader of a result gains only one input.
        let effects = self.names.fresh(&format!("{}/effects", call.name));
        self.nodes.push(nodes::new(&effects, "NoOp", after, []));
        Ok(Call { results, after: vec![format!("^{effects}")] })
    }
}
