//! Rows as serialized `tf.Example`s.

use crate::cells::{Cells, Shape};
use crate::wants::{Role, Want};
use anyhow::Result;
use std::ops::Range;
use tfuse::{Bytes, DType};
use tfuse_format::proto::feature::Kind;
use tfuse_format::proto::{
    BytesList, Feature, FeatureList, FeatureLists, Features, FloatList, Int64List, Message, SequenceExample,
};
use tfuse_tensor::Tensor;

/// An Example is a SequenceExample with no lists.
pub fn serialize(input: &Want, features: &[(&Want, Cells)], rows: usize) -> Result<Cells> {
    let example = |row: usize| {
        let (mut context, mut lists) = (Features::default(), FeatureLists::default());
        for (want, cells) in features {
            let (Some(shape), range) = (&cells.shapes[row], cells.range(row)) else { continue };
            if want.role == Role::Steps {
                let steps = shape.first().copied().unwrap_or(1);
                let start = |step: usize| range.start + step * (range.len() / steps);
                let steps = (0..steps).map(|step| feature(&cells.values, start(step)..start(step + 1)));
                let feature = steps.collect::<Result<Vec<_>>>()?;
                // prost would write an entry with no value, which TensorFlow's parser refuses.
                lists.feature_list.extend((!feature.is_empty()).then(|| (want.name.clone(), FeatureList { feature })));
            } else {
                context.feature.insert(want.name.clone(), feature(&cells.values, range)?);
            }
        }
        let feature_lists = Some(lists).filter(|lists| !lists.feature_list.is_empty());
        Ok(Bytes::from(SequenceExample { context: Some(context), feature_lists }.encode_to_vec()))
    };
    let values = Tensor::vector((0..rows).map(example).collect::<Result<Vec<_>>>()?);
    Ok(Cells { values, starts: (0..=rows).collect(), shapes: vec![Some(input.fit(Shape::new())?); rows] })
}

fn feature(values: &Tensor, range: Range<usize>) -> Result<Feature> {
    let kind = match values.dtype() {
        DType::F32 => Kind::FloatList(FloatList { value: values.as_slice()?[range].to_vec() }),
        DType::I64 => Kind::Int64List(Int64List { value: values.as_slice()?[range].to_vec() }),
        _ => Kind::BytesList(BytesList { value: values.as_slice()?[range].to_vec() }),
    };
    Ok(Feature { kind: Some(kind) })
}
