//! Label and field selectors.

use crate::Model;
use crate::names::{KEY_RULE, VALUE_RULE, is_key, is_value};
use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use std::iter::Peekable;

/// All of its terms must hold.
#[derive(Default)]
pub struct Selector {
    labels: Vec<(String, Test)>,
    /// Each with a value, and whether the field must equal it.
    fields: Vec<(Field, String, bool)>,
}

enum Test {
    /// Whether the label must be there.
    Exists(bool),
    In(Vec<String>),
    NotIn(Vec<String>),
    Above(i64),
    Below(i64),
}

#[derive(Clone, Copy, PartialEq)]
enum Field {
    Name,
    Namespace,
    BasePath,
    Phase,
}

const FIELDS: [(&str, Field); 4] = [
    ("metadata.name", Field::Name),
    ("metadata.namespace", Field::Namespace),
    ("spec.basePath", Field::BasePath),
    ("status.phase", Field::Phase),
];

impl Selector {
    pub fn new(labels: &str, fields: &str) -> Result<Self> {
        Ok(Self {
            labels: label_terms(labels).with_context(|| format!("the label selector '{labels}'"))?,
            fields: field_terms(fields).with_context(|| format!("the field selector '{fields}'"))?,
        })
    }

    /// The one name that it can match, if it says so.
    pub fn only_name(&self) -> Option<&str> {
        self.fields.iter().find(|(field, _, is_equal)| *field == Field::Name && *is_equal).map(|(_, name, _)| &**name)
    }

    pub fn matches(&self, model: &Model) -> bool {
        let label_holds = |(key, test): &(String, Test)| {
            let value = model.metadata.labels.get(key);
            let number = || value?.parse::<i64>().ok();
            match test {
                Test::Exists(wanted) => value.is_some() == *wanted,
                Test::In(values) => value.is_some_and(|value| values.contains(value)),
                Test::NotIn(values) => value.is_none_or(|value| !values.contains(value)),
                Test::Above(bound) => number().is_some_and(|number| number > *bound),
                Test::Below(bound) => number().is_some_and(|number| number < *bound),
            }
        };
        let field_holds = |(field, value, is_equal): &(Field, String, bool)| {
            *is_equal
                == match field {
                    Field::Name => model.name() == value,
                    Field::Namespace => value.is_empty(),
                    Field::BasePath => model.spec.base_path == *value,
                    Field::Phase => format!("{:?}", model.status.phase) == *value,
                }
        };
        self.labels.iter().all(label_holds) && self.fields.iter().all(field_holds)
    }
}

fn is_symbol(character: char) -> bool {
    "=!()<>,".contains(character)
}

fn tokens(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        text = text.trim_start();
        let length = match text.find(|it: char| is_symbol(it) || it.is_whitespace()) {
            Some(0) if text.starts_with("==") || text.starts_with("!=") => 2,
            Some(0) => 1,
            end => end.unwrap_or(text.len()),
        };
        let token;
        (token, text) = text.split_at(length);
        Some(token).filter(|token| !token.is_empty())
    })
}

/// A value may be empty.
fn value<'a>(tokens: &mut Peekable<impl Iterator<Item = &'a str>>) -> Result<String> {
    let value = tokens.next_if(|token| !token.starts_with(is_symbol)).unwrap_or_default();
    ensure!(is_value(value), "the value '{value}' {VALUE_RULE}");
    Ok(value.to_owned())
}

fn set<'a>(tokens: &mut Peekable<impl Iterator<Item = &'a str>>) -> Result<Vec<String>> {
    ensure!(tokens.next() == Some("("), "expected '(' after 'in' or 'notin'");
    let mut values = vec![value(tokens)?];
    while tokens.next_if_eq(&",").is_some() {
        values.push(value(tokens)?);
    }
    ensure!(tokens.next() == Some(")"), "expected ',' or ')' in a set");
    Ok(values)
}

fn label_terms(text: &str) -> Result<Vec<(String, Test)>> {
    let (tokens, mut terms) = (&mut tokens(text).peekable(), Vec::new());
    while tokens.peek().is_some() {
        ensure!(terms.is_empty() || tokens.next() == Some(","), "expected ',' between terms");
        let is_negated = tokens.next_if_eq(&"!").is_some();
        let key = tokens.next().unwrap_or_default();
        ensure!(is_key(key), "the key '{key}' {KEY_RULE}");
        let test = match tokens.next_if(|&token| token != "," && !is_negated) {
            None => Test::Exists(!is_negated),
            Some("=" | "==") => Test::In(vec![value(tokens)?]),
            Some("!=") => Test::NotIn(vec![value(tokens)?]),
            Some("in") => Test::In(set(tokens)?),
            Some("notin") => Test::NotIn(set(tokens)?),
            Some(">") => Test::Above(value(tokens)?.parse().ok().context("expected an integer after '>'")?),
            Some("<") => Test::Below(value(tokens)?.parse().ok().context("expected an integer after '<'")?),
            Some(other) => bail!("expected =, ==, !=, in, notin, > or <, not '{other}'"),
        };
        terms.push((key.to_owned(), test));
    }
    Ok(terms)
}

fn field_terms(text: &str) -> Result<Vec<(Field, String, bool)>> {
    let (mut characters, mut terms) = (text.chars().peekable(), Vec::new());
    while characters.peek().is_some() {
        let name: String = characters.peeking_take_while(|it| !"=!,".contains(*it)).collect();
        let is_equal = match characters.next() {
            Some(',') if name.is_empty() => continue,
            Some('=') => {
                characters.next_if_eq(&'=');
                true
            }
            Some('!') if characters.next_if_eq(&'=').is_some() => false,
            _ => bail!("expected =, == or != after '{name}'"),
        };
        let Some(&(_, field)) = FIELDS.iter().find(|(known, _)| *known == name) else {
            bail!("field label not supported: {name}; the fields are {}", FIELDS.map(|it| it.0).join(", "));
        };
        let mut value = String::new();
        while let Some(character) = characters.next().filter(|&it| it != ',') {
            ensure!(character != '=', "a '=' in a value needs a backslash");
            let escaped = || characters.next().filter(|it| r"\,=".contains(*it));
            let character = Some(character).filter(|&it| it != '\\').or_else(escaped);
            value.push(character.context(r"a backslash escapes only '\', ',' and '='")?);
        }
        terms.push((field, value, is_equal));
    }
    Ok(terms)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Spec;

    fn outcome(labels: &str, fields: &str) -> Option<bool> {
        let mut model = Model::new("m".into(), Spec { base_path: r"/a,b=\".into(), ..Spec::default() });
        let given = [("a.io/team", "ml"), ("tier", "2"), ("empty", ""), ("in", "in")];
        model.metadata.labels = given.map(|(key, value)| (key.into(), value.into())).into();
        Some(Selector::new(labels, fields).ok()?.matches(&model))
    }

    #[test]
    fn label_selectors_follow_kubernetes() {
        let holding = "| |a.io/team=ml|tier == 2 , !x|x!=1|x notin (1)|tier in(1, 2)|empty=|empty in ()|empty in (a,)|\
                       tier|tier>1,tier<3|in in (in)|empty=,tier";
        let failing = "tier=|x=|x in ()|!tier|tier!=2|tier notin (2)|tier>2|a.io/team<9|x<9|tier,x";
        let malformed = "=a|a,|,a|a b|a in b|a in (b|a in (b c)|!a=b|a=b=c|a>x|a>|a=(b)|-a|a/b/c|A.io/b|a=é|!|a===b";
        for (list, expected) in [(holding, Some(true)), (failing, Some(false)), (malformed, None)] {
            list.split('|').for_each(|text| assert_eq!(outcome(text, ""), expected, "{text}"));
        }
    }

    #[test]
    fn field_selectors_follow_kubernetes() {
        let holding =
            r"metadata.name=m|metadata.name==m,|metadata.namespace=|spec.basePath=/a\,b\=\\,status.phase!=Ready";
        let failing = "metadata.name!=m|metadata.name=|status.phase=Ready";
        let malformed =
            r"metadata.name|spec.digest=x|metadata.name=a=b|metadata.name=\m|metadata.name=\|metadata.name>1";
        for (list, expected) in [(holding, Some(true)), (failing, Some(false)), (malformed, None)] {
            list.split('|').for_each(|text| assert_eq!(outcome("", text), expected, "{text}"));
        }
    }
}
