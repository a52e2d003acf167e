//! The state behind a handle.

use std::ptr::from_ref;
use std::sync::atomic::Ordering::Relaxed;
use tfuse_host::tables::Table;
use tfuse_host::variables::Variable;
use tfuse_ir::{Function, Value};
use tfuse_tensor::{DType, Object, Tensor};

/// What counts as a constant for as long as nothing writes it.
#[derive(Clone, Copy)]
pub enum State<'a> {
    Variable(&'a Variable),
    Table(&'a Table),
}

impl<'a> State<'a> {
    pub fn behind(handles: &'a Tensor) -> impl Iterator<Item = Self> {
        let objects = (handles.dtype() == DType::Resource).then(|| handles.as_slice::<Object>().ok()).flatten();
        let state = |object: &'a Object| object.get().map(Self::Variable).or_else(|| object.get().map(Self::Table));
        objects.into_iter().flatten().filter_map(state)
    }

    /// Nothing, unless the value is a constant.
    pub fn of(function: &'a Function, value: Value) -> impl Iterator<Item = Self> {
        function.constant(value).into_iter().flat_map(Self::behind)
    }

    pub fn id(self) -> usize {
        match self {
            Self::Variable(variable) => from_ref(variable).addr(),
            Self::Table(table) => from_ref(table).addr(),
        }
    }

    pub fn is_constant(self) -> bool {
        match self {
            Self::Variable(variable) => variable.fixed_value().is_some(),
            Self::Table(table) => table.is_left_alone(),
        }
    }

    pub fn set_written(self, is_written: bool) {
        match self {
            Self::Variable(variable) => variable.is_written.store(is_written, Relaxed),
            Self::Table(table) => table.is_written.store(is_written, Relaxed),
        }
    }
}
