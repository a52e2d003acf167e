//! Binding variables through the object graph, as `tf.saved_model.load` does.
//!
//! A Keras 3 model that `tf.saved_model.save` wrote has two nodes for each variable. Its restore op fills one, and its
//! signatures read the other.

use super::Graph;
use super::state::State;
use crate::endpoint::{Endpoint, Port};
use crate::import::Phase;
use itertools::izip;
use rustc_hash::FxHashMap;
use tfuse_format::Checkpoint;
use tfuse_format::proto::attr_value::Value as Attr;
use tfuse_format::proto::saved_object::Kind;
use tfuse_format::proto::{SavedObjectGraph, TrackableObjectGraph};
use tfuse_host::variables::AssignVariable;
use tfuse_ir::HostOp;
use tfuse_tensor::{Budget, DType, Result};

impl Graph {
    /// Gives each variable that a function captures, and that has no value yet, the value of its object.
    pub(super) fn bind_objects(&self, checkpoint: &Checkpoint, budget: &Budget) -> Result<()> {
        let Some(objects) = &self.meta().object_graph_def else { return Ok(()) };
        let (outputs, ids): (Vec<_>, Vec<_>) = self.captured_variables(objects).unzip();
        let function = self.lower_as_declared(&Endpoint { outputs, ..Endpoint::default() }, Phase::Loading)?;
        let handles =
            izip!(&function.body.results, ids).filter_map(|(&value, id)| Some((function.constant(value)?, id)));
        let is_empty = |state| matches!(state, State::Variable(variable) if !variable.has_value());
        let mut empty = handles.filter(|(handle, _)| State::behind(handle).any(is_empty)).peekable();
        if empty.peek().is_none() {
            return Ok(());
        }
        let saved = checkpoint.object_graph()?.unwrap_or_default();
        let keys = checkpoint_keys(objects, &saved);
        for (handle, key) in empty.filter_map(|(handle, id)| Some((handle, keys.get(&id)?))) {
            let assign = AssignVariable { keep_shape: false };
            assign.run(vec![handle.clone(), checkpoint.read(key)?], budget).map_err(|error| error.at(key))?;
        }
        Ok(())
    }

    /// The handles that the graph's calls pass to concrete functions, with the objects that they stand for.
    fn captured_variables<'a>(&'a self, objects: &'a SavedObjectGraph) -> impl Iterator<Item = (Port, i32)> {
        let calls = self.nodes().iter().filter_map(|node| match node.attr.get("f")?.value.as_ref()? {
            Attr::Func(function) => Some((node, objects.concrete_functions.get(&function.name)?)),
            _ => None,
        });
        let captures = calls.flat_map(|(node, function)| {
            let inputs = node.input.iter().filter(|input| !input.starts_with('^'));
            inputs.rev().zip(function.bound_inputs.iter().copied().rev())
        });
        let is_variable =
            |id| matches!(at(&objects.nodes, id).and_then(|node| node.kind.as_ref()), Some(Kind::Variable(_)));
        captures
            .filter(move |&(_, id)| is_variable(id))
            .map(|(tensor, id)| (Port::new(tensor, DType::Resource, None), id))
    }
}

fn at<T>(nodes: &[T], id: i32) -> Option<&T> {
    nodes.get(usize::try_from(id).ok()?)
}

/// The key of each variable's value. The two graphs are matched by their children's names, from the roots down.
fn checkpoint_keys<'a>(objects: &SavedObjectGraph, saved: &'a TrackableObjectGraph) -> FxHashMap<i32, &'a str> {
    let (mut matches, mut pending) = (FxHashMap::from_iter([(0, 0)]), vec![(0, 0)]);
    while let Some((id, saved_id)) = pending.pop() {
        let Some((object, saved)) = at(&objects.nodes, id).zip(at(&saved.nodes, saved_id)) else { continue };
        let by_name: FxHashMap<_, _> = saved.children.iter().map(|child| (&child.local_name, child.node_id)).collect();
        for child in &object.children {
            if let Some(&twin) = by_name.get(&child.local_name).filter(|_| !matches.contains_key(&child.node_id)) {
                matches.insert(child.node_id, twin);
                pending.push((child.node_id, twin));
            }
        }
    }
    let key = |saved_id| {
        let value = at(&saved.nodes, saved_id)?.attributes.iter().find(|tensor| tensor.name == "VARIABLE_VALUE")?;
        Some(value.checkpoint_key.as_str())
    };
    matches.into_iter().filter_map(|(id, saved_id)| Some((id, key(saved_id)?))).collect()
}
