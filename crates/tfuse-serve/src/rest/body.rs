//! Reading a request's body.

use crate::api::Exchange;
use crate::memory::transcode;
use crate::net::Guarded;
use crate::refusal::{Refusal, Result, refuse};
use axum::extract::Request;
use axum::http::header::CONTENT_ENCODING;
use bytes::Bytes;
use flate2::bufread::{MultiGzDecoder, ZlibDecoder};
use http_body_util::BodyExt;
use std::io::Read;
use std::time::Duration;

/// TensorFlow Serving's limit.
const MAX_INFLATED_BYTES: usize = 100 << 20;
const PIECE_BYTES: u64 = 1 << 20;
/// The most that one compressed byte can become.
const MAX_RATIO: usize = 1032;

/// Also starts the time that the request may wait and run.
pub async fn read(exchange: &mut Exchange, request: Request) -> Result<Bytes> {
    let settings = exchange.server.settings;
    let encoding =
        request.headers().get(CONTENT_ENCODING).map(|value| String::from_utf8_lossy(value.as_bytes()).to_lowercase());
    let body = Guarded::new(request.into_body(), settings, &exchange.allowance).collect().await?.to_bytes();
    // Clients send all sorts of things in this header, such as `utf-8`, with a body that is plain.
    let (encoding, most) = (encoding.unwrap_or_default(), body.len() * MAX_RATIO);
    let body = match &*encoding {
        "deflate" => transcode(most, || inflate(exchange, ZlibDecoder::new(&body[..])))?,
        _ if encoding.contains("gzip") => transcode(most, || inflate(exchange, MultiGzDecoder::new(&body[..])))?,
        _ => body,
    };
    if settings.flags.rest_api_timeout_in_ms > 0 {
        exchange.limit_time(Duration::from_millis(settings.flags.rest_api_timeout_in_ms.into()));
    }
    Ok(body)
}

fn inflate(exchange: &Exchange, mut decoder: impl Read) -> Result<Bytes> {
    let (limit, mut inflated) = (MAX_INFLATED_BYTES.min(exchange.server.settings.flags.max_request_bytes), Vec::new());
    loop {
        let piece = decoder.by_ref().take(PIECE_BYTES).read_to_end(&mut inflated);
        match piece.map_err(|error| Refusal::invalid(format_args!("the body cannot be inflated: {error}")))? {
            0 => return Ok(inflated.into()),
            _ if inflated.len() > limit => {
                refuse!(InvalidArgument, "the body inflates to more than the limit of {limit} bytes")
            }
            bytes => exchange.allowance.grow(bytes)?,
        }
    }
}

/// Some Windows tools start a text with a byte order mark.
pub fn without_mark(text: &[u8]) -> &[u8] {
    text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text)
}
