//! Create, replace, patch and delete. A reply comes only once the change is on disk.

use super::query::Query;
use super::{Failure, Reply, Shared, read};
use crate::Server;
use crate::access::Caller;
use crate::config::yaml_documents;
use crate::models::ModelConfig;
use crate::net::Guarded;
use axum::Json;
use axum::extract::{Path, Request, State};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use http_body_util::BodyExt;
use itertools::Itertools;
use serde_json::{Value, json};
use std::sync::Arc;
use tfuse_registry::{Edit, GROUP, Invalid, Model, Source};

const MAX_BODY_BYTES: usize = 1 << 20;
const MAX_MODELS: usize = 100_000;
/// Each `copy` can double a document.
const MAX_PATCH_COPIES: usize = 4;

const JSON: &str = "application/json";
const YAML: &str = "application/yaml";
const MERGE_PATCH: &str = "application/merge-patch+json";
const JSON_PATCH: &str = "application/json-patch+json";

pub async fn create(State(server): Shared, caller: Caller, query: Query, request: Request) -> Reply {
    let mut model = decode(body(server, request, &[JSON, YAML]).await?.1)?;
    model.begin_life();
    caller.check(Some(model.name()))?;
    if !model.metadata.resource_version.is_empty() {
        return Err(Failure::bad_request("a model that is to be created cannot have a resourceVersion"));
    }
    let created = commit(server, query.is_dry_run()?, move |edit| {
        let checked = model.check_name().and_then(|()| model.check_labels()).and_then(|()| check_spec(server, &model));
        checked.map_err(|fault| Failure::invalid(model.name(), fault))?;
        match edit.models() {
            models if models.contains_key(model.name()) => Err(Failure::exists(model.name())),
            models if models.len() >= MAX_MODELS => {
                Err(Failure::forbidden(format!("the limit is {MAX_MODELS} models")))
            }
            _ => Ok(edit.put(model)),
        }
    });
    Ok((StatusCode::CREATED, Json(created.await?)).into_response())
}

pub async fn replace(
    State(server): Shared,
    caller: Caller,
    Path(name): Path<String>,
    query: Query,
    request: Request,
) -> Reply {
    caller.check(Some(&name))?;
    let model = decode(body(server, request, &[JSON, YAML]).await?.1)?;
    update(server, name, &query, move |_| {
        if model.metadata.resource_version.is_empty() {
            let fault = Invalid::new("metadata.resourceVersion", "must be specified for an update");
            return Err(Failure::invalid(model.name(), fault));
        }
        Ok(model)
    })
    .await
}

pub async fn patch(
    State(server): Shared,
    caller: Caller,
    Path(name): Path<String>,
    query: Query,
    request: Request,
) -> Reply {
    caller.check(Some(&name))?;
    let (kind, patch) = body(server, request, &[MERGE_PATCH, JSON_PATCH]).await?;
    update(server, name, &query, move |old| {
        let mut json = json!(old);
        if kind == MERGE_PATCH {
            json_patch::merge(&mut json, &patch);
        } else {
            let steps: json_patch::Patch = serde_json::from_value(patch).map_err(Failure::bad_request)?;
            check_patch(&steps)?;
            let failed = |error| Failure::invalid(old.name(), Invalid::new("patch", error));
            json_patch::patch(&mut json, &steps).map_err(failed)?;
        }
        decode(json)
    })
    .await
}

/// Bounds how large and how deep a patch can make a document.
fn check_patch(steps: &json_patch::Patch) -> Result<(), Failure> {
    use json_patch::PatchOperation::{Copy, Move};
    const MAX_DEPTH: usize = 8;
    let copies = steps.iter().filter(|step| matches!(step, Copy(_) | Move(_))).count();
    if copies > MAX_PATCH_COPIES || steps.iter().any(|step| step.path().count() > MAX_DEPTH) {
        let limits = format_args!("{MAX_PATCH_COPIES} copies and moves, and paths of {MAX_DEPTH} parts");
        return Err(Failure::new(StatusCode::PAYLOAD_TOO_LARGE, format_args!("a patch is limited to {limits}")));
    }
    Ok(())
}

async fn update(
    server: &'static Server,
    name: String,
    query: &Query,
    change: impl FnOnce(&Model) -> Result<Model, Failure> + Send + 'static,
) -> Reply {
    let updated = commit(server, query.is_dry_run()?, move |edit| {
        let old = edit.models().get(&name).ok_or_else(|| Failure::not_found(&name))?;
        let mut model = change(old)?;
        if model.name() != name {
            return Err(Failure::bad_request(format_args!("the model is named '{}', and not '{name}'", model.name())));
        }
        check_preconditions(old, &model.metadata.uid, &model.metadata.resource_version)?;
        model.succeed(old);
        model.check_labels().map_err(|fault| Failure::invalid(&name, fault))?;
        if model.spec != old.spec {
            check_owner(old)?;
            check_spec(server, &model).map_err(|fault| Failure::invalid(&name, fault))?;
        }
        Ok(edit.put(model))
    });
    Ok(Json(updated.await?).into_response())
}

pub async fn delete(
    State(server): Shared,
    caller: Caller,
    Path(name): Path<String>,
    query: Query,
    request: Request,
) -> Reply {
    caller.check(Some(&name))?;
    let (options, is_dry_run) = delete_options(server, &query, request).await?;
    let deleted = commit(server, is_dry_run, move |edit| {
        let old = edit.models().get(&name).ok_or_else(|| Failure::not_found(&name))?;
        remove(edit, old, &options)?;
        Ok(json!({"name": name, "group": GROUP, "kind": "models", "uid": old.metadata.uid}))
    });
    let status =
        json!({"kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Success", "details": deleted.await?});
    Ok(Json(status).into_response())
}

pub async fn delete_many(State(server): Shared, caller: Caller, query: Query, request: Request) -> Reply {
    let selector = query.selector()?;
    caller.check(selector.only_name())?;
    let (options, is_dry_run) = delete_options(server, &query, request).await?;
    let deleted = commit(server, is_dry_run, move |edit| {
        let chosen = edit.models().values().filter(|model| selector.matches(model) && caller.may_see(model.name()));
        chosen.map(|old| remove(edit, old, &options).map(|()| Arc::clone(old))).collect()
    });
    Ok(read::listed(deleted.await?, json!({"resourceVersion": server.catalog.revision().to_string()})))
}

async fn delete_options(server: &'static Server, query: &Query, request: Request) -> Result<(Value, bool), Failure> {
    let has_body = !hyper::body::Body::is_end_stream(request.body());
    let options = if has_body { body(server, request, &[JSON]).await?.1 } else { Value::Null };
    let is_dry_run = query.is_dry_run()? || options["dryRun"].as_array().is_some_and(|stages| !stages.is_empty());
    Ok((options, is_dry_run))
}

fn remove(edit: &mut Edit, old: &Arc<Model>, options: &Value) -> Result<(), Failure> {
    let [uid, version] =
        ["uid", "resourceVersion"].map(|key| options["preconditions"][key].as_str().unwrap_or_default());
    check_preconditions(old, uid, version).and_then(|()| check_owner(old))?;
    edit.delete(old);
    Ok(())
}

/// What is empty is no condition.
fn check_preconditions(old: &Model, uid: &str, version: &str) -> Result<(), Failure> {
    let pairs = [(uid, &old.metadata.uid), (version, &old.metadata.resource_version)];
    if pairs.iter().all(|(given, own)| given.is_empty() || given == own) {
        Ok(())
    } else {
        Err(Failure::conflict(old.name()))
    }
}

fn check_owner(old: &Model) -> Result<(), Failure> {
    match old.status.source {
        Source::Registry => Ok(()),
        Source::Config => {
            Err(Failure::forbidden(format!("model '{}' comes from flags or a config: change it there", old.name())))
        }
    }
}

fn check_spec(server: &Server, model: &Model) -> Result<(), Invalid> {
    let roots = &server.settings.roots;
    roots.check(&ModelConfig::of(model, roots)?.location).map_err(|error| Invalid::new("spec.basePath", error))
}

async fn commit<T: Send + 'static>(
    server: &'static Server,
    is_dry_run: bool,
    change: impl FnOnce(&mut Edit) -> Result<T, Failure> + Send + 'static,
) -> Result<T, Failure> {
    if server.settings.flags.registry.is_none() {
        return Err(Failure::forbidden("the server has no --registry to keep a change in"));
    }
    server
        .write(move |edit| {
            edit.is_dry_run = is_dry_run;
            change(edit)
        })
        .await
}

fn decode(json: Value) -> Result<Model, Failure> {
    let name = json["metadata"]["name"].as_str().unwrap_or_default().to_owned();
    Model::from_client(json).map_err(|fault| {
        let is_other_kind = fault.cause.starts_with("unknown field") || ["apiVersion", "kind"].contains(&&*fault.field);
        if is_other_kind { Failure::bad_request(fault) } else { Failure::invalid(&name, fault) }
    })
}

/// The body, and which of the kinds it has. A browser sends none of them to another site without asking first.
async fn body(
    server: &'static Server,
    request: Request,
    kinds: &[&'static str],
) -> Result<(&'static str, Value), Failure> {
    let given = request.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok()?.split(';').next());
    let Some(&kind) = kinds.iter().find(|kind| given.is_some_and(|given| given.trim().eq_ignore_ascii_case(kind)))
    else {
        let message = format!("the Content-Type must be {}", kinds.iter().format(" or "));
        return Err(Failure::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, message));
    };
    let allowance = server.memory.allowance();
    let guarded = Guarded::new(request.into_body(), server.settings, &allowance).with_limit(MAX_BODY_BYTES);
    let bytes = guarded.collect().await?.to_bytes();
    let json = match kind {
        YAML => yaml_documents(&bytes)
            .and_then(|all| all.into_iter().exactly_one().map_err(|_| anyhow::anyhow!("expected one document"))),
        _ => serde_json::from_slice(&bytes).map_err(Into::into),
    };
    Ok((kind, json.map_err(|error| Failure::bad_request(error.context("the body cannot be read")))?))
}
