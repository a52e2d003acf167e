//! Watches: a line for each change, in order.

use super::query::Query;
use super::{Failure, Reply, read, table};
use crate::Server;
use crate::access::Caller;
use crate::models::Phase;
use axum::body::Body;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;
use tfuse_registry::{API_VERSION, Event, KIND, Model, Selector};
use tokio::time::{Instant, timeout, timeout_at};

/// A slow reader holds no more than this many. If it falls behind the history, its watch ends with 410.
const EVENTS_AT_ONCE: usize = 64;
const BOOKMARK_INTERVAL: Duration = Duration::from_secs(60);
/// The last bookmark comes this long before a watch times out, so that the next watch starts from it.
const LAST_BOOKMARK: Duration = Duration::from_secs(2);

struct Watch {
    server: &'static Server,
    caller: Caller,
    selector: Selector,
    query: Query,
    /// All up to this revision has been sent.
    revision: u64,
    ends: Option<Instant>,
    bookmark_due: Instant,
}

pub async fn start(server: &'static Server, caller: Caller, selector: Selector, query: Query) -> Reply {
    let (version, sends_initial) = (query.number("resourceVersion")?.unwrap_or(0), query.flag("sendInitialEvents"));
    if query.text("resourceVersionMatch") != sends_initial.map(|_| "NotOlderThan") {
        let cause = "must be NotOlderThan for a watch with sendInitialEvents, and unset for any other";
        return Err(Failure::invalid_option("resourceVersionMatch", cause));
    }
    let time =
        query.number("timeoutSeconds")?.filter(|&seconds| seconds > 0).map_or(Duration::MAX, Duration::from_secs);
    read::reach(server, version).await?;
    let (now, has_initial) = (server.catalog.now(), sends_initial.unwrap_or(version == 0));
    let revision = if has_initial || version == 0 { now.revision } else { version };
    let ends = Instant::now().checked_add(time);
    let watch = Watch { server, caller, selector, query, revision, ends, bookmark_due: next_bookmark(ends) };

    let initial = now.models.iter().filter(|model| has_initial && watch.shows(model));
    let mut first: String = initial.map(|model| watch.line("ADDED", model)).collect();
    if sends_initial == Some(true) {
        first += &watch.bookmark(json!({"k8s.io/initial-events-end": "true"}));
    }
    let later = stream::unfold(Some(watch), |watch| async {
        let mut watch = watch?;
        Some(match watch.next().await {
            Ok(lines) => (lines, Some(watch)),
            Err(failure) => (line("ERROR", &failure.status()), None),
        })
    });
    let end = async move {
        let mut phases = server.models.phase.subscribe();
        let draining = async { phases.wait_for(|&phase| phase == Phase::Draining).await.is_ok() };
        timeout(time, draining).await
    };
    let lines = stream::iter([first]).chain(later.take_until(end)).map(Ok::<_, Infallible>);
    Ok(([(CONTENT_TYPE, "application/json")], Body::from_stream(lines)).into_response())
}

impl Watch {
    async fn next(&mut self) -> Result<String, Failure> {
        let mut revisions = self.server.revisions.subscribe();
        let has_news = async { revisions.wait_for(|&revision| revision > self.revision).await.is_ok() };
        _ = timeout_at(self.bookmark_due, has_news).await;
        // A watch outlasts tokens and rules.
        self.caller = self.caller.renewed()?;
        self.caller.check(self.selector.only_name())?;
        let events = self.server.catalog.events_after(self.revision, EVENTS_AT_ONCE)?;
        self.revision += events.len() as u64;
        let mut lines: String = events.iter().filter_map(|event| self.describe(event)).collect();
        if self.bookmark_due <= Instant::now() {
            self.bookmark_due = next_bookmark(self.ends);
            if self.query.flag("allowWatchBookmarks") == Some(true) {
                lines += &self.bookmark(json!({}));
            }
        }
        Ok(lines)
    }

    fn shows(&self, model: &Model) -> bool {
        self.selector.matches(model) && self.caller.may_see(model.name())
    }

    /// A model that starts or stops matching is added or deleted.
    fn describe(&self, event: &Event) -> Option<String> {
        Some(match [&event.before, &event.after].map(|model| model.as_ref().filter(|model| self.shows(model))) {
            [None, None] => return None,
            [None, Some(after)] => self.line("ADDED", after),
            [Some(_), Some(after)] => self.line("MODIFIED", after),
            [Some(before), None] => {
                let mut last = Model::clone(before);
                last.metadata.resource_version = event.revision.to_string();
                self.line("DELETED", &last.into())
            }
        })
    }

    fn line(&self, kind: &str, model: &Arc<Model>) -> String {
        line(kind, &if self.query.wants_table { table::of_one(model, &self.query) } else { json!(model) })
    }

    fn bookmark(&self, annotations: Value) -> String {
        let metadata = json!({"resourceVersion": self.revision.to_string(), "annotations": annotations});
        let plain = json!({"apiVersion": API_VERSION, "kind": KIND, "metadata": metadata});
        line("BOOKMARK", &if self.query.wants_table { table::of(&[], metadata, &self.query) } else { plain })
    }
}

fn next_bookmark(ends: Option<Instant>) -> Instant {
    let now = Instant::now();
    let last = ends.and_then(|ends| ends.checked_sub(LAST_BOOKMARK)).filter(|&last| last > now);
    last.into_iter().fold(now + BOOKMARK_INTERVAL, Instant::min)
}

fn line(kind: &str, object: &Value) -> String {
    format!("{{\"type\":\"{kind}\",\"object\":{object}}}\n")
}
