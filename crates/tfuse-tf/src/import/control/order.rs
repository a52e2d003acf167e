//! Ordering tasks so that those under one selector lie together.

use crate::import::tasks::{Action, TaskId, Tasks};
use itertools::{Itertools, izip};
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::collections::BinaryHeap;

pub enum Run {
    Alone(TaskId),
    /// Tasks that need some choice of one selector.
    Under(usize, Vec<TaskId>),
}

/// `members` come each after its dependencies, and so do the runs.
///
/// Connected tasks under one selector form a group, which runs whole once all that it needs has run. Only where groups
/// wait for each other, as a conditional and its gradient do, does a part of one run first.
pub fn runs(tasks: &Tasks, members: &[TaskId], selector_of: impl Fn(TaskId) -> Option<usize>) -> Vec<Run> {
    let selectors = members.iter().map(|&task| selector_of(task)).collect_vec();
    if selectors.iter().all(Option::is_none) {
        return members.iter().copied().map(Run::Alone).collect();
    }
    // From here on, a task goes by its position among the members.
    let positions: FxHashMap<TaskId, usize> = izip!(members.iter().copied(), 0..).collect();
    let among_members = |&task: &TaskId| tasks.dependencies(task).filter_map(|t| positions.get(&t).copied()).collect();
    let dependencies: Vec<Vec<usize>> = members.iter().map(among_members).collect();
    let is_junction = |position: usize| tasks.all[members[position]].action == Action::Wait;
    let groups = groups(&dependencies, &selectors, is_junction);

    let mut followers = vec![Vec::new(); members.len()];
    let mut waits = dependencies.iter().map(Vec::len).collect_vec();
    let mut group_waits = vec![0; members.len()];
    let mut ready = vec![Vec::new(); members.len()];
    for (task, dependencies) in dependencies.iter().enumerate() {
        dependencies.iter().for_each(|&before| followers[before].push(task));
        group_waits[groups[task]] += dependencies.iter().filter(|&&before| groups[before] != groups[task]).count();
        ready[groups[task]].extend(dependencies.is_empty().then_some(task));
    }
    let mut whole: BinaryHeap<_> = groups.iter().copied().filter(|&g| group_waits[g] == 0).map(Reverse).collect();

    let (mut runs, mut is_done) = (Vec::new(), vec![false; members.len()]);
    let mut unfinished = 0..members.len();
    while let Some(group) =
        whole.pop().map(|first| first.0).or_else(|| Some(groups[unfinished.find(|&t| !is_done[t])?]))
    {
        let mut run = Vec::new();
        while let Some(task) = ready[group].pop() {
            run.push(task);
            is_done[task] = true;
            for &follower in &followers[task] {
                let other = groups[follower];
                waits[follower] -= 1;
                ready[other].extend((waits[follower] == 0).then_some(follower));
                if other != group {
                    group_waits[other] -= 1;
                    whole.extend((group_waits[other] == 0).then_some(Reverse(other)));
                }
            }
        }
        let run = run.into_iter().sorted_unstable().map(|task| members[task]);
        match selectors[group] {
            Some(selector) if run.len() > 0 => runs.push(Run::Under(selector, run.collect())),
            _ => runs.extend(run.map(Run::Alone)),
        }
    }
    runs
}

/// The first task of each task's group. What meets in a junction, such as a Merge, counts as connected.
fn groups(dependencies: &[Vec<usize>], selectors: &[Option<usize>], is_junction: impl Fn(usize) -> bool) -> Vec<usize> {
    fn leader(links: &mut [usize], mut task: usize) -> usize {
        while links[task] != task {
            links[task] = links[links[task]];
            task = links[task];
        }
        task
    }
    let mut links = (0..selectors.len()).collect_vec();
    for (task, dependencies) in dependencies.iter().enumerate() {
        let neighbours = dependencies.iter().copied().tuple_windows().filter(|_| is_junction(task));
        for (a, b) in dependencies.iter().map(|&before| (before, task)).chain(neighbours) {
            if selectors[a].is_some() && selectors[a] == selectors[b] {
                let (a, b) = (leader(&mut links, a), leader(&mut links, b));
                links[a.max(b)] = a.min(b);
            }
        }
    }
    (0..links.len()).map(|task| leader(&mut links, task)).collect()
}
