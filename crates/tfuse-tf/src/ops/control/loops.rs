//! Calling a function again and again.

use super::{require, truth, with_declared_ranks};
use crate::ops::array::with_rank;
use crate::ops::lists;
use crate::ops::prelude::*;
use itertools::{Itertools, chain, izip};
use tfuse_format::proto::NameAttrList;

#[tf_op("While", "StatelessWhile", ignores = ["parallel_iterations"])]
fn while_loop(cx: &Import, initial: &[Value]) -> Result<Vec<Value>> {
    let (condition, body): (NameAttrList, NameAttrList) = (cx.attr("cond")?, cx.attr("body")?);
    let goes_on = |variables: &[Value]| match cx.call(&condition, variables)?[..] {
        [verdict] => truth(cx, verdict),
        ref results => bail!("a loop's condition has one result, not {}", results.len()),
    };
    let step = |variables: &[Value]| with_declared_ranks(cx, cx.call(&body, variables)?);
    cx.while_loop(&with_declared_ranks(cx, initial.to_vec())?, &goes_on, &step)
}

#[tf_op("For")]
fn for_loop(cx: &Import, start: Value, limit: Value, delta: Value, initial: &[Value]) -> Result<Vec<Value>> {
    let body: NameAttrList = cx.attr("body")?;
    // The counter may step past the largest int32.
    let wide = |bound| cx.cast(with_rank(cx, bound, 0)?, DType::I64);
    let (start, limit, delta) = (wide(start)?, wide(limit)?, wide(delta)?);
    let direction = cx.unary(tfuse_ir::Unary::Sign, delta)?;
    let is_short_of_limit = |counter| cx.less(0.0, cx.mul(cx.sub(limit, counter)?, direction)?);
    let ends = cx.or(is_short_of_limit(start)?, cx.equal(start, limit)?)?;
    require(cx, ends, "the step leads away from the limit")?;

    let step = |variables: &[Value]| {
        let next = cx.call(&body, &[&[cx.cast(variables[0], DType::I32)?], &variables[1..]].concat())?;
        Ok(chain([cx.add(variables[0], delta)?], next).collect())
    };
    Ok(cx.while_loop(&[&[start], initial].concat(), &|variables| is_short_of_limit(variables[0]), &step)?.split_off(1))
}

/// Calls a function on each row of its arguments, and stacks the results.
#[tf_op("MapDefun", ignores = ["max_intra_op_parallelism"])]
fn map_defun(cx: &Import, arguments: &[Value], captured: &[Value]) -> Result<Vec<Value>> {
    let function: NameAttrList = cx.attr("f")?;
    let (dtypes, shapes): (Vec<DType>, Vec<DeclaredShape>) = (cx.attr("output_types")?, cx.attr("output_shapes")?);
    let shapes: Vec<_> = shapes.iter().map(|shape| lists::element_shape(cx, shape)).try_collect()?;
    ensure!(shapes.len() == dtypes.len(), "there are {} shapes for {} outputs", shapes.len(), dtypes.len());
    let rows = lists::Rows::new(cx, arguments)?;

    let step = |variables: &[Value]| {
        let (index, outputs) = (variables[0], &variables[1..]);
        let results = cx.call(&function, &[&rows.at(cx, index)?, captured].concat())?;
        let outputs = izip!(outputs, results).map(|(&list, item)| lists::set_item(cx, list, index, item, false));
        chain([cx.add(index, 1.0)], outputs).collect()
    };
    let outputs = izip!(&dtypes, &shapes).map(|(&dtype, &shape)| lists::reserve(cx, dtype, shape, rows.count));
    let initial: Vec<_> = chain([cx.scalar(DType::I32, 0)], outputs).try_collect()?;
    let last = cx.while_loop(&initial, &|variables| cx.less(variables[0], rows.count), &step)?;
    izip!(&last[1..], dtypes, shapes).map(|(&list, dtype, shape)| lists::stack(cx, dtype, list, shape, None)).collect()
}
