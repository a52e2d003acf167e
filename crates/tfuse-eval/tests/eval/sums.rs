use crate::{at, counting, narrowed, random_shape, run, tabulate, typed, vector, window};
use fastrand::Rng;
use itertools::{Itertools, izip};
use tfuse_eval::cast;
use tfuse_eval::layout::{broadcast_shape, unravel};
use tfuse_eval::testing::{assert_close, random_tensor};
use tfuse_ir::{Binary, Conv, Op, Pooling, Reduction, Window};
use tfuse_tensor::{DType, Tensor};

const NAN: f32 = f32::NAN;
const INF: f32 = f32::INFINITY;

fn sum_over(shape: &[usize], term: impl Fn(&[usize]) -> i64) -> i64 {
    (0..shape.iter().product()).map(|position| term(&unravel(position, shape))).sum()
}

/// The sums of small integers are exact in every dtype, up to the last rounding or wrapping.
#[track_caller]
fn check_in_any_dtype(rng: &mut Rng, op: &Op, inputs: &[&Tensor], want: &Tensor) {
    let numbers = DType::ALL.iter().copied().filter(|dtype| dtype.is_number()).collect_vec();
    let dtype = rng.choice(numbers).unwrap();
    let inputs = inputs.iter().map(|x| cast(x, dtype).unwrap()).collect_vec();
    let are_codes = dtype == DType::I8 && matches!(op, Op::MatMul | Op::Conv(_));
    let dtype = if are_codes { DType::F32 } else { dtype };
    assert_close(&run(op.clone(), &inputs.iter().collect_vec()), &cast(want, dtype).unwrap(), 0.0);
}

#[test]
fn sums_over_any_axes() {
    let rng = &mut Rng::with_seed(3);
    for _ in 0..400 {
        let whole = random_shape(rng);
        let x = random_tensor(rng, DType::I64, &whole);
        let axes = (0..x.rank()).filter(|_| rng.bool()).collect_vec();
        let sides = izip!(0.., &whole).map(|(axis, &size)| if axes.contains(&axis) { (1, size) } else { (size, 1) });
        let (kept, summed): (Vec<_>, Vec<_>) = sides.unzip();
        let want = tabulate(&kept, |i| sum_over(&summed, |j| at(&x, &izip!(i, j).map(|(i, j)| i + j).collect_vec())));
        check_in_any_dtype(rng, &Op::Reduce(Reduction::Sum, axes), &[&x], &want);
    }
}

#[test]
fn reductions_at_the_edges() {
    for (reduction, x, want) in [
        (Reduction::Max, vector(&[NAN, 1.0]), vector(&[NAN])),
        (Reduction::Min, vector(&[1.0, NAN, 0.0]), vector(&[NAN])),
        (Reduction::Max, vector::<f32>(&[]), vector(&[-INF])),
        (Reduction::Min, vector::<i8>(&[]), vector(&[i8::MAX])),
        (Reduction::Min, vector::<bool>(&[]), vector(&[true])),
        (Reduction::Max, vector(&[false, true]), vector(&[true])),
        (Reduction::Product, vector(&[16u8, 17]), vector(&[16u8])),
        (Reduction::Sum, vector(&[1e8f32, 1.0, -1e8]), vector(&[1f32])),
        (Reduction::Sum, typed(DType::F16, &[1; 4096]), typed(DType::F16, &[4096])),
    ] {
        assert_close(&run(Op::Reduce(reduction, vec![0]), &[&x]), &want, 0.0);
    }
}

#[test]
fn softmaxes() {
    let rows = |elements: [f32; 8]| Tensor::new(&[4, 2], elements.to_vec()).unwrap();
    let x = rows([INF, 1.0, -INF, -INF, -INF, 0.0, 1000.0, 1000.0]);
    assert_close(&run(Op::Softmax, &[&x]), &rows([NAN, NAN, NAN, NAN, 0.0, 1.0, 0.5, 0.5]), 1e-7);
    let half = 0.5f32.ln();
    assert_close(&run(Op::LogSoftmax, &[&x]), &rows([NAN, NAN, NAN, NAN, -INF, 0.0, half, half]), 1e-7);
}

#[test]
fn matrix_products_broadcast() {
    let rng = &mut Rng::with_seed(4);
    for _ in 0..150 {
        let (batch, m, k, n) = (random_shape(rng), rng.usize(..11), rng.usize(..4), rng.usize(..4));
        let (left, right) = (narrowed(rng, &batch), narrowed(rng, &batch));
        let a = random_tensor(rng, DType::I64, &[&left[..], &[m, k]].concat());
        let b = random_tensor(rng, DType::I64, &[&right[..], &[k, n]].concat());
        let want = tabulate(&[&broadcast_shape(&[&left, &right]).unwrap()[..], &[m, n]].concat(), |index| {
            let (batch, &[i, j]) = index.split_last_chunk().unwrap();
            (0..k).map(|k| at(&a, &[batch, &[i, k]].concat()) * at(&b, &[batch, &[k, j]].concat())).sum()
        });
        check_in_any_dtype(rng, &Op::MatMul, &[&a, &b], &want);
    }
}

/// The element under one place of an output's window, or 0 in the padding.
fn under(x: &Tensor, windows: &[Window], output: &[usize], place: &[usize], channel: usize) -> i64 {
    let position = |(window, &output, &place, &size): (&Window, &usize, &usize, &usize)| {
        let position = (output * window.stride + place * window.dilation) as i64 - window.before.as_constant()?;
        usize::try_from(position).ok().filter(|&position| position < size)
    };
    let pixel: Option<Vec<_>> = izip!(windows, &output[1..], place, &x.shape()[1..]).map(position).collect();
    pixel.map_or(0, |pixel| at(x, &[&output[..1], &pixel, &[channel]].concat()))
}

#[test]
fn convolutions_and_their_gradients() {
    let rng = &mut Rng::with_seed(5);
    for _ in 0..200 {
        let [batch, groups, depth, width] = [(); 4].map(|()| rng.usize(1..3));
        let input = (0..rng.usize(..4)).map(|_| rng.usize(..6)).collect_vec();
        let random_window = |_| Window {
            dilation: rng.usize(1..3),
            ..window(rng.usize(1..4), rng.usize(1..4), rng.i64(-1..3), rng.usize(1..4))
        };
        let windows = input.iter().map(random_window).collect_vec();
        let (places, output): (Vec<_>, Vec<_>) = windows.iter().map(|w| (w.size, w.output.as_size().unwrap())).unzip();
        let x = random_tensor(rng, DType::I64, &[&[batch], &input[..], &[groups * depth]].concat());
        let filter = random_tensor(rng, DType::I64, &[&places[..], &[depth, groups * width]].concat());
        let want = tabulate(&[&[batch], &output[..], &[groups * width]].concat(), |index| {
            let out = index[index.len() - 1];
            sum_over(&filter.shape()[..=input.len()], |tap| {
                let channel = out / width * depth + tap[input.len()];
                under(&x, &windows, index, tap, channel) * at(&filter, &[tap, &[out]].concat())
            })
        });
        check_in_any_dtype(rng, &Op::Conv(Conv { windows: windows.clone(), groups }), &[&x, &filter], &want);

        // The gradient is the adjoint: conv(x) . y = x . transposed(y).
        let y = random_tensor(rng, DType::I64, want.shape());
        let windows = izip!(windows, input).map(|(window, size)| Window { output: size.into(), ..window }).collect();
        let gradient = run(Op::ConvTranspose(Conv { windows, groups }), &[&y, &filter]);
        let dot = |a, b| run(Op::Binary(Binary::Mul), &[a, b]).to_integers().unwrap().iter().sum::<i64>();
        assert_eq!((gradient.shape(), dot(&x, &gradient)), (x.shape(), dot(&want, &y)));
    }
}

#[test]
fn padding_takes_no_part_in_pooling() {
    let x = cast(&counting(&[1, 2, 3, 1]), DType::F32).unwrap();
    let x = run(Op::Binary(Binary::Sub), &[&x, &Tensor::scalar(9f32)]);
    let pool =
        |pooling| run(Op::Pool(pooling, vec![window(2, 1, 0, 2), window(2, 2, 1, 2)]), &[&x]).to_floats().unwrap();
    assert_eq!(pool(Pooling::Max), [-6.0, -4.0, -6.0, -4.0]);
    assert_eq!(pool(Pooling::Average), [-7.5, -6.0, -6.0, -4.5]);
}

#[test]
fn max_pooling_skips_nan_and_stays_finite() {
    let x = Tensor::new(&[1, 4, 2], vec![NAN, 1.0, 1.0, NAN, -INF, NAN, -INF, NAN]).unwrap();
    let want = Tensor::new(&[1, 2, 2], vec![1.0, 1.0, f32::MIN, f32::MIN]).unwrap();
    assert_eq!(run(Op::Pool(Pooling::Max, vec![window(2, 2, 0, 2)]), &[&x]), want);
}
