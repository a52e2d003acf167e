//! TensorFlow's nodes that were kept whole: as the builtin op of the same meaning, or else as they are.

use super::Lowering;
use crate::graph::{Builtin, Code, Field, Fields, Id};
use itertools::{Itertools, izip};
use tfuse_ir::Node;
use tfuse_tensor::{DType, Result, unsupported};
use tfuse_tf::Kept;

/// Ops that core ops would spell out at length.
const DIRECT: &[(&str, Builtin)] = &[
    ("BatchToSpaceND", Builtin::BatchToSpace),
    ("DepthToSpace", Builtin::DepthToSpace),
    ("Elu", Builtin::Elu),
    ("FakeQuantWithMinMaxArgs", Builtin::FakeQuant),
    ("FakeQuantWithMinMaxVars", Builtin::FakeQuant),
    ("LRN", Builtin::LocalResponseNorm),
    ("MirrorPad", Builtin::MirrorPad),
    ("ResizeBilinear", Builtin::ResizeBilinear),
    ("ResizeNearestNeighbor", Builtin::ResizeNearest),
    ("ReverseSequence", Builtin::ReverseSequence),
    ("SpaceToBatchND", Builtin::SpaceToBatch),
    ("SpaceToDepth", Builtin::SpaceToDepth),
];

/// Whether nodes of this op are best kept whole.
pub fn has_builtin(op: &str) -> bool {
    DIRECT.iter().any(|(name, _)| *name == op)
}

impl Lowering<'_> {
    pub(super) fn kept(&self, node: &Node, kept: &Kept) -> Result<Vec<Id>> {
        let inputs = self.ids(&node.inputs);
        if let Some(value) = node
            .used_values()
            .chain(node.outputs.clone())
            .find(|&value| matches!(self.function.ty(value).dtype, DType::Resource | DType::Variant))
        {
            unsupported!(
                "no builtin op computes it, and no other op can share a {} with them",
                self.function.ty(value).dtype
            );
        }
        let attempt = self.block(Vec::new(), |_| {
            let result = match DIRECT.iter().find(|(name, _)| *name == kept.op()) {
                Some(&(_, builtin)) => self.direct(node, kept, builtin, inputs.clone())?,
                None if kept.is_forced => self.of_any_rank(node, kept, &inputs)?,
                None => unsupported!("no builtin op computes it"),
            };
            Ok(vec![result])
        });
        match attempt.and_then(|block| self.adopt(block)) {
            Ok(outputs) => Ok(outputs),
            Err(cause) => {
                let code = Code::Foreign(Box::new(kept.definition()?), cause.to_string());
                Ok(self.push(code, &inputs, Vec::new(), Vec::new(), self.slots(&node.outputs)))
            }
        }
    }

    fn direct(&self, node: &Node, kept: &Kept, builtin: Builtin, mut inputs: Vec<Id>) -> Result<Id> {
        let flag = |name| kept.attr(name).map(Field::flag);
        let size = |name| kept.attr(name).map(Field::size);
        let float = |name| kept.attr(name).map(Field::Float);
        let numbered = |first: u16, fields: Vec<Field>| izip!(first.., fields).collect::<Fields>();
        let output = self.slot(node.outputs[0]);
        if output.shape.is_none() && builtin != Builtin::Elu {
            unsupported!("the rank of its result is not known before the run");
        }
        let fields = match builtin {
            Builtin::DepthToSpace | Builtin::SpaceToDepth if kept.attr::<String>("data_format")? != "NHWC" => {
                unsupported!("{} takes only channels-last images", builtin.kernel().name)
            }
            Builtin::DepthToSpace | Builtin::SpaceToDepth => numbered(0, vec![size("block_size")?]),
            Builtin::BatchToSpace | Builtin::SpaceToBatch => {
                if output.rank() < 3 || self.sizes(inputs[1]) != [Some(output.rank() - 2)] {
                    unsupported!("{} takes blocks of all the axes but the first and the last", builtin.kernel().name);
                }
                Vec::new()
            }
            Builtin::FakeQuant => self.fake_quant_range(kept, &inputs.split_off(1))?,
            Builtin::LocalResponseNorm => {
                numbered(0, vec![size("depth_radius")?, float("bias")?, float("alpha")?, float("beta")?])
            }
            Builtin::MirrorPad if output.rank() == 0 => return Ok(inputs[0]),
            Builtin::MirrorPad => numbered(0, vec![Field::flag(kept.attr::<String>("mode")? == "SYMMETRIC")]),
            Builtin::ResizeBilinear => {
                inputs[0] = self.cast(inputs[0], DType::F32);
                numbered(2, vec![flag("align_corners")?, flag("half_pixel_centers")?])
            }
            Builtin::ResizeNearest => numbered(0, vec![flag("align_corners")?, flag("half_pixel_centers")?]),
            Builtin::ReverseSequence => numbered(0, vec![size("seq_dim")?, size("batch_dim")?]),
            _ => Vec::new(),
        };
        inputs[1..].iter_mut().for_each(|sizes| *sizes = self.cast(*sizes, DType::I32));
        Ok(self.op(builtin, &inputs, fields, output))
    }

    fn fake_quant_range(&self, kept: &Kept, ends: &[Id]) -> Result<Fields> {
        let known = |&end: &Id| self.data(end)?.item::<f32>().ok().copied();
        let range = if ends.is_empty() {
            Some((kept.attr("min")?, kept.attr("max")?))
        } else {
            ends.iter().filter_map(known).collect_tuple()
        };
        let Some((min, max)) = range.filter(|(min, max)| min < max && kept.attr("narrow_range") == Ok(false)) else {
            unsupported!("FAKE_QUANT takes only a constant range, with all its codes");
        };
        Ok(vec![(0, Field::Float(min)), (1, Field::Float(max)), (2, Field::size(kept.attr("num_bits")?))])
    }
}
