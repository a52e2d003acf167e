//! KServe V2's routes, under `/v2`.

use super::{answer, json_reply};
use crate::Server;
use crate::access::Caller;
use crate::api::{Method, Target, open_inference as shared};
use crate::proto::inference::model_metadata_response::TensorMetadata;
use crate::refusal::Result;
use axum::extract::{Path, Request, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use itertools::Itertools;
use serde::Deserialize;
use serde_json::{Value, json};

type Shared = State<&'static Server>;

#[derive(Deserialize)]
struct Named {
    model: String,
    #[serde(default)]
    version: String,
}

impl Named {
    fn target(&self) -> Target<'_> {
        shared::target(&self.model, &self.version)
    }
}

pub fn routes() -> Router<&'static Server> {
    let server = Router::new()
        .route("/v2", get(server_metadata))
        .route("/v2/health/live", get(async || json_reply(br#"{"live": true}"#.to_vec())))
        .route("/v2/health/ready", get(async |State(server): Shared| readiness(server.models.is_ready(), json!({}))));
    ["/v2/models/{model}", "/v2/models/{model}/versions/{version}"].into_iter().fold(server, |router, model| {
        let router = router.route(model, get(model_metadata)).route(&format!("{model}/ready"), get(model_ready));
        router.route(&format!("{model}/infer"), post(infer))
    })
}

fn readiness(is_ready: bool, mut body: Value) -> Response {
    body["ready"] = is_ready.into();
    (if is_ready { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE }, Json(body)).into_response()
}

async fn server_metadata() -> Json<Value> {
    let metadata = shared::server_metadata();
    Json(json!({"name": metadata.name, "version": metadata.version, "extensions": metadata.extensions}))
}

async fn model_ready(State(server): Shared, caller: Caller, Path(named): Path<Named>) -> Result<Response> {
    Ok(readiness(server.is_model_ready(&caller, named.target())?, json!({"name": named.model})))
}

async fn model_metadata(State(server): Shared, caller: Caller, Path(named): Path<Named>) -> Result<Json<Value>> {
    let model = shared::model_metadata(server, &caller, named.target()).await?;
    let tensors = |tensors: &[TensorMetadata]| {
        tensors.iter().map(|it| json!({"name": it.name, "datatype": it.datatype, "shape": it.shape})).collect_vec()
    };
    let (inputs, outputs) = (tensors(&model.inputs), tensors(&model.outputs));
    Ok(Json(
        json!({"name": model.name, "versions": model.versions, "platform": model.platform, "inputs": inputs, "outputs": outputs}),
    ))
}

async fn infer(State(server): Shared, caller: Caller, Path(named): Path<Named>, request: Request) -> Result<Response> {
    answer(server, caller, Method::Infer, async |exchange| {
        super::infer::answer(exchange, named.target(), request).await
    })
    .await
}
