use crate::{at, narrowed, random_shape, run, tabulate, try_run, typed, vector};
use fastrand::Rng;
use std::f64::consts::{FRAC_PI_2, PI};
use tfuse_eval::cast;
use tfuse_eval::layout::broadcast_shape;
use tfuse_eval::testing::{assert_close, random_tensor};
use tfuse_ir::{Binary, Compare, Op, Type, Unary};
use tfuse_tensor::{Bytes, Complex64, DType, Tensor};

const NAN: f64 = f64::NAN;
const INF: f64 = f64::INFINITY;

/// Through text, which tells the zeros apart but not one NaN from another.
#[track_caller]
fn assert_floats(got: &Tensor, want: &[f64]) {
    assert_eq!(format!("{:?}", got.to_floats().unwrap()), format!("{want:?}"), "{}", got.dtype());
}

#[test]
fn operands_broadcast() {
    let rng = &mut Rng::with_seed(1);
    for _ in 0..500 {
        let whole = random_shape(rng);
        let [a, b, c] = [(); 3].map(|()| {
            let shape = narrowed(rng, &whole);
            random_tensor(rng, DType::I64, &shape)
        });
        let pair = broadcast_shape(&[a.shape(), b.shape()]).unwrap();
        assert_eq!(run(Op::Binary(Binary::Sub), &[&a, &b]), tabulate(&pair, |i| at(&a, i) - at(&b, i)));
        let less = run(Op::Compare(Compare::Less), &[&a, &b]);
        assert_eq!(cast(&less, DType::I64).unwrap(), tabulate(&pair, |i| (at(&a, i) < at(&b, i)).into()));
        let all = broadcast_shape(&[&pair, c.shape()]).unwrap();
        let want = tabulate(&all, |i| at(if at(&a, i) < at(&b, i) { &c } else { &b }, i));
        assert_eq!(run(Op::Select, &[&less, &c, &b]), want);
    }
}

#[test]
fn ops_take_the_dtypes_that_inference_allows() {
    use {Binary::*, Unary::*};
    let unary = [
        Neg, Abs, Sign, Floor, Ceil, Round, Sqrt, Rsqrt, Exp, Expm1, Log, Log1p, Sigmoid, Erf, Erfc, Sin, Cos, Tan,
        Asin, Acos, Atan, Sinh, Cosh, Tanh, Asinh, Acosh, Atanh, Not, Conj,
    ];
    let binary =
        [Add, Sub, Mul, Div, FloorDiv, Rem, FloorMod, Pow, Atan2, Min, Max, And, Or, Xor, ShiftLeft, ShiftRight];
    let compare = [Compare::Less, Compare::LessEqual, Compare::Equal, Compare::NotEqual];
    let ops = unary.map(|op| (Op::Unary(op), 1)).into_iter().chain(binary.map(|op| (Op::Binary(op), 2)));
    let casts = DType::ALL.iter().map(|&to| (Op::Cast(to), 1));
    for (op, arity) in ops.chain(compare.map(|op| (Op::Compare(op), 2))).chain(casts) {
        for &dtype in DType::ALL.iter().filter(|dtype| dtype.is_plain()) {
            let x = typed(dtype, &[1, 2]);
            let inferred = op.infer(&vec![&Type::of(&x); arity]).ok().flatten();
            assert_eq!(try_run(op.clone(), &vec![&x; arity]).ok().as_ref().map(Type::of), inferred, "{op:?} {dtype}");
        }
    }
}

#[test]
fn floats_at_the_edges() {
    for dtype in [DType::F16, DType::BF16, DType::F32, DType::F64] {
        let a = typed(dtype, &[0.0, -0.0, 4.0, -4.0, -1.0, 1.0, INF, 1.0, NAN, -7.0]);
        let b = typed(dtype, &[-0.0, 3.0, -2.0, 2.0, INF, 0.0, 2.0, NAN, 1.0, 2.0]);
        for (op, want) in [
            (Binary::FloorMod, [NAN, -0.0, 0.0, -0.0, INF, NAN, NAN, NAN, NAN, 1.0]),
            (Binary::Rem, [NAN, -0.0, 0.0, -0.0, -1.0, NAN, NAN, NAN, NAN, -1.0]),
            (Binary::FloorDiv, [NAN, -0.0, -2.0, -2.0, -0.0, INF, INF, NAN, NAN, -4.0]),
            (Binary::Min, [-0.0, -0.0, -2.0, -4.0, -1.0, 0.0, 2.0, NAN, NAN, -7.0]),
            (Binary::Max, [-0.0, 3.0, 4.0, 2.0, INF, 1.0, INF, NAN, NAN, 2.0]),
        ] {
            assert_floats(&run(Op::Binary(op), &[&a, &b]), &want);
        }
        // The quotient is rounded to the dtype before it is floored.
        assert_floats(&run(Op::Binary(Binary::FloorDiv), &[&typed(dtype, &[1.0]), &typed(dtype, &[0.1])]), &[10.0]);
        let x = typed(dtype, &[-0.0, NAN, -0.5, 2.5, 3.5, -INF]);
        assert_floats(&run(Op::Unary(Unary::Sign), &[&x]), &[0.0, NAN, -1.0, 1.0, 1.0, -1.0]);
        assert_floats(&run(Op::Unary(Unary::Round), &[&x]), &[-0.0, NAN, -0.0, 2.0, 4.0, -INF]);
        assert_floats(&run(Op::Unary(Unary::Sigmoid), &[&typed(dtype, &[-INF, 0.0, INF])]), &[0.0, 0.5, 1.0]);
        assert_eq!(run(Op::Compare(Compare::NotEqual), &[&x, &x]), typed(DType::Bool, &[0, 1, 0, 0, 0, 0]));
    }
}

#[test]
fn integers_wrap() {
    for dtype in [DType::I8, DType::I16, DType::I32, DType::I64] {
        let min = -1i64 << (8 * dtype.size() - 1);
        let check = |op, a: &[i64], b: &[i64], want: &[i64]| {
            assert_eq!(run(Op::Binary(op), &[&typed(dtype, a), &typed(dtype, b)]), typed(dtype, want), "{op:?}");
        };
        let (a, b) = ([min, -7, 7, -7, 6], [-1, 2, -2, -2, -3]);
        check(Binary::Div, &a, &b, &[min, -3, -3, 3, -2]);
        check(Binary::FloorDiv, &a, &b, &[min, -4, -4, 3, -2]);
        check(Binary::Rem, &a, &b, &[0, -1, 1, -1, 0]);
        check(Binary::FloorMod, &a, &b, &[0, 1, -1, -1, 0]);
        check(Binary::Pow, &[0, 3, -2], &[0, 40, 3], &[1, 3i64.wrapping_pow(40), -8]);
        check(Binary::ShiftLeft, &[1, 1], &[-1, 100], &[1, min]);
        check(Binary::ShiftRight, &[min, min], &[-1, 100], &[min, -1]);
        assert_eq!(run(Op::Unary(Unary::Abs), &[&typed(dtype, &[min, -3])]), typed(dtype, &[min, 3]));
    }
    assert_eq!(run(Op::Binary(Binary::Div), &[&vector(&[5u64]), &vector(&[u64::MAX])]), vector(&[0u64]));
    assert_eq!(run(Op::Binary(Binary::ShiftRight), &[&vector(&[255u8]), &vector(&[200u8])]), vector(&[1u8]));
    assert_eq!(run(Op::Unary(Unary::Sign), &[&vector(&[0, u64::MAX])]), vector(&[0u64, 1]));
}

#[test]
fn integer_division_by_zero_and_negative_powers_fail() {
    let error = |op, b| try_run(Op::Binary(op), &[&vector(&[1]), &vector(&[1, b])]).unwrap_err().to_string();
    assert_eq!(error(Binary::FloorMod, 0), "integer division by zero");
    assert!(error(Binary::Pow, -1).contains("negative"));
    assert!(run(Op::Binary(Binary::Div), &[&vector::<i32>(&[]), &Tensor::scalar(0)]).is_empty());
}

#[test]
fn casts_at_the_edges() {
    let x = [NAN, INF, 300.7, -1.5, 3e9, 1e19];
    assert_eq!(typed(DType::U8, &x), vector(&[0u8, 0, 44, 255, 0, 0]));
    assert_eq!(typed(DType::I32, &x), vector(&[i32::MIN, i32::MIN, 300, -1, i32::MIN, i32::MIN]));
    assert_eq!(typed(DType::U32, &x[2..]), vector(&[300, u32::MAX, 3_000_000_000, 0]));
    assert_eq!(typed(DType::I64, &x), vector(&[i64::MIN, i64::MIN, 300, -1, 3_000_000_000, i64::MIN]));
    assert_eq!(typed(DType::U64, &x), vector(&[1 << 63, 1 << 63, 300, u64::MAX, 3_000_000_000, 10u64.pow(19)]));
    assert_eq!(typed(DType::Bool, &[NAN, -0.0, 1e-300]), vector(&[true, false, true]));
    assert_eq!(typed(DType::Bool, &[Complex64::I]), vector(&[false]));
    assert_floats(&typed(DType::F16, &[1.0 + 2f64.powi(-11) + 2f64.powi(-40), 1e5]), &[1.0, INF]);
    assert_floats(&typed(DType::BF16, &[1.0 + 2f64.powi(-8) + 2f64.powi(-40)]), &[1.0]);
    assert_floats(&typed(DType::F32, &[(1i64 << 60) + (1 << 36) + 1]), &[2f64.powi(60) + 2f64.powi(37)]);
}

#[test]
fn complex_functions_near_zero_far_out_and_on_their_cuts() {
    let one = |(re, im): (f64, f64)| Tensor::scalar(Complex64::new(re, im));
    for (op, z, want) in [
        (Unary::Sqrt, (-4.0, -0.0), (0.0, -2.0)),
        (Unary::Log1p, (-4.0, -0.0), (1.0986122886681098, -PI)),
        (Unary::Log1p, (1e-9, 1e-9), (1e-9, 9.99999999e-10)),
        (Unary::Expm1, (1e-9, 1e-9), (1e-9, 1.000000001e-9)),
        (Unary::Asin, (2.0, 0.0), (FRAC_PI_2, 1.3169578969248166)),
        (Unary::Asin, (-4.0, -0.0), (-FRAC_PI_2, -2.0634370688955608)),
        (Unary::Acos, (-2.0, 0.0), (PI, -1.3169578969248166)),
        (Unary::Atan, (0.0, 2.0), (FRAC_PI_2, 0.5493061443340549)),
        (Unary::Asinh, (-0.0, -2.0), (-1.3169578969248166, -FRAC_PI_2)),
        (Unary::Asinh, (-500.0, 1.0), (-6.9077582789646375, 0.0019999933333837328)),
        (Unary::Acosh, (-4.0, -0.0), (2.0634370688955608, -PI)),
        (Unary::Atanh, (2.0, 0.0), (0.5493061443340549, FRAC_PI_2)),
        (Unary::Tanh, (500.0, 1.0), (1.0, 0.0)),
        (Unary::Tan, (500.0, 1.0), (0.19120482012941184, 0.8386628981903502)),
        (Unary::Sigmoid, (-500.0, 1.0), (3.849425060896062e-218, 5.995124325319694e-218)),
        (Unary::Sign, (0.0, 0.0), (0.0, 0.0)),
    ] {
        assert_close(&run(Op::Unary(op), &[&one(z)]), &one(want), 1e-12);
    }
    for (op, a, b, want) in [
        (Binary::Div, (1e300, 1e300), (0.0, 1e300), (1.0, -1.0)),
        (Binary::Pow, (0.0, 2.0), (2.0, 0.0), (-4.0, 0.0)),
        (Binary::Pow, (0.0, 0.0), (2.0, 0.0), (0.0, 0.0)),
    ] {
        assert_close(&run(Op::Binary(op), &[&one(a), &one(b)]), &one(want), 1e-12);
    }
}

#[test]
fn strings_compare() {
    let (words, word) = (vector(&["a", "b"].map(Bytes::from)), Tensor::scalar(Bytes::from("b")));
    assert_eq!(run(Op::Compare(Compare::Equal), &[&words, &word]), vector(&[false, true]));
}

#[test]
#[should_panic(expected = "element 1 is 1, not inf")]
fn nothing_finite_is_close_to_infinity() {
    assert_close(&vector(&[NAN, 1.0]), &vector(&[NAN, INF]), 0.1);
}
