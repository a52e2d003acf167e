//! The signatures of TensorFlow's ops. `tools/op_signatures.py` writes the table and describes its lines.

use crate::proto::attr_value::{ListValue, Value};
use crate::proto::op_def::{ArgDef, AttrDef};
use crate::proto::{AttrValue, DataType, OpDef, OpDeprecation, TensorProto, TensorShapeProto};
use crate::types::shape_to_proto;
use bytes::Bytes;
use itertools::Itertools;
use serde_json::Value as Json;
use std::sync::{LazyLock, OnceLock};

struct Line {
    name: &'static str,
    sections: &'static str,
    parsed: OnceLock<Option<Box<OpDef>>>,
}

static TABLE: LazyLock<Vec<Line>> = LazyLock::new(|| {
    let lines = include_str!("op_signatures.txt").lines().filter_map(|line| line.split_once('|'));
    lines.map(|(name, sections)| Line { name: name.trim_end(), sections, parsed: OnceLock::new() }).collect()
});

/// An op's arguments, attributes with their constraints and defaults, and traits.
pub fn op_signature(name: &str) -> Option<&'static OpDef> {
    let line = &TABLE[TABLE.binary_search_by_key(&name, |line| line.name).ok()?];
    line.parsed.get_or_init(|| parse_op(line).map(Box::new)).as_deref()
}

/// The names of all ops, sorted.
pub fn op_names() -> impl ExactSizeIterator<Item = &'static str> {
    TABLE.iter().map(|line| line.name)
}

fn parse_op(line: &Line) -> Option<OpDef> {
    let sections = line.sections.split('|').map(|section| section.trim().split_terminator("; "));
    let (inputs, outputs, attrs, traits) = sections.collect_tuple()?;
    let mut op = OpDef {
        name: line.name.to_owned(),
        input_arg: inputs.map(parse_arg).collect::<Option<_>>()?,
        output_arg: outputs.map(parse_arg).collect::<Option<_>>()?,
        attr: attrs.map(parse_attr).collect::<Option<_>>()?,
        ..OpDef::default()
    };
    for text in traits {
        match text {
            "commutative" => op.is_commutative = true,
            "aggregate" => op.is_aggregate = true,
            "takes uninitialized" => op.allows_uninitialized_input = true,
            "stateful" => op.is_stateful = true,
            _ => {
                let version = text.strip_prefix("deprecated since ")?.parse().ok()?;
                op.deprecation = Some(OpDeprecation { version, explanation: String::new() });
            }
        }
    }
    Some(op)
}

fn parse_arg(text: &str) -> Option<ArgDef> {
    let (name, kind) = text.split_once(": ")?;
    let mut arg = ArgDef { name: name.to_owned(), is_ref: kind.starts_with("ref "), ..ArgDef::default() };
    let kind = kind.trim_start_matches("ref ");
    let (count, kind) = kind.split_once(" * ").unwrap_or(("", kind));
    arg.number_attr = count.to_owned();
    match (list_item(kind), DataType::from_str_name(kind)) {
        (Some(attr), _) => arg.type_list_attr = attr.to_owned(),
        (None, Some(dtype)) => arg.set_type(dtype),
        (None, None) => arg.type_attr = kind.to_owned(),
    }
    Some(arg)
}

fn parse_attr<'a>(text: &'a str) -> Option<AttrDef> {
    let (name, rest) = text.split_once(": ")?;
    let split_off = |text: &'a str, mark| text.split_once(mark).map_or((text, None), |(head, tail)| (head, Some(tail)));
    let (rest, default) = split_off(rest, " = ");
    let (rest, allowed) = split_off(rest, " in ");
    let (kind, minimum) = split_off(rest, " >= ");
    let mut attr = AttrDef { name: name.to_owned(), r#type: kind.to_owned(), ..AttrDef::default() };
    if let Some(json) = default {
        attr.default_value = Some(AttrValue { value: Some(value(kind, &json.parse().ok()?)?) });
    }
    if let Some(json) = allowed {
        let choices = list(list_item(kind).unwrap_or(kind), &json.parse().ok()?)?;
        attr.allowed_values = Some(AttrValue { value: Some(Value::List(Box::new(choices))) });
    }
    (attr.has_minimum, attr.minimum) = (minimum.is_some(), minimum.map_or(Ok(0), str::parse).ok()?);
    Some(attr)
}

/// The `T` of `list(T)`.
fn list_item(kind: &str) -> Option<&str> {
    kind.strip_prefix("list(")?.strip_suffix(')')
}

fn value(kind: &str, json: &Json) -> Option<Value> {
    Some(match kind {
        "bool" => Value::B(json.as_bool()?),
        "float" => Value::F(json.as_f64().or_else(|| json.as_str()?.parse().ok())? as f32),
        "int" => Value::I(json.as_i64()?),
        "shape" => Value::Shape(shape(json)?),
        "string" => Value::S(Bytes::copy_from_slice(json.as_str()?.as_bytes())),
        "tensor" => Value::Tensor(Box::new(tensor(json)?)),
        "type" => Value::Type(dtype(json)?),
        _ => Value::List(Box::new(list(list_item(kind)?, json)?)),
    })
}

fn list(item_kind: &str, json: &Json) -> Option<ListValue> {
    let mut list = ListValue::default();
    for item in json.as_array()? {
        match value(item_kind, item)? {
            Value::B(item) => list.b.push(item),
            Value::F(item) => list.f.push(item),
            Value::I(item) => list.i.push(item),
            Value::Shape(item) => list.shape.push(item),
            Value::S(item) => list.s.push(item),
            Value::Type(item) => list.r#type.push(item),
            _ => return None,
        }
    }
    Some(list)
}

fn dtype(json: &Json) -> Option<i32> {
    json.as_i64().map(|number| number as i32).or_else(|| DataType::from_str_name(json.as_str()?).map(i32::from))
}

fn shape(json: &Json) -> Option<TensorShapeProto> {
    if json.is_null() {
        return Some(TensorShapeProto { dim: Vec::new(), unknown_rank: true });
    }
    integers(json).map(shape_to_proto)
}

fn tensor(json: &Json) -> Option<TensorProto> {
    Some(TensorProto {
        dtype: dtype(&json["dtype"])?,
        tensor_shape: Some(shape(&json["shape"])?),
        int_val: integers(&json["values"])?,
        ..TensorProto::default()
    })
}

fn integers<T: TryFrom<i64>>(json: &Json) -> Option<Vec<T>> {
    json.as_array()?.iter().map(|item| item.as_i64()?.try_into().ok()).collect()
}
