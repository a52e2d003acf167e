//! The admin port, which serves `Model` resources by Kubernetes' conventions.

mod discovery;
mod failure;
mod query;
mod read;
mod table;
mod watch;
mod write;

pub use failure::Failure;

use crate::Server;
use axum::Router;
use axum::extract::{Request, State};
use axum::http::{StatusCode, Uri, header::HOST, uri::Authority};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::Response;
use axum::routing::get;
use std::net::IpAddr;

pub const MODELS: &str = "/apis/tfuse.dev/v1/models";

type Shared = State<&'static Server>;
type Reply = Result<Response, Failure>;

pub fn router(server: &'static Server) -> Router {
    let read_only = async || Failure::forbidden("only the server writes a model's status");
    let one = get(read::get).put(write::replace).patch(write::patch).delete(write::delete);
    discovery::routes()
        .route(MODELS, get(read::list).post(write::create).delete(write::delete_many))
        .route(&format!("{MODELS}/{{name}}"), one)
        .route(&format!("{MODELS}/{{name}}/status"), get(read::get).put(read_only).patch(read_only))
        .method_not_allowed_fallback(async || Failure::new(StatusCode::METHOD_NOT_ALLOWED, "wrong method"))
        .fallback(async |uri: Uri| Failure::new(StatusCode::NOT_FOUND, format!("there is no route {}", uri.path())))
        .layer(from_fn_with_state(server, refuse_other_hosts))
        .with_state(server)
}

/// Without access rules, being on this machine is all the proof that a client needs. A page in a browser here could
/// borrow that, by pointing its own domain at loopback.
async fn refuse_other_hosts(State(server): Shared, request: Request, next: Next) -> Reply {
    let host = request.headers().get(HOST).map(|host| Authority::try_from(host.as_bytes()));
    let is_local =
        |host: &str| host.eq_ignore_ascii_case("localhost") || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok();
    let is_open = server.access.is_none() && server.settings.tls.is_none();
    if is_open && host.is_some_and(|host| !host.is_ok_and(|host| is_local(host.host()))) {
        return Err(Failure::forbidden(
            "without --access_rules, the admin port answers only as localhost or an address",
        ));
    }
    Ok(next.run(request).await)
}
