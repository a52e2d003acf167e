//! What names, keys and values may look like.

const MAX_NAME: usize = 253;
const MAX_VALUE: usize = 63;

pub const NAME_RULE: &str =
    "must be at most 253 lower-case letters, digits, '-', '_' and '.', with a letter or digit at each end and each dot";
pub const VALUE_RULE: &str = "must be at most 63 letters, digits, '-', '_' and '.', with a letter or digit at each end";
pub const KEY_RULE: &str = "must be an optional DNS name and '/', and then 1 to 63 letters, digits, '-', '_' and '.', \
    with a letter or digit at each end";

fn is_word(text: &str, inner: &str) -> bool {
    let is_end = |character: char| character.is_ascii_alphanumeric();
    text.starts_with(is_end) && text.ends_with(is_end) && text.chars().all(|it| is_end(it) || inner.contains(it))
}

/// A DNS name, or one with underscores, which many models have in the names that their clients call.
pub fn is_name(text: &str) -> bool {
    text.len() <= MAX_NAME
        && !text.contains(|it: char| it.is_ascii_uppercase())
        && text.split('.').all(|part| is_word(part, "-_"))
}

pub fn is_value(text: &str) -> bool {
    text.is_empty() || text.len() <= MAX_VALUE && is_word(text, "-_.")
}

pub fn is_key(text: &str) -> bool {
    let (prefix, name) = text.split_once('/').map_or((None, text), |(prefix, name)| (Some(prefix), name));
    prefix.is_none_or(|prefix| is_name(prefix) && !prefix.contains('_')) && !name.is_empty() && is_value(name)
}
