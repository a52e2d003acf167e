//! Reads a handwritten digit with the example model, compiled ahead of time. docs/embedding.md says how to build it.

#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_int, c_void};
use tfuse_embed as _;

/// `digits_inputs` in the header.
#[repr(C)]
struct Inputs {
    batch: usize,
    image: *const f32,
}

/// `digits_outputs`, which has one member.
#[repr(C)]
struct Outputs {
    data: *mut f32,
    capacity: usize,
    count: usize,
    shape: [usize; 2],
}

unsafe extern "C" {
    fn digits_run(inputs: &Inputs, outputs: &mut Outputs, options: *const c_void) -> c_int;
    fn tfuse_last_error() -> *const c_char;
}

fn probabilities(images: &[[[f32; 8]; 8]]) -> Result<Vec<[f32; 10]>, String> {
    let mut rows = vec![[0.0; 10]; images.len()];
    let inputs = Inputs { batch: images.len(), image: images.as_ptr().cast() };
    let mut outputs = Outputs { data: rows.as_mut_ptr().cast(), capacity: 10 * rows.len(), count: 0, shape: [0; 2] };
    // SAFETY: the structs are the header's, and the arrays are as long as they say.
    match unsafe { digits_run(&inputs, &mut outputs, std::ptr::null()) } {
        0 => Ok(rows),
        // SAFETY: the text is terminated, and lasts until this thread's next failure.
        _ => Err(unsafe { CStr::from_ptr(tfuse_last_error()) }.to_string_lossy().into_owned()),
    }
}

fn main() -> Result<(), String> {
    let seven: [[u8; 8]; 8] = [
        [0, 0, 2, 13, 16, 9, 0, 0],
        [0, 0, 12, 12, 7, 16, 3, 0],
        [0, 1, 14, 3, 0, 16, 4, 0],
        [0, 0, 0, 4, 10, 16, 6, 0],
        [0, 0, 0, 13, 16, 16, 9, 0],
        [0, 0, 0, 5, 13, 1, 0, 0],
        [0, 0, 0, 11, 9, 0, 0, 0],
        [0, 0, 1, 16, 4, 0, 0, 0],
    ];
    for row in probabilities(&[seven.map(|row| row.map(f32::from))])? {
        let (digit, probability) = (0..).zip(row).max_by(|a, b| a.1.total_cmp(&b.1)).expect("there are ten");
        println!("{digit}, with probability {probability:.2}");
    }
    Ok(())
}
