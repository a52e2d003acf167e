//! Saves an input for each line that panics, and goes on, so that one run finds many faults.

use crate::targets::Target;
use std::panic::{catch_unwind, set_hook};
use std::path::Path;
use std::sync::Mutex;

static INPUT: Mutex<Vec<u8>> = Mutex::new(Vec::new());

/// The hook also sees the panics that tfuse turns into errors, and those of other threads.
pub fn record_panics(target: &'static str) {
    set_hook(Box::new(move |panic| {
        let place = panic.location().map(|it| format!("{}-{}", it.file().replace(['/', '.'], "_"), it.line()));
        let path = Path::new("../../findings").join(format!("{target}-panic-{}", place.unwrap_or_default()));
        if !path.exists() {
            let report = format!("{panic}\n{}", std::backtrace::Backtrace::force_capture());
            std::fs::write(&path, &*INPUT.lock().unwrap()).unwrap();
            std::fs::write(path.with_extension("txt"), report).unwrap();
        }
    }));
}

pub fn watch(data: &[u8], target: Target) {
    data.clone_into(&mut INPUT.lock().unwrap());
    _ = catch_unwind(|| {
        let Err(error) = target(data).map_err(|error| error.to_string()) else { return };
        // The compiler's checks on its own work. An error may also quote its input.
        let says = |words| error.contains(words) && !String::from_utf8_lossy(data).contains(words);
        assert!(!says("after the pass"), "{error}");
        assert!(!says("a kernel would touch"), "{error}");
    });
}
