//! The planned function, as the boxes of a drawing.

use super::SourceNodes;
use itertools::{Itertools, izip};
use serde::Serialize;
use std::collections::HashMap;
use tfuse::Model;
use tfuse::internal::Staged;
use tfuse_ir::{Block, Function, Node, NodeId, Op, Value};

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Port,
    Cluster,
    Host,
    Control,
}

/// A box. Its inputs come before it.
#[derive(Serialize)]
pub struct Unit {
    kind: Kind,
    title: String,
    /// Source nodes, with the leading one first.
    nodes: Vec<usize>,
    inputs: Vec<usize>,
    types: Vec<String>,
    /// Why it runs on the host.
    reason: Option<&'static str>,
    /// The start of the loop or the branch around it.
    inside: Option<usize>,
}

#[derive(Default)]
pub struct Graph {
    pub units: Vec<Unit>,
    of_nodes: HashMap<NodeId, usize>,
    of_values: HashMap<Value, usize>,
}

impl Graph {
    pub fn new(model: &Model, staged: &Staged, nodes: &mut SourceNodes) -> Self {
        let (mut graph, function) = (Self::default(), staged.function());
        let params = &function.body.params;
        // An optional input has a parameter only if it is given.
        let names = model.inputs().iter().filter(|it| params.len() == model.inputs().len() || !it.is_optional());
        for (&param, name) in izip!(params, names.map(|it| it.name()).chain(std::iter::repeat("input"))) {
            let unit = graph.add(Unit::new(Kind::Port, name, function, &[param]));
            graph.of_values.insert(param, unit);
        }
        graph.block(&function.body, None, staged, nodes);
        for (result, output) in izip!(&function.body.results, model.outputs()) {
            let inputs = graph.units_of([result]);
            graph.add(Unit { inputs, ..Unit::new(Kind::Port, output.name(), function, &[*result]) });
        }
        graph
    }

    pub fn unit_of(&self, node: NodeId) -> Option<usize> {
        self.of_nodes.get(&node).copied()
    }

    fn add(&mut self, unit: Unit) -> usize {
        self.units.push(unit);
        self.units.len() - 1
    }

    fn units_of<'v>(&self, values: impl IntoIterator<Item = &'v Value>) -> Vec<usize> {
        values.into_iter().filter_map(|value| self.of_values.get(value).copied()).unique().collect()
    }

    fn block(&mut self, block: &Block, inside: Option<usize>, staged: &Staged, nodes: &mut SourceNodes) {
        let function = staged.function();
        for (id, node) in block.nodes.iter().map(|&id| (id, &function[id])) {
            let mut unit = Unit::new(Kind::Host, &op_name(node), function, &node.outputs);
            (unit.inputs, unit.inside) = (self.units_of(&node.inputs), inside);
            unit.nodes.extend(nodes.position(&node.origin));
            match &node.op {
                Op::Const(_) => continue,
                // It only renames memory.
                Op::Reshape(_) => {
                    self.of_values.extend(unit.inputs.first().map(|&unit| (node.outputs[0], unit)));
                    continue;
                }
                Op::Cluster => {
                    let mut used = Vec::new();
                    function.for_each_use(node, &mut |value| used.push(value));
                    function.walk_node(node, &mut |inner| unit.nodes.extend(nodes.position(&inner.origin)));
                    unit.title = unit.nodes.iter().map(|&node| &nodes.all[node].op).unique().join(" + ");
                    let weights =
                        used.iter().filter_map(|&value| function.constant(value).and(function.producer(value)));
                    let weights = weights.filter_map(|constant| nodes.position(&constant.origin));
                    unit.nodes = unit.nodes.into_iter().chain(weights).unique().collect();
                    (unit.kind, unit.inputs) = (Kind::Cluster, self.units_of(&used));
                }
                _ if node.regions.is_empty() => unit.reason = Some(staged.why_on_host(node)),
                _ => {
                    let (inputs, own) = (std::mem::take(&mut unit.inputs), unit.nodes.clone());
                    let start = Unit::new(Kind::Control, &unit.title, function, &node.inputs);
                    let start = self.add(Unit { inputs, nodes: own, inside, ..start });
                    for region in &node.regions {
                        self.of_values.extend(region.params.iter().map(|&param| (param, start)));
                        self.block(region, Some(start), staged, nodes);
                    }
                    unit.inputs = self.units_of(node.regions.iter().flat_map(|region| &region.results));
                    unit.inputs.extend((!unit.inputs.contains(&start)).then_some(start));
                    (unit.kind, unit.title) = (Kind::Control, format!("end of {}", unit.title));
                }
            }
            let unit = self.add(unit);
            self.of_nodes.insert(id, unit);
            self.of_values.extend(node.outputs.iter().map(|&output| (output, unit)));
        }
    }
}

impl Unit {
    fn new(kind: Kind, title: &str, function: &Function, values: &[Value]) -> Self {
        let types = values.iter().map(|&value| function.ty(value).to_string()).collect();
        Self { kind, title: title.to_owned(), nodes: Vec::new(), inputs: Vec::new(), types, reason: None, inside: None }
    }
}

/// TensorFlow's name for a plain op, and the IR's for one with regions or with no origin.
fn op_name(node: &Node) -> String {
    let own = || format!("{:#}", node.op).chars().take_while(char::is_ascii_alphanumeric).collect();
    node.origin.op().filter(|_| node.regions.is_empty()).map_or_else(own, str::to_owned)
}
