use crate::{counting, dims, run, try_run, vector, window};
use tfuse_eval::{fold, run_op};
use tfuse_ir::{Binary, Compare, Conv, Op, Pooling, Range, Reduction, Type};
use tfuse_tensor::{Budget, DType, ErrorKind, Tensor};

const HUGE: usize = 1 << 40;

fn zeros(shape: &[usize]) -> Tensor {
    Tensor::zeros(DType::F32, shape).unwrap()
}

fn conv(size: usize, output: usize) -> Conv {
    Conv { windows: vec![window(size, 1, 0, output)], groups: 1 }
}

#[test]
fn empty_tensors_cost_nothing_however_wide() {
    let (empty, scalar) = (&zeros(&[HUGE, 2, 0]), &zeros(&[]));
    for (op, inputs) in [
        (Op::Binary(Binary::Add), vec![empty, &zeros(&[2, 1])]),
        (Op::Compare(Compare::Less), vec![empty, scalar]),
        (Op::Select, vec![&Tensor::new(&[2, 1], vec![true, false]).unwrap(), empty, scalar]),
        (Op::Transpose(vec![1, 0, 2]), vec![empty]),
        (Op::Slice(vec![Range::new(1, HUGE - 1), Range::new(1, 1), Range::new(9, 0)]), vec![empty]),
        (Op::Pad([[1, 1], [1, 1], [0, 0]].map(|pair| pair.map(Into::into)).to_vec()), vec![empty, scalar]),
        (Op::Concat(1), vec![empty, empty]),
        (Op::Gather(1), vec![empty, &vector(&[1, 0])]),
        (Op::Reduce(Reduction::Sum, vec![1]), vec![empty]),
        (Op::Softmax, vec![empty]),
        (Op::MatMul, vec![empty, &zeros(&[0, 0])]),
        (Op::Conv(conv(1, 2)), vec![empty, &zeros(&[1, 0, 0])]),
        (Op::ConvTranspose(conv(1, 2)), vec![empty, &zeros(&[1, 0, 0])]),
        (Op::Pool(Pooling::Max, conv(1, 2).windows), vec![empty]),
    ] {
        assert!(run(op, &inputs).is_empty());
    }
    assert_eq!(run(Op::MatMul, &[&zeros(&[2, 0]), &zeros(&[0, 3])]), zeros(&[2, 3]));
}

#[test]
fn huge_results_are_refused() {
    let one = &zeros(&[1, 1, 1]);
    for (op, inputs) in [
        (Op::Iota(DType::I32, HUGE.into()), vec![]),
        (Op::Broadcast(dims(&[HUGE, 1, 1])), vec![one]),
        (Op::Binary(Binary::Add), vec![&zeros(&[1 << 14, 1]), &zeros(&[1 << 14])]),
        (Op::Pad(vec![[HUGE.into(), 0.into()]]), vec![&zeros(&[1]), &zeros(&[])]),
        (Op::Reduce(Reduction::Sum, vec![1]), vec![&zeros(&[HUGE, 0])]),
        (Op::MatMul, vec![&zeros(&[HUGE, 0]), &zeros(&[0, 1])]),
        (Op::Conv(conv(1, HUGE)), vec![one, one]),
        (Op::Pool(Pooling::Max, conv(1, HUGE).windows), vec![one]),
    ] {
        assert_eq!(try_run(op, &inputs).unwrap_err().kind(), ErrorKind::Limit);
    }
}

#[test]
fn operands_that_do_not_fit_are_errors() {
    let x = &zeros(&[2, 3]);
    for (op, inputs) in [
        (Op::Binary(Binary::Add), vec![x]),
        (Op::Binary(Binary::Add), vec![x, &zeros(&[2])]),
        (Op::Binary(Binary::Add), vec![x, &counting(&[2, 3])]),
        (Op::Transpose(vec![0, 0]), vec![x]),
        (Op::Slice(vec![Range::new(1, 2), Range::new(0, 3)]), vec![x]),
        (Op::Slice(vec![Range { step: i64::MIN, ..Range::new(1, 2) }, Range::new(0, 3)]), vec![x]),
        (Op::Broadcast(dims(&[HUGE, HUGE, 2, 3])), vec![x]),
        (Op::Pad(vec![[i64::MAX.into(), i64::MAX.into()]; 2]), vec![x, &zeros(&[])]),
        (Op::Concat(0), vec![x, &zeros(&[2, 2])]),
        (Op::MatMul, vec![x, x]),
        (Op::Conv(conv(1, 1)), vec![&zeros(&[1, 1, 2]), &zeros(&[1, 3, 1])]),
    ] {
        assert_eq!(try_run(op, &inputs).unwrap_err().kind(), ErrorKind::Invalid);
    }
}

#[test]
fn long_sums_can_be_cancelled() {
    let (budget, x) = (Budget::new(None, usize::MAX, Some(&|| true)), zeros(&[1, 256, 256]));
    for (op, arity) in [(Op::MatMul, 2), (Op::Conv(conv(1, 256)), 2), (Op::Pool(Pooling::Max, conv(99, 99).windows), 1)]
    {
        assert_eq!(
            run_op(&op, vec![x.clone(); arity], &[], &budget).unwrap_err().to_string(),
            "the call was cancelled"
        );
    }
}

#[test]
fn folding_declines_growth_long_work_and_errors() {
    let folds = |op: Op, inputs: Vec<Tensor>| {
        let types: Vec<_> = inputs.iter().map(Type::of).collect();
        fold(&op, inputs, op.infer(&types.iter().collect::<Vec<_>>()).unwrap().as_ref()).is_some()
    };
    assert!(folds(Op::Broadcast(dims(&[4096])), vec![zeros(&[])]));
    assert!(!folds(Op::Broadcast(dims(&[4097])), vec![zeros(&[])]));
    assert!(folds(Op::Transpose(vec![1, 0]), vec![zeros(&[100, 100])]));
    assert!(folds(Op::Cast(DType::F64), vec![zeros(&[100, 100])]));
    assert!(folds(Op::MatMul, vec![zeros(&[70, 70]); 2]));
    assert!(!folds(Op::MatMul, vec![zeros(&[500, 500]); 2]));
    assert!(!folds(Op::Binary(Binary::Div), vec![vector(&[0]); 2]));
}
