//! When each task is live.

use super::Selector;
use super::frames::{Frames, MAX_NESTING, ROOT, arrival};
use crate::import::tasks::{Action, Role, Task, TaskId, Tasks, Wire};
use itertools::{Itertools, izip};
use rustc_hash::FxHashMap;
use std::rc::Rc;
use tfuse_tensor::{DType, Error, Result, ensure};

/// Each region costs memory even when it is empty.
const MAX_BRANCHES: usize = 4096;

/// The branches of a boolean selector.
pub const IF_TRUE: usize = 0;
pub const IF_FALSE: usize = 1;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Choice {
    pub selector: usize,
    pub branch: usize,
}

/// The choices that must all be made, within one frame. Each comes after those that its own selector needs.
pub type Guard = Rc<[Choice]>;

pub struct Guards {
    /// By task.
    pub of_tasks: Vec<Guard>,
    pub selectors: Vec<Selector>,
    /// By frame, the selector that tells whether to go on.
    pub conditions: Vec<Option<usize>>,
}

/// Here, `None` is the guard of what is never live.
struct Finder<'t, 'a> {
    tasks: &'t mut Tasks<'a>,
    frames: &'t mut Frames,
    guards: Guards,
    always: Guard,
    of_wires: Vec<Option<Guard>>,
    /// By task, what it passes along control edges.
    of_controls: Vec<Option<Guard>>,
    /// By wire, the earliest wire that is known to hold the same tensor.
    originals: Vec<Wire>,
    selector_numbers: FxHashMap<(Wire, usize), usize>,
}

/// Also lists each frame's members, with new tasks in the place of Merges.
pub fn find(tasks: &mut Tasks, frames: &mut Frames) -> Result<Guards> {
    let always = Guard::default();
    let (task_count, wire_count) = (tasks.all.len(), tasks.producers.len());
    let of_tasks = vec![always.clone(); task_count];
    let mut finder = Finder {
        guards: Guards { of_tasks, selectors: Vec::new(), conditions: vec![None; frames.all.len()] },
        of_wires: vec![Some(always.clone()); wire_count],
        of_controls: vec![Some(always.clone()); task_count],
        originals: (0..wire_count).collect(),
        selector_numbers: FxHashMap::default(),
        tasks,
        frames,
        always,
    };
    let mut borders = Vec::new();
    for id in finder.tasks.in_order()? {
        if !matches!(finder.tasks.all[id].action, Action::Arrive(_)) {
            let guard = finder.visit(id).map_err(|error| finder.tasks.all[id].blame(error))?;
            if matches!(finder.tasks.all[id].role, Role::Exit | Role::NextIteration) {
                borders.push((id, guard));
            }
        }
    }
    borders.into_iter().try_for_each(|(id, guard)| finder.border(id, guard))?;
    for wire in finder.tasks.fetched.clone() {
        if let Some(producer) = finder.tasks.producers[wire] {
            let outside = finder.tasks.all[producer].role != Role::Enter && finder.frames.homes[producer] == ROOT;
            if !outside {
                return Err(finder.tasks.all[producer].blame(Error::invalid("a tensor in a loop cannot be fetched")));
            }
            finder.demand(producer, finder.of_wires[wire].clone(), Guard::default());
        }
    }
    Ok(finder.guards)
}

impl<'a> Finder<'_, 'a> {
    fn visit(&mut self, id: TaskId) -> Result<Option<Guard>> {
        let task = &self.tasks.all[id];
        let (role, home) = (task.role, self.frames.homes[id]);
        let (guard, passed) = match (role, task.action) {
            (Role::Merge, Action::Lower) => self.merge(id)?,
            (Role::Merge | Role::Trigger, _) => (Some(self.always.clone()), Some(self.always.clone())),
            (_, action) => {
                let inputs = task.inputs.iter().map(|&wire| self.of_wires[wire].as_ref());
                // An Enter's outputs start afresh in their frame. It is the frame that has the Enters' guards.
                let control = |&before: &TaskId| match (action, self.tasks.all[before].action) {
                    (Action::Frame(_), Action::Wait) => None,
                    (Action::Frame(_), _) => Some(&self.guards.of_tasks[before]),
                    _ => self.of_controls[before].as_ref(),
                };
                let mut all = inputs.chain(task.after.iter().map(control));
                let guard = all.try_fold(self.always.clone(), |guard, other| both(&guard, other?));
                (guard.clone(), if role == Role::Enter { Some(self.always.clone()) } else { guard })
            }
        };
        match &guard {
            Some(guard) if guard.len() > MAX_NESTING => {
                return Err(Error::unsupported(format_args!("branches are nested more than {MAX_NESTING} deep")));
            }
            Some(guard) => self.guards.of_tasks[id] = guard.clone(),
            None => self.tasks.all[id].action = Action::Wait,
        }
        self.frames.all[home].members.push(id);
        if self.frames.all[home].condition == Some(id) {
            self.loop_condition(id, guard.as_ref())?;
        }
        self.pass_on(id, passed)?;
        Ok(guard)
    }

    fn pass_on(&mut self, id: TaskId, passed: Option<Guard>) -> Result<()> {
        let task = &self.tasks.all[id];
        let (role, outputs) = (task.role, task.outputs.clone());
        if (role == Role::Switch || task.node.op == "Identity")
            && let Some(&input) = task.inputs.first().filter(|&&input| !self.is_reference(input))
        {
            outputs.iter().for_each(|&(_, wire)| self.originals[wire] = self.originals[input]);
        }
        let selector = if role == Role::Switch { Some(self.selector_of(id)?) } else { None };
        for (output, wire) in outputs.into_iter().filter(|_| role != Role::Exit) {
            let Some(selector) = selector else {
                self.of_wires[wire] = passed.clone();
                continue;
            };
            let Selector { branches, dtype, .. } = self.guards.selectors[selector];
            ensure!(output < branches, "it has {branches} outputs, so none numbered {output}");
            let branch = if dtype == DType::Bool { [IF_FALSE, IF_TRUE][output] } else { output };
            self.of_wires[wire] = passed.as_ref().and_then(|guard| both(guard, &chosen(selector, branch)));
        }
        self.of_controls[id] = passed;
        Ok(())
    }

    /// Two reads of a variable may differ.
    fn is_reference(&self, wire: Wire) -> bool {
        let producer = self.tasks.producers[wire].and_then(|producer| self.tasks.typed(producer).ok());
        producer.is_some_and(|node| node.signature.output_arg.iter().any(|arg| arg.is_ref))
    }

    fn selector_of(&mut self, switch: TaskId) -> Result<usize> {
        let (task, node) = (&self.tasks.all[switch], self.tasks.typed(switch)?);
        ensure!(task.inputs.len() == 2, "the node has {} inputs, not 2", task.inputs.len());
        let (dtype, branches) =
            if task.node.op == "_SwitchN" { (DType::I32, node.attr("num_outs")?) } else { (DType::Bool, 2) };
        if !(1..=MAX_BRANCHES).contains(&branches) {
            return Err(Error::unsupported(format_args!("it has {branches} branches, not 1 to {MAX_BRANCHES}")));
        }
        Ok(self.selector(Selector { wire: self.originals[task.inputs[1]], dtype, branches, task: switch }))
    }

    fn selector(&mut self, selector: Selector) -> usize {
        *self.selector_numbers.entry((selector.wire, selector.branches)).or_insert_with(|| {
            self.guards.selectors.push(selector);
            self.guards.selectors.len() - 1
        })
    }

    fn loop_condition(&mut self, task: TaskId, guard: Option<&Guard>) -> Result<()> {
        if let Some(&(_, wire)) = self.tasks.all[task].outputs.first() {
            if guard.is_none_or(|guard| !guard.is_empty()) {
                return Err(Error::unsupported("a loop's condition that can be dead is not supported"));
            }
            let selector = self.selector(Selector { wire, dtype: DType::Bool, branches: 2, task });
            self.guards.conditions[self.frames.homes[task]] = Some(selector);
        }
        Ok(())
    }

    fn add(&mut self, beside: TaskId, task: Task<'a>, guard: &Guard) -> TaskId {
        let id = self.tasks.add(task);
        self.guards.of_tasks.push(guard.clone());
        self.frames.all[self.frames.homes[beside]].members.push(id);
        id
    }

    /// Lets each input set the Merge's outputs where it is live. Returns the guards of the Merge and of its outputs.
    fn merge(&mut self, id: TaskId) -> Result<(Option<Guard>, Option<Guard>)> {
        let merge = &self.tasks.all[id];
        ensure!(merge.outputs.iter().all(|&(output, _)| output < 2), "it has only 2 outputs");
        let live = |(input, &wire): (usize, &Wire)| Some((input, self.of_wires[wire].clone()?));
        let mut live = merge.inputs.iter().enumerate().filter_map(live).collect_vec();
        let Some((_, first)) = live.first() else { return Ok((None, None)) };
        let is_shared = |choice: &Choice| live.iter().all(|(_, guard)| guard.contains(choice));
        let shared: Guard = first.iter().copied().filter(is_shared).collect();
        if let Some(surest) = live.iter().find(|(_, guard)| guard.len() == shared.len()) {
            live = vec![surest.clone()];
        }

        let mut arrivals = Vec::new();
        for (input, guard) in &live {
            let merge = &self.tasks.all[id];
            // Only a reference is read on arrival, so nothing else has to wait for the Merge's control inputs.
            let after = if self.is_reference(merge.inputs[*input]) { merge.after.clone() } else { Vec::new() };
            arrivals.push(self.add(id, Task { after, ..arrival(merge, *input) }, guard));
        }
        let guards = live.into_iter().map(|(_, guard)| guard).collect_vec();
        let rests = guards.iter().map(|guard| guard.iter().copied().filter(|c| !shared.contains(c)).collect());
        let passed = if is_exhaustive(rests.collect(), &self.guards.selectors) {
            Some(shared.clone())
        } else {
            let (selector, flagged) = self.liveness(id, &shared, izip!(arrivals.clone(), guards));
            arrivals.push(flagged);
            both(&shared, &chosen(selector, IF_TRUE))
        };
        let merge = &mut self.tasks.all[id];
        merge.action = Action::Wait;
        merge.inputs.clear();
        merge.after.extend(arrivals);
        Ok((Some(shared), passed))
    }

    /// A selector that tells, wherever `base` holds, whether any of some guards does, and the task that gives it.
    /// Each guard comes with a task by which its selectors are known.
    fn liveness(
        &mut self,
        beside: TaskId,
        base: &Guard,
        sources: impl Iterator<Item = (TaskId, Guard)>,
    ) -> (usize, TaskId) {
        let (node, wire) = (self.tasks.all[beside].node, self.tasks.producers.len());
        let flag = |is_live, after| Task { after, outputs: vec![(0, wire)], ..Task::new(node, Action::Flag(is_live)) };
        let chooser = |choice: &Choice| self.tasks.producers[self.guards.selectors[choice.selector].wire];
        let lowered = self.add(beside, flag(false, base.iter().filter_map(chooser).collect()), base);
        let raised = sources.map(|(source, guard)| self.add(beside, flag(true, vec![lowered, source]), &guard));
        let after = raised.chain([lowered]).collect();
        let task = self.add(beside, Task { after, ..Task::new(node, Action::Wait) }, base);
        self.tasks.producers.push(Some(task));
        (self.selector(Selector { wire, dtype: DType::Bool, branches: 2, task }), task)
    }

    /// Makes a run fail if a task's output, which has the given guard, is dead where `base` holds.
    fn demand(&mut self, id: TaskId, guard: Option<Guard>, base: Guard) {
        let guard = guard.and_then(|guard| both(&guard, &base));
        if guard.as_ref().is_none_or(|guard| guard.len() > base.len()) {
            let node = self.tasks.all[id].node;
            let (selector, flagged) = self.liveness(id, &base, guard.into_iter().map(|guard| (id, guard)));
            let where_dead = base.iter().copied().chain([Choice { selector, branch: IF_FALSE }]).collect();
            self.add(id, Task { after: vec![flagged], ..Task::new(node, Action::Mourn) }, &where_dead);
        }
    }

    /// A NextIteration must be live whenever its loop goes on, and an Exit just when it stops.
    fn border(&mut self, id: TaskId, guard: Option<Guard>) -> Result<()> {
        let (task, home) = (&self.tasks.all[id], self.frames.homes[id]);
        let branch = if task.role == Role::Exit { IF_FALSE } else { IF_TRUE };
        let base = match self.guards.conditions[home] {
            Some(selector) => chosen(selector, branch),
            None if task.role == Role::Exit && self.frames.all[home].advance.is_empty() => Guard::default(),
            None => return task.refuse("no Switch follows its loop's LoopCond"),
        };
        if task.role == Role::Exit && guard.as_ref().is_some_and(|guard| base.iter().any(|c| !guard.contains(c))) {
            return task.refuse("it leaves its loop before the last iteration");
        }
        self.demand(id, guard, base);
        Ok(())
    }
}

fn chosen(selector: usize, branch: usize) -> Guard {
    Rc::new([Choice { selector, branch }])
}

/// The guard that holds where two do, unless they contradict each other.
fn both(a: &Guard, b: &Guard) -> Option<Guard> {
    let (long, short) = if a.len() < b.len() { (b, a) } else { (a, b) };
    if long.starts_with(short) {
        return Some(long.clone());
    }
    let mut choices = long.to_vec();
    for choice in short.iter() {
        match long.iter().find(|made| made.selector == choice.selector) {
            Some(made) if made != choice => return None,
            Some(_) => {}
            None => choices.push(*choice),
        }
    }
    Some(choices.into())
}

/// Whether some guards are the leaves of a tree of decisions, so that one of them always holds.
fn is_exhaustive(guards: Vec<Vec<Choice>>, selectors: &[Selector]) -> bool {
    if guards.iter().any(Vec::is_empty) {
        return true;
    }
    let is_in_all = |first: &&Choice| guards.iter().all(|guard| guard.iter().any(|c| c.selector == first.selector));
    let Some(&Choice { selector, .. }) = guards.first().and_then(|first| first.iter().find(is_in_all)) else {
        return false;
    };
    let mut subtrees = vec![Vec::new(); selectors[selector].branches];
    for mut guard in guards {
        if let Some(position) = guard.iter().position(|choice| choice.selector == selector) {
            subtrees[guard.remove(position).branch].push(guard);
        }
    }
    subtrees.into_iter().all(|subtree| is_exhaustive(subtree, selectors))
}
