//! Importing a `GraphDef`.

use super::delete;
use super::prelude::*;
use crate::boundary::{RawPort, Value};
use crate::graph::{CONTROL, ImportOptions, Imported};
use crate::text::Text;
use tfuse_tensor::called;

/// `TF_ImportGraphDefResults`: arrays that C borrows.
struct Results {
    outputs: Vec<RawPort>,
    operations: Vec<*const Operation>,
    missing_names: Vec<*const c_char>,
    missing_indexes: Vec<i32>,
    _texts: Vec<Text>,
}

delete! { TF_DeleteImportGraphDefOptions: Box<ImportOptions>, TF_DeleteImportGraphDefResults: Box<Results> }

#[c_function]
fn TF_NewImportGraphDefOptions() -> Box<ImportOptions> {
    Box::default()
}

/// Each row is a function that changes the options. A bad argument fails the import that takes them.
macro_rules! setters {
    ($($function:ident($options:ident $(, $name:ident: $type:ty)+) => $change:expr;)+) => {$(
        #[c_function]
        fn $function($options: &mut ImportOptions $(, $name: Result<$type>)+) {
            let changed = called(|| {
                $(let $name = $name?;)+
                $change;
                Ok(())
            });
            if let Err(error) = changed {
                $options.error = Some(Error::at(error, stringify!($function)));
            }
        }
    )+};
}

setters! {
    TF_ImportGraphDefOptionsSetPrefix(options, prefix: &str) => options.prefix = prefix.to_owned();
    TF_ImportGraphDefOptionsSetDefaultDevice(options, device: &str) => options.default_device = device.to_owned();
    TF_ImportGraphDefOptionsSetUniquifyNames(options, is_on: bool) => options.uniquify_names = is_on;
    TF_ImportGraphDefOptionsSetUniquifyPrefix(options, is_on: bool) => options.uniquify_prefix = is_on;
    TF_ImportGraphDefOptionsAddInputMapping(options, node: &str, index: i32, tensor: Port) =>
        options.mappings.insert((node.to_owned(), index), tensor);
    TF_ImportGraphDefOptionsRemapControlDependency(options, node: &str, operation: Arc<Operation>) =>
        options.mappings.insert((node.to_owned(), CONTROL), Port { operation, index: CONTROL });
    TF_ImportGraphDefOptionsAddControlDependency(options, operation: Arc<Operation>) =>
        options.control_dependencies.push(operation);
    TF_ImportGraphDefOptionsAddReturnOutput(options, node: &str, index: i32) =>
        options.return_outputs.push((node.to_owned(), index));
    TF_ImportGraphDefOptionsAddReturnOperation(options, node: &str) => options.return_operations.push(node.to_owned());
}

#[c_function]
fn TF_ImportGraphDefOptionsNumReturnOutputs(options: &ImportOptions) -> i32 {
    options.return_outputs.len() as i32
}

#[c_function]
fn TF_ImportGraphDefOptionsNumReturnOperations(options: &ImportOptions) -> i32 {
    options.return_operations.len() as i32
}

fn import(graph: &Graph, file: &Buffer, options: &ImportOptions) -> Result<Imported> {
    let file = decode("GraphDef", file.bytes()?)?;
    graph.write().import(file, options)
}

#[c_function]
fn TF_GraphImportGraphDef(graph: &Graph, file: &Buffer, options: &ImportOptions, status: StatusOut) -> Result<()> {
    import(graph, file, options).map(drop)
}

#[c_function]
fn TF_GraphImportGraphDefWithReturnOutputs(
    graph: &Graph,
    file: &Buffer,
    options: &ImportOptions,
    #[length(room)] mut out: Outs<Port>,
    room: i32,
    status: StatusOut,
) -> Result<()> {
    let wanted = options.return_outputs.len();
    ensure!(wanted == out.room(), "the options ask for {wanted} outputs, and there is room for {}", out.room());
    import(graph, file, options).map(|imported| _ = out.push(imported.outputs))
}

#[c_function]
fn TF_GraphImportGraphDefWithResults(
    graph: &Graph,
    file: &Buffer,
    options: &ImportOptions,
    status: StatusOut,
) -> Result<Box<Results>> {
    let Imported { outputs, operations, missing } = import(graph, file, options)?;
    let (texts, missing_indexes): (Vec<_>, _) = missing.iter().map(|(name, index)| (Text::new(name), index)).unzip();
    Ok(Box::new(Results {
        outputs: outputs.into_iter().map(Value::into_raw).collect(),
        operations: operations.iter().map(Arc::as_ptr).collect(),
        missing_names: texts.iter().map(Text::as_ptr).collect(),
        missing_indexes,
        _texts: texts,
    }))
}

fn lend<T>(items: &[T], count: Out<i32>, first: Out<*const T>) {
    count.set(items.len() as i32);
    first.set(items.as_ptr());
}

#[c_function]
fn TF_ImportGraphDefResultsReturnOutputs(results: &Results, count: Out<i32>, outputs: Out<*const RawPort>) {
    lend(&results.outputs, count, outputs);
}

#[c_function]
fn TF_ImportGraphDefResultsReturnOperations(
    results: &Results,
    count: Out<i32>,
    operations: Out<*const *const Operation>,
) {
    lend(&results.operations, count, operations);
}

#[c_function]
fn TF_ImportGraphDefResultsMissingUnusedInputMappings(
    results: &Results,
    count: Out<i32>,
    names: Out<*const *const c_char>,
    indexes: Out<*const i32>,
) {
    lend(&results.missing_names, count, names);
    indexes.set(results.missing_indexes.as_ptr());
}
