//! The ops that go through a dataset.

use super::components;
use super::stream::{Loop, State};
use crate::ops::control::{require, with_declared_ranks};
use crate::ops::lists;
use crate::ops::prelude::*;
use tfuse_format::proto::NameAttrList;
use tfuse_ir::Unary;

/// Takes one element into the variables.
type Take<'a> = dyn Fn(&Loop, &mut [Value], Vec<Value>) -> Result<()> + 'a;

/// Folds a dataset into the variables that the loop has so far.
fn fold(turns: &mut Loop, dataset: Value, take: &Take) -> Result<State> {
    let (cx, count) = (turns.cx, turns.initial.len());
    turns.initial.push(cx.scalar(DType::Bool, false)?);
    let stream = turns.stream(dataset)?;
    let emit = |mut state: State, element| take(turns, &mut state[..count], element).map(|()| state);
    let step = |state: &[Value]| turns.step(&stream, state.to_vec(), &emit, &|state| turns.flagged(state, count));
    let mut last = cx.while_loop(&turns.initial, &|state| cx.unary(Unary::Not, state[count]), &step)?;
    last.truncate(count);
    Ok(last)
}

#[tf_op("ReduceDataset", ignores = ["metadata", "use_inter_op_parallelism"])]
fn reduce(cx: &Import, dataset: Value, initial: &[Value], captured: &[Value]) -> Result<Vec<Value>> {
    let function: NameAttrList = cx.attr("f")?;
    fold(&mut Loop::new(cx, with_declared_ranks(cx, initial.to_vec())?), dataset, &|_, totals, element| {
        let next = with_declared_ranks(cx, cx.call(&function, &[totals, &element[..], captured].concat())?)?;
        ensure!(next.len() == totals.len(), "the state has {} tensors, not {}", totals.len(), next.len());
        totals.copy_from_slice(&next);
        Ok(())
    })
}

#[tf_op("DatasetToSingleElement", ignores = ["metadata"])]
fn single_element(cx: &Import, dataset: Value) -> Result<Vec<Value>> {
    let (components, mut turns) = (components(cx, "output_types")?, Loop::new(cx, Vec::new()));
    turns.add_lists(&components)?;
    let taken = fold(&mut turns, dataset, &|turns, taken, element| {
        require(cx, cx.equal(lists::length(cx, taken[0])?, 0.0)?, "the dataset has more than one element")?;
        turns.push(taken, element)
    })?;
    require(cx, cx.equal(lists::length(cx, taken[0])?, 1.0)?, "the dataset is empty")?;
    turns.first_of_each(&taken, &components)
}
