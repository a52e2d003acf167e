//! Which kernels common layers become.

use crate::case::compile;
use tfuse_codegen::Isa;
use tfuse_runtime::Caches;

/// The first word of each launched kernel's name.
fn assert_launches(text: &str, expected: &[&str]) {
    let plan = compile(&tfuse_ir::parse(text).unwrap(), Caches::LEAST).1.plan;
    let launches = plan.segments.iter().flat_map(|segment| &segment.launches);
    let kinds: Vec<_> = launches.filter_map(|launch| plan.kernels[launch.kernel.0].name.split(' ').next()).collect();
    assert_eq!(kinds, if Isa::best(tfuse_runtime::has_feature).is_some() { expected } else { &[] });
}

#[test]
fn norm_residual_and_activation_join_the_convolution() {
    let text = r#"fn(%x: f32[n0, 4, 4, 2], %w: f32[1, 1, 2, 2], %scale: f32[2], %bias: f32[2]) {
        %zero = Const(f32, [], [0])
        %conv = Conv(windows: [
            (size: 1, stride: 1, dilation: 1, before: 0, output: 4),
            (size: 1, stride: 1, dilation: 1, before: 0, output: 4)], groups: 1) %x, %w
        %scaled = Binary(Mul) %conv, %scale
        %shifted = Binary(Add) %scaled, %bias
        %sum = Binary(Add) %shifted, %x
        %relu = Binary(Max) %sum, %zero
        return %relu
    }"#;
    assert_launches(text, &["gemm"]);
}

#[test]
fn softmax_is_one_kernel_with_what_comes_before() {
    let text = "fn(%x: f32[n0, n1], %mask: f32[n1]) {
        %masked = Binary(Add) %x, %mask
        %y = Softmax %masked
        return %y
    }";
    assert_launches(text, &["reduce"]);
}

#[test]
fn gathers_write_straight_into_a_concatenation() {
    let text = "fn(%table: f32[9, 4], %a: i64[n0], %b: i64[n0]) {
        %left = Gather(0) %table, %a
        %right = Gather(0) %table, %b
        %both = Concat(1) %left, %right
        return %both
    }";
    assert_launches(text, &["gather", "gather"]);
}

#[test]
fn a_part_that_is_read_again_is_not_copied_into_its_concatenation() {
    let text = "fn(%x: f32[1, n0, 4], %w: f32[4, 4]) {
        %first = MatMul %x, %w
        %second = MatMul %first, %w
        %both = Concat(2) %first, %second
        return %both
    }";
    assert_launches(text, &["gemm", "gemm"]);
}
