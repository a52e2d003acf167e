//! What this processor can do at best, for a profile to compare with.

use std::time::Instant;
use tfuse_codegen::{Isa, Kernel, Lane, Vector};
use tfuse_runtime::{Action, Argument, Block, Buffer, Executable, Host, Launch, Plan, Segment, Step, Storage};
use tfuse_tensor::{Budget, Dim, Error, Result, Tensor};

/// Independent sums: more than latency needs, and fewer than there are registers.
const SUMS: usize = 12;
const TASKS: usize = 256;
const STEPS_PER_TASK: usize = 1 << 16;
/// In all, several times a large last-level cache.
const BYTES_PER_TASK: usize = 1 << 20;
const ROUNDS: usize = 5;

#[derive(Clone, Copy, Debug)]
pub struct Peak {
    /// In float32.
    pub flops_per_second: f64,
    /// Of reading and writing back main memory.
    pub bytes_per_second: f64,
    /// Of all the threads together, in the cost model's terms: a cycle is two multiply-adds of vectors.
    pub cycles_per_second: f64,
}

struct NoHost;

impl Host for NoHost {
    fn call(&self, _: usize, _: Vec<Tensor>, _: &mut [i64], _: &Budget) -> Result<Vec<Tensor>> {
        Err(Error::invalid("the plan has no host steps"))
    }
}

/// Takes about half a second.
pub fn measure_peak(isa: Isa, threads: usize) -> Result<Peak> {
    let (lanes, bytes) = (isa.lanes(Lane::F32), isa.vector_bytes());
    let arithmetic = best_seconds(isa, threads, |k, memory| {
        let vectors = (0..SUMS).map(|index| k.add(memory, index * bytes));
        let start: Vec<Vector> = vectors.clone().map(|address| k.load(Lane::F32, address, lanes)).collect();
        let half = k.constant(Lane::F32, 0.5);
        let sums =
            k.fold(0, STEPS_PER_TASK, 1, start, |_, sums| sums.into_iter().map(|sum| k.fma(half, half, sum)).collect());
        vectors.zip(sums).for_each(|(address, sum)| k.store(address, sum, lanes));
    })?;
    let traffic = best_seconds(isa, threads, |k, memory| {
        k.repeat(memory, k.add(memory, BYTES_PER_TASK), bytes as i64, |at| {
            k.store(at, k.vneg(k.load(Lane::F32, at, lanes)), lanes)
        });
    })?;
    Ok(Peak {
        flops_per_second: (TASKS * STEPS_PER_TASK * SUMS * lanes * 2) as f64 / arithmetic,
        bytes_per_second: (TASKS * BYTES_PER_TASK * 2) as f64 / traffic,
        cycles_per_second: (TASKS * STEPS_PER_TASK * SUMS / 2) as f64 / arithmetic,
    })
}

/// The shortest time for all the tasks. Each is given the address of its own memory.
fn best_seconds(isa: Isa, threads: usize, task: impl FnOnce(&Kernel, tfuse_codegen::Int)) -> Result<f64> {
    let k = Kernel::new(isa);
    k.repeat(k.first_task(), k.end_task(), 1, |index| task(&k, k.add(k.argument(0), k.mul(index, BYTES_PER_TASK))));
    let bytes = Dim::from(TASKS * BYTES_PER_TASK);
    let memory = Argument::Address { buffer: Buffer(0), offset: Dim::ZERO, touched: [Dim::ZERO, bytes.clone()] };
    let launch = Launch { arguments: vec![memory], tasks: TASKS.into(), cycles: bytes.clone(), ..Launch::default() };
    let executable = Executable::new(Plan {
        code: k.finish().bytes,
        kernels: vec![tfuse_runtime::Kernel { name: "peak".into(), offset: 0 }],
        segments: vec![Segment {
            buffers: vec![Storage::Inner { bytes }],
            launches: vec![launch],
            repeats: Vec::new(),
        }],
        body: Block::new(
            Vec::new(),
            vec![Step::new(Action::Segment(0), Vec::new(), Vec::new(), "peak".into())],
            Vec::new(),
        ),
        ..Plan::default()
    })?;
    (0..ROUNDS).try_fold(f64::INFINITY, |best, _| {
        let start = Instant::now();
        executable.run(&[], &NoHost, threads, &Budget::with_memory(usize::MAX))?;
        Ok(best.min(start.elapsed().as_secs_f64()))
    })
}
