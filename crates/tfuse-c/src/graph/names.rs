//! The names that imported nodes get.

use super::describe::{COLOCATION, LOCATION};
use super::{ImportOptions, Nodes};
use crate::attrs::Attr;
use crate::error::{Result, ensure};
use std::collections::BTreeMap;
use std::ops::Bound;
use tfuse_format::proto::NodeDef;

/// Whether it names a node, or a scope around some.
fn is_taken<V>(names: &BTreeMap<String, V>, name: &str) -> bool {
    let scope = format!("{name}/");
    let mut from_scope = names.range::<str, _>((Bound::Included(&*scope), Bound::Unbounded));
    names.contains_key(name) || from_scope.next().is_some_and(|(next, _)| next.starts_with(&scope))
}

fn is_valid(name: &str) -> bool {
    let starts_well = name.starts_with(|first: char| first.is_ascii_alphanumeric() || "._".contains(first));
    starts_well && name.chars().all(|next| next.is_ascii_alphanumeric() || "._/->".contains(next))
}

pub(super) struct Names {
    /// Each node's position in its file, by its name there.
    pub positions: BTreeMap<String, usize>,
    /// By position.
    new: Vec<String>,
    prefix: String,
}

impl Names {
    pub fn choose(graph: &Nodes, nodes: &[NodeDef], options: &ImportOptions) -> Result<Self> {
        let mut positions = BTreeMap::new();
        for (position, NodeDef { name, .. }) in nodes.iter().enumerate() {
            ensure!(is_valid(name), "a node cannot be named '{name}'");
            ensure!(positions.insert(name.clone(), position).is_none(), "two nodes are named '{name}'");
        }
        // A number makes a name differ from all others that get one, so only the two graphs' names can be in the way.
        let unique = |name: &str| {
            let mut numbered = (1..).map(|number| format!("{name}_{number}"));
            numbered.find(|name| !is_taken(&graph.by_name, name) && !is_taken(&positions, name)).unwrap_or_default()
        };
        let prefix = match options.prefix.strip_suffix('/').unwrap_or(&options.prefix) {
            "" => String::new(),
            scope if options.uniquify_prefix && is_taken(&graph.by_name, scope) => unique(scope) + "/",
            scope => format!("{scope}/"),
        };
        ensure!(prefix.is_empty() || is_valid(&prefix), "the prefix cannot be '{}'", options.prefix);
        let new = |node: &NodeDef| {
            let name = format!("{prefix}{}", node.name);
            let clashes = if prefix.is_empty() { is_taken(&graph.by_name, &name) } else { graph.find(&name).is_some() };
            ensure!(!clashes || options.uniquify_names, "the graph already has a node or a scope named '{name}'");
            Ok(if clashes { unique(&name) } else { name })
        };
        Ok(Self { new: nodes.iter().map(new).collect::<Result<_>>()?, positions, prefix })
    }

    /// Renames a node, the nodes that it is colocated with, and its loop.
    pub fn apply(&self, position: usize, node: &mut NodeDef) {
        node.name = self.new[position].clone();
        if let Some(Attr::List(list)) = node.attr.get_mut(COLOCATION).and_then(|attr| attr.value.as_mut()) {
            for location in &mut list.s {
                let named = str::from_utf8(location).ok().and_then(|it| self.positions.get(it.strip_prefix(LOCATION)?));
                if let Some(&other) = named {
                    *location = format!("{LOCATION}{}", self.new[other]).into();
                }
            }
        }
        if let ("Enter" | "RefEnter", Some(Attr::S(frame))) =
            (node.op.as_str(), node.attr.get_mut("frame_name").and_then(|attr| attr.value.as_mut()))
        {
            *frame = [self.prefix.as_bytes(), frame].concat().into();
        }
    }
}
