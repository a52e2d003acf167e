//! Finding the branches and loops in TensorFlow 1's control flow.
//!
//! There, a Switch makes all its outputs but one *dead*, a node with a dead input is dead too, and a Merge hands on
//! whichever input is live. Enter and Exit lead into and out of a loop's *frame*. So:
//!
//! 1. `frames` gives each task its frame, and lets one task stand for each frame in the frame around it.
//! 2. `guards` gives each task the choices that Switches must make for it to be live.
//! 3. `schedule` orders the tasks so that those with the same choices lie together, and nests them.
//!
//! Any order of the dependencies is right, since a tensor can leave one branch and be used in a later one. A good order
//! gives back the conditionals that the graph was written with.

mod frames;
mod guards;
mod order;
mod schedule;
#[cfg(test)]
mod tests;

use super::tasks::{Role, TaskId, Tasks, Wire};
use itertools::Itertools;
use std::ops::Range;
use tfuse_tensor::{DType, Result};

/// Tasks, nested as the regions that they will become.
pub struct Schedule {
    pub steps: Vec<Step>,
    pub log: Log,
}

pub enum Step {
    Task(TaskId),
    Case(Box<Case>),
    Loop(Box<Loop>),
}

/// A tensor that chooses among branches as an `Op::Case` does.
#[derive(Clone, Copy)]
pub struct Selector {
    pub wire: Wire,
    pub dtype: DType,
    pub branches: usize,
    /// The first task to depend on it.
    pub task: TaskId,
}

pub struct Case {
    pub selector: Selector,
    pub branches: Vec<Vec<Step>>,
    pub span: Span,
}

pub struct Loop {
    pub condition: Selector,
    /// Sets the variables for the first iteration.
    pub start: Part,
    /// Runs in every iteration, even the last, and gives the condition.
    pub head: Part,
    pub body: Part,
    /// Sets the variables for the next iteration.
    pub advance: Part,
    pub exit: Part,
}

pub struct Part {
    pub steps: Vec<Step>,
    pub span: Span,
}

/// A stretch of the [`Log`].
pub struct Span {
    writes: Range<usize>,
    end: usize,
}

/// The writes and reads of wires, in the schedule's order.
#[derive(Default)]
pub struct Log {
    writes: Vec<Wire>,
    /// By wire, on the clock.
    last_reads: Vec<usize>,
    clock: usize,
}

impl Log {
    fn read(&mut self, wire: Wire) {
        self.clock += 1;
        self.last_reads[wire] = self.clock;
    }

    fn since(&self, first_write: usize) -> Span {
        Span { writes: first_write..self.writes.len(), end: self.clock }
    }

    pub fn written(&self, span: &Span) -> &[Wire] {
        &self.writes[span.writes.clone()]
    }

    /// Those of the wires that are read after a span.
    pub fn outliving<'w>(&self, wires: impl IntoIterator<Item = &'w Wire>, span: &Span) -> Vec<Wire> {
        wires.into_iter().copied().filter(|&wire| self.last_reads[wire] > span.end).unique().collect()
    }
}

impl Schedule {
    pub fn new(tasks: &mut Tasks) -> Result<Self> {
        if tasks.all.iter().all(|task| task.role == Role::Plain) {
            return Ok(Self { steps: tasks.in_order()?.into_iter().map(Step::Task).collect(), log: Log::default() });
        }
        let mut frames = frames::find(tasks)?;
        let guards = guards::find(tasks, &mut frames)?;
        schedule::nest(tasks, &frames.all, guards)
    }
}
