use crate::{at, budget, counting, dims, narrowed, random_shape, run, tabulate, try_run, vector};
use fastrand::Rng;
use itertools::{Itertools, izip};
use std::sync::Arc;
use tfuse_eval::layout::{Odometer, gather_rows, unravel};
use tfuse_ir::{Op, Range};
use tfuse_tensor::{DType, Dim, Tensor};

fn for_random_tensors(check: impl Fn(&mut Rng, &Tensor)) {
    let rng = &mut Rng::with_seed(2);
    for _ in 0..400 {
        let x = counting(&random_shape(rng));
        check(rng, &x);
    }
}

#[test]
fn the_odometer_counts_in_row_major_order() {
    for_random_tensors(|_, x| {
        let mut odometer = Odometer::new(x.shape());
        (0..x.len()).for_each(|position| assert_eq!(odometer.advance(), Some(&*unravel(position, x.shape()))));
        assert_eq!(odometer.advance(), None);
    });
}

#[test]
fn transposes() {
    for_random_tensors(|rng, x| {
        let mut order = (0..x.rank()).collect_vec();
        rng.shuffle(&mut order);
        let inverse = (0..x.rank()).sorted_by_key(|&axis| order[axis]).collect_vec();
        let shape = order.iter().map(|&axis| x.shape()[axis]).collect_vec();
        let want = tabulate(&shape, |i| at(x, &inverse.iter().map(|&axis| i[axis]).collect_vec()));
        assert_eq!(run(Op::Transpose(order), &[x]), want);
    });
}

#[test]
fn slices() {
    for_random_tensors(|rng, x| {
        let span = |&extent: &usize| {
            let (start, step) = (rng.i64(0..extent.max(1) as i64), [-2, -1, 1, 1, 1, 2][rng.usize(..6)]);
            (start, step, (0..).take_while(|i| (0..extent as i64).contains(&(start + i * step))).count())
        };
        let spans = x.shape().iter().map(span).collect_vec();
        let source = |i: &[usize]| {
            izip!(i, &spans).map(|(&i, (start, step, _))| (start + i as i64 * step) as usize).collect_vec()
        };
        let want = tabulate(&spans.iter().map(|span| span.2).collect_vec(), |i| at(x, &source(i)));
        let ranges = spans.iter().map(|&(start, step, size)| Range { step, ..Range::new(start, size) });
        assert_eq!(run(Op::Slice(ranges.collect()), &[x]), want);
    });
}

#[test]
fn broadcasts() {
    for_random_tensors(|rng, whole| {
        let x = counting(&narrowed(rng, whole.shape()));
        assert_eq!(run(Op::Broadcast(dims(whole.shape())), &[&x]), tabulate(whole.shape(), |i| at(&x, i)));
    });
}

#[test]
fn pads() {
    for_random_tensors(|rng, x| {
        let amounts = x.shape().iter().map(|_| [rng.usize(..2), rng.usize(..2)]).collect_vec();
        let shape = izip!(x.shape(), &amounts).map(|(size, [before, after])| size + before + after).collect_vec();
        let want = tabulate(&shape, |i| {
            let inner = izip!(i, &amounts).map(|(i, [before, _])| i.wrapping_sub(*before)).collect_vec();
            if izip!(&inner, x.shape()).all(|(i, size)| i < size) { at(x, &inner) } else { -1 }
        });
        let op = Op::Pad(amounts.iter().map(|pair| pair.map(Dim::from)).collect());
        assert_eq!(run(op, &[x, &Tensor::scalar(-1i64)]), want);
    });
}

#[test]
fn gathers_and_concatenates() {
    for_random_tensors(|rng, x| {
        let Some(axis) = rng.choice(0..x.rank()).filter(|&axis| x.shape()[axis] > 0) else { return };
        let mut pick = || (0..rng.usize(..3)).map(|_| rng.i32(0..x.shape()[axis] as i32)).collect_vec();
        let picks = [pick(), pick(), pick()];
        let (all, mut shape) = (picks.concat(), x.shape().to_vec());
        shape[axis] = all.len();
        let want = tabulate(&shape, |i| at(x, &[&i[..axis], &[all[i[axis]] as usize], &i[axis + 1..]].concat()));
        assert_eq!(run(Op::Gather(axis), &[x, &vector(&all)]), want);
        let parts = picks.map(|pick| run(Op::Gather(axis), &[x, &vector(&pick)]));
        assert_eq!(run(Op::Concat(axis), &parts.each_ref()), want);
    });
}

#[test]
fn gather_names_the_bad_index() {
    let error = |indices: Tensor| try_run(Op::Gather(0), &[&counting(&[10]), &indices]).unwrap_err().to_string();
    assert_eq!(error(vector(&[0, 1, 2, 12])), "indices[3] = 12 is not in [0, 10)");
    assert_eq!(error(Tensor::new(&[1, 2], vec![0, -1]).unwrap()), "indices[0,1] = -1 is not in [0, 10)");
    assert_eq!(error(Tensor::scalar(10i64)), "indices = 10 is not in [0, 10)");
    assert_eq!(run(Op::Gather(0), &[&counting(&[3, 0]), &vector(&[5])]), counting(&[1, 0]));
}

#[test]
fn contiguous_views_share_memory() {
    let x = counting(&[4, 1, 3]);
    let rows = Op::Slice(vec![Range::new(1, 2), Range::new(0, 1), Range::new(0, 3)]);
    assert!(run(rows, &[&x]).is_alias_of(&x.part(3, &[2, 1, 3]).unwrap()));
    assert!(run(Op::Transpose(vec![1, 0, 2]), &[&x]).is_alias_of(&x.part(0, &[1, 4, 3]).unwrap()));
    assert!(run(Op::Reshape(dims(&[12])), &[&x]).is_alias_of(&x.part(0, &[12]).unwrap()));
}

#[test]
fn handles_stay_handles() {
    let handle = Tensor::resource(Arc::new(7));
    let picked = gather_rows(&run(Op::Broadcast(dims(&[2])), &[&handle]), &[1, 0], &budget()).unwrap();
    assert_eq!((picked.dtype(), picked.part(1, &[]).unwrap()), (DType::Resource, handle));
}
