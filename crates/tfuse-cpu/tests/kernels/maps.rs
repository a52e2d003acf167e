use crate::case::{Case, check};
use itertools::Itertools;
use tfuse_ir::{Binary, Compare, Op, Range, Reduction, Unary, Value};
use tfuse_tensor::{DType, Dim, Result};

/// One axis may be long enough for several chunks.
fn shape(case: &Case) -> Vec<Dim> {
    let rank = case.int(1..5);
    let long = case.int(0..rank);
    let longest = if rank == 1 { 5000 } else { case.pick(&[5, 40, 90]) };
    (0..rank).map(|axis| case.some_dim(1..if axis == long { longest } else { 5 })).collect()
}

fn any_dtype(case: &Case) -> DType {
    case.pick(&[DType::F32, DType::F32, DType::F64, DType::I32, DType::I64])
}

#[test]
fn each_elementwise_op() {
    use Unary::{
        Abs, Ceil, Erf, Erfc, Exp, Expm1, Floor, Log, Log1p, Neg, Not, Round, Rsqrt, Sigmoid, Sign, Sqrt, Tanh,
    };
    check(300, |case| {
        let (dtype, shape) = (any_dtype(case), shape(case));
        let x = case.input(dtype, &shape);
        let y = case.beside(x)?;
        let floats =
            [Neg, Abs, Sign, Floor, Ceil, Round, Sqrt, Rsqrt, Exp, Expm1, Log, Log1p, Sigmoid, Tanh, Erf, Erfc];
        let (unaries, extra): (&[Unary], _) = match dtype.is_float() {
            true => (&floats, [Binary::Div; 3]),
            false => (&[Neg, Abs, Sign, Not], [Binary::And, Binary::Or, Binary::Xor]),
        };
        let binaries = [&[Binary::Add, Binary::Sub, Binary::Mul, Binary::Min, Binary::Max][..], &extra].concat();
        let truth =
            case.compare(case.pick(&[Compare::Less, Compare::LessEqual, Compare::Equal, Compare::NotEqual]), x, y)?;
        let logic = case.pick(&[Binary::And, Binary::Or, Binary::Xor]);
        let truth = case.unary(Not, case.binary(logic, truth, case.beside(truth)?)?)?;
        let cast = case.cast(case.pick(&[x, truth]), case.pick(&[DType::F32, DType::I32, DType::Bool, dtype]))?;
        let pixels = case.cast(case.input(DType::U8, &shape), DType::F32)?;
        Ok(vec![
            case.unary(case.pick(unaries), x)?,
            case.binary(case.pick(&binaries), x, y)?,
            case.select(truth, x, y)?,
            truth,
            cast,
            pixels,
        ])
    });
}

#[test]
fn reductions_over_any_axes() {
    check(300, |case| {
        let (dtype, shape) = (any_dtype(case), shape(case));
        let axes = case.order(shape.len())[..case.int(1..shape.len() + 1)].to_vec();
        let x = case.add(case.operand(dtype, &shape)?, case.input(dtype, &shape))?;
        let reductions = [Reduction::Product, Reduction::Sum, Reduction::Min, Reduction::Max];
        // A long product of floats overflows in an order of its own.
        let reduced = case.reduce(case.pick(&reductions[usize::from(dtype.is_float())..]), x, &axes)?;
        let spread = case.reduce(Reduction::Max, case.sub(x, reduced)?, &axes)?;
        Ok(vec![case.add(reduced, case.beside(reduced)?)?, case.pick(&[x, spread])])
    });
}

#[test]
fn softmax_and_normalisation() {
    check(150, |case| {
        let (dtype, shape) = (case.float_dtype(), shape(case));
        let x = case.epilogue(case.input(dtype, &shape))?;
        if case.one_in(2) {
            return Ok(vec![case.epilogue(case.op(case.pick(&[Op::Softmax, Op::LogSoftmax]), &[x])?)?]);
        }
        let axes = case.order(shape.len())[..case.int(1..shape.len() + 1)].to_vec();
        let centred = case.sub(x, case.mean(x, &axes)?)?;
        let variance = case.mean(case.mul(centred, centred)?, &axes)?;
        let normal = case.mul(centred, case.unary(Unary::Rsqrt, case.add(variance, 0.1)?)?)?;
        Ok(vec![case.epilogue(normal)?, variance])
    });
}

fn rearranged(case: &Case, x: Value) -> Result<Value> {
    let shape = case.shape(x)?;
    let axis = case.int(0..shape.len());
    let size = &shape[axis];
    match case.int(0..8) {
        0 => case.transpose(x, case.order(shape.len())),
        1 => case.slice_axis(x, axis, Range { start: size - 1, step: -2, size: size.ceil_div(2) }),
        2 => case.slice_axis(x, axis, Range::new(size.floor_div(2), size.ceil_div(2))),
        3 => case.broadcast(x, shape.iter().map(|dim| if dim.is(1) { 3.into() } else { dim.clone() })),
        4 => case.reshape(x, [shape[..axis].iter().product::<Dim>(), shape[axis..].iter().product()]),
        5 => {
            let amounts = shape.iter().map(|_| [0; 2].map(|_| case.int(0..3).into())).collect();
            case.op(Op::Pad(amounts), &[x, case.operand(case.dtype(x), &[])?])
        }
        6 => case.concat(&[case.add(x, 1.0)?, case.operand(case.dtype(x), &shape)?, x], axis),
        _ => case.add(x, case.beside(x)?),
    }
}

#[test]
fn chains_of_layout_ops() {
    check(300, |case| {
        let mut values = vec![case.input(any_dtype(case), &shape(case))];
        for _ in 0..case.int(1..6) {
            values.push(rearranged(case, values[values.len() - 1])?);
        }
        Ok(vec![values[values.len() - 1], case.pick(&values)])
    });
}

#[test]
fn gathers_check_their_indices() {
    check(150, |case| {
        let index_shape = (0..case.int(0..3)).map(|_| case.some_dim(1..7)).collect_vec();
        let mut shape = shape(case);
        let axis = case.int(0..shape.len());
        // Random integers reach 9, and may be negative.
        shape[axis] = case.pick(&[9, 10, 10, 10]).into();
        let table = case.operand(case.float_dtype(), &shape)?;
        let indices = case.input(case.pick(&[DType::I32, DType::I64]), &index_shape);
        let indices = if case.one_in(6) { indices } else { case.unary(Unary::Abs, indices)? };
        Ok(vec![case.epilogue(case.gather(table, indices, axis)?)?])
    });
}
