//! The REST front.

mod body;
mod examples;
mod infer;
mod objects;
mod open_inference;
mod predict;
mod serving;
mod spelling;

pub use spelling::STYLE;

use crate::Server;
use crate::access::Caller;
use crate::api::{Exchange, Front, Method};
use crate::metrics::METRICS;
use crate::refusal::{Code, Refusal, Result, refuse};
use axum::extract::{Request, State};
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::{Json, Router};
use itertools::Itertools;
use serde_json::json;

pub fn router(server: &'static Server) -> Router {
    let routes = open_inference::routes();
    let wrong_method =
        || async { Refusal { http_status: StatusCode::METHOD_NOT_ALLOWED, ..Refusal::invalid("wrong method") } };
    routes.method_not_allowed_fallback(wrong_method).fallback(unrouted).with_state(server)
}

/// The path of the metrics is any text, and TensorFlow Serving's routes ignore case, so neither suits the router.
async fn unrouted(State(server): State<&'static Server>, request: Request) -> Result<Response> {
    let path = request.uri().path();
    if server.settings.metrics_path.as_deref() == Some(path) {
        return metrics(server);
    }
    if !path.get(..4).is_some_and(|start| start.eq_ignore_ascii_case("/v1/")) {
        refuse!(NotFound, "there is no route {path}");
    }
    Ok(serving::handle(server, request).await)
}

fn metrics(server: &Server) -> Result<Response> {
    let live = server.models.configured().iter().flat_map(|model| model.live()).collect_vec();
    live.iter().for_each(|version| version.flush_metrics());
    let queues = live.iter().map(|version| (&*version.station.model, &*version.station.version, version.waiting()));
    let text = METRICS.render(queues).map_err(|error| Refusal::new(Code::Internal, error))?;
    Ok(([(CONTENT_TYPE, prometheus::TEXT_FORMAT)], text).into_response())
}

/// Makes a call that is counted.
async fn answer(
    server: &'static Server,
    caller: Caller,
    method: Method,
    call: impl AsyncFnOnce(&mut Exchange) -> Result<Response>,
) -> Result<Response> {
    let mut exchange = Exchange::new(server, caller, Front::Rest, method);
    let result = call(&mut exchange).await;
    exchange.finish(result)
}

fn json_reply(text: Vec<u8>) -> Response {
    let mut response = Response::new(text.into());
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.http_status, Json(json!({"error": self.message}))).into_response()
    }
}

/// These come from encoding a reply in memory.
impl From<std::io::Error> for Refusal {
    fn from(error: std::io::Error) -> Self {
        Self::new(Code::Internal, error)
    }
}

impl From<jiter::JiterError> for Refusal {
    fn from(error: jiter::JiterError) -> Self {
        Self::invalid(format_args!("JSON Parse error: {error}"))
    }
}
