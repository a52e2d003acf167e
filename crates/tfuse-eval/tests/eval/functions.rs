use crate::{budget, counting, vector};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use tfuse_eval::testing::random_inputs;
use tfuse_eval::{fold, run_function};
use tfuse_ir::{Builder, Function, Op, Origin, Type, Value};
use tfuse_tensor::{Budget, DType, Result, Tensor};

fn build(body: impl FnOnce(&Builder) -> Result<Vec<Value>>) -> Function {
    let b = Builder::new(fold);
    let results = body(&b).unwrap();
    b.finish(results)
}

fn any_vector(b: &Builder) -> Value {
    b.param(Type::new(DType::I64, b.fresh_shape(1)))
}

#[test]
fn parameters_define_symbols_and_are_held_to_them() {
    let square = build(|b| {
        let n = b.fresh_dim();
        b.param(Type::new(DType::I64, [&n, &n]));
        Ok(vec![b.dims_vector(DType::I32, &[&n * 2])?])
    });
    let inputs = random_inputs(&mut fastrand::Rng::with_seed(6), &square, &[3]);
    assert_eq!(run_function(&square, inputs, &budget()).unwrap(), [vector(&[6])]);
    let error = |x| run_function(&square, vec![x], &budget()).unwrap_err().to_string();
    assert_eq!(error(counting(&[2, 3])), "expected the shape [2, 2], not [2, 3]");
    assert!(error(counting(&[2])).contains("rank 2"));
    assert!(error(vector(&[1.5])).contains("float64"));
}

#[test]
fn measured_sizes_are_checked() {
    let range = build(|b| Ok(vec![b.iota(DType::I64, b.dim(b.param(Type::scalar(DType::I32)))?)?]));
    assert_eq!(run_function(&range, vec![Tensor::scalar(3)], &budget()).unwrap(), [counting(&[3])]);
    assert!(run_function(&range, vec![Tensor::scalar(-1)], &budget()).unwrap_err().to_string().contains("negative"));
}

#[test]
fn a_loop_grows_its_variable_and_keeps_what_it_captures() {
    let function = build(|b| {
        let (x, step) = (any_vector(b), any_vector(b));
        let length = |x| b.dim_scalar(DType::I64, &b.shape(x)?[0]);
        b.while_loop(&[x], &|v| b.less(length(v[0])?, 4.0), &|v| {
            b.case(b.less(length(v[0])?, 2.0)?, 2, &|branch| {
                Ok(vec![b.concat(&[v[0], b.mul(step, branch as f64 + 2.0)?], 0)?])
            })
        })
    });
    let results = run_function(&function, vec![counting(&[0]), vector(&[5i64])], &budget()).unwrap();
    assert_eq!(results, [vector(&[10i64, 10, 15, 15])]);
}

#[test]
fn a_value_moves_into_its_last_user_through_loops_and_branches() {
    let function = build(|b| {
        let start = [b.scalar(DType::I32, 0)?, any_vector(b)];
        b.while_loop(&start, &|v| b.less(v[0], 3.0), &|v| {
            let next = b.case(v[0], 2, &|branch| Ok(vec![b.add(v[1], branch as f64 + 1.0)?]))?;
            Ok(vec![b.add(v[0], 1.0)?, next[0]])
        })
    });
    let (x, address) = (counting(&[2]), |x: &Tensor| x.bytes().unwrap().as_ptr());
    let before = address(&x);
    let results = run_function(&function, vec![x], &budget()).unwrap();
    assert_eq!((&results[1], address(&results[1])), (&vector(&[5i64, 6]), before));
}

#[test]
fn an_error_names_the_innermost_node() {
    let function = build(|b| {
        let x = b.param(Type::scalar(DType::I32));
        b.case(x, 2, &|branch| {
            let outer = b.set_origin(Origin::new("ratio", "Div", &Origin::default()));
            let ratio = b.div(branch as f64, x)?;
            b.set_origin(outer);
            Ok(vec![ratio])
        })
    });
    let error = run_function(&function, vec![Tensor::scalar(0)], &budget()).unwrap_err();
    assert_eq!(error.to_string(), "node 'ratio' (Div): integer division by zero");
}

#[test]
fn an_endless_loop_can_be_cancelled() {
    let function = build(|b| {
        let flag = b.param(Type::scalar(DType::Bool));
        b.while_loop(&[b.scalar(DType::I32, 0)?], &|_| Ok(flag), &|v| Ok(vec![b.add(v[0], 1.0)?]))
    });
    let asked = AtomicUsize::new(0);
    let is_cancelled = || asked.fetch_add(1, Relaxed) > 100;
    let error = run_function(&function, vec![Tensor::scalar(true)], &Budget::new(None, 1 << 20, Some(&is_cancelled)));
    assert!(error.unwrap_err().to_string().ends_with("the call was cancelled"));
}

#[test]
fn a_cluster_runs_its_region_on_its_inputs() {
    let function = build(|b| {
        let x = any_vector(b);
        let region = b.region(|| Ok(vec![b.mul(b.param(b.ty(x)), 3.0)?]))?;
        let node = tfuse_ir::Node { regions: vec![region], ..tfuse_ir::Node::new(Op::Cluster, &[x], b.origin()) };
        Ok(b.append(node, [b.ty(x)]).into_vec())
    });
    assert_eq!(run_function(&function, vec![counting(&[3])], &budget()).unwrap(), [vector(&[0i64, 3, 6])]);
}
