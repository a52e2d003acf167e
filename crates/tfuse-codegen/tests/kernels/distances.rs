//! Operands, constants and labels that lie further off than one instruction reaches.

use tfuse_codegen::{Int, Lane};

use crate::native::{address, compile, isa};

/// Each side of every limit that some encoding has, with both signs.
fn distances() -> impl Iterator<Item = i64> {
    let near = |power: u32| [-16, -1, 0, 1, 4, 16].map(|offset| (1i64 << power) + offset);
    [7, 8, 12, 14, 15, 16, 24, 31, 32, 48].into_iter().flat_map(near).flat_map(|distance| [distance, -distance])
}

#[test]
fn accesses_take_any_displacement() {
    let lanes = isa().lanes(Lane::I32);
    let input: Vec<i32> = (1..=lanes as i32).collect();
    for distance in distances() {
        let (mut from, mut to) = (input.clone(), vec![0i32; (lanes + 2) * lanes]);
        let kernel = compile(|k| {
            let from = k.add(k.argument(0), distance);
            let row = |row: usize| k.add(k.add(k.argument(1), distance), 4 * lanes * row);
            k.prefetch(from);
            (1..=lanes).for_each(|count| k.store(row(count - 1), k.load(Lane::I32, from, count), count));
            k.store(row(lanes), k.load_splat(Lane::I32, from), lanes);
            k.store_i64(row(lanes + 1), k.add(k.load_i64(from), k.load_i32(from)));
        });
        kernel.run(&[address(&mut from) - distance, address(&mut to) - distance]);
        let prefixes = (1..=lanes).map(|count| input[..count].to_vec());
        for (actual, mut expected) in to.chunks(lanes).zip(prefixes.chain([vec![1; lanes], vec![2, 2]])) {
            expected.resize(lanes, 0);
            assert_eq!(actual, expected, "at {distance}");
        }
    }
}

#[test]
fn scalar_ops_take_any_constant() {
    for constant in distances().chain([i64::MAX, i64::MIN]) {
        let kernel = compile(|k| {
            let x = k.load_i64(k.scratch());
            let smaller = k.choose(k.less(x, constant), x, constant);
            let results = [k.add(x, constant), k.sub(constant, x), k.mul(x, constant), k.and(x, constant), smaller];
            results.into_iter().enumerate().for_each(|(i, result)| k.store_i64(k.add(k.scratch(), 8 * i), result));
        });
        for x in [-3, 0x1234_5678_9abc, constant.wrapping_sub(1), constant] {
            let mut cells = [x; 5];
            kernel.run_tasks(&[], 0, 0, address(&mut cells));
            let c = constant;
            assert_eq!(cells, [x.wrapping_add(c), c.wrapping_sub(x), x.wrapping_mul(c), x & c, x.min(c)], "{x}, {c}");
        }
    }
}

/// The spill slots lie past a large stack area, and the arguments far into their block.
#[test]
fn spills_and_arguments_lie_at_any_offset() {
    const VALUES: usize = 70;
    const SKIPPED: usize = 5000;
    let lanes = isa().lanes(Lane::I64);
    let kernel = compile(|k| {
        let last = k.add(k.stack(200_000), 199_992);
        k.store_i64(last, k.first_task());
        let scalars: Vec<Int> = (0..VALUES).map(|i| k.mul(k.argument(SKIPPED + i), k.load_i64(last))).collect();
        let vectors: Vec<_> = scalars.iter().map(|&scalar| k.splat(Lane::I64, scalar)).collect();
        for (i, (&scalar, &vector)) in scalars.iter().zip(&vectors).enumerate() {
            let at = k.add(k.scratch(), 8 * (lanes + 1) * i);
            k.store_i64(at, scalar);
            k.store(k.add(at, 8), vector, lanes);
        }
    });
    let (arguments, mut output): (Vec<i64>, _) =
        ((0..).take(SKIPPED + VALUES).collect(), vec![0; VALUES * (lanes + 1)]);
    kernel.run_tasks(&arguments, 3, 0, address(&mut output));
    assert_eq!(output, arguments[SKIPPED..].iter().flat_map(|x| vec![3 * x; lanes + 1]).collect::<Vec<i64>>());
}

#[test]
fn a_loop_spans_a_megabyte_and_thousands_of_constants() {
    const CONSTANTS: i64 = 5000;
    const STORES: usize = 60_000;
    const FAR: i64 = 0x1234_5678;
    let kernel = compile(|k| {
        k.repeat(k.first_task(), k.end_task(), 1, |_| {
            let terms = (1..=CONSTANTS).map(|term| k.constant(Lane::I64, term as f64));
            let sum = terms.fold(k.load(Lane::I64, k.scratch(), 1), |sum, term| k.vadd(sum, term));
            let copy = k.add(k.argument(0), FAR);
            (0..STORES).for_each(|_| k.store_strided(copy, 0, sum, 2));
            k.store(k.scratch(), sum, 1);
        });
    });
    assert!(kernel.bytes() > 1 << 20, "only {} bytes", kernel.bytes());
    for trips in [0, 3] {
        let (mut total, mut copy) = ([0i64], [0i64]);
        kernel.run_tasks(&[address(&mut copy) - FAR], 0, trips, address(&mut total));
        assert_eq!(total, [trips * CONSTANTS * (CONSTANTS + 1) / 2]);
    }
}
