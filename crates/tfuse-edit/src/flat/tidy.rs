//! Dropping what a graph does not need.

use super::inline::COLOCATION;
use crate::body::Links;
use crate::document::{Document, Ops};
use crate::nodes::{Node, is_static_table, list_in};
use crate::signatures::tensors_of;
use anyhow::Result;
use itertools::{Itertools, izip};
use rustc_hash::{FxHashMap, FxHashSet};
use tfuse_tf::functions_named_by;

impl Document {
    /// Keeps the nodes that some tensors need.
    pub(crate) fn prune(&mut self, tensors: &[String]) -> Result<()> {
        let links = Links::new(&self.nodes, &self.ops());
        let roots: Vec<_> = tensors.iter().map(|tensor| links.find(tensor)).try_collect()?;
        let is_kept = links.upstream(roots.into_iter().map(|(node, _)| node));
        self.nodes =
            izip!(std::mem::take(&mut self.nodes), &is_kept).filter_map(|(it, kept)| kept.then_some(it)).collect();

        let exists = |tensor: &str| links.find(tensor).is_ok_and(|(node, _)| is_kept[node]);
        for node in &mut self.nodes {
            let Some(places) = list_in(node, COLOCATION) else { continue };
            places.s.retain(|place| exists(String::from_utf8_lossy(place).trim_start_matches("loc:@")));
            if places.s.is_empty() {
                node.attr.remove(COLOCATION);
            }
        }
        self.meta.asset_file_def.retain(|asset| asset.tensor_info.iter().flat_map(tensors_of).any(|it| exists(&it)));
        Ok(())
    }

    pub(super) fn drop_unused_functions(&mut self) {
        let bodies: FxHashMap<_, _> = self.bodies().collect();
        let (mut used, mut pending) = (FxHashSet::default(), vec![&self.nodes[..]]);
        while let Some(nodes) = pending.pop() {
            for name in nodes.iter().flat_map(|node| functions_named_by(node)) {
                pending.extend(bodies.get(&Some(name)).filter(|_| used.insert(name.to_owned())));
            }
        }
        self.functions.retain(|function| used.contains(function.name()));
        if let Some(library) = &mut self.graph.library {
            library.gradient.retain(|it| used.contains(&it.function_name) && used.contains(&it.gradient_func));
            library.registered_gradients.retain(|it| used.contains(&it.gradient_func));
        }
    }

    /// A function waits for each read of a variable, which would tie all the weights to every part of the graph.
    pub(super) fn drop_idle_control_inputs(&mut self) -> Result<()> {
        let ops = self.ops();
        let links = Links::new(&self.nodes, &ops);
        let (effects, guarded) = (effects(&self.nodes, &links, &ops), links.guarded(&self.nodes)?);
        let matters = links.downstream((0..self.nodes.len()).filter(|&node| effects[node] || guarded[node]));
        drop_control_inputs(&mut self.nodes, &links, |source| !matters[source]);
        self.prune(&self.signature_tensors())
    }
}

pub fn drop_control_inputs(nodes: &mut [Node], links: &Links, is_dropped: impl Fn(usize) -> bool) {
    for (node, edges) in izip!(nodes, &links.inputs) {
        let mut stays = edges.iter().map(|edge| edge.output.is_some() || !edge.source.is_some_and(&is_dropped));
        node.input.retain(|_| stays.next() == Some(true));
    }
}

/// Marks the nodes that touch state which can change, or that exist to fail.
pub fn effects(nodes: &[Node], links: &Links, ops: &Ops) -> Vec<bool> {
    let has_effects = |(position, node): (usize, &Node)| {
        let is_look_up = ["LookupTableFind", "LookupTableSize"].iter().any(|start| node.op.starts_with(start));
        let table = if is_look_up { links.sources(position).next() } else { Some(position) };
        !table.is_some_and(|table| is_static_table(&nodes[table])) && ops.typed(node).is_none_or(|it| it.has_effects())
    };
    nodes.iter().enumerate().map(has_effects).collect()
}
