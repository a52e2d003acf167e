//! Internal to tfuse: who may call what on the server, by rules in the shape of Istio's.
//!
//! Documents are read (`read`) into policies, whose tests (`matching`) look at the facts of a request (`request`).

mod certificate;
mod fields;
mod matching;
mod path;
mod read;
mod request;
#[cfg(test)]
mod tests;
mod token;

pub use certificate::identities;
pub use read::Means;
pub use request::{Peer, Request, Subject};
pub use token::Token;

use matching::Rule;
use std::sync::Arc;
use std::time::SystemTime;

#[derive(Default)]
pub struct Rules {
    policies: Vec<Policy>,
    issuers: token::Issuers,
}

struct Policy {
    name: String,
    action: Action,
    is_dry_run: bool,
    rules: Vec<Rule>,
}

#[derive(Clone, Copy, PartialEq)]
enum Action {
    Allow,
    Deny,
    Audit,
}

#[derive(Debug, PartialEq)]
pub enum Verdict<'a> {
    Allowed,
    /// By this policy, and its rule at this position.
    Denied(&'a str, usize),
    /// There are ALLOW policies, and none matches.
    NotAllowed,
}

impl Rules {
    /// The request's bearer token, if it has one. The error says why that is not valid.
    pub fn authenticate(&self, request: &Request, now: SystemTime) -> Result<Option<Arc<Token>>, &'static str> {
        self.issuers.authenticate(&request.headers, now)
    }

    pub fn decide(&self, request: &Request, token: Option<&Token>, subject: Subject) -> Verdict<'_> {
        let enforced = |action| self.policies.iter().filter(move |it| it.action == action && !it.is_dry_run);
        let matching = |policy: &Policy| policy.matching(request, token, subject);
        if let Some(denied) = enforced(Action::Deny).find_map(|it| Some(Verdict::Denied(&it.name, matching(it)?))) {
            return denied;
        }
        let is_allowed = !self.has_allow() || enforced(Action::Allow).any(|policy| matching(policy).is_some());
        if is_allowed { Verdict::Allowed } else { Verdict::NotAllowed }
    }

    /// The AUDIT and dry-run policies that match, which decide nothing.
    pub fn observers(&self, request: &Request, token: Option<&Token>, subject: Subject) -> Vec<&str> {
        let observers = self.policies.iter().filter(|it| it.action == Action::Audit || it.is_dry_run);
        observers.filter(|it| it.matching(request, token, subject).is_some()).map(|it| &*it.name).collect()
    }

    /// Without an ALLOW policy, all that is not denied is allowed.
    pub fn has_allow(&self) -> bool {
        self.policies.iter().any(|policy| policy.action == Action::Allow && !policy.is_dry_run)
    }
}

impl Policy {
    fn matching(&self, request: &Request, token: Option<&Token>, subject: Subject) -> Option<usize> {
        // A model that is not known yet gets the benefit of the doubt.
        let facts = request::Facts { request, token, subject, doubt: self.action == Action::Allow };
        self.rules.iter().position(|rule| rule.matches(&facts))
    }
}
