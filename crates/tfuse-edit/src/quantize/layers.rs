//! Finding the ops that have weights, and where in the graph those weights and the ops' inputs are read.

use crate::body::{Edge, Links};
use crate::document::{Document, Ops};
use crate::flat::effects;
use crate::nodes::{Node, attribute, plain_op, tensor_name};
use anyhow::Result;
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use tfuse_format::proto::attr_value::Value;
use tfuse_format::proto::{DataType, NodeDef};
use tfuse_tf::{TensorName, functions_named_by};

/// An input of one of the graph's own nodes.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Site {
    pub node: usize,
    pub input: usize,
}

/// What an op does with the axes of its weights, which are counted from the last.
#[derive(Clone, PartialEq)]
pub enum Role {
    /// Integer kernels take it if it has an `input`. They pair neighbours along `depth`.
    Product {
        channels: Vec<usize>,
        depth: usize,
        input: Option<usize>,
    },
    Depthwise,
    Table,
}

/// One op's use of some weights.
pub struct Use {
    pub name: String,
    pub op: String,
    pub role: Role,
    /// It may lie outside the op's loop or branch.
    pub weights: Site,
    /// The op's position, if it is in the graph itself and outside any loop or branch.
    pub position: Option<usize>,
}

pub struct Survey<'d> {
    pub nodes: &'d [Node],
    pub links: Links,
    pub readers: Vec<Vec<(usize, usize)>>,
    guarded: Vec<bool>,
    /// Whether a node's results can differ between calls.
    varies: Vec<bool>,
    /// Each function's nodes with their links, and the nodes that call it, each with its own function.
    bodies: FxHashMap<&'d str, (&'d crate::document::Function, Links)>,
    callers: FxHashMap<&'d str, Vec<(Option<&'d str>, usize)>>,
}

impl<'d> Survey<'d> {
    pub fn new(document: &'d Document, ops: &Ops) -> Result<Self> {
        let nodes = &document.nodes[..];
        let links = Links::new(nodes, ops);
        let (guarded, effects) = (links.guarded(nodes)?, effects(nodes, &links, ops));
        let inputs = document.meta.signature_def.values().flat_map(|signature| signature.inputs.values());
        let fed = inputs.flat_map(crate::signatures::tensors_of).filter_map(|it| Some(links.find(&it).ok()?.0));
        let starts =
            (0..nodes.len()).filter(|&at| effects[at] || guarded[at] || nodes[at].op.starts_with("Placeholder"));
        let varies = links.downstream(starts.chain(fed));
        let calls = document.bodies().flat_map(|(caller, nodes)| {
            (0..).zip(nodes).flat_map(move |(at, node)| functions_named_by(node).map(move |name| (name, (caller, at))))
        });
        let callers = calls.into_group_map().into_iter().collect();
        let bodies = document.functions.iter().map(|it| (it.name(), (it, Links::new(&it.nodes, ops)))).collect();
        Ok(Self { nodes, readers: links.readers(), links, guarded, varies, bodies, callers })
    }

    /// In the order in which the graph runs, and then those in functions.
    pub fn uses(&self) -> Result<Vec<Use>> {
        let own = self.links.order(self.nodes)?.into_iter().map(|position| (None, position));
        let bodies = self.bodies.iter().sorted_by_key(|(name, _)| **name);
        let inner = bodies.flat_map(|(&name, (function, _))| (0..function.nodes.len()).map(move |at| (Some(name), at)));
        let mut uses = Vec::new();
        for (body, position) in own.chain(inner) {
            let node = &self.body(body).0[position];
            let position_outside = (body.is_none() && !self.guarded[position]).then_some(position);
            // An op on constants alone is folded, and what reads it has the weights.
            for (input, role) in roles(node).into_iter().filter(|_| body.is_some() || self.varies[position]) {
                uses.extend(self.sites_behind(body, Site { node: position, input }).into_iter().map(|weights| Use {
                    name: node.name.clone(),
                    op: node.op.clone(),
                    role: role.clone(),
                    weights,
                    position: position_outside,
                }));
            }
        }
        Ok(uses)
    }

    pub fn source(&self, site: Site) -> Option<usize> {
        self.links.inputs[site.node].get(site.input).filter(|edge| edge.output.is_some())?.source
    }

    pub fn tensor(&self, site: Site) -> String {
        let name = TensorName::parse(&self.nodes[site.node].input[site.input]);
        tensor_name(name.node, name.index)
    }

    fn body(&self, name: Option<&str>) -> (&[Node], &Links) {
        name.map_or((self.nodes, &self.links), |name| (&self.bodies[name].0.nodes, &self.bodies[name].1))
    }

    /// Where the graph hands over the constants that an input gets, perhaps through loops and branches.
    fn sites_behind(&self, body: Option<&'d str>, site: Site) -> Vec<Site> {
        let (mut pending, mut seen, mut found) = (vec![(body, site)], FxHashSet::default(), Vec::new());
        while let Some((body, site)) = pending.pop() {
            let (nodes, links) = self.body(body);
            let edge = links.inputs[site.node].get(site.input).filter(|_| seen.insert((body, site)));
            match (edge, body) {
                (Some(&Edge { source: Some(source), output: Some(_) }), None) if !self.varies[source] => {
                    found.push(site)
                }
                (Some(&Edge { source: Some(node), output: Some(_) }), _) => {
                    pending.extend(passed_on(&nodes[node]).map(|input| (body, Site { node, input })));
                }
                (Some(Edge { source: None, .. }), Some(function)) => {
                    pending.extend(self.call_sites(function, &nodes[site.node].input[site.input]));
                }
                _ => {}
            }
        }
        found
    }

    /// The inputs that an argument of a function always equals.
    fn call_sites(&self, name: &'d str, argument: &str) -> Vec<(Option<&'d str>, Site)> {
        let (function, links) = &self.bodies[name];
        let signature = function.signature();
        let Some(position) = signature.input_arg.iter().position(|arg| arg.name == argument) else { return Vec::new() };
        let result = signature.output_arg.get(position).and_then(|arg| function.def.ret.get(&arg.name));
        let before = |tensor: &&String| {
            let node = &function.nodes[links.find(tensor).ok()?.0];
            node.input.first().filter(|_| node.op == "Identity")
        };
        let is_invariant =
            std::iter::successors(result, before).take(function.nodes.len() + 1).any(|it| it == argument);
        let site = |&(caller, node): &(Option<&'d str>, usize)| {
            let input = match self.body(caller).0[node].op.trim_start_matches("Stateless") {
                "While" if is_invariant => position,
                "If" | "Case" => position + 1,
                "PartitionedCall" | "StatefulPartitionedCall" => position,
                _ => return None,
            };
            Some((caller, Site { node, input }))
        };
        self.callers.get(name).into_iter().flatten().filter_map(site).collect()
    }
}

/// The input whose elements a node hands on, with the same last axes.
fn passed_on(node: &NodeDef) -> Option<usize> {
    match plain_op(node) {
        "Identity" | "Switch" | "StopGradient" | "StridedSlice" | "Slice" | "SplitV" | "ExpandDims" => Some(0),
        "Enter" if is_set(node, "is_constant") => Some(0),
        "Split" => Some(1),
        _ => None,
    }
}

fn is_set(node: &NodeDef, flag: &str) -> bool {
    attribute(node, flag) == Some(&Value::B(true))
}

/// The inputs of an op on float32 that may be weights.
fn roles(node: &NodeDef) -> Vec<(usize, Role)> {
    let is_float = |name: &&str| attribute(node, name) == Some(&Value::Type(DataType::DtFloat.into()));
    if !["T", "Tparams", "Tout"].iter().any(is_float) {
        return Vec::new();
    }
    let product = |channel: usize, input| Role::Product { channels: vec![channel], depth: 1 - channel, input };
    let turned = |flags: [&str; 2]| usize::from(flags.iter().any(|flag| is_set(node, flag)));
    match node.op.as_str() {
        "MatMul" | "BatchMatMul" | "BatchMatMulV2" | "BatchMatMulV3" => vec![
            (0, product(1 - turned(["transpose_a", "adj_x"]), None)),
            (1, product(turned(["transpose_b", "adj_y"]), Some(0))),
        ],
        "Conv" | "Conv2D" | "Conv3D" => vec![(1, product(0, Some(0)))],
        "Conv2DBackpropInput" | "Conv3DBackpropInputV2" => vec![(1, product(1, None))],
        "DepthwiseConv2dNative" => vec![(1, Role::Depthwise)],
        "Einsum" => einsum(node).unwrap_or_default(),
        "LSTMBlockCell" => vec![(3, product(0, None))],
        "BlockLSTM" | "BlockLSTMV2" => vec![(4, product(0, None))],
        "GRUBlockCell" => vec![(2, product(0, None)), (3, product(0, None))],
        "Gather" | "GatherV2" | "GatherNd" => vec![(0, Role::Table)],
        op if op.starts_with("SparseSegment") && !op.contains("Grad") => vec![(0, Role::Table)],
        _ => Vec::new(),
    }
}

fn einsum(node: &NodeDef) -> Option<Vec<(usize, Role)>> {
    let Value::S(equation) = attribute(node, "equation")? else { return None };
    let (operands, result) = str::from_utf8(equation).ok()?.split_once("->")?;
    let operands: [&str; 2] = operands.split(',').collect_array()?;
    let role = |(position, labels): (usize, &str)| {
        let labels = || labels.chars().rev().take_while(|&label| label != '.');
        let (channels, depth) =
            (labels().positions(|it| result.contains(it)), labels().position(|it| !result.contains(it))?);
        Some((position, Role::Product { channels: channels.collect(), depth, input: (position == 1).then_some(0) }))
    };
    Some(operands.into_iter().enumerate().filter_map(role).collect())
}
