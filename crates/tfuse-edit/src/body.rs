//! The nodes of a graph or of a function, as a directed graph.

use crate::document::{Function, Ops};
use crate::nodes::{Node, plain_op, tensor_name};
use anyhow::{Context, Result, bail};
use rustc_hash::{FxHashMap, FxHashSet};
use tfuse_tf::TensorName;

#[derive(Clone, Copy)]
pub struct Edge {
    /// `None` for a function's argument.
    pub source: Option<usize>,
    /// `None` for a control input.
    pub output: Option<usize>,
}

/// It holds positions, so the nodes may change as long as they keep them.
pub struct Links {
    positions: FxHashMap<String, usize>,
    /// For each node, one for each of its inputs.
    pub inputs: Vec<Vec<Edge>>,
}

impl Links {
    pub fn new(nodes: &[Node], ops: &Ops) -> Self {
        let positions = nodes.iter().map(|node| node.name.clone()).zip(0..).collect();
        let mut links = Self { positions, inputs: Vec::new() };
        let edge = |input: &String| {
            let name = TensorName::parse(input);
            let source = links.position(name.node);
            let offset = source.and_then(|source| ops.typed(&nodes[source])?.output_offset(name.argument?).ok());
            Edge { source, output: (!name.is_control).then(|| name.index.saturating_add(offset.unwrap_or(0))) }
        };
        links.inputs = nodes.iter().map(|node| node.input.iter().map(edge).collect()).collect();
        links
    }

    pub fn position(&self, name: &str) -> Option<usize> {
        self.positions.get(name).copied()
    }

    /// The node behind a tensor's name, and which of its outputs that is.
    pub fn find(&self, tensor: &str) -> Result<(usize, usize)> {
        let name = TensorName::parse(tensor);
        Ok((self.position(name.node).with_context(|| format!("there is no node '{}'", name.node))?, name.index))
    }

    pub fn sources(&self, node: usize) -> impl Iterator<Item = usize> {
        self.inputs[node].iter().filter_map(|edge| edge.source)
    }

    /// For each node, those that take it as an input, with that input's position.
    pub fn readers(&self) -> Vec<Vec<(usize, usize)>> {
        let mut readers = vec![Vec::new(); self.inputs.len()];
        for (node, edges) in self.inputs.iter().enumerate() {
            let sources = edges.iter().enumerate().filter_map(|(input, edge)| Some((input, edge.source?)));
            sources.for_each(|(input, source)| readers[source].push((node, input)));
        }
        readers
    }

    /// Marks some nodes and all that they need.
    pub fn upstream(&self, roots: impl IntoIterator<Item = usize>) -> Vec<bool> {
        reached(self.inputs.len(), roots, |node| self.sources(node))
    }

    /// Marks some nodes and all that need them.
    pub fn downstream(&self, roots: impl IntoIterator<Item = usize>) -> Vec<bool> {
        let readers = self.readers();
        reached(readers.len(), roots, |node| readers[node].iter().map(|&(reader, _)| reader))
    }

    /// Each node after its inputs, but for the edges that close TensorFlow 1's loops.
    pub fn order(&self, nodes: &[Node]) -> Result<Vec<usize>> {
        let counts = |source: &usize| plain_op(&nodes[*source]) != "NextIteration";
        let mut waiting: Vec<_> = (0..nodes.len()).map(|node| self.sources(node).filter(counts).count()).collect();
        let mut order: Vec<_> = (0..nodes.len()).filter(|&node| waiting[node] == 0).collect();
        let (readers, mut next) = (self.readers(), 0);
        while let Some(&node) = order.get(next) {
            next += 1;
            for &(reader, _) in readers[node].iter().filter(|_| counts(&node)) {
                waiting[reader] -= 1;
                order.extend((waiting[reader] == 0).then_some(reader));
            }
        }
        match waiting.iter().position(|&count| count > 0) {
            Some(node) => bail!("the graph has a cycle before node '{}'", nodes[node].name),
            None => Ok(order),
        }
    }

    /// Marks the nodes whose outputs lie inside one of TensorFlow 1's loops or branches, so that none can be cut.
    pub fn guarded(&self, nodes: &[Node]) -> Result<Vec<bool>> {
        let mut depths = vec![0usize; nodes.len()];
        for node in self.order(nodes)? {
            let depth = self.sources(node).map(|source| depths[source]).max().unwrap_or(0);
            let follows = |op| self.sources(node).any(|source| plain_op(&nodes[source]) == op);
            depths[node] = match plain_op(&nodes[node]) {
                "Enter" => depth + 1,
                "Switch" | "_SwitchN" if !follows("LoopCond") => depth + 1,
                "Merge" if !follows("NextIteration") => depth.saturating_sub(1),
                "Exit" => depth.saturating_sub(1),
                _ => depth,
            };
        }
        Ok(depths.into_iter().map(|depth| depth > 0).collect())
    }
}

fn reached<I: Iterator<Item = usize>>(
    count: usize,
    roots: impl IntoIterator<Item = usize>,
    next: impl Fn(usize) -> I,
) -> Vec<bool> {
    let (mut marks, mut pending) = (vec![false; count], Vec::from_iter(roots));
    while let Some(node) = pending.pop() {
        if !std::mem::replace(&mut marks[node], true) {
            pending.extend(next(node));
        }
    }
    marks
}

/// The names that a body's nodes have, and new ones.
#[derive(Default)]
pub struct Names {
    taken: FxHashSet<String>,
    /// The last number that was added to each name.
    counts: FxHashMap<String, usize>,
}

impl Names {
    pub fn of(nodes: &[Node]) -> Self {
        Self { taken: nodes.iter().map(|node| node.name.clone()).collect(), ..Self::default() }
    }

    pub fn is_taken(&self, name: &str) -> bool {
        self.taken.contains(name)
    }

    pub fn fresh(&mut self, wanted: &str) -> String {
        let mut name = wanted.to_owned();
        while !self.taken.insert(name.clone()) {
            let count = self.counts.entry(wanted.to_owned()).or_default();
            *count += 1;
            name = format!("{wanted}_{count}");
        }
        name
    }
}

impl Function {
    /// Spells tensors as a graph does, `node:2`, in the place of `node:argument:0`.
    pub fn number_outputs(&mut self, ops: &Ops) -> Result<()> {
        self.respell(|producer, name| {
            let Some(argument) = name.argument else { return Ok(tensor_name(name.node, name.index)) };
            let typed = ops.typed(producer).with_context(|| format!("the op {} is unknown", producer.op))?;
            Ok(tensor_name(name.node, typed.output_offset(argument)?.saturating_add(name.index)))
        })
    }

    /// Undoes [`Self::number_outputs`].
    pub fn name_outputs(&mut self, ops: &Ops) -> Result<()> {
        self.respell(|producer, name| {
            let typed = ops.typed(producer).with_context(|| format!("the op {} is unknown", producer.op))?;
            let mut index = name.index;
            for arg in &typed.signature.output_arg {
                match index.checked_sub(typed.count(arg)?) {
                    Some(rest) => index = rest,
                    None => return Ok(format!("{}:{}:{index}", name.node, arg.name)),
                }
            }
            bail!("node '{}' has no output numbered {}", name.node, name.index)
        })
    }

    fn respell(&mut self, spell: impl Fn(&Node, TensorName) -> Result<String>) -> Result<()> {
        let producers: FxHashMap<&str, &Node> = self.nodes.iter().map(|node| (node.name.as_str(), node)).collect();
        let respelled = |text: &String| {
            let name = TensorName::parse(text);
            producers.get(name.node).filter(|_| !name.is_control).map_or(Ok(text.clone()), |node| spell(node, name))
        };
        let tensors = self.nodes.iter().flat_map(|node| &node.input).chain(self.def.ret.values());
        let spelled = tensors.map(respelled).collect::<Result<Vec<_>>>();
        let spelled = spelled.with_context(|| format!("function '{}'", self.name()))?;
        let tensors = self.nodes.iter_mut().flat_map(|node| &mut node.input).chain(self.def.ret.values_mut());
        tensors.zip(spelled).for_each(|(tensor, spelled)| *tensor = spelled);
        Ok(())
    }
}
