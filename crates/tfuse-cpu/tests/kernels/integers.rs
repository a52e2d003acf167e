use crate::case::{Case, check, check_planning, compile, isa};
use itertools::Itertools;
use tfuse_ir::{Codes, Conv, Op, Range, Unary, Value, Window};
use tfuse_runtime::Plan;
use tfuse_tensor::{DType, Dim, Result, Tensor};

fn runs_on_integers(plan: &Plan) -> bool {
    isa().and_then(|isa| isa.byte_dot()).is_none() || plan.kernels.iter().any(|kernel| kernel.name.starts_with("int8"))
}

/// As a FakeQuant rounds, with a step that leaves no tie in doubt. Inputs reach past both ends.
fn rounded(case: &Case, x: Value) -> Result<Value> {
    let (step, zero) = (1.0 / 256.0, case.pick(&[0.0, 0.0, 1.0, 128.0, 200.0, 255.0]));
    let x = if case.one_in(3) { case.max(x, 0.0)? } else { x };
    let clamped = case.max(case.min(x, (255.0 - zero) * step)?, -zero * step)?;
    case.mul(case.unary(Unary::Floor, case.add(case.div(clamped, step)?, 0.5)?)?, step)
}

/// Codes from a range, with a scale for each column.
fn weights(case: &Case, shape: &[usize], codes: std::ops::Range<i64>) -> Result<Value> {
    let code = |_| codes.start + case.int(0..(codes.end - codes.start) as usize) as i64;
    let codes = Tensor::from_integers(DType::I8, shape, (0..shape.iter().product()).map(code))?;
    let scales = case.mul(case.weights(DType::F32, &shape[shape.len() - 1..])?, 0.01)?;
    case.mul(case.cast(case.literal(codes)?, DType::F32)?, scales)
}

fn windows(case: &Case, sizes: &[Dim]) -> Vec<Window> {
    let window = |input: &Dim| {
        let (size, stride, dilation) = (case.int(1..5), case.int(1..3), case.pick(&[1, 1, 2]));
        let output = (input + case.int(0..3)).ceil_div(stride);
        Window { size, stride, dilation, before: case.int(0..size).into(), output }
    };
    sizes.iter().map(window).collect()
}

#[test]
fn matrix_products_of_codes() {
    check_planning(120, runs_on_integers, |case| {
        let rows = (0..case.int(1..3)).map(|_| case.some_dim(1..14)).collect_vec();
        let (depth, columns) = (case.int(8..50), case.int(1..70));
        let x = case.input(DType::F32, &[&rows[..], &[depth.into()]].concat());
        let flipped = case.input(DType::F32, &[depth.into(), rows[0].clone()]);
        let x = rounded(case, if case.one_in(4) { case.transpose(flipped, [1, 0])? } else { x })?;
        let y = case.epilogue(case.matmul(x, weights(case, &[depth, columns], -64..65)?)?)?;
        Ok(vec![y, case.add(x, 1.0)?])
    });
}

#[test]
fn products_of_floats_with_int8_weights() {
    check(60, |case| {
        let (rows, depth, columns) = (case.some_dim(1..20), case.int(2..120), case.int(1..70));
        let x = case.max(case.input(DType::F32, &[rows, depth.into()]), 0.0)?;
        Ok(vec![
            case.epilogue(case.mul(case.op(Op::MatMul, &[x, case.weights(DType::I8, &[depth, columns])?])?, 0.01)?)?,
        ])
    });
}

#[test]
fn the_largest_products_do_not_saturate() {
    check(24, |case| {
        let x = case.input(DType::F32, &[case.some_dim(1..9), 64.into()]);
        let codes = case.pick(&[64..65, -64..-63, 64..66, 127..128, -128..-127, -128..128]);
        let highest = rounded(case, case.add(case.unary(Unary::Abs, x)?, 1.0)?)?;
        Ok(vec![case.matmul(highest, weights(case, &[64, 20], codes)?)?])
    });
}

#[test]
fn convolutions_of_codes() {
    check_planning(120, runs_on_integers, |case| {
        let sizes = (0..case.pick(&[1, 2, 2])).map(|_| case.some_dim(1..12)).collect_vec();
        let (groups, inputs, outputs) = match case.int(0..3) {
            0 => (case.int(2..40), 1, 1),
            1 => (2, 8, case.int(1..20)),
            _ => (1, case.int(8..20), case.int(1..40)),
        };
        let x = case.input(DType::F32, &[&[case.some_dim(1..3)], &sizes[..], &[(groups * inputs).into()]].concat());
        let windows = windows(case, &sizes);
        let shape = windows.iter().map(|window| window.size).chain([inputs, groups * outputs]).collect_vec();
        let filter = weights(case, &shape, if inputs == 1 { -128..128 } else { -64..65 })?;
        Ok(vec![case.epilogue(case.op(Op::Conv(Conv { windows, groups }), &[rounded(case, x)?, filter])?)?])
    });
}

#[test]
fn bytes_are_encoded_moved_and_gathered() {
    check(100, |case| {
        let shape = [case.some_dim(2..20), case.some_dim(9..40)];
        let (lowest, signed) = (case.int(0..100) as u8, case.one_in(2));
        let codes = Codes { lowest, highest: case.int(100..256) as u8, signed };
        let x = case.op(Op::Encode(codes), &[case.mul(case.input(DType::F32, &shape), 512.0)?])?;
        let moved = match case.int(0..5) {
            0 => case.transpose(x, [1, 0]),
            1 => case.concat(&[x, x], case.int(0..2)),
            2 => case.op(Op::Pad(vec![[1.into(), 2.into()]; 2]), &[x, case.scalar(codes.dtype(), 77)?]),
            3 => case.slice_axis(x, 1, Range { start: 0.into(), step: 2, size: shape[1].ceil_div(2) }),
            _ => case.gather(x, case.literal(Tensor::vector(vec![1, 0, 1]))?, case.int(0..2)),
        }?;
        Ok(vec![moved, case.cast(moved, DType::F32)?])
    });
}

#[test]
fn a_layer_encodes_for_the_next_and_a_shortcut_reads_the_codes() {
    let case = Case::seeded(1);
    let x = rounded(&case, case.input(DType::F32, &[case.fresh_dim(), 32.into()])).unwrap();
    let layer = |x| case.matmul(x, weights(&case, &[32, 32], -64..65)?);
    let hidden = rounded(&case, layer(x).unwrap()).unwrap();
    let y = case.add(layer(hidden).unwrap(), hidden).unwrap();
    let (function, _) = compile(&case.finished(vec![y]), tfuse_runtime::Caches::LEAST);
    let clusters = function.body.nodes.iter().map(|&id| &function[id]).filter(|node| node.op == Op::Cluster);
    let sizes = clusters.flat_map(|node| &node.outputs).map(|&output| function.ty(output).dtype.size());
    if isa().and_then(|isa| isa.byte_dot()).is_some() {
        assert_eq!(sizes.collect_vec(), [1, 1, 4]);
    }
}
