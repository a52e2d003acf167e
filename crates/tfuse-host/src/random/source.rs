//! Where an op's generator comes from.

use super::blocks_for;
use super::philox::Philox;
use crate::variables::variable;
use crate::{arguments, resource};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tfuse_ir::{Effect, HostOp};
use tfuse_tensor::{Budget, Error, Result, Tensor, bail, ensure};

/// A seeded node's state, which lasts from call to call.
pub struct Generator(Mutex<Philox>);

impl Generator {
    pub fn new(seed: i64, seed2: i64) -> Self {
        Self(Philox::from_halves(seed as u64, [0, seed2 as u64]).into())
    }
}

/// Each kind takes the inputs that follow the op's own.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Source {
    /// `()`: seeded by the operating system each time.
    Fresh,
    /// `(handle)` of a [`Generator`].
    Generator,
    /// `(handle, algorithm)` of a variable that holds a counter and a key.
    Variable,
    /// `(seed)`.
    Seed,
    /// `(key, counter, algorithm)`.
    KeyAndCounter,
}

impl Source {
    /// A generator whose next `blocks` nothing else will use.
    pub(super) fn reserve(self, inputs: &[Tensor], blocks: u64) -> Result<Philox> {
        match (self, inputs) {
            (Self::Fresh, []) => Ok(Philox { key: getrandom::u64().map_err(Error::unsupported)?, counter: 0 }),
            (Self::Generator, [handle]) => {
                let state = &mut *resource::<Generator>(handle, "a random generator")?.0.lock();
                Ok(std::mem::replace(state, state.skipped(blocks)))
            }
            (Self::Variable, [handle, algorithm]) => {
                require_philox(algorithm)?;
                let state = &mut *variable(handle)?.lock()?;
                let (1, [low, high, key, ..]) = (state.rank(), state.as_slice_mut::<i64>()?) else {
                    bail!("a generator's state must be a vector of at least 3 numbers");
                };
                let philox = Philox::from_halves(*key as u64, [*low as u64, *high as u64]);
                [*low, *high] = philox.skipped(blocks).halves().map(u64::cast_signed);
                Ok(philox)
            }
            (Self::Seed, [seed]) => {
                ensure!(seed.shape() == [2], "the seed must have the shape [2], not {:?}", seed.shape());
                let seed = seed.to_integers()?;
                Ok(Philox::scrambled([seed[0] as u64, seed[1] as u64]))
            }
            (Self::KeyAndCounter, [key, counter, algorithm]) => {
                require_philox(algorithm)?;
                ensure!(key.shape() == [1], "the key must have the shape [1], not {:?}", key.shape());
                let (1, &[low, high, ..]) = (counter.rank(), counter.as_slice()?) else {
                    bail!("the counter must be a vector of at least 2 numbers");
                };
                Ok(Philox::from_halves(*key.item()?, [low, high]))
            }
            _ => bail!("the source {self:?} cannot take {} inputs", inputs.len()),
        }
    }

    pub(super) fn effect(self) -> Effect {
        if matches!(self, Self::Seed | Self::KeyAndCounter) { Effect::Pure } else { Effect::Writes }
    }
}

fn require_philox(algorithm: &Tensor) -> Result<()> {
    const PHILOX: i64 = 1;
    const AUTOMATIC: i64 = 3;
    ensure!(algorithm.rank() == 0, "the algorithm must be a scalar, not of shape {:?}", algorithm.shape());
    let number = algorithm.to_integer()?;
    ensure!(matches!(number, PHILOX | AUTOMATIC), "algorithm {number} is not Philox, the only one for CPUs");
    Ok(())
}

/// `(seed) -> (key, counter)`.
#[derive(Debug, Serialize, Deserialize)]
pub struct KeyAndCounter;

#[tfuse_ir::tagged]
impl HostOp for KeyAndCounter {
    fn run(&self, inputs: Vec<Tensor>, _: &Budget) -> Result<Vec<Tensor>> {
        let philox = Source::Seed.reserve(&inputs, 0)?;
        Ok(vec![Tensor::vector(vec![philox.key]), Tensor::vector(philox.halves().into())])
    }
}

/// `(handle, algorithm, count) -> state`, from before the variable is moved past that many numbers.
#[derive(Debug, Serialize, Deserialize)]
pub struct SkipGenerator;

#[tfuse_ir::tagged]
impl HostOp for SkipGenerator {
    fn run(&self, inputs: Vec<Tensor>, _: &Budget) -> Result<Vec<Tensor>> {
        let [handle, algorithm, count] = arguments(inputs)?;
        ensure!(count.rank() == 0, "the count must be a scalar, not of shape {:?}", count.shape());
        let philox = Source::Variable.reserve(&[handle, algorithm], blocks_for(count.to_integer()? as u64))?;
        let [low, high] = philox.halves();
        Ok(vec![Tensor::vector([low, high, philox.key].map(u64::cast_signed).into())])
    }

    fn effect(&self) -> Effect {
        Effect::Writes
    }
}
