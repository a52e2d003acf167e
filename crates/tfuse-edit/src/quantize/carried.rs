//! The ranges that a model carries from its training, in FakeQuant nodes.

use super::layers::{Site, Survey};
use super::running::Loaded;
use crate::nodes::attribute;
use anyhow::Result;
use itertools::{Itertools, izip};
use tfuse_format::proto::attr_value::Value;
use tfuse_quant::Weights;
use tfuse_tensor::Tensor;

/// Ops whose results hold only zeros and the elements of their first input.
const MOVES: [&str; 9] =
    ["Identity", "StopGradient", "Reshape", "ExpandDims", "Squeeze", "Transpose", "Pad", "SpaceToBatchND", "MaxPool"];

/// Further from a whole number of steps than this, weights are not on the grid that was worked out.
const MAX_SLACK: f32 = 1e-3;

impl Survey<'_> {
    /// A site, and then those before it from which its elements are only moved.
    pub(super) fn moves_before(&self, site: Site) -> impl Iterator<Item = Site> {
        let before = |&site: &Site| self.source(site).filter(|&node| MOVES.contains(&&*self.nodes[node].op));
        std::iter::successors(Some(site), move |site| before(site).map(|node| Site { node, input: 0 }))
    }

    /// The node that has already rounded what a site reads.
    pub(super) fn rounding_before(&self, site: Site) -> Option<usize> {
        let rounds = |op: &str| ["FakeQuant", "QuantizeAndDequantize"].iter().any(|start| op.starts_with(start));
        self.moves_before(site).last().and_then(|site| self.source(site)).filter(|&node| rounds(&self.nodes[node].op))
    }

    /// The distances between the codes of a FakeQuant node: one, or one for each channel.
    pub(super) fn steps_of(&self, position: usize, model: &Loaded) -> Result<Vec<f32>> {
        let node = &self.nodes[position];
        let bits = if let Some(&Value::I(bits @ 2..=16)) = attribute(node, "num_bits") { bits } else { 8 };
        let steps = ((1 << bits) - 1 - i32::from(attribute(node, "narrow_range") == Some(&Value::B(true)))) as f32;
        if node.op == "FakeQuantWithMinMaxArgs" {
            let end = |name, usual| if let Some(&Value::F(end)) = attribute(node, name) { end } else { usual };
            return Ok(vec![(end("max", 6.0) - end("min", -6.0)) / steps]);
        }
        let ends = model.constants(&[1, 2].map(|input| self.tensor(Site { node: position, input })))?;
        Ok(izip!(ends[0].as_slice::<f32>()?, ends[1].as_slice::<f32>()?)
            .map(|(min, max)| (max - min) / steps)
            .collect())
    }
}

/// Rounded weights as they are, if they are `(codes + offsets) * steps` along the last axis. Offsets of zero are `None`.
pub fn exactly(floats: &Tensor, steps: &[f32]) -> Option<(Weights, Option<Tensor>)> {
    let (values, count) = (floats.as_slice::<f32>().ok()?, steps.len());
    if count != 1 && floats.shape().last() != Some(&count) {
        return None;
    }
    let counted = |(&value, &step): (&f32, &f32)| {
        let steps = if value == 0.0 { 0.0 } else { value / step };
        Some(steps.round()).filter(|whole| (whole - steps).abs() <= MAX_SLACK)
    };
    let counted: Vec<f32> = izip!(values, steps.iter().cycle()).map(counted).collect::<Option<_>>()?;
    let offset = |channel: usize| {
        let (min, max) = counted[channel..].iter().copied().step_by(count).minmax().into_option()?;
        (max - min <= 255.0).then(|| (min + 128.0).min(0.0) + (max - 127.0).max(0.0))
    };
    let offsets: Vec<f32> = (0..count).map(offset).collect::<Option<_>>()?;
    let codes = izip!(&counted, offsets.iter().cycle()).map(|(steps, offset)| (steps - offset) as i8);
    let codes = Tensor::new(floats.shape(), codes.collect()).ok()?;
    let offsets = offsets.iter().any(|&offset| offset != 0.0).then(|| Tensor::vector(offsets));
    Some((Weights { codes, scales: Tensor::vector(steps.to_vec()), error: 0.0 }, offsets))
}
