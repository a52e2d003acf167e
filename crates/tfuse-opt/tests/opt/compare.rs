//! Running a function before and after some passes.

use fastrand::Rng;
use tfuse_eval::testing::{assert_close, random_inputs};
use tfuse_eval::{cast, run_function};
use tfuse_ir::{Function, parse, verify};
use tfuse_opt::{Optimized, rules, run_passes};
use tfuse_tensor::{Budget, Tensor};

/// The values of the first symbols, which later ones repeat.
const SIZES: [[i64; 3]; 6] = [[0, 2, 3], [1, 1, 1], [2, 0, 1], [2, 2, 2], [3, 5, 4], [6, 1, 7]];
const SPECIAL: [f32; 8] = [f32::NAN, f32::INFINITY, f32::NEG_INFINITY, 0.0, -0.0, 1.0, -4.0, 0.25];
/// A few dozen roundings of float32.
const TOLERANCE: f64 = 1e-5;

#[derive(Clone, Copy, PartialEq)]
pub enum Inputs {
    Ordinary,
    /// NaN, infinities, both zeros and powers of two, for which no rule may change a bit but those of a NaN.
    Special,
}

/// Runs the passes, and checks that the answers stay the same, or that both functions fail.
pub fn checked_passes(before: &Function, passes: &[&str], inputs: Inputs) -> Optimized {
    verify(before).unwrap();
    let optimized = run_passes(before.clone(), passes, None).unwrap_or_else(|error| panic!("{error}\n{before}"));
    let after = &optimized.function;
    for text in [before.to_string(), after.to_string()] {
        assert_eq!(parse(&text).unwrap().to_string(), text);
    }
    let exactness = rules();
    let exact = inputs == Inputs::Special || optimized.fired().iter().all(|rule| exactness[rule]);
    let context = ShownOnFailure(before, after);
    let mut answers = 0;
    for (seed, sizes) in (0..).zip(SIZES) {
        let symbols: Vec<i64> = sizes.into_iter().cycle().take(before.symbol_count()).collect();
        let mut tensors = random_inputs(&mut Rng::with_seed(seed), before, &symbols);
        if inputs == Inputs::Special {
            tensors.iter_mut().filter(|tensor| tensor.dtype().is_float()).for_each(make_special);
        }
        let run = |function| run_function(function, tensors.clone(), &Budget::with_memory(1 << 30));
        match (run(before), run(after)) {
            (Ok(wants), Ok(gots)) => {
                assert_eq!(gots.len(), wants.len());
                gots.iter().zip(&wants).for_each(|(got, want)| assert_same(got, want, exact));
                answers += 1;
            }
            (Err(_), Err(_)) => {}
            (want, got) => panic!("with sizes {sizes:?}, got {got:?}, not {want:?}"),
        }
    }
    assert!(answers > 0, "the function always fails");
    drop(context);
    optimized
}

fn make_special(tensor: &mut Tensor) {
    let floats = SPECIAL.into_iter().cycle().take(tensor.len()).collect();
    *tensor = cast(&Tensor::new(tensor.shape(), floats).unwrap(), tensor.dtype()).unwrap();
}

fn assert_same(got: &Tensor, want: &Tensor, exact: bool) {
    assert_close(got, want, if exact { 0.0 } else { TOLERANCE });
    if exact && want.dtype().is_float() {
        for (got, want) in got.to_floats().unwrap().into_iter().zip(want.to_floats().unwrap()) {
            assert!(want != 0.0 || got.to_bits() == want.to_bits(), "a zero changed its sign");
        }
    }
}

struct ShownOnFailure<'a>(&'a Function, &'a Function);

impl Drop for ShownOnFailure<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("before: {}\nafter: {}", self.0, self.1);
        }
    }
}
