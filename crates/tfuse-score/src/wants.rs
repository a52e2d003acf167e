//! What a signature takes from each row.

use crate::cells::Shape;
use anyhow::{Result, bail};
use itertools::Itertools;
use std::fmt;
use tfuse::internal::{FeatureInfo, features, needs_scalar};
use tfuse::{DType, Signature, TensorInfo};

/// One row of an input, or one feature of an Example.
pub struct Want {
    pub name: String,
    pub dtype: DType,
    /// `None` takes any shape.
    pub shape: Option<Vec<Option<usize>>>,
    pub is_optional: bool,
    pub role: Role,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Input,
    Feature,
    /// A SequenceExample's feature list.
    Steps,
}

pub struct Input {
    pub want: Want,
    /// Whether it has an axis of rows. A scalar has none.
    pub has_rows: bool,
    /// The size of that axis, if it is fixed.
    pub fixed_rows: Option<usize>,
    /// What the model parses out of it, if it takes Examples.
    pub features: Vec<Want>,
}

impl Input {
    pub fn all(signature: &Signature) -> Vec<Self> {
        let features = features(signature);
        let input = |info: &TensorInfo| {
            let shape = info.shape().or_else(|| needs_scalar(signature, info.name()).then_some(&[]));
            let (rows, shape) = shape.map(|shape| shape.split_at(shape.len().min(1))).unzip();
            let (name, dtype, is_optional) = (info.name().to_owned(), info.dtype(), info.is_optional());
            Self {
                features: features.iter().filter(|feature| feature.input == name).map(Want::feature).collect(),
                want: Want { name, dtype, shape: shape.map(Vec::from), is_optional, role: Role::Input },
                has_rows: rows != Some(&[]),
                fixed_rows: rows.and_then(|rows| *rows.first()?),
            }
        };
        signature.inputs().iter().map(input).collect()
    }

    pub fn wants(&self) -> impl Iterator<Item = &Want> {
        [&self.want].into_iter().chain(&self.features)
    }
}

impl Want {
    fn feature(feature: &FeatureInfo) -> Self {
        Self {
            name: feature.key.clone(),
            dtype: feature.dtype,
            shape: feature.shape.as_ref().map(|shape| shape.iter().copied().map(Some).collect()),
            is_optional: !feature.is_required,
            role: if feature.is_sequence { Role::Steps } else { Role::Feature },
        }
    }

    /// A GraphDef's `x:0` also answers to `x`.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        [Some(&*self.name), self.name.strip_suffix(":0").filter(|_| self.role == Role::Input)].into_iter().flatten()
    }

    /// How many values it takes, if that is fixed.
    pub fn count(&self) -> Option<usize> {
        self.shape.as_ref()?.iter().copied().product()
    }

    pub fn may_be_list(&self) -> bool {
        self.role != Role::Input || self.shape.as_ref().is_none_or(|shape| !shape.is_empty())
    }

    /// The shape that a cell's values take. A flat list fills any shape, and axes of size 1 may be left out.
    pub fn fit(&self, given: Shape) -> Result<Shape> {
        let Some(wanted) = &self.shape else { return Ok(given) };
        if given.len() == wanted.len()
            && wanted.iter().zip(&given).all(|(own, size)| own.is_none_or(|own| own == *size))
        {
            return Ok(given);
        }
        // The usual case, which is worth a twentieth of the time.
        if given.is_empty() && wanted[..] == [Some(1)] {
            return Ok(Shape::from_elem(1, 1));
        }
        let (count, fixed) = (given.iter().product::<usize>(), wanted.iter().flatten().product::<usize>());
        let shape: Shape = wanted.iter().map(|size| size.or(count.checked_div(fixed)).unwrap_or(0)).collect();
        let is_long = |size: &&usize| **size != 1;
        let is_clear = match given.len() {
            0 | 1 => wanted.iter().filter(|size| size.is_none()).count() < 2,
            _ => given.iter().filter(is_long).eq(shape.iter().filter(is_long)),
        };
        match given[..] {
            _ if is_clear && shape.iter().product::<usize>() == count => Ok(shape),
            [] => bail!("found one value, but the model wants {self}"),
            [_] => bail!("found {count} values, but the model wants {self}"),
            _ => bail!("found the shape {given:?}, but the model wants {self}"),
        }
    }
}

impl fmt::Display for Want {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.name, self.dtype)?;
        let size = |size: &Option<usize>| size.map_or("?".into(), |size| size.to_string());
        match self.shape.as_deref() {
            None => write!(f, "[...]"),
            Some([]) => Ok(()),
            Some(shape) => write!(f, "[{}]", shape.iter().map(size).format(", ")),
        }
    }
}
