use super::{Dim, Symbol, floor_div};
use fastrand::Rng;

/// A random expression, and its value by plain arithmetic.
fn expression(rng: &mut Rng, symbols: &[i64; 3], depth: u32) -> (Dim, i64) {
    if depth == 0 {
        let (index, constant) = (rng.u32(0..3), rng.i64(-4..9));
        let symbol = (Symbol { index, signed: index == 2 }.into(), symbols[index as usize]);
        return if rng.bool() { symbol } else { (constant.into(), constant) };
    }
    let [(a, x), (b, y), (c, z)] = [(); 3].map(|()| {
        let depth = rng.u32(0..depth);
        expression(rng, symbols, depth)
    });
    let divisor = rng.i64(1..6);
    match rng.u32(0..10) {
        0 => (a + b, x + y),
        1 => (a - b, x - y),
        2 => (a * b, x * y),
        3 => (a.floor_div(divisor), x.div_euclid(divisor)),
        4 => (a.floor_mod(divisor), x.rem_euclid(divisor)),
        5 => (a.at_most(b), x.min(y)),
        6 => (a.at_least(b), x.max(y)),
        7 => (a.if_negative(b, c), if x < 0 { y } else { z }),
        8 if y != 0 => (a.floor_div(b), floor_div(x, y)),
        _ => (a.if_equal(b, c, 7), if x == y { z } else { 7 }),
    }
}

#[test]
fn normal_forms_keep_their_value_and_parse_back() {
    let mut rng = Rng::with_seed(1);
    for _ in 0..3000 {
        let symbols = [rng.i64(0..20), rng.i64(0..4), rng.i64(-9..9)];
        let (dim, value) = expression(&mut rng, &symbols, 4);
        assert_eq!(dim.evaluate(&symbols), Ok(value), "{dim} at {symbols:?}");
        assert_eq!(dim.to_string().parse(), Ok(dim.clone()));
        assert_eq!(dim.substitute(&|symbol| symbols[symbol.index as usize].into()), value.into());
    }
}

#[test]
fn sizes_of_common_layers_stay_short() {
    let dim = |text: &str| text.parse::<Dim>().unwrap();
    assert_eq!(dim("n0").ceil_div(2).ceil_div(2).to_string(), "div(n0+3,4)");
    assert_eq!((dim("n0") * dim("n1-2") * 8).floor_div(dim("2*n1-4")), dim("4*n0"));
    assert_eq!(dim("n0").at_most(i64::MAX).at_least(0), dim("n0"));
}
