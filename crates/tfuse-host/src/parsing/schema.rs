//! Which features to read from a `tf.Example`, and into what tensors.

use crate::strings::Excerpt;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use tfuse_ir::Literal;
use tfuse_tensor::{DType, Error, Result, element_count, ensure, unsupported};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Feature {
    pub key: Vec<u8>,
    /// Float32, int64 or string.
    pub dtype: DType,
    pub layout: Layout,
}

/// The results that a feature becomes. In a batch, each has a first axis over the examples.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Layout {
    /// `(values)`: exactly one tensor of this shape in each example. An empty default makes the feature required.
    Dense { shape: Vec<usize>, default: Filler },
    /// `(values)`: any number of tensors of this shape in each example, padded to the largest number.
    Padded { shape: Vec<usize>, padding: Filler },
    /// `(values, lengths)`, for a feature list: one tensor of this shape in each step, padded with zeros.
    Steps { shape: Vec<usize>, is_required: bool },
    /// `(indices, values, extent)`. The extent is empty, with the dense shape and then 0 as its shape, so that the
    /// compiler knows the dense shape as dimensions.
    Sparse,
    /// `(values, row_splits)`, or for a feature list `(values, splits of examples, splits of steps)`.
    Ragged { splits: DType },
}

/// What stands in for values that an example lacks.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Filler {
    Constant(Literal),
    /// The op's input at this position.
    Input(usize),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "Vec<Feature>", into = "Vec<Feature>")]
pub struct Schema {
    pub features: Vec<Feature>,
    positions: FxHashMap<Vec<u8>, usize>,
}

impl Schema {
    pub(super) fn position(&self, key: &[u8]) -> Option<usize> {
        self.positions.get(key).copied()
    }
}

impl TryFrom<Vec<Feature>> for Schema {
    type Error = Error;

    fn try_from(features: Vec<Feature>) -> Result<Self> {
        let mut positions = FxHashMap::default();
        for (position, Feature { key, dtype, layout }) in features.iter().enumerate() {
            let is_stored = matches!(dtype, DType::F32 | DType::I64 | DType::String);
            ensure!(is_stored, "feature {} is {dtype}, not float32, int64 or string", Excerpt(key));
            if let Layout::Dense { shape, .. } | Layout::Padded { shape, .. } | Layout::Steps { shape, .. } = layout {
                element_count(shape)?;
            }
            if positions.insert(key.clone(), position).is_some() {
                unsupported!("feature {} is asked for twice", Excerpt(key));
            }
        }
        Ok(Self { features, positions })
    }
}

impl From<Schema> for Vec<Feature> {
    fn from(schema: Schema) -> Self {
        schema.features
    }
}
