//! What scoring must know of inputs beyond their declarations: the features that are parsed out of them, and open ranks.

use crate::compile::{Variants, may_succeed};
use crate::error::guarded;
use crate::{DType, Signature};
use itertools::Itertools;
use tfuse_host::parsing::{Feature, Filler, Layout, ParseExamples};
use tfuse_ir::{Function, Op, Value};
use tfuse_tf::{Endpoint, Extent, Fallback, Port};

pub struct FeatureInfo {
    /// The input that holds the Examples.
    pub input: String,
    pub key: String,
    pub dtype: DType,
    /// `None` if the number of values is free.
    pub shape: Option<Vec<usize>>,
    pub is_required: bool,
    /// Whether it is a SequenceExample's feature list.
    pub is_sequence: bool,
}

/// The inputs that a call gives, and the function for them. `rank` settles those that are open, or leaves them so.
fn import(signature: &Signature, rank: impl Fn(&Port) -> Option<usize>) -> Option<(Vec<Port>, Function)> {
    let Variants { graph, endpoint, .. } = &signature.variants;
    let is_fed = |port: &&Port| !matches!(port.fallback, Some(Fallback::Unfed));
    let endpoint =
        Endpoint { inputs: endpoint.inputs.iter().filter(is_fed).cloned().collect(), ..Endpoint::clone(endpoint) };
    let extents = |port: &Port| {
        let shape = port.shape.clone().or_else(|| Some(vec![None; rank(port)?]))?;
        Some(shape.iter().zip(0..).map(|(size, axis)| size.map_or(Extent::Shared(axis), Extent::Fixed)).collect())
    };
    let shapes = endpoint.inputs.iter().map(extents).collect_vec();
    let function = guarded(|| Ok(graph.import(&endpoint, &shapes))).ok().filter(may_succeed)?;
    Some((endpoint.inputs, function.ok()?))
}

/// Whether an input of open rank can be a scalar and not a vector, as the bytes of one image are.
pub fn needs_scalar(signature: &Signature, input: &str) -> bool {
    let takes = |rank| import(signature, |port| (port.name == input).then_some(rank)).is_some();
    !takes(1) && takes(0)
}

/// Sorted by input and key. A signature that cannot be imported as declared has none.
pub fn features(signature: &Signature) -> Vec<FeatureInfo> {
    let has_strings = signature.inputs().iter().any(|input| input.dtype() == DType::String);
    let with_rank = |rank| import(signature, |port| (port.dtype == DType::String).then_some(rank));
    let Some((inputs, function)) = has_strings.then(|| with_rank(1).or_else(|| with_rank(0))).flatten() else {
        return Vec::new();
    };
    let strings = inputs.iter().positions(|port| port.dtype == DType::String).collect_vec();
    let mut found = Vec::new();
    function.walk(&function.body, &mut |node| {
        let Op::Host(host) = &node.op else { return };
        let Some(parser) = host.downcast::<ParseExamples>() else { return };
        let only = strings.iter().copied().exactly_one().ok();
        let Some(input) = only.or_else(|| parameter_behind(&function, node.inputs[0])) else { return };
        let describe = |feature, is_sequence| describe(&inputs[input].name, feature, is_sequence);
        found.extend(parser.features.features.iter().map(|feature| describe(feature, false)));
        found.extend(parser.feature_lists.iter().flat_map(|lists| &lists.features).map(|list| describe(list, true)));
    });
    // Of two ops that parse one feature, the stricter one counts.
    found.sort_by_key(|feature| (feature.input.clone(), feature.key.clone(), !feature.is_required));
    found.dedup_by(|a, b| (&a.input, &a.key, a.is_sequence) == (&b.input, &b.key, b.is_sequence));
    found
}

fn parameter_behind(function: &Function, mut value: Value) -> Option<usize> {
    while let Some(view) = function.producer(value).filter(|node| node.op.is_view()) {
        value = view.inputs[0];
    }
    function.body.params.iter().position(|&param| param == value)
}

fn describe(input: &str, Feature { key, dtype, layout }: &Feature, is_sequence: bool) -> FeatureInfo {
    let (shape, is_required) = match layout {
        Layout::Dense { shape, default } => {
            (Some(shape.clone()), matches!(default, Filler::Constant(default) if default.0.is_empty()))
        }
        Layout::Steps { is_required, .. } => (None, *is_required),
        _ => (None, false),
    };
    let key = String::from_utf8_lossy(key).into_owned();
    FeatureInfo { input: input.to_owned(), key, dtype: *dtype, shape, is_required, is_sequence }
}
