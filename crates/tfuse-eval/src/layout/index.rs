//! Strides, and walks over the positions in a shape.

use smallvec::{SmallVec, smallvec};
use tfuse_tensor::{Result, Shape, ensure};

/// How far apart neighbours along each axis lie, in elements.
pub type Strides = SmallVec<[isize; 4]>;

/// The row-major strides of a shape that a tensor can have.
pub fn strides(shape: &[usize]) -> Strides {
    let mut strides: Strides = smallvec![1; shape.len()];
    for axis in (1..shape.len()).rev() {
        strides[axis - 1] = strides[axis] * shape[axis] as isize;
    }
    strides
}

/// The index of the element at a row-major position.
pub fn unravel(mut position: usize, shape: &[usize]) -> Shape {
    let mut index = Shape::from_slice(shape);
    for entry in index.iter_mut().rev() {
        let size = (*entry).max(1);
        (*entry, position) = (position % size, position / size);
    }
    index
}

/// The shape to which all of these broadcast.
pub fn broadcast_shape(shapes: &[&[usize]]) -> Result<Shape> {
    let mut result: Shape = smallvec![1; shapes.iter().map(|shape| shape.len()).max().unwrap_or(0)];
    for shape in shapes {
        for (whole, &size) in result.iter_mut().rev().zip(shape.iter().rev()).filter(|(_, size)| **size != 1) {
            ensure!(*whole == 1 || *whole == size, "the shapes {shapes:?} do not broadcast");
            *whole = size;
        }
    }
    Ok(result)
}

/// Visits every index of a shape in row-major order: `while let Some(index) = odometer.advance()`.
pub struct Odometer<'a> {
    shape: &'a [usize],
    index: Shape,
    started: bool,
    finished: bool,
}

impl<'a> Odometer<'a> {
    pub fn new(shape: &'a [usize]) -> Self {
        Self { shape, index: smallvec![0; shape.len()], started: false, finished: shape.contains(&0) }
    }

    pub fn advance(&mut self) -> Option<&[usize]> {
        if self.started && !self.finished {
            match (0..self.shape.len()).rfind(|&axis| self.index[axis] + 1 < self.shape[axis]) {
                Some(axis) => {
                    self.index[axis] += 1;
                    self.index[axis + 1..].fill(0);
                }
                None => self.finished = true,
            }
        }
        self.started = true;
        (!self.finished).then_some(&self.index)
    }
}

#[derive(Clone, Copy)]
struct Axis<const N: usize> {
    size: usize,
    position: usize,
    steps: [isize; N],
}

/// Walks a shape in row-major order through `N` strided operands, in runs that are as long as the strides allow.
/// It yields where each run starts in each operand.
pub struct Runs<const N: usize> {
    /// The number of elements in every run. It is never 0.
    pub length: usize,
    /// How far apart the elements of a run lie in each operand.
    pub steps: [isize; N],
    /// Innermost first.
    outer: SmallVec<[Axis<N>; 4]>,
    next: Option<[usize; N]>,
}

impl<const N: usize> Runs<N> {
    pub fn new(shape: &[usize], strides: [&[isize]; N], first: [usize; N]) -> Self {
        Self::from_steps(shape, first, |axis| strides.map(|strides| strides[axis]))
    }

    /// Through dense operands whose shapes broadcast to `shape`. Each of the [`Self::steps`] is 0 or 1.
    pub fn broadcast(shape: &[usize], operands: [&[usize]; N]) -> Self {
        let mut strides = [1; N];
        Self::from_steps(shape, [0; N], |axis| {
            std::array::from_fn(|operand| {
                let own = operands[operand];
                let size = (axis + own.len()).checked_sub(shape.len()).map_or(1, |axis| own[axis]);
                let step = if size == 1 { 0 } else { strides[operand] };
                strides[operand] *= size as isize;
                step
            })
        })
    }

    /// `steps_along` is asked about each axis longer than 1, from the last to the first.
    fn from_steps(shape: &[usize], first: [usize; N], mut steps_along: impl FnMut(usize) -> [isize; N]) -> Self {
        let mut inner = Axis { size: 1, position: 0, steps: [1; N] };
        let mut outer = SmallVec::new();
        let next = (!shape.contains(&0)).then_some(first);
        for (axis, &size) in shape.iter().enumerate().rev().filter(|&(_, &size)| size > 1 && next.is_some()) {
            let axis = Axis { size, position: 0, steps: steps_along(axis) };
            let last = outer.last_mut().unwrap_or(&mut inner);
            if last.size == 1 {
                *last = axis;
            } else if last.steps.map(|step| step * last.size as isize) == axis.steps {
                last.size *= size;
            } else {
                outer.push(axis);
            }
        }
        Self { length: inner.size, steps: inner.steps, outer, next }
    }

    /// Whether one run covers everything.
    pub fn is_single(&self) -> bool {
        self.outer.is_empty()
    }
}

impl<const N: usize> Iterator for Runs<N> {
    type Item = [usize; N];

    #[inline]
    fn next(&mut self) -> Option<[usize; N]> {
        let current = self.next.take()?;
        let mut starts = current;
        for axis in &mut self.outer {
            let carries = axis.position + 1 == axis.size;
            let moves = if carries { -(axis.position as isize) } else { 1 };
            axis.position = axis.position.wrapping_add_signed(moves);
            for (start, step) in starts.iter_mut().zip(axis.steps) {
                *start = start.wrapping_add_signed(step * moves);
            }
            if !carries {
                self.next = Some(starts);
                break;
            }
        }
        Some(current)
    }
}
