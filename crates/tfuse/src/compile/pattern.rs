//! What a program assumes of its inputs' shapes.

use itertools::{Itertools, izip};
use smallvec::SmallVec;
use std::collections::HashMap;
use std::hash::Hash;
use tfuse_tf::Extent;

/// The dimensions of all the inputs, one after the other. Classes are numbered in the order of their first use.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pattern(Vec<Extent>);

impl Pattern {
    /// Keeps the declared sizes, and takes the open dimensions at one axis of all inputs to be equal, as batches are.
    pub fn declared(shapes: impl IntoIterator<Item = Vec<Option<usize>>>) -> Self {
        let dims = shapes.into_iter().flat_map(|shape| shape.into_iter().enumerate());
        Self::numbered(dims.map(|(axis, size)| size.ok_or(axis)))
    }

    /// Each dimension is a size, or else a key that it shares with those to which it is equal.
    fn numbered<K: Eq + Hash>(dims: impl Iterator<Item = Result<usize, K>>) -> Self {
        let mut classes = HashMap::new();
        let mut class = |key| {
            let next = classes.len() as u32;
            Extent::Shared(*classes.entry(key).or_insert(next))
        };
        Self(dims.map(|dim| dim.map_or_else(&mut class, Extent::Fixed)).collect())
    }

    /// The narrowest pattern that accepts these sizes as well.
    pub fn widened(&self, sizes: &[usize]) -> Self {
        let dim = |(&extent, &size)| if extent == Extent::Fixed(size) { Ok(size) } else { Err((extent, size)) };
        Self::numbered(izip!(&self.0, sizes).map(dim))
    }

    /// The same fixed sizes, with no two other dimensions taken to be equal.
    pub fn independent(&self) -> Self {
        Self::numbered(self.0.iter().enumerate().map(|(position, extent)| match *extent {
            Extent::Fixed(size) => Ok(size),
            Extent::Shared(_) => Err(position),
        }))
    }

    /// Accepts all sizes.
    pub fn open(&self) -> Self {
        Self::numbered((0..self.0.len()).map(Err))
    }

    pub fn accepts(&self, sizes: &[usize]) -> bool {
        let mut classes = SmallVec::<[usize; 16]>::new();
        izip!(&self.0, sizes).all(|(extent, &size)| match *extent {
            Extent::Fixed(fixed) => size == fixed,
            Extent::Shared(class) => {
                if class as usize == classes.len() {
                    classes.push(size);
                }
                classes[class as usize] == size
            }
        })
    }

    /// The shapes of inputs of these ranks, where `None` is an open rank.
    pub fn shapes(&self, ranks: impl Iterator<Item = Option<usize>>) -> Vec<Option<Vec<Extent>>> {
        let mut extents = self.0.iter().copied();
        ranks.map(|rank| Some(extents.by_ref().take(rank?).collect_vec())).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use Extent::{Fixed, Shared};

    fn three_inputs() -> Pattern {
        Pattern::declared([vec![None, Some(3)], vec![None, Some(3)], vec![None, None]])
    }

    #[test]
    fn open_dimensions_at_one_axis_are_equal() {
        assert!(three_inputs().accepts(&[5, 3, 5, 3, 5, 9]));
        assert!(!three_inputs().accepts(&[5, 3, 5, 3, 6, 9]));
        assert!(!three_inputs().accepts(&[5, 4, 5, 3, 5, 9]));
    }

    #[test]
    fn widening_gives_up_only_what_a_call_contradicts() {
        let widened = three_inputs().widened(&[5, 3, 1, 4, 5, 5]);
        assert_eq!(widened.0, [Shared(0), Fixed(3), Shared(1), Shared(2), Shared(0), Shared(3)]);
        assert!(widened.accepts(&[5, 3, 1, 4, 5, 5]) && widened.accepts(&[2, 3, 2, 3, 2, 7]));
    }
}
