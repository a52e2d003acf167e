use crate::case::{Case, check};
use itertools::{Itertools, chain};
use tfuse_ir::{Conv, Op, Pooling, Value, Window};
use tfuse_tensor::{DType, Dim, Result};

/// An image, and windows that have any padding, or cut it.
fn image(case: &Case, dtype: DType, channels: Dim, most_axes: usize) -> Result<(Value, Vec<Window>)> {
    let count = case.int(1..most_axes + 1);
    let sizes = (0..count).map(|axis| case.some_dim(1..if axis + 1 == count { 30 } else { 6 })).collect_vec();
    let window = |size: &Dim| {
        let taps = case.pick(&[1, 2, 3, 3, 3, 5, 9][..if count > 2 { 3 } else { 7 }]);
        let (stride, dilation) = (case.pick(&[1, 1, 2, 3]), case.pick(&[1, 1, 1, 2]));
        let window = Window { size: taps, stride, dilation, before: Dim::ZERO, output: size.ceil_div(stride) };
        let before = match case.int(0..4) {
            0 => Dim::from(case.int(0..4)) - 1,
            _ => (window.reach() - size).at_least(0).floor_div(2),
        };
        Window { before, ..window }
    };
    let windows = sizes.iter().map(window).collect();
    let shape = chain!([case.some_dim(1..3)], sizes, [channels]).collect_vec();
    Ok((case.add(case.input(dtype, &shape), case.operand(dtype, &shape)?)?, windows))
}

fn convolution(case: &Case, [groups, inputs, outputs]: [usize; 3], most_axes: usize) -> Result<Vec<Value>> {
    let dtype = case.float_dtype();
    let (x, windows) = image(case, dtype, (groups * inputs).into(), most_axes)?;
    let filter = chain!(windows.iter().map(|window| window.size), [inputs, groups * outputs]).map(Dim::from);
    let filter = case.operand(dtype, &filter.collect_vec())?;
    Ok(vec![case.epilogue(case.op(Op::Conv(Conv { windows, groups }), &[x, filter])?)?])
}

#[test]
fn convolutions() {
    check(150, |case| convolution(case, [case.pick(&[1, 1, 2, 3]), case.int(1..6), case.int(1..27)], 3));
}

#[test]
fn three_by_three_convolutions_with_many_channels() {
    check(16, |case| {
        let (inputs, outputs) = (case.int(12..30), case.int(12..30));
        let sizes = [1..3, 2..30, 2..40].map(|range| case.some_dim(range));
        let window = |size: &Dim| {
            let before = case.int(0..3);
            Window { size: 3, stride: 1, dilation: 1, before: before.into(), output: (size + before - 1).at_least(0) }
        };
        let conv = Conv { windows: sizes[1..].iter().map(window).collect(), groups: 1 };
        let x = case.input(DType::F32, &[&sizes[..], &[inputs.into()]].concat());
        let filter = case.weights(DType::F32, &[3, 3, inputs, outputs])?;
        Ok(vec![case.epilogue(case.op(Op::Conv(conv), &[x, filter])?)?])
    });
}

#[test]
fn deep_convolutions_with_one_output_for_each_group() {
    check(20, |case| convolution(case, [case.int(1..3), case.int(33..110), 1], 2));
}

#[test]
fn depthwise_convolutions() {
    check(150, |case| convolution(case, [case.int(2..40), 1, 1], 2));
}

#[test]
fn windows_over_many_channels_go_slice_by_slice() {
    check(24, |case| {
        let channels = case.pick(&[192, 256, 288]);
        let shape = [case.some_dim(1..3), case.some_dim(1..5), case.int(9..24).into(), channels.into()];
        let x = case.input(DType::F32, &shape);
        let window = |size: &Dim| {
            let stride = case.int(1..3);
            Window { size: 3, stride, dilation: 1, before: Dim::ONE, output: size.ceil_div(stride) }
        };
        let windows = shape[1..3].iter().map(window).collect();
        let y = match case.one_in(3) {
            true => case.op(Op::Pool(Pooling::Average, windows), &[x]),
            false => {
                let filter = case.weights(DType::F32, &[3, 3, 1, channels])?;
                case.op(Op::Conv(Conv { windows, groups: channels }), &[x, filter])
            }
        };
        Ok(vec![case.epilogue(y?)?])
    });
}

#[test]
fn pooling() {
    check(150, |case| {
        let (x, windows) = image(case, DType::F32, case.some_dim(1..40), 2)?;
        Ok(vec![case.epilogue(case.op(Op::Pool(case.pick(&[Pooling::Max, Pooling::Average]), windows), &[x])?)?])
    });
}
