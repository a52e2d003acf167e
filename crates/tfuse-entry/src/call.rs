//! One call of a model.

use crate::failure::{Failure, Outcome, Status};
use crate::model::Model;
use crate::ports::{Few, Input, Output};
use smallvec::SmallVec;
use std::cell::Cell;
use std::ops::Range;
use tfuse_runtime::{CallerMemory, Region, default_memory_limit, default_threads};
use tfuse_tensor::{Budget, DType, Result, Tensor};

/// The header's `tfuse_options`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Options {
    workspace: *mut u8,
    workspace_bytes: usize,
    threads: usize,
}

impl Options {
    fn threads(&self) -> usize {
        if self.threads == 0 { default_threads() } else { self.threads }
    }
}

thread_local! {
    /// The strings that this thread was last given.
    static STRINGS: Cell<Vec<Tensor>> = const { Cell::new(Vec::new()) };
}

/// # Safety
/// The pointers are null, or as the model's header describes them.
pub unsafe fn measure(
    model: &Model,
    inputs: *const usize,
    outputs: *mut usize,
    options: Option<&mut Options>,
) -> Outcome<()> {
    // SAFETY: this function's own contract.
    let (sizes, inputs) = unsafe { Input::all(&model.interface, inputs) }?;
    if !outputs.is_null() {
        // SAFETY: this function's own contract.
        unsafe { Output::all(&model.interface, outputs, &sizes) };
    }
    if let Some(options) = options {
        options.workspace_bytes = workspace_bytes(model, &inputs, options)?;
    }
    Ok(())
}

fn workspace_bytes(model: &Model, inputs: &[Input], options: &Options) -> Result<usize> {
    let types: Few<_> = inputs.iter().map(|input| (input.array.port.dtype, &input.shape[..])).collect();
    model.executable.workspace_bytes(&types, options.threads())
}

/// # Safety
/// As for [`measure`].
pub unsafe fn run(model: &Model, inputs: *const usize, outputs: *mut usize, options: Options) -> Outcome<()> {
    // SAFETY: this function's own contract.
    let (sizes, inputs) = unsafe { Input::all(&model.interface, inputs) }?;
    if outputs.is_null() {
        return Err(Status::InvalidArgument.because("the outputs are a null pointer"));
    }
    // SAFETY: this function's own contract.
    let mut outputs = unsafe { Output::all(&model.interface, outputs, &sizes) };
    outputs.iter().try_for_each(Output::check_capacity)?;
    check_arrays(&inputs, &outputs, &options)?;

    // SAFETY: the arrays have been checked, and the caller leaves them alone until it has the status.
    let views = inputs.iter().map(|input| unsafe { input.view() }).collect::<Outcome<Few<_>>>()?;
    // SAFETY: likewise. Only results that are strings outlast this function, and those lie in no region.
    let (results, workspace) = unsafe {
        let workspace = (!options.workspace.is_null()).then(|| Region::new(options.workspace, options.workspace_bytes));
        (outputs.iter().map(|output| output.region()).collect::<Few<_>>(), workspace)
    };
    let (memory, budget) = (CallerMemory { workspace, results: &results }, Budget::with_memory(default_memory_limit()));
    let results = model.executable.run_in(&memory, &views, model, options.threads(), &budget);
    let mut results = results.map_err(|error| explained(error.into(), model, &inputs, &options))?;

    outputs.iter_mut().zip(&results).for_each(|(output, result)| output.report_shape(result.shape()));
    outputs.iter().try_for_each(Output::check_capacity)?;
    // SAFETY: the arrays have been checked, and so has their room.
    outputs.iter().zip(&results).try_for_each(|(output, result)| unsafe { output.write(result) })?;
    results.retain(|result| result.dtype() == DType::String);
    if !results.is_empty() {
        STRINGS.set(results);
    }
    Ok(())
}

/// Measuring takes too long for every call, so a short workspace is told from other lack of memory afterwards.
#[cold]
fn explained(failure: Failure, model: &Model, inputs: &[Input], options: &Options) -> Failure {
    let may_be_short = failure.status == Status::OutOfMemory && !options.workspace.is_null();
    match may_be_short.then(|| workspace_bytes(model, inputs, options)) {
        Some(Ok(needed)) if needed > options.workspace_bytes => Status::ShortWorkspace
            .because(format_args!("the workspace has {} bytes, but this call needs {needed}", options.workspace_bytes)),
        _ => failure,
    }
}

/// Checks each pointer, and that nothing which is written overlaps anything else.
fn check_arrays(inputs: &[Input], outputs: &[Output], options: &Options) -> Outcome<()> {
    if options.workspace.is_null() && options.workspace_bytes > 0 {
        return Err(Status::InvalidArgument.because("the workspace has a size, but is a null pointer"));
    }
    let start = options.workspace.addr();
    let mut spans = SmallVec::<[(Range<usize>, bool, &str); 8]>::new();
    spans.push((start..start.saturating_add(options.workspace_bytes), true, "workspace"));
    let read = inputs.iter().map(|input| (&input.array, false));
    for (array, is_written) in read.chain(outputs.iter().map(|output| (&output.array, true))) {
        spans.push((array.span()?, is_written, &array.port.name));
    }
    spans.sort_unstable_by_key(|(span, ..)| span.start);
    // Of those that start earlier, the one that reaches furthest. Any that overlap it are only read.
    let mut furthest: Option<&(Range<usize>, bool, &str)> = None;
    for own in spans.iter().filter(|(span, ..)| !span.is_empty()) {
        if let Some(other) = furthest.filter(|other| other.0.end > own.0.start && (other.1 || own.1)) {
            return Err(Status::InvalidArgument.because(format_args!("'{}' and '{}' overlap", other.2, own.2)));
        }
        furthest = furthest.filter(|other| other.0.end >= own.0.end).or(Some(own));
    }
    Ok(())
}
