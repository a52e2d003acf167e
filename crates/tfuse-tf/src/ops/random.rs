//! Random numbers.

use super::prelude::*;
use tfuse_host::random::{Distribution, Generator, KeyAndCounter, Multinomial, Sample, Shuffle, SkipGenerator, Source};
use tfuse_tensor::Dim;

/// TensorFlow's number for the only algorithm of its CPU kernels.
const PHILOX: i32 = 1;

/// The source that the node's form asks for, and the node's inputs with the source's at the end.
fn sourced(cx: &Import) -> Result<(Source, Vec<Value>)> {
    let forms = [
        (Source::Variable, &["resource", "algorithm"][..]),
        (Source::KeyAndCounter, &["key", "counter", "alg"]),
        (Source::Seed, &["seed"]),
    ];
    let mut inputs = cx.inputs();
    for (source, names) in forms {
        if let Some(first) = cx.input_position(names[0]) {
            inputs[first..].rotate_left(names.len());
            return Ok((source, inputs));
        }
    }
    let seeds = (cx.attr("seed")?, cx.attr("seed2")?);
    if seeds == (0, 0) {
        return Ok((Source::Fresh, inputs));
    }
    let key = format!("generator {seeds:?} of {}", cx.node_path());
    inputs.push(cx.literal(cx.graph()?.resource(&key, || Ok(Generator::new(seeds.0, seeds.1)))?)?);
    Ok((Source::Generator, inputs))
}

/// The sizes that a tensor of the given rank holds, if their number is known.
/// No lowering here may be put off until the run, since that would part a node from its generator.
fn sizes_in(cx: &Import, tensor: Value, rank: usize) -> Result<Option<Vec<Dim>>> {
    let sizes = (cx.rank(tensor) == Ok(rank)).then(|| cx.dims(tensor).ok()).flatten();
    cx.require_sizes(sizes.as_deref().unwrap_or_default())?;
    Ok(sizes)
}

fn sample(cx: &Import, distribution: Distribution) -> Result<Value> {
    let ((source, inputs), dtype) = (sourced(cx)?, cx.output_dtype(0)?);
    let ty = sizes_in(cx, inputs[0], 1)?.map_or(Type::unranked(dtype), |sizes| Type::new(dtype, sizes));
    cx.host(Sample { distribution, dtype, source }, &inputs, ty)
}

#[tf_op("RandomUniform", "StatelessRandomUniform", "StatelessRandomUniformV2", "StatefulUniform")]
fn uniform(cx: &Import) -> Result<Value> {
    sample(cx, Distribution::Uniform)
}

#[tf_op("RandomUniformInt", "StatelessRandomUniformInt", "StatelessRandomUniformIntV2", "StatefulUniformInt")]
fn between(cx: &Import) -> Result<Value> {
    sample(cx, Distribution::Between)
}

#[tf_op("StatelessRandomUniformFullInt", "StatelessRandomUniformFullIntV2", "StatefulUniformFullInt")]
fn bits(cx: &Import) -> Result<Value> {
    sample(cx, Distribution::Bits)
}

#[tf_op("RandomStandardNormal", "StatelessRandomNormal", "StatelessRandomNormalV2", "StatefulStandardNormalV2")]
fn normal(cx: &Import) -> Result<Value> {
    sample(cx, Distribution::Normal)
}

#[tf_op("TruncatedNormal", "StatelessTruncatedNormal", "StatelessTruncatedNormalV2", "StatefulTruncatedNormal")]
fn truncated_normal(cx: &Import) -> Result<Value> {
    sample(cx, Distribution::TruncatedNormal)
}

#[tf_op("RandomShuffle", "StatelessShuffle")]
fn shuffle(cx: &Import, x: Value) -> Result<Value> {
    let (source, inputs) = sourced(cx)?;
    cx.host(Shuffle(source), &inputs, cx.ty(x))
}

#[tf_op("Multinomial", "StatelessMultinomial")]
fn multinomial(cx: &Import, logits: Value, count: Value) -> Result<Value> {
    let ((source, inputs), dtype) = (sourced(cx)?, cx.output_dtype(0)?);
    let rows = cx.shape(logits).ok().and_then(|shape| shape.first().cloned());
    let count = sizes_in(cx, count, 0)?.and_then(|mut sizes| sizes.pop());
    let shape = [rows, count].map(|size| size.unwrap_or_else(|| cx.fresh_dim()));
    cx.host(Multinomial { dtype, source }, &inputs, Type::new(dtype, shape))
}

#[tf_op("StatelessRandomGetAlg")]
fn algorithm(cx: &Import) -> Result<Value> {
    cx.scalar(DType::I32, PHILOX)
}

#[tf_op("StatelessRandomGetKeyCounter", "StatelessRandomGetKeyCounterAlg")]
fn key_and_counter(cx: &Import, seed: Value) -> Result<Vec<Value>> {
    let types = vec![Type::new(DType::U64, [1]), Type::new(DType::U64, [2])];
    Ok([cx.host_multi(KeyAndCounter, &[seed], types)?, vec![algorithm(cx)?]].concat())
}

#[tf_op("RngReadAndSkip", "RngSkip")]
fn skip(cx: &Import) -> Result<Value> {
    cx.host(SkipGenerator, &cx.inputs(), Type::new(DType::I64, [3]))
}
