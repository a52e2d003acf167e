//! Running a bound segment's launches.

use super::Outputs;
use super::binding::{Binding, Blocks, BoundLaunch, Inputs, PRIVATE_BASE, Run, Word, load_of};
use super::output::Output;
use crate::executable::Call;
use crate::memory::Loan;
use crate::pool::{CYCLES_PER_LONG_CLAIM, Load, Team, run_alone};
use crate::profile::{Profile, Site};
use crate::{Executable, Launch};
use smallvec::{SmallVec, smallvec};
use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::Relaxed};
use std::time::Instant;
use tfuse_tensor::{Budget, Error, Result};

/// With fewer blocks than this for each thread, sharing out each launch keeps the threads more evenly busy.
const BLOCKS_PER_THREAD: u64 = 3;

/// What even the shortest launch costs.
const CYCLES_PER_LAUNCH: u64 = 50;

/// An arena this small lies on the stack, so that small calls share no lock.
#[repr(align(64))]
struct SmallArena {
    _bytes: [u8; 16 << 10],
}

/// Finds the binding's memory, and runs its launches.
#[inline(never)]
pub(super) fn run(call: &Call, segment: usize, inputs: &Inputs, binding: &Binding) -> Result<Outputs> {
    let at_segment = |error: Error| error.at(inputs.label);
    let threads = binding.participants.min(call.threads);
    let turn = (threads > 1).then(|| binding.trial.begin(binding.shared_cycles));
    // A team of one still counts as a busy core.
    let threads = if turn.as_ref().is_some_and(|turn| turn.is_shared) { threads } else { 1 };
    let team = (binding.participants > 1).then(|| Team::gather(threads, binding.shared_cycles));
    let (own_bytes, arena_bytes) = (binding.own_bytes(), binding.arena_bytes(team.as_ref().map_or(1, Team::size)));
    call.budget.admit(arena_bytes.saturating_add(binding.output_bytes)).map_err(at_segment)?;

    let (mut small_arena, mut loan) = (MaybeUninit::<SmallArena>::uninit(), None);
    // A workspace must suit the largest team, or it would fail only when the workers happen to be free.
    let arena = match call.memory.workspace.map(|workspace| workspace.arena(binding.arena_bytes(call.threads))) {
        Some(Ok(arena)) => arena,
        Some(Err(short)) if call.executable.bindings[segment].is_foreseen() => return Err(short),
        _ if arena_bytes <= size_of::<SmallArena>() => small_arena.as_mut_ptr().expose_provenance(),
        _ => loan.insert(Loan::brief(arena_bytes).map_err(at_segment)?).as_mut().as_mut_ptr().expose_provenance(),
    };
    let fault = [const { AtomicI64::new(0) }; 2];
    let mut bases = SmallVec::<[usize; 16]>::new();
    Binding::bases(fault.as_ptr().expose_provenance(), arena, arena + binding.inner_bytes, inputs)
        .for_each(|base| bases.push(base));
    let mut outputs = SmallVec::<[Output; 2]>::new();
    for bound in &binding.outputs {
        let (output, address) = Output::new(bound, call).map_err(at_segment)?;
        outputs.push(output);
        bases.push(address);
    }

    let Call { executable, budget, profile, .. } = *call;
    let launcher =
        Launcher { executable, budget, profile, segment, inputs, binding, bases: &bases, own_bytes, fault: &fault };
    launcher.launch_all(team.as_ref())?;
    turn.inspect(|turn| binding.trial.end(turn));
    let mut tensors = Outputs::new();
    for (output, bound) in outputs.drain(..).zip(&binding.outputs) {
        tensors.push((bound.slot, output.finish(bound)?));
    }
    Ok(tensors)
}

struct Launcher<'a> {
    executable: &'a Executable,
    budget: &'a Budget<'a>,
    profile: Option<&'a Profile>,
    segment: usize,
    inputs: &'a Inputs<'a>,
    binding: &'a Binding,
    bases: &'a [usize],
    /// The distance from one participant's private buffers and scratch to the next's.
    own_bytes: usize,
    fault: &'a [AtomicI64; 2],
}

/// A thread that goes through launches in order.
struct Driver<'a> {
    participant: usize,
    /// Those with whom it shares each launch.
    team: Option<&'a Team>,
    words: SmallVec<[i64; 32]>,
    /// The work since the last look at the clock. `None` where the pool looks, between claims.
    unchecked_cycles: Option<u64>,
}

impl Launcher<'_> {
    fn driver<'t>(&self, participant: usize, team: Option<&'t Team>, unchecked_cycles: Option<u64>) -> Driver<'t> {
        Driver { participant, team, words: smallvec![0; self.binding.most_words], unchecked_cycles }
    }

    fn launch_all(&self, team: Option<&Team>) -> Result<()> {
        let mut driver = self.driver(0, team, Some(0));
        let mut runs = self.binding.runs.iter();
        while let Some(run) = runs.next() {
            let launches = &self.binding.launches[run.launches.clone()];
            let Some(blocks) = &run.repeat else {
                self.launch_each(launches, 0, self.inputs.symbols, &mut driver)?;
                continue;
            };
            // With more threads than two, large launches are better shared out.
            let is_narrow = |(team, _): &(&Team, Load)| {
                launches.iter().all(|bound| bound.load.participants().min(team.size()) <= 2)
            };
            if let Some((team, load)) = team.zip(blocks.with_next).filter(is_narrow) {
                self.run_pair([Some(run), runs.next()], team, load)?;
                continue;
            }
            let is_shared =
                |(team, load): &(&Team, Load)| team.size() > 1 && load.tasks >= BLOCKS_PER_THREAD * team.size() as u64;
            // Which fault is reported must not depend on which thread came first, so a failure runs again in order.
            let is_done = match team.zip(blocks.parallel).filter(is_shared) {
                Some((team, load)) => self.share_blocks(launches, blocks, team, load)?,
                None => false,
            };
            if !is_done {
                self.launch_blocks(launches, blocks, 0..blocks.count(), &mut driver)?;
            }
        }
        Ok(())
    }

    fn run_pair(&self, runs: [Option<&Run>; 2], team: &Team, load: Load) -> Result<()> {
        let failures = [OnceLock::new(), OnceLock::new()];
        let work = |range: Range<u64>, participant: usize| {
            for index in range.map(|index| index as usize) {
                let Some(Run { launches, repeat: Some(blocks) }) = runs[index] else { continue };
                let (launches, mut driver) =
                    (&self.binding.launches[launches.clone()], self.driver(participant, None, Some(0)));
                if let Err(error) = self.launch_blocks(launches, blocks, 0..blocks.count(), &mut driver) {
                    failures[index].get_or_init(|| error);
                }
            }
        };
        team.run(load, self.budget, &work).map_err(|error| error.at(self.inputs.label))?;
        failures.into_iter().find_map(OnceLock::into_inner).map_or(Ok(()), Err)
    }

    /// Returns whether every block succeeded.
    fn share_blocks(&self, launches: &[BoundLaunch], blocks: &Blocks, team: &Team, load: Load) -> Result<bool> {
        let has_failed = AtomicBool::new(false);
        let work = |range: Range<u64>, participant: usize| {
            if self.launch_blocks(launches, blocks, range, &mut self.driver(participant, None, None)).is_err() {
                has_failed.store(true, Relaxed);
            }
        };
        team.run(load, self.budget, &work).map_err(|error| error.at(self.inputs.label))?;
        self.fault[0].store(0, Relaxed);
        Ok(!has_failed.into_inner())
    }

    fn launch_blocks(
        &self,
        launches: &[BoundLaunch],
        blocks: &Blocks,
        range: Range<u64>,
        driver: &mut Driver,
    ) -> Result<()> {
        let mut symbols = SmallVec::<[i64; 16]>::from_slice(self.inputs.symbols);
        for block in range {
            blocks.enter(block, &mut symbols);
            self.launch_each(launches, block as usize, &symbols, driver)?;
        }
        Ok(())
    }

    fn launch_each(&self, launches: &[BoundLaunch], block: usize, symbols: &[i64], driver: &mut Driver) -> Result<()> {
        for bound in launches {
            let launch = &self.inputs.segment.launches[bound.index];
            let timer = self.profile.map(|profile| (profile, (driver.participant == 0).then(Instant::now)));
            self.launch(launch, bound, block, symbols, driver).map_err(|error| error.at(&launch.label))?;
            if let Some((profile, start)) = timer {
                let kernel = &self.executable.plan.kernels[launch.kernel.0];
                profile.record_launch(
                    start,
                    Site::Launch { segment: self.segment, launch: bound.index },
                    launch,
                    kernel,
                    &self.binding.held,
                    symbols,
                );
            }
        }
        Ok(())
    }

    fn launch(
        &self,
        launch: &Launch,
        bound: &BoundLaunch,
        block: usize,
        symbols: &[i64],
        driver: &mut Driver,
    ) -> Result<()> {
        let width = 2 + bound.varying.len();
        let (load, offsets) = match bound.by_block.get(block.saturating_mul(width)..) {
            Some(&[tasks, cycles, ref offsets @ ..]) => {
                ((tasks > 0).then_some(Load { tasks: tasks as u64, cycles: cycles as u64 }), Some(offsets))
            }
            _ if bound.tasks_vary => (load_of(launch, symbols)?, None),
            _ => (Some(bound.load), None),
        };
        let Some(load) = load else { return Ok(()) };
        if let Some(cycles) = &mut driver.unchecked_cycles {
            *cycles = cycles.saturating_add(load.cycles + CYCLES_PER_LAUNCH);
            if *cycles > CYCLES_PER_LONG_CLAIM {
                *cycles = 0;
                self.budget.check_time()?;
            }
        }
        let (binding, own) = (self.binding, driver.participant * self.own_bytes);
        let resolve = |word: Word| {
            let base = self.bases[word.base] + if word.base == PRIVATE_BASE { own } else { 0 };
            (base as i64).wrapping_add(word.offset)
        };
        let words = &mut driver.words[..];
        words.iter_mut().zip(&binding.words[bound.words.clone()]).for_each(|(value, &word)| *value = resolve(word));
        for (column, &position) in bound.varying.iter().enumerate() {
            words[position] = resolve(match offsets {
                Some(offsets) => Word { offset: offsets[column], ..binding.words[bound.words.start + position] },
                None => binding.word(&launch.arguments[position], symbols)?,
            });
        }

        let (code, words, own_bytes) = (&self.executable.code, &*words, self.own_bytes);
        let scratch = self.bases[PRIVATE_BASE] + own + binding.private_bytes;
        let work = move |tasks: Range<u64>, participant: usize| {
            #[cfg(feature = "guard-pages")]
            if let Some(edge) = super::guard::EDGE.get() {
                let call = super::guard::GuardedCall { segment: self.inputs.segment, launch, symbols, words };
                // SAFETY: as below, and a guarded call has only one thread.
                return unsafe { call.run(code, tasks, edge) };
            }
            // SAFETY: the buffers outlive this call. Only the first participant shares a launch, so each has its own
            // scratch, and the pool gives out each task once.
            unsafe { code.call(launch.kernel, words, tasks, scratch + participant * own_bytes) };
        };
        match (driver.team, driver.unchecked_cycles) {
            (Some(team), _) => team.run(load, self.budget, &work)?,
            (None, Some(_)) => run_alone(load, self.budget, &work)?,
            (None, None) => work(0..load.tasks, 0),
        }
        if self.fault[0].load(Relaxed) == 0 {
            return Ok(());
        }
        // Of several bad indices, the one reported must not depend on which thread came last.
        if driver.team.is_some() {
            run_alone(load, self.budget, &work)?;
        }
        Err(bad_index(self.fault[1].load(Relaxed), launch, symbols))
    }
}

#[cold]
fn bad_index(index: i64, launch: &Launch, symbols: &[i64]) -> Error {
    match launch.index_limit.as_ref().and_then(|limit| limit.evaluate(symbols).ok()) {
        Some(limit) => Error::invalid(format_args!("index {index} is not in [0, {limit})")),
        None => Error::invalid(format_args!("index {index} is out of range")),
    }
}
