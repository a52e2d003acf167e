//! Lowering a graph, node by node, back from the tensors that are fetched.
//!
//! A node that cannot be lowered becomes an `Op::Fail`, and the import goes on. So a fault in a part of the graph
//! that turns out to be dead costs nothing, and all the faults that matter can be reported at once.

mod arrays;
mod attr;
mod body;
mod context;
mod control;
mod infer;
mod kept;
mod late;
mod node;
mod steps;
mod stored;
mod tasks;

pub use arrays::{AS_LIST, GROWS};
pub use attr::{DeclaredShape, declared_contents};
pub use body::{Body, TensorName, Walk};
pub use context::Import;
pub use infer::{Known, infer_outputs};
pub use kept::{Keep, Kept};
pub use node::{Bindings, NO_BINDINGS, TypedNode, functions_named_by};

use crate::graph::Graph;
use body::Effects;
use itertools::{Itertools, izip};
use node::Slot;
use rustc_hash::{FxHashMap, FxHashSet};
use std::cell::{Cell, RefCell};
use tfuse_format::op_signature;
use tfuse_format::proto::{NodeDef, OpDef};
use tfuse_ir::{Builder, Failure, Op, Origin, Type, Value};
use tfuse_tensor::{DType, Error, ErrorKind, Result, bail, ensure, unsupported};

/// Calls that each call twice grow a small file exponentially when inlined.
const MAX_NODES: usize = 5_000_000;

/// What the imported function is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// Restoring and initialising. It may read the model's files.
    Loading,
    Serving,
}

pub struct Importer<'g> {
    pub builder: Builder,
    /// A node that is lowered at run time has no graph around it.
    graph: Option<&'g Graph>,
    phase: Phase,
    producer_version: i32,
    /// The node positions of each function that has been called.
    bodies: RefCell<FxHashMap<String, body::Positions>>,
    /// The functions that are being inlined.
    open_calls: RefCell<FxHashSet<String>>,
    nodes_lowered: Cell<usize>,
    /// The memory of the constants that take more of it than they do of the file.
    expanded_bytes: Cell<usize>,
    stored: stored::Stored,
    /// The strings that the caller feeds, which in a session may name files.
    pub named_files: RefCell<Vec<Value>>,
    /// Set for a function that is to be written in another format.
    pub keep: Option<Keep<'g>>,
}

/// A node's output.
#[derive(Clone, Copy)]
pub struct Edge {
    pub value: Value,
    pub is_ref: bool,
}

impl From<Value> for Edge {
    fn from(value: Value) -> Self {
        Self { value, is_ref: false }
    }
}

impl<'g> Importer<'g> {
    pub fn new(graph: Option<&'g Graph>, producer_version: i32, phase: Phase) -> Self {
        let builder = Builder::new(tfuse_eval::fold);
        let (bodies, nodes_lowered, expanded_bytes, stored, open_calls, named_files, keep) = Default::default();
        Self {
            builder,
            graph,
            phase,
            producer_version,
            bodies,
            nodes_lowered,
            expanded_bytes,
            stored,
            open_calls,
            named_files,
            keep,
        }
    }

    fn graph(&self) -> Result<&'g Graph> {
        self.graph.ok_or_else(|| Error::unsupported("this op needs its inputs' ranks to be known before the run"))
    }

    fn signature(&self, op: &str) -> Option<&'g OpDef> {
        let function = || self.graph?.function(op)?.signature.as_ref();
        op_signature(op).or_else(function).or_else(|| self.keep.and(self.graph)?.custom_op(op))
    }

    fn call(&self, name: &str, bindings: &Bindings, arguments: &[Value], effects: Effects) -> Result<Vec<Value>> {
        let Some(function) = self.graph()?.function(name) else { bail!("the graph has no function '{name}'") };
        let known = self.bodies.borrow().get(name).cloned();
        let nodes = self.graph()?.function_nodes(name)?;
        let body = known.map_or_else(|| Body::new(nodes), |positions| Ok(Body { nodes, positions }))?;
        self.bodies.borrow_mut().insert(name.to_owned(), body.positions.clone());
        if !self.open_calls.borrow_mut().insert(name.to_owned()) {
            unsupported!("function '{name}' calls itself, and recursion is not supported");
        }
        let results = Walk::new(self, &body, bindings).function(function, arguments, effects);
        self.open_calls.borrow_mut().remove(name);
        results
    }

    /// The tensor behind an edge, which for a reference is its variable's value now.
    /// The handle of a stack or a TensorArray stands for itself.
    fn read(&self, edge: Edge, dtype: DType) -> Result<Value> {
        if edge.is_ref && self.builder.dtype(edge.value) != DType::Variant {
            crate::ops::read_variable(&self.builder, self.phase, edge.value, dtype)
        } else {
            Ok(edge.value)
        }
    }

    /// Lowers a node, defers it to run time, or leaves a failure in its place.
    fn node(&self, def: &NodeDef, bindings: &Bindings, inputs: &[Edge]) -> Result<Lowered> {
        self.nodes_lowered.set(self.nodes_lowered.get() + 1);
        if self.nodes_lowered.get() > MAX_NODES {
            return Err(Error::new(
                ErrorKind::Limit,
                format_args!("the graph has over {MAX_NODES} nodes when inlined"),
            ));
        }
        let caller = self.builder.origin();
        self.builder.set_origin(Origin::new(&def.name, &def.op, &caller));
        let lowered = match self.signature(&def.op) {
            Some(signature) => self.typed_node(TypedNode::new(def, signature, bindings), inputs),
            None if self.keep.is_some() => self.undeclared_node(def, bindings, inputs),
            None => Err(Error::unsupported(crate::ops::why_refused(&def.op))),
        };
        let lowered = lowered.map(Lowered::Outputs).or_else(|error| {
            let values = inputs.iter().map(|edge| edge.value).collect_vec();
            Ok(Lowered::Unknown(self.fail(error, &values, vec![Type::unranked(DType::Variant)], true)?[0]))
        });
        self.builder.set_origin(caller);
        lowered
    }

    fn typed_node(&self, node: TypedNode, inputs: &[Edge]) -> Result<Vec<Edge>> {
        let (wanted, outputs) = (node.slots(&node.signature.input_arg)?, node.slots(&node.signature.output_arg)?);
        ensure!(wanted.len() == inputs.len(), "the node has {} inputs, not {}", inputs.len(), wanted.len());
        // The result shares the variable's memory in TensorFlow, so its consumers see later writes.
        if node.def.op == "Identity" && inputs[0].is_ref {
            return Ok(inputs.to_vec());
        }
        let read =
            |(slot, &edge): (&Slot, &Edge)| if slot.is_ref { Ok(edge.value) } else { self.read(edge, slot.dtype) };
        let inputs: Vec<Value> = izip!(&wanted, inputs).map(read).try_collect()?;

        let lower = || match self.keep {
            Some(keep) => self.lower_or_keep(node, &inputs, keep),
            None => self.lower(node, &inputs),
        };
        let values = self.builder.attempt(lower).or_else(|error| {
            let types = outputs.iter().map(|slot| Type::unranked(slot.held_as())).collect();
            match error.kind() {
                ErrorKind::NotStatic => {
                    Ok(self.builder.declared(late::defer(node, self.producer_version), &inputs, types).into_vec())
                }
                _ => self.fail(error, &inputs, types, node.has_effects()),
            }
        })?;
        Ok(izip!(values, outputs).map(|(value, slot)| Edge { value, is_ref: slot.is_ref }).collect())
    }

    fn lower(&self, node: TypedNode, inputs: &[Value]) -> Result<Vec<Value>> {
        let Some(registration) = node.registration else {
            if op_signature(&node.def.op).is_some() || self.graph()?.function(&node.def.op).is_none() {
                unsupported!("{}", crate::ops::why_refused(&node.def.op));
            }
            return self.call(&node.def.op, &node.resolved(&node.def.attr), inputs, Effects::All);
        };
        self.check_dtypes(&node.slots(&node.signature.input_arg)?, inputs, "input")?;
        let (mut arguments, mut rest) = (Vec::new(), inputs);
        for arg in &node.signature.input_arg {
            arguments.push(rest.split_off(..node.count(arg)?).unwrap_or_default());
        }
        let cx = Import { importer: self, node, arguments, attrs_read: RefCell::default() };
        cx.check_version()?;
        let values = (registration.lower)(&cx)?;
        cx.check_attrs(registration)?;

        let outputs = node.slots(&node.signature.output_arg)?;
        ensure!(values.len() >= outputs.len(), "the node has {} outputs, not {}", values.len(), outputs.len());
        self.check_dtypes(&outputs, &values, "output")?;
        values[..outputs.len()].iter().map(|&value| self.builder.name_long_dims(value)).collect()
    }

    fn check_dtypes(&self, slots: &[Slot], values: &[Value], side: &str) -> Result<()> {
        for (index, slot, &value) in izip!(0.., slots, values) {
            let dtype = self.builder.dtype(value);
            // Handles stand in for tensors of other dtypes: references, for one.
            let fits = dtype == slot.dtype || matches!(dtype, DType::Resource | DType::Variant);
            ensure!(fits, "{side} {index} is {dtype}, where the node declares {}", slot.dtype);
        }
        Ok(())
    }

    fn fail(&self, error: Error, inputs: &[Value], outputs: Vec<Type>, has_effects: bool) -> Result<Vec<Value>> {
        if error.kind() == ErrorKind::Limit {
            return Err(error);
        }
        let op = Op::Fail(Failure { unsupported: error.kind() != ErrorKind::Invalid, message: error.to_string() });
        if has_effects && !outputs.is_empty() {
            self.builder.declared(op.clone(), inputs, Vec::new());
        }
        Ok(self.builder.declared(op, inputs, outputs).into_vec())
    }
}

#[derive(Clone)]
enum Lowered {
    Outputs(Vec<Edge>),
    /// Stands for every output of a failed node of which not even the outputs' number is known.
    Unknown(Value),
}

impl Slot {
    fn held_as(&self) -> DType {
        if self.is_ref { DType::Resource } else { self.dtype }
    }
}
