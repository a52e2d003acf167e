//! The ops that parse `tf.Example` and `tf.SequenceExample`. They differ mostly in where they keep their keys.

use super::features::Parser;
use crate::ops::prelude::*;
use rustc_hash::FxHashSet;
use tfuse_tensor::Bytes;

/// The strings of an input that is a vector of keys, or a list of single keys.
fn keys(cx: &Import, input: usize) -> Result<Vec<Bytes>> {
    let mut keys = Vec::new();
    for &value in cx.argument::<&[Value]>(input)? {
        keys.extend_from_slice(cx.constant(value)?.as_slice()?);
    }
    Ok(keys)
}

fn are_among(keys: &[Bytes], set: Vec<Bytes>) -> Vec<bool> {
    let set = FxHashSet::from_iter(set);
    keys.iter().map(|key| set.contains(key)).collect()
}

#[tf_op("ParseExampleV2")]
fn parse_example_v2(cx: &Import, serialized: Value, names: Value) -> Result<Vec<Value>> {
    let mut parser = Parser::new(cx, serialized, Some(names), cx.rank(serialized)? > 0)?;
    let features = [
        parser.sparse(keys(cx, 2)?, "sparse_types")?,
        parser.dense(keys(cx, 3)?, "Tdense", "dense_shapes", cx.argument(5)?)?,
        parser.ragged(keys(cx, 4)?, "ragged_value_types", "ragged_split_types")?,
    ];
    parser.finish(&features, None)
}

#[tf_op("ParseExample")]
fn parse_example(cx: &Import, serialized: Value, names: Value) -> Result<Vec<Value>> {
    let mut parser = Parser::new(cx, serialized, Some(names), true)?;
    let features = [
        parser.sparse(keys(cx, 2)?, "sparse_types")?,
        parser.dense(keys(cx, 3)?, "Tdense", "dense_shapes", cx.argument(4)?)?,
    ];
    parser.finish(&features, None)
}

#[tf_op("ParseSingleExample")]
fn parse_single_example(cx: &Import, serialized: Value, defaults: &[Value]) -> Result<Vec<Value>> {
    let mut parser = Parser::new(cx, serialized, None, false)?;
    let features = [
        parser.sparse(cx.attr("sparse_keys")?, "sparse_types")?,
        parser.dense(cx.attr("dense_keys")?, "Tdense", "dense_shapes", defaults)?,
    ];
    parser.finish(&features, None)
}

#[tf_op("ParseSequenceExampleV2")]
fn parse_sequence_example_v2(cx: &Import, serialized: Value, names: Value) -> Result<Vec<Value>> {
    let mut parser = Parser::new(cx, serialized, Some(names), cx.rank(serialized)? > 0)?;
    let context = [
        parser.sparse(keys(cx, 2)?, "context_sparse_types")?,
        parser.context(keys(cx, 3)?, cx.argument(9)?)?,
        parser.ragged(keys(cx, 4)?, "context_ragged_value_types", "context_ragged_split_types")?,
    ];
    let lists = [
        parser.sparse(keys(cx, 5)?, "feature_list_sparse_types")?,
        parser.steps(keys(cx, 6)?, cx.constant(cx.argument(8)?)?.as_slice()?)?,
        parser.ragged(keys(cx, 7)?, "feature_list_ragged_value_types", "feature_list_ragged_split_types")?,
    ];
    parser.finish(&context, Some(&lists))
}

#[tf_op("ParseSequenceExample", ignores = ["Ncontext_dense"])]
fn parse_sequence_example(cx: &Import, serialized: Value, names: Value, defaults: &[Value]) -> Result<Vec<Value>> {
    let mut parser = Parser::new(cx, serialized, Some(names), true)?;
    let context = [
        parser.sparse(cx.attr("context_sparse_keys")?, "context_sparse_types")?,
        parser.context(cx.attr("context_dense_keys")?, defaults)?,
    ];
    let dense_keys: Vec<Bytes> = cx.attr("feature_list_dense_keys")?;
    let may_be_missing = are_among(&dense_keys, cx.attr("feature_list_dense_missing_assumed_empty")?);
    let lists = [
        parser.sparse(cx.attr("feature_list_sparse_keys")?, "feature_list_sparse_types")?,
        parser.steps(dense_keys, &may_be_missing)?,
    ];
    parser.finish(&context, Some(&lists))
}

#[tf_op("ParseSingleSequenceExample")]
fn parse_single_sequence_example(cx: &Import, serialized: Value) -> Result<Vec<Value>> {
    let mut parser = Parser::new(cx, serialized, Some(cx.argument(7)?), false)?;
    let context =
        [parser.sparse(keys(cx, 2)?, "context_sparse_types")?, parser.context(keys(cx, 3)?, cx.argument(6)?)?];
    let dense_keys = keys(cx, 5)?;
    let (dense_count, may_be_missing) = (dense_keys.len(), are_among(&dense_keys, keys(cx, 1)?));
    let lists = [parser.sparse(keys(cx, 4)?, "feature_list_sparse_types")?, parser.steps(dense_keys, &may_be_missing)?];
    let mut outputs = parser.finish(&context, Some(&lists))?;
    // This op alone does not give the lengths of its dense lists.
    outputs.truncate(outputs.len() - dense_count);
    Ok(outputs)
}
