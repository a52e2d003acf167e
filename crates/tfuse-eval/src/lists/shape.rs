//! The shape that a list requires of its elements.

use itertools::{Itertools, izip};
use smallvec::SmallVec;
use std::fmt;
use tfuse_tensor::{DType, Result, Shape, Tensor, bail, ensure};

/// A shape whose sizes, or even rank, may be open.
#[derive(Clone, Debug, PartialEq)]
pub struct ElementShape(Option<SmallVec<[Option<usize>; 4]>>);

impl ElementShape {
    pub fn new(sizes: Option<impl IntoIterator<Item = Option<usize>>>) -> Self {
        Self(sizes.map(|sizes| sizes.into_iter().collect()))
    }

    pub(super) fn read(tensor: &Tensor) -> Result<Self> {
        let sizes = tensor.to_integers()?;
        if tensor.rank() == 0 && sizes == [-1] {
            return Ok(Self(None));
        }
        let is_shape = tensor.rank() == 1 && sizes.iter().all(|&size| size >= -1);
        ensure!(is_shape, "an element shape is -1 or a vector of sizes, not {tensor:?}");
        Ok(Self::new(Some(sizes.iter().map(|&size| usize::try_from(size).ok()))))
    }

    pub fn to_tensor(&self, dtype: DType) -> Result<Tensor> {
        let Some(sizes) = &self.0 else { return Tensor::from_integers(dtype, &[], [-1]) };
        Tensor::from_integers(dtype, &[sizes.len()], sizes.iter().map(|size| size.map_or(-1, |size| size as i64)))
    }

    pub(super) fn admit(&self, shape: &[usize]) -> Result<()> {
        let fits = |sizes: &SmallVec<[Option<usize>; 4]>| {
            sizes.len() == shape.len() && izip!(sizes, shape).all(|(size, &own)| size.is_none_or(|size| size == own))
        };
        ensure!(self.0.as_ref().is_none_or(fits), "an element of shape {shape:?} does not fit the shape {self}");
        Ok(())
    }

    /// All that either requires.
    pub(super) fn merge(&self, other: &Self) -> Result<Self> {
        let Some((a, b)) = self.0.as_ref().zip(other.0.as_ref()) else {
            return Ok(Self(self.0.as_ref().or(other.0.as_ref()).cloned()));
        };
        let agree = a.len() == b.len() && izip!(a, b).all(|(a, b)| a.zip(*b).is_none_or(|(a, b)| a == b));
        ensure!(agree, "the element shapes {self} and {other} do not agree");
        Ok(Self::new(Some(izip!(a, b).map(|(a, b)| a.or(*b)))))
    }

    /// The one shape that fits and that all of `shapes` have.
    pub(super) fn settle<'a>(&self, shapes: impl Iterator<Item = &'a [usize]>) -> Result<Shape> {
        let mut shapes = shapes.dedup();
        let Some(first) = shapes.next() else {
            let full = self.0.as_ref().and_then(|sizes| sizes.iter().copied().collect());
            let Some(full) = full else { bail!("no element is set, and the element shape {self} is not fully known") };
            return Ok(full);
        };
        self.admit(first)?;
        match shapes.next() {
            Some(other) => bail!("the elements have different shapes: {first:?} and {other:?}"),
            None => Ok(Shape::from_slice(first)),
        }
    }

    /// The first size, and the shape of the other axes.
    pub(super) fn split_first(&self) -> Result<(Option<usize>, Self)> {
        let Some(sizes) = &self.0 else { return Ok((None, Self(None))) };
        let Some((&first, rest)) = sizes.split_first() else { bail!("the elements must be at least vectors") };
        Ok((first, Self(Some(rest.into()))))
    }
}

impl fmt::Display for ElementShape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(sizes) = &self.0 else { return f.write_str("[*]") };
        write!(f, "[{}]", sizes.iter().map(|size| size.map_or("?".into(), |size| size.to_string())).format(", "))
    }
}
