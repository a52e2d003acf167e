//! Diagonals and bands of matrices.

use super::operands::{flatten, list_dims, positions, scalar_dim, shaped, size_or, with_rank};
use crate::ops::prelude::*;
use std::slice::from_ref;
use tfuse_ir::{Op, Unary};
use tfuse_tensor::Dim;

fn integer(cx: &Import, dim: impl Into<Dim>) -> Result<Value> {
    cx.dim_scalar(DType::I64, dim)
}

fn zero_like(cx: &Import, x: Value) -> Result<Value> {
    cx.zeros(cx.dtype(x), [0; 0])
}

/// The batch, the rows and the columns.
fn matrix_shape(cx: &Import, x: Value) -> Result<(Vec<Dim>, Dim, Dim)> {
    match &cx.shape(x)?[..] {
        [batch @ .., rows, columns] => Ok((batch.to_vec(), rows.clone(), columns.clone())),
        shape => bail!("expected matrices, not a tensor of shape {shape:?}"),
    }
}

/// For each element of a matrix, the number of its diagonal: 0 is the main one, and those above it are positive.
fn diagonal_numbers(cx: &Import, rows: &Dim, columns: &Dim) -> Result<Value> {
    cx.sub(positions(cx, DType::I64, columns, 0)?, positions(cx, DType::I64, rows, 1)?)
}

fn is_between(cx: &Import, x: Value, low: &Dim, high: &Dim) -> Result<Value> {
    cx.and(cx.less_equal(integer(cx, low)?, x)?, cx.less_equal(x, integer(cx, high)?)?)
}

#[tf_op("MatrixBandPart", "BatchMatrixBandPart")]
fn matrix_band_part(cx: &Import, x: Value, below: Value, above: Value) -> Result<Value> {
    let (_, rows, columns) = matrix_shape(cx, x)?;
    let reach = |count: Value, size: &Dim| -> Result<Dim> {
        let count = scalar_dim(cx, count)?;
        let reach = count.if_negative(size, &count);
        cx.require(size - &reach, "cannot keep {} diagonals along an axis of size {}", &[&count, size].map(from_ref))?;
        Ok(reach)
    };
    let (lower, upper) = (-reach(below, &rows)?, reach(above, &columns)?);
    cx.select(is_between(cx, diagonal_numbers(cx, &rows, &columns)?, &lower, &upper)?, x, zero_like(cx, x)?)
}

#[tf_op("Diag")]
fn diag(cx: &Import, diagonal: Value) -> Result<Value> {
    let shape = cx.shape(diagonal)?;
    ensure!(!shape.is_empty(), "the diagonal must not be a scalar");
    let count: Dim = shape.iter().product();
    let is_diagonal = cx.equal(diagonal_numbers(cx, &count, &count)?, 0.0)?;
    let matrix = cx.select(is_diagonal, flatten(cx, diagonal)?, zero_like(cx, diagonal)?)?;
    cx.reshape(matrix, shape.iter().chain(&*shape))
}

#[tf_op("DiagPart")]
fn diag_part(cx: &Import, x: Value) -> Result<Value> {
    let shape = cx.shape(x)?;
    ensure!(!shape.is_empty() && shape.len() % 2 == 0, "the shape {shape:?} does not have two halves");
    let (first, second) = shape.split_at(shape.len() / 2);
    let half: Vec<Dim> = first.iter().zip(second).map(|(a, b)| a.min(b).clone()).collect();
    let count: Dim = half.iter().product();
    let elements = flatten(cx, cx.with_shape(x, &[&half[..], &half].concat())?)?;
    let places = cx.mul(cx.iota(DType::I64, &count)?, integer(cx, count + 1)?)?;
    cx.reshape(cx.gather(elements, places, 0)?, half)
}

/// The diagonals `lower..=upper`. Packed, they are the rows of a matrix from `upper` down, all as long as the longest.
struct Band {
    lower: Dim,
    upper: Dim,
    /// Whether a short diagonal ends with its row, rather than starts with it: above the main one, and below it.
    is_right_aligned: [bool; 2],
}

impl Band {
    fn new(cx: &Import, bounds: Option<Value>) -> Result<Self> {
        let mut numbers = bounds.map_or(Ok(vec![Dim::ZERO]), |bounds| list_dims(cx, bounds))?;
        // Whether there is more than one diagonal decides a rank.
        if let (Some(bounds), [lower, upper]) = (bounds, &numbers[..])
            && lower != upper
            && !lower.differs_from(upper)
        {
            numbers = cx.integers(bounds)?.into_iter().map(Dim::from).collect();
        }
        let ([lower @ upper] | [lower, upper]) = &numbers[..] else { bail!("{numbers:?} are not a band's bounds") };
        cx.require(upper - lower, "the diagonals [] are not in ascending order", &[&numbers])?;
        // The older forms align otherwise than the newest does by default.
        let alignment: String = if cx.op_name().ends_with("V3") { cx.attr("align")? } else { "LEFT_LEFT".into() };
        let is_right_aligned = match &*alignment {
            "LEFT_LEFT" => [false, false],
            "LEFT_RIGHT" => [false, true],
            "RIGHT_LEFT" => [true, false],
            "RIGHT_RIGHT" => [true, true],
            other => bail!("'{other}' is not an alignment"),
        };
        Ok(Self { lower: lower.clone(), upper: upper.clone(), is_right_aligned })
    }

    fn count(&self) -> Dim {
        &self.upper - &self.lower + 1
    }

    fn longest(&self, rows: &Dim, columns: &Dim) -> Dim {
        (rows + self.upper.at_most(0)).at_most(columns - self.lower.at_least(0))
    }

    /// One diagonal alone is packed as a vector.
    fn packed_shape(&self, batch: &[Dim], longest: Dim) -> Vec<Dim> {
        batch.iter().cloned().chain(Some(self.count()).filter(|count| !count.is(1))).chain([longest]).collect()
    }

    fn require_within(&self, cx: &Import, rows: &Dim, columns: &Dim) -> Result<()> {
        [&self.lower, &self.upper].into_iter().try_for_each(|number| {
            let margin = number.if_equal(0, 0, (rows + number - 1).at_most(columns - number - 1));
            cx.require(margin, "a matrix of {} by {} has no diagonal {}", &[rows, columns, number].map(from_ref))
        })
    }

    /// For each of the numbered diagonals, where it starts in its packed row, and its length.
    fn extents(&self, cx: &Import, numbers: Value, rows: &Dim, columns: &Dim) -> Result<[Value; 2]> {
        let rows_left = cx.add(integer(cx, rows)?, cx.min(numbers, 0.0)?)?;
        let length = cx.min(rows_left, cx.sub(integer(cx, columns)?, cx.max(numbers, 0.0)?)?)?;
        let slack = cx.sub(integer(cx, self.longest(rows, columns))?, length)?;
        let none = integer(cx, 0)?;
        let [above, below] = self.is_right_aligned.map(|is_right| if is_right { slack } else { none });
        Ok([cx.select(cx.less(numbers, 0.0)?, below, above)?, length])
    }

    /// Writes packed diagonals over a background that broadcasts to the matrices' shape.
    fn unpack(&self, cx: &Import, packed: Value, background: Value, shape: (&[Dim], &Dim, &Dim)) -> Result<Value> {
        let (batch, rows, columns) = shape;
        let longest = self.longest(rows, columns);
        let packed = shaped(cx, packed, &self.packed_shape(batch, longest.clone()))?;
        let numbers = diagonal_numbers(cx, rows, columns)?;
        let is_inside = is_between(cx, numbers, &self.lower, &self.upper)?;
        if self.lower.is(0) && self.upper.is(0) && longest == *columns {
            return cx.select(is_inside, cx.unsqueeze(packed, batch.len())?, background);
        }
        let [start, _] = self.extents(cx, numbers, rows, columns)?;
        let along = cx.min(positions(cx, DType::I64, rows, 1)?, positions(cx, DType::I64, columns, 0)?)?;
        let row_start = cx.mul(cx.sub(integer(cx, &self.upper)?, numbers)?, integer(cx, &longest)?)?;
        let places = cx.add(row_start, cx.add(start, along)?)?;
        let elements = cx.reshape(packed, [batch, &[self.count() * longest]].concat())?;
        cx.select(is_inside, pick_or(cx, elements, places, is_inside, zero_like(cx, packed)?)?, background)
    }
}

/// Gathers along the last axis, and gives a scalar where a place is not valid. The axis may be empty.
fn pick_or(cx: &Import, x: Value, places: Value, is_valid: Value, otherwise: Value) -> Result<Value> {
    let shape = cx.shape(x)?;
    let axis = shape.len() - 1;
    let mut amounts = vec![[Dim::ZERO; 2]; shape.len()];
    amounts[axis][1] = Dim::ONE;
    let extended = cx.op(Op::Pad(amounts), &[x, otherwise])?;
    cx.gather(extended, cx.select(is_valid, places, integer(cx, &shape[axis])?)?, axis)
}

fn padding_or_zero(cx: &Import, padding: Option<Value>, x: Value) -> Result<Value> {
    padding.map_or_else(|| zero_like(cx, x), |padding| with_rank(cx, padding, 0))
}

#[tf_op("MatrixDiagV3", "MatrixDiagV2", "MatrixDiag", "BatchMatrixDiag")]
fn matrix_diag(
    cx: &Import,
    packed: Value,
    bounds: Option<Value>,
    rows: Option<Value>,
    columns: Option<Value>,
    padding: Option<Value>,
) -> Result<Value> {
    let (band, shape) = (Band::new(cx, bounds)?, cx.shape(packed)?);
    let (batch, longest) = match (&shape[..], band.count().is(1)) {
        ([batch @ .., longest], true) | ([batch @ .., _, longest], false) => (batch, longest),
        _ => bail!("a tensor of shape {shape:?} does not hold {:?} diagonals", band.count()),
    };
    let [rows, columns] = [rows, columns].map(|size| size.map_or(Ok((-1).into()), |size| scalar_dim(cx, size)));
    let (rows, columns) = (rows?, columns?);
    let (least_rows, least_columns) = (longest - band.upper.at_most(0), longest + band.lower.at_least(0));
    // With neither size given, the matrices are square.
    let side = least_rows.at_least(&least_columns);
    let (rows, columns) = (
        size_or(&rows, columns.if_negative(&side, least_rows)),
        size_or(&columns, rows.if_negative(&side, least_columns)),
    );
    let shown = [&rows, &columns, longest].map(from_ref);
    let message = "in a matrix of {} by {}, the longest of these diagonals does not have {} elements";
    cx.require_equal(&band.longest(&rows, &columns), longest, message, &shown)?;
    band.unpack(cx, packed, padding_or_zero(cx, padding, packed)?, (batch, &rows, &columns))
}

#[tf_op("MatrixSetDiagV3", "MatrixSetDiagV2", "MatrixSetDiag", "BatchMatrixSetDiag")]
fn matrix_set_diag(cx: &Import, x: Value, packed: Value, bounds: Option<Value>) -> Result<Value> {
    let (band, (batch, rows, columns)) = (Band::new(cx, bounds)?, matrix_shape(cx, x)?);
    band.require_within(cx, &rows, &columns)?;
    band.unpack(cx, packed, x, (&batch, &rows, &columns))
}

#[tf_op("MatrixDiagPartV3", "MatrixDiagPartV2", "MatrixDiagPart", "BatchMatrixDiagPart")]
fn matrix_diag_part(cx: &Import, x: Value, bounds: Option<Value>, padding: Option<Value>) -> Result<Value> {
    let (band, (batch, rows, columns)) = (Band::new(cx, bounds)?, matrix_shape(cx, x)?);
    band.require_within(cx, &rows, &columns)?;
    let (longest, padding) = (band.longest(&rows, &columns), padding_or_zero(cx, padding, x)?);
    let numbers = cx.sub(integer(cx, &band.upper)?, positions(cx, DType::I64, &band.count(), 1)?)?;
    let [start, length] = band.extents(cx, numbers, &rows, &columns)?;
    let along = cx.sub(cx.iota(DType::I64, &longest)?, start)?;
    let row = cx.add(along, cx.max(cx.unary(Unary::Neg, numbers)?, 0.0)?)?;
    let places = cx.add(cx.mul(row, integer(cx, &columns + 1)?)?, numbers)?;
    let elements = cx.reshape(x, [&batch[..], &[rows * columns]].concat())?;
    let packed = if band.count().is(1) {
        cx.gather(elements, places, batch.len())?
    } else {
        pick_or(cx, elements, places, cx.and(cx.greater_equal(along, 0.0)?, cx.less(along, length)?)?, padding)?
    };
    cx.reshape(packed, band.packed_shape(&batch, longest))
}
