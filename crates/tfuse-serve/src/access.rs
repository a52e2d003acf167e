//! Enforcing the access rules. Every request of every protocol is admitted here before it is routed.
//!
//! Only a route can tell which model a request names, so for those routes the verdict is completed by the [`Caller`],
//! without which no model can be looked up.

use crate::config::{Settings, Sources, yaml_documents};
use crate::metrics::METRICS;
use crate::net::Protocol;
use crate::refusal::{Code, Refusal, Result};
use anyhow::Context;
use axum::extract::FromRequestParts;
use axum::http::{self, Extensions, request::Parts};
use parking_lot::RwLock;
use std::cell::RefCell;
use std::convert::Infallible;
use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;
use tfuse_access::{Means, Peer, Request, Rules, Subject, Token, Verdict};

/// Istio's words, which clients may look for.
const DENIED: &str = "RBAC: access denied";
const MAX_LOGGED_PATH: usize = 256;

/// Rules, with the files that they were read from. Two are equal if those are.
pub struct RulesFile {
    rules: Rules,
    sources: Sources,
}

impl PartialEq for RulesFile {
    fn eq(&self, other: &Self) -> bool {
        self.sources == other.sources
    }
}

impl RulesFile {
    pub fn read(path: &Path, settings: &Settings, sources: &mut Sources) -> anyhow::Result<Arc<Self>> {
        let documents = sources.parse(path, yaml_documents)?;
        let sources = RefCell::new(sources);
        let means = Means {
            has_tls: settings.tls.is_some(),
            has_client_certificates: settings.tls.as_ref().is_some_and(|tls| tls.asks_for_certificates),
            read_file: &|name| sources.borrow_mut().read(&path.with_file_name("").join(name)).context(name.to_owned()),
        };
        let rules = Rules::read(&documents, &means).with_context(|| path.display().to_string())?;
        Ok(Arc::new(Self { rules, sources: sources.into_inner().clone() }))
    }
}

pub struct Access {
    pub current: RwLock<Arc<RulesFile>>,
    settings: &'static Settings,
}

impl Access {
    pub fn new(path: &Path, settings: &'static Settings) -> anyhow::Result<Self> {
        let access = Self { current: RulesFile::read(path, settings, &mut Sources::default())?.into(), settings };
        if !access.current.read().rules.has_allow() {
            tracing::warn!("the access rules have no ALLOW policy, so all that they do not deny is open to anyone");
        }
        Ok(access)
    }

    /// Refuses the request, or gives it its [`Caller`].
    pub fn admit<B>(&'static self, protocol: Protocol, peer: &Arc<Peer>, request: &mut http::Request<B>) -> Result<()> {
        let facts = Request::new(Arc::clone(peer), request, self.settings.flags.trusted_proxies);
        let names_model = may_name_model(protocol, &facts.path)
            && self.settings.metrics_path.as_deref() != Some(request.uri().path());
        let pass = self.pass(protocol, facts.into())?;
        pass.check(if names_model { Subject::Unknown } else { Subject::NoModel })?;
        request.extensions_mut().insert(Caller(Some(pass.into())));
        Ok(())
    }

    fn pass(&'static self, protocol: Protocol, request: Arc<Request>) -> Result<Pass> {
        let mut pass = Pass { access: self, file: Arc::clone(&self.current.read()), protocol, request, token: None };
        let token = pass.file.rules.authenticate(&pass.request, SystemTime::now());
        pass.token = token.map_err(|why| {
            pass.note_denial("token", why, None);
            Refusal::new(Code::Unauthenticated, why)
        })?;
        Ok(pass)
    }
}

fn may_name_model(protocol: Protocol, path: &str) -> bool {
    let starts: &[&str] = match protocol {
        Protocol::Grpc => &["/tensorflow.serving.", "/inference.GRPCInferenceService/Model"],
        Protocol::Rest => &["/v1/models/", "/v2/models/"],
        Protocol::Admin => &[crate::admin::MODELS],
    };
    starts.iter().any(|start| path.starts_with(start))
}

struct Pass {
    access: &'static Access,
    file: Arc<RulesFile>,
    protocol: Protocol,
    request: Arc<Request>,
    token: Option<Arc<Token>>,
}

impl Pass {
    fn check(&self, subject: Subject) -> Result<()> {
        let (rules, token) = (&self.file.rules, self.token.as_deref());
        let model = if let Subject::Model(name) = subject { Some(name) } else { None };
        if !matches!(subject, Subject::Unknown) {
            for policy in rules.observers(&self.request, token, subject) {
                self.log("a policy that decides nothing matches", policy, model);
            }
        }
        match rules.decide(&self.request, token, subject) {
            Verdict::Allowed => return Ok(()),
            Verdict::Denied(name, rule) => self.note_denial("deny", &format!("policy '{name}', rule {rule}"), model),
            Verdict::NotAllowed => self.note_denial("no_allow", "no ALLOW policy matches", model),
        }
        Err(Refusal::new(Code::PermissionDenied, DENIED))
    }

    fn note_denial(&self, reason: &str, cause: &str, model: Option<&str>) {
        METRICS.access_denials.with_label_values(&[self.protocol.label(), reason]).inc();
        self.log("access denied", cause, model);
    }

    fn log(&self, message: &str, cause: &str, model: Option<&str>) {
        let Request { peer, method, path, .. } = &*self.request;
        let [path, model] =
            [Some(&**path), model].map(|it| it.map(|it| &it[..it.floor_char_boundary(MAX_LOGGED_PATH)]));
        tracing::warn!(
            protocol = self.protocol.label(),
            method = method.as_str(),
            path,
            model,
            address = peer.address.map(tracing::field::display),
            principal = peer.identities.first(),
            request_principal = self.token.as_deref().and_then(Token::principal),
            cause,
            "{message}"
        );
    }
}

/// Who made a request. Without access rules it holds nothing, and may do anything.
#[derive(Clone, Default)]
pub struct Caller(Option<Arc<Pass>>);

impl Caller {
    pub fn of(extensions: &Extensions) -> Self {
        extensions.get().cloned().unwrap_or_default()
    }

    /// Fails unless the request is allowed, given the model that it names.
    pub fn check(&self, model: Option<&str>) -> Result<()> {
        self.0.as_ref().map_or(Ok(()), |pass| pass.check(model.map_or(Subject::NoModel, Subject::Model)))
    }

    /// Whether a list may show this model. Leaving one out is no denial.
    pub fn may_see(&self, model: &str) -> bool {
        self.0.as_ref().is_none_or(|pass| {
            pass.file.rules.decide(&pass.request, pass.token.as_deref(), Subject::Model(model)) == Verdict::Allowed
        })
    }

    /// The same request, under the rules and the time that hold now.
    pub fn renewed(&self) -> Result<Self> {
        let renew = |pass: &Arc<Pass>| pass.access.pass(pass.protocol, Arc::clone(&pass.request)).map(Arc::new);
        self.0.as_ref().map(renew).transpose().map(Self)
    }
}

impl<S: Sync> FromRequestParts<S> for Caller {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Infallible> {
        Ok(Self::of(&parts.extensions))
    }
}
