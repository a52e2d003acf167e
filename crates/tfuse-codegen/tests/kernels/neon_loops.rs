//! The quality of NEON code in hot loops, which any processor can generate.

use tfuse_codegen::{Isa, Kernel, Lane};

const UNROLL: usize = 4;

/// The bits that tell a kind of instruction, and their values.
type Kind = (u32, u32);

const FMA_BY_ELEMENT: Kind = (0xffc0_f400, 0x4f80_1000);
const LOAD_ELEMENT: Kind = (0xffc0_0000, 0xbd40_0000);
const LOAD_VECTOR: Kind = (0xffc0_0000, 0x3dc0_0000);
const CONDITIONAL_JUMP_BACK: Kind = (0xff80_0010, 0x5480_0000);

fn is((mask, bits): Kind, instruction: u32) -> bool {
    instruction & mask == bits
}

/// The instructions of the first loop to end, which holds no other.
fn first_loop(k: Kernel) -> Vec<u32> {
    let code: Vec<u32> = k.finish().bytes.as_chunks().0.iter().map(|&bytes| u32::from_le_bytes(bytes)).collect();
    let last = code.iter().position(|&instruction| is(CONDITIONAL_JUMP_BACK, instruction)).expect("there is a loop");
    let distance = (code[last] as i32) << 8 >> 13;
    code[last - distance.unsigned_abs() as usize..=last].to_vec()
}

#[test]
fn a_gemm_loop_holds_only_its_own_work() {
    for (rows, vectors) in [(8, 2), (8, 3), (9, 3), (5, 5)] {
        let k = Kernel::new(Isa::Neon);
        let starts: Vec<_> = (0..rows).map(|row| k.add(k.argument(0), k.mul(k.argument(3), row))).collect();
        let init = (vec![k.constant(Lane::F32, 0.0); rows * vectors], k.argument(1));
        let (sums, _) = k.fold(0, k.argument(4), 4 * UNROLL as i64, init, |left, (mut sums, right)| {
            for step in 0..UNROLL {
                let column = |j| k.load(Lane::F32, k.add(right, 16 * (step * vectors + j)), 4);
                let columns: Vec<_> = (0..vectors).map(column).collect();
                for (&start, sums) in starts.iter().zip(sums.chunks_mut(vectors)) {
                    let factor = k.load_splat(Lane::F32, k.add(k.add(start, left), 4 * step));
                    sums.iter_mut().zip(&columns).for_each(|(sum, &column)| *sum = k.fma(factor, column, *sum));
                }
            }
            (sums, k.add(right, 16 * UNROLL * vectors))
        });
        sums.iter().enumerate().for_each(|(i, &sum)| k.store(k.add(k.argument(2), 16 * i), sum, 4));

        let code = first_loop(k);
        let counts = [FMA_BY_ELEMENT, LOAD_ELEMENT, LOAD_VECTOR]
            .map(|kind| code.iter().filter(|&&instruction| is(kind, instruction)).count());
        assert_eq!(counts, [rows * vectors, rows, vectors].map(|count| UNROLL * count));
        // An address for each row, two steps, a comparison and the jump.
        assert_eq!(code.len() - counts.iter().sum::<usize>(), rows + 4);
    }
}
