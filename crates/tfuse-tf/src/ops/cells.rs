//! Recurrent cells that TensorFlow has as single ops.

use super::math::working_dtype;
use super::prelude::*;
use tfuse_host::scatter::{Combine, ScatterRows};
use tfuse_ir::{Range, Unary};
use tfuse_tensor::Dim;

/// Weights for the input and the state side by side, and a bias.
struct Dense {
    for_input: Value,
    for_state: Value,
    bias: Value,
}

impl Dense {
    /// The result has `gates` parts of `units` columns.
    fn new(cx: &Import, [weights, bias]: [Value; 2], inputs: &Dim, units: &Dim, gates: usize) -> Result<Self> {
        let weights = operand(cx, weights, &[inputs + units, units * gates])?;
        Ok(Self {
            for_input: cx.slice_axis(weights, 0, Range::new(0, inputs))?,
            for_state: cx.slice_axis(weights, 0, Range::new(inputs, units))?,
            bias: operand(cx, bias, &[units * gates])?,
        })
    }

    /// The part that does not depend on the state.
    fn start(&self, cx: &Import, x: Value) -> Result<Value> {
        cx.add(cx.matmul(x, self.for_input)?, self.bias)
    }

    fn finish(&self, cx: &Import, start: Value, state: Value) -> Result<Value> {
        cx.add(cx.matmul(state, self.for_state)?, start)
    }
}

/// A tensor that must have the given shape, in the working dtype.
fn operand(cx: &Import, x: Value, shape: &[Dim]) -> Result<Value> {
    cx.cast(cx.with_shape(x, shape)?, working_dtype(cx.dtype(x)))
}

/// One of the parts of the last axis.
fn gate(cx: &Import, gates: Value, index: usize, units: &Dim) -> Result<Value> {
    cx.slice_axis(gates, cx.rank(gates)? - 1, Range::new(units * index, units))
}

struct Lstm {
    dense: Dense,
    units: Dim,
    /// For the input, forget and output gates.
    peepholes: Option<[Value; 3]>,
    /// The cell state and the output to start from.
    state: [Value; 2],
}

impl Lstm {
    /// Reads the node's seven inputs from `first` on: the state, the weights, the peepholes and the bias.
    fn new(cx: &Import, first: usize, batch: &Dim, inputs: &Dim) -> Result<Self> {
        let input = |index: usize| cx.argument::<Value>(first + index);
        let [_, units] = cx.shape_of_rank(input(0)?)?;
        // The bias is a constant more often than the state's shape is known.
        let units = units.min(cx.shape_of_rank::<1>(input(6)?)?[0].floor_div(4));
        let state = |index| operand(cx, input(index)?, &[batch.clone(), units.clone()]);
        let peephole = |index| operand(cx, input(index)?, std::slice::from_ref(&units));
        Ok(Self {
            dense: Dense::new(cx, [input(2)?, input(6)?], inputs, &units, 4)?,
            peepholes: if cx.attr("use_peephole")? { Some([peephole(3)?, peephole(4)?, peephole(5)?]) } else { None },
            state: [state(0)?, state(1)?],
            units,
        })
    }

    /// From the gates' sums and the previous cell state, the op's results: `i, cs, f, o, ci, co, h`.
    fn activate(&self, cx: &Import, gates: Value, previous: Value) -> Result<[Value; 7]> {
        let (candidate_at, forget_at) = if cx.op_name() == "BlockLSTMV2" { (2, 1) } else { (1, 2) };
        let part = |index| gate(cx, gates, index, &self.units);
        let opened = |sum, peephole: usize, cell| match self.peepholes {
            Some(weights) => cx.unary(Unary::Sigmoid, cx.add(sum, cx.mul(cell, weights[peephole])?)?),
            None => cx.unary(Unary::Sigmoid, sum),
        };
        let input = opened(part(0)?, 0, previous)?;
        let forget = opened(cx.add(part(forget_at)?, cx.attr_or("forget_bias", 0.0)?)?, 1, previous)?;
        let candidate = cx.unary(Unary::Tanh, part(candidate_at)?)?;
        let mut cell = cx.add(cx.mul(input, candidate)?, cx.mul(forget, previous)?)?;
        let limit: f64 = cx.attr("cell_clip")?;
        if limit > 0.0 {
            cell = cx.max(cx.min(cell, limit)?, -limit)?;
        }
        let (output, squashed) = (opened(part(3)?, 2, cell)?, cx.unary(Unary::Tanh, cell)?);
        Ok([input, cell, forget, output, candidate, squashed, cx.mul(output, squashed)?])
    }
}

fn narrowed(cx: &Import, results: &[Value]) -> Result<Vec<Value>> {
    results.iter().map(|&result| cx.cast(result, cx.output_dtype(0)?)).collect()
}

#[tf_op("LSTMBlockCell")]
fn lstm_cell(cx: &Import, x: Value) -> Result<Vec<Value>> {
    let shape = cx.shape_of_rank::<2>(x)?;
    let lstm = Lstm::new(cx, 1, &shape[0], &shape[1])?;
    let gates = lstm.dense.finish(cx, lstm.dense.start(cx, operand(cx, x, &shape)?)?, lstm.state[1])?;
    narrowed(cx, &lstm.activate(cx, gates, lstm.state[0])?)
}

/// The loop keeps only what the results follow from, so those that nothing uses cost nothing. Later steps are zero.
#[tf_op("BlockLSTMV2", "BlockLSTM")]
fn lstm_sequence(cx: &Import, length: Value, x: Value) -> Result<Vec<Value>> {
    let shape = cx.shape_of_rank::<3>(x)?;
    let ([time, batch, inputs], length) = (&shape, cx.dim(length)?);
    let message = "cannot take {} steps of a sequence of shape []";
    cx.require(length.at_most(time - &length), message, &[std::slice::from_ref(&length), &shape])?;
    let lstm = Lstm::new(cx, 2, batch, inputs)?;
    let x = cx.name_long_dims(cx.slice_axis(operand(cx, x, &shape)?, 0, Range::new(0, length))?)?;
    let (starts, [steps, ..]) = (lstm.dense.start(cx, x)?, cx.shape_of_rank::<3>(x)?);

    let history = |columns: Dim| cx.zeros(cx.dtype(x), [&steps, batch, &columns]);
    let [cell, output] = lstm.state;
    let initial = [cx.scalar(DType::I32, 0)?, cell, output, history(&lstm.units * 4)?, history(lstm.units.clone())?];
    let last = cx.while_loop(&initial, &|now| cx.less(now[0], cx.dim_scalar(DType::I32, &steps)?), &|now| {
        let (step, cell, output) = (now[0], now[1], now[2]);
        let record =
            |history, row| cx.host(ScatterRows { combine: Combine::Update }, &[history, step, row], cx.ty(history));
        let gates = lstm.dense.finish(cx, cx.gather(starts, step, 0)?, output)?;
        let [_, next_cell, .., next_output] = lstm.activate(cx, gates, cell)?;
        Ok(vec![cx.add(step, 1.0)?, next_cell, next_output, record(now[3], gates)?, record(now[4], cell)?])
    })?;

    let amounts = [time - &steps, 0.into(), 0.into()].map(|after| [0.into(), after]);
    let results = narrowed(cx, &lstm.activate(cx, last[3], last[4])?)?;
    results.into_iter().map(|result| cx.pad(result, amounts.to_vec())).collect()
}

/// The results are the reset and update gates, the candidate and the new state.
#[tf_op("GRUBlockCell")]
fn gru_cell(
    cx: &Import,
    x: Value,
    state: Value,
    gate_weights: Value,
    weights: Value,
    gate_bias: Value,
    bias: Value,
) -> Result<Vec<Value>> {
    let (shape, [units]) = (cx.shape_of_rank::<2>(x)?, cx.shape_of_rank(bias)?);
    let (x, state) = (operand(cx, x, &shape)?, operand(cx, state, &[shape[0].clone(), units.clone()])?);
    let layer = |parameters, gates, state| {
        let dense = Dense::new(cx, parameters, &shape[1], &units, gates)?;
        dense.finish(cx, dense.start(cx, x)?, state)
    };
    let gates = cx.unary(Unary::Sigmoid, layer([gate_weights, gate_bias], 2, state)?)?;
    let (reset, update) = (gate(cx, gates, 0, &units)?, gate(cx, gates, 1, &units)?);
    let candidate = cx.unary(Unary::Tanh, layer([weights, bias], 1, cx.mul(state, reset)?)?)?;
    narrowed(cx, &[reset, update, candidate, cx.add(cx.mul(update, cx.sub(state, candidate)?)?, candidate)?])
}
