//! The process's worker threads, and the sharing of a launch's tasks among them.
//!
//! The caller is participant 0. It gives each participant a share, offers the job to each worker, and works too.
//! Whoever runs out steals from the others, so the caller only ever waits for tasks that are already running.

mod share;
#[cfg(test)]
mod tests;
mod worker;

use crate::default_threads;
use crate::process::PerProcess;
use share::Claims;
use std::cell::Cell;
use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, fence};
use std::time::Instant;
use tfuse_tensor::{Budget, Result};
use worker::{SPIN_TIME, Seat, Worker};

/// The least work that repays sharing it with one more spinning worker, with the cache misses that follow. On Zen 5,
/// sharing launches of 17,000 cycles was 1.3 times as fast between near cores, and 0.85 times between far ones.
const CYCLES_PER_HELPER: u64 = 10_000;
/// The least work, in one launch or in several close together, that repays waking a parked worker.
const CYCLES_TO_WAKE: u64 = 200_000;
/// The least work that repays an atomic claim and a kernel's prologue.
const CYCLES_PER_SHORT_CLAIM: u64 = 4_000;
/// The most work between two looks at the clock, and the most that a descheduled thread can hold up.
pub(crate) const CYCLES_PER_LONG_CLAIM: u64 = 2_000_000;

thread_local! {
    static IS_ALONE: Cell<bool> = const { Cell::new(false) };
}

/// Does some work, which must not panic, with no help from the workers.
pub fn without_workers<T>(work: impl FnOnce() -> T) -> T {
    let before = IS_ALONE.replace(true);
    let result = work();
    IS_ALONE.set(before);
    result
}

/// The size of a launch. Both numbers are positive.
#[derive(Clone, Copy)]
pub(crate) struct Load {
    pub(crate) tasks: u64,
    pub(crate) cycles: u64,
}

impl Load {
    /// How many threads it could keep busy.
    pub(crate) fn participants(self) -> usize {
        (1 + self.cycles / CYCLES_PER_HELPER).min(self.tasks).try_into().unwrap_or(usize::MAX)
    }

    /// The number of tasks that take about this long, and at least one.
    fn tasks_in(self, cycles: u64) -> u64 {
        (cycles.saturating_mul(self.tasks) / self.cycles).clamp(1, self.tasks)
    }
}

/// Runs a range of tasks as the participant of the given number.
type Work<'a> = dyn Fn(Range<u64>, usize) + Sync + 'a;

/// Runs all the tasks on this thread, in order.
pub(crate) fn run_alone(load: Load, budget: &Budget, work: &impl Fn(Range<u64>, usize)) -> Result<()> {
    let step = if load.cycles <= CYCLES_PER_LONG_CLAIM { load.tasks } else { load.tasks_in(CYCLES_PER_LONG_CLAIM) };
    let mut first = 0;
    while load.tasks - first > step {
        work(first..first + step, 0);
        first += step;
        budget.check_time()?;
    }
    work(first..load.tasks, 0);
    Ok(())
}

struct Pool {
    /// One for each participant.
    seats: Box<[Seat]>,
    /// Those of the participants from 1 on.
    workers: Box<[Worker]>,
    callers: Callers,
}

/// What callers write, apart from the cache lines that workers read.
#[repr(align(128))]
struct Callers {
    /// How many are in a segment with work to share. Each keeps a core busy.
    count: AtomicUsize,
    /// Whether one of them has the workers.
    has_workers: AtomicBool,
    /// The cycles of the latest launches that found workers parked, and the last one's time in ns since `epoch`.
    missed_cycles: AtomicU64,
    missed_at: AtomicU64,
    epoch: Instant,
}

impl Pool {
    fn new(threads: usize) -> Self {
        let callers = Callers {
            count: 0.into(),
            has_workers: false.into(),
            missed_cycles: 0.into(),
            missed_at: 0.into(),
            epoch: Instant::now(),
        };
        let seats = (0..threads).map(|_| Seat::default()).collect();
        Self { seats, workers: (1..threads).map(|_| Worker::default()).collect(), callers }
    }

    fn wake(&'static self, participants: usize) {
        (1..participants).for_each(|participant| self.workers[participant - 1].wake(self, participant));
    }

    /// Wakes the participants if this launch, or the run of launches that it continues, repays that.
    fn wake_for(&'static self, participants: usize, cycles: u64) {
        if cycles >= CYCLES_TO_WAKE {
            fence(SeqCst);
        } else if self.workers[..participants - 1].iter().all(Worker::is_awake) || self.miss(cycles) < CYCLES_TO_WAKE {
            return;
        }
        self.wake(participants);
    }

    /// Adds to the work that spinning workers would have stayed awake for, and returns its sum.
    fn miss(&self, cycles: u64) -> u64 {
        let Callers { missed_cycles, missed_at, epoch, .. } = &self.callers;
        let now = epoch.elapsed().as_nanos() as u64;
        let is_close = u128::from(now.saturating_sub(missed_at.swap(now, Relaxed))) < SPIN_TIME.as_nanos();
        let missed = if is_close { missed_cycles.load(Relaxed).saturating_add(cycles) } else { cycles };
        missed_cycles.store(missed, Relaxed);
        missed
    }
}

/// A caller's standing with the pool during one segment.
pub(crate) struct Team {
    pool: &'static Pool,
    size: usize,
}

impl Team {
    /// For launches that could use `threads` threads, and that have about `cycles` to share.
    pub(crate) fn gather(threads: usize, cycles: u64) -> Self {
        static POOL: PerProcess<Pool> = PerProcess::new(|| Pool::new(default_threads()));
        Self::gather_in(POOL.get(), if IS_ALONE.get() { 1 } else { threads }, cycles)
    }

    fn gather_in(pool: &'static Pool, threads: usize, cycles: u64) -> Self {
        pool.callers.count.fetch_add(1, Relaxed);
        let team = Self { pool, size: threads.clamp(1, pool.seats.len()) };
        if cycles >= CYCLES_TO_WAKE {
            pool.wake(team.available());
        }
        team
    }

    /// A bound on the participants' numbers.
    pub(crate) fn size(&self) -> usize {
        self.size
    }

    /// As many participants as other callers leave cores for.
    fn available(&self) -> usize {
        (self.pool.seats.len() + 1).saturating_sub(self.pool.callers.count.load(Relaxed)).clamp(1, self.size)
    }

    /// Runs each task once, unless time runs out. No participant runs two ranges at once.
    pub(crate) fn run(&self, load: Load, budget: &Budget, work: &(impl Fn(Range<u64>, usize) + Sync)) -> Result<()> {
        let (pool, participants) = (self.pool, load.participants().min(self.available()));
        if participants == 1 || pool.callers.has_workers.swap(true, Acquire) {
            return run_alone(load, budget, work);
        }
        let job = Job::new(load, participants, work);
        let mut engaged = Engaged { pool, participants, is_finished: false };
        for (participant, seat) in pool.seats[..participants].iter().enumerate() {
            seat.share.set(job.share(participant));
            if participant > 0 {
                // SAFETY: this caller has the workers, and `engaged` withdraws the offer before the job is dropped.
                unsafe { seat.offer(&job) };
            }
        }
        pool.wake_for(participants, load.cycles);
        for tasks in job.claims(pool, 0) {
            work(tasks, 0);
            if load.cycles > CYCLES_PER_LONG_CLAIM {
                budget.check_time()?;
            }
        }
        engaged.is_finished = true;
        Ok(())
    }
}

impl Drop for Team {
    fn drop(&mut self) {
        self.pool.callers.count.fetch_sub(1, Relaxed);
    }
}

/// Lets the workers go, once none of them is in the job any more.
struct Engaged {
    pool: &'static Pool,
    participants: usize,
    is_finished: bool,
}

impl Drop for Engaged {
    fn drop(&mut self) {
        let seats = &self.pool.seats[..self.participants];
        if !self.is_finished {
            seats.iter().for_each(|seat| seat.share.set(0..0));
        }
        seats[1..].iter().for_each(Seat::withdraw);
        self.pool.callers.has_workers.store(false, Release);
    }
}

struct Job<'a> {
    work: &'a Work<'a>,
    participants: usize,
    tasks: u64,
    /// Shares count in 32 bits. A unit is one task, unless there are more than that.
    tasks_per_unit: u64,
    claims: Claims,
}

impl<'a> Job<'a> {
    fn new(load: Load, participants: usize, work: &'a Work<'a>) -> Self {
        let tasks_per_unit = load.tasks.div_ceil(u32::MAX.into());
        let units_in = |cycles| load.tasks_in(cycles).div_ceil(tasks_per_unit) as u32;
        let claims = Claims { least: units_in(CYCLES_PER_SHORT_CLAIM), most: units_in(CYCLES_PER_LONG_CLAIM) };
        Self { work, participants, tasks: load.tasks, tasks_per_unit, claims }
    }

    /// The caller's share is the longest, since it starts first.
    fn share(&self, participant: usize) -> Range<u32> {
        let units = self.tasks.div_ceil(self.tasks_per_unit);
        let start = |participant: usize| (units * participant as u64).div_ceil(self.participants as u64) as u32;
        start(participant)..start(participant + 1)
    }

    /// Claims ranges of tasks, one as each is asked for: first the participant's own, and then the others'.
    fn claims(&self, pool: &Pool, participant: usize) -> impl Iterator<Item = Range<u64>> {
        let from = move |owner: usize| {
            std::iter::from_fn(move || pool.seats[owner].share.claim(self.claims, owner == participant))
        };
        let task = |unit: u32| (u64::from(unit) * self.tasks_per_unit).min(self.tasks);
        let owners = (participant..self.participants).chain(0..participant);
        owners.flat_map(from).map(move |units| task(units.start)..task(units.end))
    }
}
