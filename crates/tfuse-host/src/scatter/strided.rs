//! Writing into a strided slice.

use super::{Combine, combine_rows};
use crate::arguments;
use crate::indexing::{room_for, vector};
use crate::subscripts::{SliceMasks, Subscript};
use itertools::izip;
use serde::{Deserialize, Serialize};
use tfuse_eval::layout::{Runs, Span, broadcast, strides};
use tfuse_ir::HostOp;
use tfuse_tensor::{Budget, Result, Shape, Tensor, ensure};

/// `(x, begin, end, steps, value) -> x`, after `x[begin:end:steps] = value`.
#[derive(Debug, Serialize, Deserialize)]
pub struct SliceUpdate {
    pub masks: SliceMasks,
    /// Whether the value may repeat to fill the slice.
    pub broadcasts: bool,
}

#[tfuse_ir::tagged]
impl HostOp for SliceUpdate {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let [mut x, begin, end, steps, value] = arguments(inputs)?;
        self.assign(&mut x, [&begin, &end, &steps], &value, budget)?;
        Ok(vec![x])
    }
}

impl SliceUpdate {
    /// In place. `bounds` are the begins, the ends and the steps.
    pub fn assign(&self, target: &mut Tensor, bounds: [&Tensor; 3], value: &Tensor, budget: &Budget) -> Result<()> {
        let (spans, shape) = self.spans(target.shape(), bounds)?;
        let given = value.shape();
        ensure!(self.broadcasts || *shape == *given, "the slice has the shape {shape:?}, and its value {given:?}");
        if shape.contains(&0) {
            return Ok(());
        }
        let extra_ones = given.iter().take(given.len().saturating_sub(shape.len())).take_while(|&&size| size == 1);
        let value = broadcast(&value.part(0, &given[extra_ones.count()..])?, &shape, budget)?;

        let (mut strides, mut first) = (strides(target.shape()), 0);
        for (span, stride) in izip!(&spans, &mut strides) {
            first += span.start as usize * *stride as usize;
            *stride *= if span.size > 1 { span.step as isize } else { 0 };
        }
        let runs = Runs::new(&spans.iter().map(|span| span.size).collect::<Shape>(), [&strides], [first]);
        let (length, [step]) = (runs.length as isize, runs.steps);
        let mut positions = room_for(value.len(), budget)?;
        runs.for_each(|[first]| positions.extend((0..length).map(|i| first.wrapping_add_signed(i * step))));
        combine_rows(target, &positions, 1, &value, Combine::Update)
    }

    /// A span for each axis, and the shape of the slice.
    fn spans(&self, whole: &[usize], [begin, end, steps]: [&Tensor; 3]) -> Result<(Vec<Span>, Shape)> {
        let (begin, end, steps) = (vector(begin, "begin")?, vector(end, "end")?, vector(steps, "strides")?);
        let subscripts = self.masks.decode(&begin, &end, &steps)?;
        let named = subscripts.iter().filter(|subscript| subscript.names_an_axis()).count();
        ensure!(named <= whole.len(), "a tensor of shape {whole:?} cannot take {named} indices");

        let (mut spans, mut shape) = (Vec::new(), Shape::new());
        for subscript in subscripts {
            let rest = &whole[spans.len()..];
            match subscript {
                Subscript::Ellipsis => {
                    let skipped = &rest[..whole.len() - named];
                    spans.extend(skipped.iter().map(|&size| Span::new(0, size)));
                    shape.extend_from_slice(skipped);
                }
                Subscript::NewAxis => shape.push(1),
                Subscript::Index(index) => {
                    let size = rest[0] as i64;
                    ensure!((-size..size).contains(&index), "index {index} is out of range for an axis of size {size}");
                    spans.push(Span::new(index.rem_euclid(size) as usize, 1));
                }
                Subscript::Span { begin, end, step } => {
                    let span = span(rest[0] as i64, begin, end, step);
                    shape.push(span.size);
                    spans.push(span);
                }
            }
        }
        Ok((spans, shape))
    }
}

/// Python's `begin:end:step` over an axis of the given size.
fn span(size: i64, begin: Option<i64>, end: Option<i64>, step: i64) -> Span {
    let (first, last) = if step > 0 { (0, size) } else { (size - 1, -1) };
    let place = |bound: i64| if bound < 0 { bound + size } else { bound }.clamp(first.min(last), first.max(last));
    let (start, stop) = (begin.map_or(first, place), end.map_or(last, place));
    let distance = ((stop - start) * step.signum()).max(0) as u64;
    Span { start, step, size: distance.div_ceil(step.unsigned_abs()) as usize }
}
