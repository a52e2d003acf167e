//! The nodes that some fetches need, with numbers in the place of names.

use super::{TensorName, TypedNode, Walk};
use rustc_hash::FxHashMap;
use std::borrow::Cow;
use tfuse_format::proto::attr_value::Value as Attr;
use tfuse_format::proto::{AttrValue, NodeDef};
use tfuse_ir::Value;
use tfuse_tensor::{Error, Result, bail, ensure};

pub type TaskId = usize;

/// A tensor that something reads.
pub type Wire = usize;

/// The part that a node plays in TensorFlow 1's control flow.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Plain,
    Switch,
    Merge,
    Enter,
    Exit,
    NextIteration,
    LoopCond,
    /// Runs even when its inputs are dead.
    Trigger,
}

impl Role {
    fn of(op: &str) -> Self {
        match op.strip_prefix("Ref").unwrap_or(op) {
            "Switch" | "_SwitchN" => Self::Switch,
            "Merge" => Self::Merge,
            "Enter" => Self::Enter,
            "Exit" => Self::Exit,
            "NextIteration" => Self::NextIteration,
            "LoopCond" => Self::LoopCond,
            "ControlTrigger" => Self::Trigger,
            _ => Self::Plain,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Lower,
    /// Only orders other tasks.
    Wait,
    /// Sets a Merge's outputs from its input of this number.
    Arrive(usize),
    /// Records whether a tensor is live.
    Flag(bool),
    /// Fails, because a tensor that must be live is not.
    Mourn,
    /// Runs the frame of this number.
    Frame(usize),
}

pub struct Task<'a> {
    pub node: &'a NodeDef,
    pub role: Role,
    pub action: Action,
    /// A boolean attribute that the lowering will find set.
    pub mark: Option<&'static str>,
    pub inputs: Vec<Wire>,
    /// Control inputs.
    pub after: Vec<TaskId>,
    /// Those that are read, each with its number among the node's outputs.
    pub outputs: Vec<(usize, Wire)>,
}

impl<'a> Task<'a> {
    pub fn new(node: &'a NodeDef, action: Action) -> Self {
        let (mark, inputs, after, outputs) = Default::default();
        Self { node, role: Role::Plain, action, mark, inputs, after, outputs }
    }

    pub fn marked_node(&self) -> Cow<'a, NodeDef> {
        let mut node = Cow::Borrowed(self.node);
        if let Some(mark) = self.mark {
            node.to_mut().attr.insert(mark.into(), AttrValue { value: Some(Attr::B(true)) });
        }
        node
    }

    pub fn blame(&self, error: Error) -> Error {
        error.at(format_args!("node '{}' ({})", self.node.name, self.node.op))
    }

    /// For a structure that has no faithful form as regions.
    pub fn refuse<T>(&self, reason: &str) -> Result<T> {
        Err(self.blame(Error::unsupported(format_args!("{reason}, which is not supported"))))
    }
}

pub struct Tasks<'a> {
    pub walk: &'a Walk<'a, 'a>,
    pub all: Vec<Task<'a>>,
    /// By wire. A fed tensor has none.
    pub producers: Vec<Option<TaskId>>,
    pub fed: Vec<(Wire, Value)>,
    pub fetched: Vec<Wire>,
    /// The fetches' producers and the targets, in the order in which they were asked for.
    roots: Vec<TaskId>,
    by_position: Vec<Option<TaskId>>,
    wires: FxHashMap<(TaskId, usize), Wire>,
    fed_wires: FxHashMap<Value, Wire>,
}

impl<'a> Tasks<'a> {
    pub fn new(walk: &'a Walk<'a, 'a>, wanted: &[TensorName]) -> Result<Self> {
        let by_position = vec![None; walk.body.nodes.len()];
        let (all, producers, fed, fetched, roots, wires, fed_wires) = Default::default();
        let mut tasks = Self { walk, all, producers, fed, fetched, roots, by_position, wires, fed_wires };
        for &name in wanted {
            let root = if name.is_control {
                tasks.control_input(name)?
            } else {
                let wire = tasks.data_input(name)?;
                tasks.fetched.push(wire);
                tasks.producers[wire]
            };
            tasks.roots.extend(root);
        }
        let mut next = 0;
        while next < tasks.all.len() {
            tasks.connect(next).map_err(|error| tasks.all[next].blame(error))?;
            next += 1;
        }
        Ok(tasks)
    }

    fn connect(&mut self, task: TaskId) -> Result<()> {
        for name in self.all[task].node.input.iter().map(|input| TensorName::parse(input)) {
            if name.is_control {
                let before = self.control_input(name)?;
                self.all[task].after.extend(before);
            } else {
                let wire = self.data_input(name)?;
                self.all[task].inputs.push(wire);
            }
        }
        Ok(())
    }

    fn task_at(&mut self, position: usize) -> TaskId {
        *self.by_position[position].get_or_insert_with(|| {
            let node = &self.walk.body.nodes[position];
            self.all.push(Task { role: Role::of(&node.op), ..Task::new(node, Action::Lower) });
            self.all.len() - 1
        })
    }

    /// Feeding a node's output does not stop it from running as a control input, unless it only stood for the feed.
    fn control_input(&mut self, name: TensorName) -> Result<Option<TaskId>> {
        let body = self.walk.body;
        let position = if self.walk.given(name).is_some() {
            body.position(name.node).ok().filter(|&position| !body.nodes[position].op.starts_with("Placeholder"))
        } else {
            Some(body.position(name.node)?)
        };
        Ok(position.map(|position| self.task_at(position)))
    }

    fn data_input(&mut self, name: TensorName) -> Result<Wire> {
        if let Some(value) = self.walk.given(name) {
            ensure!(name.argument.is_none(), "'{}' names both an argument and a node", name.node);
            return Ok(*self.fed_wires.entry(value).or_insert_with(|| {
                self.fed.push((self.producers.len(), value));
                self.producers.push(None);
                self.producers.len() - 1
            }));
        }
        let task = self.task_at(self.walk.body.position(name.node)?);
        let offset = match name.argument.map(|argument| (argument, self.typed(task))) {
            Some((argument, Ok(node))) => node.output_offset(argument)?,
            _ => 0,
        };
        let output = offset.saturating_add(name.index);
        Ok(*self.wires.entry((task, output)).or_insert_with(|| {
            self.all[task].outputs.push((output, self.producers.len()));
            self.producers.push(Some(task));
            self.producers.len() - 1
        }))
    }

    pub fn add(&mut self, task: Task<'a>) -> TaskId {
        self.all.push(task);
        self.all.len() - 1
    }

    pub fn typed(&self, task: TaskId) -> Result<TypedNode<'a>> {
        let node = self.all[task].node;
        let Some(signature) = self.walk.importer.signature(&node.op) else { bail!("the op has no signature") };
        Ok(TypedNode::new(node, signature, self.walk.bindings))
    }

    pub fn producer(&self, wire: Wire) -> Option<&Task<'a>> {
        Some(&self.all[self.producers[wire]?])
    }

    pub fn dependencies(&self, task: TaskId) -> impl Iterator<Item = TaskId> {
        let Task { inputs, after, .. } = &self.all[task];
        inputs.iter().filter_map(|&wire| self.producers[wire]).chain(after.iter().copied())
    }

    /// All tasks, each after its dependencies: depth first, with a stack of its own.
    pub fn in_order(&self) -> Result<Vec<TaskId>> {
        let (mut is_seen, mut is_open) = (vec![false; self.all.len()], vec![false; self.all.len()]);
        let (mut order, mut stack) = (Vec::with_capacity(self.all.len()), Vec::new());
        for root in self.roots.iter().copied().chain(0..self.all.len()) {
            let mut next = Some(root);
            loop {
                if let Some(task) = next {
                    ensure!(!is_open[task], "the graph has a cycle through node '{}'", self.all[task].node.name);
                    if !std::mem::replace(&mut is_seen[task], true) {
                        is_open[task] = true;
                        stack.push((task, self.dependencies(task)));
                    }
                }
                let Some((task, dependencies)) = stack.last_mut() else { break };
                next = dependencies.next();
                if next.is_none() {
                    is_open[*task] = false;
                    order.push(*task);
                    stack.pop();
                }
            }
        }
        Ok(order)
    }
}
