//! The rewrites that need to see every use: removing dead code and folding loads.

use rustc_hash::FxHashMap;

use crate::ir::{Block, Function, Load, Loop, Op, Statement, Store, Value};
use crate::target::{Constraints, Target};

pub fn simplify<T: Target>(function: &mut Function) {
    let values = function.definitions.len();
    let mut needed = Needed { values: vec![false; values] };
    needed.mark(&function.body);
    let mut uses = vec![0; values];
    needed.sweep(&mut function.body, &mut uses);
    fold_loads::<T>(&mut function.body, &uses);
}

struct Needed {
    values: Vec<bool>,
}

impl Needed {
    fn has(&self, value: Value) -> bool {
        self.values[value.index()]
    }

    fn add(&mut self, values: impl IntoIterator<Item = Value>) {
        values.into_iter().for_each(|value| self.values[value.index()] = true);
    }

    /// Marks what the needed statements of `block` use, and says whether there are any.
    fn mark(&mut self, block: &Block) -> bool {
        block.iter().rev().fold(false, |any, statement| self.mark_statement(statement) | any)
    }

    fn mark_statement(&mut self, statement: &Statement) -> bool {
        let mut needed = false;
        match statement {
            Statement::Instruction(instruction) => {
                needed = instruction.result.is_none_or(|result| self.has(result));
                if needed {
                    self.add(instruction.inputs());
                }
            }
            Statement::Loop(inner) => {
                self.mark_carries(inner);
                needed = self.mark(&inner.body);
                // A carried value may prove needed only after the pass has left the body that computes it.
                while self.mark_carries(inner) {
                    needed |= self.mark(&inner.body);
                }
                needed |= inner.carries.iter().any(|carry| self.has(carry.current));
                self.add([inner.start, inner.end].into_iter().filter(|_| needed));
            }
            Statement::Branch(branch) => {
                for merge in &branch.merges {
                    if self.has(merge.result) {
                        needed = true;
                        self.add(merge.sources);
                    }
                }
                needed |= self.mark(&branch.arms[0]) | self.mark(&branch.arms[1]);
                self.add(branch.operands.into_iter().filter(|_| needed));
            }
        }
        needed
    }

    /// Marks what a loop's needed variables come from, and says whether that asks more of its body.
    fn mark_carries(&mut self, of: &Loop) -> bool {
        let count = |this: &Self| of.carries.iter().filter(|carry| this.has(carry.next)).count();
        let before = count(self);
        for carry in &of.carries {
            if self.has(carry.result) || self.has(carry.current) {
                self.add([carry.initial, carry.current, carry.next]);
            }
        }
        count(self) > before
    }

    /// Drops what is not needed, and counts the uses of each value in what stays.
    fn sweep(&self, block: &mut Block, uses: &mut [u32]) {
        block.retain_mut(|statement| {
            let keep = match statement {
                Statement::Instruction(instruction) => instruction.result.is_none_or(|result| self.has(result)),
                Statement::Loop(inner) => {
                    inner.carries.retain(|carry| self.has(carry.current));
                    self.sweep(&mut inner.body, uses);
                    !(inner.carries.is_empty() && inner.body.is_empty())
                }
                Statement::Branch(branch) => {
                    branch.merges.retain(|merge| self.has(merge.result));
                    branch.arms.iter_mut().for_each(|arm| self.sweep(arm, uses));
                    !(branch.merges.is_empty() && branch.arms.iter().all(Vec::is_empty))
                }
            };
            if keep {
                count_uses(statement, uses);
            }
            keep
        });
    }
}

fn count_uses(statement: &Statement, uses: &mut [u32]) {
    let count = |value: Value| uses[value.index()] += 1;
    match statement {
        Statement::Instruction(instruction) => instruction.inputs().into_iter().for_each(count),
        Statement::Loop(inner) => {
            let carried = inner.carries.iter().flat_map(|carry| [carry.initial, carry.next]);
            carried.chain([inner.start, inner.end]).for_each(count);
        }
        Statement::Branch(branch) => {
            branch.merges.iter().flat_map(|merge| merge.sources).chain(branch.operands).for_each(count);
        }
    }
}

/// Moves each load of a whole vector or a repeated lane into its only user, where no store lies between them.
fn fold_loads<T: Target>(block: &mut Block, uses: &[u32]) {
    let mut candidates: FxHashMap<Value, (usize, Load, _)> = FxHashMap::default();
    let mut absorbed = vec![false; block.len()];
    for (position, statement) in block.iter_mut().enumerate() {
        match statement {
            Statement::Instruction(instruction) => match (instruction.op, instruction.result) {
                (Op::Load(load @ (Load::Whole | Load::Splat(_))), Some(result)) if uses[result.index()] == 1 => {
                    candidates.insert(result, (position, load, instruction.address));
                }
                (Op::Vector(_, lane), _) => {
                    let Constraints { one_anywhere: allowed, broadcasts, .. } = T::constraints(instruction.op);
                    let fits = |load| load == Load::Whole || broadcasts && load == Load::Splat(lane.bytes() as u8);
                    let mut foldable = (0..instruction.operands.len()).filter(|i| allowed >> i & 1 == 1);
                    let mut candidate =
                        |i: usize| candidates.remove(&instruction.operands[i]).filter(|found| fits(found.1));
                    let found = foldable.find_map(|i| Some((i, candidate(i)?)));
                    if let Some((operand, (position, load, address))) = found {
                        (instruction.folded, instruction.address) = (Some((operand, load)), address);
                        absorbed[position] = true;
                    }
                }
                (Op::Store(store), _) if store != Store::Prefetch => candidates.clear(),
                _ => {}
            },
            Statement::Loop(inner) => {
                candidates.clear();
                fold_loads::<T>(&mut inner.body, uses);
            }
            Statement::Branch(branch) => {
                candidates.clear();
                branch.arms.iter_mut().for_each(|arm| fold_loads::<T>(arm, uses));
            }
        }
    }
    let mut absorbed = absorbed.into_iter();
    block.retain(|_| absorbed.next() == Some(false));
}
