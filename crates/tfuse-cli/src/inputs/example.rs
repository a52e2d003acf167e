//! Serialized `tf.Example`s, from Python dictionaries.

use super::literal::{Literal, quoted};
use anyhow::{Context, Result, anyhow, bail};
use itertools::Itertools;
use std::collections::BTreeMap;
use tfuse::Bytes;
use tfuse_format::proto::feature::Kind;
use tfuse_format::proto::{BytesList, Example, Feature, Features, FloatList, Int64List, Message};

/// Turns a list of dictionaries into a list of bytes.
pub fn serialize_all(examples: &Literal) -> Result<Literal> {
    let examples = examples.as_list().context(r#"expected a list of dictionaries, such as [{"age": [22]}]"#)?;
    let one = |(row, example)| serialize(example).map(Literal::Bytes).with_context(|| format!("example {row}"));
    examples.iter().enumerate().map(one).try_collect().map(Literal::List)
}

fn serialize(example: &Literal) -> Result<Vec<u8>> {
    let mut feature = BTreeMap::new();
    for (name, values) in example.as_dict().ok_or_else(|| expected("a dictionary", example))? {
        let name = name.as_string().ok_or_else(|| expected("a feature's name", name))?;
        let list = list(values).with_context(|| format!("feature '{name}'"))?;
        feature.insert(name.clone(), Feature { kind: Some(list) });
    }
    let features = (!feature.is_empty()).then_some(Features { feature });
    Ok(Example { features }.encode_to_vec())
}

/// The first value decides the type.
fn list(values: &Literal) -> Result<Kind> {
    let values = values.as_list().ok_or_else(|| expected("a list", values))?;
    Ok(match values.first() {
        None => bail!("an empty list has no type; leave the feature out"),
        Some(Literal::Float(_)) => Kind::FloatList(FloatList { value: values.iter().map(float).try_collect()? }),
        Some(Literal::String(_) | Literal::Bytes(_)) => {
            Kind::BytesList(BytesList { value: values.iter().map(string).try_collect()? })
        }
        Some(_) => Kind::Int64List(Int64List { value: values.iter().map(integer).try_collect()? }),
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

fn string(value: &Literal) -> Result<Bytes> {
    match value {
        Literal::String(text) => Ok(text.clone().into()),
        Literal::Bytes(bytes) => Ok(bytes.clone().into()),
        _ => Err(expected("a string", value)),
    }
}

fn expected(what: &str, found: &Literal) -> anyhow::Error {
    anyhow!("expected {what}, found {}", quoted(found))
}
