//! The values of attributes: making them, describing them, and holding them to their declarations.

use crate::dtype::DataType;
use crate::error::{Result, ensure, fail};
use std::collections::BTreeMap;
use tfuse_format::proto::attr_value::ListValue;
pub use tfuse_format::proto::attr_value::Value as Attr;
use tfuse_format::proto::op_def::AttrDef;
use tfuse_format::proto::{AttrValue, NameAttrList, TensorShapeProto};
use tfuse_format::{shape_from_proto, shape_to_proto};

pub type Attrs = BTreeMap<String, AttrValue>;

/// `TF_AttrType`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    String,
    Int,
    Float,
    Bool,
    Type,
    Shape,
    Tensor,
    Placeholder,
    Func,
}

const KINDS: [(Kind, &str); 9] = [
    (Kind::String, "string"),
    (Kind::Int, "int"),
    (Kind::Float, "float"),
    (Kind::Bool, "bool"),
    (Kind::Type, "type"),
    (Kind::Shape, "shape"),
    (Kind::Tensor, "tensor"),
    (Kind::Placeholder, "placeholder"),
    (Kind::Func, "func"),
];

impl Kind {
    /// The kind of an attribute's value or items, and whether it is a list.
    pub fn declared(attr: &AttrDef) -> Result<(Self, bool)> {
        let item = attr.r#type.strip_prefix("list(").and_then(|rest| rest.strip_suffix(')'));
        match KINDS.iter().find(|(_, name)| *name == item.unwrap_or(&attr.r#type)) {
            Some(&(kind, _)) => Ok((kind, item.is_some())),
            None => fail!(InvalidArgument, "attribute '{}' has the unknown type '{}'", attr.name, attr.r#type),
        }
    }

    /// The kind of a value or of its items, unless it is an empty list, and a list's length.
    pub fn of(value: &Attr) -> (Option<Self>, Option<usize>) {
        let kind = match value {
            Attr::S(_) => Self::String,
            Attr::I(_) => Self::Int,
            Attr::F(_) => Self::Float,
            Attr::B(_) => Self::Bool,
            Attr::Type(_) => Self::Type,
            Attr::Shape(_) => Self::Shape,
            Attr::Tensor(_) => Self::Tensor,
            Attr::Placeholder(_) => Self::Placeholder,
            Attr::Func(_) => Self::Func,
            Attr::List(list) => {
                let ListValue { s, i, f, b, r#type, shape, tensor, func } = &**list;
                let lengths =
                    [s.len(), i.len(), f.len(), b.len(), r#type.len(), shape.len(), tensor.len(), 0, func.len()];
                let filled = KINDS.iter().zip(lengths).find(|&(_, length)| length > 0);
                return (filled.map(|((kind, _), _)| *kind), Some(filled.map_or(0, |(_, length)| length)));
            }
        };
        (Some(kind), None)
    }

    /// Fails unless the value is of this kind, or a list of them.
    pub fn check(self, is_list: bool, value: &Attr) -> Result<()> {
        let text = |kind: Option<Self>, is_list: bool| {
            let name = kind.map_or("", |kind| KINDS[kind as usize].1);
            if is_list { format!("list({name})") } else { name.to_owned() }
        };
        let (kind, length) = Self::of(value);
        let fits = length.is_some() == is_list && kind.is_none_or(|kind| kind == self);
        ensure!(fits, "its type is {}, not {}", text(kind, length.is_some()), text(Some(self), is_list));
        Ok(())
    }
}

pub fn value(attr: Attr) -> AttrValue {
    AttrValue { value: Some(attr) }
}

/// A list that `fill` gives its items.
pub fn list(fill: impl FnOnce(&mut ListValue)) -> Attr {
    let mut list = Box::default();
    fill(&mut list);
    Attr::List(list)
}

pub fn type_list(dtypes: impl IntoIterator<Item = DataType>) -> Attr {
    list(|list| list.r#type.extend(dtypes.into_iter().map(|dtype| dtype.0)))
}

pub fn function(name: &str, attr: Attrs) -> NameAttrList {
    NameAttrList { name: name.to_owned(), attr }
}

/// `None` is an unknown rank, and any negative size an unknown one.
pub fn shape(dims: Option<&[i64]>) -> TensorShapeProto {
    let known = |dims: &[i64]| shape_to_proto(dims.iter().map(|&size| size.max(-1)));
    dims.map_or(TensorShapeProto { dim: Vec::new(), unknown_rank: true }, known)
}

/// Holds a value to its declaration's type, minimum and choices.
pub fn check(declared: &AttrDef, value: &Attr) -> Result<()> {
    if let Attr::Placeholder(_) = value {
        return Ok(());
    }
    let (kind, is_list) = Kind::declared(declared)?;
    kind.check(is_list, value)?;
    let (measure, what) = match value {
        Attr::I(number) => (Some(*number), "value"),
        _ => (Kind::of(value).1.map(|length| length as i64), "length"),
    };
    if let Some(measure) = measure.filter(|_| declared.has_minimum) {
        ensure!(measure >= declared.minimum, "its {what} is {measure}, and must be at least {}", declared.minimum);
    }
    let (dtypes, strings, shapes) = match value {
        Attr::Type(dtype) => (std::slice::from_ref(dtype), &[][..], &[][..]),
        Attr::S(string) => (&[][..], std::slice::from_ref(string), &[][..]),
        Attr::Shape(shape) => (&[][..], &[][..], std::slice::from_ref(shape)),
        Attr::List(list) => (&list.r#type[..], &list.s[..], &list.shape[..]),
        _ => return Ok(()),
    };
    let choices = match declared.allowed_values.as_ref().and_then(|choices| choices.value.as_ref()) {
        Some(Attr::List(choices)) => Some(choices),
        _ => None,
    };
    for &dtype in dtypes {
        let is_allowed = DataType(dtype).is_valid() && choices.is_none_or(|choices| choices.r#type.contains(&dtype));
        ensure!(is_allowed, "it cannot be {}", DataType(dtype));
    }
    for string in strings {
        ensure!(choices.is_none_or(|it| it.s.contains(string)), "it cannot be {:?}", String::from_utf8_lossy(string));
    }
    Ok(shapes.iter().try_for_each(|shape| shape_from_proto(shape).map(drop))?)
}
