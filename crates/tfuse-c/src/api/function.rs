//! Functions.

use super::delete;
use super::prelude::*;
use crate::boundary::{Optional, Unread};
use crate::graph::Outline;
use crate::library::Function;

delete! { TF_DeleteFunction: Box<Function> }

#[c_function]
fn TF_GraphToFunction(
    graph: &Graph,
    name: &str,
    appends_hash: bool,
    body_size: i32,
    #[length(body_size)] body: Option<Vec<Arc<Operation>>>,
    input_count: i32,
    #[length(input_count)] inputs: Vec<Port>,
    output_count: i32,
    #[length(output_count)] outputs: Vec<Port>,
    #[length(output_count)] output_names: Optional<Vec<&str>>,
    _options: Unread,
    description: Option<&str>,
    status: StatusOut,
) -> Result<Box<Function>> {
    let (output_names, controls, control_names) = (output_names.0, Vec::new(), None);
    let outline =
        Outline { name, appends_hash, description, body, inputs, outputs, output_names, controls, control_names };
    graph.read().function(&outline).map(Box::new)
}

#[c_function]
fn TF_GraphToFunctionWithControlOutputs(
    graph: &Graph,
    name: &str,
    appends_hash: bool,
    body_size: i32,
    #[length(body_size)] body: Option<Vec<Arc<Operation>>>,
    input_count: i32,
    #[length(input_count)] inputs: Vec<Port>,
    output_count: i32,
    #[length(output_count)] outputs: Vec<Port>,
    #[length(output_count)] output_names: Optional<Vec<&str>>,
    control_count: i32,
    #[length(control_count)] controls: Vec<Arc<Operation>>,
    #[length(control_count)] control_names: Optional<Vec<&str>>,
    _options: Unread,
    description: Option<&str>,
    status: StatusOut,
) -> Result<Box<Function>> {
    let (output_names, control_names) = (output_names.0, control_names.0);
    let outline =
        Outline { name, appends_hash, description, body, inputs, outputs, output_names, controls, control_names };
    graph.read().function(&outline).map(Box::new)
}

#[c_function]
fn TF_FunctionName(function: &Function) -> *const c_char {
    function.name.as_ptr()
}

#[c_function]
fn TF_FunctionToFunctionDef(function: &Function, out: &mut Buffer, status: StatusOut) -> Result<()> {
    out.write(&function.def)
}

#[c_function]
fn TF_FunctionImportFunctionDef(
    #[length(length)] proto: &[u8],
    length: usize,
    status: StatusOut,
) -> Result<Box<Function>> {
    Function::parse(proto).map(Box::new)
}

#[c_function]
fn TF_FunctionSetAttrValueProto(
    function: &mut Function,
    name: &str,
    #[length(length)] proto: &[u8],
    length: usize,
    status: StatusOut,
) -> Result<()> {
    function.def.attr.insert(name.to_owned(), decode("AttrValue", proto)?);
    Ok(())
}

#[c_function]
fn TF_FunctionGetAttrValueProto(function: &Function, name: &str, out: &mut Buffer, status: StatusOut) -> Result<()> {
    match function.def.attr.get(name) {
        Some(attr) => out.write(attr),
        None => fail!(InvalidArgument, "function '{}' has no attribute '{name}'", function.name),
    }
}

#[c_function]
fn TF_GraphCopyFunction(
    graph: &Graph,
    function: &Function,
    gradient: Option<&Function>,
    status: StatusOut,
) -> Result<()> {
    let library = &mut graph.edit().library;
    library.add(function.clone())?;
    let Some(gradient) = gradient else { return Ok(()) };
    library.add(gradient.clone())?;
    library.add_gradient(&function.name, &gradient.name)
}

#[c_function]
fn TF_GraphRemoveFunction(graph: &Graph, name: &str, status: StatusOut) -> Result<()> {
    graph.edit().library.remove(name)
}

#[c_function]
fn TF_GraphNumFunctions(graph: &Graph) -> i32 {
    graph.read().library.functions.len() as i32
}

#[c_function]
fn TF_GraphGetFunctions(graph: &Graph, #[length(room)] out: Outs<Box<Function>>, room: i32, status: StatusOut) -> i32 {
    let (nodes, room) = (graph.read(), out.room());
    out.fill(nodes.library.functions.values().take(room).map(|function| Box::new(Function::clone(function))))
}
