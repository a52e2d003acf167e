//! Walking a graph's operations and edges.

use super::prelude::*;
use crate::graph::{Node, Nodes};

#[c_function]
fn TF_OperationName(operation: &Operation) -> *const c_char {
    operation.name.as_ptr()
}

#[c_function]
fn TF_OperationOpType(operation: &Operation) -> *const c_char {
    operation.op.as_ptr()
}

#[c_function]
fn TF_OperationDevice(operation: &Operation) -> Result<*const c_char> {
    operation.with_node(|_, node| Ok(node.device.as_ptr()))
}

#[c_function]
fn TF_OperationNumOutputs(operation: &Operation) -> i32 {
    operation.types.outputs.len() as i32
}

#[c_function]
fn TF_OperationOutputType(output: Port) -> Result<DataType> {
    output.dtype()
}

#[c_function]
fn TF_OperationOutputListLength(operation: &Operation, name: &str, status: StatusOut) -> Result<i32> {
    operation.with_node(|_, node| operation.signature.length(&node.def, &operation.signature.output_arg, name))
}

#[c_function]
fn TF_OperationNumInputs(operation: &Operation) -> i32 {
    operation.types.inputs.len() as i32
}

#[c_function]
fn TF_OperationInputType(input: Port) -> Result<DataType> {
    Ok(input.operation.types.inputs[input.input()?])
}

#[c_function]
fn TF_OperationInputListLength(operation: &Operation, name: &str, status: StatusOut) -> Result<i32> {
    operation.with_node(|_, node| operation.signature.length(&node.def, &operation.signature.input_arg, name))
}

#[c_function]
fn TF_OperationInput(input: Port) -> Result<Port> {
    input.operation.with_node(|nodes, node| {
        let source = node.inputs[input.input()?];
        Ok(nodes.port(source.node, source.output))
    })
}

#[c_function]
fn TF_OperationAllInputs(operation: &Operation, #[length(room)] out: Outs<Port>, room: i32) -> Result<()> {
    operation.with_node(|nodes, node| Ok(_ = out.fill(node.inputs.iter().map(|it| nodes.port(it.node, it.output)))))
}

#[c_function]
fn TF_OperationOutputNumConsumers(output: Port) -> Result<i32> {
    output.operation.with_node(|_, node| Ok(node.consumers(output.index as usize).len() as i32))
}

#[c_function]
fn TF_OperationOutputConsumers(output: Port, #[length(room)] out: Outs<Port>, room: i32) -> Result<i32> {
    output.operation.with_node(|nodes, node| {
        Ok(out.fill(node.consumers(output.index as usize).iter().map(|&(reader, input)| nodes.port(reader, input))))
    })
}

fn list(operation: &Operation, out: Outs<*const Operation>, ids: fn(&Node) -> &[usize]) -> Result<i32> {
    let lend = |nodes: &Nodes, id: usize| Arc::as_ptr(&nodes.all[id].operation);
    operation.with_node(|nodes, node| Ok(out.fill(ids(node).iter().map(|&id| lend(nodes, id)))))
}

#[c_function]
fn TF_OperationNumControlInputs(operation: &Operation) -> Result<i32> {
    operation.with_node(|_, node| Ok(node.controls.len() as i32))
}

#[c_function]
fn TF_OperationGetControlInputs(
    operation: &Operation,
    #[length(room)] out: Outs<*const Operation>,
    room: i32,
) -> Result<i32> {
    list(operation, out, |node| &node.controls)
}

#[c_function]
fn TF_OperationNumControlOutputs(operation: &Operation) -> Result<i32> {
    operation.with_node(|_, node| Ok(node.followers.len() as i32))
}

#[c_function]
fn TF_OperationGetControlOutputs(
    operation: &Operation,
    #[length(room)] out: Outs<*const Operation>,
    room: i32,
) -> Result<i32> {
    list(operation, out, |node| &node.followers)
}

#[c_function]
fn TF_OperationToNodeDef(operation: &Operation, out: &mut Buffer, status: StatusOut) -> Result<()> {
    operation.with_node(|nodes, node| out.write(&nodes.node_def(node)))
}
