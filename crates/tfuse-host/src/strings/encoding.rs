//! Character encodings, read as ICU reads them.

use super::StringWriter;
use serde::{Deserialize, Serialize};
use tfuse_tensor::{Result, unsupported};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum ByteOrder {
    Big,
    Little,
    /// Big, unless a mark at the start says otherwise.
    Marked,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Encoding {
    Ascii,
    Latin1,
    Utf8,
    Utf16(ByteOrder),
    Utf32(ByteOrder),
}

impl Encoding {
    /// Case and punctuation do not matter.
    pub fn named(name: &str) -> Result<Self> {
        Ok(match name.to_ascii_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "").as_str() {
            "ascii" | "usascii" => Self::Ascii,
            "latin1" | "l1" | "iso88591" => Self::Latin1,
            "utf8" => Self::Utf8,
            "utf16" => Self::Utf16(ByteOrder::Marked),
            "utf16be" => Self::Utf16(ByteOrder::Big),
            "utf16le" => Self::Utf16(ByteOrder::Little),
            "utf32" => Self::Utf32(ByteOrder::Marked),
            "utf32be" => Self::Utf32(ByteOrder::Big),
            "utf32le" => Self::Utf32(ByteOrder::Little),
            _ => unsupported!("the encoding '{name}' is not UTF-8, UTF-16, UTF-32, ASCII or Latin-1"),
        })
    }

    /// The first character of bytes that are not empty, and its length.
    pub(super) fn read(self, bytes: &[u8]) -> (Option<char>, usize) {
        let unit = |order, start: usize, size: usize| {
            let (unit, append) = (bytes.get(start..start + size)?.iter(), |code, &byte| code << 8 | u32::from(byte));
            Some(if order == ByteOrder::Little { unit.rfold(0, append) } else { unit.fold(0, append) })
        };
        match self {
            Self::Ascii | Self::Utf8 if bytes[0].is_ascii() => (Some(bytes[0].into()), 1),
            Self::Ascii => (None, 1),
            Self::Latin1 => (Some(bytes[0].into()), 1),
            Self::Utf8 => {
                let chunk = bytes[..bytes.len().min(4)].utf8_chunks().next().expect("the bytes are not empty");
                let character = chunk.valid().chars().next();
                (character, character.map_or(chunk.invalid().len(), char::len_utf8))
            }
            Self::Utf16(order) => match (unit(order, 0, 2), unit(order, 2, 2)) {
                (Some(high @ 0xd800..0xdc00), Some(low @ 0xdc00..0xe000)) => {
                    (char::from_u32(0x10000 + ((high & 0x3ff) << 10 | low & 0x3ff)), 4)
                }
                (None, _) | (Some(0xd800..0xdc00), None) => (None, bytes.len()),
                (Some(code), _) => (char::from_u32(code), 2),
            },
            Self::Utf32(order) => (unit(order, 0, 4).and_then(char::from_u32), bytes.len().min(4)),
        }
    }
}

/// Reads the strings of one tensor. As in TensorFlow, the byte order that one string settles holds for the next,
/// until a string ends in the middle of a unit.
pub(super) struct Decoder {
    declared: Encoding,
    settled: Encoding,
}

impl Decoder {
    pub fn new(encoding: Encoding) -> Self {
        Self { declared: encoding, settled: encoding }
    }

    /// Each character, or `None` for a malformed sequence, with the position where it starts.
    pub fn characters(&mut self, string: &[u8]) -> impl Iterator<Item = (usize, Option<char>)> {
        use {ByteOrder::*, Encoding::*};
        let (encoding, mark) = match (self.settled, string) {
            (Utf16(Marked), [0xfe, 0xff, ..]) => (Utf16(Big), 2),
            (Utf16(Marked), [0xff, 0xfe, ..]) => (Utf16(Little), 2),
            (Utf16(Marked), [_, ..]) => (Utf16(Big), 0),
            (Utf32(Marked), [0, 0, 0xfe, 0xff, ..]) => (Utf32(Big), 4),
            (Utf32(Marked), [0xff, 0xfe, 0, 0, ..]) => (Utf32(Little), 4),
            (Utf32(Marked), [_, ..]) => (Utf32(Big), 0),
            (settled, _) => (settled, 0),
        };
        let unit = if let Utf32(_) = encoding { 4 } else { 2 };
        self.settled = if string.len().is_multiple_of(unit) { encoding } else { self.declared };
        let mut position = 0;
        std::iter::from_fn(move || {
            (position < string.len()).then(|| {
                // The mark counts as part of the first character. Alone, it gives ICU's sign for "no character".
                let (start, rest) = (position, &string[position.max(mark)..]);
                let (character, length) = if rest.is_empty() { (Some('\u{ffff}'), 0) } else { encoding.read(rest) };
                position = position.max(mark) + length;
                (start, character)
            })
        })
    }
}

/// The encodings that TensorFlow writes. The wide ones are big-endian.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum OutputEncoding {
    Utf8,
    Utf16,
    Utf32,
}

impl OutputEncoding {
    pub(super) fn write(self, character: char, writer: &mut StringWriter) -> Result<()> {
        match self {
            Self::Utf8 => writer.push(character.encode_utf8(&mut [0; 4]).as_bytes()),
            Self::Utf16 => character.encode_utf16(&mut [0; 2]).iter().try_for_each(|x| writer.push(&x.to_be_bytes())),
            Self::Utf32 => writer.push(&u32::from(character).to_be_bytes()),
        }
    }
}
