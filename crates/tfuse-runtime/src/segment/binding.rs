//! A segment worked out for one set of sizes: where its buffers lie, and what its kernels are passed.

use crate::memory::{Lifetime, aligned_total, lay_out};
use crate::pool::Load;
use crate::{Argument, Held, Launch, Order, Repeat, Segment, Slot, Source, Storage};
use std::borrow::Cow;
use std::ops::Range;
use tfuse_tensor::{DType, Dim, Error, Result, Shape, Tensor, element_count, ensure};

/// A call's addresses are in a table: these four, then those of the input slots, then those of the outputs.
const ZERO_BASE: usize = 0;
const FAULT_BASE: usize = 1;
const ARENA_BASE: usize = 2;
/// Buffers of which each participant has its own. The table holds the first's.
pub(super) const PRIVATE_BASE: usize = 3;
const FIRST_INPUT_BASE: usize = 4;

const UNUSED: Lifetime = Lifetime { first: usize::MAX, last: 0, bytes: 0 };

/// A segment, and what a call gives it.
pub(super) struct Inputs<'a> {
    pub(super) segment: &'a Segment,
    pub(super) constants: &'a [Tensor],
    pub(super) label: &'a str,
    pub(super) bytes: &'a [&'a [u8]],
    pub(super) symbols: &'a [i64],
}

/// A kernel's argument: an entry of the call's table of addresses, plus an offset.
#[derive(Clone, Copy, Default)]
pub(super) struct Word {
    pub(super) base: usize,
    pub(super) offset: i64,
}

#[derive(Clone, Copy, Default)]
struct Place {
    start: Word,
    bytes: usize,
}

pub(super) struct BoundOutput {
    pub(super) slot: Slot,
    pub(super) dtype: DType,
    pub(super) shape: Shape,
    pub(super) bytes: usize,
}

pub(super) struct BoundLaunch {
    /// Its position in the segment.
    pub(super) index: usize,
    pub(super) load: Load,
    /// Its part of [`Binding::words`].
    pub(super) words: Range<usize>,
    /// The positions of the arguments that each run works out anew, since they use symbols that decide no size.
    /// So one binding serves all the iterations of a loop that slices by its counter.
    pub(super) varying: Vec<usize>,
    /// Whether that is so for its number of tasks too.
    pub(super) tasks_vary: bool,
    /// Where only a repeat's block decides those, and there are few enough blocks: for each block its tasks, its cycles,
    /// and the offsets of the varying arguments. No tasks means nothing to do.
    pub(super) by_block: Vec<i64>,
}

/// The most numbers that a binding keeps in [`BoundLaunch::by_block`].
const MAX_TABULATED: usize = 1 << 14;

/// Some of [`Binding::launches`] that run once, or as one of the segment's repeats.
pub(super) struct Run {
    pub(super) launches: Range<usize>,
    pub(super) repeat: Option<Blocks>,
}

#[derive(Clone, Copy)]
pub(super) struct Blocks {
    pub(super) symbols: [usize; 2],
    pub(super) length: u64,
    pub(super) step: u64,
    /// The blocks as tasks, if they may run at once.
    pub(super) parallel: Option<Load>,
    /// This run and the next as two tasks, if they may run side by side.
    pub(super) with_next: Option<Load>,
}

impl Blocks {
    pub(super) fn count(&self) -> u64 {
        self.length.div_ceil(self.step)
    }

    pub(super) fn enter(&self, block: u64, symbols: &mut [i64]) {
        let first = block * self.step;
        symbols[self.symbols[0]] = first as i64;
        symbols[self.symbols[1]] = self.step.min(self.length - first) as i64;
    }
}

#[derive(Default)]
pub(super) struct Binding {
    places: Vec<Place>,
    /// For profiles.
    pub(super) held: Vec<Held>,
    pub(super) outputs: Vec<BoundOutput>,
    /// Those that have tasks.
    pub(super) launches: Vec<BoundLaunch>,
    /// Cover the launches, in order.
    pub(super) runs: Vec<Run>,
    pub(super) words: Vec<Word>,
    tabulated: usize,
    pub(super) most_words: usize,
    pub(super) output_bytes: usize,
    pub(super) inner_bytes: usize,
    /// For each participant: first its private buffers, and then its kernels' scratch.
    pub(super) private_bytes: usize,
    pub(super) scratch_bytes: usize,
    /// The most threads that any launch could keep busy.
    pub(super) participants: usize,
    /// The cycles of the launches that could keep several busy.
    pub(super) shared_cycles: u64,
    pub(super) trial: super::trial::Trial,
}

/// The symbols on which the segment's sizes depend, sorted.
pub(super) fn deciding_symbols(segment: &Segment) -> Vec<usize> {
    let of_buffers = segment.buffers.iter().flat_map(|storage| match storage {
        Storage::Input(_) => &[],
        Storage::Output { shape, .. } => &shape[..],
        Storage::Inner { bytes } => std::slice::from_ref(bytes),
    });
    let of_launches = segment.launches.iter().flat_map(|launch| [&launch.tasks, &launch.cycles, &launch.scratch_bytes]);
    let mut symbols = Vec::new();
    of_buffers
        .chain(of_launches)
        .chain(segment.repeats.iter().map(|repeat| &repeat.length))
        .for_each(|dim| dim.for_each_symbol(&mut |symbol| symbols.push(symbol.index as usize)));
    let counters: Vec<usize> = segment.repeats.iter().flat_map(|repeat| repeat.symbols).collect();
    symbols.retain(|symbol| !counters.contains(symbol));
    symbols.sort_unstable();
    symbols.dedup();
    symbols
}

impl Binding {
    /// The table of addresses up to the outputs'.
    pub(super) fn bases(fault: usize, arena: usize, private: usize, inputs: &Inputs) -> impl Iterator<Item = usize> {
        let mut fixed = [0; FIRST_INPUT_BASE];
        (fixed[FAULT_BASE], fixed[ARENA_BASE], fixed[PRIVATE_BASE]) = (fault, arena, private);
        fixed.into_iter().chain(inputs.bytes.iter().map(|bytes| bytes.as_ptr().expose_provenance()))
    }

    pub(super) fn new(inputs: &Inputs, deciding: &[usize]) -> Result<Self> {
        let mut binding = Self::laid_out(inputs)?;
        for run in 0..binding.runs.len() {
            binding.bind_run(inputs, run, deciding)?;
        }
        Ok(binding)
    }

    /// With its memory worked out, but not yet its arguments.
    pub(super) fn laid_out(inputs: &Inputs) -> Result<Self> {
        let mut binding = Self::default();
        let launches = &inputs.segment.launches;
        let mut done = 0;
        for repeat in &inputs.segment.repeats {
            binding.add_run(inputs, done..repeat.launches.start, inputs.symbols, None)?;
            binding.add_repeat(inputs, repeat)?;
            done = repeat.launches.end;
        }
        binding.add_run(inputs, done..launches.len(), inputs.symbols, None)?;
        binding.place_buffers(inputs).map_err(|error| error.at(inputs.label))?;
        Ok(binding)
    }

    /// What each participant has to itself.
    pub(super) fn own_bytes(&self) -> usize {
        self.private_bytes.saturating_add(self.scratch_bytes)
    }

    pub(super) fn arena_bytes(&self, threads: usize) -> usize {
        self.inner_bytes.saturating_add(self.own_bytes().saturating_mul(self.participants.min(threads).max(1)))
    }

    fn bind_run(&mut self, inputs: &Inputs, run: usize, deciding: &[usize]) -> Result<()> {
        let (positions, blocks) = (self.runs[run].launches.clone(), self.runs[run].repeat);
        let (mut symbols, mut in_block) = (Cow::Borrowed(inputs.symbols), Cow::Borrowed(deciding));
        if let Some(blocks) = blocks {
            blocks.enter(0, symbols.to_mut());
            in_block.to_mut().extend(blocks.symbols);
            in_block.to_mut().sort_unstable();
        }
        // With only one block, nothing varies with it.
        let blocks = blocks.filter(|blocks| blocks.count() > 1);
        for position in positions {
            let launch = &inputs.segment.launches[self.launches[position].index];
            let at_launch = |error: Error| error.at(&launch.label);
            self.add_words(position, launch, &symbols, if blocks.is_some() { deciding } else { &in_block })
                .map_err(at_launch)?;
            let mut dims = launch.arguments.iter().flat_map(dims_of);
            if let Some(blocks) = blocks.filter(|_| !dims.any(|dim| is_varying(dim, &in_block))) {
                self.tabulate(position, launch, blocks, symbols.to_vec()).map_err(at_launch)?;
            }
        }
        Ok(())
    }

    fn tabulate(&mut self, position: usize, launch: &Launch, blocks: Blocks, mut symbols: Vec<i64>) -> Result<()> {
        let bound = &self.launches[position];
        let length = (blocks.count() as usize).saturating_mul(2 + bound.varying.len());
        if bound.varying.is_empty() && !bound.tasks_vary || length > MAX_TABULATED - self.tabulated {
            return Ok(());
        }
        let mut table = Vec::with_capacity(length);
        for block in 0..blocks.count() {
            blocks.enter(block, &mut symbols);
            let load = load_of(launch, &symbols)?;
            table.extend(load.map_or([0; 2], |load| [load.tasks as i64, load.cycles as i64]));
            for &index in &bound.varying {
                table.push(if load.is_some() { self.word(&launch.arguments[index], &symbols)?.offset } else { 0 });
            }
        }
        self.tabulated += length;
        self.launches[position].by_block = table;
        Ok(())
    }

    /// The first block is the largest, and stands for the others.
    fn add_repeat(&mut self, inputs: &Inputs, repeat: &Repeat) -> Result<()> {
        let length = repeat.length.evaluate_size(inputs.symbols).map_err(|error| error.at(inputs.label))? as u64;
        let blocks =
            Blocks { symbols: repeat.symbols, length, step: repeat.step as u64, parallel: None, with_next: None };
        if length == 0 {
            return Ok(());
        }
        let mut symbols = inputs.symbols.to_vec();
        blocks.enter(0, &mut symbols);
        let (first, first_run) = (self.launches.len(), self.runs.len());
        // The repeat before may have had nothing to do, so that the run before is of something else.
        let pair = inputs.segment.repeat_around(repeat.launches.start).map(|(launches, _)| launches);
        let follows = |launch: &BoundLaunch| pair.as_ref().is_some_and(|pair| pair.contains(&launch.index));
        self.add_run(inputs, repeat.launches.clone(), &symbols, Some(blocks))?;
        let cycles = self.launches[first..].iter().fold(0u64, |sum, launch| sum.saturating_add(launch.load.cycles));
        let cycles = cycles.saturating_mul(blocks.count());
        let shared = match (repeat.order, &mut self.runs[first_run.saturating_sub(1)..]) {
            _ if cycles == 0 => None,
            (Order::Any, [.., Run { repeat: Some(blocks), .. }]) => {
                Some(*blocks.parallel.insert(Load { tasks: blocks.count(), cycles }))
            }
            (Order::BesidePrevious, [Run { launches, repeat: Some(previous) }, _])
                if follows(&self.launches[launches.start]) =>
            {
                Some(*previous.with_next.insert(Load { tasks: 2, cycles: cycles.saturating_mul(2) }))
            }
            _ => None,
        };
        shared.into_iter().for_each(|load| self.count_shared(load));
        Ok(())
    }

    fn add_run(
        &mut self,
        inputs: &Inputs,
        indices: Range<usize>,
        symbols: &[i64],
        repeat: Option<Blocks>,
    ) -> Result<()> {
        let first = self.launches.len();
        for index in indices {
            let launch = &inputs.segment.launches[index];
            let may_vary = repeat.is_some_and(|blocks| {
                blocks.count() > 1 && launch.tasks.mentions(|symbol| blocks.symbols.contains(&(symbol.index as usize)))
            });
            self.add_launch(index, launch, symbols, may_vary).map_err(|error| error.at(&launch.label))?;
        }
        self.runs.extend((first < self.launches.len()).then_some(Run { launches: first..self.launches.len(), repeat }));
        Ok(())
    }

    fn add_launch(&mut self, index: usize, launch: &Launch, symbols: &[i64], may_vary: bool) -> Result<()> {
        // A launch with nothing to do in the first block may have in another.
        let Some(load) = load_of(launch, symbols)?.or(may_vary.then_some(Load { tasks: 1, cycles: 1 })) else {
            return Ok(());
        };
        self.count_shared(load);
        self.scratch_bytes = self.scratch_bytes.max(aligned_total([launch.scratch_bytes.evaluate_size(symbols)?])?);
        self.most_words = self.most_words.max(launch.arguments.len());
        self.launches.push(BoundLaunch {
            index,
            load,
            words: 0..0,
            varying: Vec::new(),
            tasks_vary: false,
            by_block: Vec::new(),
        });
        Ok(())
    }

    fn count_shared(&mut self, load: Load) {
        if load.participants() > 1 {
            self.shared_cycles = self.shared_cycles.saturating_add(load.cycles);
        }
        self.participants = self.participants.max(load.participants());
    }

    fn place_buffers(&mut self, inputs: &Inputs) -> Result<()> {
        let at_base = |base, bytes| Place { start: Word { base, offset: 0 }, bytes };
        let mut input_count = 0;
        for storage in &inputs.segment.buffers {
            let place = match storage {
                Storage::Input(Source::Constant(index)) => {
                    let bytes = inputs.constants[*index].bytes()?;
                    let offset = bytes.as_ptr().expose_provenance() as i64;
                    Place { start: Word { base: ZERO_BASE, offset }, bytes: bytes.len() }
                }
                Storage::Input(Source::Slot(_)) => {
                    input_count += 1;
                    at_base(FIRST_INPUT_BASE + input_count - 1, inputs.bytes[input_count - 1].len())
                }
                Storage::Output { slot, dtype, shape } => {
                    let shape: Shape =
                        shape.iter().map(|dim| dim.evaluate_size(inputs.symbols)).collect::<Result<_>>()?;
                    let bytes = element_count(&shape)? * dtype.size();
                    let base = FIRST_INPUT_BASE + inputs.bytes.len() + self.outputs.len();
                    self.outputs.push(BoundOutput { slot: *slot, dtype: *dtype, shape, bytes });
                    self.output_bytes = self.output_bytes.saturating_add(bytes);
                    at_base(base, bytes)
                }
                Storage::Inner { bytes } => at_base(ARENA_BASE, bytes.evaluate_size(inputs.symbols)?),
            };
            self.places.push(place);
        }
        let (mut shared, segment) = (self.lifetimes(inputs.segment), inputs.segment);
        let mut private = vec![UNUSED; shared.len()];
        for (place, (lifetime, private)) in self.places.iter_mut().zip(shared.iter_mut().zip(&mut private)) {
            match (segment.repeat_around(lifetime.first), segment.repeat_around(lifetime.last)) {
                (Some((first, Order::InTurn)), Some((last, _))) if first == last => {}
                (Some((first, Order::Any)), Some((last, _))) if first == last => {
                    place.start.base = PRIVATE_BASE;
                    std::mem::swap(lifetime, private);
                }
                // What a repeat shares with the launches around or beside it must outlast all of its blocks.
                (first, last) => {
                    lifetime.first = first.map_or(lifetime.first, |(launches, _)| launches.start);
                    lifetime.last = last.map_or(lifetime.last, |(launches, _)| launches.end - 1);
                }
            }
        }
        (self.inner_bytes, self.private_bytes) = (self.assign_offsets(&shared)?, self.assign_offsets(&private)?);
        for (lifetimes, base) in [(shared, 0), (private, self.inner_bytes)] {
            for (place, Lifetime { first, last, bytes }) in
                self.places.iter().zip(lifetimes).filter(|it| it.1.bytes > 0)
            {
                self.held.push(Held {
                    offset: base.saturating_add(place.start.offset as usize),
                    bytes,
                    launches: [first, last],
                });
            }
        }
        Ok(())
    }

    fn assign_offsets(&mut self, lifetimes: &[Lifetime]) -> Result<usize> {
        let (offsets, bytes) = lay_out(lifetimes)?;
        self.places.iter_mut().zip(offsets).for_each(|(place, offset)| place.start.offset += offset as i64);
        Ok(bytes)
    }

    /// One for each buffer. It is empty unless the buffer is an inner one that a launch names.
    fn lifetimes(&self, segment: &Segment) -> Vec<Lifetime> {
        let mut lifetimes = vec![UNUSED; self.places.len()];
        for launch in &self.launches {
            for argument in &segment.launches[launch.index].arguments {
                if let Argument::Address { buffer, .. } = argument
                    && let Place { start: Word { base: ARENA_BASE, .. }, bytes } = self.places[buffer.0]
                {
                    let first = lifetimes[buffer.0].first.min(launch.index);
                    lifetimes[buffer.0] = Lifetime { first, last: launch.index, bytes };
                }
            }
        }
        lifetimes
    }

    fn add_words(&mut self, position: usize, launch: &Launch, symbols: &[i64], deciding: &[usize]) -> Result<()> {
        let first = self.words.len();
        self.launches[position].tasks_vary = is_varying(&launch.tasks, deciding);
        for (index, argument) in launch.arguments.iter().enumerate() {
            let varies = dims_of(argument).any(|dim| is_varying(dim, deciding));
            self.words.push(if varies { self.base_of(argument) } else { self.word(argument, symbols)? });
            self.launches[position].varying.extend(varies.then_some(index));
        }
        self.launches[position].words = first..self.words.len();
        Ok(())
    }

    fn base_of(&self, argument: &Argument) -> Word {
        if let Argument::Address { buffer, .. } = argument { self.places[buffer.0].start } else { Word::default() }
    }

    /// Works out an argument, and refuses one that would let its kernel leave a buffer.
    pub(super) fn word(&self, argument: &Argument, symbols: &[i64]) -> Result<Word> {
        Ok(match argument {
            Argument::Value(value) => Word { base: ZERO_BASE, offset: value.evaluate(symbols)? },
            Argument::Fault => Word { base: FAULT_BASE, offset: 0 },
            Argument::Address { buffer, offset, touched: [low, high] } => {
                let Place { start, bytes } = self.places[buffer.0];
                let (low, high) = (low.evaluate(symbols)?, high.evaluate(symbols)?);
                let is_inside = low >= high || low >= 0 && high <= bytes as i64;
                ensure!(is_inside, "a kernel would touch bytes {low} to {high} of a buffer of {bytes}");
                Word { offset: start.offset.wrapping_add(offset.evaluate(symbols)?), ..start }
            }
        })
    }
}

/// `None` where there is nothing to do.
pub(super) fn load_of(launch: &Launch, symbols: &[i64]) -> Result<Option<Load>> {
    let Ok(tasks @ 1..) = u64::try_from(launch.tasks.evaluate(symbols)?) else { return Ok(None) };
    // An estimate that overflows is merely large.
    Ok(Some(Load { tasks, cycles: launch.cycles.evaluate(symbols).unwrap_or(i64::MAX).max(1).unsigned_abs() }))
}

fn is_varying(dim: &Dim, deciding: &[usize]) -> bool {
    dim.mentions(|symbol| deciding.binary_search(&(symbol.index as usize)).is_err())
}

fn dims_of(argument: &Argument) -> impl Iterator<Item = &Dim> {
    let (value, touched) = match argument {
        Argument::Value(value) => (Some(value), &[][..]),
        Argument::Address { offset, touched, .. } => (Some(offset), &touched[..]),
        Argument::Fault => (None, &[][..]),
    };
    value.into_iter().chain(touched)
}
