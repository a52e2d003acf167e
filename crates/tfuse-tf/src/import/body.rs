//! Walking the nodes of a graph or of a function in the order of their dependencies.

use super::{Bindings, Edge, Importer, Lowered, TypedNode};
use rustc_hash::FxHashMap;
use std::rc::Rc;
use tfuse_format::proto::{FunctionDef, NodeDef};
use tfuse_ir::Value;
use tfuse_tensor::{DType, Error, Result, bail, ensure, unsupported};

/// A reference to a node: `node`, `node:1`, `^node`, or inside a function `node:output:1`.
#[derive(Clone, Copy)]
pub struct TensorName<'a> {
    pub node: &'a str,
    pub argument: Option<&'a str>,
    pub index: usize,
    pub is_control: bool,
}

impl<'a> TensorName<'a> {
    pub fn parse(text: &'a str) -> Self {
        let (is_control, text) = text.strip_prefix('^').map_or((false, text), |rest| (true, rest));
        let numbered = text.rsplit_once(':').and_then(|(rest, digits)| Some((rest, digits.parse().ok()?)));
        let (text, index) = numbered.unwrap_or((text, 0));
        let (node, argument) = text.split_once(':').map_or((text, None), |(node, argument)| (node, Some(argument)));
        Self { node, argument, index, is_control }
    }
}

/// The position of each node, by name.
pub type Positions = Rc<FxHashMap<Box<str>, usize>>;

/// The nodes of a graph or of a function.
pub struct Body<'g> {
    pub nodes: &'g [NodeDef],
    pub(super) positions: Positions,
}

impl<'g> Body<'g> {
    pub fn new(nodes: &'g [NodeDef]) -> Result<Self> {
        let mut positions = FxHashMap::with_capacity_and_hasher(nodes.len(), Default::default());
        for (position, node) in nodes.iter().enumerate() {
            let is_new = positions.insert(node.name.as_str().into(), position).is_none();
            ensure!(is_new, "two nodes are named '{}'", node.name);
        }
        Ok(Self { nodes, positions: Rc::new(positions) })
    }

    pub fn position(&self, name: &str) -> Result<usize> {
        self.positions.get(name).copied().ok_or_else(|| Error::invalid(format_args!("there is no node '{name}'")))
    }
}

#[derive(Clone)]
enum State {
    Unseen,
    /// Its inputs are being lowered.
    Open,
    Done(Lowered),
}

/// One lowering of a body.
pub struct Walk<'a, 'g> {
    importer: &'a Importer<'g>,
    body: &'a Body<'g>,
    bindings: &'a Bindings,
    states: Vec<State>,
    /// Fed tensors and a function's arguments, by node and output.
    given: FxHashMap<(&'a str, usize), Value>,
}

impl<'a, 'g> Walk<'a, 'g> {
    pub fn new(importer: &'a Importer<'g>, body: &'a Body<'g>, bindings: &'a Bindings) -> Self {
        Self { importer, body, bindings, states: vec![State::Unseen; body.nodes.len()], given: FxHashMap::default() }
    }

    pub fn feed(&mut self, tensor: &'a str, value: Value) {
        let name = TensorName::parse(tensor);
        self.given.insert((name.node, name.index), value);
    }

    pub fn fetch(&mut self, tensor: &str, dtype: DType) -> Result<Value> {
        let name = TensorName::parse(tensor);
        self.visit(name)?;
        self.importer.read(self.edge(name)?, dtype)
    }

    /// Lowers a node for its effects.
    pub fn run(&mut self, node: &str) -> Result<()> {
        self.visit(TensorName { is_control: true, ..TensorName::parse(node) })
    }

    pub(super) fn function(mut self, function: &'g FunctionDef, arguments: &[Value]) -> Result<Vec<Value>> {
        let Some(signature) = &function.signature else { bail!("a function has no signature") };
        let call = NodeDef { attr: self.bindings.clone(), ..NodeDef::default() };
        let call = TypedNode::new(&call, signature, self.bindings);

        let mut names = Vec::new();
        for arg in &signature.input_arg {
            names.extend((0..call.count(arg)?).map(|index| (arg.name.as_str(), index)));
        }
        let (taken, given) = (names.len(), arguments.len());
        ensure!(taken == given, "function '{}' takes {taken} arguments, not {given}", signature.name);
        self.given.extend(names.into_iter().zip(arguments.iter().copied()));

        let mut results = Vec::new();
        for arg in &signature.output_arg {
            let Some(tensor) = function.ret.get(&arg.name) else {
                bail!("function '{}' does not return '{}'", signature.name, arg.name);
            };
            let first = TensorName::parse(tensor);
            self.visit(first)?;
            for (offset, slot) in call.slots(std::slice::from_ref(arg))?.into_iter().enumerate() {
                let edge = self.edge(TensorName { index: first.index.saturating_add(offset), ..first })?;
                results.push(self.importer.read(edge, slot.dtype)?);
            }
        }
        function.control_ret.values().try_for_each(|node| self.run(node))?;
        Ok(results)
    }

    /// The node that must be lowered before a reference can be followed, if any.
    fn dependency(&self, name: TensorName) -> Result<Option<usize>> {
        let is_given = self.given.contains_key(&(name.node, name.index));
        let position = self.body.position(name.node);
        // Feeding a node's output does not stop it from running as a control input, unless it only stood for the feed.
        let runs_anyway =
            |&position: &usize| name.is_control && !self.body.nodes[position].op.starts_with("Placeholder");
        if is_given { Ok(position.ok().filter(runs_anyway)) } else { position.map(Some) }
    }

    /// Lowers all that a reference depends on, depth first, with a stack of its own.
    fn visit(&mut self, root: TensorName) -> Result<()> {
        let mut stack: Vec<(usize, usize)> = Vec::new();
        let mut next = self.dependency(root)?;
        loop {
            if let Some(position) = next.take() {
                match self.states[position] {
                    State::Unseen => {
                        self.states[position] = State::Open;
                        stack.push((position, 0));
                    }
                    State::Open => self.refuse_cycle(&stack, position)?,
                    State::Done(_) => {}
                }
            }
            let Some((position, inputs_seen)) = stack.last_mut() else { return Ok(()) };
            let node = &self.body.nodes[*position];
            let at_node = |error: Error| error.at(format_args!("node '{}' ({})", node.name, node.op));
            if let Some(input) = node.input.get(*inputs_seen) {
                *inputs_seen += 1;
                next = self.dependency(TensorName::parse(input)).map_err(at_node)?;
                continue;
            }
            let names = node.input.iter().map(|input| TensorName::parse(input)).filter(|name| !name.is_control);
            let inputs = names.map(|name| self.edge(name)).collect::<Result<Vec<_>>>().map_err(at_node)?;
            self.states[*position] = State::Done(self.importer.node(node, self.bindings, &inputs)?);
            stack.pop();
        }
    }

    fn refuse_cycle(&self, stack: &[(usize, usize)], position: usize) -> Result<()> {
        let mut open = stack.iter().map(|&(position, _)| &self.body.nodes[position]);
        match open.find(|node| node.op.ends_with("NextIteration")) {
            Some(node) => unsupported!("node '{}' ({}): the op is not supported", node.name, node.op),
            None => bail!("the graph has a cycle through node '{}'", self.body.nodes[position].name),
        }
    }

    fn edge(&self, name: TensorName) -> Result<Edge> {
        if let Some(&value) = self.given.get(&(name.node, name.index)).filter(|_| name.argument.is_none()) {
            return Ok(value.into());
        }
        let position = self.body.position(name.node)?;
        let outputs = match &self.states[position] {
            State::Done(Lowered::Outputs(outputs)) => outputs,
            State::Done(Lowered::Unknown(value)) => return Ok((*value).into()),
            _ => bail!("'{}' names both an argument and a node", name.node),
        };
        let def = &self.body.nodes[position];
        let offset = match name.argument.zip(self.importer.signature(&def.op)) {
            Some((argument, signature)) => TypedNode::new(def, signature, self.bindings).output_offset(argument)?,
            None => 0,
        };
        match outputs.get(offset.saturating_add(name.index)) {
            Some(&edge) => Ok(edge),
            None => bail!("node '{}' has {} outputs, so none numbered {}", name.node, outputs.len(), name.index),
        }
    }
}
