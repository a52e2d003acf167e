//! Datasets that lie in memory.
//!
//! Each op that makes one only describes it. The op that consumes it reads the descriptions, and builds one loop in
//! which all their functions are inlined.

mod consumers;
mod stages;
mod stream;

use super::prelude::*;
use serde::{Deserialize, Serialize};
use tfuse_format::proto::{Message, NameAttrList};
use tfuse_ir::HostOp;
use tfuse_tensor::{Budget, Error};

/// `(source datasets.., operands..) -> dataset`. It is dropped once its consumer has been lowered.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Dataset {
    stage: Stage,
    source_count: usize,
    /// The tensors that make up each element.
    components: Vec<(DType, DeclaredShape)>,
}

/// A function's operands are the values that it captures.
#[derive(Clone, Debug, Serialize, Deserialize)]
enum Stage {
    /// `(start, stop, step)`.
    Range,
    /// The operands, once.
    Single,
    /// The operands' rows.
    Slices,
    Map(Callee),
    Filter(Callee),
    TakeWhile(Callee),
    /// The given number of operands are the initial state.
    Scan(Callee, usize),
    /// `(count)`, as are the next two.
    Take,
    Skip,
    Repeat,
    /// `(size, drop_remainder)`.
    Batch,
    Zip,
    Concatenate,
    Cache,
}

#[typetag::serde]
impl HostOp for Dataset {
    fn run(&self, _: Vec<Tensor>, _: &Budget) -> Result<Vec<Tensor>> {
        unsupported!("a dataset can only be reduced, or asked for its single element")
    }
}

/// An encoded `NameAttrList`.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Callee(Vec<u8>);

impl Callee {
    fn new(function: &NameAttrList) -> Self {
        Self(function.encode_to_vec())
    }

    fn call(&self, cx: &Import, arguments: &[&[Value]]) -> Result<Vec<Value>> {
        cx.call(&NameAttrList::decode(&self.0[..]).map_err(Error::invalid)?, &arguments.concat())
    }
}

fn components(cx: &Import, dtypes: &'static str) -> Result<Vec<(DType, DeclaredShape)>> {
    let (dtypes, shapes): (Vec<DType>, Vec<DeclaredShape>) = (cx.attr(dtypes)?, cx.attr("output_shapes")?);
    ensure!(dtypes.len() == shapes.len(), "there are {} shapes for {} dtypes", shapes.len(), dtypes.len());
    ensure!(!dtypes.is_empty(), "an element has at least one tensor");
    Ok(dtypes.into_iter().zip(shapes).collect())
}
