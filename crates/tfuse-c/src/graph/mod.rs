//! `TF_Graph`: nodes that are checked as they are added, and never removed.

mod describe;
mod edit;
mod function;
mod import;
mod job;
mod loops;
mod names;
mod shapes;

pub use describe::Description;
pub use function::Outline;
pub use import::{CONTROL, ImportOptions, Imported};

use crate::dtype::DataType;
use crate::error::{Error, Result, ensure, fail};
use crate::library::Library;
use crate::signature::{Signature, Types};
use crate::text::Text;
use itertools::Itertools;
use parking_lot::{RwLock, RwLockReadGuard, RwLockWriteGuard};
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, OnceLock, Weak};
use tfuse_format::GRAPH_VERSION;
use tfuse_format::proto::{GraphDef, NodeDef, VersionDef};
use tfuse_tf::Known;

pub fn version() -> VersionDef {
    VersionDef { producer: GRAPH_VERSION, ..VersionDef::default() }
}

pub struct Graph {
    nodes: RwLock<Nodes>,
    edits: AtomicUsize,
    /// For a loop's condition, the graph around the loop and the variables' first values.
    outer: OnceLock<(Arc<Graph>, Vec<Port>)>,
}

pub struct Nodes {
    graph: Weak<Graph>,
    pub all: Vec<Node>,
    by_name: BTreeMap<String, usize>,
    pub library: Library,
    pub versions: VersionDef,
}

/// `TF_Operation`: what never changes about a node.
pub struct Operation {
    graph: Weak<Graph>,
    pub id: usize,
    pub name: Text,
    pub op: Text,
    pub signature: Signature,
    pub types: Types,
}

pub struct Node {
    pub operation: Arc<Operation>,
    /// Without its inputs and its device.
    pub def: NodeDef,
    pub device: Text,
    pub inputs: Vec<Source>,
    pub controls: Vec<usize>,
    /// For each output that has any, the nodes that read it and the number of that input.
    consumers: BTreeMap<usize, Vec<(usize, usize)>>,
    /// The nodes that have this one as a control input.
    pub followers: Vec<usize>,
    /// The shapes that its file recorded.
    recorded: Vec<Option<Vec<Option<usize>>>>,
    /// Of its first outputs, once they have been inferred.
    known: Option<Vec<Known>>,
    /// Whether the program made it, rather than a file.
    is_built: bool,
}

/// A node's output.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Source {
    pub node: usize,
    pub output: usize,
}

/// `TF_Output` or `TF_Input`, as the caller gave it.
#[derive(Clone)]
pub struct Port {
    pub operation: Arc<Operation>,
    pub index: i32,
}

impl Graph {
    pub fn new() -> Arc<Self> {
        Arc::new_cyclic(|graph| {
            let (all, by_name, library, edits, outer) = Default::default();
            Self {
                nodes: Nodes { graph: graph.clone(), all, by_name, library, versions: version() }.into(),
                edits,
                outer,
            }
        })
    }

    pub fn read(&self) -> RwLockReadGuard<'_, Nodes> {
        self.nodes.read()
    }

    /// For adding to the graph, which changes nothing that a session has compiled.
    pub fn write(&self) -> RwLockWriteGuard<'_, Nodes> {
        self.nodes.write()
    }

    /// For any other change.
    pub fn edit(&self) -> RwLockWriteGuard<'_, Nodes> {
        let nodes = self.nodes.write();
        self.edits.fetch_add(1, SeqCst);
        nodes
    }

    pub fn edits(&self) -> usize {
        self.edits.load(SeqCst)
    }
}

impl Operation {
    pub fn is_in(&self, graph: &Graph) -> bool {
        std::ptr::eq(self.graph.as_ptr(), graph)
    }

    /// Looks at the operation's node.
    pub fn with_node<T>(&self, look: impl FnOnce(&Nodes, &Node) -> Result<T>) -> Result<T> {
        let graph = self.graph.upgrade().ok_or_else(|| Error::invalid("the operation's graph was deleted"))?;
        let nodes = graph.read();
        look(&nodes, &nodes.all[self.id])
    }
}

impl Port {
    fn position(&self, count: usize, side: &str) -> Result<usize> {
        match usize::try_from(self.index).ok().filter(|&index| index < count) {
            Some(index) => Ok(index),
            None => {
                fail!(OutOfRange, "node '{}' has {count} {side}s, so none numbered {}", self.operation.name, self.index)
            }
        }
    }

    pub fn output(&self) -> Result<usize> {
        self.position(self.operation.types.outputs.len(), "output")
    }

    pub fn input(&self) -> Result<usize> {
        self.position(self.operation.types.inputs.len(), "input")
    }

    /// As an output.
    pub fn dtype(&self) -> Result<DataType> {
        Ok(self.operation.types.outputs[self.output()?])
    }
}

impl Node {
    pub fn consumers(&self, output: usize) -> &[(usize, usize)] {
        self.consumers.get(&output).map_or(&[], Vec::as_slice)
    }
}

impl Nodes {
    pub fn find(&self, name: &str) -> Option<&Arc<Operation>> {
        Some(&self.all[*self.by_name.get(name)?].operation)
    }

    pub fn id(&self, operation: &Operation) -> Result<usize> {
        ensure!(operation.graph.ptr_eq(&self.graph), "node '{}' belongs to another graph", operation.name);
        Ok(operation.id)
    }

    pub fn source(&self, port: &Port) -> Result<Source> {
        Ok(Source { node: self.id(&port.operation)?, output: port.output()? })
    }

    pub fn port(&self, node: usize, index: usize) -> Port {
        Port { operation: Arc::clone(&self.all[node].operation), index: index as i32 }
    }

    fn dtype(&self, source: Source) -> DataType {
        self.all[source.node].operation.types.outputs[source.output]
    }

    /// A node that is not in the graph yet, and has no inputs.
    fn draft(&self, id: usize, mut def: NodeDef, signature: Signature, producer_version: i32) -> Result<Node> {
        let types = signature.complete(&mut def, producer_version);
        let types = types.map_err(|error| crate::signature::blame(&def, error))?;
        let (name, op, device) =
            (Text::new(&def.name), Text::new(&def.op), Text::new(&std::mem::take(&mut def.device)));
        let operation = Arc::new(Operation { graph: self.graph.clone(), id, name, op, signature, types });
        let (inputs, controls, consumers, followers, recorded, known, is_built) = Default::default();
        Ok(Node { operation, def, device, inputs, controls, consumers, followers, recorded, known, is_built })
    }

    /// Adds drafts, which may read each other.
    fn commit(&mut self, drafts: impl IntoIterator<Item = Node>) {
        let first = self.all.len();
        self.all.extend(drafts);
        for id in first..self.all.len() {
            self.by_name.insert(self.all[id].def.name.clone(), id);
            for (input, source) in self.all[id].inputs.clone().into_iter().enumerate() {
                self.all[source.node].consumers.entry(source.output).or_default().push((id, input));
            }
            for before in self.all[id].controls.clone() {
                self.all[before].followers.push(id);
            }
        }
    }

    fn tensor_name(&self, source: Source) -> String {
        let node = &self.all[source.node].def.name;
        if source.output == 0 { node.clone() } else { format!("{node}:{}", source.output) }
    }

    pub fn node_def(&self, node: &Node) -> NodeDef {
        let controls = node.controls.iter().map(|&before| format!("^{}", self.all[before].def.name)).sorted();
        let input = node.inputs.iter().map(|&source| self.tensor_name(source)).chain(controls).collect();
        NodeDef { input, device: node.device.to_string(), ..node.def.clone() }
    }

    pub fn graph_def(&self) -> GraphDef {
        GraphDef {
            node: self.all.iter().map(|node| self.node_def(node)).collect(),
            library: Some(self.library.to_proto()),
            versions: Some(self.versions.clone()),
            ..GraphDef::default()
        }
    }
}
