//! What tells kubectl which resources there are.

use super::{MODELS, Shared};
use crate::Server;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use axum::{Json, Router};
use serde_json::{Value, json};
use tfuse_registry::{API_VERSION, GROUP, KIND};

pub fn routes() -> Router<&'static Server> {
    let version = json!({"groupVersion": API_VERSION, "version": "v1"});
    let group = json!({"kind": "APIGroup", "apiVersion": "v1", "name": GROUP, "versions": [version], "preferredVersion": version});
    let resource = |name, singular, verbs: &[&str]| json!({"name": name, "singularName": singular, "namespaced": false, "kind": KIND, "verbs": verbs});
    let verbs = ["create", "delete", "deletecollection", "get", "list", "patch", "update", "watch"];
    let resources = [resource("models", "model", &verbs), resource("models/status", "", &["get"])];
    let listed = |version, resources: &[Value]| json!({"kind": "APIResourceList", "apiVersion": "v1", "groupVersion": version, "resources": resources});
    // The release of Kubernetes whose conventions these are.
    let release = format!("v1.34.0+tfuse.{}", env!("CARGO_PKG_VERSION"));
    let schema_path = format!("/openapi/v3/apis/{API_VERSION}");
    let documents = [
        ("/version", json!({"major": "1", "minor": "34", "gitVersion": release})),
        ("/api", json!({"kind": "APIVersions", "versions": ["v1"]})),
        // kubectl reads a List, such as it saves, only if that group has something.
        ("/api/v1", listed("v1", &[json!({"name": "lists", "kind": "List", "namespaced": false, "verbs": []})])),
        ("/apis", json!({"kind": "APIGroupList", "apiVersion": "v1", "groups": [group]})),
        (&format!("/apis/{GROUP}"), group),
        (&format!("/apis/{API_VERSION}"), listed(API_VERSION, &resources)),
        ("/openapi/v3", json!({"paths": {format!("apis/{API_VERSION}"): {"serverRelativeURL": schema_path}}})),
        (&schema_path, open_api()),
    ];
    let router = documents.into_iter().fold(Router::new(), |router, (path, json)| router.route(path, get(Json(json))));
    let ready = async |State(server): Shared| {
        if server.models.is_ready() { (StatusCode::OK, "ok") } else { (StatusCode::SERVICE_UNAVAILABLE, "not ready") }
    };
    // An empty protocol buffer, which leaves validation to the server. Old clients need it, and all do for a List.
    let router = router.route("/openapi/v2", get(([(CONTENT_TYPE, "application/octet-stream")], "")));
    router.route("/healthz", get("ok")).route("/livez", get("ok")).route("/readyz", get(ready))
}

/// kubectl leaves validation to a server whose PATCH takes `fieldValidation`, and `kubectl explain` reads the schema.
fn open_api() -> Value {
    let kind = json!({"group": GROUP, "version": "v1", "kind": KIND});
    let parameters =
        ["dryRun", "fieldValidation"].map(|it| json!({"name": it, "in": "query", "schema": {"type": "string"}}));
    let responses = json!({"200": {"description": "OK"}});
    let operation = json!({"x-kubernetes-group-version-kind": kind, "responses": responses});
    let mut patch = operation.clone();
    patch["parameters"] = json!(parameters);
    patch["requestBody"] = json!({"content": {"application/merge-patch+json": {}, "application/json-patch+json": {}}});
    let mut schema: Value = serde_saphyr::from_str(include_str!("schema.yaml")).expect("the schema is valid YAML");
    schema["x-kubernetes-group-version-kind"] = json!([kind]);
    json!({
        "openapi": "3.0.0",
        "info": {"title": "tfuse", "version": env!("CARGO_PKG_VERSION")},
        "paths": {MODELS: {"get": operation}, format!("{MODELS}/{{name}}"): {"get": operation, "patch": patch}},
        "components": {"schemas": {"dev.tfuse.v1.Model": schema}},
    })
}
