//! The nearest sequence that never rises.

use crate::arguments;
use serde::{Deserialize, Serialize};
use std::iter::repeat_n;
use tfuse_eval::cast;
use tfuse_ir::HostOp;
use tfuse_tensor::{Budget, DType, Result, Tensor};

/// `(x) -> (fit, pools)` along the last axis, by pooling adjacent violators. `pools` numbers each row's runs.
#[derive(Debug, Serialize, Deserialize)]
pub struct IsotonicRegression {
    pub dtype: DType,
}

struct Pool {
    sum: f64,
    size: usize,
}

impl Pool {
    fn mean(&self) -> f64 {
        self.sum / self.size as f64
    }
}

#[tfuse_ir::tagged]
impl HostOp for IsotonicRegression {
    fn run(&self, inputs: Vec<Tensor>, _: &Budget) -> Result<Vec<Tensor>> {
        let [x] = arguments(inputs)?;
        let (mut results, mut pools): ((Vec<f64>, Vec<i32>), Vec<Pool>) = Default::default();
        for row in x.to_floats()?.chunks(x.shape().last().map_or(1, |&length| length.max(1))) {
            for &element in row {
                let mut pool = Pool { sum: element, size: 1 };
                while let Some(before) = pools.pop_if(|before| before.mean() < pool.mean()) {
                    pool = Pool { sum: before.sum + pool.sum, size: before.size + pool.size };
                }
                pools.push(pool);
            }
            results
                .extend(pools.drain(..).zip(0..).flat_map(|(pool, number)| repeat_n((pool.mean(), number), pool.size)));
        }
        Ok(vec![cast(&Tensor::new(x.shape(), results.0)?, self.dtype)?, Tensor::new(x.shape(), results.1)?])
    }
}
