//! Finds where each slot dies, in one backward walk.

use crate::{Action, Block, Definition, Operand, Plan, Segment, Slot, Source, Step, Storage};

/// Marks last uses, unused definitions, and the slots that each step frees.
pub(crate) fn annotate(plan: &mut Plan) {
    let (is_live, loop_depth) = (vec![false; plan.slot_count], vec![0; plan.slot_count]);
    let mut walk = Walk { segments: &plan.segments, is_live, loop_depth, revived: Vec::new(), pinned: Vec::new() };
    walk.block(&mut plan.body);
}

struct Walk<'a> {
    segments: &'a [Segment],
    is_live: Vec<bool>,
    /// The number of loops around each slot's definition.
    loop_depth: Vec<usize>,
    /// The slots in the order in which the walk found them live.
    revived: Vec<Slot>,
    /// For each open loop, outermost first, the slots from just outside it that its iterations read.
    pinned: Vec<Vec<Slot>>,
}

impl Walk<'_> {
    fn block(&mut self, block: &mut Block) {
        let declared = block.steps.iter().flat_map(|step| &step.outputs).chain(&block.params);
        let written = block.steps.iter().flat_map(|step| written_by_kernels(self.segments, step));
        for slot in declared.map(|definition| definition.slot).chain(written) {
            self.loop_depth[slot.0] = self.pinned.len();
        }
        self.operands(&mut block.results);
        block.steps.iter_mut().rev().for_each(|step| self.step(step));
        self.definitions(&mut block.params);
    }

    fn step(&mut self, step: &mut Step) {
        self.definitions(&mut step.outputs);
        step.frees = written_by_kernels(self.segments, step).filter(|&slot| !self.define(slot)).collect();
        match &mut step.action {
            Action::Host(_) => {}
            Action::Segment(index) => {
                let segments = self.segments;
                step.frees.extend(segments[*index].input_slots().filter(|&slot| self.read(slot)));
            }
            Action::Case(branches) => {
                branches.iter_mut().for_each(|branch| self.branch(branch));
                let consumed = branches.iter().flat_map(|branch| &branch.consumes).copied();
                step.frees.extend(consumed.filter(|&slot| self.read(slot)));
            }
            Action::While { condition, body } => step.frees.extend(self.repeated([body, condition])),
            Action::Scan { body, .. } => step.frees.extend(self.repeated([body])),
        }
        self.operands(&mut step.inputs);
    }

    /// Walks a loop's blocks, and returns the outer slots that nothing reads after it.
    fn repeated<const N: usize>(&mut self, blocks: [&mut Block; N]) -> Vec<Slot> {
        self.pinned.push(Vec::new());
        blocks.into_iter().for_each(|block| self.block(block));
        let pinned = self.pinned.pop().unwrap_or_default();
        pinned.into_iter().filter(|&slot| self.read(slot)).collect()
    }

    /// Walks one branch, and leaves the live slots as they were for the next.
    fn branch(&mut self, branch: &mut Block) {
        let mark = self.revived.len();
        self.block(branch);
        let revived = self.revived.drain(mark..);
        branch.consumes = revived.filter(|slot| std::mem::take(&mut self.is_live[slot.0])).collect();
        branch.consumes.sort_unstable();
    }

    fn operands(&mut self, operands: &mut [Operand]) {
        for operand in operands.iter_mut().rev() {
            operand.is_last_use = matches!(operand.source, Source::Slot(slot) if self.read(slot));
        }
    }

    fn definitions(&mut self, definitions: &mut [Definition]) {
        definitions.iter_mut().for_each(|definition| definition.is_used = self.define(definition.slot));
    }

    /// Whether this read is the slot's last.
    fn read(&mut self, slot: Slot) -> bool {
        if let Some(pinned) = self.pinned.get_mut(self.loop_depth[slot.0]) {
            pinned.push(slot);
            return false;
        }
        let is_last = !std::mem::replace(&mut self.is_live[slot.0], true);
        self.revived.extend(is_last.then_some(slot));
        is_last
    }

    /// Whether the slot is ever read.
    fn define(&mut self, slot: Slot) -> bool {
        std::mem::take(&mut self.is_live[slot.0])
    }
}

fn written_by_kernels<'a>(segments: &'a [Segment], step: &Step) -> impl Iterator<Item = Slot> + use<'a> {
    let buffers = if let Action::Segment(index) = step.action { &segments[index].buffers[..] } else { &[] };
    buffers.iter().filter_map(|storage| if let Storage::Output { slot, .. } = storage { Some(*slot) } else { None })
}
