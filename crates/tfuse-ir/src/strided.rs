//! Views as strides over a dense tensor.

use crate::{Op, Range};
use itertools::{Itertools, izip};
use tfuse_tensor::Dim;

/// Where each element of a view lies in a dense tensor, in elements.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Strided {
    pub shape: Vec<Dim>,
    pub strides: Vec<Dim>,
    pub offset: Dim,
}

impl Strided {
    pub fn dense(shape: &[Dim]) -> Self {
        Self { shape: shape.to_vec(), strides: packed_strides(shape, Dim::ONE), offset: Dim::ZERO }
    }

    pub fn count(&self) -> Dim {
        self.shape.iter().product()
    }

    /// Whether the elements follow one another in memory.
    fn is_contiguous(&self) -> bool {
        runs(&self.shape, &self.strides)
            .iter()
            .at_most_one()
            .is_ok_and(|run| run.is_none_or(|(_, stride)| stride.is(1)))
    }

    /// The result of a view op, if strides can express it.
    pub fn viewed(&self, op: &Op) -> Option<Self> {
        match op {
            Op::Reshape(shape) => self.reshaped(shape),
            Op::Transpose(order) => Some(self.transposed(order)),
            Op::Slice(ranges) => Some(self.sliced(ranges)),
            Op::Broadcast(shape) => Some(self.broadcast(shape)),
            _ => None,
        }
    }

    pub fn transposed(&self, order: &[usize]) -> Self {
        let pick = |dims: &[Dim]| order.iter().map(|&axis| dims[axis].clone()).collect();
        Self { shape: pick(&self.shape), strides: pick(&self.strides), offset: self.offset.clone() }
    }

    pub fn sliced(&self, ranges: &[Range]) -> Self {
        let axes = || izip!(ranges, &self.strides);
        Self {
            shape: ranges.iter().map(|range| range.size.clone()).collect(),
            // A huge step can only take one element, and would overflow.
            strides: axes()
                .map(|(range, stride)| if range.size.is(1) { Dim::ZERO } else { stride * range.step })
                .collect(),
            offset: &self.offset + axes().map(|(range, stride)| &range.start * stride).sum::<Dim>(),
        }
    }

    /// Slices one axis and keeps the others whole.
    pub fn sliced_axis(&self, axis: usize, range: Range) -> Self {
        let mut ranges = self.shape.iter().map(Range::whole).collect_vec();
        ranges[axis] = range;
        self.sliced(&ranges)
    }

    pub fn broadcast(&self, shape: &[Dim]) -> Self {
        let mut strides = vec![Dim::ZERO; shape.len() - self.shape.len()];
        let axes = izip!(&self.shape, &self.strides, &shape[strides.len()..]);
        strides
            .extend(axes.map(|(own, stride, to)| if own == to { stride.clone() } else { own.if_equal(1, 0, stride) }));
        Self { shape: shape.to_vec(), strides, offset: self.offset.clone() }
    }

    pub fn reshaped(&self, shape: &[Dim]) -> Option<Self> {
        if self.is_contiguous() {
            return Some(Self { offset: self.offset.clone(), ..Self::dense(shape) });
        }
        // Each run of the old axes must be split among whole new axes.
        let (mut strides, mut rest) = (Vec::new(), shape);
        for (size, stride) in runs(&self.shape, &self.strides) {
            let taken = (1..=rest.len()).find(|&taken| rest[..taken].iter().product::<Dim>() == size)?;
            strides.extend(packed_strides(rest.split_off(..taken)?, stride));
        }
        strides.resize(shape.len(), Dim::ZERO);
        rest.iter().all(|dim| dim.is(1)).then(|| Self { shape: shape.to_vec(), strides, offset: self.offset.clone() })
    }

    /// The first element touched and the one past the last. They are equal if there is none.
    pub fn reach(&self) -> [Dim; 2] {
        let (mut low, mut high) = (self.offset.clone(), &self.offset + 1);
        for (size, stride) in runs(&self.shape, &self.strides) {
            high = high + (&size - 1) * stride.at_least(0);
            low = low + (&size - 1) * stride.at_most(0);
        }
        let high = (self.count() - 1).if_negative(&low, high);
        [low, high]
    }
}

fn packed_strides(shape: &[Dim], innermost: Dim) -> Vec<Dim> {
    let mut strides = vec![innermost; shape.len()];
    for axis in (1..shape.len()).rev() {
        strides[axis - 1] = &strides[axis] * &shape[axis];
    }
    strides
}

/// The fewest `(size, stride)` pairs that visit the same elements in the same order.
pub fn runs(shape: &[Dim], strides: &[Dim]) -> Vec<(Dim, Dim)> {
    let axes =
        izip!(shape, strides).filter(|(size, _)| !size.is(1)).map(|(size, stride)| (size.clone(), stride.clone()));
    let merge = |outer: (Dim, Dim), inner: (Dim, Dim)| {
        if outer.1 == &inner.0 * &inner.1 { Ok((outer.0 * inner.0, inner.1)) } else { Err((outer, inner)) }
    };
    axes.coalesce(merge).collect()
}
