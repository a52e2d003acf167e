use super::*;
use std::sync::atomic::AtomicU8;
use std::sync::{Barrier, Mutex};

const HEAVY: u64 = 10 * CYCLES_PER_LONG_CLAIM;

fn pool(threads: usize) -> &'static Pool {
    Box::leak(Box::new(Pool::new(threads)))
}

fn unlimited() -> Budget<'static> {
    Budget::with_memory(usize::MAX)
}

fn assert_each_task_runs_once(team: &Team, load: Load) {
    let runs: Vec<_> = (0..load.tasks).map(|_| AtomicU8::new(0)).collect();
    let is_working: Vec<_> = (0..team.size()).map(|_| AtomicBool::new(false)).collect();
    let work = |tasks: Range<u64>, participant: usize| {
        let weight = 1 + u8::from(is_working[participant].swap(true, SeqCst));
        tasks.for_each(|task| _ = runs[task as usize].fetch_add(weight, Relaxed));
        is_working[participant].store(false, SeqCst);
    };
    team.run(load, &unlimited(), &work).unwrap();
    assert!(runs.iter().all(|count| count.load(Relaxed) == 1));
}

/// Returns only if every member of the team takes part.
fn meet(team: &Team) {
    let barrier = Barrier::new(team.size());
    team.run(Load { tasks: team.size() as u64, cycles: HEAVY }, &unlimited(), &|_, _| _ = barrier.wait()).unwrap();
}

#[test]
fn concurrent_callers_each_run_every_task_once() {
    let pool = pool(5);
    std::thread::scope(|scope| {
        for seed in 0..3 {
            scope.spawn(move || {
                let mut random = fastrand::Rng::with_seed(seed);
                for _ in 0..500 {
                    let load = Load { tasks: random.u64(1..300), cycles: 1 << random.u32(0..63) };
                    assert_each_task_runs_once(&Team::gather_in(pool, random.usize(0..7), load.cycles), load);
                }
            });
        }
    });
}

#[test]
fn workers_park_when_idle_and_come_back() {
    let team = Team::gather_in(pool(3), 3, 0);
    for _ in 0..3 {
        meet(&team);
        while team.pool.workers.iter().any(Worker::is_awake) {
            std::thread::sleep(SPIN_TIME);
        }
    }
}

#[test]
fn a_small_launch_wakes_nobody_and_waits_for_nobody() {
    let team = Team::gather_in(pool(3), 3, 0);
    assert_each_task_runs_once(&team, Load { tasks: 100, cycles: 2 * CYCLES_PER_HELPER });
    assert!(!team.pool.workers.iter().any(Worker::is_awake));
}

#[test]
fn callers_leave_each_other_their_cores() {
    let pool = pool(3);
    let teams = [0; 3].map(|_| Team::gather_in(pool, 3, 0));
    assert_eq!(teams[0].available(), 1);
    let [first, ..] = { teams };
    assert_eq!(first.available(), 3);
}

#[test]
fn more_tasks_than_32_bits_count_are_all_covered() {
    let (tasks, ranges) = ((1 << 40) + 7, Mutex::new(Vec::new()));
    let work = |tasks: Range<u64>, _| ranges.lock().unwrap().push(tasks);
    Team::gather_in(pool(3), 3, 0).run(Load { tasks, cycles: HEAVY }, &unlimited(), &work).unwrap();
    let mut ranges = ranges.into_inner().unwrap();
    ranges.sort_by_key(|range| range.start);
    assert_eq!(ranges.iter().try_fold(0, |next, range| (range.start == next).then_some(range.end)), Some(tasks));
}

#[test]
fn a_cancelled_launch_stops_and_leaves_the_pool_usable() {
    for threads in [1, 3] {
        let team = Team::gather_in(pool(3), threads, 0);
        let endless = Load { tasks: 1 << 60, cycles: 1 << 62 };
        let error = team.run(endless, &Budget::new(None, 0, Some(&|| true)), &|_, _| {}).unwrap_err();
        assert_eq!(error.to_string(), "the call was cancelled");
        assert_each_task_runs_once(&team, Load { tasks: 100, cycles: HEAVY });
    }
}

#[test]
fn a_forked_child_starts_its_own_workers() {
    // Another test's thread may hold one of the standard library's locks at the fork, so this test runs on its own.
    const ALONE: &str = "TFUSE_TEST_ALONE";
    if std::env::var_os(ALONE).is_none() {
        let mut alone = std::process::Command::new(std::env::current_exe().unwrap());
        let output = alone.arg("a_forked_child_starts_its_own_workers").env(ALONE, "1").output().unwrap();
        return assert!(String::from_utf8_lossy(&output.stdout).contains("1 passed"), "{output:?}");
    }
    meet(&Team::gather(2, HEAVY));
    // SAFETY: the child only uses the allocator and threads, which the C library keeps usable, and then exits.
    let child = unsafe { libc::fork() };
    if child == 0 {
        // SAFETY: the alarm ends a child that hangs, and `_exit` skips the parent's handlers.
        unsafe {
            libc::alarm(60);
            meet(&Team::gather(2, HEAVY));
            libc::_exit(0);
        }
    }
    let mut status = -1;
    // SAFETY: `status` is a valid place for the child's status.
    assert_eq!(unsafe { libc::waitpid(child, &raw mut status, 0) }, child);
    assert_eq!(status, 0);
}
