//! Nesting tasks by their frames and guards.

use super::frames::{Frame, ROOT};
use super::guards::{Choice, Guards, IF_FALSE, IF_TRUE};
use super::order::{Run, runs};
use super::{Case, Log, Loop, Part, Schedule, Step};
use crate::import::tasks::{Action, Role, TaskId, Tasks};
use rustc_hash::FxHashSet;
use tfuse_tensor::Result;

/// Over frames and branches together, whose own limits would multiply.
const MAX_RECURSION: usize = 256;

struct Nester<'t, 'a> {
    tasks: &'t Tasks<'a>,
    frames: &'t [Frame],
    guards: Guards,
    log: Log,
    recursion: usize,
}

pub fn nest(tasks: &Tasks, frames: &[Frame], guards: Guards) -> Result<Schedule> {
    let log = Log { last_reads: vec![0; tasks.producers.len()], ..Log::default() };
    let mut nester = Nester { tasks, frames, guards, log, recursion: 0 };
    let steps = nester.steps(&frames[ROOT].members, 0)?;
    tasks.fetched.iter().for_each(|&wire| nester.log.read(wire));
    Ok(Schedule { steps, log: nester.log })
}

impl Nester<'_, '_> {
    /// For tasks of one frame whose guards agree in their first `depth` choices.
    fn steps(&mut self, members: &[TaskId], depth: usize) -> Result<Vec<Step>> {
        self.recursion += 1;
        if let Some(&first) = members.first().filter(|_| self.recursion > MAX_RECURSION) {
            return self.tasks.all[first].refuse(&format!("control flow is nested more than {MAX_RECURSION} deep"));
        }
        let selector_of = |task: TaskId| Some(self.guards.of_tasks[task].get(depth)?.selector);
        let mut steps = Vec::new();
        for run in runs(self.tasks, members, selector_of) {
            match run {
                Run::Alone(task) => self.task(task, &mut steps)?,
                Run::Under(selector, members) => steps.push(self.case(selector, &members, depth)?),
            }
        }
        self.recursion -= 1;
        Ok(steps)
    }

    fn task(&mut self, id: TaskId, steps: &mut Vec<Step>) -> Result<()> {
        let task = &self.tasks.all[id];
        match task.action {
            Action::Wait => {}
            Action::Frame(frame) => match self.guards.conditions[frame] {
                Some(condition) => steps.push(self.repeated(&self.frames[frame], condition)?),
                None => steps.extend(self.steps(&self.frames[frame].members, 0)?),
            },
            _ => {
                task.inputs.iter().for_each(|&wire| self.log.read(wire));
                self.log.writes.extend(task.outputs.iter().map(|&(_, wire)| wire));
                steps.push(Step::Task(id));
            }
        }
        Ok(())
    }

    fn case(&mut self, selector: usize, members: &[TaskId], depth: usize) -> Result<Step> {
        let selector = self.guards.selectors[selector];
        let mut branches = vec![Vec::new(); selector.branches];
        members.iter().for_each(|&task| branches[self.guards.of_tasks[task][depth].branch].push(task));
        self.log.read(selector.wire);
        let first_write = self.log.writes.len();
        let branches = branches.iter().map(|members| self.steps(members, depth + 1)).collect::<Result<_>>()?;
        Ok(Step::Case(Box::new(Case { selector, branches, span: self.log.since(first_write) })))
    }

    fn part(&mut self, members: &[TaskId]) -> Result<Part> {
        let first_write = self.log.writes.len();
        Ok(Part { steps: self.steps(members, 0)?, span: self.log.since(first_write) })
    }

    fn repeated(&mut self, frame: &Frame, condition: usize) -> Result<Step> {
        let (mut head, mut sides) = (Vec::new(), [Vec::new(), Vec::new()]);
        let mut past_head = FxHashSet::default();
        for &id in &frame.members {
            let (task, guard) = (&self.tasks.all[id], &mut self.guards.of_tasks[id]);
            let is_own = |choice: &Choice| choice.selector == condition;
            let side = match guard.iter().copied().find(is_own) {
                Some(choice) => choice.branch,
                None if !self.tasks.dependencies(id).any(|before| past_head.contains(&before)) => {
                    head.push(id);
                    continue;
                }
                // Gradients use one to finish an iteration before they start the next.
                None if task.role == Role::Trigger || task.action == Action::Wait => IF_TRUE,
                None if task.role == Role::NextIteration => IF_TRUE,
                None => return task.refuse("it runs in a loop's last iteration, but follows the loop's body"),
            };
            *guard = guard.iter().copied().filter(|choice| !is_own(choice)).collect();
            sides[side].push(id);
            past_head.insert(id);
        }
        let condition = self.guards.selectors[condition];
        let (start, head) = (self.part(&frame.start)?, self.part(&head)?);
        self.log.read(condition.wire);
        let (body, advance) = (self.part(&sides[IF_TRUE])?, self.part(&frame.advance)?);
        Ok(Step::Loop(Box::new(Loop { condition, start, head, body, advance, exit: self.part(&sides[IF_FALSE])? })))
    }
}
