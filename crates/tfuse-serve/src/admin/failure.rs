//! Errors as Kubernetes' `Status` objects.

use crate::refusal::Refusal;
use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};
use std::fmt::Display;
use tfuse_registry::{Expired, GROUP, Invalid, KIND};

pub struct Failure {
    code: StatusCode,
    reason: &'static str,
    message: String,
    details: Value,
}

impl Failure {
    pub fn new(code: StatusCode, message: impl Display) -> Self {
        let reason = match code.as_u16() {
            400 => "BadRequest",
            401 => "Unauthorized",
            403 => "Forbidden",
            404 => "NotFound",
            405 => "MethodNotAllowed",
            408 | 504 => "Timeout",
            409 => "Conflict",
            410 => "Expired",
            413 => "RequestEntityTooLarge",
            415 => "UnsupportedMediaType",
            422 => "Invalid",
            429 => "TooManyRequests",
            _ => "InternalError",
        };
        Self { code, reason, message: message.to_string(), details: json!({}) }
    }

    pub fn bad_request(message: impl Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, format_args!("{message:#}"))
    }

    pub fn forbidden(message: impl Display) -> Self {
        Self::new(StatusCode::FORBIDDEN, message)
    }

    fn about(code: StatusCode, name: &str, what: impl Display) -> Self {
        let details = json!({"name": name, "group": GROUP, "kind": "models"});
        Self { details, ..Self::new(code, format_args!("models.{GROUP} {name:?} {what}")) }
    }

    pub fn not_found(name: &str) -> Self {
        Self::about(StatusCode::NOT_FOUND, name, "not found")
    }

    pub fn exists(name: &str) -> Self {
        Self { reason: "AlreadyExists", ..Self::about(StatusCode::CONFLICT, name, "already exists") }
    }

    pub fn conflict(name: &str) -> Self {
        Self::about(StatusCode::CONFLICT, name, "has been modified; apply your changes to its latest version")
    }

    pub fn invalid(name: &str, fault: Invalid) -> Self {
        Self::invalid_kind(KIND, name, fault)
    }

    pub fn invalid_option(field: &str, cause: &str) -> Self {
        Self::invalid_kind("ListOptions", "", Invalid::new(field, cause))
    }

    /// kubectl prints the causes, and not the message.
    fn invalid_kind(kind: &str, name: &str, fault: Invalid) -> Self {
        let causes = json!([{"reason": "FieldValueInvalid", "message": fault.cause, "field": fault.field}]);
        let details = json!({"name": name, "group": GROUP, "kind": kind, "causes": causes});
        Self {
            details,
            ..Self::new(StatusCode::UNPROCESSABLE_ENTITY, format_args!("{kind} {name:?} is invalid: {fault}"))
        }
    }

    pub fn too_new(asked: u64, current: u64) -> Self {
        let cause = json!({"reason": "ResourceVersionTooLarge", "message": "Too large resource version"});
        let message = format_args!("Too large resource version: {asked}, current: {current}");
        Self { details: json!({"causes": [cause]}), ..Self::new(StatusCode::GATEWAY_TIMEOUT, message) }
    }

    pub fn status(&self) -> Value {
        let Self { code, reason, message, details } = self;
        json!({"kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Failure", "message": message,
            "reason": reason, "details": details, "code": code.as_u16()})
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        (self.code, Json(self.status())).into_response()
    }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        Self::new(refusal.http_status, refusal.message)
    }
}

impl From<Expired> for Failure {
    fn from(Expired { oldest }: Expired) -> Self {
        Self::new(StatusCode::GONE, format_args!("too old resource version: the oldest that is kept is {oldest}"))
    }
}

/// These come from the disk.
impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Self {
        tracing::error!(error = format!("{error:#}"), "an admin request failed");
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, format_args!("{error:#}"))
    }
}
