use crate::case::{check, check_planning, isa};
use itertools::Itertools;
use tfuse_ir::{Conv, Op, Reduction, Unary, Window};
use tfuse_runtime::Plan;
use tfuse_tensor::{DType, Dim, Tensor};

#[test]
fn matrix_products_of_any_size_and_layout() {
    check(300, |case| {
        let dtype = case.float_dtype();
        let batch = (0..case.pick(&[0, 0, 1, 2])).map(|_| case.some_dim(1..4)).collect_vec();
        let [rows, depth, columns] = [20, 20, 60].map(|limit| case.some_dim(1..limit));
        let left = case.input(dtype, &[&batch[..], &[rows.clone(), depth.clone()]].concat());
        let left = if case.one_in(3) { case.add(left, case.beside(left)?)? } else { left };
        let right_batch = batch.iter().map(|dim| if case.one_in(2) { Dim::ONE } else { dim.clone() }).collect_vec();
        let right = case.operand(dtype, &[&right_batch[case.int(0..batch.len() + 1)..], &[depth, columns]].concat())?;
        let product = case.matmul(left, right)?;
        let swapped = case.matmul(case.move_axis(product, batch.len(), batch.len() + 1)?, left)?;
        Ok(vec![case.epilogue(product)?, case.pick(&[product, swapped])])
    });
}

#[test]
fn tall_narrow_networks_run_in_blocks_of_rows() {
    check(20, |case| {
        let rows = case.open_dim(case.pick(&[3, 700, 1500]));
        let mut layers = vec![case.input(DType::F32, &[rows, case.int(1..9).into()])];
        for _ in 0..case.int(2..6) {
            let x = case.pick(&layers[layers.len() / 2..]);
            let weights = case.weights(DType::F32, &[case.size(&case.shape(x)?[1])?, case.int(1..40)])?;
            let y = case.unary(Unary::Tanh, case.epilogue(case.matmul(case.mul(x, 0.2)?, weights)?)?)?;
            layers.push(match case.int(0..6) {
                0 => case.op(Op::Softmax, &[y])?,
                1 => case.concat(&[x, y], 1)?,
                2 => case.mul(y, case.reduce(Reduction::Max, y, &[0])?)?,
                _ => y,
            });
        }
        Ok(vec![layers[layers.len() - 1], case.pick(&layers)])
    });
}

#[test]
fn deep_products_with_one_column() {
    check(30, |case| {
        let (dtype, depth) = (case.float_dtype(), Dim::from(case.int(96..200)));
        let [batch, rows] = [1..4, 1..12].map(|range| case.some_dim(range));
        let left = case.input(dtype, &[batch.clone(), rows, depth.clone()]);
        let right = case.operand(dtype, &[batch, depth, Dim::ONE][case.int(0..2)..])?;
        Ok(vec![case.epilogue(case.matmul(left, right)?)?])
    });
}

#[test]
fn tall_products_run_in_blocks_of_rows() {
    check(4, |case| {
        let (rows, depth) = (case.some_dim(97..170), case.int(520..600));
        let left = case.input(DType::F64, &[rows, depth.into()]);
        Ok(vec![case.epilogue(case.matmul(left, case.weights(DType::F64, &[depth, case.int(33..40)])?)?)?])
    });
}

#[test]
fn products_of_several_blocks() {
    check(6, |case| {
        let dtype = case.float_dtype();
        let [rows, depth, columns] = [1..15, 600..900, 90..140].map(|range| case.some_dim(range));
        let left = case.input(dtype, &[rows, depth.clone()]);
        Ok(vec![case.epilogue(case.matmul(left, case.operand(dtype, &[depth, columns])?)?)?])
    });
}

/// Columns for which the sparse kernel suits this target, if it does at all: a panel of eight vectors.
fn sparse_columns() -> Option<usize> {
    let isa = isa().filter(|isa| isa.has_mask_bits())?;
    let fits = isa.vector_bytes() <= 32 || tfuse_runtime::Caches::native().first >= 48 << 10;
    fits.then_some(8 * isa.vector_bytes() / size_of::<f32>())
}

fn is_sparse_where_possible(plan: &Plan) -> bool {
    plan.kernels.iter().any(|kernel| kernel.name.starts_with("sparse")) || sparse_columns().is_none()
}

#[test]
fn products_after_a_relu_pass_over_zeros() {
    check_planning(16, is_sparse_where_possible, |case| {
        let panel = sparse_columns().unwrap_or(64);
        let widths = [panel - 7, panel, panel * 9 / 8, 2 * panel - 3, panel * 5 / 2];
        let (depth, columns) = (case.pick(&[48, 64, 70, 128, 150]), case.pick(&widths));
        let shape = [case.some_dim(1..3), case.some_dim(1..40), depth.into()];
        let x = case.max(case.input(DType::F32, &shape), 0.0)?;
        let (size, dilation) = (case.int(1..3), case.int(1..3));
        let window = Window { size, stride: 1, dilation, before: (size - 1).into(), output: shape[1].clone() };
        let filter = case.weights(DType::F32, &[size, depth, columns])?;
        Ok(vec![case.epilogue(case.op(Op::Conv(Conv { windows: vec![window], groups: 1 }), &[x, filter])?)?])
    });
}

#[test]
fn a_zero_times_an_infinite_weight_is_not_passed_over() {
    check_planning(3, is_sparse_where_possible, |case| {
        let (depth, rows) = (case.int(60..70), case.some_dim(8..12));
        let x = case.max(case.input(DType::F32, &[rows, depth.into()]), 0.0)?;
        let columns = sparse_columns().unwrap_or(64);
        let mut weights = vec![0.5; depth * columns];
        weights[case.int(0..depth * columns)] = f32::INFINITY;
        Ok(vec![case.matmul(x, case.literal(Tensor::new(&[depth, columns], weights)?)?)?])
    });
}
