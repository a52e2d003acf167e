//! The registry, for people to read.

use super::Registration;
use itertools::Itertools;
use serde::Serialize;
use tfuse_format::proto::attr_value::Value as Attr;
use tfuse_format::proto::op_def::AttrDef;
use tfuse_format::{dtype_from_proto, op_signature, shape_from_proto};

/// An op that tfuse can lower.
#[derive(Clone, Debug, Serialize)]
pub struct OpInfo {
    pub name: &'static str,
    /// The other ops with the same lowering, such as its older forms.
    pub other_forms: Vec<&'static str>,
    pub attributes: Vec<AttributeInfo>,
    pub commutative: bool,
    pub stateful: bool,
    /// The version of the graph format from which TensorFlow refuses it.
    pub deprecated_since: Option<i32>,
}

#[derive(Clone, Debug, Serialize)]
pub struct AttributeInfo {
    pub name: &'static str,
    /// Such as `int` or `list(type)`.
    pub kind: &'static str,
    pub default: Option<String>,
}

/// Sorted by name.
pub fn supported_ops() -> Vec<OpInfo> {
    let info = |name: &'static str, registration: &Registration| {
        let signature = op_signature(name)?;
        Some(OpInfo {
            name,
            other_forms: registration.names.iter().copied().filter(|&other| other != name).collect(),
            attributes: signature.attr.iter().map(attribute).collect(),
            commutative: signature.is_commutative,
            stateful: signature.is_stateful,
            deprecated_since: signature.deprecation.as_ref().map(|deprecation| deprecation.version),
        })
    };
    let ops = inventory::iter::<Registration>().flat_map(|op| op.names.iter().filter_map(move |name| info(name, op)));
    ops.sorted_by_key(|op| op.name).collect()
}

fn attribute(attr: &'static AttrDef) -> AttributeInfo {
    let default = attr.default_value.as_ref().and_then(|default| default.value.as_ref());
    AttributeInfo { name: &attr.name, kind: &attr.r#type, default: default.map(text) }
}

fn text(value: &Attr) -> String {
    match value {
        Attr::B(value) => value.to_string(),
        Attr::I(value) => value.to_string(),
        Attr::F(value) => format!("{value:?}"),
        Attr::S(value) => format!("{:?}", String::from_utf8_lossy(value)),
        Attr::Type(dtype) => {
            dtype_from_proto(*dtype).map_or_else(|_| format!("type {dtype}"), |dtype| dtype.to_string())
        }
        Attr::Shape(shape) => match shape_from_proto(shape) {
            Ok(Some(sizes)) => format!("{:?}", sizes.iter().map(|size| size.map_or(-1, |n| n as i64)).collect_vec()),
            _ => "unknown".to_owned(),
        },
        Attr::Tensor(tensor) => format!("{:?}", tensor.int_val),
        Attr::List(list) => {
            let numbers = list.i.iter().copied().map(Attr::I).chain(list.f.iter().copied().map(Attr::F));
            let others = list.s.iter().cloned().map(Attr::S).chain(list.r#type.iter().copied().map(Attr::Type));
            format!("[{}]", numbers.chain(others).map(|item| text(&item)).format(", "))
        }
        Attr::Func(function) => function.name.clone(),
        Attr::Placeholder(name) => name.clone(),
    }
}
