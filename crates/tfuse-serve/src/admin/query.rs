//! The options of a request.

use super::Failure;
use axum::extract::FromRequestParts;
use axum::http::header::ACCEPT;
use axum::http::request::Parts;
use std::collections::HashMap;
use std::str::FromStr;
use tfuse_registry::Selector;

pub struct Query {
    parameters: HashMap<String, String>,
    pub wants_table: bool,
}

impl<S: Sync> FromRequestParts<S> for Query {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Failure> {
        let pairs = url::form_urlencoded::parse(parts.uri.query().unwrap_or_default().as_bytes()).into_owned();
        let accepted = parts.headers.get(ACCEPT).and_then(|value| value.to_str().ok()).unwrap_or_default();
        let first = accepted.split(',').find(|kind| kind.contains("json")).unwrap_or_default();
        let wants_table = ["as=Table", "v=v1"].iter().all(|part| first.split(';').any(|it| it.trim() == *part));
        Ok(Self { parameters: pairs.collect(), wants_table })
    }
}

impl Query {
    /// An empty value is as good as none.
    pub fn text(&self, name: &str) -> Option<&str> {
        self.parameters.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    pub fn number<T: FromStr>(&self, name: &str) -> Result<Option<T>, Failure> {
        let malformed = |text| Failure::bad_request(format_args!("{name} must be a number, not '{text}'"));
        self.text(name).map(|text| text.parse().map_err(|_| malformed(text))).transpose()
    }

    /// As in Kubernetes, all but `0` and `false` is true.
    pub fn flag(&self, name: &str) -> Option<bool> {
        self.parameters.get(name).map(|value| value != "0" && !value.eq_ignore_ascii_case("false"))
    }

    pub fn selector(&self) -> Result<Selector, Failure> {
        let [labels, fields] = ["labelSelector", "fieldSelector"].map(|name| self.text(name).unwrap_or_default());
        Selector::new(labels, fields).map_err(Failure::bad_request)
    }

    pub fn is_dry_run(&self) -> Result<bool, Failure> {
        match self.parameters.get("dryRun").map(String::as_str) {
            Some(other) if other != "All" => {
                Err(Failure::bad_request(format_args!("dryRun must be All, not '{other}'")))
            }
            given => Ok(given.is_some()),
        }
    }
}
