//! The nodes of a graph or of a function, and their lowering from feeds to fetches.

use super::control::Schedule;
use super::tasks::Tasks;
use super::{Bindings, Importer, TypedNode, arrays, steps};
use rustc_hash::FxHashMap;
use std::rc::Rc;
use tfuse_format::proto::{FunctionDef, NodeDef};
use tfuse_ir::Value;
use tfuse_tensor::{DType, Error, Result, bail, ensure};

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

/// The nodes of a function that run even if no result needs them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Effects {
    /// Its control outputs, when an attribute names the function.
    Declared,
    /// Each stateful node too, when the function is a node's op.
    All,
}

/// One lowering of a body.
pub struct Walk<'a, 'g> {
    pub(super) importer: &'a Importer<'g>,
    pub(super) body: &'a Body<'g>,
    pub(super) bindings: &'a Bindings,
    /// Fed tensors and a function's arguments, by node and output.
    given: FxHashMap<(&'a str, usize), Value>,
}

impl<'a, 'g> Walk<'a, 'g> {
    pub fn new(importer: &'a Importer<'g>, body: &'a Body<'g>, bindings: &'a Bindings) -> Self {
        Self { importer, body, bindings, given: FxHashMap::default() }
    }

    pub fn feed(&mut self, tensor: &'a str, value: Value) {
        let name = TensorName::parse(tensor);
        self.given.insert((name.node, name.index), value);
    }

    pub(super) fn given(&self, name: TensorName) -> Option<Value> {
        self.given.get(&(name.node, name.index)).copied()
    }

    /// Lowers what some tensors need, and some further nodes for their effects. Returns the tensors.
    pub fn lower<'n>(
        self,
        fetches: impl IntoIterator<Item = (TensorName<'n>, DType)>,
        targets: impl IntoIterator<Item = &'n String>,
    ) -> Result<Vec<Value>> {
        let fetches = fetches.into_iter().map(|(name, dtype)| (TensorName { is_control: false, ..name }, dtype));
        let (mut wanted, dtypes): (Vec<_>, Vec<_>) = fetches.unzip();
        wanted.extend(targets.into_iter().map(|node| TensorName { is_control: true, ..TensorName::parse(node) }));
        let mut tasks = Tasks::new(&self, &wanted)?;
        arrays::mark_lists(&mut tasks);
        let schedule = Schedule::new(&mut tasks)?;
        steps::lower(&tasks, &schedule, &dtypes)
    }

    pub(super) fn function(
        mut self,
        function: &'g FunctionDef,
        arguments: &[Value],
        effects: Effects,
    ) -> Result<Vec<Value>> {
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
            for (offset, slot) in call.slots(std::slice::from_ref(arg))?.into_iter().enumerate() {
                results.push((TensorName { index: first.index.saturating_add(offset), ..first }, slot.dtype));
            }
        }
        let (importer, nodes) = (self.importer, self.body.nodes.iter().filter(|_| effects == Effects::All));
        let stateful = nodes.filter(|node| importer.signature(&node.op).is_some_and(|op| op.is_stateful));
        self.lower(results, function.control_ret.values().chain(stateful.map(|node| &node.name)))
    }
}
