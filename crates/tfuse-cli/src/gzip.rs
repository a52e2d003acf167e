//! Streams that may be compressed.

use flate2::bufread::MultiGzDecoder;
use std::io::{BufRead, BufReader, Read};

pub fn unzipped(mut stream: impl BufRead + Send + 'static) -> anyhow::Result<Box<dyn Read + Send>> {
    if !stream.fill_buf()?.starts_with(b"\x1f\x8b\x08") {
        return Ok(Box::new(stream));
    }
    Ok(Box::new(BufReader::new(MultiGzDecoder::new(stream))))
}
