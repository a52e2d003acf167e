//! How the axes on the two sides of a reshape correspond.

use std::ops::Range;
use tfuse_tensor::Dim;

/// A reshape, cut into runs of axes that hold the same elements on both sides.
pub struct Regrouping<'a> {
    from: &'a [Dim],
    to: &'a [Dim],
    /// From the last axes to the first.
    groups: Vec<Group>,
}

struct Group {
    from: Range<usize>,
    to: Range<usize>,
    /// Whether the sizes certainly agree. In an empty tensor, the leading ones need not.
    agrees: bool,
}

impl<'a> Regrouping<'a> {
    pub fn new(from: &'a [Dim], to: &'a [Dim]) -> Self {
        let mut groups = Vec::new();
        let (mut from_end, mut to_end) = (from.len(), to.len());
        while from_end + to_end > 0 {
            let matched = last_group(&from[..from_end], &to[..to_end]);
            // The builder has checked that the whole shapes agree.
            let agrees = matched.is_some() || to[to_end..].iter().all(|dim| dim.is_at_least(1));
            let (from_start, to_start) = matched.unwrap_or((0, 0));
            groups.push(Group { from: from_start..from_end, to: to_start..to_end, agrees });
            (from_end, to_end) = (from_start, to_start);
        }
        Self { from, to, groups }
    }

    /// Prefixes 1s to a shape that broadcasts against the reshape's result.
    pub fn aligned(&self, shape: &[Dim]) -> Vec<Dim> {
        [&vec![Dim::ONE; self.to.len() - shape.len()], shape].concat()
    }

    /// For an aligned shape, the one that broadcasts against the input in the same way, if it has whole groups only.
    pub fn before(&self, shape: &[Dim]) -> Option<Vec<Dim>> {
        let mut before = vec![Dim::ONE; self.from.len()];
        for group in self.spanned_by(shape) {
            if !group.agrees || shape[group.to.clone()] != self.to[group.to.clone()] {
                return None;
            }
            before[group.from.clone()].clone_from_slice(&self.from[group.from.clone()]);
        }
        Some(before)
    }

    /// Widens an aligned shape to whole groups.
    pub fn widened(&self, shape: &[Dim]) -> Vec<Dim> {
        let mut widened = shape.to_vec();
        for group in self.spanned_by(shape) {
            widened[group.to.clone()].clone_from_slice(&self.to[group.to.clone()]);
        }
        widened
    }

    fn spanned_by(&self, shape: &[Dim]) -> impl Iterator<Item = &Group> {
        self.groups.iter().filter(|group| shape[group.to.clone()].iter().any(|dim| !dim.is(1)))
    }
}

/// Where the shortest runs of last axes with the same product start.
fn last_group(from: &[Dim], to: &[Dim]) -> Option<(usize, usize)> {
    let (mut from_start, mut to_start) = (from.len(), to.len());
    if from.last().is_some_and(|dim| dim.is(1)) {
        return Some((from_start - 1, to_start));
    }
    if to.last().is_some_and(|dim| dim.is(1)) {
        return Some((from_start, to_start - 1));
    }
    let (mut from_size, mut to_size) = (Dim::ONE, Dim::ONE);
    loop {
        // Unless this side already is a multiple of the other, it lacks a factor.
        if from_start == from.len() || from_size.exact_div(&to_size).is_none() {
            from_start = from_start.checked_sub(1)?;
            from_size = from_size * &from[from_start];
        } else {
            to_start = to_start.checked_sub(1)?;
            to_size = to_size * &to[to_start];
        }
        if from_size == to_size {
            return Some((from_start, to_start));
        }
    }
}
