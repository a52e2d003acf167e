//! What has been put into each mutable container, so that what comes out keeps its rank.

use super::{DeclaredShape, Import};
use rustc_hash::FxHashMap;
use std::cell::RefCell;
use tfuse_ir::Value;
use tfuse_tensor::DType;

/// By handle. The runtime holds each read to its type, should a write be lowered after a read that it precedes.
#[derive(Default)]
pub struct Stored(RefCell<FxHashMap<Value, (DType, Option<usize>)>>);

impl Stored {
    pub fn note(&self, handle: Value, dtype: DType, rank: Option<usize>) {
        let mut stored = self.0.borrow_mut();
        let (_, known) = stored.entry(handle).or_insert((dtype, rank));
        *known = rank.filter(|_| *known == rank);
    }

    /// It differs from the declared one where a stack holds handles.
    pub fn dtype(&self, handle: Value) -> Option<DType> {
        Some(self.0.borrow().get(&handle)?.0)
    }

    pub fn shape(&self, handle: Value) -> DeclaredShape {
        Some(vec![None; self.0.borrow().get(&handle)?.1?])
    }
}

impl Import<'_> {
    pub fn stored(&self) -> &Stored {
        &self.importer.stored
    }
}
