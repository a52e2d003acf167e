//! Which calls compile, and which do not.

use crate::graphs::*;
use tfuse::internal::compilations;
use tfuse::{Model, Tensor};

fn sum_of(shape: Option<&[i64]>) -> Model {
    let [a, b] = ["a", "b"].map(|name| placeholder(name, "DT_FLOAT", shape));
    Written::graph(&[a, b, op("sum", "AddV2", &["a", "b"])]).load()
}

#[test]
fn a_new_batch_size_compiles_nothing() {
    let model = Model::load(DIGITS).unwrap();
    assert_eq!(compilations(&model), 1);
    for batch in [0, 1, 2, 7, 13] {
        assert_eq!(answer(&model, &[("image", &ramp(&[batch, 8, 8, 1]))]).shape(), [batch, 10]);
    }
    assert_eq!(compilations(&model), 1);
}

#[test]
fn batches_that_differ_compile_once_more() {
    let model = sum_of(Some(&[-1, 2]));
    let (one, two) = (floats(&[1, 2], &[10.0, 20.0]), ramp(&[2, 2]));
    for (a, b) in [(&one, &two), (&two, &one)] {
        assert_eq!(answer(&model, &[("a", a), ("b", b)]), floats(&[2, 2], &[10.0, 21.0, 12.0, 23.0]));
    }
    assert_eq!(compilations(&model), 2);
}

#[test]
fn a_shape_other_than_the_declared_one_is_taken_if_the_ops_can() {
    let model = sum_of(Some(&[1, 2]));
    assert_eq!(answer(&model, &[("a", &ramp(&[1, 3])), ("b", &ramp(&[1, 3]))]), floats(&[1, 3], &[0.0, 2.0, 4.0]));
    assert_eq!(answer(&model, &[("a", &ramp(&[2])), ("b", &floats(&[], &[5.0]))]), floats(&[2], &[5.0, 6.0]));
}

#[test]
fn an_open_rank_compiles_once_for_each_rank() {
    let model = sum_of(None);
    assert_eq!(compilations(&model), 0);
    for shape in [&[3][..], &[2, 2], &[1], &[4, 1], &[9]] {
        let x = ramp(shape);
        let doubled: Vec<f32> = x.as_slice::<f32>().unwrap().iter().map(|x| 2.0 * x).collect();
        assert_eq!(answer(&model, &[("a", &x), ("b", &x)]), floats(shape, &doubled));
    }
    assert_eq!(compilations(&model), 2);
}

#[test]
fn ever_new_shapes_stop_compiling() {
    let model = Written::graph(&[input("x", &[1; 9]), op("y", "Identity", &["x"])]).load();
    for axis in 0..9 {
        let x = ramp(&std::array::from_fn::<_, 9, _>(|position| if position == axis { 2 } else { 1 }));
        assert_eq!(answer(&model, &[("x", &x)]), x);
    }
    assert_eq!(compilations(&model), 7);
}

#[test]
fn inputs_that_cannot_be_equally_long_compile_once() {
    let join = node("join", "ConcatV2", &["rows", "one", "axis"], &[("T", "type: DT_FLOAT"), ("N", "i: 2")]);
    let stack = node("stack", "Pack", &["join", "splits"], &[("T", "type: DT_FLOAT"), ("N", "i: 2")]);
    let one = constant("one", "DT_FLOAT", "tensor_shape { dim { size: 1 } } float_val: 9");
    let axis = constant("axis", "DT_INT32", "int_val: 0");
    let model = Written::graph(&[input("rows", &[-1]), input("splits", &[-1]), one, axis, join, stack]).load();
    let stacked = answer(&model, &[("rows", &ramp(&[1])), ("splits", &ramp(&[2]))]);
    assert_eq!(stacked, floats(&[2, 2], &[0.0, 9.0, 0.0, 1.0]));
    assert_eq!(compilations(&model), 1);
}

fn with_fed_argument(name: &str, shape: &[i64]) -> Model {
    let argument = placeholder("argument", "DT_INT32", Some(shape));
    Written::graph(&[input("x", &[-1, -1]), argument, op("y", name, &["x", "argument"])]).load()
}

#[test]
fn a_fed_order_compiles_only_once_it_recurs() {
    let (model, x) = (with_fed_argument("Transpose", &[2]), ramp(&[2, 2]));
    let transposed =
        |order: [i32; 2]| answer(&model, &[("x", &x), ("argument", &Tensor::new(&[2], order.into()).unwrap())]);
    assert_eq!(transposed([0, 1]), x);
    assert_eq!(compilations(&model), 1);
    for _ in 0..10 {
        assert_eq!(transposed([1, 0]), floats(&[2, 2], &[0.0, 2.0, 1.0, 3.0]));
    }
    assert_eq!(compilations(&model), 2);
}

#[test]
fn a_sum_over_a_fed_axis_keeps_its_bits() {
    let model = with_fed_argument("Sum", &[]);
    let x = Tensor::new(&[2, 500], (1..=1000).map(|index| 1.0 / index as f32).collect()).unwrap();
    let summed = |axis: i32| answer(&model, &[("x", &x), ("argument", &Tensor::new(&[], vec![axis]).unwrap())]);
    let first = [summed(0), summed(1)];
    assert_eq!([first[0].shape(), first[1].shape()], [[500], [2]]);
    (0..10).for_each(|_| assert_eq!([summed(0), summed(1)], first));
}
