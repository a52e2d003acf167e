//! Ops that read the model's own checkpoint, whatever file the graph names, or in a session the one that it is given.

use crate::graph::{ModelFolder, RestoreNamedFile};
use crate::ops::prelude::*;
use itertools::izip;
use tfuse_ir::{Failure, Op};
use tfuse_tensor::Bytes;

#[tf_op("RestoreV2", "RestoreSlice", "Restore", ignores = ["preferred_shard"])]
fn restore(cx: &Import, file: Value, keys: Value, slices: Option<Value>) -> Result<Vec<Value>> {
    if let Some(named) = cx.named_files()? {
        let dtypes = if cx.op_name() == "RestoreV2" { cx.attr("dtypes")? } else { vec![cx.output_dtype(0)?] };
        let slices = slices.map_or_else(|| cx.literal(Tensor::scalar(Bytes::new())), Ok)?;
        let op = RestoreNamedFile(ModelFolder::of(cx.graph()?.file()).ok());
        let types = dtypes.into_iter().map(Type::unranked).collect();
        return cx.host_multi(op, &[vec![file, keys, slices], named].concat(), types);
    }
    let Some(checkpoint) = cx.graph()?.checkpoint() else {
        unsupported!("the op reads a checkpoint, which only a SavedModel's restore op may do");
    };
    let keys = cx.constant(keys)?;
    let slices = slices.map_or_else(|| Tensor::zeros(DType::String, keys.shape()), |slices| cx.constant(slices))?;
    let dtypes = cx.attr_or("dtypes", Vec::new())?;
    let read = |(index, key, slice): (usize, &Bytes, &Bytes)| {
        let (key, slice) = (String::from_utf8_lossy(key), String::from_utf8_lossy(slice));
        if dtypes.get(index) != Some(&DType::Variant) {
            return cx.literal(checkpoint.read_slice(&key, &slice)?);
        }
        // It is an iterator's state or the like, which must not stop the other tensors from being restored.
        let failure = Failure { unsupported: true, message: format!("'{key}' is a variant, which cannot be restored") };
        Ok(cx.declared(Op::Fail(failure), &[], vec![Type::unranked(DType::Variant)])[0])
    };
    izip!(0.., keys.as_slice()?, slices.as_slice()?).map(read).collect()
}
