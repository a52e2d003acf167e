//! Mapping generated code, and calling it.

use super::Outputs;
use super::binding::{Binding, BoundLaunch, Inputs, Word};
use super::output::Output;
use crate::executable::Call;
use crate::memory::{Loan, no_memory};
use crate::pool::{CYCLES_PER_LONG_CLAIM, Team, run_alone};
use crate::profile::Site;
use crate::{Kernel, Launch};
use memmap2::{Mmap, MmapMut};
use smallvec::{SmallVec, smallvec};
use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::Instant;
use tfuse_tensor::{Error, Result, ensure, unsupported};

#[cfg(target_arch = "x86_64")]
type Entry = unsafe extern "sysv64" fn(args: *const i64, first_task: i64, end_task: i64, scratch: *mut u8);
#[cfg(not(target_arch = "x86_64"))]
type Entry = unsafe extern "C" fn(args: *const i64, first_task: i64, end_task: i64, scratch: *mut u8);

/// A plan's kernels, executable and no longer writable.
#[derive(Default)]
pub(crate) struct Code {
    entries: Vec<Entry>,
    _map: Option<Mmap>,
}

impl Code {
    pub(crate) fn new(bytes: &[u8], kernels: &[Kernel]) -> Result<Self> {
        if kernels.is_empty() {
            return Ok(Self::default());
        }
        if !cfg!(any(target_arch = "x86_64", target_arch = "aarch64")) {
            unsupported!("generated code does not run on this processor");
        }
        let mut map = MmapMut::map_anon(bytes.len()).map_err(|_| no_memory(bytes.len()))?;
        map.copy_from_slice(bytes);
        let refused = |error| Error::unsupported(format_args!("the system refuses to run generated code: {error}"));
        let map = map.make_exec().map_err(refused)?;
        #[cfg(target_arch = "aarch64")]
        crate::os::flush_instruction_cache(&map);
        let entry = |kernel: &Kernel| {
            ensure!(kernel.offset < map.len(), "the kernel '{}' lies outside the plan's code", kernel.name);
            // SAFETY: a plan's kernels are functions of this type, and the map lives as long as the pointer.
            Ok(unsafe { std::mem::transmute::<*const u8, Entry>(map[kernel.offset..].as_ptr()) })
        };
        Ok(Self { entries: kernels.iter().map(entry).collect::<Result<_>>()?, _map: Some(map) })
    }
}

/// An arena this small lies on the stack, so that small calls share no lock.
#[repr(align(64))]
struct SmallArena {
    _bytes: [u8; 16 << 10],
}

/// Finds the binding's memory, and runs its launches.
#[inline(never)]
pub(super) fn run(call: &Call, segment: usize, inputs: &Inputs, binding: &Binding) -> Result<Outputs> {
    let at_segment = |error: Error| error.at(inputs.label);
    let team =
        (binding.participants > 1).then(|| Team::gather(binding.participants.min(call.threads), binding.shared_cycles));
    let scratch_bytes = binding.scratch_bytes.saturating_mul(team.as_ref().map_or(1, Team::size));
    let arena_bytes = binding.inner_bytes.saturating_add(scratch_bytes);
    call.budget.admit(arena_bytes.saturating_add(binding.output_bytes)).map_err(at_segment)?;

    let (mut small_arena, mut loan) = (MaybeUninit::<SmallArena>::uninit(), None);
    let arena = if arena_bytes <= size_of::<SmallArena>() {
        small_arena.as_mut_ptr().expose_provenance()
    } else {
        loan.insert(Loan::brief(arena_bytes).map_err(at_segment)?).as_mut().as_mut_ptr().expose_provenance()
    };
    let fault = [const { AtomicI64::new(0) }; 2];
    let mut bases: SmallVec<[usize; 16]> = Binding::bases(fault.as_ptr().expose_provenance(), arena, inputs).collect();
    let mut outputs = SmallVec::<[Output; 2]>::new();
    for bound in &binding.outputs {
        let (output, address) = Output::new(bound).map_err(at_segment)?;
        outputs.push(output);
        bases.push(address);
    }

    let scratch = arena + binding.inner_bytes;
    Launcher { call, segment, inputs, binding, team, bases: &bases, scratch, fault: &fault }.launch_all()?;
    let mut tensors = Outputs::new();
    for (output, bound) in outputs.into_iter().zip(&binding.outputs) {
        tensors.push((bound.slot, output.finish(bound)?));
    }
    Ok(tensors)
}

struct Launcher<'a> {
    call: &'a Call<'a>,
    segment: usize,
    inputs: &'a Inputs<'a>,
    binding: &'a Binding,
    team: Option<Team>,
    bases: &'a [usize],
    /// The address of the first participant's scratch. The others' follow.
    scratch: usize,
    fault: &'a [AtomicI64; 2],
}

impl Launcher<'_> {
    fn launch_all(&self) -> Result<()> {
        let mut words: SmallVec<[i64; 32]> = smallvec![0; self.binding.most_words];
        let mut unchecked_cycles = 0u64;
        for bound in &self.binding.launches {
            let launch = &self.inputs.segment.launches[bound.index];
            let at_launch = |error: Error| error.at(&launch.label);
            unchecked_cycles += bound.load.cycles;
            if unchecked_cycles > CYCLES_PER_LONG_CLAIM {
                unchecked_cycles = 0;
                self.call.budget.check_time().map_err(at_launch)?;
            }
            let timer = self.call.profile.map(|profile| (profile, Instant::now()));
            self.launch(launch, bound, &mut words).map_err(at_launch)?;
            if let Some((profile, start)) = timer {
                let site = Site::Launch { segment: self.segment, launch: bound.index };
                let kernel = &self.call.executable.plan.kernels[launch.kernel.0];
                profile.record(start, site, &launch.label, Some(&kernel.name), bound.load.cycles);
            }
        }
        Ok(())
    }

    fn launch(&self, launch: &Launch, bound: &BoundLaunch, words: &mut [i64]) -> Result<()> {
        let (binding, budget) = (self.binding, self.call.budget);
        let resolve = |word: Word| (self.bases[word.base] as i64).wrapping_add(word.offset);
        words.iter_mut().zip(&binding.words[bound.words.clone()]).for_each(|(value, &word)| *value = resolve(word));
        for &position in &bound.varying {
            words[position] = resolve(binding.word(&launch.arguments[position], self.inputs.symbols)?);
        }

        let entry = self.call.executable.code.entries[launch.kernel.0];
        let (words, scratch, scratch_bytes) = (&*words, self.scratch, binding.scratch_bytes);
        let work = move |tasks: Range<u64>, participant: usize| {
            let scratch = std::ptr::with_exposed_provenance_mut(scratch + participant * scratch_bytes);
            // SAFETY: the kernel keeps to the ranges that its launch declares, and the binding found each inside a
            // buffer that outlives this call. Tasks write apart, and each participant has its own scratch.
            unsafe { entry(words.as_ptr(), tasks.start as i64, tasks.end as i64, scratch) };
        };
        match &self.team {
            Some(team) => team.run(bound.load, budget, &work)?,
            None => run_alone(bound.load, budget, &work)?,
        }
        if self.fault[0].load(Relaxed) == 0 {
            return Ok(());
        }
        // Of several bad indices, the one reported must not depend on which thread came last.
        if self.team.is_some() {
            run_alone(bound.load, budget, &work)?;
        }
        Err(bad_index(self.fault[1].load(Relaxed), launch, self.inputs.symbols))
    }
}

#[cold]
fn bad_index(index: i64, launch: &Launch, symbols: &[i64]) -> Error {
    match launch.index_limit.as_ref().and_then(|limit| limit.evaluate(symbols).ok()) {
        Some(limit) => Error::invalid(format_args!("index {index} is not in [0, {limit})")),
        None => Error::invalid(format_args!("index {index} is out of range")),
    }
}
