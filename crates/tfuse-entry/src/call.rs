//! One call of a model.

use crate::failure::{Failure, Outcome, Status};
use crate::model::Model;
use crate::ports::{Input, Output, split_inputs};
use smallvec::SmallVec;
use std::cell::Cell;
use std::ops::Range;
use tfuse_image::Port;
use tfuse_runtime::{CallerMemory, Region, default_memory_limit, default_threads};
use tfuse_tensor::{Budget, DType, Tensor};

type Few<T> = SmallVec<[T; 4]>;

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
    inputs: *const i64,
    outputs: *mut usize,
    options: Option<&mut Options>,
) -> Outcome<()> {
    // SAFETY: this function's own contract.
    let (sizes, _) = unsafe { split_inputs(&model.interface, inputs) }?;
    if !outputs.is_null() {
        // SAFETY: this function's own contract.
        unsafe { Output::all(&model.interface, outputs, sizes) }.for_each(drop);
    }
    let needed = workspace_bytes(model, sizes, options.as_deref().unwrap_or(&Options::default()))?;
    options.into_iter().for_each(|options| options.workspace_bytes = needed);
    Ok(())
}

fn workspace_bytes(model: &Model, sizes: &[i64], options: &Options) -> Outcome<usize> {
    let inputs = model.interface.inputs.iter().map(|port| Input::new(port, 0, sizes)).collect::<Outcome<Vec<_>>>()?;
    let types: Vec<_> = inputs.iter().map(|input| (input.array.port.dtype, &input.shape[..])).collect();
    Ok(model.executable.workspace_bytes(&types, options.threads())?)
}

/// A whole call of a small model takes a microsecond, so the lists here are filled in place, and never moved.
///
/// # Safety
/// As for [`measure`].
pub unsafe fn run(model: &Model, inputs: *const i64, words: *mut usize, options: Options) -> Outcome<()> {
    // SAFETY: this function's own contract.
    let (sizes, addresses) = unsafe { split_inputs(&model.interface, inputs) }?;
    if words.is_null() {
        return Err(Status::InvalidArgument.because("the outputs are a null pointer"));
    }
    let (mut spans, mut views) = (SmallVec::<[Span; 8]>::new(), Few::new());
    for (port, &address) in model.interface.inputs.iter().zip(addresses) {
        let input = Input::new(port, address, sizes)?;
        spans.push(Span { addresses: input.array.span()?, is_written: false, port: Some(port) });
        // SAFETY: the array has been checked, and the caller leaves it alone until it has the status.
        views.push(unsafe { input.view() }?);
    }
    let (mut outputs, mut regions) = (Few::new(), Few::new());
    // SAFETY: this function's own contract.
    for output in unsafe { Output::all(&model.interface, words, sizes) } {
        output.check_capacity()?;
        spans.push(Span { addresses: output.array.span()?, is_written: true, port: Some(output.array.port) });
        // SAFETY: it is used only if it overlaps nothing. Of the results only strings, which lie in no region, outlast
        // this function.
        regions.push(unsafe { output.region() });
        outputs.push(output);
    }
    let Options { workspace: start, workspace_bytes: bytes, .. } = options;
    if start.is_null() && bytes > 0 {
        return Err(Status::InvalidArgument.because("the workspace has a size, but is a null pointer"));
    }
    spans.push(Span { addresses: start.addr()..start.addr().saturating_add(bytes), is_written: true, port: None });
    check_apart(&mut spans)?;

    // SAFETY: the caller lends it for this call, and it overlaps nothing.
    let workspace = (!start.is_null()).then(|| unsafe { Region::new(start, bytes) });
    let (memory, budget) = (CallerMemory { workspace, results: &regions }, Budget::with_memory(default_memory_limit()));
    let results = model.executable.run_in(&memory, &views, model, options.threads(), &budget);
    let mut results = results.map_err(|error| explained(error.into(), model, sizes, &options))?;

    outputs.iter_mut().zip(&results).for_each(|(output, result)| output.complete_shape(result));
    for (output, result) in outputs.iter().zip(&results) {
        output.check_capacity()?;
        // SAFETY: the array has been checked, and overlaps nothing.
        unsafe { output.write(result) }?;
    }
    if results.iter().any(|result| result.dtype() == DType::String) {
        results.retain(|result| result.dtype() == DType::String);
        STRINGS.set(results);
    }
    Ok(())
}

/// Measuring takes too long for every call, so a short workspace is told from other lack of memory afterwards.
#[cold]
fn explained(failure: Failure, model: &Model, sizes: &[i64], options: &Options) -> Failure {
    let may_be_short = failure.status == Status::OutOfMemory && !options.workspace.is_null();
    match may_be_short.then(|| workspace_bytes(model, sizes, options)) {
        Some(Ok(needed)) if needed > options.workspace_bytes => Status::ShortWorkspace
            .because(format_args!("the workspace has {} bytes, but this call needs {needed}", options.workspace_bytes)),
        _ => failure,
    }
}

struct Span<'a> {
    addresses: Range<usize>,
    is_written: bool,
    /// The workspace has none.
    port: Option<&'a Port>,
}

/// Fails if anything that is written overlaps anything else.
fn check_apart(spans: &mut [Span]) -> Outcome<()> {
    spans.sort_unstable_by_key(|span| span.addresses.start);
    // Of those that start earlier, the one that reaches furthest. Any that overlap it are only read.
    let mut furthest: Option<&Span> = None;
    for own in spans.iter().filter(|span| !span.addresses.is_empty()) {
        let clashes = |other: &&Span| other.addresses.end > own.addresses.start && (other.is_written || own.is_written);
        if let Some(other) = furthest.filter(clashes) {
            let [first, second] = [other, own].map(|span| span.port.map_or("workspace", |port| &port.name));
            return Err(Status::InvalidArgument.because(format_args!("'{first}' and '{second}' overlap")));
        }
        furthest = furthest.filter(|other| other.addresses.end >= own.addresses.end).or(Some(own));
    }
    Ok(())
}
