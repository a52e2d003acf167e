//! Whole graphs, and the shapes and constant values of their tensors.

use super::delete;
use super::prelude::*;
use crate::session::{Session, SessionOptions};
use itertools::Itertools;
use rustc_hash::FxHashSet;

delete! { TF_DeleteGraph: Released<Graph> }

#[c_function]
fn TF_NewGraph() -> Arc<Graph> {
    Graph::new()
}

#[c_function]
fn TF_GraphOperationByName(graph: &Graph, name: &str) -> Option<*const Operation> {
    graph.read().find(name).map(Arc::as_ptr)
}

#[c_function]
fn TF_GraphNextOperation(graph: &Graph, position: &mut usize) -> Option<*const Operation> {
    graph.read().all.get(*position).map(|node| Arc::as_ptr(&node.operation)).inspect(|_| *position += 1)
}

#[c_function]
fn TF_GraphToGraphDef(graph: &Graph, out: &mut Buffer, status: StatusOut) -> Result<()> {
    out.write(&graph.read().graph_def())
}

#[c_function]
fn TF_GraphGetOpDef(graph: &Graph, op: &str, out: &mut Buffer, status: StatusOut) -> Result<()> {
    out.write(&*graph.read().library.signature(op)?)
}

#[c_function]
fn TF_GraphVersions(graph: &Graph, out: &mut Buffer, status: StatusOut) -> Result<()> {
    out.write(&graph.read().versions)
}

#[c_function]
fn TF_GraphSetTensorShape(
    graph: &Graph,
    output: Port,
    #[length(rank)] dims: Option<&[i64]>,
    rank: i32,
    status: StatusOut,
) -> Result<()> {
    let (mut nodes, shape) = (graph.write(), tfuse_format::shape_from_proto(&crate::attrs::shape(dims))?);
    let source = nodes.source(&output)?;
    nodes.refine(source, &shape).map_err(|error| error.at(format_args!("node '{}'", output.operation.name)))
}

fn known(graph: &Graph, output: &Port) -> Result<tfuse_tf::Known> {
    let mut nodes = graph.write();
    nodes.source(output).map(|source| nodes.known(source))
}

#[c_function]
fn TF_GraphGetTensorNumDims(graph: &Graph, output: Port, status: StatusOut) -> Result<Option<i32>> {
    Ok(known(graph, &output)?.shape.map(|shape| shape.len() as i32))
}

#[c_function]
fn TF_GraphGetTensorShape(
    graph: &Graph,
    output: Port,
    #[length(rank)] out: Option<Outs<i64>>,
    rank: i32,
    status: StatusOut,
) -> Result<()> {
    let shape = known(graph, &output)?.shape;
    let [own, given] =
        [shape.as_ref().map(Vec::len), out.as_ref().map(Outs::room)].map(|it| it.map_or(-1, |n| n as i64));
    ensure!(own == given, "'{}:{}' has the rank {own}, not {given}", output.operation.name, output.index);
    if let Some((out, shape)) = out.zip(shape) {
        out.fill(shape.iter().map(|size| size.map_or(-1, |size| size as i64)));
    }
    Ok(())
}

#[c_function]
fn TF_TryEvaluateConstant(
    graph: Arc<Graph>,
    output: Port,
    out: Out<Option<Box<Tensor>>>,
    status: StatusOut,
) -> Result<bool> {
    let constant = constant(graph, output);
    let outcome = constant.as_ref().map(Option::is_some).map_err(Error::clone);
    out.set(constant.ok().flatten().map(Box::new));
    outcome
}

fn constant(graph: Arc<Graph>, output: Port) -> Result<Option<Tensor>> {
    if let Some(value) = known(&graph, &output)?.value {
        return Tensor::of(output.dtype()?, value).map(Some);
    }
    let nodes = graph.read();
    let behind = nodes.reached([output.operation.id], &FxHashSet::default());
    let mut operations = behind.into_iter().map(|id| &nodes.all[id].operation);
    if operations.any(|it| it.signature.is_stateful || it.op.starts_with("Placeholder")) {
        return Ok(None);
    }
    drop(nodes);
    let results = Session::new(graph, &SessionOptions::default())?.run(None, &[], &[], &[output], &[]);
    Ok(results.ok().and_then(|results| results.into_iter().exactly_one().ok()))
}
