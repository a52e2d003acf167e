//! The small languages: IR, patterns, selectors and access rules.

use super::{MODEL, parts};
use anyhow::Result;
use serde_json::{Value, json};
use std::sync::LazyLock;
use std::time::SystemTime;
use tfuse_access::{Means, Peer, Request, Rules, Subject};
use tfuse_edit::{Document, Pattern};
use tfuse_registry::{Model, Selector};

/// What parses must print as text that parses, and must get through the passes.
pub fn ir(data: &[u8]) -> Result<()> {
    let function = tfuse_ir::parse(str::from_utf8(data)?)?;
    tfuse_ir::parse(&function.to_string()).expect("printed IR parses");
    Ok(tfuse::internal::run_passes(function, None).map(drop)?)
}

pub fn pattern(data: &[u8]) -> Result<()> {
    thread_local!(static GRAPH: Document = Document::open(MODEL.as_ref(), None).unwrap());
    let pattern: Pattern = str::from_utf8(data)?.parse()?;
    GRAPH.with(|graph| graph.find(&pattern));
    Ok(())
}

/// A label selector and a field selector.
pub fn selector(data: &[u8]) -> Result<()> {
    static RESOURCE: LazyLock<Model> = LazyLock::new(|| {
        let metadata = json!({"name": "m", "labels": {"team": "ads", "tfuse.dev/tier": "2"}});
        Model::from_client(json!({"apiVersion": "tfuse.dev/v1", "kind": "Model", "metadata": metadata})).unwrap()
    });
    let [labels, fields] = parts(data).map(str::from_utf8);
    let selector = Selector::new(labels?, fields?)?;
    assert!(!selector.matches(&RESOURCE) || selector.only_name().is_none_or(|name| name == "m"));
    Ok(())
}

/// Documents and their keys, as JSON, and then a request's path, token and `X-Forwarded-For`.
pub fn rules(data: &[u8]) -> Result<()> {
    let [documents, keys, path, authorization, forwarded] = parts(data);
    let means = Means { has_tls: true, has_client_certificates: true, read_file: &|_| Ok(keys.to_vec()) };
    let rules = Rules::read(&serde_json::from_slice::<Vec<Value>>(documents)?, &means)?;
    let request = http::Request::post(path).header("authorization", authorization).header("x-forwarded-for", forwarded);
    let identities = vec!["cluster.local/ns/shop/sa/web".into()];
    let peer = Peer { address: "10.1.2.3".parse().ok(), identities, ..Peer::default() };
    let request = Request::new(peer.into(), &request.body(())?, 1);
    let token = rules.authenticate(&request, SystemTime::now()).ok().flatten();
    rules.decide(&request, token.as_deref(), Subject::Model("m"));
    Ok(())
}
