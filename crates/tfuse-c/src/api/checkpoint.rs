//! `TF_CheckpointReader`.

use super::delete;
use super::prelude::*;
use crate::text::Text;
use tfuse_format::{Checkpoint, Weights, dtype_to_proto};

struct Reader {
    checkpoint: Checkpoint,
    keys: Vec<Text>,
}

delete! { TF_DeleteCheckpointReader: Box<Reader> }

#[c_function]
fn TF_NewCheckpointReader(prefix: &str, status: StatusOut) -> Result<Box<Reader>> {
    let checkpoint = Checkpoint::open(prefix.as_ref(), Weights::Owned)?;
    Ok(Box::new(Reader { keys: checkpoint.keys().into_iter().map(Text::new).collect(), checkpoint }))
}

#[c_function]
fn TF_CheckpointReaderHasTensor(reader: &Reader, key: &str) -> i32 {
    reader.checkpoint.contains(key).into()
}

#[c_function]
fn TF_CheckpointReaderSize(reader: &Reader) -> i32 {
    reader.keys.len() as i32
}

#[c_function]
fn TF_CheckpointReaderGetVariable(reader: &Reader, index: i32) -> Option<*const c_char> {
    reader.keys.get(index as usize).map(Text::as_ptr)
}

#[c_function]
fn TF_CheckpointReaderGetVariableDataType(reader: &Reader, key: &str) -> Result<DataType> {
    Ok(DataType(dtype_to_proto(reader.checkpoint.describe(key)?.0)))
}

#[c_function]
fn TF_CheckpointReaderGetVariableNumDims(reader: &Reader, key: &str) -> Result<i32> {
    Ok(reader.checkpoint.describe(key)?.1.len() as i32)
}

#[c_function]
fn TF_CheckpointReaderGetVariableShape(
    reader: &Reader,
    key: &str,
    #[length(rank)] mut out: Outs<i64>,
    rank: i32,
    status: StatusOut,
) -> Result<()> {
    let (_, shape) = reader.checkpoint.describe(key)?;
    ensure!(shape.len() == out.room(), "'{key}' has the rank {}, not {}", shape.len(), out.room());
    out.push(shape.iter().map(|&size| size as i64));
    Ok(())
}

#[c_function]
fn TF_CheckpointReaderGetTensor(reader: &Reader, key: &str, status: StatusOut) -> Result<Box<Tensor>> {
    let value = reader.checkpoint.read(key)?;
    Tensor::of(DataType(dtype_to_proto(value.dtype())), value).map(Box::new)
}
