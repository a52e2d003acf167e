//! Rules, and the patterns in them.

use crate::Subject;
use crate::path::{self, Template};
use crate::request::{Attribute, Facts};
use anyhow::{Context, Result, ensure};
use ipnet::IpNet;
use std::net::IpAddr;

/// Each clause must hold. One does if all the tests of any of its alternatives pass.
pub(crate) struct Rule(pub Vec<Vec<Vec<Test>>>);

impl Rule {
    pub fn matches(&self, facts: &Facts) -> bool {
        self.0.iter().all(|clause| clause.iter().any(|tests| tests.iter().all(|test| test.passes(facts))))
    }
}

pub(crate) struct Test {
    pub attribute: Attribute,
    pub patterns: Vec<Pattern>,
    pub is_negated: bool,
}

impl Test {
    fn passes(&self, facts: &Facts) -> bool {
        if let (Attribute::Model, Subject::Unknown) = (&self.attribute, facts.subject) {
            return facts.doubt;
        }
        let matches = |pattern: &Pattern| match pattern {
            Pattern::Block(block) => facts.address(&self.attribute).is_some_and(|address| block.contains(&address)),
            Pattern::Exact(text) => facts.any(&self.attribute, |value| value == text),
            Pattern::Prefix(text) => facts.any(&self.attribute, |value| !value.is_empty() && value.starts_with(text)),
            Pattern::Suffix(text) => facts.any(&self.attribute, |value| value.ends_with(text)),
            Pattern::Template(template) => facts.any(&self.attribute, |value| template.matches(value)),
        };
        self.patterns.iter().any(matches) != self.is_negated
    }
}

pub(crate) enum Pattern {
    Exact(String),
    /// An empty one is `*`, which matches any value but the empty one.
    Prefix(String),
    Suffix(String),
    Template(Template),
    Block(IpNet),
}

impl Pattern {
    pub fn new(attribute: &Attribute, text: &str) -> Result<Self> {
        ensure!(!text.is_empty(), "a value cannot be empty");
        let text = match attribute {
            Attribute::SourceIp | Attribute::RemoteIp | Attribute::DestinationIp => {
                return block(text).map(Self::Block);
            }
            Attribute::Port => text.parse::<u16>().ok().context("a port is a number from 0 to 65535")?.to_string(),
            Attribute::Path if text.contains(['{', '}']) => return Template::new(text).map(Self::Template),
            Attribute::Path => {
                ensure!(text.starts_with(['/', '*']), "a path starts with '/' or '*'");
                ensure!(!text.contains('?'), "a path is matched without its query");
                path::canonical(text)
            }
            Attribute::ServiceAccount => {
                ensure!(!text.contains('*'), "a service account cannot have a wildcard");
                text.to_owned()
            }
            Attribute::Host | Attribute::ServerName => text.to_ascii_lowercase(),
            Attribute::Header(name) if name == http::header::HOST => text.to_ascii_lowercase(),
            Attribute::Method => text.to_ascii_uppercase(),
            Attribute::Principal => text.trim_start_matches("spiffe://").to_owned(),
            _ => text.to_owned(),
        };
        // Istio would take any other star as a letter, and a DENY rule with one would then never match.
        let stars = usize::from(text.starts_with('*') || text.ends_with('*'));
        ensure!(text.matches('*').count() == stars, "a '*' may stand only once, at the start or at the end");
        Ok(match (text.strip_suffix('*'), text.strip_prefix('*')) {
            (Some(prefix), _) => Self::Prefix(prefix.to_owned()),
            (_, Some(suffix)) => Self::Suffix(suffix.to_owned()),
            _ => Self::Exact(text),
        })
    }
}

fn block(text: &str) -> Result<IpNet> {
    let block = text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from));
    let block = block.ok().context("expected an IP address, or a block such as 10.0.0.0/8")?;
    // An IPv4 peer of an IPv6 socket is matched as IPv4, so a block in that notation must be too.
    Ok(match (block.addr().to_canonical(), block.prefix_len().checked_sub(96)) {
        (address @ IpAddr::V4(_), Some(bits)) => IpNet::new(address, bits)?,
        _ => block,
    })
}
