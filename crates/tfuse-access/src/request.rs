//! What rules can know of a request.

use crate::Token;
use http::header::HOST;
use http::{HeaderMap, HeaderName, Method};
use itertools::Itertools;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

/// What a connection shows. One over a Unix socket has no addresses.
#[derive(Default)]
pub struct Peer {
    pub address: Option<IpAddr>,
    pub local: Option<SocketAddr>,
    /// From the client's certificate.
    pub identities: Vec<String>,
    pub server_name: Option<String>,
}

pub struct Request {
    pub peer: Arc<Peer>,
    pub method: Method,
    /// With one spelling for all that reach the same route.
    pub path: String,
    host: Option<String>,
    remote: Option<IpAddr>,
    pub(crate) headers: HeaderMap,
}

impl Request {
    /// `proxies` is how many in front of the server add to `X-Forwarded-For`.
    pub fn new<B>(peer: Arc<Peer>, request: &http::Request<B>, proxies: usize) -> Self {
        let (uri, headers) = (request.uri(), request.headers().clone());
        let host = uri.authority().map(|it| it.as_str().to_owned()).or_else(|| joined(&headers, &HOST));
        let forwarded = || joined(&headers, &HeaderName::from_static("x-forwarded-for"));
        let remote = proxies.checked_sub(1).and_then(|hop| forwarded()?.rsplit(',').nth(hop)?.trim().parse().ok());
        Self {
            method: request.method().clone(),
            path: crate::path::canonical(uri.path()),
            host: host.map(|host| host.to_ascii_lowercase()),
            remote: remote.or(peer.address),
            peer,
            headers,
        }
    }
}

fn joined(headers: &HeaderMap, name: &HeaderName) -> Option<String> {
    let mut values = headers.get_all(name).iter().map(|value| String::from_utf8_lossy(value.as_bytes()));
    headers.contains_key(name).then(|| values.join(","))
}

/// The model that a request is about.
#[derive(Clone, Copy)]
pub enum Subject<'a> {
    Model(&'a str),
    NoModel,
    /// The request has not been read yet.
    Unknown,
}

#[derive(Clone)]
pub(crate) enum Attribute {
    Principal,
    Namespace,
    ServiceAccount,
    ServerName,
    RequestPrincipal,
    Claim(Vec<String>),
    Header(HeaderName),
    Host,
    Port,
    Method,
    Path,
    Model,
    SourceIp,
    RemoteIp,
    DestinationIp,
}

pub(crate) struct Facts<'a> {
    pub request: &'a Request,
    pub token: Option<&'a Token>,
    pub subject: Subject<'a>,
    /// The outcome of a test on an unknown model.
    pub doubt: bool,
}

impl Facts<'_> {
    pub fn address(&self, attribute: &Attribute) -> Option<IpAddr> {
        let Request { peer, remote, .. } = self.request;
        let address = match attribute {
            Attribute::SourceIp => peer.address,
            Attribute::RemoteIp => *remote,
            Attribute::DestinationIp => peer.local.map(|local| local.ip()),
            _ => None,
        };
        address.map(|address| address.to_canonical())
    }

    /// Whether any of an attribute's values passes. One that the request lacks has none.
    pub fn any(&self, attribute: &Attribute, passes: impl Fn(&str) -> bool) -> bool {
        let Request { peer, method, path, host, headers, .. } = self.request;
        let mut workloads = peer.identities.iter().filter_map(|identity| match identity.split('/').collect_array() {
            Some([_, "ns", namespace, "sa", account]) => Some((namespace, account)),
            _ => None,
        });
        match attribute {
            Attribute::Principal => peer.identities.iter().any(|identity| passes(identity)),
            Attribute::Namespace => workloads.any(|(namespace, _)| passes(namespace)),
            Attribute::ServiceAccount => {
                workloads.any(|(namespace, account)| passes(&format!("{namespace}/{account}")))
            }
            Attribute::ServerName => peer.server_name.as_deref().is_some_and(passes),
            Attribute::RequestPrincipal => self.token.and_then(Token::principal).is_some_and(passes),
            Attribute::Claim(path) => self.token.is_some_and(|token| token.claim(path).into_iter().any(passes)),
            Attribute::Header(name) if name != HOST => joined(headers, name).as_deref().is_some_and(passes),
            Attribute::Header(_) | Attribute::Host => host.as_deref().is_some_and(passes),
            Attribute::Port => peer.local.is_some_and(|local| passes(&local.port().to_string())),
            Attribute::Method => passes(method.as_str()),
            Attribute::Path => passes(path),
            Attribute::Model => matches!(self.subject, Subject::Model(name) if passes(name)),
            Attribute::SourceIp | Attribute::RemoteIp | Attribute::DestinationIp => false,
        }
    }
}
