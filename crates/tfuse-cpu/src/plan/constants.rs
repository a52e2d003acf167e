//! A plan's constants: tensors as they are, and weights packed for kernels.

use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::hash::{Hash, Hasher};
use std::sync::{Mutex, PoisonError};
use tfuse_runtime::{Source, WeightBuffers, default_threads};
use tfuse_tensor::{Result, Tensor};

/// Packing this much takes far longer than starting a thread.
const BYTES_PER_THREAD: usize = 1 << 20;

type Fill = Box<dyn FnOnce(&mut [u8]) + Send>;

#[derive(Default)]
pub(super) struct Constants {
    /// `None` stands for the next packed weight.
    tensors: Vec<Option<Tensor>>,
    sizes: Vec<usize>,
    fills: Vec<Fill>,
    packed: FxHashMap<Vec<u8>, Source>,
}

impl Constants {
    pub(super) fn add(&mut self, tensor: Tensor) -> Source {
        self.tensors.push(Some(tensor));
        Source::Constant(self.tensors.len() - 1)
    }

    pub(super) fn pack(&mut self, key: impl Hash, bytes: usize, fill: Fill) -> Source {
        let mut transcript = Transcript::default();
        (key, bytes).hash(&mut transcript);
        *self.packed.entry(transcript.0).or_insert_with(|| {
            self.tensors.push(None);
            self.sizes.push(bytes);
            self.fills.push(fill);
            Source::Constant(self.tensors.len() - 1)
        })
    }

    pub(super) fn packed_bytes(&self) -> usize {
        self.sizes.iter().sum()
    }

    pub(super) fn finish(self) -> Result<Vec<Tensor>> {
        let mut buffers = WeightBuffers::new(self.sizes)?;
        fill_all(self.fills.into_iter().zip(buffers.iter_mut()).collect());
        let mut packed = buffers.freeze()?.into_iter();
        Ok(self.tensors.into_iter().filter_map(|tensor| tensor.or_else(|| packed.next())).collect())
    }
}

fn fill_all(mut jobs: Vec<(Fill, &mut [u8])>) {
    let bytes: usize = jobs.iter().map(|(_, buffer)| buffer.len()).sum();
    let threads = (bytes / BYTES_PER_THREAD).min(jobs.len());
    // The largest go first, so that the threads end together.
    jobs.sort_by_key(|(_, buffer)| Reverse(buffer.len()));
    let jobs = Mutex::new(jobs.into_iter());
    let next = || jobs.lock().unwrap_or_else(PoisonError::into_inner).next();
    let work = || std::iter::from_fn(next).for_each(|(fill, buffer)| fill(buffer));
    if threads <= 1 {
        return work();
    }
    std::thread::scope(|scope| {
        for _ in 1..threads.min(default_threads()) {
            // A thread that cannot start leaves its jobs to the others.
            _ = std::thread::Builder::new().spawn_scoped(scope, work);
        }
        work();
    });
}

/// All that a key feeds to a hasher. Unlike a hash, it cannot confuse two keys.
#[derive(Default)]
struct Transcript(Vec<u8>);

impl Hasher for Transcript {
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend(bytes);
    }

    fn finish(&self) -> u64 {
        self.0.len() as u64
    }
}
