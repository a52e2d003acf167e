//! Classify and regress in JSON.

use super::objects::{for_each_item, for_each_member, members, read_signature_name};
use super::{STYLE, json_reply};
use crate::api::{self, Exchange, Method};
use crate::memory::transcode;
use crate::models::Version;
use crate::proto::serving::input::Kind as InputKind;
use crate::proto::serving::{Class, ClassificationRequest, ExampleListWithContext, Input, RegressionRequest};
use crate::refusal::{Refusal, Result, refuse, require};
use axum::response::Response;
use bytes::Bytes;
use jiter::{Jiter, Peek};
use prost::Message;
use std::io;
use tfuse::DType;
use tfuse_format::proto::feature::Kind;
use tfuse_format::proto::{BytesList, Example, Feature, Features, FloatList, Int64List};
use tfuse_json::element::Number;
use tfuse_json::read_binary;

pub async fn answer(exchange: &mut Exchange, version: &Version, method: Method, text: &[u8]) -> Result<Response> {
    let (key, list) = transcode(text.len(), || read(text))?;
    let (model_spec, input) =
        (api::spec_of(version, &key), Some(Input { kind: Some(InputKind::ExampleListWithContext(list)) }));
    let mut out = br#"{"results": "#.to_vec();
    if method == Method::Classify {
        let result =
            api::classify(exchange, ClassificationRequest { model_spec, input }).await?.result.unwrap_or_default();
        transcode(result.encoded_len(), || {
            write_list(&mut out, &result.classifications, |out, row| write_list(out, &row.classes, write_class))
        })?;
    } else {
        let result = api::regress(exchange, RegressionRequest { model_spec, input }).await?.result.unwrap_or_default();
        transcode(result.encoded_len(), || {
            write_list(&mut out, &result.regressions, |out, row| write_float(out, row.value))
        })?;
    }
    out.extend(b"}\n");
    Ok(json_reply(out))
}

/// The signature's name, and the examples.
fn read(text: &[u8]) -> Result<(String, ExampleListWithContext)> {
    let (mut key, mut list) = (String::new(), ExampleListWithContext::default());
    for_each_member(text, |name, parser| match name {
        "signature_name" => read_signature_name(parser).map(|found| found.clone_into(&mut key)),
        "context" => example(parser).map(|context| list.context = context).map_err(|error| error.at("context")),
        "examples" => {
            require!(parser.peek()? == Peek::Array, "'examples' must be a list");
            for_each_item(parser, |parser| {
                let row = list.examples.len();
                list.examples.push(example(parser).map_err(|error| error.at(format_args!("example {row}")))?);
                Ok(())
            })
        }
        _ => Ok(parser.next_skip()?),
    })?;
    require!(!list.examples.is_empty(), "'examples' is missing or empty");
    Ok((key, list))
}

fn example(parser: &mut Jiter) -> Result<Bytes> {
    require!(parser.peek()? == Peek::Object, "expected an object of features");
    let mut features = Features::default();
    members(parser, |name, parser| {
        let mut kind = None;
        let mut add = |parser: &mut Jiter| add_value(&mut kind, parser);
        let added = if parser.peek()? == Peek::Array { for_each_item(parser, add) } else { add(parser) };
        added.map_err(|error| error.at(format_args!("feature '{name}'")))?;
        // prost would leave out an empty key or value, and TensorFlow's parser refuses such an entry.
        if kind.is_some() && !name.is_empty() {
            features.feature.insert(name.to_owned(), Feature { kind });
        }
        Ok(())
    })?;
    Ok(Example { features: Some(features) }.encode_to_vec().into())
}

fn add_value(list: &mut Option<Kind>, parser: &mut Jiter) -> Result<()> {
    match (value(parser)?, list) {
        (first, list @ None) => *list = Some(first),
        (Kind::BytesList(more), Some(Kind::BytesList(list))) => list.value.extend(more.value),
        (Kind::FloatList(more), Some(Kind::FloatList(list))) => list.value.extend(more.value),
        (Kind::Int64List(more), Some(Kind::Int64List(list))) => list.value.extend(more.value),
        _ => refuse!(
            InvalidArgument,
            "a list must hold only integers, only numbers with a point or an exponent, or only strings"
        ),
    }
    Ok(())
}

/// A list of one value, whose spelling decides its type.
fn value(parser: &mut Jiter) -> Result<Kind> {
    let string = |bytes: Vec<u8>| Kind::BytesList(BytesList { value: vec![bytes.into()] });
    let integer = |integer| Kind::Int64List(Int64List { value: vec![integer] });
    Ok(match parser.peek()? {
        Peek::String => string(parser.known_str()?.into()),
        Peek::Object => string(read_binary(parser)?),
        truth @ (Peek::True | Peek::False) => integer(parser.known_bool(truth)?.into()),
        Peek::Null | Peek::Array => refuse!(InvalidArgument, "expected a number, a boolean or a string"),
        next => {
            let real = parser.clone().known_float(next)?;
            let text = String::from_utf8_lossy(parser.known_number_bytes(next)?);
            if text.bytes().all(|byte| byte == b'-' || byte.is_ascii_digit()) {
                integer(text.parse().map_err(|_| Refusal::invalid(format_args!("int64 cannot hold {text}")))?)
            } else {
                Kind::FloatList(FloatList { value: vec![real as f32] })
            }
        }
    })
}

fn write_list<T>(out: &mut Vec<u8>, items: &[T], write: impl Fn(&mut Vec<u8>, &T) -> io::Result<()>) -> io::Result<()> {
    out.push(b'[');
    for (position, item) in items.iter().enumerate() {
        out.extend((position > 0).then_some(b','));
        write(out, item)?;
    }
    out.push(b']');
    Ok(())
}

fn write_class(out: &mut Vec<u8>, class: &Class) -> io::Result<()> {
    out.push(b'[');
    STYLE.string(out, class.label.as_bytes())?;
    out.push(b',');
    write_float(out, class.score).map(|()| out.push(b']'))
}

fn write_float(out: &mut Vec<u8>, value: f32) -> io::Result<()> {
    STYLE.number(out, DType::F32, Number::Real(value.into()))
}
