//! The Philox 4x32-10 generator of Salmon and others, and the numbers that are made of its bits.

use std::f64::consts::TAU;

#[derive(Clone, Copy, Debug)]
pub struct Philox {
    pub key: u64,
    pub counter: u128,
}

impl Philox {
    pub fn from_halves(key: u64, [low, high]: [u64; 2]) -> Self {
        Self { key, counter: u128::from(high) << 64 | u128::from(low) }
    }

    /// Mixes a stateless op's seed, so that neither half matters more.
    pub fn scrambled(seed: [u64; 2]) -> Self {
        let mut words = Self::from_halves(0x0246_1e29_3ec8_f720, seed).words();
        Self::from_halves(words.long(), [0, words.long()])
    }

    pub fn halves(self) -> [u64; 2] {
        [self.counter as u64, (self.counter >> 64) as u64]
    }

    #[must_use]
    pub fn skipped(self, blocks: u64) -> Self {
        Self { counter: self.counter.wrapping_add(blocks.into()), ..self }
    }

    fn block(self) -> [u32; 4] {
        let mut words = [0, 32, 64, 96].map(|shift| (self.counter >> shift) as u32);
        let mut key = [self.key as u32, (self.key >> 32) as u32];
        for _ in 0..10 {
            let (a, b) = (u64::from(words[0]) * 0xD251_1F53, u64::from(words[2]) * 0xCD9E_8D57);
            words = [(b >> 32) as u32 ^ words[1] ^ key[0], b as u32, (a >> 32) as u32 ^ words[3] ^ key[1], a as u32];
            key = [key[0].wrapping_add(0x9E37_79B9), key[1].wrapping_add(0xBB67_AE85)];
        }
        words
    }

    pub fn words(self) -> Words {
        Words { next: self, block: [0; 4], used: 4 }
    }
}

/// The generator's output, 32 bits at a time.
pub struct Words {
    next: Philox,
    block: [u32; 4],
    used: usize,
}

/// Keeps the logarithm in the Box-Muller transform finite.
const LEAST_UNIFORM: f64 = 1e-7;

impl Words {
    pub fn word(&mut self) -> u32 {
        if self.used == self.block.len() {
            *self = Self { next: self.next.skipped(1), block: self.next.block(), used: 0 };
        }
        self.used += 1;
        self.block[self.used - 1]
    }

    pub fn long(&mut self) -> u64 {
        u64::from(self.word()) | u64::from(self.word()) << 32
    }

    /// In `[0, 1)`, from the given number of a word's low bits.
    pub fn fraction(&mut self, bits: u32) -> f32 {
        (self.word() % (1 << bits)) as f32 / (1 << bits) as f32
    }

    /// In `[0, 1)`. Here the first word is the high one.
    pub fn double(&mut self) -> f64 {
        (self.long().rotate_left(32) % (1 << 52)) as f64 / (1u64 << 52) as f64
    }

    pub fn normal_floats(&mut self) -> [f32; 2] {
        let radius = (-2.0 * libm::logf(self.fraction(23).max(LEAST_UNIFORM as f32))).sqrt();
        let (sine, cosine) = libm::sincosf((TAU * f64::from(self.fraction(23))) as f32);
        [sine * radius, cosine * radius]
    }

    pub fn normal_doubles(&mut self) -> [f64; 2] {
        let radius = (-2.0 * libm::log(self.double().max(LEAST_UNIFORM))).sqrt();
        let (sine, cosine) = libm::sincos(TAU * self.double());
        [sine * radius, cosine * radius]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_are_the_published_ones() {
        assert_eq!(Philox { key: 0, counter: 0 }.block(), [0x6627_e8d5, 0xe169_c58d, 0xbc57_ac4c, 0x9b00_dbd8]);
        let ones = Philox { key: u64::MAX, counter: u128::MAX };
        assert_eq!(ones.block(), [0x408f_276d, 0x41c8_3b0e, 0xa20b_c7c6, 0x6d54_51fd]);
    }
}
