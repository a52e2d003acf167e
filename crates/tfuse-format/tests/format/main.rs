//! `tests/fixtures/make.py` writes the files that these tests read.

mod checkpoints;
mod models;
mod op_signatures;
mod tensors;

use std::fmt::Debug;
use std::fs;
use std::path::{Path, PathBuf};
use tfuse_tensor::{Bytes, Complex32, Complex64, DType, Result, Tensor, bf16, f16};

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)
}

fn fixture_bytes(name: &str) -> Vec<u8> {
    fs::read(fixture(name)).unwrap()
}

/// Writes a file, with the folders above it.
fn write(folder: &Path, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
    let path = folder.join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(&path, content).unwrap();
    path
}

#[track_caller]
fn assert_fails<T: Debug>(result: Result<T>, parts: &[&str]) {
    let message = result.unwrap_err().to_string();
    assert!(parts.iter().all(|part| message.contains(part)), "{message:?} lacks one of {parts:?}");
}

/// The bytes cut short, and with one byte changed, at every `step`th offset.
fn damaged(bytes: &[u8], step: usize) -> impl Iterator<Item = Vec<u8>> {
    (0..bytes.len()).step_by(step).flat_map(move |offset| {
        let mut changed = bytes.to_vec();
        changed[offset] ^= 1 << (offset % 8);
        [bytes[..offset].to_vec(), changed]
    })
}

fn words() -> Tensor {
    let words = [&b""[..], b"one", b"\xff\x00", &b"long".repeat(50)];
    Tensor::vector(words.map(Bytes::copy_from_slice).to_vec())
}

/// The tensors that the fixtures hold under the names of their dtypes.
fn every_dtype() -> Vec<Tensor> {
    fn counts<T: tfuse_tensor::Element>(convert: impl Fn(u8) -> T) -> Tensor {
        Tensor::new(&[2, 3], (0..6).map(convert).collect()).unwrap()
    }
    let integers = DType::ALL.iter().filter(|dtype| dtype.is_integer());
    let mut tensors: Vec<_> = integers.map(|&dtype| Tensor::from_integers(dtype, &[2, 3], 0..6).unwrap()).collect();
    tensors.extend([counts(f16::from), counts(bf16::from), counts(f32::from), counts(f64::from)]);
    tensors.extend([counts(|x| Complex32::new(x.into(), 0.0)), counts(|x| Complex64::new(x.into(), 0.0))]);
    tensors.extend([counts(|x| x % 2 == 1), words()]);
    tensors
}
