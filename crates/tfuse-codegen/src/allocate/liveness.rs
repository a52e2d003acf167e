//! Numbers the points of a kernel, and finds where each value is used and what each loop demands.
//!
//! An instruction takes one position. A loop or a branch takes one before and one after its regions, and a region
//! takes one at each end: the first defines carried values, and the last uses those that it passes on.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::ir::{Block, Branch, Class, Function, Instruction, Loop, Origin, Statement, Value};
use crate::target::{RegisterSet, Target};

pub type Position = u32;

/// How many times more often a loop's body is taken to run than its surroundings.
const TRIPS: u64 = 8;
/// How much more a use gains from a resident value if it cannot read memory itself.
const RELOAD_WEIGHT: u64 = 4;
/// Leaving a loop counts as this many instructions, so that anything the loop uses is nearer.
const LOOP_EXIT_DISTANCE: u64 = 1 << 20;

/// A loop's body or a branch's arm.
#[derive(Clone, Copy, Default)]
pub struct Region {
    pub start: Position,
    pub end: Position,
    /// Control goes on after this position.
    pub resume: Position,
    pub is_loop: bool,
}

/// A value that a loop uses but does not define.
#[derive(Clone, Copy)]
pub struct Invariant {
    pub value: Value,
    pub needs_register: bool,
    weight: u64,
}

#[derive(Default)]
pub struct Demand {
    /// Most deserving of a register first.
    pub invariants: Vec<Invariant>,
    pub clobbers: RegisterSet,
    pub holds_loops: bool,
    /// By class, the most values defined in the loop that are live at once.
    pub pressure: [usize; 2],
}

#[derive(Clone, Default)]
pub struct Lifetime {
    pub defined: Position,
    /// The last use, or the end of the outermost loop that repeats it but not the definition.
    pub last: Position,
    uses: SmallVec<[Position; 4]>,
}

pub struct Liveness {
    lifetimes: Vec<Lifetime>,
    /// By their first positions.
    regions: FxHashMap<Position, Region>,
    /// By the counters of the loops.
    demands: FxHashMap<Value, Demand>,
}

impl Liveness {
    pub fn of<T: Target>(function: &Function) -> Liveness {
        let lifetimes = vec![Lifetime::default(); function.definitions.len()];
        let liveness = Liveness { lifetimes, regions: FxHashMap::default(), demands: FxHashMap::default() };
        let mut survey = Survey { function, liveness, position: 0, defined: Vec::new(), loops: Vec::new() };
        survey.block::<T>(&function.body);
        survey.liveness
    }

    pub fn lifetime(&self, value: Value) -> &Lifetime {
        &self.lifetimes[value.index()]
    }

    pub fn region_at(&self, start: Position) -> Region {
        self.regions[&start]
    }

    pub fn demand(&self, of: &Loop) -> &Demand {
        &self.demands[&of.counter]
    }

    /// As `next_use(..).is_some()`, which few values need.
    pub fn is_live(&self, value: Value, position: Position, open: &[Region]) -> bool {
        let &Lifetime { defined, last, .. } = self.lifetime(value);
        match open.last() {
            Some(region) if defined < region.start && position <= last => {
                self.next_use(value, position, open).is_some()
            }
            _ => position < last,
        }
    }

    /// How far control runs from `position`, inside the regions `open`, before it uses `value`; `None` if it is dead.
    pub fn next_use(&self, value: Value, position: Position, open: &[Region]) -> Option<u64> {
        let Lifetime { defined, uses, .. } = self.lifetime(value);
        let first_after = |position| uses.get(uses.partition_point(|&used| used <= position)).copied();
        let (mut from, mut travelled) = (position, 0);
        for region in open.iter().rev() {
            let within = |position: Position| {
                first_after(position).filter(|&used| used <= region.end).map(|used| u64::from(used - position))
            };
            if let Some(distance) = within(from) {
                return Some(travelled + distance);
            }
            if *defined >= region.start {
                return None;
            }
            travelled += u64::from(region.end - from);
            if region.is_loop {
                if let Some(distance) = within(region.start) {
                    return Some(travelled + distance);
                }
                travelled += LOOP_EXIT_DISTANCE;
            }
            from = region.resume;
        }
        first_after(from).map(|used| travelled + u64::from(used - from))
    }
}

struct OpenLoop {
    start: Position,
    invariants: FxHashMap<Value, Invariant>,
    demand: Demand,
}

struct Survey<'a> {
    function: &'a Function,
    liveness: Liveness,
    position: Position,
    /// In order of definition.
    defined: Vec<Value>,
    loops: Vec<OpenLoop>,
}

impl Survey<'_> {
    fn block<T: Target>(&mut self, block: &Block) {
        for statement in block {
            self.position += 1;
            match statement {
                Statement::Instruction(instruction) => self.instruction::<T>(instruction),
                Statement::Loop(inner) => self.repeat::<T>(inner),
                Statement::Branch(branch) => self.branch::<T>(branch),
            }
        }
    }

    fn instruction<T: Target>(&mut self, instruction: &Instruction) {
        let constraints = T::constraints(instruction.op);
        let anywhere = constraints.anywhere | if instruction.folded.is_none() { constraints.one_anywhere } else { 0 };
        instruction.unfolded_operands().for_each(|(i, operand)| self.record_use::<T>(operand, anywhere >> i & 1 == 0));
        instruction.address.inspect(|address| address.parts().for_each(|part| self.record_use::<T>(part, true)));
        if let Some(open) = self.loops.last_mut() {
            open.demand.clobbers = open.demand.clobbers.union(constraints.clobbers);
        }
        self.define(instruction.result);
    }

    fn repeat<T: Target>(&mut self, inner: &Loop) {
        self.pass_on::<T>(inner.carries.iter().map(|carry| carry.initial).chain([inner.start]));
        self.position += 1;
        let (start, first_defined) = (self.position, self.defined.len());
        self.loops.push(OpenLoop { start, invariants: FxHashMap::default(), demand: Demand::default() });
        self.define(inner.carries.iter().map(|carry| carry.current).chain([inner.counter]));
        self.block::<T>(&inner.body);
        self.position += 1;
        self.pass_on::<T>(inner.carries.iter().map(|carry| carry.next).chain([inner.counter, inner.end]));

        let region = Region { start, end: self.position, resume: self.position, is_loop: true };
        self.liveness.regions.insert(start, region);
        let demand = self.close_loop(region, first_defined);
        self.liveness.demands.insert(inner.counter, demand);
        self.position += 1;
        self.define(inner.carries.iter().map(|carry| carry.result));
    }

    /// Sums up the innermost open loop, and adds its demands to the loop around it.
    fn close_loop(&mut self, region: Region, first_defined: usize) -> Demand {
        let OpenLoop { invariants, mut demand, .. } = self.loops.pop().expect("the loop is open");
        demand.invariants = invariants.into_values().collect();
        demand.invariants.sort_unstable_by_key(|invariant| (std::cmp::Reverse(invariant.weight), invariant.value));
        for &invariant in &demand.invariants {
            self.liveness.lifetimes[invariant.value.index()].last = region.end;
            self.record_invariant(Invariant { weight: invariant.weight.saturating_mul(TRIPS), ..invariant });
        }
        if let Some(outer) = self.loops.last_mut() {
            outer.demand.holds_loops = true;
            outer.demand.clobbers = outer.demand.clobbers.union(demand.clobbers);
        }
        demand.pressure = [Class::Scalar, Class::Vector].map(|class| self.pressure(class, region, first_defined));
        demand
    }

    fn pressure(&self, class: Class, region: Region, first_defined: usize) -> usize {
        let mut changes = vec![0isize; (region.end - region.start) as usize + 1];
        for &value in &self.defined[first_defined..] {
            if self.function.definitions[value.index()].class == class {
                let lifetime = self.liveness.lifetime(value);
                changes[(lifetime.defined - region.start) as usize] += 1;
                changes[(lifetime.last - region.start) as usize] -= 1;
            }
        }
        let live = changes.iter().scan(0, |live, change| {
            *live += change;
            Some(*live as usize)
        });
        live.max().unwrap_or(0)
    }

    fn branch<T: Target>(&mut self, branch: &Branch) {
        self.pass_on::<T>(branch.operands);
        let spans = [0, 1].map(|arm| {
            self.position += 1;
            let start = self.position;
            self.block::<T>(&branch.arms[arm]);
            self.position += 1;
            self.pass_on::<T>(branch.merges.iter().map(|merge| merge.sources[arm]));
            (start, self.position)
        });
        for (start, end) in spans {
            self.liveness.regions.insert(start, Region { start, end, resume: self.position, is_loop: false });
        }
        self.position += 1;
        self.define(branch.merges.iter().map(|merge| merge.result));
    }

    fn define(&mut self, values: impl IntoIterator<Item = Value>) {
        for value in values {
            let lifetime = &mut self.liveness.lifetimes[value.index()];
            (lifetime.defined, lifetime.last) = (self.position, self.position);
            self.defined.push(value);
        }
    }

    /// Records uses by control flow, which can read a value from anywhere.
    fn pass_on<T: Target>(&mut self, values: impl IntoIterator<Item = Value>) {
        values.into_iter().for_each(|value| self.record_use::<T>(value, false));
    }

    fn record_use<T: Target>(&mut self, value: Value, needs_register: bool) {
        let lifetime = &mut self.liveness.lifetimes[value.index()];
        lifetime.uses.push(self.position);
        lifetime.last = self.position;
        let origin = &self.function.definitions[value.index()].origin;
        if needs_register || !matches!(*origin, Origin::Integer(integer) if T::is_immediate(integer)) {
            let weight = if needs_register { RELOAD_WEIGHT } else { 1 };
            self.record_invariant(Invariant { value, needs_register, weight });
        }
    }

    /// Adds a use to the innermost open loop, unless that loop defines the value.
    fn record_invariant(&mut self, used: Invariant) {
        let defined = self.liveness.lifetime(used.value).defined;
        if let Some(open) = self.loops.last_mut().filter(|open| defined < open.start) {
            let total = open.invariants.entry(used.value).or_insert(Invariant { weight: 0, ..used });
            total.weight = total.weight.saturating_add(used.weight);
            total.needs_register |= used.needs_register;
        }
    }
}
