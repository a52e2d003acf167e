//! Functions of the bits of numbers.

use crate::arguments;
use itertools::izip;
use serde::{Deserialize, Serialize};
use tfuse_ir::HostOp;
use tfuse_tensor::{Budget, DType, Element, Result, Tensor, dispatch, ensure};

/// `(x, towards) -> x`, moved to the next float.
#[derive(Debug, Serialize, Deserialize)]
pub struct NextAfter;

#[tfuse_ir::tagged]
impl HostOp for NextAfter {
    fn run(&self, inputs: Vec<Tensor>, _: &Budget) -> Result<Vec<Tensor>> {
        fn step<T: Element + Copy>(x: &mut Tensor, towards: &Tensor, next: fn(T, T) -> T) -> Result<()> {
            izip!(x.as_slice_mut()?, towards.as_slice()?).for_each(|(x, &towards)| *x = next(*x, towards));
            Ok(())
        }
        let [mut x, towards] = arguments(inputs)?;
        ensure!(x.shape() == towards.shape(), "the shapes {:?} and {:?} differ", x.shape(), towards.shape());
        match x.dtype() {
            DType::F32 => step(&mut x, &towards, libm::nextafterf)?,
            _ => step(&mut x, &towards, libm::nextafter)?,
        }
        Ok(vec![x])
    }
}

/// `(integers) -> uint8`: how many bits are set.
#[derive(Debug, Serialize, Deserialize)]
pub struct PopulationCount;

#[tfuse_ir::tagged]
impl HostOp for PopulationCount {
    fn run(&self, inputs: Vec<Tensor>, _: &Budget) -> Result<Vec<Tensor>> {
        let [x] = arguments(inputs)?;
        let counts: Vec<u8> =
            dispatch!(integers, x.dtype(), T => x.as_slice::<T>()?.iter().map(|x| x.count_ones() as u8).collect());
        Ok(vec![Tensor::new(x.shape(), counts)?])
    }
}
