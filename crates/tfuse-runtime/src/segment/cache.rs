//! A segment's latest bindings.

use super::binding::{Binding, Inputs, deciding_symbols};
use crate::{Segment, Slot};
use arc_swap::ArcSwap;
use rustc_hash::FxHasher;
use std::hash::Hasher;
use std::sync::Arc;
use tfuse_tensor::{Result, Tensor};

const MAX_BINDINGS: usize = 64;
/// A long segment keeps fewer bindings, with about this many arguments and buffers among them.
const MAX_ITEMS: usize = 1 << 18;
const MIN_BINDINGS: usize = 2;

pub(crate) struct Bindings {
    input_slots: Vec<Slot>,
    /// The symbols that decide sizes, sorted. With the inputs' lengths, they are a binding's key.
    symbols: Vec<usize>,
    /// Whether the shapes of a call's inputs give all of those.
    is_foreseen: bool,
    capacity: usize,
    /// The latest is first. A hit takes no lock and writes nothing that other threads read.
    entries: ArcSwap<Vec<(u64, Arc<Entry>)>>,
}

struct Entry {
    key: Vec<i64>,
    binding: Binding,
}

impl Bindings {
    pub(crate) fn new(segment: &Segment, from_inputs: &[usize]) -> Self {
        let items = segment.launches.iter().map(|launch| launch.arguments.len()).sum::<usize>() + segment.buffers.len();
        let symbols = deciding_symbols(segment);
        Self {
            input_slots: segment.input_slots().collect(),
            is_foreseen: symbols.iter().all(|symbol| from_inputs.contains(symbol)),
            symbols,
            capacity: (MAX_ITEMS / items.max(1)).clamp(MIN_BINDINGS, MAX_BINDINGS),
            entries: ArcSwap::default(),
        }
    }

    pub(crate) fn input_slots(&self) -> &[Slot] {
        &self.input_slots
    }

    pub(super) fn is_foreseen(&self) -> bool {
        self.is_foreseen
    }

    /// The size of the arena, if it is known before a call. A segment that cannot be bound needs none.
    pub(crate) fn foreseen_arena(
        &self,
        segment: &Segment,
        constants: &[Tensor],
        symbols: &[i64],
        threads: usize,
    ) -> Option<usize> {
        let bytes = &vec![&[][..]; self.input_slots.len()];
        let inputs = self.is_foreseen.then_some(Inputs { segment, constants, label: "", bytes, symbols })?;
        Some(Binding::laid_out(&inputs).ok()?.arena_bytes(threads))
    }

    /// Runs with the binding for these inputs, which is made if need be.
    pub(super) fn with<T>(&self, inputs: &Inputs, run: impl FnOnce(&Binding) -> Result<T>) -> Result<T> {
        let lengths = inputs.bytes.iter().map(|bytes| bytes.len() as i64);
        let key = self.symbols.iter().map(|&symbol| inputs.symbols[symbol]).chain(lengths);
        let mut hasher = FxHasher::default();
        key.clone().for_each(|word| hasher.write_i64(word));
        let hash = hasher.finish();

        let entries = self.entries.load();
        let is_hit = |(other, entry): &&(u64, Arc<Entry>)| *other == hash && key.clone().eq(entry.key.iter().copied());
        if let Some((_, entry)) = entries.iter().find(is_hit) {
            return run(&entry.binding);
        }
        drop(entries);
        let entry = Arc::new(Entry { key: key.collect(), binding: Binding::new(inputs, &self.symbols)? });
        self.entries.rcu(|entries| {
            let older = entries.iter().filter(|(other, _)| *other != hash).take(self.capacity - 1).cloned();
            std::iter::once((hash, Arc::clone(&entry))).chain(older).collect::<Vec<_>>()
        });
        run(&entry.binding)
    }
}
