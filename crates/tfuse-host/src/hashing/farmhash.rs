//! FarmHash's Fingerprint64. The `farmhash` crate differs from it where a length is a multiple of 64.

use std::num::Wrapping;

type Word = Wrapping<u64>;

const K0: Word = Wrapping(0xc3a5_c85c_97cb_3127);
const K1: Word = Wrapping(0xb492_b66f_be98_f273);
const K2: Word = Wrapping(0x9ae1_6a3b_2f90_404f);

pub fn fingerprint(bytes: &[u8]) -> u64 {
    let length = Wrapping(bytes.len() as u64);
    let factor = K2 + length + length;
    let hash = match bytes.len() {
        0 => K2,
        1..4 => {
            let byte = |at: usize| Wrapping(u64::from(bytes[at]));
            let (front, back) = (byte(0) + (byte(bytes.len() / 2) << 8), length + (byte(bytes.len() - 1) << 2));
            shift_mix((front * K2) ^ (back * K0)) * K2
        }
        4..8 => mix_pair(length + (half_word(bytes, 0) << 3), half_word(bytes, bytes.len() - 4), factor),
        8..=16 => {
            let (first, last) = (word(bytes, 0) + K2, word(bytes, bytes.len() - 8));
            mix_pair(rotate(last, 37) * factor + first, (rotate(first, 25) + last) * factor, factor)
        }
        17..=32 => mix_ends(bytes, K1, factor).1,
        33..=64 => {
            let (partial, mixed) = mix_ends(bytes, K2, factor);
            let inner = [
                word(bytes, 16) * factor,
                word(bytes, 24),
                (partial + word(bytes, bytes.len() - 32)) * factor,
                (mixed + word(bytes, bytes.len() - 24)) * factor,
            ];
            mix_four(inner, word(bytes, 0) * K2, factor).1
        }
        _ => mix_blocks(bytes),
    };
    hash.0
}

fn word(bytes: &[u8], at: usize) -> Word {
    Wrapping(u64::from_le_bytes(bytes[at..at + 8].try_into().expect("the slice has 8 bytes")))
}

fn half_word(bytes: &[u8], at: usize) -> Word {
    Wrapping(u32::from_le_bytes(bytes[at..at + 4].try_into().expect("the slice has 4 bytes")).into())
}

fn rotate(x: Word, bits: u32) -> Word {
    Wrapping(x.0.rotate_right(bits))
}

pub(super) fn shift_mix(x: Word) -> Word {
    x ^ (x >> 47)
}

fn mix_pair(u: Word, v: Word, factor: Word) -> Word {
    shift_mix((v ^ shift_mix((u ^ v) * factor)) * factor) * factor
}

/// Returns a partial sum and the hash.
fn mix_four([a, b, c, d]: [Word; 4], offset: Word, factor: Word) -> (Word, Word) {
    let partial = rotate(a + b, 43) + rotate(c, 30) + d;
    (partial, mix_pair(partial, a + rotate(b + offset, 18) + c, factor))
}

/// Mixes the first and the last 16 bytes.
fn mix_ends(bytes: &[u8], first_factor: Word, factor: Word) -> (Word, Word) {
    let (last, next_to_last) = (word(bytes, bytes.len() - 8), word(bytes, bytes.len() - 16));
    mix_four([word(bytes, 0) * first_factor, word(bytes, 8), last * factor, next_to_last * K2], K2, factor)
}

fn mix_half_block(bytes: &[u8], first_seed: Word, second_seed: Word) -> [Word; 2] {
    let start = first_seed + word(bytes, 0);
    let (sum, last) = (start + word(bytes, 8) + word(bytes, 16), word(bytes, 24));
    [sum + last, rotate(second_seed + start + last, 21) + rotate(sum, 44) + start]
}

/// The words carried from one 64-byte block to the next, under the algorithm's own names.
#[derive(Default)]
struct State {
    x: Word,
    y: Word,
    z: Word,
    v: [Word; 2],
    w: [Word; 2],
}

impl State {
    fn absorb(&mut self, block: &[u8], factor: Word, weight: Word) {
        let Self { x, y, z, v, w } = *self;
        let x = (rotate(x + y + v[0] + word(block, 8), 37) * factor) ^ (w[1] * weight);
        let y = rotate(y + v[1] + word(block, 48), 42) * factor + v[0] * weight + word(block, 40);
        let z = rotate(z + w[0], 33) * factor;
        let v = mix_half_block(block, v[1] * factor, x + w[0]);
        let w = mix_half_block(&block[32..], z + w[1], y + word(block, 16));
        *self = Self { x: z, y, z: x, v, w };
    }
}

fn mix_blocks(bytes: &[u8]) -> Word {
    const SEED: Word = Wrapping(81);
    let y = SEED * K1 + Wrapping(113);
    let z = shift_mix(y * K2 + Wrapping(113)) * K2;
    let mut state = State { x: SEED * K2 + word(bytes, 0), y, z, ..State::default() };
    // At least one byte is left for the last block, which overlaps the one before.
    let (blocks, rest) = bytes[..bytes.len() - 1].as_chunks::<64>();
    for block in blocks {
        state.absorb(block, K1, Wrapping(1));
    }
    let factor = K1 + ((state.z & Wrapping(0xff)) << 1);
    state.w[0] += rest.len() as u64;
    state.v[0] += state.w[0];
    state.w[0] += state.v[0];
    state.absorb(&bytes[bytes.len() - 64..], factor, Wrapping(9));
    let State { x, y, z, v, w } = state;
    mix_pair(mix_pair(v[0], w[0], factor) + shift_mix(y) * K0 + z, mix_pair(v[1], w[1], factor) + x, factor)
}
