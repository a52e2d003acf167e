//! Names that are safe in C and C++.

use itertools::Itertools;
use std::collections::HashSet;
use std::fmt;
use std::str::FromStr;
use tfuse_tensor::{Error, Result, ensure};

const MAX_LENGTH: usize = 200;

/// Keywords of both languages, the types that headers use, and the lower-case macros of compilers and C libraries.
const TAKEN: &str = "alignas alignof and and_eq asm auto bitand bitor bool break case catch char class co_await \
    co_return co_yield compl complex concept const const_cast consteval constexpr constinit continue decltype default \
    delete do double dynamic_cast else enum errno explicit export extern false float for friend goto h_errno if \
    imaginary inline int linux long math_errhandling mutable namespace new noexcept noreturn not not_eq nullptr \
    operator or or_eq private protected public register reinterpret_cast requires restrict return sa_handler short \
    signals signed sizeof slots st_atime st_ctime st_mtime static static_assert static_cast stderr stdin stdout struct \
    switch template this thread_local throw true try typedef typeid typename typeof typeof_unqual union unix unsigned \
    using virtual void volatile while xor xor_eq";

/// What the names of an object's functions and types start with.
#[derive(Clone)]
pub struct Prefix(String);

impl FromStr for Prefix {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        ensure!(is_identifier(text), "a name is a letter, and then letters, digits and underscores");
        ensure!(text.len() <= MAX_LENGTH, "a name has at most {MAX_LENGTH} characters");
        ensure!(!text.eq_ignore_ascii_case("tfuse"), "that name is the runtime's own");
        Ok(Self(text.to_owned()))
    }
}

impl fmt::Display for Prefix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

pub fn is_identifier(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_alphabetic())
        && text.chars().all(|character| character.is_ascii_alphanumeric() || character == '_')
}

/// A distinct member's name for each name. One that is safe as it stands never gives way to one that was mended.
pub fn members<'a>(names: impl Iterator<Item = &'a str>) -> Vec<String> {
    let mut members = names.map(|name| (mended(name), name)).collect_vec();
    let mut taken = HashSet::new();
    for (member, _) in members.iter_mut().sorted_by_key(|(member, name)| member != name) {
        let stem = member.trim_end_matches('_').to_owned();
        let numbered = (2..).map(|number| format!("{stem}_{number}"));
        let free = std::iter::once(member.clone()).chain(numbered).find(|name| taken.insert(name.clone()));
        *member = free.expect("the numbers do not end");
    }
    members.into_iter().map(|(member, _)| member).collect()
}

fn mended(name: &str) -> String {
    let words = name.strip_suffix(":0").unwrap_or(name).split(|character: char| !character.is_ascii_alphanumeric());
    let mut member = words.filter(|word| !word.is_empty()).join("_");
    // The end of a long name tells it from its neighbours.
    member.drain(..member.len().saturating_sub(MAX_LENGTH));
    // Capitals are how macros are spelled.
    if !member.contains(|character: char| character.is_ascii_lowercase()) {
        member.make_ascii_lowercase();
    }
    if !is_identifier(&member) || member.starts_with("tfuse_") {
        member = format!("tensor_{}", member.trim_start_matches('_')).trim_end_matches('_').to_owned();
    }
    if member.ends_with("_t") || TAKEN.split(' ').contains(member.as_str()) {
        member.push('_');
    }
    member
}

/// Text that cannot end its comment, nor its line.
pub fn commented(text: &str) -> String {
    text.escape_default()
        .to_string()
        .replace("*/", "*\\/")
        .replace("/*", "/\\*")
        .replace("??", "?\\?")
        .replace("??", "?\\?")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_names_become_distinct_identifiers() {
        let names = ["a/b:0", "a_b", "a-b", "class", "NULL", "3d", "", "größe", "x:1", "__Pad__", "size_t", "a_b_2"];
        let expected = "a_b_3 a_b a_b_4 class_ null tensor_3d tensor gr_e x_1 Pad size_t_ a_b_2";
        assert_eq!(members(names.into_iter()).join(" "), expected);
    }

    #[test]
    fn a_comment_cannot_be_left() {
        assert_eq!(commented("*/*\n???/"), r"*\/\*\n?\?\?/");
    }
}
