//! The bytes behind each CSV record. The parser is lenient about quotes, where a stray one can swallow rows.

use std::io::{self, Read};

/// A stream that keeps what has been read, until that is taken.
pub struct Recorded<R> {
    stream: R,
    bytes: Vec<u8>,
    /// How many of `bytes` have been taken, and how many of the stream's.
    start: usize,
    position: u64,
    limit: usize,
}

impl<R> Recorded<R> {
    /// Reading fails once more than `limit` bytes wait.
    pub fn new(stream: R, limit: usize) -> Self {
        Self { stream, bytes: Vec::new(), start: 0, position: 0, limit }
    }

    /// Moves the bytes up to a position in the stream.
    pub fn take_into(&mut self, position: u64, taken: &mut Vec<u8>) {
        let end = self.start + (position - self.position) as usize;
        taken.clear();
        taken.extend_from_slice(&self.bytes[self.start..end]);
        (self.start, self.position) = (end, position);
    }
}

impl<R: Read> Read for Recorded<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.bytes.drain(..std::mem::take(&mut self.start));
        if self.bytes.len() > self.limit {
            let limit = self.limit >> 20;
            return Err(io::Error::other(format!("it is over the limit of {limit} MiB, or a quote is never closed")));
        }
        self.stream.read(buffer).inspect(|&count| self.bytes.extend_from_slice(&buffer[..count]))
    }
}

/// Notes whether each of a record's cells is quoted, or says what is wrong with its quotes.
pub fn check(mut text: &[u8], separator: u8, quoted: &mut Vec<bool>) -> Result<(), &'static str> {
    loop {
        let is_quoted = text.starts_with(b"\"");
        quoted.push(is_quoted);
        // A doubled quote ends one stretch and starts the next.
        while let Some(inside) = text.strip_prefix(b"\"") {
            text = &inside[inside.iter().position(|&byte| byte == b'"').ok_or("a quote is never closed")? + 1..];
        }
        let end = text.iter().position(|&byte| byte == separator);
        if is_quoted && !text[..end.unwrap_or(text.len())].trim_ascii().is_empty() {
            return Err("a cell starts with a quote, and goes on after the closing one");
        }
        let Some(end) = end else { return Ok(()) };
        text = &text[end + 1..];
    }
}
