//! Adding a `GraphDef`'s nodes to a graph: all of them, or on any fault none.

use super::names::Names;
use super::{Node, Nodes, Operation, Port, Source};
use crate::attrs::Attr;
use crate::error::{Error, Result, ensure, fail};
use crate::signature::{blame, check_inputs};
use itertools::Itertools;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap};
use std::mem::take;
use std::sync::Arc;
use tfuse_format::proto::{GraphDef, NodeDef};
use tfuse_format::{check_graph_version, shape_from_proto};
use tfuse_tf::TensorName;

/// The index that stands for a node as a control input.
pub const CONTROL: i32 = -1;

/// An attribute of a few bytes can give a node a million inputs or outputs.
const MAX_TENSORS: usize = 1 << 26;

/// A node of the file, and one of its outputs or [`CONTROL`].
type Key = (String, i32);

#[derive(Default)]
pub struct ImportOptions {
    pub prefix: String,
    pub default_device: String,
    pub uniquify_names: bool,
    pub uniquify_prefix: bool,
    pub mappings: BTreeMap<Key, Port>,
    pub control_dependencies: Vec<Arc<Operation>>,
    pub return_outputs: Vec<Key>,
    pub return_operations: Vec<String>,
    /// From a setter that has no status to report to.
    pub error: Option<Error>,
}

pub struct Imported {
    pub outputs: Vec<Port>,
    pub operations: Vec<Arc<Operation>>,
    /// The mappings of tensors that the file neither has nor reads.
    pub missing: Vec<Key>,
}

#[derive(Clone, Copy)]
enum Origin {
    /// By its position there.
    File(usize),
    Graph(usize),
}

#[derive(Clone, Copy)]
struct Wire {
    origin: Origin,
    /// `None` for a control input.
    output: Option<usize>,
}

impl Nodes {
    pub fn import(&mut self, file: GraphDef, options: &ImportOptions) -> Result<Imported> {
        options.error.clone().map_or(Ok(()), Err)?;
        let (mut defs, versions) = (file.node, file.versions.unwrap_or_default());
        check_graph_version(&versions)?;
        let mut library = self.library.clone();
        library.add_all(file.library.unwrap_or_default())?;

        let (names, mut used) = (Names::choose(self, &defs, options)?, BTreeSet::new());
        let wire = |def: &NodeDef| self.wires(def, &names, options, &mut used).map_err(|error| blame(def, error));
        let wires: Vec<Vec<Wire>> = defs.iter().map(wire).try_collect()?;
        let (order, first) = (in_order(&defs, &wires)?, self.all.len());
        let mut ids = vec![0; order.len()];
        order.iter().zip(first..).for_each(|(&position, id)| ids[position] = id);
        let id = |origin| match origin {
            Origin::File(position) => ids[position],
            Origin::Graph(id) => id,
        };
        let dependencies: Vec<usize> = options.control_dependencies.iter().map(|it| self.id(it)).try_collect()?;

        let (mut drafts, mut tensors) = (Vec::with_capacity(order.len()), 0);
        for position in order {
            let mut def = NodeDef { input: Vec::new(), ..take(&mut defs[position]) };
            names.apply(position, &mut def);
            if def.device.is_empty() {
                def.device.clone_from(&options.default_device);
            }
            let signature = library.signature(&def.op).map_err(|error| blame(&def, error))?;
            let mut recorded = take_recorded_shapes(&mut def);
            let draft = self.draft(ids[position], def, signature, versions.producer)?;
            recorded.truncate(draft.operation.types.outputs.len());
            tensors += draft.operation.types.inputs.len() + draft.operation.types.outputs.len();
            if tensors > MAX_TENSORS {
                fail!(ResourceExhausted, "the graph's nodes have over {MAX_TENSORS} inputs and outputs");
            }
            let wires = wires[position].iter();
            let inputs = wires.clone().filter_map(|wire| Some(Source { node: id(wire.origin), output: wire.output? }));
            // A node that waits for another of the file waits for the dependencies through that one.
            let inherits =
                wires.clone().any(|wire| matches!(wire.origin, Origin::File(other) if ids[other] < ids[position]));
            let controls = wires.filter(|wire| wire.output.is_none()).map(|wire| id(wire.origin));
            let controls = controls.chain(dependencies.iter().copied().filter(|_| !inherits)).unique().collect();
            drafts.push(Node { inputs: inputs.collect(), controls, recorded, ..draft });
        }

        let operation = |id: usize| &self.all.get(id).unwrap_or_else(|| &drafts[id - first]).operation;
        for draft in &drafts {
            let dtype = |source: &Source| {
                let port = Port { operation: Arc::clone(operation(source.node)), index: source.output as i32 };
                port.dtype().map_err(|error| Error::invalid(error.message))
            };
            let given = draft.inputs.iter().map(dtype).collect::<Result<Vec<_>>>();
            let checked = given.and_then(|given| check_inputs(&draft.operation.types.inputs, &given));
            checked.map_err(|error| blame(&draft.def, error))?;
        }
        let imported = results(options, &used, |name| Some(operation(ids[*names.positions.get(name)?])))?;

        self.commit(drafts);
        self.library = library;
        self.versions.producer = self.versions.producer.min(versions.producer);
        self.versions.min_consumer = self.versions.min_consumer.max(versions.min_consumer);
        self.versions.bad_consumers =
            take(&mut self.versions.bad_consumers).into_iter().chain(versions.bad_consumers).sorted().dedup().collect();
        Ok(imported)
    }

    fn wires(
        &self,
        def: &NodeDef,
        names: &Names,
        options: &ImportOptions,
        used: &mut BTreeSet<Key>,
    ) -> Result<Vec<Wire>> {
        let mut wires = Vec::<Wire>::with_capacity(def.input.len());
        for input in &def.input {
            let name = TensorName::parse(input);
            let Some(index) = i32::try_from(name.index).ok().filter(|_| name.argument.is_none()) else {
                fail!(InvalidArgument, "the input '{input}' is malformed");
            };
            let follows_control = wires.last().is_some_and(|wire| wire.output.is_none());
            ensure!(name.is_control || !follows_control, "the input '{input}' comes after a control input");
            let key = (name.node.to_owned(), if name.is_control { CONTROL } else { index });
            wires.push(match (options.mappings.get(&key), names.positions.get(name.node)) {
                (Some(port), _) => {
                    used.insert(key);
                    let output = (!name.is_control).then(|| port.output()).transpose()?;
                    Wire { origin: Origin::Graph(self.id(&port.operation)?), output }
                }
                (None, Some(&it)) => {
                    Wire { origin: Origin::File(it), output: (!name.is_control).then_some(name.index) }
                }
                (None, None) => fail!(InvalidArgument, "the input '{input}' names no node"),
            });
        }
        Ok(wires)
    }
}

/// Each node comes after its inputs, other than a loop's way back, and otherwise as early as in the file.
fn in_order(defs: &[NodeDef], wires: &[Vec<Wire>]) -> Result<Vec<usize>> {
    let (mut waiting, mut readers) = (vec![0; defs.len()], vec![Vec::new(); defs.len()]);
    for (position, wire) in
        wires.iter().enumerate().flat_map(|(position, all)| all.iter().map(move |it| (position, it)))
    {
        if let Origin::File(input) = wire.origin
            && !(defs[position].op.ends_with("Merge") && defs[input].op.ends_with("NextIteration"))
        {
            waiting[position] += 1;
            readers[input].push(position);
        }
    }
    let mut ready: BinaryHeap<_> = waiting.iter().positions(|&count| count == 0).map(Reverse).collect();
    let mut order = Vec::with_capacity(defs.len());
    while let Some(Reverse(position)) = ready.pop() {
        order.push(position);
        for &reader in &readers[position] {
            waiting[reader] -= 1;
            ready.extend((waiting[reader] == 0).then_some(Reverse(reader)));
        }
    }
    match waiting.iter().position(|&count| count > 0) {
        Some(position) => fail!(InvalidArgument, "node '{}' depends on a cycle", defs[position].name),
        None => Ok(order),
    }
}

fn take_recorded_shapes(def: &mut NodeDef) -> Vec<Option<Vec<Option<usize>>>> {
    match def.attr.remove("_output_shapes").and_then(|attr| attr.value) {
        Some(Attr::List(list)) => list.shape.iter().map(|shape| shape_from_proto(shape).ok()?).collect(),
        _ => Vec::new(),
    }
}

fn results<'a>(
    options: &ImportOptions,
    used: &BTreeSet<Key>,
    find: impl Fn(&str) -> Option<&'a Arc<Operation>>,
) -> Result<Imported> {
    let in_file = |(name, index): &Key| {
        let port = Port { operation: Arc::clone(find(name)?), index: *index };
        (*index == CONTROL || port.output().is_ok()).then_some(port)
    };
    let output = |key: &Key| match options.mappings.get(key).cloned().or_else(|| in_file(key)) {
        Some(port) => Ok(port),
        None => fail!(InvalidArgument, "the tensor '{}:{}' is to be returned, but is not in the graph", key.0, key.1),
    };
    let operation = |name: &String| match find(name) {
        Some(operation) => Ok(Arc::clone(operation)),
        None => fail!(InvalidArgument, "the node '{name}' is to be returned, but is not in the graph"),
    };
    Ok(Imported {
        outputs: options.return_outputs.iter().map(output).try_collect()?,
        operations: options.return_operations.iter().map(operation).try_collect()?,
        missing: options.mappings.keys().filter(|key| !used.contains(key) && in_file(key).is_none()).cloned().collect(),
    })
}
