//! Function calls, which are inlined.

use super::prelude::*;

#[tf_op("StatefulPartitionedCall", "PartitionedCall", ignores = ["config", "config_proto", "executor_type"])]
fn partitioned_call(cx: &Import, arguments: &[Value]) -> Result<Vec<Value>> {
    cx.call(&cx.attr("f")?, arguments)
}
