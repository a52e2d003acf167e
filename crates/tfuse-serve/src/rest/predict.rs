//! Predict in JSON, by rows (`instances`) or by columns (`inputs`).

use super::objects::{for_each_member, members, read_signature_name};
use super::{STYLE, json_reply};
use crate::api::{Exchange, Method};
use crate::memory::transcode;
use crate::models::Version;
use crate::refusal::{Code, Refusal, Result, refuse, require};
use crate::run::{Inputs, Runner};
use axum::response::Response;
use itertools::{Itertools, izip};
use jiter::{Jiter, Peek};
use std::io;
use tfuse::{DType, Tensor};
use tfuse_json::{Numbers, Reader, Style, Writer, write_binary};

/// For the outputs whose names end in `_bytes`.
const BINARY_STYLE: Style = Style { text: |out, text| write_binary(out, text.as_bytes()), ..STYLE };

#[derive(Clone, Copy, PartialEq)]
enum Format {
    Rows,
    Columns,
}

pub async fn answer(exchange: &mut Exchange, version: &Version, text: &[u8]) -> Result<Response> {
    let (runner, (format, inputs)) = transcode(text.len(), || {
        // The signature's name may come after the tensors that it explains. Most requests have none, and take one pass.
        let guessed = version.runner("", Code::InvalidArgument).and_then(|runner| read(version, runner, text)).ok();
        let key = if guessed.is_some() { String::new() } else { signature_name(text)? };
        let runner = exchange.runner(version, &key, Method::Predict)?;
        guessed.map_or_else(|| read(version, &runner, text), Ok).map(|request| (runner, request))
    })?;
    let (outputs, bytes) = exchange.run(&runner, inputs).await?;
    // Empty tensors take no bytes, and may still be long in JSON.
    let weight = if outputs.iter().any(|output| output.shape().contains(&0)) { usize::MAX } else { bytes };
    transcode(weight, || write(&runner, &outputs, format)).map(json_reply)
}

fn signature_name(text: &[u8]) -> Result<String> {
    let mut name = String::new();
    for_each_member(text, |key, parser| match key {
        "signature_name" => read_signature_name(parser).map(|found| found.clone_into(&mut name)),
        _ => Ok(parser.next_skip()?),
    })?;
    Ok(name)
}

/// Fails if the request names another signature than the runner's.
fn read(version: &Version, runner: &Runner, text: &[u8]) -> Result<(Format, Inputs)> {
    let mut request = Request { runner, readers: runner.inputs().iter().map(|_| None).collect() };
    let mut format = None;
    for_each_member(text, |key, parser| match key {
        "instances" | "inputs" if format.is_some() => {
            refuse!(InvalidArgument, "give only one of 'instances' and 'inputs'")
        }
        "instances" => request.rows(parser).map(|()| format = Some(Format::Rows)),
        "inputs" => request.columns(parser).map(|()| format = Some(Format::Columns)),
        "signature_name" => {
            require!(version.key(read_signature_name(parser)?) == runner.key, "'signature_name' is given twice");
            Ok(())
        }
        _ => Ok(parser.next_skip()?),
    })?;
    let Some(format) = format else { refuse!(InvalidArgument, "Missing 'inputs' or 'instances' key") };
    let inputs = izip!(request.readers, runner.inputs())
        .map(|(reader, input)| reader.map(|it| it.finish(input.shape())).transpose());
    Ok((format, inputs.try_collect()?))
}

struct Request<'r> {
    runner: &'r Runner,
    /// One for each input that has been seen.
    readers: Vec<Option<Reader>>,
}

impl Request<'_> {
    fn read(
        &mut self,
        position: usize,
        parser: &mut Jiter,
        read: fn(&mut Reader, &mut Jiter) -> anyhow::Result<()>,
    ) -> Result<()> {
        let input = &self.runner.inputs()[position];
        let reader = self.readers[position].get_or_insert_with(|| Reader::new(input.dtype(), Numbers::BySpelling));
        read(reader, parser).map_err(|error| Refusal::from(error).at(format_args!("input '{}'", input.name())))
    }

    /// The input that the next value is for, or `None` if that is an object of named inputs.
    fn bare_input(&self, parser: &mut Jiter) -> Result<Option<usize>> {
        let inputs = self.runner.inputs();
        let only = if inputs.len() == 1 {
            Some(0)
        } else {
            inputs.iter().positions(|it| !it.is_optional()).exactly_one().ok()
        };
        if parser.peek()? == Peek::Object {
            let mut ahead = parser.clone();
            let is_element = |key: &str, dtype: DType| match key {
                _ if self.runner.input_position(key).is_ok() => false,
                "b64" => dtype == DType::String,
                _ => matches!(key, "real" | "imag") && dtype.is_complex(),
            };
            let first = ahead.known_object()?;
            return Ok(only.filter(|&only| first.is_some_and(|key| is_element(key, inputs[only].dtype()))));
        }
        let names = inputs.iter().map(|input| input.name());
        require!(only.is_some(), "expected an object with the keys '{}'", names.format("', '"));
        Ok(only)
    }

    fn columns(&mut self, parser: &mut Jiter) -> Result<()> {
        if let Some(position) = self.bare_input(parser)? {
            return self.read(position, parser, Reader::whole);
        }
        members(parser, |name, parser| match self.runner.input_position(name) {
            Ok(position) if self.readers[position].is_some() => {
                refuse!(InvalidArgument, "input '{name}' is given twice")
            }
            Ok(position) => self.read(position, parser, Reader::whole),
            Err(_) => Ok(parser.next_skip()?),
        })
    }

    fn rows(&mut self, parser: &mut Jiter) -> Result<()> {
        require!(parser.peek()? == Peek::Array, "'instances' must be a list");
        require!(parser.known_array()?.is_some(), "'instances' is empty");
        for count in 1.. {
            let row = self.row(parser, count);
            row.map_err(|error| error.at(format_args!("instance {}", count - 1)))?;
            if parser.array_step()?.is_none() {
                break;
            }
        }
        Ok(())
    }

    /// Reads the row with which there are `count`.
    fn row(&mut self, parser: &mut Jiter, count: usize) -> Result<()> {
        match self.bare_input(parser)? {
            Some(position) => self.read(position, parser, Reader::row)?,
            None => members(parser, |name, parser| self.read(self.runner.input_position(name)?, parser, Reader::row))?,
        }
        for (reader, input) in izip!(&self.readers, self.runner.inputs()) {
            let is_in_step = reader.as_ref().is_none_or(|reader| reader.rows() == count);
            require!(is_in_step, "input '{}' must be given once in each instance", input.name());
        }
        Ok(())
    }
}

fn write(runner: &Runner, outputs: &[Tensor], format: Format) -> Result<Vec<u8>> {
    let mut writers = Vec::with_capacity(outputs.len());
    for (output, tensor) in izip!(runner.outputs(), outputs) {
        let writer = Writer::new(tensor, if output.name().ends_with("_bytes") { &BINARY_STYLE } else { &STYLE });
        writers.push((
            output.name(),
            writer.map_err(|error| Refusal::from(error).at(format_args!("output '{}'", output.name())))?,
        ));
    }
    let mut out = Vec::with_capacity(256);
    if format == Format::Columns {
        out.extend(br#"{"outputs": "#);
        write_named(&mut out, &writers, |writer, out| writer.whole(out))?;
    } else {
        let Ok(Some(&rows)) = outputs.iter().map(|tensor| tensor.shape().first()).all_equal_value() else {
            let shapes = izip!(runner.outputs(), outputs)
                .map(|(output, tensor)| format!("'{}' {:?}", output.name(), tensor.shape()));
            refuse!(
                InvalidArgument,
                "the outputs ({}) share no first dimension; use 'inputs' in place of 'instances'",
                shapes.format(", ")
            )
        };
        out.extend(br#"{"predictions": ["#);
        for row in 0..rows {
            out.extend((row > 0).then_some(b','));
            write_named(&mut out, &writers, |writer, out| writer.row(out, row))?;
        }
        out.push(b']');
    }
    out.extend(b"}\n");
    Ok(out)
}

/// A lone output loses its name.
fn write_named(
    out: &mut Vec<u8>,
    writers: &[(&str, Writer)],
    write: impl Fn(&Writer, &mut Vec<u8>) -> io::Result<()>,
) -> io::Result<()> {
    if let [(_, only)] = writers {
        return write(only, out);
    }
    out.push(b'{');
    for (position, (name, writer)) in writers.iter().enumerate() {
        out.extend((position > 0).then_some(b','));
        STYLE.string(out, name.as_bytes())?;
        out.push(b':');
        write(writer, out)?;
    }
    out.push(b'}');
    Ok(())
}
