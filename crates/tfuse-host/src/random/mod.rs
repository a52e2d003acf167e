//! Random numbers: the very ones that TensorFlow's CPU kernels give for a seed.

mod choices;
mod distributions;
mod philox;
mod source;

pub use choices::{Multinomial, Shuffle};
pub use distributions::{Distribution, Sample};
pub use source::{Generator, KeyAndCounter, SkipGenerator, Source};

/// An op reserves this many blocks for each number that it gives, whatever it uses.
const BLOCKS_PER_OUTPUT: u64 = 256;

fn blocks_for(outputs: u64) -> u64 {
    outputs.wrapping_mul(BLOCKS_PER_OUTPUT)
}
