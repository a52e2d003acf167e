//! Which part each node of a split goes to, and in which step it runs.

use crate::body::Links;
use crate::document::Ops;
use crate::flat::effects;
use crate::nodes::{Node, RESOURCE, VARIANT, is_static_table};
use anyhow::{Result, bail};
use itertools::{Itertools, izip};
use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};
use std::collections::BTreeSet;

/// Steps run in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Step {
    round: usize,
    pub part: usize,
}

pub struct Placement {
    /// `None` for what each part that needs it gets a copy of: inputs, and constants that were given no part.
    pub steps: Vec<Option<Step>>,
    /// Whether a node is the same in every call and needs no other part, so that any step of its own can compute it.
    is_constant: Vec<bool>,
}

pub struct Task<'a> {
    pub nodes: &'a [Node],
    pub links: &'a Links,
    pub ops: &'a Ops,
    pub is_input: &'a [bool],
    pub is_output: &'a [bool],
    /// The part that was asked for each node, as a position in `names`. The last name is for the others.
    pub wanted: &'a [Option<usize>],
    pub names: &'a [String],
}

impl Placement {
    /// Whether a node gets what another gives through the caller.
    pub fn crosses(&self, source: usize, reader: usize) -> bool {
        self.steps[source]
            .zip(self.steps[reader])
            .is_some_and(|(from, to)| from != to && !(self.is_constant[source] && from.part == to.part))
    }
}

impl Task<'_> {
    pub fn place(&self) -> Result<Placement> {
        let Self { nodes, links, .. } = *self;
        let (effects, guarded) = (effects(nodes, links, self.ops), links.guarded(nodes)?);
        let is_lively = |node: usize| self.is_input[node] || effects[node] || guarded[node];
        let is_tied = |node: usize| {
            is_lively(node) || self.is_output[node] || self.wanted[node].is_some() && !is_static_table(&nodes[node])
        };
        let is_tied = links.downstream((0..nodes.len()).filter(|&node| is_tied(node)));
        let is_placed = izip!(is_tied, self.is_input).map(|(is_tied, is_input)| is_tied && !is_input).collect_vec();
        let groups = self.groups(&is_placed, &guarded);

        let mut steps: Vec<Option<Step>> = vec![None; nodes.len()];
        for group in &groups {
            let before = group.iter().flat_map(|&node| links.sources(node)).filter_map(|it| steps[it]).collect_vec();
            let part = self.part_of(group, before.iter().max().map(|step| step.part))?;
            let round = before.iter().map(|step| step.round + usize::from(step.part != part)).max().unwrap_or(0);
            group.iter().for_each(|&node| steps[node] = Some(Step { round, part }));
        }
        postpone(&groups, links, &mut steps);

        let part = |node: usize| steps[node].map(|step| step.part);
        let needs_others = |node: usize| links.sources(node).any(|it| is_placed[it] && part(it) != part(node));
        let varies = links.downstream((0..nodes.len()).filter(|&node| is_lively(node) || needs_others(node)));
        Ok(Placement { steps, is_constant: varies.into_iter().map(|varies| !varies).collect() })
    }

    /// The sets of nodes that must run in one step, each after those that it needs.
    fn groups(&self, is_placed: &[bool], guarded: &[bool]) -> Vec<Vec<usize>> {
        let mut graph = DiGraph::<(), (), usize>::default();
        self.nodes.iter().for_each(|_| _ = graph.add_node(()));
        for (reader, edges) in self.links.inputs.iter().enumerate() {
            let slots = self.ops.inputs(&self.nodes[reader]);
            for (input, edge) in edges.iter().enumerate() {
                let Some(source) = edge.source.filter(|&source| is_placed[source]) else { continue };
                let slot = slots.as_ref().and_then(|slots| slots.get(input));
                let is_value = slot.is_some_and(|slot| !slot.is_ref && ![RESOURCE, VARIANT].contains(&slot.dtype));
                graph.add_edge(NodeIndex::new(source), NodeIndex::new(reader), ());
                if guarded[source] || edge.output.is_some() && !is_value {
                    graph.add_edge(NodeIndex::new(reader), NodeIndex::new(source), ());
                }
            }
        }
        let groups = kosaraju_scc(&graph).into_iter().rev();
        groups
            .map(|group| group.into_iter().map(NodeIndex::index).collect_vec())
            .filter(|it| is_placed[it[0]])
            .collect()
    }

    /// A node that was given no part and computes nothing stays with its latest input.
    fn part_of(&self, group: &[usize], latest: Option<usize>) -> Result<usize> {
        let wanted = group.iter().filter_map(|&node| Some((node, self.wanted[node]?))).unique_by(|&(_, part)| part);
        let only_hands_on = |&node: &usize| matches!(self.nodes[node].op.as_str(), "Identity" | "IdentityN" | "NoOp");
        let name =
            |(node, part): (usize, usize)| format!("node '{}' of part '{}'", self.nodes[node].name, self.names[part]);
        match wanted.take(2).collect_vec()[..] {
            [(_, part)] => Ok(part),
            [a, b] => bail!("{} and {} share a loop, a branch, a list or changing state", name(a), name(b)),
            _ => Ok(latest.filter(|_| group.iter().all(only_hands_on)).unwrap_or(self.names.len() - 1)),
        }
    }
}

/// Moves each group to the last step of its part that is soon enough, which empties the steps that nothing waits for.
fn postpone(groups: &[Vec<usize>], links: &Links, steps: &mut [Option<Step>]) {
    let by_part: BTreeSet<_> = steps.iter().flatten().map(|step| (step.part, *step)).collect();
    let readers = links.readers();
    for group in groups.iter().rev() {
        let Some(own) = steps[group[0]] else { continue };
        group.iter().for_each(|&node| steps[node] = None);
        let first_use = group.iter().flat_map(|&node| &readers[node]).filter_map(|&(reader, _)| steps[reader]).min();
        let limit = first_use.unwrap_or(Step { round: usize::MAX, part: 0 });
        let latest = by_part.range((own.part, own)..=(own.part, limit)).next_back().map(|&(_, step)| step);
        group.iter().for_each(|&node| steps[node] = latest);
    }
}
