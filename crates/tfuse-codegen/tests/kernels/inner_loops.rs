//! The quality of x86 code in hot loops.

use iced_x86::{Decoder, DecoderOptions, Instruction, Mnemonic, OpKind, Register};
use tfuse_codegen::{Int, Isa, Kernel, Lane, Vector, math};

const ROWS: usize = 6;
const UNROLL: usize = 4;

/// The instructions of the first loop to end, which holds no other.
fn first_loop(isa: Isa, build: impl FnOnce(&Kernel)) -> Vec<Instruction> {
    let k = Kernel::new(isa);
    build(&k);
    let bytes = k.finish().bytes;
    let mut code = Vec::new();
    for instruction in Decoder::new(64, &bytes, DecoderOptions::NONE) {
        code.push(instruction);
        if instruction.op0_kind() == OpKind::NearBranch64 && instruction.near_branch64() < instruction.ip() {
            assert_eq!(instruction.near_branch64() % 32, 0, "the loop is aligned");
            code.retain(|earlier| earlier.ip() >= instruction.near_branch64());
            return code;
        }
    }
    panic!("the kernel has no loop");
}

fn count(code: &[Instruction], mnemonic: Mnemonic) -> usize {
    code.iter().filter(|instruction| instruction.mnemonic() == mnemonic).count()
}

fn tile(k: &Kernel, a: Int, b: Int, c: Int, accumulate: bool) {
    let rows: Vec<Int> = (0..ROWS).map(|row| k.add(a, k.mul(k.argument(3), row))).collect();
    let output = |i: usize| k.add(k.add(c, k.mul(k.argument(4), i / 2)), 32 * (i % 2));
    let first = |i| if accumulate { k.load(Lane::F32, output(i), 8) } else { k.constant(Lane::F32, 0.0) };
    let init: (Vec<Vector>, Int) = ((0..2 * ROWS).map(first).collect(), b);
    let (sums, _) = k.fold(0, k.argument(5), UNROLL as i64, init, |depth, (mut sums, b)| {
        for step in 0..UNROLL {
            let columns = [0, 32].map(|offset| k.load(Lane::F32, k.add(b, 64 * step + offset), 8));
            for (row, sums) in rows.iter().zip(sums.chunks_mut(2)) {
                let a = k.load_splat(Lane::F32, k.add(*row, k.mul(k.add(depth, step), 4)));
                sums.iter_mut().zip(columns).for_each(|(sum, b)| *sum = k.fma(a, b, *sum));
            }
        }
        (sums, k.add(b, 64 * UNROLL))
    });
    let activated = k.interleave(sums.len(), |i| k.vmul(sums[i], math::sigmoid(k, sums[i])));
    activated.iter().enumerate().for_each(|(i, &v)| k.store(output(i), v, 8));
}

#[test]
fn a_gemm_loop_holds_only_its_own_work() {
    for accumulate in [false, true] {
        let code = first_loop(Isa::Avx2, |k| {
            let others: Vec<Int> = (0..20).map(|i| k.load_i64(k.add(k.scratch(), 8 * i))).collect();
            k.repeat(k.first_task(), k.end_task(), 1, |task| {
                k.repeat(0, k.argument(6), 6, |m| {
                    k.repeat(0, k.argument(7), 16, |n| {
                        let a = k.add(k.argument(0), k.mul(k.add(k.div(task, k.argument(8)), m), k.argument(3)));
                        let b = k.add(k.argument(1), k.mul(n, k.argument(5)));
                        tile(k, a, b, k.add(k.argument(2), k.mul(n, 4)), accumulate);
                        others.iter().for_each(|&other| k.store_i64(other, n));
                    });
                });
            });
        });
        assert_eq!(count(&code, Mnemonic::Vfmadd231ps), UNROLL * ROWS * 2);
        assert_eq!(count(&code, Mnemonic::Vbroadcastss), UNROLL * ROWS);
        assert_eq!(count(&code, Mnemonic::Vmovups), UNROLL * 2);
        let rest: Vec<Mnemonic> = code[UNROLL * (ROWS * 3 + 2)..].iter().map(Instruction::mnemonic).collect();
        assert_eq!(rest, [Mnemonic::Add, Mnemonic::Add, Mnemonic::Cmp, Mnemonic::Jl]);
        assert!(code.iter().all(|instruction| instruction.memory_base() != Register::RSP));
    }
}

#[test]
fn a_map_loop_folds_its_loads_and_keeps_its_constants() {
    let code = first_loop(Isa::Avx2, |k| {
        k.repeat(0, k.argument(3), 8, |i| {
            let at = |argument| k.add(k.argument(argument), k.mul(k.add(k.first_task(), i), 4));
            let sum = k.fma(k.load(Lane::F32, at(0), 8), k.constant(Lane::F32, 2.0), k.load(Lane::F32, at(1), 8));
            k.store(at(2), k.vmax(sum, k.constant(Lane::F32, 0.0)), 8);
        });
    });
    use Mnemonic::*;
    let mnemonics: Vec<Mnemonic> = code.iter().map(Instruction::mnemonic).collect();
    assert_eq!(mnemonics, [Vmovups, Vfmadd231ps, Vmaxps, Vmovups, Add, Cmp, Jl]);
    assert!(code.iter().all(|instruction| instruction.memory_base() != Register::RIP));
}

#[test]
fn avx512_embeds_broadcasts_and_masks_partial_accesses() {
    const SUMS: usize = 28;
    let code = first_loop(Isa::Avx512, |k| {
        let sums = k.fold(0, k.argument(2), 1, vec![k.constant(Lane::F32, 0.0); SUMS], |i, sums| {
            let column = k.load(Lane::F32, k.argument(0), 13);
            k.store(k.argument(1), column, 13);
            let element = |row: usize| k.load_splat(Lane::F32, k.add(k.scratch(), k.mul(k.add(i, row), 4)));
            sums.into_iter().enumerate().map(|(row, sum)| k.fma(element(row), column, sum)).collect()
        });
        sums.into_iter().for_each(|sum| k.store(k.scratch(), sum, 16));
    });
    assert_eq!(count(&code, Mnemonic::Vfmadd231ps), SUMS);
    assert_eq!(code.iter().filter(|instruction| instruction.is_broadcast()).count(), SUMS);
    assert_eq!(code.iter().filter(|instruction| instruction.has_op_mask()).count(), 2);
    assert_eq!(count(&code, Mnemonic::Vmovups), 2);
}

#[test]
fn interleaved_chains_alternate() {
    let code = first_loop(Isa::Avx2, |k| {
        k.repeat(0, k.argument(1), 96, |i| {
            k.interleave(3, |chain| {
                let at = k.add(k.add(k.argument(0), i), 32 * chain);
                k.store(at, k.floor(k.sqrt(k.load(Lane::F32, at, 8))), 8);
            });
        });
    });
    let mnemonics: Vec<Mnemonic> = code[..9].iter().map(Instruction::mnemonic).collect();
    assert_eq!(mnemonics, [[Mnemonic::Vsqrtps; 3], [Mnemonic::Vroundps; 3], [Mnemonic::Vmovups; 3]].concat());
}

#[test]
fn interleaved_math_does_not_spill() {
    for function in [math::exp, math::sigmoid, math::tanh, math::erf] {
        let code = first_loop(Isa::Avx2, |k| {
            k.repeat(0, k.argument(1), 96, |i| {
                k.interleave(3, |chain| {
                    let at = k.add(k.add(k.argument(0), i), 32 * chain);
                    let x = k.load(Lane::F32, at, 8);
                    k.store(at, k.vmul(x, function(k, x)), 8);
                });
            });
        });
        assert!(code.iter().all(|instruction| instruction.memory_base() != Register::RSP));
    }
}

#[test]
fn a_tile_of_byte_products_moves_no_sums() {
    const ROWS: usize = 8;
    const VECTORS: usize = 3;
    let code = first_loop(Isa::Avx512Vnni, |k| {
        let sums = k.fold(0, k.argument(2), 1, vec![k.constant(Lane::I32, 0.0); ROWS * VECTORS], |step, sums| {
            let at = |base: usize, offset: usize| k.add(k.add(k.argument(base), step), offset);
            let columns: Vec<_> = (0..VECTORS).map(|j| k.load(Lane::I32, at(0, 64 * j), 16)).collect();
            let row = |(i, sums): (usize, &[_])| {
                let codes = k.load_splat(Lane::I32, at(1, 256 * i));
                sums.iter().zip(&columns).map(|(&sum, &column)| k.dot_bytes(codes, column, sum)).collect::<Vec<_>>()
            };
            sums.chunks(VECTORS).enumerate().flat_map(row).collect()
        });
        sums.into_iter().for_each(|sum| k.store(k.scratch(), sum, 16));
    });
    assert_eq!((count(&code, Mnemonic::Vpdpbusd), count(&code, Mnemonic::Vmovups)), (ROWS * VECTORS, VECTORS));
}
