//! Paths as routing sees them, and templates over their segments.

use anyhow::{Result, ensure};
use itertools::Itertools;
use percent_encoding::percent_decode_str;

/// One spelling for all the paths that reach the same route with the same names. It serves patterns too.
///
/// Names are percent-decoded, version numbers are numbers, and TensorFlow Serving's routes ignore the case of their
/// own words.
pub(crate) fn canonical(path: &str) -> String {
    let is_v1 = path.get(..4).is_some_and(|start| start.eq_ignore_ascii_case("/v1/"));
    let has_method = |(_, method): &(&str, &str)| (is_v1 || path.starts_with('*')) && !method.contains('/');
    let (path, method) = path.rsplit_once(':').filter(has_method).map_or((path, None), |(a, b)| (a, Some(b)));
    let mut segments: Vec<String> = Vec::new();
    for (position, segment) in path.split('/').enumerate() {
        // What would be taken for punctuation stays encoded.
        let mut segment = percent_decode_str(segment).decode_utf8_lossy().replace('%', "%25").replace('/', "%2F");
        if is_v1 {
            segment = segment.replace(':', "%3A");
        }
        match position {
            1 | 2 | 4 | 6 if is_v1 => segment.make_ascii_lowercase(),
            5 if segments[4] == "versions" => segment = segment.parse::<i64>().map_or(segment, |it| it.to_string()),
            _ => {}
        }
        segments.push(segment);
    }
    let path = segments.join("/");
    match method {
        Some(method) => format!("{path}:{}", method.to_ascii_lowercase()),
        None if path.trim_end_matches('/') == "/v1/models" => "/v1/models".to_owned(),
        None => path,
    }
}

const ONE: &str = "{*}";
const MANY: &str = "{**}";

/// A path in which `{*}` stands for one segment, and `{**}` for any number.
pub(crate) struct Template(Vec<String>);

impl Template {
    pub fn new(text: &str) -> Result<Self> {
        ensure!(text.starts_with('/'), "a template starts with '/'");
        let is_operator = |segment: &&str| [ONE, MANY].contains(segment);
        let mut literals = text.split('/').filter(|segment| !is_operator(segment));
        ensure!(!literals.any(|it| it.contains(['{', '}', '*'])), "{ONE} and {MANY} must each be a whole segment");
        let mut after_many = text.split('/').filter(is_operator).skip_while(|&operator| operator != MANY);
        ensure!(after_many.nth(1).is_none(), "{MANY} must be the last operator");
        Ok(Self(canonical(text).split('/').map(str::to_owned).collect()))
    }

    pub fn matches(&self, path: &str) -> bool {
        let segments = path.split('/').collect_vec();
        let fit = |own: &[String], given: &[&str]| {
            let fits = |(own, given): (&String, &&str)| if own == ONE { !given.is_empty() } else { own == given };
            own.len() == given.len() && own.iter().zip(given).all(fits)
        };
        match self.0.iter().position(|segment| segment == MANY) {
            None => fit(&self.0, &segments),
            Some(many) => {
                let (head, tail) = (&self.0[..many], &self.0[many + 1..]);
                segments.len() >= self.0.len()
                    && fit(head, &segments[..many])
                    && fit(tail, &segments[segments.len() - tail.len()..])
            }
        }
    }
}
