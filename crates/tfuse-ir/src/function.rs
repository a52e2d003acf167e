//! Functions, blocks, nodes and values.

use crate::{Dims, Effect, HostOp, Literal, Op, Origin, Type};
use smallvec::SmallVec;
use std::ops::{Index, IndexMut};
use tfuse_tensor::{DType, Dim, Symbol, Tensor};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Value(u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct NodeId(u32);

pub type Values = SmallVec<[Value; 4]>;

impl Value {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl NodeId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// Nodes in the order in which they run. They may use the values and symbols of the blocks around them.
#[derive(Clone, Debug, Default)]
pub struct Block {
    pub params: Vec<Value>,
    /// Symbols that take their value from the dimension of a parameter at which they first stand alone.
    pub defines: Vec<Symbol>,
    pub nodes: Vec<NodeId>,
    pub results: Vec<Value>,
}

#[derive(Clone, Debug)]
pub struct Node {
    pub op: Op,
    pub inputs: Values,
    pub outputs: Values,
    pub regions: Vec<Block>,
    /// As [`Block::defines`], from the outputs; or the one symbol of an [`Op::Measure`].
    pub defines: Vec<Symbol>,
    pub origin: Origin,
}

impl Node {
    pub fn new(op: Op, inputs: &[Value], origin: Origin) -> Self {
        Self { op, inputs: inputs.into(), outputs: Values::new(), regions: Vec::new(), defines: Vec::new(), origin }
    }
}

/// Nodes and values live in tables. Only those that the body reaches are part of the function.
#[derive(Clone, Debug, Default)]
pub struct Function {
    pub body: Block,
    nodes: Vec<Node>,
    values: Vec<(Type, Option<NodeId>)>,
    symbol_count: u32,
}

impl Function {
    /// An empty function in which the symbols of `other` keep their meaning.
    pub fn with_symbols_of(other: &Function) -> Self {
        Self { symbol_count: other.symbol_count, ..Self::default() }
    }

    pub fn new_symbol(&mut self, signed: bool) -> Symbol {
        self.symbol_count += 1;
        Symbol { index: self.symbol_count - 1, signed }
    }

    /// A value that no node defines: a block's parameter.
    pub fn new_param(&mut self, ty: Type) -> Value {
        self.values.push((ty, None));
        Value(self.values.len() as u32 - 1)
    }

    /// Adds a node to the table, with further outputs of the given types. It is in no block yet.
    pub fn new_node(&mut self, mut node: Node, outputs: impl IntoIterator<Item = Type>) -> NodeId {
        let id = NodeId(self.nodes.len() as u32);
        node.outputs.extend(outputs.into_iter().map(|ty| self.new_param(ty)));
        node.outputs.iter().for_each(|output| self.values[output.index()].1 = Some(id));
        self.nodes.push(node);
        id
    }

    pub fn ty(&self, value: Value) -> &Type {
        &self.values[value.index()].0
    }

    pub fn definition(&self, value: Value) -> Option<NodeId> {
        self.values[value.index()].1
    }

    /// The node must be one of this function's own, and not a copy.
    pub fn id_of(&self, node: &Node) -> NodeId {
        NodeId(self.nodes.element_offset(node).expect("the node lies in the table") as u32)
    }

    pub fn producer(&self, value: Value) -> Option<&Node> {
        Some(&self[self.definition(value)?])
    }

    /// The host op that made a value, if it is a `T`, and its inputs.
    pub fn made_by<T: HostOp>(&self, value: Value) -> Option<(&T, &[Value])> {
        let Node { op: Op::Host(host), inputs, .. } = self.producer(value)? else { return None };
        Some((host.downcast()?, inputs))
    }

    pub fn constant(&self, value: Value) -> Option<&Tensor> {
        match &self.producer(value)?.op {
            Op::Const(Literal(tensor)) => Some(tensor),
            _ => None,
        }
    }

    /// The elements of a small integer tensor that is a constant or made of dimensions.
    pub fn known_dims(&self, value: Value) -> Option<Vec<Dim>> {
        /// Shapes, paddings and axes are all shorter.
        const MAX_ELEMENTS: usize = 512;
        match &self.producer(value)?.op {
            Op::Dims(Dims { elements, .. }) => Some(elements.clone()),
            Op::Const(Literal(tensor)) if tensor.dtype().is_integer() && tensor.len() <= MAX_ELEMENTS => {
                Some(tensor.to_integers().ok()?.into_iter().map(Dim::from).collect())
            }
            _ => None,
        }
    }

    /// Bounds on the indices of values, nodes and symbols, for tables.
    pub fn value_count(&self) -> usize {
        self.values.len()
    }

    pub fn node_count(&self) -> usize {
        self.nodes.len()
    }

    pub fn symbol_count(&self) -> usize {
        self.symbol_count as usize
    }

    /// Visits a block's nodes in order, each before the nodes of its regions.
    pub fn walk<'a>(&'a self, block: &'a Block, visit: &mut dyn FnMut(&'a Node)) {
        for &id in &block.nodes {
            visit(&self[id]);
            self[id].regions.iter().for_each(|region| self.walk(region, visit));
        }
    }

    /// Visits a node and then all the nodes inside it.
    pub fn walk_node<'a>(&'a self, node: &'a Node, visit: &mut dyn FnMut(&'a Node)) {
        visit(node);
        node.regions.iter().for_each(|region| self.walk(region, visit));
    }

    /// Visits each use of a value by a node or by anything inside it.
    pub fn for_each_use(&self, node: &Node, visit: &mut dyn FnMut(Value)) {
        self.walk_node(node, &mut |node| node.used_values().for_each(&mut *visit));
    }

    /// Visits the symbols in a node's attributes and in the types that it gives to values, but not inside its regions.
    pub fn for_each_symbol(&self, node: &Node, visit: &mut dyn FnMut(Symbol)) {
        let values = node.regions.iter().flat_map(|region| &region.params).chain(&node.outputs);
        let dims = values.flat_map(|&value| self.ty(value).all_dims());
        dims.chain(node.op.dims()).for_each(|dim| dim.for_each_symbol(visit));
    }

    /// How often each value is used, by index.
    pub fn use_counts(&self) -> Vec<u32> {
        let mut counts = vec![0; self.value_count()];
        self.body.results.iter().for_each(|value| counts[value.index()] += 1);
        self.walk(&self.body, &mut |node| node.used_values().for_each(|value| counts[value.index()] += 1));
        counts
    }

    /// The strongest effect of a node and of all that is inside it.
    pub fn effect(&self, node: &Node) -> Effect {
        let mut strongest = Effect::Pure;
        self.walk_node(node, &mut |node| strongest = strongest.max(node.own_effect()));
        strongest
    }

    /// Whether a node, apart from its regions, may leave a trace. One that has no handle and no result can only fail.
    pub fn changes_state(&self, node: &Node) -> bool {
        let has_handle = || node.inputs.iter().any(|&input| self.ty(input).dtype == DType::Resource);
        node.own_effect() == Effect::Writes && (!node.outputs.is_empty() || has_handle())
    }
}

impl Node {
    /// The node's inputs and its regions' results.
    pub fn used_values(&self) -> impl Iterator<Item = Value> {
        self.inputs.iter().chain(self.regions.iter().flat_map(|region| &region.results)).copied()
    }

    fn own_effect(&self) -> Effect {
        match &self.op {
            Op::Check(_) => Effect::Writes,
            // With no outputs, nothing else could keep it.
            Op::Fail(_) if self.outputs.is_empty() => Effect::Writes,
            Op::Host(host) => host.effect(),
            Op::Late(late) => late.effect(),
            _ => Effect::Pure,
        }
    }
}

impl Index<NodeId> for Function {
    type Output = Node;

    fn index(&self, id: NodeId) -> &Node {
        &self.nodes[id.index()]
    }
}

impl IndexMut<NodeId> for Function {
    fn index_mut(&mut self, id: NodeId) -> &mut Node {
        &mut self.nodes[id.index()]
    }
}
