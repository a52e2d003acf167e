//! Attributes' values as text.

use crate::nodes::shape;
use anyhow::{Context, Result, bail};
use itertools::{Itertools, chain};
use tfuse_format::proto::attr_value::{ListValue, Value};
use tfuse_format::proto::{DataType, NameAttrList, TensorProto, TensorShapeProto};
use tfuse_format::{dtype_from_proto, dtype_to_proto, tensor_from_proto, tensor_to_proto};
use tfuse_tensor::Bytes;

/// A list's items, or else the value itself.
pub fn items(value: &Value) -> Vec<Value> {
    let Value::List(list) = value else { return vec![value.clone()] };
    let ListValue { s, i, f, b, r#type, shape, tensor, func } = (**list).clone();
    chain!(
        s.into_iter().map(Value::S),
        i.into_iter().map(Value::I),
        f.into_iter().map(Value::F),
        b.into_iter().map(Value::B),
        r#type.into_iter().map(Value::Type),
        shape.into_iter().map(Value::Shape),
        tensor.into_iter().map(|tensor| Value::Tensor(tensor.into())),
        func.into_iter().map(|function| Value::Func(function.into())),
    )
    .collect()
}

/// As an op's signature spells it.
pub fn kind_of(value: &Value) -> String {
    match value {
        Value::List(_) => return format!("list({})", items(value).first().map_or("int".into(), kind_of)),
        Value::S(_) | Value::Placeholder(_) => "string",
        Value::I(_) => "int",
        Value::F(_) => "float",
        Value::B(_) => "bool",
        Value::Type(_) => "type",
        Value::Shape(_) => "shape",
        Value::Tensor(_) => "tensor",
        Value::Func(_) => "func",
    }
    .to_owned()
}

/// A tensor gives only its dtype and shape.
pub fn text(value: &Value) -> String {
    match value {
        Value::List(_) => format!("[{}]", items(value).iter().map(text).format(",")),
        Value::S(bytes) => String::from_utf8_lossy(bytes).into_owned(),
        Value::I(number) => number.to_string(),
        Value::F(number) => number.to_string(),
        Value::B(flag) => flag.to_string(),
        Value::Type(dtype) => dtype_text(*dtype),
        Value::Shape(shape) => shape_text(shape),
        Value::Tensor(it) => dtype_text(it.dtype) + &shape_text(&it.tensor_shape.clone().unwrap_or_default()),
        Value::Placeholder(name) => format!("${name}"),
        Value::Func(function) => function.name.clone(),
    }
}

fn dtype_text(number: i32) -> String {
    match (dtype_from_proto(number), DataType::try_from(number)) {
        (Ok(dtype), _) if dtype_to_proto(dtype) == number => dtype.name().to_owned(),
        (_, Ok(dtype)) => dtype.as_str_name().trim_start_matches("DT_").to_lowercase(),
        _ => number.to_string(),
    }
}

fn shape_text(shape: &TensorShapeProto) -> String {
    let sizes = shape.dim.iter().map(|dim| if dim.size < 0 { "?".to_owned() } else { dim.size.to_string() });
    if shape.unknown_rank { "[...]".to_owned() } else { format!("[{}]", sizes.format(",")) }
}

/// Reads a value of some kind. A tensor is JSON, and takes the dtype of `old`.
pub fn parse(kind: &str, text: &str, old: Option<&Value>) -> Result<Value> {
    let expected = || format!("expected a value of type {kind}, not '{text}'");
    let word = text.trim().to_lowercase();
    Ok(match (kind, old) {
        ("string", _) => Value::S(Bytes::copy_from_slice(text.as_bytes())),
        ("int", _) => Value::I(word.parse().ok().with_context(expected)?),
        ("float", _) => Value::F(word.parse().ok().with_context(expected)?),
        ("bool", _) => Value::B(word.parse().ok().with_context(expected)?),
        ("type", _) => {
            let by_number = (1..=DataType::DtFloat4E2m1fn as i32).find(|&number| dtype_text(number) == word);
            let by_name = || DataType::from_str_name(&format!("DT_{}", word.trim_start_matches("dt_").to_uppercase()));
            Value::Type(by_number.or_else(|| by_name().map(i32::from)).with_context(expected)?)
        }
        ("shape", _) => match split(&word)[..] {
            ["..."] => Value::Shape(shape(None)),
            ref sizes => {
                let size =
                    |it: &&str| if ["?", "-1", "none"].contains(it) { Some(None) } else { it.parse().ok().map(Some) };
                let sizes: Vec<Option<u32>> = sizes.iter().map(size).collect::<Option<_>>().with_context(expected)?;
                Value::Shape(shape(Some(&sizes.iter().map(|size| size.map(|size| size as usize)).collect_vec())))
            }
        },
        ("func", _) => Value::Func(NameAttrList { name: text.to_owned(), ..NameAttrList::default() }.into()),
        ("tensor", Some(Value::Tensor(old))) => {
            let tensor = tfuse::internal::unwrap(tfuse_json::read(text, dtype_from_proto(old.dtype)?, None)?);
            Value::Tensor(TensorProto { dtype: old.dtype, ..tensor_to_proto(&tensor)? }.into())
        }
        _ => {
            let Some(kind) = kind.strip_prefix("list(").and_then(|kind| kind.strip_suffix(')')) else {
                bail!("a value of type {kind} cannot be given here")
            };
            let mut list = ListValue::default();
            for item in split(text) {
                match parse(kind, item.trim_matches(['"', '\'']), None)? {
                    Value::S(item) => list.s.push(item),
                    Value::I(item) => list.i.push(item),
                    Value::F(item) => list.f.push(item),
                    Value::B(item) => list.b.push(item),
                    Value::Type(item) => list.r#type.push(item),
                    Value::Shape(item) => list.shape.push(item),
                    Value::Func(item) => list.func.push(*item),
                    _ => bail!(expected()),
                }
            }
            Value::List(list.into())
        }
    })
}

/// The items of `[a, b]`, `(a, b)` or `a, b`.
fn split(list: &str) -> Vec<&str> {
    let list = list.trim();
    let inside = |(open, close)| list.strip_prefix(open)?.strip_suffix(close);
    let mut depth = 0;
    let ends_item = |character: char| {
        depth += i32::from(character == '[') - i32::from(character == ']');
        character == ',' && depth == 0
    };
    let items = [('[', ']'), ('(', ')')].into_iter().find_map(inside).unwrap_or(list).split(ends_item);
    items.map(str::trim).filter(|item| !item.is_empty()).collect()
}

/// Whether a value is what some text spells, in any of the ways that [`parse`] reads.
pub fn is_spelled(value: &Value, spelling: &str) -> bool {
    match (value, parse(&kind_of(value), spelling, Some(value))) {
        (Value::Tensor(own), Ok(Value::Tensor(given))) => {
            own.tensor_shape.clone().unwrap_or_default() == given.tensor_shape.clone().unwrap_or_default()
                && tensor_from_proto(own) == tensor_from_proto(&given)
        }
        (_, Ok(given)) => text(value) == text(&given),
        (_, Err(_)) => text(value) == spelling,
    }
}
