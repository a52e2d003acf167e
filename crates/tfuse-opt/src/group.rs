//! Ordering each block so that its clusters form as few runs as possible.

use rustc_hash::FxHashMap;
use std::collections::BTreeSet;
use std::mem::take;
use tfuse_ir::{Effect, Function, NodeId, Op};

/// When a node runs, once all that it depends on has.
#[derive(Clone, Copy, PartialEq)]
enum Turn {
    /// At once.
    Check,
    /// In whichever run is under way.
    Free,
    Cluster,
    /// In a run of clusters once none is ready, so that independent scans stand side by side.
    Scan,
    Other,
}

impl Turn {
    fn of(op: &Op) -> Self {
        match op {
            Op::Check(_) => Self::Check,
            Op::Reshape(_) => Self::Free,
            Op::Cluster => Self::Cluster,
            Op::Scan(_) => Self::Scan,
            _ => Self::Other,
        }
    }
}

pub fn group(function: &mut Function) {
    let nodes = take(&mut function.body.nodes);
    function.body.nodes = group_block(function, &nodes);
}

fn group_block(function: &mut Function, nodes: &[NodeId]) -> Vec<NodeId> {
    for &id in nodes {
        if function[id].op != Op::Cluster {
            let mut regions = take(&mut function[id].regions);
            regions.iter_mut().for_each(|region| region.nodes = group_block(function, &region.nodes));
            function[id].regions = regions;
        }
    }
    let turns: Vec<Turn> = nodes.iter().map(|&id| Turn::of(&function[id].op)).collect();
    schedule(&turns, &followers(function, nodes)).into_iter().map(|position| nodes[position]).collect()
}

/// For each node, the positions of those that must wait for it, with repeats.
fn followers(function: &Function, nodes: &[NodeId]) -> Vec<Vec<usize>> {
    let mut followers = vec![Vec::new(); nodes.len()];
    let (mut value_sources, mut symbol_sources) = (FxHashMap::default(), FxHashMap::default());
    let (mut last_check, mut last_write, mut reads) = (None, None, Vec::new());
    for (position, &id) in nodes.iter().enumerate() {
        let node = &function[id];
        let mut awaited: Vec<usize> = Vec::from_iter(last_check);
        function.for_each_use(node, &mut |value| awaited.extend(value_sources.get(&value)));
        function.walk_node(node, &mut |inner| {
            function.for_each_symbol(inner, &mut |symbol| awaited.extend(symbol_sources.get(&symbol)));
        });
        match function.effect(node) {
            _ if matches!(node.op, Op::Check(_)) => last_check = Some(position),
            Effect::Pure => {}
            Effect::Reads => {
                awaited.extend(last_write);
                reads.push(position);
            }
            Effect::Writes => awaited.extend(reads.drain(..).chain(last_write.replace(position))),
        }
        awaited.into_iter().for_each(|earlier| followers[earlier].push(position));
        value_sources.extend(node.outputs.iter().map(|&output| (output, position)));
        symbol_sources.extend(node.defines.iter().map(|&symbol| (symbol, position)));
    }
    followers
}

/// Takes turns between all the clusters that are ready and all the other nodes that are.
fn schedule(turns: &[Turn], followers: &[Vec<usize>]) -> Vec<usize> {
    let mut waits = vec![0usize; turns.len()];
    followers.iter().flatten().for_each(|&position| waits[position] += 1);
    let mut ready: [BTreeSet<usize>; 5] = Default::default();
    for position in (0..turns.len()).filter(|&position| waits[position] == 0) {
        ready[turns[position] as usize].insert(position);
    }
    let mut order: Vec<usize> = Vec::with_capacity(turns.len());
    let mut run = Turn::Other;
    while order.len() < turns.len() {
        let first = |turn: Turn| ready[turn as usize].first().copied();
        let scan = first(Turn::Scan).filter(|_| run == Turn::Cluster);
        let follows_scan = order.last().is_some_and(|&last| turns[last] == Turn::Scan);
        let usual = first(run).into_iter().chain(first(Turn::Free)).min();
        let Some(next) = first(Turn::Check).or(scan.filter(|_| follows_scan)).or(usual).or(scan) else {
            run = if run == Turn::Other { Turn::Cluster } else { Turn::Other };
            continue;
        };
        ready[turns[next] as usize].remove(&next);
        order.push(next);
        for &follower in &followers[next] {
            waits[follower] -= 1;
            if waits[follower] == 0 {
                ready[turns[follower] as usize].insert(follower);
            }
        }
    }
    order
}
