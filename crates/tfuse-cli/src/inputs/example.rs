//! Serialized `tf.Example`s, from Python dictionaries.

use super::literal::{Literal, quoted};
use anyhow::{Context, Result, anyhow, bail};
use itertools::Itertools;
use prost::{Message, Oneof};
use std::collections::BTreeMap;

#[derive(Message)]
struct Example {
    #[prost(message, tag = "1")]
    features: Option<Features>,
}

#[derive(Message)]
struct Features {
    #[prost(btree_map = "string, message", tag = "1")]
    by_name: BTreeMap<String, Feature>,
}

#[derive(PartialEq, Message)]
struct Feature {
    #[prost(oneof = "List", tags = "1, 2, 3")]
    list: Option<List>,
}

#[derive(PartialEq, Oneof)]
enum List {
    #[prost(message, tag = "1")]
    Strings(Strings),
    #[prost(message, tag = "2")]
    Floats(Floats),
    #[prost(message, tag = "3")]
    Integers(Integers),
}

#[derive(PartialEq, Message)]
struct Strings {
    #[prost(bytes = "vec", repeated, tag = "1")]
    values: Vec<Vec<u8>>,
}

#[derive(PartialEq, Message)]
struct Floats {
    #[prost(float, repeated, tag = "1")]
    values: Vec<f32>,
}

#[derive(PartialEq, Message)]
struct Integers {
    #[prost(int64, repeated, tag = "1")]
    values: Vec<i64>,
}

/// Turns a list of dictionaries into a list of bytes.
pub fn serialize_all(examples: &Literal) -> Result<Literal> {
    let examples = examples.as_list().context(r#"expected a list of dictionaries, such as [{"age": [22]}]"#)?;
    let one = |(row, example)| serialize(example).map(Literal::Bytes).with_context(|| format!("example {row}"));
    examples.iter().enumerate().map(one).try_collect().map(Literal::List)
}

fn serialize(example: &Literal) -> Result<Vec<u8>> {
    let mut by_name = BTreeMap::new();
    for (name, values) in example.as_dict().ok_or_else(|| expected("a dictionary", example))? {
        let name = name.as_string().ok_or_else(|| expected("a feature's name", name))?;
        let list = list(values).with_context(|| format!("feature '{name}'"))?;
        by_name.insert(name.clone(), Feature { list: Some(list) });
    }
    let features = (!by_name.is_empty()).then_some(Features { by_name });
    Ok(Example { features }.encode_to_vec())
}

/// The first value decides the type.
fn list(values: &Literal) -> Result<List> {
    let values = values.as_list().ok_or_else(|| expected("a list", values))?;
    Ok(match values.first() {
        None => bail!("an empty list has no type; leave the feature out"),
        Some(Literal::Float(_)) => List::Floats(Floats { values: values.iter().map(float).try_collect()? }),
        Some(Literal::String(_) | Literal::Bytes(_)) => {
            List::Strings(Strings { values: values.iter().map(string).try_collect()? })
        }
        Some(_) => List::Integers(Integers { values: values.iter().map(integer).try_collect()? }),
    })
}

fn float(value: &Literal) -> Result<f32> {
    match value {
        Literal::Float(real) => Ok(*real as f32),
        _ => integer(value).map(|whole| whole as f32).map_err(|_| expected("a float", value)),
    }
}

fn integer(value: &Literal) -> Result<i64> {
    let whole = value.as_integer().and_then(|whole| whole.try_into().ok());
    whole.or(value.as_boolean().map(i64::from)).ok_or_else(|| expected("an int64", value))
}

fn string(value: &Literal) -> Result<Vec<u8>> {
    match value {
        Literal::String(text) => Ok(text.clone().into_bytes()),
        Literal::Bytes(bytes) => Ok(bytes.clone()),
        _ => Err(expected("a string", value)),
    }
}

fn expected(what: &str, found: &Literal) -> anyhow::Error {
    anyhow!("expected {what}, found {}", quoted(found))
}
