//! Where rows are proved independent, a joined call must give what its parts give.

use crate::random::random_function;
use fastrand::Rng;
use tfuse_eval::run_function;
use tfuse_eval::testing::{assert_close, random_inputs};
use tfuse_ir::{Function, parse};
use tfuse_opt::{prove_rows_independent, run_passes};
use tfuse_tensor::{Budget, Tensor};

fn assert_rows_apart(function: &Function) {
    let run = |inputs| run_function(function, inputs, &Budget::with_memory(1 << 30)).unwrap();
    let row =
        |tensor: &Tensor, index| tensor.row(index).unwrap().reshaped(&[&[1], &tensor.shape()[1..]].concat()).unwrap();
    let inputs = random_inputs(&mut Rng::with_seed(0), function, &vec![3; function.symbol_count()]);
    let joined = run(inputs.clone());
    for index in 0..3 {
        let alone = run(inputs.iter().map(|input| row(input, index)).collect());
        alone.iter().zip(&joined).for_each(|(alone, joined)| assert_close(&row(joined, index), alone, 1e-5));
    }
}

fn is_proved(nodes: &str) -> bool {
    let function = parse(&format!("fn(%x: f32[n0, 2, 3]) {{ {nodes} return %y }}")).unwrap();
    prove_rows_independent(&function).map(|()| assert_rows_apart(&function)).is_ok()
}

#[test]
fn random_functions_that_are_proved_keep_their_rows_apart() {
    let functions = (0..3000).map(random_function);
    let proved = functions.filter(|function| prove_rows_independent(function).is_ok()).inspect(|function| {
        assert_rows_apart(function);
        assert_rows_apart(&run_passes(function.clone(), &["simplify"], None).unwrap().function);
    });
    assert!(proved.count() > 300);
}

#[test]
fn rows_are_followed_through_other_axes() {
    let time_major = r#"%t = Transpose([1, 0, 2]) %x %flat = Reshape(["2*n0", 3]) %t %e = Unary(Exp) %flat"#;
    assert!(is_proved(&format!(r#"{time_major} %u = Reshape([2, "n0", 3]) %e %y = Transpose([1, 0, 2]) %u"#)));
    assert!(!is_proved(&format!(r#"{time_major} %y = Reshape(["n0", 6]) %e"#)));
    assert!(is_proved(
        r#"%t = Transpose([1, 0, 2]) %x %zero = Const(f32, [], [0]) %start = Broadcast(["n0", 3]) %zero
           %y = Scan(trips: 2, carried: 1) %start, %t fn(%state: f32[n0, 3], %step: f32[n0, 3]) {
             %next = Binary(Add) %state, %step
             return %next
           } : f32[n0, 3]"#
    ));
}

#[test]
fn what_looks_across_rows_or_at_their_number_is_refused() {
    for nodes in [
        "%sum = Reduce(Sum, [0]) %x %y = Binary(Sub) %x, %sum",
        r#"%y = Slice([(start: "n0 - 1", step: -1, size: "n0"), (start: 0, step: 1, size: 2), (start: 0, step: 1, size: 3)]) %x"#,
        r#"%n = Dims(dtype: i32, shape: [], elements: ["n0"]) %f = Cast(f32) %n %y = Binary(Mul) %x, %f"#,
        r#"%y = Iota(f32, "n0")"#,
        r#"%flat = Reshape(["n0", 6]) %x %t = Transpose([1, 0]) %flat %pairs = MatMul %flat, %t %y = MatMul %pairs, %flat"#,
        r#"Check(margin: "n0 - 2", message: "too few", shown: []) %y = Unary(Neg) %x"#,
        r#"%c = Const(f32, [], [1]) %d = Host({"Touch": Writes}) %c : f32[] %y = Binary(Add) %x, %d"#,
        r#"%y = Host({"Touch": Reads}) %x : f32[n0, 2, 3]"#,
    ] {
        assert!(!is_proved(nodes), "{nodes}");
    }
}
