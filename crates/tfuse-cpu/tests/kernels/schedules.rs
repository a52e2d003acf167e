//! Layers that run depth first, and values that lie inside others.

use crate::case::{Case, check, check_planning};
use tfuse_ir::{Conv, Op, Pooling, Reduction, Unary, Value, Window};
use tfuse_runtime::Plan;
use tfuse_tensor::{DType, Dim, Result};

fn repeats(plan: &Plan) -> usize {
    plan.segments.iter().map(|segment| segment.repeats.len()).sum()
}

fn windows(case: &Case, x: Value, size: usize, stride: usize) -> Result<Vec<Window>> {
    let (shape, is_padded) = (case.shape(x)?, !case.one_in(4));
    let window = |input: &Dim| {
        let output = if is_padded { input.clone() } else { (input - size + 1).at_least(1) }.ceil_div(stride);
        let window = Window { size, stride, dilation: 1, before: Dim::ZERO, output };
        Window { before: (window.reach() - input).at_least(0).floor_div(2), ..window }
    };
    Ok(shape[1..shape.len() - 1].iter().map(window).collect())
}

fn convolve(case: &Case, x: Value, [size, stride, groups, outputs]: [usize; 4]) -> Result<Value> {
    let (windows, shape) = (windows(case, x, size, stride)?, case.shape(x)?);
    let mut filter = vec![size; windows.len()];
    filter.extend([case.size(&shape[shape.len() - 1])? / groups, outputs]);
    let filter = case.mul(case.weights(DType::F32, &filter)?, 0.2)?;
    case.op(Op::Conv(Conv { windows, groups }), &[x, filter])
}

#[test]
fn convolutions_run_in_bands_of_rows() {
    check_planning(
        14,
        |plan| repeats(plan) > 0,
        |case| {
            let (channels, batch) = (case.int(48..70), case.some_dim(1..3));
            let sides =
                if case.one_in(5) { vec![case.int(1000..1500)] } else { vec![case.int(30..50), case.int(30..40)] };
            let shape: Vec<Dim> = [batch].into_iter().chain(sides.into_iter().chain([2]).map(Dim::from)).collect();
            let mut x = convolve(case, case.input(DType::F32, &shape), [case.pick(&[1, 3]), 1, 1, channels])?;
            for _ in 0..case.int(1..4) {
                let (size, stride) = (case.pick(&[2, 3, 3]), case.pick(&[1, 1, 2]));
                x = match case.int(0..4) {
                    0 => case.op(
                        Op::Pool(case.pick(&[Pooling::Max, Pooling::Average]), windows(case, x, size, stride)?),
                        &[x],
                    )?,
                    1 => case.op(Op::Softmax, &[x])?,
                    _ => case.max(convolve(case, x, [size, stride, channels, channels])?, 0.0)?,
                };
            }
            Ok(vec![case.epilogue(convolve(case, x, [case.pick(&[1, 1, 2]), 1, 1, 3])?)?])
        },
    );
}

#[test]
fn attention_runs_a_few_heads_at_a_time() {
    check_planning(
        6,
        |plan| repeats(plan) > 0,
        |case| {
            let (batch, length, heads) = (case.some_dim(1..3), case.some_dim(100..130), case.int(2..6));
            let shape = [batch.clone(), heads.into(), length.clone(), 4.into()];
            let [queries, keys, values] = [(); 3].map(|()| case.input(DType::F32, &shape));
            let mask = case.input(DType::F32, &[batch, Dim::ONE, Dim::ONE, length]);
            let scores = case.add(case.matmul(queries, case.move_axis(keys, 2, 3)?)?, mask)?;
            Ok(vec![case.matmul(case.op(Op::Softmax, &[scores])?, values)?])
        },
    );
}

#[test]
fn narrow_networks_run_down_their_columns() {
    check_planning(
        25,
        |plan| repeats(plan) > 1,
        |case| {
            let (dtype, rows) = (case.float_dtype(), case.open_dim(case.pick(&[20, 50, 500])));
            let mut layers = vec![case.input(dtype, &[rows, case.int(1..3).into()])];
            for _ in 0..case.int(4..7) {
                let x = layers[layers.len() - 1];
                let weights =
                    case.weights(dtype, &[case.size(&case.shape(x)?[1])?, case.pick(&[1, 2, 3, 9, 10, 17])])?;
                let y = case.unary(Unary::Tanh, case.epilogue(case.matmul(case.mul(x, 0.2)?, weights)?)?)?;
                layers.push(match case.int(0..8) {
                    0 => case.op(Op::Softmax, &[y])?,
                    1 => case.mul(y, case.reduce(Reduction::Sum, x, &[1])?)?,
                    2 => case.mul(y, case.slice_axis(x, 1, tfuse_ir::Range::new(0, 1))?)?,
                    _ => y,
                });
            }
            Ok(vec![layers[layers.len() - 1], case.pick(&layers)])
        },
    );
}

#[test]
fn parts_of_concatenations_have_other_readers() {
    check(60, |case| {
        let shape = [case.some_dim(1..200), case.int(1..4).into(), case.int(1..12).into()];
        let mut values = vec![case.unary(Unary::Tanh, case.input(DType::F32, &shape))?];
        for _ in 0..case.int(2..6) {
            let (x, other) = (case.pick(&values), case.pick(&values));
            let weights = case.weights(DType::F32, &[case.size(&case.shape(x)?[2])?, case.int(1..12)])?;
            let y =
                case.unary(case.pick(&[Unary::Tanh, Unary::Tanh, Unary::Tanh, Unary::Sin]), case.matmul(x, weights)?)?;
            values.extend([y, case.concat(&[other, y, x][..case.int(2..4)], 2)?]);
        }
        let flat = case.reshape(case.pick(&values[..1]), [shape[0].clone(), &shape[1] * &shape[2]])?;
        Ok(vec![values[values.len() - 1], case.pick(&values), case.mul(flat, 2.0)?])
    });
}
