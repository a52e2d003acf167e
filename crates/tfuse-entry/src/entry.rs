//! The functions that objects and programs call.

use crate::call::{self, Options};
use crate::failure::{Outcome, Status};
use crate::model::{Model, Parts};
use std::cell::RefCell;
use std::ffi::{CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::{AcqRel, Acquire};
use tfuse_image::{Builder, Descriptor, Span, VERSION};
use tfuse_ir::Check;

thread_local! {
    static LAST_ERROR: RefCell<CString> = RefCell::default();
}

/// # Safety
/// The pointers are null, or as the object's header describes them.
#[unsafe(no_mangle)]
unsafe extern "C" fn tfuse_run(
    inputs: *const i64,
    outputs: *mut usize,
    options: Option<&Options>,
    descriptor: &'static Descriptor,
) -> Status {
    // SAFETY: this function's own contract.
    reported(|| unsafe { call::run(loaded(descriptor)?, inputs, outputs, options.copied().unwrap_or_default()) })
}

/// # Safety
/// As for [`tfuse_run`].
#[unsafe(no_mangle)]
unsafe extern "C" fn tfuse_measure(
    inputs: *const i64,
    outputs: *mut usize,
    options: Option<&mut Options>,
    descriptor: &'static Descriptor,
) -> Status {
    // SAFETY: this function's own contract.
    reported(|| unsafe { call::measure(loaded(descriptor)?, inputs, outputs, options) })
}

#[unsafe(no_mangle)]
extern "C" fn tfuse_last_error() -> *const c_char {
    LAST_ERROR.try_with(|message| message.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}

/// The one op that is too common and too small to be worth leaving out.
#[unsafe(export_name = "tfuse_op_Check")]
static CHECK: Builder = |attributes| {
    let check: Check = tfuse_image::decode(attributes)?;
    Ok(Box::new(move |_, symbols, _| check.run(symbols).map(|()| Vec::new())))
};

fn reported(work: impl FnOnce() -> Outcome<()>) -> Status {
    let outcome = catch_unwind(AssertUnwindSafe(work));
    let Err(failure) = outcome.unwrap_or_else(|_| Err(Status::Internal.because("this is a bug in tfuse"))) else {
        return Status::Ok;
    };
    let message = CString::new(failure.message.replace('\0', "\\0")).unwrap_or_default();
    // A thread that is ending still gets the status.
    _ = LAST_ERROR.try_with(|last| last.replace(message));
    failure.status
}

/// Takes no lock, so that a fork at any moment leaves the child able to load.
fn loaded(descriptor: &'static Descriptor) -> Outcome<&'static Model> {
    if descriptor.version != VERSION {
        let message = format!("the object has format {}, but this runtime reads {VERSION}", descriptor.version);
        return Err(Status::Unsupported.because(message));
    }
    let mut model = descriptor.loaded.load(Acquire);
    if model.is_null() {
        let Descriptor { text, image, weights, builders, .. } = descriptor;
        let parts =
            Parts { text: slice(text), image: slice(image), weights: slice(weights), builders: slice(builders) };
        let fresh = Box::into_raw(Box::new(Model::load(&parts)?));
        model = match descriptor.loaded.compare_exchange(model, fresh.cast(), AcqRel, Acquire) {
            Ok(_) => fresh.cast(),
            Err(first) => {
                // SAFETY: another thread was first, so this box was never published.
                drop(unsafe { Box::from_raw(fresh) });
                first
            }
        };
    }
    // SAFETY: only a boxed model is published there, and it is never freed.
    Ok(unsafe { &*model.cast() })
}

fn slice<T>(span: &'static Span<T>) -> &'static [T] {
    // SAFETY: the compiler points each of a descriptor's spans at that many items in the object, which never change.
    unsafe { std::slice::from_raw_parts(span.start, span.count) }
}
