use crate::case::check;
use tfuse_ir::{Unary, Value};
use tfuse_tensor::DType;

#[test]
fn recurrent_loops_repeat_their_kernels() {
    check(60, |case| {
        let dtype = case.float_dtype();
        let [steps, batch, features, units] = [1..9, 1..8, 1..9, 1..20].map(|range| case.some_dim(range));
        let x = case.input(dtype, &[steps.clone(), batch.clone(), features.clone()]);
        let state = case.input(dtype, &[batch, units.clone()]);
        let (w, u) = (case.operand(dtype, &[features, units.clone()])?, case.operand(dtype, &[units.clone(), units])?);
        let gate = case.beside(state)?;
        // A sine has no kernel, and a swap overwrites a variable, so that each keeps the loop out of its segment.
        let (activation, swaps) = (case.pick(&[Unary::Tanh, Unary::Tanh, Unary::Sin]), case.one_in(4));
        let body = |variables: &[Value]| {
            let &[t, h, c] = variables else { unreachable!() };
            let sum = case.add(case.matmul(case.gather(x, t, 0)?, w)?, case.mul(case.matmul(h, u)?, 0.1)?)?;
            let next = case.unary(activation, case.add(case.mul(c, gate)?, sum)?)?;
            Ok(vec![case.add(t, 1.0)?, next, if swaps { h } else { case.mul(sum, 0.5)? }])
        };
        let condition = |variables: &[Value]| case.less(variables[0], case.dim_scalar(DType::I32, &steps)?);
        case.while_loop(&[case.scalar(DType::I32, 0)?, state, state], &condition, &body)
    });
}

#[test]
fn two_directions_run_side_by_side() {
    check(8, |case| {
        let [steps, batch] = [20..60, 1..3].map(|range| case.some_dim(range));
        let units = case.int(40..70);
        let x = case.input(DType::F32, &[steps.clone(), batch.clone(), units.into()]);
        let state = case.input(DType::F32, &[batch, units.into()]);
        let direction = |initial: Value| {
            let weights = case.mul(case.weights(DType::F32, &[units, units])?, 0.05)?;
            let body = |variables: &[Value]| {
                let sum = case.add(case.gather(x, variables[0], 0)?, case.matmul(variables[1], weights)?)?;
                Ok(vec![case.add(variables[0], 1.0)?, case.unary(Unary::Tanh, sum)?])
            };
            let condition = |variables: &[Value]| case.less(variables[0], case.dim_scalar(DType::I32, &steps)?);
            case.while_loop(&[case.scalar(DType::I32, 0)?, initial], &condition, &body).map(|last| last[1])
        };
        let forward = direction(state)?;
        Ok(vec![forward, direction(case.pick(&[state, state, state, forward]))?])
    });
}
