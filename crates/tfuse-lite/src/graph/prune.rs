//! Dropping the operators and the loop variables that nothing needs.

use super::{Block, Builtin, Id, Operator, Program};
use itertools::izip;
use rustc_hash::FxHashSet;

type Live = FxHashSet<Id>;

impl Program {
    pub fn prune(&mut self) {
        let mut live: Live = self.body.outputs.iter().copied().collect();
        // A loop's variable may be needed only for the next value of another.
        let mut known = None;
        while known != Some(live.len()) {
            known = Some(live.len());
            mark(&self.body, &mut live);
        }
        sweep(&mut self.body, &live);
    }
}

fn has_effect(operator: &Operator) -> bool {
    match &operator.regions[..] {
        [] => operator.outputs.is_empty(),
        regions => regions.iter().flat_map(|region| &region.operators).any(has_effect),
    }
}

fn is_needed(operator: &Operator, live: &Live) -> bool {
    operator.outputs.iter().any(|output| live.contains(output)) || has_effect(operator)
}

/// For each output of a loop or a branch, whether it must still be computed.
fn needed_outputs(operator: &Operator, live: &Live) -> Vec<bool> {
    let is_read = |position| operator.regions.iter().flat_map(|it| it.inputs.get(position)).any(|id| live.contains(id));
    izip!(0.., &operator.outputs).map(|(position, output)| live.contains(output) || is_read(position)).collect()
}

fn mark(block: &Block, live: &mut Live) {
    for operator in block.operators.iter().rev() {
        if !is_needed(operator, live) {
            continue;
        }
        let needed = needed_outputs(operator, live);
        let chosen = |ids: &[Id]| izip!(ids, &needed).filter(|(_, needed)| **needed).map(|(&id, _)| id).collect();
        let used: Vec<Vec<Id>> = match &operator.regions[..] {
            [condition, body] if operator.is(Builtin::While) => {
                vec![chosen(&operator.inputs), condition.outputs.clone(), chosen(&body.outputs)]
            }
            branches => {
                branches.iter().map(|branch| chosen(&branch.outputs)).chain([operator.inputs.clone()]).collect()
            }
        };
        live.extend(used.concat());
        operator.regions.iter().for_each(|region| mark(region, live));
    }
}

fn sweep(block: &mut Block, live: &Live) {
    block.operators.retain(|operator| is_needed(operator, live));
    for operator in block.operators.iter_mut().filter(|operator| !operator.regions.is_empty()) {
        let (needed, is_loop) = (needed_outputs(operator, live), operator.is(Builtin::While));
        let narrow = |ids: &mut Vec<Id>| {
            let mut needed = needed.iter();
            ids.retain(|_| needed.next() == Some(&true));
        };
        narrow(&mut operator.outputs);
        if is_loop {
            narrow(&mut operator.inputs);
        }
        for (position, region) in operator.regions.iter_mut().enumerate() {
            narrow(&mut region.inputs);
            if !(is_loop && position == 0) {
                narrow(&mut region.outputs);
            }
            sweep(region, live);
        }
    }
}
