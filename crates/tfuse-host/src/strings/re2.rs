//! Translating a pattern from RE2's syntax, which TensorFlow uses, to that of the `regex` crate.

use regex_syntax::hir::{Class, Hir, HirKind};
use tfuse_tensor::{Error, Result, bail, ensure, unsupported};

/// RE2's own limit.
const MAX_REPEATS: u32 = 1000;

/// Each takes a few bytes to write, and kilobytes to hold.
const MAX_UNICODE_CLASSES: usize = 1000;

/// Invalid UTF-8 that RE2 takes for a character of any class that spans the surrogates.
const SURROGATE: &str = r"|(?-u:\xED[\xA0-\xBF][\x80-\xBF])";

/// Overlong and too large sequences, which RE2 takes for characters of any class that has all of non-ASCII.
const OUT_OF_RANGE: &str = r"|(?-u:(?:\xE0[\x80-\x9F]|(?:\xF0[\x80-\x8F]|\xF4[\x90-\xBF])[\x80-\xBF])[\x80-\xBF])";

const POSIX_CLASSES: &[&str] = &[
    "alnum", "alpha", "ascii", "blank", "cntrl", "digit", "graph", "lower", "print", "punct", "space", "upper", "word",
    "xdigit",
];

pub fn translate(pattern: &str) -> Result<String> {
    let mut translator = Translator { rest: pattern, output: String::new(), depth: 0, unicode_classes: 0 };
    let mut follows_repeat = false;
    while !translator.rest.is_empty() {
        let is_repeat = translator.repeat()?;
        ensure!(!(is_repeat && follows_repeat), "a repetition cannot be repeated");
        follows_repeat = is_repeat;
        if !is_repeat {
            translator.atom()?;
        }
    }
    Ok(translator.output)
}

fn literal(character: char) -> String {
    format!(r"\x{{{:X}}}", u32::from(character))
}

struct Translator<'a> {
    rest: &'a str,
    output: String,
    /// How many groups are open.
    depth: usize,
    unicode_classes: usize,
}

impl<'a> Translator<'a> {
    fn accept(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn next(&mut self) -> Result<char> {
        let Some(character) = self.rest.chars().next() else { bail!("it ends too soon") };
        self.rest = &self.rest[character.len_utf8()..];
        Ok(character)
    }

    /// At most `limit` of the ASCII characters that pass the test.
    fn take_while(&mut self, limit: usize, test: impl Fn(&u8) -> bool) -> &'a str {
        let (taken, rest) = self.rest.split_at(self.rest.bytes().take(limit).take_while(test).count());
        self.rest = rest;
        taken
    }

    fn until(&mut self, end: char) -> Result<&'a str> {
        let Some((taken, rest)) = self.rest.split_once(end) else { bail!("a '{end}' is missing") };
        self.rest = rest;
        Ok(taken)
    }

    /// Copies a repetition operator, if one is next. A brace that starts none is a literal.
    fn repeat(&mut self) -> Result<bool> {
        let start = self.rest;
        if !["*", "+", "?"].iter().any(|operator| self.accept(operator)) {
            let Some(most) = self.counts() else {
                self.rest = start;
                return Ok(false);
            };
            ensure!(most <= MAX_REPEATS, "a repetition has a count over {MAX_REPEATS}");
        }
        self.accept("?");
        self.output += &start[..start.len() - self.rest.len()];
        Ok(true)
    }

    /// Reads `{n}`, `{n,}` or `{n,m}`, and returns the larger count.
    fn counts(&mut self) -> Option<u32> {
        self.accept("{").then_some(())?;
        let least = self.count()?;
        let most = if self.accept(",") && !self.rest.starts_with('}') { self.count()? } else { least };
        self.accept("}").then_some(least.max(most))
    }

    fn count(&mut self) -> Option<u32> {
        let digits = self.take_while(9, u8::is_ascii_digit);
        digits.parse().ok().filter(|_| digits == "0" || !digits.starts_with('0'))
    }

    fn atom(&mut self) -> Result<()> {
        const SPECIAL_ESCAPES: [(&str, &str); 5] =
            [(r"\A", r"\A"), (r"\z", r"\z"), (r"\b", r"(?-u:\b)"), (r"\B", r"(?-u:\B)"), (r"\C", "(?s-u:.)")];
        if let Some((_, translation)) = SPECIAL_ESCAPES.iter().find(|(escape, _)| self.accept(escape)) {
            self.output += translation;
        } else if self.accept(r"\Q") {
            let (quoted, rest) = self.rest.split_once(r"\E").unwrap_or((self.rest, ""));
            self.output.extend(quoted.chars().map(literal));
            self.rest = rest;
        } else if let Some(class) = self.named_class()? {
            self.push_class(&class);
        } else {
            match self.next()? {
                '(' => self.open_group()?,
                ')' => {
                    self.depth = self.depth.checked_sub(1).ok_or_else(|| Error::invalid("a ')' closes no group"))?;
                    self.output.push(')');
                }
                '[' => self.bracketed_class().map(|class| self.push_class(&class))?,
                '.' => self.push_class("."),
                operator @ ('^' | '$' | '|') => self.output.push(operator),
                '\\' => self.escape().map(|character| self.output += &literal(character))?,
                character => self.output += &literal(character),
            }
        }
        Ok(())
    }

    fn open_group(&mut self) -> Result<()> {
        self.depth += 1;
        self.output.push('(');
        if self.accept("?P<") {
            let name = self.until('>')?;
            ensure!(!name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || c == '_'), "'{name}' is no name");
        } else if self.accept("?") {
            let flags = self.take_while(usize::MAX, |flag| b"imsU-".contains(flag));
            let end = self.next()?;
            ensure!(end == ':' || end == ')', "RE2 has no group that starts with '(?{flags}{end}'");
            self.depth -= usize::from(end == ')');
            self.output += &format!("?{flags}{end}");
        }
        Ok(())
    }

    fn push_class(&mut self, class: &str) {
        self.output += "(?:";
        self.output += class;
        if let Ok(HirKind::Class(Class::Unicode(set))) = regex_syntax::parse(class).map(Hir::into_kind) {
            for (first, last, invalid) in [('\u{d7ff}', '\u{e000}', SURROGATE), ('\u{80}', char::MAX, OUT_OF_RANGE)] {
                if set.iter().any(|range| range.start() <= first && last <= range.end()) {
                    self.output += invalid;
                }
            }
        }
        self.output.push(')');
    }

    /// Reads `\d`, `\pL` and their like, if one is next.
    fn named_class(&mut self) -> Result<Option<String>> {
        let &[b'\\', letter, ..] = self.rest.as_bytes() else { return Ok(None) };
        let members = match letter.to_ascii_lowercase() {
            b'd' => Some("0-9"),
            b's' => Some(r"\t\n\f\r\x20"),
            b'w' => Some("0-9A-Za-z_"),
            b'p' => None,
            _ => return Ok(None),
        };
        self.rest = &self.rest[2..];
        let (members, is_inverted) = members.map_or_else(|| self.property(), |members| Ok((members.into(), false)))?;
        Ok(Some(format!("[{}{members}]", if letter.is_ascii_uppercase() != is_inverted { "^" } else { "" })))
    }

    /// The members of the Unicode class whose name is next, and whether the name inverts it.
    fn property(&mut self) -> Result<(String, bool)> {
        self.unicode_classes += 1;
        if self.unicode_classes > MAX_UNICODE_CLASSES {
            unsupported!("it has over {MAX_UNICODE_CLASSES} Unicode classes");
        }
        let name = if self.accept("{") { self.until('}')? } else { self.take_while(1, u8::is_ascii) };
        let (name, is_inverted) = name.strip_prefix('^').map_or((name, false), |name| (name, true));
        let is_name =
            name.starts_with(char::is_uppercase) && name.bytes().all(|b| b.is_ascii_alphabetic() || b == b'_');
        ensure!(is_name, "'{name}' is not a Unicode class");
        let members = match name {
            "Any" => r"\x00-\x{10FFFF}".into(),
            // RE2 leaves out the unassigned code points.
            "C" => r"\p{Cc}\p{Cf}\p{Co}".into(),
            _ if name.len() <= 2 && name != "Yi" => format!(r"\p{{gc={name}}}"),
            _ => format!(r"\p{{sc={name}}}"),
        };
        Ok((members, is_inverted))
    }

    /// Reads what follows a `[`.
    fn bracketed_class(&mut self) -> Result<String> {
        let mut class = String::from(if self.accept("^") { "[^" } else { "[" });
        loop {
            class += &self.class_item()?;
            if self.accept("]") {
                return Ok(class + "]");
            }
        }
    }

    fn class_item(&mut self) -> Result<String> {
        let start = self.rest;
        if self.accept("[:") {
            let name = self.take_while(usize::MAX, |&byte| byte.is_ascii_alphabetic() || byte == b'^');
            if self.accept(":]") {
                ensure!(
                    POSIX_CLASSES.contains(&name.strip_prefix('^').unwrap_or(name)),
                    "'{name}' is not a POSIX class"
                );
                return Ok(format!("[:{name}:]"));
            }
            self.rest = start;
        }
        if let Some(class) = self.named_class()? {
            return Ok(class);
        }
        let first = self.class_character()?;
        let last = if !self.rest.starts_with("-]") && self.accept("-") { self.class_character()? } else { first };
        Ok(format!("{}-{}", literal(first), literal(last)))
    }

    fn class_character(&mut self) -> Result<char> {
        if self.accept(r"\") { self.escape() } else { self.next() }
    }

    /// Reads what follows the backslash of an escaped character.
    fn escape(&mut self) -> Result<char> {
        let octal = self.take_while(3, |digit| matches!(digit, b'0'..=b'7'));
        if !octal.is_empty() {
            ensure!(octal.len() > 1 || octal == "0", r"RE2 has no backreferences, such as '\{octal}'");
            return code_point(octal, 8);
        }
        Ok(match self.next()? {
            'x' if self.accept("{") => code_point(self.until('}')?, 16)?,
            'x' => code_point(&String::from_iter([self.next()?, self.next()?]), 16)?,
            'a' => '\x07',
            'f' => '\x0c',
            'n' => '\n',
            'r' => '\r',
            't' => '\t',
            'v' => '\x0b',
            other if other.is_ascii() && !other.is_ascii_alphanumeric() => other,
            other => bail!(r"RE2 has no escape '\{other}'"),
        })
    }
}

fn code_point(digits: &str, radix: u32) -> Result<char> {
    match u32::from_str_radix(digits, radix).map(|code| (code, char::from_u32(code))) {
        Ok((_, Some(character))) if !digits.starts_with('+') => Ok(character),
        Ok((0xd800..0xe000, _)) => unsupported!("surrogates are not supported"),
        _ => bail!("'{digits}' is not a code point"),
    }
}
