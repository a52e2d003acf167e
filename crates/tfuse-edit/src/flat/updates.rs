//! The writes of state that go with a part of a graph.

use crate::body::{Links, Names};
use crate::document::Document;
use crate::nodes::{self, is_placeholder, is_table, is_variable};
use anyhow::{Result, bail};
use itertools::{Itertools, izip};
use tfuse_format::proto::attr_value::Value;

/// The starts of the names of ops that write the state behind their first input.
const WRITES: [&str; 7] = [
    "Assign",
    "Scatter",
    "ResourceScatter",
    "ResourceStridedSliceAssign",
    "CountUpTo",
    "LookupTableInsert",
    "LookupTableRemove",
];

/// Positions of nodes.
pub struct Update {
    writer: usize,
    state: usize,
}

impl Document {
    pub(super) fn updates_behind(&self, tensors: &[String], links: &Links) -> Vec<Update> {
        let runs = links.upstream(tensors.iter().filter_map(|tensor| Some(links.find(tensor).ok()?.0)));
        let writes = |&node: &usize| runs[node] && WRITES.iter().any(|start| self.nodes[node].op.starts_with(start));
        let holds_state = |&node: &usize| is_variable(&self.nodes[node]) || is_table(&self.nodes[node]);
        let update = |writer| Some(Update { writer, state: links.sources(writer).next().filter(holds_state)? });
        (0..self.nodes.len()).filter(writes).filter_map(update).collect()
    }

    /// Returns tensors like the fetched ones that also wait for the updates of the state that they read.
    /// Without those, the part would be right only in its first call.
    pub(super) fn keep_updates(&mut self, mut updates: Vec<Update>, fetched: Vec<String>) -> Result<Vec<String>> {
        let links = Links::new(&self.nodes, &self.ops());
        let roots: Vec<_> = fetched.iter().map(|tensor| links.find(tensor).map(|(node, _)| node)).try_collect()?;
        let (mut kept, mut writers) = (links.upstream(roots), Vec::new());
        while let Some(position) = updates.iter().position(|it| kept[it.state] && !kept[it.writer]) {
            let Update { writer, state } = updates.swap_remove(position);
            let needed = links.upstream([writer]);
            if izip!(&self.nodes, &needed, &kept).any(|(node, needed, kept)| *needed && !kept && is_placeholder(node)) {
                let [state, writer] = [state, writer].map(|node| &self.nodes[node].name);
                bail!(
                    "the part reads '{state}', but node '{writer}', which changes that, needs an input that it lacks"
                );
            }
            izip!(&mut kept, needed).for_each(|(kept, needed)| *kept |= needed);
            writers.push(format!("^{}", self.nodes[writer].name));
        }
        if writers.is_empty() {
            return Ok(fetched);
        }
        let (mut names, infos) = (Names::of(&self.nodes), self.describe(&fetched)?);
        let waiting = |(tensor, info): (String, tfuse_format::proto::TensorInfo)| {
            let (name, inputs) = (names.fresh("updated"), [&[tensor][..], &writers].concat());
            self.nodes.push(nodes::new(&name, "Identity", inputs, [("T", Value::Type(info.dtype))]));
            name
        };
        Ok(izip!(fetched, infos).map(waiting).collect())
    }
}
