//! The ops that tfuse can lower. Their signatures and defaults are TensorFlow's: see `tfuse_format::op_signature`.

mod listing;

pub use listing::{AttributeInfo, OpInfo, supported_ops};

use crate::import::Import;
use std::collections::BTreeMap;
use std::sync::LazyLock;
use tfuse_ir::Value;
use tfuse_tensor::Result;

/// What `#[tf_op]` records.
pub struct Registration {
    /// The op, and then its older forms.
    pub names: &'static [&'static str],
    /// Attributes that cannot change the result.
    pub ignores: &'static [&'static str],
    pub lower: fn(&Import) -> Result<Vec<Value>>,
}

inventory::collect!(Registration);

pub fn find(op: &str) -> Option<&'static Registration> {
    // Valgrind would report a hash map that is never freed as possibly lost.
    static BY_NAME: LazyLock<BTreeMap<&str, &Registration>> = LazyLock::new(|| {
        let all = inventory::iter::<Registration>();
        all.flat_map(|registration| registration.names.iter().map(move |&name| (name, registration))).collect()
    });
    BY_NAME.get(op).copied()
}

/// What a lowering returns.
pub trait Outputs {
    fn into_values(self) -> Vec<Value>;
}

impl Outputs for () {
    fn into_values(self) -> Vec<Value> {
        Vec::new()
    }
}

impl Outputs for Value {
    fn into_values(self) -> Vec<Value> {
        vec![self]
    }
}

impl<const N: usize> Outputs for [Value; N] {
    fn into_values(self) -> Vec<Value> {
        self.into()
    }
}

impl Outputs for Vec<Value> {
    fn into_values(self) -> Vec<Value> {
        self
    }
}

/// What a lowering takes for one of the op's inputs: a `Value`, an `Option<Value>` if only some forms of the op have
/// it, or a `&[Value]` for a list.
pub trait Argument<'a>: Sized {
    fn from_values(values: Option<&'a [Value]>) -> Option<Self>;
}

impl Argument<'_> for Value {
    fn from_values(values: Option<&[Value]>) -> Option<Self> {
        if let &[value] = values? { Some(value) } else { None }
    }
}

impl Argument<'_> for Option<Value> {
    fn from_values(values: Option<&[Value]>) -> Option<Self> {
        if values.is_some() { Value::from_values(values).map(Some) } else { Some(None) }
    }
}

impl<'a> Argument<'a> for &'a [Value] {
    fn from_values(values: Option<&'a [Value]>) -> Option<Self> {
        Some(values.unwrap_or_default())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use itertools::Itertools;

    #[test]
    fn each_op_is_registered_once_and_has_a_signature() {
        let names = inventory::iter::<Registration>().flat_map(|registration| registration.names);
        assert_eq!(names.clone().duplicates().collect_vec(), Vec::<&&str>::new());
        let unknown = names.filter(|name| tfuse_format::op_signature(name).is_none());
        assert_eq!(unknown.collect_vec(), Vec::<&&str>::new());
    }
}
