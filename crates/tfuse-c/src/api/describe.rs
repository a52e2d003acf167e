//! Building a graph op by op, and changing the nodes that it has.

use super::prelude::*;
use crate::boundary::{Loop, Unsized};
use crate::graph::Description;
use crate::text::Text;

#[c_function]
fn TF_NewOperation(graph: Arc<Graph>, op: &str, name: &str) -> Box<Description> {
    Box::new(Description::new(graph, op, name))
}

#[c_function]
fn TF_NewOperationLocked(graph: Arc<Graph>, op: &str, name: &str) -> Box<Description> {
    Box::new(Description::new(graph, op, name))
}

#[c_function]
fn TF_SetDevice(description: &mut Description, device: Result<&str>) {
    description.set_device(device);
}

#[c_function]
fn TF_AddInput(description: &mut Description, input: Result<Port>) {
    description.add_input(input);
}

#[c_function]
fn TF_AddInputList(description: &mut Description, #[length(count)] inputs: Result<Vec<Port>>, count: i32) {
    description.add_list(inputs);
}

#[c_function]
fn TF_AddControlInput(description: &mut Description, before: Result<Arc<Operation>>) {
    description.add_control(before);
}

#[c_function]
fn TF_ColocateWith(description: &mut Description, other: Result<Arc<Operation>>) {
    description.colocate(other);
}

#[c_function]
fn TF_FinishOperation(description: Box<Description>, status: StatusOut) -> Result<*const Operation> {
    Ok(Arc::as_ptr(&description.finish()?))
}

#[c_function]
fn TF_FinishOperationLocked(description: Box<Description>, status: StatusOut) -> Result<*const Operation> {
    Ok(Arc::as_ptr(&description.finish()?))
}

#[c_function]
fn TF_NewWhile(graph: Arc<Graph>, #[length(count)] first: Vec<Port>, count: i32, status: StatusOut) -> Result<Loop> {
    Loop::begin(graph, first)
}

#[c_function]
fn TF_FinishWhile(parts: Loop, status: StatusOut, outputs: Unsized<Port>) -> Result<()> {
    outputs.fill(parts.finish()?);
    Ok(())
}

#[c_function]
fn TF_AbortWhile(_parts: Loop) {}

#[c_function]
fn TF_UpdateEdge(graph: &Graph, tensor: Port, input: Port, status: StatusOut) -> Result<()> {
    graph.edit().rewire(&input, &tensor)
}

#[c_function]
fn TF_AddOperationControlInput(graph: &Graph, operation: &Operation, before: &Operation) -> Result<()> {
    graph.edit().add_control(operation, before)
}

#[c_function]
fn TF_RemoveAllControlInputs(graph: &Graph, operation: &Operation) -> Result<()> {
    graph.edit().clear_controls(operation)
}

#[c_function]
fn TF_SetAttr(graph: &Graph, operation: &Operation, name: &str, value: &Buffer, status: StatusOut) -> Result<()> {
    graph.edit().set_attr(operation, name, Some(decode("AttrValue", value.bytes()?)?))
}

#[c_function]
fn TF_ClearAttr(graph: &Graph, operation: &Operation, name: &str, status: StatusOut) -> Result<()> {
    graph.edit().set_attr(operation, name, None)
}

#[c_function]
fn TF_SetRequestedDevice(graph: &Graph, operation: &Operation, device: &str) -> Result<()> {
    let mut nodes = graph.write();
    nodes.id(operation).map(|id| nodes.all[id].device = Text::new(device))
}
