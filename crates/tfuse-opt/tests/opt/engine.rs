//! What the rewrite engine promises, whatever the rules.

use itertools::Itertools;
use tfuse_ir::{Builder, Conv, Function, Op, Type, Unary, Window, parse};
use tfuse_opt::{optimize, run_passes};
use tfuse_tensor::{DType, Tensor};

fn ops(function: &Function) -> Vec<&Op> {
    function.body.nodes.iter().map(|&id| &function[id].op).collect()
}

#[test]
fn a_transpose_sinks_through_a_long_chain() {
    const LINKS: usize = 5000;
    let b = Builder::new(tfuse_eval::fold);
    let start = b.transpose(b.param(Type::new(DType::F32, [2, 3])), [1, 0]).unwrap();
    let end = (0..LINKS).fold(start, |x, _| b.unary(Unary::Sin, x).unwrap());
    let result = b.transpose(end, [1, 0]).unwrap();
    let function = optimize(b.finish(vec![result]), None).unwrap();
    assert_eq!(ops(&function), vec![&Op::Unary(Unary::Sin); LINKS]);
}

#[test]
fn a_large_transposed_filter_folds_and_the_old_one_is_dropped() {
    let b = Builder::new(tfuse_eval::fold);
    let x = b.param(Type::new(DType::F32, [1, 4, 256]));
    let filter = b.literal(Tensor::full(&[3, 128, 256], 0.5f32).unwrap()).unwrap();
    let window = Window { size: 3, stride: 2, dilation: 1, before: 0.into(), output: 8.into() };
    let y = b.op(Op::ConvTranspose(Conv { windows: vec![window], groups: 1 }), &[x, filter]).unwrap();
    let function = optimize(b.finish(vec![y]), None).unwrap();
    assert!(matches!(ops(&function)[..], [Op::Const(_), Op::Conv(_), Op::Reshape(_)]), "{function:#}");
    assert_eq!(function.node_count(), 3);
}

#[test]
fn new_nodes_take_the_origin_of_the_node_that_they_replace() {
    let text = r#"fn(%x: f32[n0]) { %y = Softmax %x from [("probabilities", "Softmax")] return %y }"#;
    let function = optimize(parse(text).unwrap(), None).unwrap();
    let origins = function.body.nodes.iter().map(|&id| function[id].origin.node()).dedup().collect_vec();
    assert_eq!(origins, [Some("probabilities")]);
}

#[test]
fn an_unknown_pass_is_an_error() {
    let error = run_passes(Function::default(), &["polish"], None).err().unwrap();
    assert_eq!(
        error.to_string(),
        "there is no pass named 'polish'; the passes are simplify, integers, widen, scan, decompose, cluster, group"
    );
}
