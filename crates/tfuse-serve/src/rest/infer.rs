//! KServe V2's inference in JSON, with Triton's extension for binary tensors.

use super::objects::{for_each_item, for_each_member, members};
use super::{STYLE, body, json_reply};
use crate::api::open_inference::{self as shared, from_raw, set_input, to_raw};
use crate::api::{Exchange, Method, Target};
use crate::memory::transcode;
use crate::refusal::{Refusal, Result, refuse, require};
use crate::run::{Inputs, Runner};
use axum::extract::Request;
use axum::http::HeaderName;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use itertools::Itertools;
use jiter::{Jiter, Peek};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use std::ops::Range;
use tfuse::{DType, Tensor};
use tfuse_json::{Numbers, Reader, Writer, parser};
use tfuse_tensor::element_count;

/// The length of the JSON, where raw tensors follow it.
const JSON_LENGTH: HeaderName = HeaderName::from_static("inference-header-content-length");

#[derive(Default)]
struct Header {
    id: Option<String>,
    parameters: Parameters,
    inputs: Vec<Input>,
    outputs: Vec<Output>,
}

impl Header {
    /// A body with no JSON gets all the outputs, in binary.
    fn of_bare_tensor() -> Self {
        Self { parameters: Parameters { binary_data_output: Some(true), ..Parameters::default() }, ..Self::default() }
    }
}

#[derive(Default)]
struct Input {
    name: String,
    datatype: String,
    shape: Option<Vec<i64>>,
    parameters: Parameters,
    /// Where it is in the text. It may come before its datatype, and may hold `NaN`, which serde refuses.
    data: Option<Range<usize>>,
}

#[derive(Deserialize)]
struct Output {
    name: String,
    parameters: Option<Parameters>,
}

/// Those of a request, an input or an output.
#[derive(Default, Deserialize)]
struct Parameters {
    signature_name: Option<String>,
    binary_data_output: Option<bool>,
    binary_data_size: Option<usize>,
    binary_data: Option<bool>,
}

pub async fn answer(exchange: &mut Exchange, target: Target<'_>, request: Request) -> Result<Response> {
    let given_length =
        request.headers().get(JSON_LENGTH).map(|value| value.to_str().ok().and_then(|it| it.parse::<usize>().ok()));
    let mut raw = body::read(exchange, request).await?;
    let (version, bytes) = (exchange.version(Ok(target)).await?, raw.len());
    let Some(length) = given_length.unwrap_or(Some(bytes)).filter(|&length| length <= bytes) else {
        refuse!(InvalidArgument, "Inference-Header-Content-Length must be a number up to the body's length, {bytes}")
    };
    let (text, is_bare) = (raw.split_to(length), given_length == Some(Some(0)));
    let text = body::without_mark(&text);
    let header = if is_bare { Header::of_bare_tensor() } else { transcode(length, || read_header(text))? };
    let runner = exchange.runner(&version, header.parameters.signature_name.as_deref().unwrap_or(""), Method::Infer)?;
    let inputs = transcode(bytes, || {
        if is_bare { read_bare_tensor(&runner, raw) } else { read_inputs(&runner, &header.inputs, text, raw) }
    })?;

    let names = header.outputs.iter().map(|output| output.name.clone()).collect_vec();
    let runner = exchange.filter(runner, &names).await?;
    let (outputs, bytes) = exchange.run(&runner, inputs).await?;
    let mut start = json!({"model_name": target.model, "model_version": version.station.version});
    header.id.iter().for_each(|id| start["id"] = id.as_str().into());
    transcode(bytes, || write(&header, &start, &shared::in_order(&runner, &outputs, &names)))
}

/// Reads a small value that is standard JSON. A `null` is as good as none.
fn field<T: DeserializeOwned + Default>(key: &str, parser: &mut Jiter) -> Result<T> {
    let start = parser.current_index();
    parser.next_skip()?;
    let value = serde_json::from_slice::<Option<T>>(parser.slice_to_current(start));
    Ok(value.map_err(|error| Refusal::invalid(format_args!("'{key}': {error}")))?.unwrap_or_default())
}

fn read_header(text: &[u8]) -> Result<Header> {
    let mut header = Header::default();
    for_each_member(text, |key, parser| match key {
        "id" => field(key, parser).map(|id| header.id = id),
        "parameters" => field(key, parser).map(|parameters| header.parameters = parameters),
        "outputs" => field(key, parser).map(|outputs| header.outputs = outputs),
        "inputs" => {
            require!(parser.peek()? == Peek::Array, "'inputs' must be a list");
            for_each_item(parser, |parser| read_input(parser).map(|input| header.inputs.push(input)))
        }
        _ => Ok(parser.next_skip()?),
    })?;
    Ok(header)
}

fn read_input(parser: &mut Jiter) -> Result<Input> {
    require!(parser.peek()? == Peek::Object, "each of 'inputs' must be an object");
    let mut input = Input::default();
    members(parser, |key, parser| match key {
        "name" => field(key, parser).map(|name| input.name = name),
        "datatype" => field(key, parser).map(|datatype| input.datatype = datatype),
        "shape" => field(key, parser).map(|shape| input.shape = shape),
        "parameters" => field(key, parser).map(|parameters| input.parameters = parameters),
        _ => {
            let start = parser.current_index();
            parser.next_skip()?;
            input.data = (key == "data").then(|| start..parser.current_index()).or(input.data.take());
            Ok(())
        }
    })?;
    require!(input.shape.is_some(), "input '{}' has no shape", input.name);
    Ok(input)
}

fn read_inputs(runner: &Runner, given: &[Input], text: &[u8], mut raw: Bytes) -> Result<Inputs> {
    let mut inputs = vec![None; runner.inputs().len()];
    for Input { name, datatype, shape, parameters, data } in given {
        let decode = |dtype, shape: &[usize]| match (data, parameters.binary_data_size) {
            (Some(data), None) => {
                let mut reader = Reader::new(dtype, Numbers::BySpelling);
                reader.whole(&mut parser(&text[data.clone()]))?;
                Ok(reader.finish(None)?)
            }
            (None, Some(size)) => {
                require!(size <= raw.len(), "binary_data_size is {size}, but only {} bytes are left", raw.len());
                from_raw(dtype, shape, raw.split_to(size))
            }
            _ => refuse!(InvalidArgument, "expected either 'data' or the parameter binary_data_size"),
        };
        set_input(runner, &mut inputs, (name, datatype, shape.as_deref().unwrap_or_default()), decode)?;
    }
    require!(raw.is_empty(), "{} bytes are left over after the inputs", raw.len());
    Ok(inputs)
}

/// The body's length gives the last open dimension. A batch that is open too has one row.
fn read_bare_tensor(runner: &Runner, raw: Bytes) -> Result<Inputs> {
    let [input] = runner.inputs() else { refuse!(InvalidArgument, "a body with no JSON needs a model with one input") };
    let (dtype, declared) = (input.dtype(), input.shape().unwrap_or(&[None]));
    let open = declared.iter().skip(1).filter(|size| size.is_none()).count();
    require!(open <= 1, "a body with no JSON cannot tell the {open} open dimensions of input '{}'", input.name());
    let mut shape = declared.iter().map(|size| size.unwrap_or(1)).collect_vec();
    if dtype == DType::String {
        return Ok(vec![Some(Tensor::new(&shape, vec![raw])?)]);
    }
    if let Some(axis) = declared.iter().rposition(Option::is_none) {
        shape[axis] = raw.len() / dtype.size() / element_count(&shape)?.max(1);
    }
    Ok(vec![Some(from_raw(dtype, &shape, raw)?)])
}

/// Writes an object but for its closing brace, and the key of one more member.
fn continue_object(out: &mut Vec<u8>, object: &serde_json::Value, key: &str) {
    out.extend(object.to_string().into_bytes());
    out.pop();
    out.extend(format!(r#","{key}":"#).into_bytes());
}

fn write(header: &Header, start: &serde_json::Value, outputs: &[(&str, &Tensor)]) -> Result<Response> {
    let (mut out, mut raw) = (Vec::new(), Vec::new());
    continue_object(&mut out, start, "outputs");
    out.push(b'[');
    for (position, &(name, tensor)) in outputs.iter().enumerate() {
        out.extend((position > 0).then_some(b','));
        let described = json!({"name": name, "datatype": shared::datatype(tensor.dtype()), "shape": tensor.shape()});
        let asked = header.outputs.get(position).and_then(|output| output.parameters.as_ref()?.binary_data);
        if asked.or(header.parameters.binary_data_output) == Some(true) {
            let bytes = to_raw(tensor)?;
            continue_object(&mut out, &described, "parameters");
            out.extend(json!({"binary_data_size": bytes.len()}).to_string().into_bytes());
            raw.push(bytes);
        } else {
            let is_text =
                || Result::<_>::Ok(tensor.as_slice::<Bytes>()?.iter().all(|string| str::from_utf8(string).is_ok()));
            require!(
                tensor.dtype() != DType::String || is_text()?,
                "output '{name}' is not UTF-8, so ask for it with binary_data"
            );
            continue_object(&mut out, &described, "data");
            Writer::new(tensor, &STYLE)?.flat(&mut out)?;
        }
        out.push(b'}');
    }
    out.extend(b"]}");
    if raw.is_empty() {
        return Ok(json_reply(out));
    }
    let headers = [(CONTENT_TYPE, "application/octet-stream".to_owned()), (JSON_LENGTH, out.len().to_string())];
    raw.iter().for_each(|bytes| out.extend_from_slice(bytes));
    Ok((headers, out).into_response())
}
