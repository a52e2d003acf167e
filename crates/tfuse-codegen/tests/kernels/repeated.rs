//! Operands whose lanes are all alike, which an instruction may read as one lane in memory.

use fastrand::Rng;
use tfuse_codegen::{Compare, Kernel, Lane, Vector};

use crate::native::{address, compile, isa};

type Build = fn(&Kernel, [Vector; 3]) -> Vector;

const ANY_LANE: [Build; 12] = [
    |k, [a, b, c]| k.vsub(k.vadd(a, b), c),
    |k, [a, b, c]| k.vmul(k.vabs(a), k.vmul(b, c)),
    |k, [a, b, c]| k.fma(a, b, c),
    |k, [a, b, c]| k.fnma(a, b, c),
    |k, [a, b, c]| k.fms(a, b, c),
    |k, [a, b, c]| k.vmax(k.vmin(a, b), c),
    |k, [a, b, c]| k.vxor(k.vor(k.vand(a, b), k.shift_left(b, 9)), c),
    |k, [a, b, c]| k.vxor(k.shift_left(a, 3), k.vxor(k.shift_right(b, 3), c)),
    |k, [a, b, c]| k.select(k.compare(Compare::Less, a, b), k.constant(a.lane(), 7.0), c),
    |k, [a, b, c]| k.select(k.compare(Compare::LessEqual, b, k.vneg(c)), a, b),
    |k, [a, b, _]| k.across_lanes(a, |x, y| k.vsub(k.vadd(x, b), y)),
    |k, operands| {
        let others = operands[1..].iter().cycle().take(isa().lanes(operands[0].lane()) - 1);
        k.transpose(&others.chain(&operands[..1]).copied().collect::<Vec<_>>())[1]
    },
];

const FLOAT_LANES: [Build; 2] =
    [|k, [a, b, c]| k.vdiv(k.vdiv(a, b), c), |k, [a, b, c]| k.fma(k.sqrt(a), k.floor(b), k.round(c))];

/// Each operand in turn is a whole vector, a repeated element and a constant, and the three results must agree.
fn check(lane: Lane, build: Build, rng: &mut Rng) {
    let (lanes, bytes) = (isa().lanes(lane), isa().vector_bytes());
    let mut number = || match (lane, rng.f64() * 90.0 + 1.0) {
        (Lane::F32, x) => (x as f32).to_bits().into(),
        (Lane::F64, x) => x.to_bits(),
        (_, x) => (x * 1e3) as u64,
    };
    let element = number();
    let numbers: Vec<u64> = (0..4 * lanes).map(|i| if i < lanes { element } else { number() }).collect();
    let mut input: Vec<u8> = numbers.iter().flat_map(|x| x.to_le_bytes().into_iter().take(lane.bytes())).collect();
    // What follows the element differs from it.
    let last_element = (lanes - 1) * lane.bytes();
    let mut output = vec![0u8; 9 * bytes];
    let kernel = compile(|k| {
        let whole = |i: usize| k.load(lane, k.add(k.argument(0), i * bytes), lanes);
        for index in 0..9 {
            let mut operands = [1, 2, 3].map(whole);
            operands[index / 3] = match index % 3 {
                0 => whole(0),
                1 => k.load_splat(lane, k.add(k.argument(0), last_element)),
                _ => k.constant_bits(lane, element),
            };
            k.store(k.add(k.argument(1), index * bytes), build(k, operands), lanes);
        }
    });
    kernel.run(&[address(&mut input), address(&mut output)]);
    for (operand, results) in output.chunks(3 * bytes).enumerate() {
        assert_eq!(results, results[..bytes].repeat(3), "{lane:?}, operand {operand}");
    }
}

#[test]
fn a_repeated_lane_acts_as_a_whole_vector() {
    let mut rng = Rng::with_seed(1);
    for lane in [Lane::F32, Lane::I32, Lane::F64, Lane::I64] {
        let more = FLOAT_LANES.into_iter().filter(|_| lane.is_float());
        ANY_LANE.into_iter().chain(more).for_each(|build| check(lane, build, &mut rng));
    }
}
