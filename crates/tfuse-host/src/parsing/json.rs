//! Converting a `tf.Example` from JSON to the wire format.

use super::binary::decode_base64;
use super::wire::{DELIMITED, FIXED_32, VARINT, tag};
use crate::strings::rewrite_strings;
use base64::alphabet::{STANDARD, URL_SAFE};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tfuse_ir::HostOp;
use tfuse_tensor::{Budget, Error, Result, Tensor, bail, ensure};

/// `(strings) -> strings`. Features keep their order and numbers are not packed, so the bytes are TensorFlow's.
#[derive(Debug, Serialize, Deserialize)]
pub struct DecodeJsonExample;

#[tfuse_ir::tagged]
impl HostOp for DecodeJsonExample {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        rewrite_strings(inputs, budget, |json, writer| {
            writer.push(&encode(serde_json::from_slice(json).map_err(Error::invalid)?)?)
        })
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Example {
    features: Option<Features>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Features {
    feature: Option<indexmap::IndexMap<String, Feature>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Feature {
    #[serde(alias = "bytesList")]
    bytes_list: Option<List>,
    #[serde(alias = "floatList")]
    float_list: Option<List>,
    #[serde(alias = "int64List")]
    int64_list: Option<List>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct List {
    #[serde(default)]
    value: Value,
}

impl List {
    fn encode(&self, field: u8, encode_value: fn(&Value) -> Result<Vec<u8>>) -> Result<Vec<u8>> {
        let values = match &self.value {
            Value::Null => &[],
            Value::Array(values) => &values[..],
            value => std::slice::from_ref(value),
        };
        Ok(delimited(field, &values.iter().map(encode_value).collect::<Result<Vec<_>>>()?.concat()))
    }
}

fn encode(example: Example) -> Result<Vec<u8>> {
    let Some(features) = example.features else { return Ok(Vec::new()) };
    let mut entries = Vec::new();
    for (key, feature) in features.feature.unwrap_or_default() {
        let list = match (feature.bytes_list, feature.float_list, feature.int64_list) {
            (None, None, None) => Ok(Vec::new()),
            (Some(list), None, None) => list.encode(1, encode_bytes),
            (None, Some(list), None) => list.encode(2, encode_float),
            (None, None, Some(list)) => list.encode(3, encode_integer),
            _ => Err(Error::invalid("it has more than one list")),
        };
        let list = list.map_err(|error| error.at(format_args!("feature '{key}'")))?;
        entries.extend(delimited(1, &[delimited(1, key.as_bytes()), delimited(2, &list)].concat()));
    }
    Ok(delimited(1, &entries))
}

fn encode_bytes(value: &Value) -> Result<Vec<u8>> {
    let Some(text) = value.as_str() else { bail!("{value} is not a string") };
    Ok(delimited(1, &decode_base64(text.as_bytes(), if text.contains(['+', '/']) { &STANDARD } else { &URL_SAFE })?))
}

/// Numbers may be quoted.
fn number(value: &Value) -> Result<f64> {
    let number = value.as_f64().or_else(|| value.as_str()?.parse().ok());
    number.ok_or_else(|| Error::invalid(format_args!("{value} is not a number")))
}

fn encode_float(value: &Value) -> Result<Vec<u8>> {
    let number = number(value)?;
    ensure!((number as f32).is_finite() == number.is_finite(), "{value} is out of range for float32");
    Ok([&[tag(1, FIXED_32)], &(number as f32).to_le_bytes()[..]].concat())
}

fn encode_integer(value: &Value) -> Result<Vec<u8>> {
    /// A larger float may have been rounded to a whole number.
    const MAX_EXACT: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;
    let number = number(value)?;
    let whole = (number.fract() == 0.0 && number.abs() <= MAX_EXACT).then_some(number as i64);
    let Some(integer) = value.as_i64().or_else(|| value.as_str()?.parse().ok()).or(whole) else {
        bail!("{value} is not an int64");
    };
    Ok(tagged_varint(tag(1, VARINT), integer as u64))
}

fn tagged_varint(tag: u8, mut number: u64) -> Vec<u8> {
    let mut bytes = vec![tag];
    while number >= 0x80 {
        bytes.push(number as u8 | 0x80);
        number >>= 7;
    }
    bytes.push(number as u8);
    bytes
}

fn delimited(field: u8, body: &[u8]) -> Vec<u8> {
    [&tagged_varint(tag(field, DELIMITED), body.len() as u64), body].concat()
}
