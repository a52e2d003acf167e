//! Function calls, which are inlined.

use super::prelude::*;

#[tf_op("StatefulPartitionedCall", "PartitionedCall", ignores = ["config", "config_proto", "executor_type"])]
fn partitioned_call(cx: &Import, arguments: &[Value]) -> Result<Vec<Value>> {
    cx.call(&cx.attr("f")?, arguments)
}

/// Batching across calls only changes how fast the answer comes.
#[tf_op("BatchFunction", ignores = [
    "num_batch_threads", "max_batch_size", "batch_timeout_micros", "max_enqueued_batches", "allowed_batch_sizes",
    "container", "shared_name", "batching_queue", "low_priority_max_batch_size", "low_priority_batch_timeout_micros",
    "low_priority_allowed_batch_sizes", "low_priority_max_enqueued_batches", "mixed_priority_policy",
    "batch_padding_policy", "enable_large_batch_splitting",
])]
fn batch_function(cx: &Import, batched: &[Value], captured: &[Value]) -> Result<Vec<Value>> {
    cx.call(&cx.attr("f")?, &[batched, captured].concat())
}
