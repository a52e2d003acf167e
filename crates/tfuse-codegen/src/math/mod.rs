//! Vector math.

use crate::{Kernel, Vector};

pub fn exp(_: &Kernel, _: Vector) -> Vector {
    unimplemented!()
}

pub fn expm1(_: &Kernel, _: Vector) -> Vector {
    unimplemented!()
}

pub fn log(_: &Kernel, _: Vector) -> Vector {
    unimplemented!()
}

pub fn log1p(_: &Kernel, _: Vector) -> Vector {
    unimplemented!()
}

pub fn tanh(_: &Kernel, _: Vector) -> Vector {
    unimplemented!()
}

pub fn sigmoid(_: &Kernel, _: Vector) -> Vector {
    unimplemented!()
}

pub fn erf(_: &Kernel, _: Vector) -> Vector {
    unimplemented!()
}

pub fn erfc(_: &Kernel, _: Vector) -> Vector {
    unimplemented!()
}
