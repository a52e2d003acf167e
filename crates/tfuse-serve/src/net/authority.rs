//! Lets in the gRPC clients that are built on its C core, such as Python's, over a Unix socket.
//!
//! They send the socket's path, percent-encoded, as `:authority`, and hyper refuses a host with a `%` in it.

use bytes::BytesMut;
use std::io;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_util::codec::{Decoder, FramedRead};
use tokio_util::io::StreamReader;

pub(super) const PREFACE_BYTES: usize = 24;
pub(super) const FRAME_HEAD_BYTES: usize = 9;
const HEADERS_FRAME: u8 = 1;
/// The name after its length, as those clients write it. The value's length, in one byte or two, and the value follow.
const NAME: &[u8] = b"\x0a:authority";

pub fn mended(stream: impl AsyncRead + AsyncWrite) -> impl AsyncRead + AsyncWrite {
    let (reader, writer) = tokio::io::split(stream);
    tokio::io::join(StreamReader::new(FramedRead::new(reader, Frames { is_open: false })), writer)
}

struct Frames {
    is_open: bool,
}

impl Decoder for Frames {
    type Item = BytesMut;
    type Error = io::Error;

    fn decode(&mut self, buffer: &mut BytesMut) -> io::Result<Option<BytesMut>> {
        let size = match buffer[..] {
            _ if !self.is_open => PREFACE_BYTES,
            [a, b, c, ..] => FRAME_HEAD_BYTES + u32::from_be_bytes([0, a, b, c]) as usize,
            _ => FRAME_HEAD_BYTES,
        };
        if buffer.len() < size {
            return Ok(None);
        }
        let mut frame = buffer.split_to(size);
        if std::mem::replace(&mut self.is_open, true) && frame[3] == HEADERS_FRAME {
            mend(&mut frame);
        }
        Ok(Some(frame))
    }
}

/// The value keeps its length, so both sides' tables of headers stay in step.
fn mend(frame: &mut [u8]) -> Option<()> {
    let end = frame.windows(NAME.len()).position(|window| window == NAME)? + NAME.len();
    let value = match &mut frame[end..] {
        [length @ ..127, rest @ ..] => rest.get_mut(..usize::from(*length))?,
        [127, more @ ..128, rest @ ..] => rest.get_mut(..127 + usize::from(*more))?,
        _ => return None,
    };
    value.iter_mut().filter(|byte| **byte == b'%').for_each(|byte| *byte = b'-');
    Some(())
}
