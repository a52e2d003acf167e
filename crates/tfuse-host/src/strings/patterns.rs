//! Matching and replacing regular expressions, as RE2 does.

use super::{Encoding, Excerpt, StringWriter, map_strings, re2, scalar_string};
use crate::arguments;
use parking_lot::Mutex;
use regex::bytes::{CaptureLocations, Regex, RegexBuilder};
use serde::{Deserialize, Serialize};
use std::ops::Range;
use std::sync::Arc;
use tfuse_ir::HostOp;
use tfuse_tensor::{Budget, Bytes, Error, Result, Tensor, unsupported};

/// With these, a pattern compiles in well under a second. RE2 allows itself 8 MiB.
const MAX_PATTERN_BYTES: usize = 1 << 18;
const MAX_COMPILED_BYTES: usize = 32 << 20;

/// The last pattern that an op was given, compiled. Nearly every op is only ever given one.
#[derive(Debug, Default)]
struct LastPattern(Mutex<Option<(Vec<u8>, Arc<Regex>)>>);

impl LastPattern {
    fn compiled(&self, pattern: &Tensor, is_anchored: bool) -> Result<Arc<Regex>> {
        let pattern = scalar_string(pattern, "the pattern")?;
        let mut last = self.0.lock();
        if let Some((_, regex)) = last.as_ref().filter(|(text, _)| text == pattern) {
            return Ok(Arc::clone(regex));
        }
        let regex =
            compile(pattern, is_anchored).map_err(|error| error.at(format_args!("pattern {}", Excerpt(pattern))))?;
        Ok(Arc::clone(&last.insert((pattern.to_vec(), Arc::new(regex))).1))
    }
}

fn compile(pattern: &[u8], is_anchored: bool) -> Result<Regex> {
    if pattern.len() > MAX_PATTERN_BYTES {
        unsupported!("it is over the limit of {MAX_PATTERN_BYTES} bytes");
    }
    let pattern = re2::translate(str::from_utf8(pattern).map_err(Error::invalid)?)?;
    let pattern = if is_anchored { format!(r"\A(?:{pattern})\z") } else { pattern };
    RegexBuilder::new(&pattern).size_limit(MAX_COMPILED_BYTES).build().map_err(|error| {
        // The lines before the last quote the translation, which the user never wrote.
        Error::invalid(error.to_string().lines().last().unwrap_or_default().trim_start_matches("error: "))
    })
}

/// `(strings, pattern) -> booleans`.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct FullMatch {
    #[serde(skip)]
    pattern: LastPattern,
}

#[tfuse_ir::tagged]
impl HostOp for FullMatch {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let [strings, pattern] = arguments(inputs)?;
        let regex = self.pattern.compiled(&pattern, true)?;
        Ok(vec![map_strings(&strings, budget, |string| Ok(regex.is_match(string)))?])
    }

    fn parallel_axes(&self, _: usize, rank: usize) -> usize {
        rank
    }
}

/// `(strings, pattern, rewrite) -> strings`.
#[derive(Debug, Serialize, Deserialize)]
pub struct ReplaceMatches {
    is_global: bool,
    #[serde(skip)]
    pattern: LastPattern,
}

impl ReplaceMatches {
    /// Replaces all the matches, or only the first.
    pub fn new(is_global: bool) -> Self {
        Self { is_global, pattern: LastPattern::default() }
    }
}

#[tfuse_ir::tagged]
impl HostOp for ReplaceMatches {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let [strings, pattern, rewrite] = arguments(inputs)?;
        let regex = self.pattern.compiled(&pattern, false)?;
        let rewrite = Rewrite::new(scalar_string(&rewrite, "the rewrite")?);
        // RE2 fails in these cases, and TensorFlow takes no notice.
        if rewrite.last_group >= regex.captures_len() || (rewrite.is_cut_short && !self.is_global) {
            return Ok(vec![strings]);
        }
        let groups = (rewrite.last_group > 0).then(|| regex.capture_locations());
        let mut replacer = Replacer { regex: &regex, rewrite, groups, is_global: self.is_global };
        let replace = |string: &Bytes, writer: &mut StringWriter| replacer.replace(string, writer);
        Ok(vec![StringWriter::map(strings.shape(), strings.as_slice()?, budget, replace)?])
    }

    fn parallel_axes(&self, _: usize, rank: usize) -> usize {
        rank
    }
}

enum Piece<'a> {
    Text(&'a [u8]),
    Group(usize),
}

#[derive(Default)]
struct Rewrite<'a> {
    pieces: Vec<Piece<'a>>,
    last_group: usize,
    /// Whether a backslash before neither a digit nor a backslash ended the pieces.
    is_cut_short: bool,
}

impl<'a> Rewrite<'a> {
    fn new(mut rest: &'a [u8]) -> Self {
        let mut rewrite = Self::default();
        while !rest.is_empty() {
            let (piece, length) = match *rest {
                [b'\\', digit @ b'0'..=b'9', ..] => (Piece::Group(usize::from(digit - b'0')), 2),
                [b'\\', b'\\', ..] => (Piece::Text(b"\\"), 2),
                [b'\\', ..] => {
                    rewrite.is_cut_short = true;
                    (Piece::Text(b""), 1)
                }
                _ => {
                    let length = memchr::memchr(b'\\', rest).unwrap_or(rest.len());
                    (Piece::Text(&rest[..length]), length)
                }
            };
            if let Piece::Group(group) = piece {
                rewrite.last_group = rewrite.last_group.max(group);
            }
            if !rewrite.is_cut_short {
                rewrite.pieces.push(piece);
            }
            rest = &rest[length..];
        }
        rewrite
    }
}

struct Replacer<'a> {
    regex: &'a Regex,
    rewrite: Rewrite<'a>,
    /// `None` where only whole matches are needed, which are faster to find.
    groups: Option<CaptureLocations>,
    is_global: bool,
}

impl Replacer<'_> {
    fn replace(&mut self, string: &[u8], writer: &mut StringWriter) -> Result<()> {
        let (mut position, mut last_end) = (0, None);
        while let Some(found) = self.find(string, position) {
            // One search may read the whole of the rest.
            writer.spend(string.len() - position)?;
            writer.push(&string[position..found.start])?;
            if found.is_empty() && last_end == Some(found.start) {
                if position == string.len() {
                    break;
                }
                let length = character_length(&string[position..]);
                writer.push(&string[position..][..length])?;
                position += length;
                continue;
            }
            (position, last_end) = (found.end, Some(found.end));
            self.write_rewrite(string, found, writer)?;
            if !self.is_global {
                break;
            }
        }
        writer.push(&string[position..])
    }

    fn find(&mut self, string: &[u8], start: usize) -> Option<Range<usize>> {
        let found = match &mut self.groups {
            Some(groups) => self.regex.captures_read_at(groups, string, start),
            None => self.regex.find_at(string, start),
        };
        found.map(|found| found.range())
    }

    fn write_rewrite(&self, string: &[u8], found: Range<usize>, writer: &mut StringWriter) -> Result<()> {
        self.rewrite.pieces.iter().try_for_each(|piece| match *piece {
            Piece::Text(text) => writer.push(text),
            Piece::Group(0) => writer.push(&string[found.clone()]),
            Piece::Group(group) => {
                let (start, end) = self.groups.as_ref().and_then(|groups| groups.get(group)).unwrap_or_default();
                writer.push(&string[start..end])
            }
        })
    }
}

/// Of the first character, or 1 for an invalid byte. RE2 takes a surrogate for a character.
fn character_length(string: &[u8]) -> usize {
    match (string, Encoding::Utf8.read(string)) {
        ([0xed, 0xa0..=0xbf, 0x80..=0xbf, ..], _) => 3,
        (_, (Some(_), length)) => length,
        _ => 1,
    }
}
