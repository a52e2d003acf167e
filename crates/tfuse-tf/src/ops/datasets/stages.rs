//! The ops that make a dataset.

use super::{Callee, Dataset, Stage, components};
use crate::ops::array::with_rank;
use crate::ops::control::require;
use crate::ops::prelude::*;
use tfuse_tensor::Bytes;

fn describe(cx: &Import, stage: Stage, sources: &[Value], operands: &[Value]) -> Result<Value> {
    let dtypes = if matches!(stage, Stage::Single | Stage::Slices) { "Toutput_types" } else { "output_types" };
    let dataset = Dataset { stage, source_count: sources.len(), components: components(cx, dtypes)? };
    cx.host(dataset, &[sources, operands].concat(), Type::scalar(DType::Variant))
}

#[tf_op("RangeDataset", ignores = ["metadata", "replicate_on_split"])]
fn range(cx: &Import, start: Value, stop: Value, step: Value) -> Result<Value> {
    let step = with_rank(cx, step, 0)?;
    require(cx, cx.not_equal(step, 0.0)?, "the step must not be zero")?;
    describe(cx, Stage::Range, &[], &[with_rank(cx, start, 0)?, with_rank(cx, stop, 0)?, step])
}

#[tf_op("TensorDataset", ignores = ["metadata"])]
fn single(cx: &Import, tensors: &[Value]) -> Result<Value> {
    describe(cx, Stage::Single, &[], tensors)
}

#[tf_op("TensorSliceDataset", ignores = ["metadata", "replicate_on_split", "is_files"])]
fn slices(cx: &Import, tensors: &[Value]) -> Result<Value> {
    describe(cx, Stage::Slices, &[], tensors)
}

#[tf_op("MapDataset", "ParallelMapDatasetV2", "ParallelMapDataset", "ExperimentalMapDataset", ignores = [
    "metadata", "use_inter_op_parallelism", "preserve_cardinality", "force_synchronous", "deterministic", "sloppy",
    "use_unbounded_threadpool",
])]
fn map(cx: &Import, source: Value, captured: &[Value]) -> Result<Value> {
    describe(cx, Stage::Map(Callee::new(&cx.attr("f")?)), &[source], captured)
}

#[tf_op("FilterDataset", ignores = ["metadata"])]
fn filter(cx: &Import, source: Value, captured: &[Value]) -> Result<Value> {
    describe(cx, Stage::Filter(Callee::new(&cx.attr("predicate")?)), &[source], captured)
}

#[tf_op("TakeWhileDataset", "ExperimentalTakeWhileDataset", ignores = ["metadata"])]
fn take_while(cx: &Import, source: Value, captured: &[Value]) -> Result<Value> {
    describe(cx, Stage::TakeWhile(Callee::new(&cx.attr("predicate")?)), &[source], captured)
}

#[tf_op("ScanDataset", "ExperimentalScanDataset", ignores = ["metadata", "preserve_cardinality", "use_default_device"])]
fn scan(cx: &Import, source: Value, initial: &[Value], captured: &[Value]) -> Result<Value> {
    describe(cx, Stage::Scan(Callee::new(&cx.attr("f")?), initial.len()), &[source], &[initial, captured].concat())
}

#[tf_op("TakeDataset", ignores = ["metadata"])]
fn take(cx: &Import, source: Value, count: Value) -> Result<Value> {
    describe(cx, Stage::Take, &[source], &[with_rank(cx, count, 0)?])
}

#[tf_op("SkipDataset", ignores = ["metadata"])]
fn skip(cx: &Import, source: Value, count: Value) -> Result<Value> {
    describe(cx, Stage::Skip, &[source], &[with_rank(cx, count, 0)?])
}

#[tf_op("RepeatDataset", ignores = ["metadata"])]
fn repeat(cx: &Import, source: Value, count: Value) -> Result<Value> {
    describe(cx, Stage::Repeat, &[source], &[with_rank(cx, count, 0)?])
}

#[tf_op("BatchDatasetV2", "BatchDataset", ignores = ["metadata", "parallel_copy"])]
fn batch(cx: &Import, source: Value, size: Value, drop_remainder: Option<Value>) -> Result<Value> {
    let size = with_rank(cx, size, 0)?;
    require(cx, cx.less(0.0, size)?, "the batch size must be greater than zero")?;
    let drop_remainder = drop_remainder.map_or_else(|| cx.scalar(DType::Bool, false), |x| with_rank(cx, x, 0))?;
    describe(cx, Stage::Batch, &[source], &[size, drop_remainder])
}

#[tf_op("ParallelBatchDataset", ignores = ["metadata", "parallel_copy", "deterministic"])]
fn parallel_batch(cx: &Import, source: Value, size: Value, _threads: Value, drop_remainder: Value) -> Result<Value> {
    batch(cx, source, size, Some(drop_remainder))
}

#[tf_op("ZipDataset", ignores = ["metadata"])]
fn zip(cx: &Import, sources: &[Value]) -> Result<Value> {
    ensure!(!sources.is_empty(), "there is no dataset to zip");
    describe(cx, Stage::Zip, sources, &[])
}

#[tf_op("ConcatenateDataset", ignores = ["metadata"])]
fn concatenate(cx: &Import, first: Value, second: Value) -> Result<Value> {
    describe(cx, Stage::Concatenate, &[first, second], &[])
}

#[tf_op("CacheDatasetV2", "CacheDataset", ignores = ["metadata"])]
fn cache(cx: &Import, source: Value, file: Value) -> Result<Value> {
    if cx.as_constant(file) != Some(Tensor::scalar(Bytes::new())) {
        unsupported!("a call may not keep a cache in a file");
    }
    describe(cx, Stage::Cache, &[source], &[])
}

#[tf_op("DummyMemoryCache")]
fn dummy_memory_cache(cx: &Import) -> Result<Value> {
    cx.zeros(DType::Resource, [0; 0])
}

/// These only steer how fast TensorFlow makes the elements.
#[tf_op(
    "PrefetchDataset", "OptionsDataset", "ModelDataset", "FinalizeDataset", "OptimizeDataset", "OptimizeDatasetV2",
    "MaxIntraOpParallelismDataset", "ExperimentalMaxIntraOpParallelismDataset", "PrivateThreadPoolDataset",
    "ExperimentalPrivateThreadPoolDataset", "RewriteDataset",
    ignores = [
        "metadata", "output_types", "output_shapes", "slack_period", "legacy_autotune", "buffer_size_min",
        "serialized_options", "algorithm", "cpu_budget", "ram_budget", "has_captured_ref", "optimization_configs",
    ]
)]
fn unchanged(_: &Import, source: Value) -> Result<Value> {
    Ok(source)
}
