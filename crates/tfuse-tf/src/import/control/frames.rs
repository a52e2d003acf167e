//! Which loop each task lies in.

use crate::import::tasks::{Action, Role, Task, TaskId, Tasks};
use itertools::Itertools;
use rustc_hash::FxHashMap;
use tfuse_tensor::{Error, Result, ensure};

pub const ROOT: usize = 0;

/// Scheduling recurses into frames and branches.
pub const MAX_NESTING: usize = 128;

#[derive(Default)]
pub struct Frame {
    parent: usize,
    depth: usize,
    /// The task that stands for the frame in its parent. It comes after the Enters, and gives the Exits' outputs.
    task: TaskId,
    /// The LoopCond. A frame without one runs once.
    pub condition: Option<TaskId>,
    /// The tasks that give the Merges their first values, and their next ones.
    pub start: Vec<TaskId>,
    pub advance: Vec<TaskId>,
    /// The other tasks, each after its dependencies. `guards` lists them.
    pub members: Vec<TaskId>,
}

pub struct Frames {
    pub all: Vec<Frame>,
    /// By task. An Enter runs outside its frame, and an Exit inside.
    pub homes: Vec<usize>,
}

/// Also takes the cycles out of the tasks.
pub fn find(tasks: &mut Tasks) -> Result<Frames> {
    let back_edges = cut_back_edges(tasks)?;
    let order = tasks.in_order()?;
    let mut frames = Frames { all: vec![Frame::default()], homes: vec![ROOT; tasks.all.len()] };
    let destinations = frames.place(tasks, &order)?;
    for [merge, start, advance] in back_edges {
        let home = frames.homes[merge];
        if tasks.dependencies(advance).any(|next| frames.homes[next] != home) {
            return Err(tasks.all[merge].blame(Error::invalid("its inputs come from different loops")));
        }
        if frames.all[home].condition.is_none() {
            return tasks.all[merge].refuse("its loop has no LoopCond");
        }
        frames.all[home].start.push(start);
        frames.all[home].advance.push(advance);
    }
    for &task in &order {
        frames.check_iterations(tasks, task, &destinations)?;
    }

    for &exit in order.iter().filter(|&&task| tasks.all[task].role == Role::Exit).collect_vec() {
        let outputs = tasks.all[exit].outputs.clone();
        tasks.all[frames.all[frames.homes[exit]].task].outputs.extend(outputs);
    }
    let stand_in = |task: TaskId| frames.all[frames.homes[task]].task;
    let is_exit = tasks.all.iter().map(|task| task.role == Role::Exit).collect_vec();
    let after = tasks.all.iter_mut().flat_map(|task| &mut task.after);
    for task in after.chain(tasks.producers.iter_mut().flatten()).filter(|task| is_exit[**task]) {
        *task = stand_in(*task);
    }
    Ok(frames)
}

/// Returns each loop variable's Merge, with new tasks that set it from its Enter and from its NextIteration.
fn cut_back_edges(tasks: &mut Tasks) -> Result<Vec<[TaskId; 3]>> {
    let mut cut = Vec::new();
    for merge in 0..tasks.all.len() {
        let task = &tasks.all[merge];
        let input_from =
            |role| task.inputs.iter().position(|&wire| tasks.producer(wire).is_some_and(|t| t.role == role));
        let Some(next) = input_from(Role::NextIteration).filter(|_| task.role == Role::Merge) else { continue };
        let Some(first) = input_from(Role::Enter).filter(|_| task.inputs.len() == 2) else {
            return task.refuse("a loop's Merge has other inputs than one Enter and one NextIteration");
        };
        if is_invariant(tasks, tasks.producers[task.inputs[first]].unwrap_or_default())? {
            return task.refuse("a loop's Merge takes a constant Enter");
        }
        let [start, advance] = [first, next].map(|input| arrival(task, input));
        let task = &mut tasks.all[merge];
        task.action = Action::Wait;
        task.inputs.remove(next);
        cut.push([merge, tasks.add(start), tasks.add(advance)]);
    }
    Ok(cut)
}

pub fn arrival<'a>(merge: &Task<'a>, input: usize) -> Task<'a> {
    let (inputs, outputs) = (vec![merge.inputs[input]], merge.outputs.clone());
    Task { inputs, outputs, ..Task::new(merge.node, Action::Arrive(input)) }
}

fn is_invariant(tasks: &Tasks, enter: TaskId) -> Result<bool> {
    tasks.typed(enter)?.attr("is_constant").map_err(|error| tasks.all[enter].blame(error))
}

impl Frames {
    /// Sets each task's home, and returns the frame into which each one's outputs go.
    fn place(&mut self, tasks: &mut Tasks, order: &[TaskId]) -> Result<Vec<usize>> {
        let mut destinations = vec![ROOT; tasks.all.len()];
        let mut by_name = FxHashMap::default();
        for &id in order {
            let placed = self.place_one(tasks, id, &destinations, &mut by_name);
            destinations[id] = placed.map_err(|error| tasks.all[id].blame(error))?;
        }
        Ok(destinations)
    }

    fn place_one(
        &mut self,
        tasks: &mut Tasks,
        id: TaskId,
        destinations: &[usize],
        by_name: &mut FxHashMap<(usize, String), usize>,
    ) -> Result<usize> {
        let task = &tasks.all[id];
        let fed = task.inputs.iter().filter(|&&wire| tasks.producers[wire].is_none()).map(|_| ROOT);
        let sources = tasks.dependencies(id).map(|before| destinations[before]).chain(fed);
        let (least, home) = sources.minmax().into_option().unwrap_or((ROOT, ROOT));
        ensure!(least == home, "its inputs come from different loops");
        self.homes[id] = home;
        match task.role {
            Role::Enter => {
                let name = tasks.typed(id)?.attr("frame_name")?;
                let frame = *by_name.entry((home, name)).or_insert(self.all.len());
                if frame == self.all.len() {
                    let depth = self.all[home].depth + 1;
                    if depth > MAX_NESTING {
                        return Err(Error::unsupported(format_args!("loops are nested more than {MAX_NESTING} deep")));
                    }
                    let task = tasks.add(Task::new(task.node, Action::Frame(frame)));
                    self.homes.push(home);
                    self.all.push(Frame { parent: home, depth, task, ..Frame::default() });
                }
                tasks.all[self.all[frame].task].after.push(id);
                Ok(frame)
            }
            Role::Exit => {
                ensure!(home != ROOT, "it is in no loop");
                Ok(self.all[home].parent)
            }
            Role::LoopCond if home != ROOT && self.all[home].condition.replace(id).is_some() => {
                Err(Error::unsupported("a loop with two LoopCond nodes is not supported"))
            }
            _ => Ok(home),
        }
    }

    /// Refuses a task that would run in only some iterations, for another reason than a Switch.
    fn check_iterations(&self, tasks: &Tasks, id: TaskId, destinations: &[usize]) -> Result<()> {
        let task = &tasks.all[id];
        if task.action != Action::Lower {
            return Ok(());
        }
        for before in tasks.dependencies(id) {
            let repeats = !self.all[destinations[before]].advance.is_empty();
            match tasks.all[before].role {
                Role::NextIteration => return task.refuse("it follows a NextIteration but is no Merge"),
                Role::Enter if repeats && !is_invariant(tasks, before)? => {
                    return task.refuse("it runs in only the first iteration of its loop");
                }
                _ => {}
            }
        }
        Ok(())
    }
}
