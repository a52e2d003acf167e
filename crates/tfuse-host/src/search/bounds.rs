//! Finding places in sorted lists.

use crate::arguments;
use crate::indexing::{index_tensor, sizes};
use serde::{Deserialize, Serialize};
use tfuse_eval::cast;
use tfuse_ir::HostOp;
use tfuse_tensor::{Budget, Bytes, DType, Element, Result, Tensor, dispatch, ensure};

/// `(x) -> buckets`: how many of the sorted boundaries lie at or below each element. NaN is above all.
#[derive(Debug, Serialize, Deserialize)]
pub struct Bucketize {
    pub boundaries: Vec<f32>,
}

#[tfuse_ir::tagged]
impl HostOp for Bucketize {
    fn run(&self, inputs: Vec<Tensor>, _: &Budget) -> Result<Vec<Tensor>> {
        let [x] = arguments(inputs)?;
        // TensorFlow, too, compares integers as float32.
        let buckets = match x.dtype() {
            DType::F64 => self.buckets::<f64>(x.as_slice()?),
            _ => self.buckets::<f32>(cast(&x, DType::F32)?.as_slice()?),
        };
        Ok(vec![Tensor::new(x.shape(), buckets)?])
    }

    fn parallel_axes(&self, _: usize, rank: usize) -> usize {
        rank
    }
}

impl Bucketize {
    fn buckets<T: Copy + PartialOrd + From<f32>>(&self, x: &[T]) -> Vec<i32> {
        let bucket = |x: &T| self.boundaries.partition_point(|&boundary| !x.lt(&boundary.into())) as i32;
        x.iter().map(bucket).collect()
    }
}

/// `(sorted, values) -> places`, row by row: where each value would go, before or after its equals.
#[derive(Debug, Serialize, Deserialize)]
pub struct SearchSorted {
    pub after_equals: bool,
    pub dtype: DType,
}

#[tfuse_ir::tagged]
impl HostOp for SearchSorted {
    fn run(&self, inputs: Vec<Tensor>, _: &Budget) -> Result<Vec<Tensor>> {
        let [sorted, values] = arguments(inputs)?;
        let ([rows, length], [value_rows, width]) =
            (sizes(&sorted, "the sorted input")?, sizes(&values, "the values")?);
        ensure!(rows == value_rows, "the sorted input has {rows} rows, and the values {value_rows}");
        let places = match sorted.dtype() {
            DType::String => self.search::<Bytes>(sorted.as_slice()?, length, values.as_slice()?, width),
            other => {
                dispatch!(reals, other, T => self.search::<T>(sorted.as_slice()?, length, values.as_slice()?, width))
            }
        };
        Ok(vec![index_tensor(self.dtype, values.shape(), places)?])
    }
}

impl SearchSorted {
    fn search<T: Element + PartialOrd>(&self, sorted: &[T], length: usize, values: &[T], width: usize) -> Vec<i64> {
        let mut places = Vec::with_capacity(values.len());
        for (row, values) in values.chunks(width.max(1)).enumerate() {
            let list = &sorted[row * length..][..length];
            let goes_after =
                |value: &T, element: &T| if self.after_equals { !value.lt(element) } else { element < value };
            places.extend(values.iter().map(|value| bisect(list, |element| goes_after(value, element)) as i64));
        }
        places
    }
}

/// Halves as C++'s library does, so that a list that is not quite sorted gives TensorFlow's answer too.
fn bisect<T>(list: &[T], goes_after: impl Fn(&T) -> bool) -> usize {
    let (mut first, mut length) = (0, list.len());
    while length > 0 {
        let half = length / 2;
        (first, length) =
            if goes_after(&list[first + half]) { (first + half + 1, length - half - 1) } else { (first, half) };
    }
    first
}
