//! Get and list.

use super::query::Query;
use super::{Failure, Reply, Shared, table, watch};
use crate::Server;
use crate::access::Caller;
use axum::Json;
use axum::extract::{Path, State};
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use serde::Serialize;
use serde_json::{Value, json};
use std::sync::Arc;
use std::time::Duration;
use tfuse_registry::{API_VERSION, Model, Snapshot};

/// How long a read waits for a revision that has not been reached.
const PATIENCE: Duration = Duration::from_secs(3);

pub async fn get(State(server): Shared, caller: Caller, Path(name): Path<String>, query: Query) -> Reply {
    caller.check(Some(&name))?;
    reach(server, query.number("resourceVersion")?.unwrap_or(0)).await?;
    let model = server.catalog.get(&name).ok_or_else(|| Failure::not_found(&name))?;
    Ok(if query.wants_table {
        Json(table::of_one(&model, &query)).into_response()
    } else {
        Json(model).into_response()
    })
}

pub async fn list(State(server): Shared, caller: Caller, query: Query) -> Reply {
    let selector = query.selector()?;
    caller.check(selector.only_name())?;
    if query.flag("watch") == Some(true) {
        return watch::start(server, caller, selector, query).await;
    }
    let limit = query.number::<i64>("limit")?.and_then(|limit| usize::try_from(limit).ok()).filter(|&limit| limit > 0);
    let (Snapshot { revision, models }, after) = page_source(server, &query, limit.is_some()).await?;
    let rest = &models[models.partition_point(|model| after.as_deref().is_some_and(|after| model.name() <= after))..];
    let mut chosen = rest.iter().filter(|model| selector.matches(model) && caller.may_see(model.name()));
    let page: Vec<_> = chosen.by_ref().take(limit.unwrap_or(usize::MAX)).cloned().collect();

    let mut metadata = json!({"resourceVersion": revision.to_string()});
    if let (Some(last), remaining @ 1..) = (page.last(), chosen.count()) {
        metadata["continue"] = BASE64.encode(format!("{revision}/{}", last.name())).into();
        metadata["remainingItemCount"] = remaining.into();
    }
    Ok(if query.wants_table {
        Json(table::of(&page, metadata, &query)).into_response()
    } else {
        listed(page, metadata)
    })
}

pub fn listed(items: Vec<Arc<Model>>, metadata: Value) -> Response {
    #[derive(Serialize)]
    #[serde(rename_all = "camelCase")]
    struct List {
        api_version: &'static str,
        kind: &'static str,
        metadata: Value,
        items: Vec<Arc<Model>>,
    }
    Json(List { api_version: API_VERSION, kind: "ModelList", metadata, items }).into_response()
}

/// The state that a list shows, and the name after which its page starts.
async fn page_source(server: &Server, query: &Query, is_paged: bool) -> Result<(Snapshot, Option<String>), Failure> {
    let (version, token) = (query.number::<u64>("resourceVersion")?, query.text("continue"));
    let invalid = |cause| Err(Failure::invalid_option("resourceVersionMatch", cause));
    let is_exact = match (query.text("resourceVersionMatch"), version) {
        _ if query.flag("sendInitialEvents").is_some() => {
            return Err(Failure::invalid_option("sendInitialEvents", "is only for a watch"));
        }
        (None, version) => is_paged && version.is_some_and(|version| version > 0),
        (Some(_), None) => return invalid("needs a resourceVersion"),
        (Some(_), _) if token.is_some() => return invalid("cannot stand beside continue"),
        (Some("Exact"), Some(0)) => return invalid("cannot be Exact for the resourceVersion 0"),
        (Some("Exact"), _) => true,
        (Some("NotOlderThan"), _) => false,
        (Some(_), _) => return invalid("must be Exact or NotOlderThan"),
    };
    let version = version.unwrap_or(0);
    if let Some(token) = token {
        if version > 0 {
            return Err(Failure::bad_request("a resourceVersion cannot stand beside continue"));
        }
        let text = BASE64.decode(token).ok().and_then(|bytes| String::from_utf8(bytes).ok()).unwrap_or_default();
        let parts = text.split_once('/').and_then(|(revision, name)| Some((revision.parse().ok()?, name.to_owned())));
        let parts = parts.filter(|(revision, _)| *revision <= server.catalog.revision());
        let (revision, name) = parts.ok_or_else(|| Failure::bad_request("the continue token is not valid"))?;
        return Ok((server.catalog.at(revision)?, Some(name)));
    }
    reach(server, version).await?;
    Ok((if is_exact { server.catalog.at(version)? } else { server.catalog.now() }, None))
}

pub async fn reach(server: &Server, revision: u64) -> Result<(), Failure> {
    let mut revisions = server.revisions.subscribe();
    let reached = tokio::time::timeout(PATIENCE, revisions.wait_for(|_| server.catalog.revision() >= revision)).await;
    reached.map(drop).map_err(|_| Failure::too_new(revision, server.catalog.revision()))
}
