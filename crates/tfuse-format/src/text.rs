//! Protocol buffers' text format.

use crate::files::io_error;
use bytes::Bytes;
use miette::Diagnostic;
use prost::Message;
use prost_reflect::{DynamicMessage, MessageDescriptor};
use std::{panic, thread};
use tfuse_tensor::{Error, Result, ensure};

/// The limit that `prost` sets for the binary format.
const MAX_NESTING: usize = 100;

/// Unoptimised, the text parser needs more than a thread's usual 2 MiB at the deepest nesting.
const PARSER_STACK_BYTES: usize = 16 << 20;

/// The binary form of a message. An error starts with the line at fault.
pub fn text_to_binary(schema: MessageDescriptor, content: &[u8]) -> Result<Bytes> {
    let content = content.strip_prefix("\u{feff}".as_bytes()).unwrap_or(content);
    let invalid = |offset: usize, cause: &dyn std::fmt::Display| {
        let line = 1 + content.iter().take(offset).filter(|&&byte| byte == b'\n').count();
        Error::invalid(format_args!("line {line}: {cause}"))
    };
    let text = str::from_utf8(content).map_err(|error| invalid(error.valid_up_to(), &"the text is not UTF-8"))?;
    // The parser recurses with no limit of its own.
    ensure!(nesting(content) <= MAX_NESTING, "{}", too_deep());

    let parse = || DynamicMessage::parse_text_format(schema, text).map(|message| message.encode_to_vec().into());
    with_parser_stack(parse)?.map_err(|error| {
        let label = error.labels().and_then(|mut labels| labels.next());
        invalid(label.map_or(content.len(), |label| label.offset()), &error)
    })
}

fn with_parser_stack<T: Send>(work: impl FnOnce() -> T + Send) -> Result<T> {
    thread::scope(|scope| {
        let worker = thread::Builder::new().stack_size(PARSER_STACK_BYTES).spawn_scoped(scope, work);
        Ok(worker.map_err(io_error)?.join().unwrap_or_else(|payload| panic::resume_unwind(payload)))
    })
}

/// The greatest depth of brackets, outside strings and comments.
fn nesting(text: &[u8]) -> usize {
    let (mut depth, mut deepest) = (0usize, 0);
    let mut bytes = text.iter().copied();
    while let Some(byte) = bytes.next() {
        match byte {
            b'{' | b'<' => depth += 1,
            b'}' | b'>' => depth = depth.saturating_sub(1),
            b'#' => _ = bytes.find(|&byte| byte == b'\n'),
            b'"' | b'\'' => {
                while let Some(inner) = bytes.next().filter(|&inner| inner != byte) {
                    if inner == b'\\' {
                        bytes.next();
                    }
                }
            }
            _ => {}
        }
        deepest = deepest.max(depth);
    }
    deepest
}

pub(crate) fn too_deep() -> Error {
    Error::invalid(format_args!("messages are nested more than {MAX_NESTING} deep"))
}
