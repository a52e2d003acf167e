//! Finding the TensorArrays that are used as if they were pure lists.
//!
//! A TensorArray is mutable, and fails on a second write or read of an element. Its `flow` can carry it as a list only
//! where neither can show. That holds for the inputs and outputs of `dynamic_rnn`, `map_fn` and `scan`: one Scatter or
//! one loop fills the array, and all reads take the flow that comes out of that.

use super::tasks::{Role, Task, TaskId, Tasks, Wire};
use itertools::Itertools;
use tfuse_tensor::Tensor;

/// The attribute that tells a TensorArray to be a list.
pub const AS_LIST: &str = "_as_list";

/// The attribute that tells a list's writer of the TensorArray's `dynamic_size`.
pub const GROWS: &str = "_grows";

/// A task that reads a tensor, past any that only hand it on.
#[derive(Clone, Copy)]
struct Use {
    task: TaskId,
    loops_entered: usize,
}

struct Finder<'t, 'a> {
    tasks: &'t Tasks<'a>,
    /// By wire. `None` is the caller.
    readers: Vec<Vec<Option<TaskId>>>,
}

pub fn mark_lists(tasks: &mut Tasks) {
    let arrays = tasks.all.iter().positions(|task| task.node.op == "TensorArrayV3").collect_vec();
    if arrays.is_empty() {
        return;
    }
    let mut readers = vec![Vec::new(); tasks.producers.len()];
    tasks.fetched.iter().for_each(|&wire| readers[wire].push(None));
    for (id, task) in tasks.all.iter().enumerate() {
        task.inputs.iter().for_each(|&wire| readers[wire].push(Some(id)));
    }
    let finder = Finder { tasks, readers };
    let found = arrays.into_iter().filter_map(|array| Some((array, finder.only_writer(array)?))).collect_vec();
    for (array, writer) in found {
        let grows = tasks.typed(array).and_then(|node| node.attr("dynamic_size")).unwrap_or(false);
        tasks.all[array].mark = Some(AS_LIST);
        tasks.all[writer].mark = grows.then_some(GROWS);
    }
}

fn hands_on(task: &Task) -> bool {
    task.role == Role::Switch || task.node.op == "Identity"
}

impl Finder<'_, '_> {
    /// The one task that writes an array, if that can be a list.
    fn only_writer(&self, array: TaskId) -> Option<TaskId> {
        let [first] = self.uses(array, 1)?[..] else { return None };
        let (writer, filled) = match (self.op(first.task), first.loops_entered) {
            ("TensorArrayScatterV3", 0) if self.has_distinct_indices(first.task) => (first.task, first.task),
            ("Merge", 1) => self.filling_loop(first.task)?,
            _ => return None,
        };
        let readers = self.uses(filled, 0)?;
        let takers = readers.iter().filter(|reader| self.op(reader.task) != "TensorArraySizeV3").collect_vec();
        let are_known = takers.iter().all(|taker| matches!(self.op(taker.task), READ | GATHER));
        let clears: bool = self.tasks.typed(array).ok()?.attr("clear_after_read").ok()?;
        let takes_once = || takers.len() <= 1 && takers.iter().all(|taker| self.takes_each_once(taker));
        let by_flow = readers.iter().map(|reader| reader.task).chain([writer]).sorted();
        let by_handle = self.uses(array, 0)?.into_iter().map(|user| user.task).sorted();
        (are_known && (!clears || takes_once()) && by_flow.eq(by_handle)).then_some(writer)
    }

    /// The Write and the Exit of a loop variable that is given one new element in each iteration.
    fn filling_loop(&self, merge: TaskId) -> Option<(TaskId, TaskId)> {
        let users = self.uses(merge, 0)?.into_iter().map(|user| user.task).sorted_by_key(|&task| self.op(task));
        let [exit, write] = users.collect_array()?;
        let ([next], true) = (&self.uses(write, 0)?[..], self.op(write) == "TensorArrayWriteV3") else { return None };
        let next = next.task;
        let [back] = self.uses(next, 0)?[..] else { return None };
        let is_loop = self.op(exit) == "Exit" && self.op(next) == "NextIteration" && back.task == merge;
        (is_loop && self.is_indexed_by_counter(write)).then_some((write, exit))
    }

    fn takes_each_once(&self, taker: &Use) -> bool {
        match (self.op(taker.task), taker.loops_entered) {
            (READ, 0) => true,
            (READ, 1) => self.is_indexed_by_counter(taker.task),
            (_, loops_entered) => loops_entered == 0 && self.has_distinct_indices(taker.task),
        }
    }

    fn has_distinct_indices(&self, task: TaskId) -> bool {
        let Some(indices) = self.source(task, 1) else { return false };
        self.op(indices) == "Range" || self.constant(indices).is_some_and(|indices| indices.iter().all_unique())
    }

    /// Whether a task's index is a loop variable that moves by a constant.
    fn is_indexed_by_counter(&self, task: TaskId) -> bool {
        let step = || {
            let merge = self.source(task, 1).filter(|&merge| self.op(merge) == "Merge")?;
            let next = (0..2).filter_map(|input| self.source(merge, input)).find(|&t| self.op(t) == "NextIteration")?;
            let sum = self.source(next, 0).filter(|&sum| matches!(self.op(sum), "Add" | "AddV2"))?;
            let own = (0..2).find(|&input| self.source(sum, input) == Some(merge))?;
            self.constant(self.source(sum, 1 - own)?)?.pop()
        };
        step().is_some_and(|step| step != 0)
    }

    fn op(&self, task: TaskId) -> &str {
        &self.tasks.all[task].node.op
    }

    fn constant(&self, task: TaskId) -> Option<Vec<i64>> {
        let node = self.tasks.typed(task).ok().filter(|_| self.op(task) == "Const")?;
        node.attr::<Tensor>("value").ok()?.to_integers().ok()
    }

    /// The task that computes an input, in the same frame.
    fn source(&self, task: TaskId, input: usize) -> Option<TaskId> {
        /// Keeps many arrays that share one long chain from taking quadratic time.
        const MAX_STEPS: usize = 256;
        let producer = |task: TaskId, input: usize| self.tasks.producers[*self.tasks.all[task].inputs.get(input)?];
        let chain = std::iter::successors(producer(task, input), |&task| producer(task, 0));
        chain.take(MAX_STEPS).find(|&task| !hands_on(&self.tasks.all[task]))
    }

    /// All uses of one output, unless the caller is among them.
    fn uses(&self, task: TaskId, output: usize) -> Option<Vec<Use>> {
        let outputs = self.tasks.all[task].outputs.iter().filter(|&&(number, _)| number == output);
        let mut pending: Vec<(Wire, usize)> = outputs.map(|&(_, wire)| (wire, 0)).collect();
        let mut uses = Vec::new();
        while let Some((wire, loops_entered)) = pending.pop() {
            for &reader in &self.readers[wire] {
                let task = &self.tasks.all[reader?];
                let enters = task.role == Role::Enter;
                if (enters || hands_on(task)) && task.inputs[0] == wire && !task.inputs[1..].contains(&wire) {
                    pending.extend(task.outputs.iter().map(|&(_, wire)| (wire, loops_entered + usize::from(enters))));
                } else {
                    uses.push(Use { task: reader?, loops_entered });
                }
            }
        }
        Some(uses)
    }
}

const READ: &str = "TensorArrayReadV3";
const GATHER: &str = "TensorArrayGatherV3";
