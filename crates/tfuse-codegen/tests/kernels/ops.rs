//! Every vector op, and every access at every count against a guard page.

use fastrand::Rng;
use tfuse_codegen::{Compare, Int, Kernel, Lane, Mask, Vector};
use tfuse_runtime::{Edge, Guarded};

use crate::native::{address, compile, isa};

const FLOATS: [Lane; 2] = [Lane::F32, Lane::F64];
const INTEGERS: [Lane; 2] = [Lane::I32, Lane::I64];
const ALL: [Lane; 4] = [Lane::F32, Lane::I32, Lane::F64, Lane::I64];

fn lanes(lane: Lane) -> usize {
    isa().lanes(lane)
}

fn every_count(of: &[Lane]) -> impl Iterator<Item = (Lane, usize)> {
    of.iter().flat_map(|&lane| (1..=lanes(lane)).map(move |count| (lane, count)))
}

/// Distinct bytes, none zero, with the top bit set in some.
fn pattern(length: usize) -> Vec<u8> {
    (0..length).map(|i| (i * 37 % 251 + 1) as u8).collect()
}

fn pack(lane: Lane, values: impl IntoIterator<Item = i64>) -> Vec<u8> {
    values.into_iter().flat_map(|value| value.to_le_bytes().into_iter().take(lane.bytes())).collect()
}

fn padded(mut bytes: Vec<u8>) -> Vec<u8> {
    bytes.resize(isa().vector_bytes(), 0);
    bytes
}

fn at_both_edges(run: impl Fn(Edge) -> Vec<u8>) -> Vec<u8> {
    let result = run(Edge::First);
    assert_eq!(run(Edge::Last), result);
    result
}

/// The vector that `make` computes from the address of `input`. Argument 2 is `parameter`.
fn produce(input: &[u8], parameter: usize, make: impl FnOnce(&Kernel, Int) -> Vector) -> Vec<u8> {
    let kernel = compile(|k| {
        let v = make(k, k.argument(0));
        k.store(k.argument(1), v, lanes(v.lane()));
    });
    at_both_edges(|edge| {
        let (mut input, mut output) = (Guarded::holding(input, edge), vec![0u8; isa().vector_bytes()]);
        kernel.run(&[input.address(), address(&mut output), parameter as i64]);
        output
    })
}

/// The `length` bytes, at first zero, that `write` leaves when given their address and a vector of `input`.
fn consume(lane: Lane, input: &[u8], length: usize, write: impl FnOnce(&Kernel, Int, Vector)) -> Vec<u8> {
    let kernel = compile(|k| write(k, k.argument(1), k.load(lane, k.argument(0), lanes(lane))));
    at_both_edges(|edge| {
        let (mut input, mut output) = (Guarded::holding(input, edge), Guarded::new(length, edge));
        kernel.run(&[input.address(), output.address()]);
        output.bytes().to_vec()
    })
}

#[test]
fn loads_read_only_their_lanes() {
    for (lane, count) in every_count(&ALL) {
        let (size, input) = (lane.bytes(), pattern(count * lane.bytes()));
        assert_eq!(produce(&input, 0, |k, at| k.load(lane, at, count)), padded(input.clone()));
        assert_eq!(produce(&input[..size], 0, |k, at| k.load_splat(lane, at)), input[..size].repeat(lanes(lane)));
        for stride in [0, size, 3 * size] {
            let input = pattern((count - 1) * stride + size);
            let expected = padded((0..count).flat_map(|i| &input[i * stride..][..size]).copied().collect());
            assert_eq!(produce(&input, 0, |k, at| k.load_strided(lane, at, stride, count)), expected);
            assert_eq!(produce(&input, stride, |k, at| k.load_strided(lane, at, k.argument(2), count)), expected);
        }
    }
}

#[test]
fn stores_write_only_their_lanes() {
    let input = pattern(isa().vector_bytes());
    for (lane, count) in every_count(&ALL) {
        let size = lane.bytes();
        assert_eq!(consume(lane, &input, count * size, |k, at, v| k.store(at, v, count)), input[..count * size]);
        let spread = input.chunks(size).take(count).collect::<Vec<_>>().join(&vec![0; size][..]);
        assert_eq!(consume(lane, &input, spread.len(), |k, at, v| k.store_strided(at, 2 * size, v, count)), spread);
    }
}

#[test]
fn bytes_widen_and_masks_narrow() {
    let mut rng = Rng::with_seed(1);
    for (lane, count) in every_count(&INTEGERS) {
        let input = pattern(count);
        let widened = padded(pack(lane, input.iter().map(|&byte| byte.into())));
        assert_eq!(produce(&input, 0, |k, at| k.load_bytes(lane, at, count)), widened);
        assert_eq!(produce(&[200], 0, |k, at| k.load_bytes_splat(lane, at)), pack(lane, vec![200; lanes(lane)]));
        for _ in 0..8 {
            let truths: Vec<u8> = (0..lanes(lane)).map(|_| rng.u8(..2)).collect();
            let stored = consume(lane, &pack(lane, truths.iter().map(|&truth| truth.into())), count, |k, at, v| {
                k.store_mask(at, k.compare(Compare::NotEqual, v, k.constant(lane, 0.0)), count);
            });
            assert_eq!(stored, truths[..count]);
        }
    }
}

#[test]
fn first_lanes_are_counted_now_or_later() {
    for (lane, count) in every_count(&INTEGERS) {
        let keep = |k: &Kernel, count: Int| {
            let indices = k.vadd(k.lane_indices(lane), k.splat(lane, 1));
            k.select(k.first_lanes(lane, count), indices, k.constant(lane, 0.0))
        };
        let expected = padded(pack(lane, 1..=count as i64));
        assert_eq!(produce(&[], 0, |k, _| keep(k, count.into())), expected);
        assert_eq!(produce(&[], count, |k, _| keep(k, k.argument(2))), expected);
    }
}

#[test]
fn lanes_reduce_and_transpose() {
    for lane in INTEGERS {
        let n = lanes(lane);
        let powers = pack(lane, (0..n).map(|i| 1 << i));
        let sums = produce(&powers, 0, |k, at| k.across_lanes(k.load(lane, at, n), |a, b| k.vadd(a, b)));
        assert_eq!(sums, pack(lane, vec![(1 << n) - 1; n]));
        for column in 0..n {
            let actual = produce(&pack(lane, 0..(n * n) as i64), 0, |k, at| {
                k.transpose(
                    &(0..n).map(|row| k.load(lane, k.add(at, row * isa().vector_bytes()), n)).collect::<Vec<_>>(),
                )[column]
            });
            assert_eq!(actual, pack(lane, (0..n).map(|row| (row * n + column) as i64)));
        }
    }
}

#[test]
fn stack_areas_are_aligned_and_apart() {
    let mut output = [0i64; 3];
    let kernel = compile(|k| {
        let areas = [k.stack(12), k.stack(10_000)];
        k.store_i64(areas[0], k.first_task());
        k.repeat(0, 10_000, 8, |i| k.store_i64(k.add(areas[1], i), k.end_task()));
        k.prefetch(k.add(areas[1], 1i64 << 40));
        let results =
            [k.load_i32(areas[0]), k.load_i64(k.add(areas[1], 9992)), k.and(areas[1], isa().vector_bytes() - 1)];
        results.into_iter().enumerate().for_each(|(i, result)| k.store_i64(k.add(k.scratch(), 8 * i), result));
    });
    kernel.run_tasks(&[], -5, 9, address(&mut output));
    assert_eq!(output, [-5, 9, 0]);
}

type Build = fn(&Kernel, [Vector; 3]) -> Vector;

/// Checks an op on every triple of `values`, given as bits. Each operand in turn is read from memory.
fn check(lane: Lane, values: &[i64], build: Build, is_right: impl Fn([i64; 3], i64) -> bool) {
    let (n, size) = (values.len(), lane.bytes());
    let triples: Vec<[i64; 3]> =
        (0..n * n * n).map(|i| [values[i % n], values[i / n % n], values[i / n / n]]).collect();
    for in_memory in 0..4 {
        let mut arrays = [0, 1, 2, 0].map(|operand| pack(lane, triples.iter().map(|triple| triple[operand])));
        let kernel = compile(|k| {
            k.repeat(0, triples.len() * size, isa().vector_bytes() as i64, |offset| {
                let at = |array| k.add(k.argument(array), offset);
                let operands = [0, 1, 2].map(|i| k.load(lane, at(i), lanes(lane)));
                let result = build(k, operands);
                k.store(at(3), result, lanes(result.lane()));
                (0..3).filter(|&i| i != in_memory).for_each(|i| k.store(at(i), operands[i], lanes(lane)));
            });
        });
        kernel.run(&arrays.each_mut().map(|array| address(array)));
        for (&triple, bytes) in triples.iter().zip(arrays[3].chunks(size)) {
            let result = bytes.iter().rfold(0, |bits, &byte| bits << 8 | i64::from(byte));
            assert!(is_right(triple, result), "{lane:?} {triple:x?} gave {result:x}");
        }
    }
}

fn check_floats(build: Build, expected: fn([f64; 3]) -> f64) {
    let values = [0.0, -0.0, 0.5, -1.5, 2.5, 7.0, f64::INFINITY, f64::NAN];
    for lane in FLOATS {
        let narrow = lane == Lane::F32;
        let encode = |x: f64| if narrow { (x as f32).to_bits().into() } else { x.to_bits() as i64 };
        let decode = |bits: i64| if narrow { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits as u64) };
        check(lane, &values.map(encode), build, |triple, result| match expected(triple.map(decode)) {
            expected if expected.is_nan() => decode(result).is_nan(),
            expected => encode(expected) == result,
        });
    }
}

fn check_integers(of: &[Lane], build: Build, expected: fn([i64; 3]) -> i64) {
    for &lane in of {
        let unused = 64 - 8 * lane.bytes();
        let values = [0, 1, -1, 77, i64::MIN >> unused, i64::MAX >> unused, 0x1234_5678_9abc_def1 >> unused, -300];
        check(lane, &values, build, |triple, result| expected(triple) << unused == result << unused);
    }
}

#[test]
fn float_arithmetic() {
    check_floats(|k, [a, b, _]| k.vadd(a, b), |[a, b, _]| a + b);
    check_floats(|k, [a, b, _]| k.vsub(a, b), |[a, b, _]| a - b);
    check_floats(|k, [a, b, _]| k.vmul(a, b), |[a, b, _]| a * b);
    check_floats(|k, [a, b, _]| k.vdiv(a, b), |[a, b, _]| a / b);
    check_floats(|k, [a, b, c]| k.fma(a, b, c), |[a, b, c]| a * b + c);
    check_floats(|k, [a, b, c]| k.fnma(a, b, c), |[a, b, c]| c - a * b);
    check_floats(|k, [a, b, c]| k.fms(a, b, c), |[a, b, c]| a * b - c);
    check_floats(|k, [a, ..]| k.fma(a, a, a), |[a, ..]| a * a + a);
    check_floats(|k, [a, ..]| k.vneg(a), |[a, ..]| -a);
    check_floats(|k, [a, ..]| k.vabs(a), |[a, ..]| a.abs());
    check_floats(|k, [a, ..]| k.sqrt(a), |[a, ..]| a.sqrt());
    check_floats(|k, [a, ..]| k.floor(a), |[a, ..]| a.floor());
    check_floats(|k, [a, ..]| k.ceil(a), |[a, ..]| a.ceil());
    check_floats(|k, [a, ..]| k.round(a), |[a, ..]| a.round_ties_even());
    check_floats(|k, [a, ..]| k.trunc(a), |[a, ..]| a.trunc());
}

#[test]
fn float_extremes_pass_on_nan() {
    check_floats(|k, [a, b, _]| k.vmax(a, b), |[a, b, _]| if b > a || b.is_nan() { b } else { a });
    check_floats(|k, [a, b, _]| k.vmin(a, b), |[a, b, _]| if b < a || b.is_nan() { b } else { a });
    check_floats(|k, [a, ..]| k.vmax(a, k.constant(a.lane(), 0.0)), |[a, ..]| if a < 0.0 { 0.0 } else { a });
    check_floats(|k, [a, ..]| k.vmin(k.constant(a.lane(), 6.0), a), |[a, ..]| if a > 6.0 { 6.0 } else { a });
    check_floats(|k, [a, ..]| k.vmax(k.constant(a.lane(), f64::NAN), a), |_| f64::NAN);
}

#[test]
fn float_extremes_flush_denormals() {
    let builds: [Build; 4] = [
        |k, [a, b, _]| k.vmax(a, b),
        |k, [a, b, _]| k.vmin(a, b),
        |k, [a, ..]| k.vmax(a, k.constant(a.lane(), 0.0)),
        |k, [a, ..]| k.vmin(a, k.constant(a.lane(), 6.0)),
    ];
    for lane in FLOATS {
        let sign = 1i64 << (8 * lane.bytes() - 1);
        for build in builds {
            check(lane, &[1, 77, sign | 1, sign | 500], build, |[a, ..], result| result == a & sign);
        }
    }
}

#[test]
fn floats_out_of_range_convert_to_the_lowest_integer() {
    let limit = 2f32.powi(31);
    let sizes = [0.0, 1.9, limit.next_down(), limit, limit.next_up(), 1e30, f32::INFINITY, f32::NAN];
    let values: Vec<i64> = sizes.iter().flat_map(|&x| [x, -x]).map(|x| x.to_bits().into()).collect();
    let convert: Build = |k, [a, ..]| k.convert(a, Lane::I32);
    check(Lane::F32, &values, convert, |[a, ..], result| {
        let x = f32::from_bits(a as u32);
        result as i32 == if x.abs() < limit { x as i32 } else { i32::MIN }
    });
}

#[test]
fn products_take_a_loaded_element() {
    for lane in FLOATS {
        let encode = |x: f32| if lane == Lane::F32 { x.to_bits().into() } else { f64::from(x).to_bits() as i64 };
        let values = || (0..lanes(lane)).map(|i| i as f32 + 2.0);
        let actual = produce(&pack(lane, values().map(encode)), 0, |k, at| {
            let second = k.load_splat(lane, k.add(at, lane.bytes()));
            k.fma(second, k.load(lane, at, lanes(lane)), second)
        });
        assert_eq!(actual, pack(lane, values().map(|x| encode(3.0 * x + 3.0))));
    }
}

#[test]
fn integer_arithmetic() {
    check_integers(&INTEGERS, |k, [a, b, _]| k.vadd(a, b), |[a, b, _]| a.wrapping_add(b));
    check_integers(&INTEGERS, |k, [a, b, _]| k.vsub(a, b), |[a, b, _]| a.wrapping_sub(b));
    check_integers(&INTEGERS, |k, [a, b, c]| k.fma(a, b, c), |[a, b, c]| a.wrapping_mul(b).wrapping_add(c));
    check_integers(&INTEGERS, |k, [a, ..]| k.vneg(a), |[a, ..]| a.wrapping_neg());
    check_integers(&INTEGERS, |k, [a, ..]| k.vabs(a), |[a, ..]| a.wrapping_abs());
    check_integers(&INTEGERS, |k, [a, b, _]| k.vmax(a, b), |[a, b, _]| a.max(b));
    check_integers(&INTEGERS, |k, [a, b, _]| k.vmin(a, b), |[a, b, _]| a.min(b));
    check_integers(&ALL, |k, [a, b, c]| k.vxor(k.vand(a, b), k.vor(b, c)), |[a, b, c]| (a & b) ^ (b | c));
    check_integers(&ALL, |k, [a, ..]| k.shift_left(a, 5), |[a, ..]| a << 5);
    check_integers(&[Lane::I32], |k, [a, ..]| k.shift_right(a, 5), |[a, ..]| (a as u32 >> 5).into());
    check_integers(&[Lane::I64], |k, [a, ..]| k.shift_right(a, 5), |[a, ..]| (a as u64 >> 5) as i64);
    check_integers(&[Lane::I32], |k, [a, ..]| k.shift_right_signed(a, 5), |[a, ..]| a >> 5);
    let third: Build = |k, [a, ..]| k.convert(k.vdiv(k.convert(a, Lane::F32), k.constant(Lane::F32, 3.0)), Lane::I32);
    check_integers(&[Lane::I32], third, |[a, ..]| (a as f32 / 3.0) as i64);
}

/// A number with a bit for each comparison and each combination of masks.
fn truths(k: &Kernel, [a, b, c]: [Vector; 3]) -> Vector {
    let [less, at_most, equal, differs] =
        [Compare::Less, Compare::LessEqual, Compare::Equal, Compare::NotEqual].map(|compare| k.compare(compare, a, b));
    let other = k.compare(Compare::Less, b, c);
    let combined = [k.mask_and(less, other), k.mask_or(less, other), k.mask_xor(less, other), k.mask_not(other)];
    let constants = [true, false].map(|value| k.mask_constant(a.lane(), value));
    let masks: Vec<Mask> = [&[less, at_most, equal, differs][..], &combined, &constants].concat();
    masks.into_iter().fold(k.constant(a.lane(), 0.0), |bits, mask| {
        let doubled = k.vadd(bits, bits);
        k.select(mask, k.vadd(doubled, k.constant(a.lane(), 1.0)), doubled)
    })
}

fn expected_truths<T: PartialOrd>([a, b, c]: [T; 3]) -> i64 {
    let (less, other) = (a < b, b < c);
    let truths = [less, a <= b, a == b, a != b, less & other, less | other, less ^ other, !other, true, false];
    truths.into_iter().fold(0, |bits, truth| 2 * bits + i64::from(truth))
}

#[test]
fn comparisons_and_selects() {
    check_floats(truths, |triple| expected_truths(triple) as f64);
    check_integers(&INTEGERS, truths, expected_truths);
    let unless_less: Build = |k, [a, b, c]| k.select(k.compare(Compare::Less, a, b), k.constant(a.lane(), 0.0), c);
    check_floats(unless_less, |[a, b, c]| if a < b { 0.0 } else { c });
}

#[test]
#[should_panic(expected = "outside the loop or branch")]
fn a_value_cannot_escape_its_loop() {
    compile(|k| {
        let mut escaped = k.scratch();
        k.repeat(0, 4, 1, |i| escaped = i);
        k.store_i64(k.scratch(), escaped);
    });
}

#[test]
fn a_mask_becomes_a_bit_for_each_lane() {
    let mut random = Rng::with_seed(7);
    for lane in ALL.into_iter().filter(|_| isa().has_mask_bits()) {
        let bits = random.i64(0..1 << lanes(lane));
        let input = pack(lane, (0..lanes(lane)).map(|i| (bits >> i & 1) << (8 * lane.bytes() - 2)));
        let written = consume(lane, &input, size_of::<i64>(), |k, at, v| {
            k.store_i64(at, k.mask_bits(k.compare(Compare::NotEqual, v, k.constant(lane, 0.0))));
        });
        assert_eq!(written, bits.to_le_bytes(), "{lane:?}");
    }
}
