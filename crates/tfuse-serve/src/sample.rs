//! A curl line that calls the served model, for someone who has just started it.

use crate::Server;
use crate::models::{Choice, Model};
use crate::refusal::Code;
use crate::rest::STYLE;
use crate::run::{Inputs, Runner};
use anyhow::Result;
use itertools::{Itertools, iproduct, izip};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use std::io::{self, Write};
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tempfile::NamedTempFile;
use tfuse::internal::{convert, wrap};
use tfuse::{DType, Tensor, TensorInfo};
use tfuse_json::Writer;

/// The sizes to try for open dimensions after the first. A stack of convolutions needs more than one pixel.
const OPEN_SIZES: [usize; 3] = [1, 32, 224];
const MAX_ELEMENTS: usize = 1 << 22;
const TIME_TO_TRY: Duration = Duration::from_secs(10);
/// A longer body goes in a file.
const MAX_INLINE_BYTES: usize = 2000;
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

pub struct Sample {
    line: String,
    /// Is deleted when the server ends.
    _body: Option<NamedTempFile>,
}

impl Sample {
    pub fn print(&self) {
        // Nobody need be listening.
        _ = writeln!(io::stdout(), "The model is being served. Try:\n\n{}\n", self.line);
    }
}

/// A call with made-up inputs that the model is seen to accept, or else a request for its metadata.
pub async fn call(server: &Server, model: &Model, address: SocketAddr) -> Result<Sample> {
    let scheme = if server.settings.tls.is_some() { "https" } else { "http" };
    let host =
        if address.ip().is_unspecified() { format!("localhost:{}", address.port()) } else { address.to_string() };
    let url = format!("{scheme}://{host}/v1/models/{}", utf8_percent_encode(&model.name, RESERVED));
    let version = model.version(Choice::Latest)?;
    // Trying a call must leave no trace.
    let runner = version.runner("", Code::NotFound).ok().filter(|runner| runner.is_repeatable());
    let body = match runner {
        Some(runner) => accepted(runner).await.map(|inputs| body(runner, &inputs)).transpose()?,
        None => None,
    };
    let Some(body) = body else { return Ok(Sample { line: format!("curl {url}/metadata"), _body: None }) };
    let line = |data: &str| anyhow::Ok(format!("curl {url}:predict -d {}", shlex::try_quote(data)?));
    if body.len() <= MAX_INLINE_BYTES {
        return Ok(Sample { line: line(&body)?, _body: None });
    }
    let file = tempfile::Builder::new().prefix("tfuse-request-").suffix(".json").tempfile();
    Ok(match file.and_then(|mut file| file.write_all(body.as_bytes()).map(|()| file)) {
        Ok(file) => Sample { line: line(&format!("@{}", file.path().display()))?, _body: Some(file) },
        Err(_) => Sample { line: format!("curl {url}/metadata"), _body: None },
    })
}

async fn accepted(runner: &Arc<Runner>) -> Option<Inputs> {
    let deadline = Instant::now() + TIME_TO_TRY;
    let filled = |(fill, size)| runner.inputs().iter().map(|input| made_up(input, size, fill).map(Some)).collect();
    for inputs in iproduct!([0, 1], OPEN_SIZES).filter_map(filled).collect::<Vec<Inputs>>().into_iter().dedup() {
        if runner.run(inputs.clone(), Some(deadline)).await.is_ok() {
            return Some(inputs);
        }
    }
    None
}

/// Each number is `fill`, and each string is empty or says `fill`.
fn made_up(input: &TensorInfo, open_size: usize, fill: u8) -> Option<Tensor> {
    let declared = input.shape().unwrap_or(&[None]).iter().enumerate();
    let shape = declared.map(|(axis, size)| size.unwrap_or(if axis == 0 { 1 } else { open_size })).collect_vec();
    let count = tfuse_tensor::element_count(&shape).ok().filter(|&count| count <= MAX_ELEMENTS)?;
    match input.dtype() {
        DType::String => Tensor::from_strings(&shape, vec![if fill == 0 { "" } else { "1" }; count]).ok(),
        _ => convert(wrap(tfuse_tensor::Tensor::full(&shape, fill).ok()?), input).ok(),
    }
}

fn body(runner: &Runner, inputs: &Inputs) -> Result<String> {
    let mut out = br#"{"inputs": {"#.to_vec();
    for (position, (input, tensor)) in izip!(runner.inputs(), inputs.iter().flatten()).enumerate() {
        write!(out, "{}{}: ", if position == 0 { "" } else { ", " }, serde_json::to_string(input.name())?)?;
        Writer::new(tensor, &STYLE)?.whole(&mut out)?;
    }
    Ok(String::from_utf8(out)? + "}}")
}
