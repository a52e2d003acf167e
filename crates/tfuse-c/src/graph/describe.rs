//! `TF_OperationDescription`: a node that is being put together.

use super::{Graph, Node, Nodes, Operation, Port, Source};
use crate::attrs::{self, Attr};
use crate::error::{Error, Result, ensure};
use crate::signature::{blame, check_inputs, infer_attrs, is_list};
use itertools::{Itertools, izip};
use std::collections::BTreeSet;
use std::sync::Arc;
use tfuse_format::proto::{Message, NodeDef};
use tfuse_tensor::Bytes;

/// Lists the nodes that must share a device with this one, each as `loc:@name`.
pub(super) const COLOCATION: &str = "_class";
pub(super) const LOCATION: &str = "loc:@";

pub struct Description {
    graph: Arc<Graph>,
    def: NodeDef,
    /// For each argument, its tensors and whether they were given as a list.
    arguments: Vec<(Vec<Port>, bool)>,
    controls: Vec<Arc<Operation>>,
    colocations: BTreeSet<Bytes>,
    /// The first mistake, since most setters have no status to report to.
    error: Option<Error>,
}

impl Description {
    pub fn new(graph: Arc<Graph>, op: &str, name: &str) -> Self {
        let def = NodeDef { name: name.to_owned(), op: op.to_owned(), ..NodeDef::default() };
        let (arguments, controls, colocations, error) = Default::default();
        Self { graph, def, arguments, controls, colocations, error }
    }

    fn noting<T>(&mut self, what: &str, given: Result<T>) -> Option<T> {
        given.map_err(|error| _ = self.error.get_or_insert(error.at(what))).ok()
    }

    pub fn set_device(&mut self, device: Result<&str>) {
        self.def.device = self.noting("the device", device).unwrap_or_default().to_owned();
    }

    pub fn add_input(&mut self, input: Result<Port>) {
        let input = self.noting("an input", input);
        self.arguments.push((input.into_iter().collect(), false));
    }

    pub fn add_list(&mut self, inputs: Result<Vec<Port>>) {
        let inputs = self.noting("a list of inputs", inputs);
        self.arguments.push((inputs.unwrap_or_default(), true));
    }

    pub fn add_control(&mut self, before: Result<Arc<Operation>>) {
        let before = self.noting("a control input", before);
        self.controls.extend(before);
    }

    pub fn colocate(&mut self, other: Result<Arc<Operation>>) {
        let other = self.noting("a colocation", other);
        self.colocations.extend(other.map(|other| Bytes::from(format!("{LOCATION}{}", other.name))));
    }

    pub fn set_attr(&mut self, name: Result<&str>, value: Result<Attr>) -> Result<()> {
        let set = || {
            let name = name.map_err(|error| error.at("an attribute's name"))?;
            match value.map_err(|error| error.at(format_args!("attribute '{name}'")))? {
                Attr::List(list) if name == COLOCATION => self.colocations = list.s.into_iter().collect(),
                value => {
                    let replaced = self.def.attr.insert(name.to_owned(), attrs::value(value));
                    // As in TensorFlow, this is reported when the node is finished. As bytes, a NaN equals itself.
                    if replaced.is_some_and(|replaced| replaced.encode_to_vec() != self.def.attr[name].encode_to_vec())
                    {
                        self.error
                            .get_or_insert(Error::invalid(format_args!("attribute '{name}' is given two values")));
                    }
                }
            }
            Ok(())
        };
        tfuse_tensor::called(set).inspect_err(|error: &Error| _ = self.error.get_or_insert(error.clone()))
    }

    /// Adds the node, unless its inputs' shapes cannot suit it.
    pub fn finish(self) -> Result<Arc<Operation>> {
        let graph = Arc::clone(&self.graph);
        let mut nodes = graph.write();
        let mut node = self.into_node(&nodes)?;
        node.known = Some(nodes.infer_draft(&node).map_err(|error| blame(&node.def, error))?);
        let operation = Arc::clone(&node.operation);
        nodes.commit([node]);
        Ok(operation)
    }

    pub(super) fn into_node(mut self, nodes: &Nodes) -> Result<Node> {
        let bound = tfuse_tensor::called(|| {
            self.error.take().map_or(Ok(()), Err)?;
            let name = &self.def.name;
            ensure!(
                !name.is_empty() && !name.contains([':', '^']),
                "a name must not be empty, or have ':' or '^' in it"
            );
            ensure!(nodes.find(name).is_none(), "the graph already has a node of this name");
            let signature = nodes.library.signature(&self.def.op).map_err(|error| Error::invalid(error.message))?;
            let (taken, given) = (signature.input_arg.len(), self.arguments.len());
            ensure!(taken == given, "the op has {taken} input arguments, not {given}");

            let mut inputs = Vec::new();
            for (arg, (ports, given_as_list)) in izip!(&signature.input_arg, &self.arguments) {
                let wanted = if is_list(arg) { "a list" } else { "one tensor" };
                ensure!(is_list(arg) == *given_as_list, "input '{}' takes {wanted}", arg.name);
                let sources: Vec<Source> = ports.iter().map(|port| nodes.source(port)).try_collect()?;
                infer_attrs(&mut self.def, arg, &sources.iter().map(|&source| nodes.dtype(source)).collect_vec())?;
                inputs.extend(sources);
            }
            let controls: Vec<usize> = self.controls.iter().map(|before| nodes.id(before)).try_collect()?;
            Ok((signature, inputs, controls.into_iter().unique().collect()))
        });
        let (signature, inputs, controls) = bound.map_err(|error| blame(&self.def, error))?;
        if !self.colocations.is_empty() {
            self.def.attr.insert(COLOCATION.to_owned(), attrs::value(attrs::list(|it| it.s.extend(self.colocations))));
        }
        let node = nodes.draft(nodes.all.len(), self.def, signature, nodes.versions.producer)?;
        let given = inputs.iter().map(|&source| nodes.dtype(source)).collect_vec();
        check_inputs(&node.operation.types.inputs, &given).map_err(|error| blame(&node.def, error))?;
        Ok(Node { inputs, controls, is_built: true, ..node })
    }
}
