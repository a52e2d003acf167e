//! TensorFlow Serving's routes, under `/v1`.

use super::{answer, body, examples, predict};
use crate::Server;
use crate::access::Caller;
use crate::api::{Method, Target};
use crate::models::Choice;
use crate::proto::schema;
use crate::proto::serving::SignatureDefMap;
use crate::refusal::{Code, Refusal, Result};
use axum::Json;
use axum::extract::Request;
use axum::http::header::{
    ACCESS_CONTROL_ALLOW_HEADERS, ACCESS_CONTROL_ALLOW_METHODS, ACCESS_CONTROL_ALLOW_ORIGIN, ORIGIN,
};
use axum::http::{self, HeaderValue};
use axum::response::{IntoResponse, Response};
use itertools::Itertools;
use percent_encoding::percent_decode_str;
use prost::Message;
use prost_reflect::{DynamicMessage, SerializeOptions};
use serde_json::{Value, json};
use std::borrow::Cow;

pub async fn handle(server: &'static Server, request: Request) -> Response {
    let mut response = dispatch(server, request).await.into_response();
    if server.settings.flags.rest_api_enable_cors_support {
        let allowed = [
            (ACCESS_CONTROL_ALLOW_ORIGIN, "*"),
            (ACCESS_CONTROL_ALLOW_METHODS, "POST, GET"),
            (ACCESS_CONTROL_ALLOW_HEADERS, "Content-Type"),
        ];
        response.headers_mut().extend(allowed.map(|(name, value)| (name, HeaderValue::from_static(value))));
    }
    response
}

async fn dispatch(server: &'static Server, request: Request) -> Result<Response> {
    let (verb, uri, caller) = (request.method().clone(), request.uri().clone(), Caller::of(request.extensions()));
    let origin = request.headers().get(ORIGIN).and_then(|origin| origin.to_str().ok());
    if verb == http::Method::OPTIONS
        && origin.is_some_and(|origin| origin.contains("http://") || origin.contains("https://"))
    {
        return Ok(().into_response());
    }
    if verb == http::Method::GET && uri.path().trim_end_matches('/').eq_ignore_ascii_case("/v1/models") {
        let names = server.models.configured().into_iter().map(|model| model.name.clone());
        let names = names.filter(|name| caller.may_see(name)).collect_vec();
        return Ok(Json(json!({"models": names})).into_response());
    }
    let malformed = || Refusal::invalid(format_args!("Malformed request: {verb} {}", uri.path()));
    let Route { model, label, number, method } = Route::parse(&verb, uri.path()).ok_or_else(malformed)?;
    let choice = label.as_deref().map(Choice::Label).or(number.map(Choice::Number)).unwrap_or(Choice::Latest);
    let target = Target { model: &model, choice };
    answer(server, caller, method, async |exchange| match method {
        Method::Status => {
            exchange.note_model(target.model);
            Ok(Json(to_json("GetModelStatusResponse", &server.status(&exchange.caller, target)?)?).into_response())
        }
        Method::Metadata => {
            let version = exchange.version(Ok(target)).await?;
            let signatures =
                to_json("SignatureDefMap", &SignatureDefMap { signature_def: version.definitions.clone() })?;
            let spec = json!({"name": target.model, "signature_name": "", "version": version.station.version});
            Ok(Json(json!({"model_spec": spec, "metadata": {"signature_def": signatures}})).into_response())
        }
        _ => {
            let body = body::read(exchange, request).await?;
            let (version, text) = (exchange.version(Ok(target)).await?, body::without_mark(&body));
            match method {
                Method::Predict => predict::answer(exchange, &version, text).await,
                _ => examples::answer(exchange, &version, method, text).await,
            }
        }
    })
    .await
}

struct Route<'a> {
    model: Cow<'a, str>,
    label: Option<Cow<'a, str>>,
    number: Option<i64>,
    method: Method,
}

impl<'a> Route<'a> {
    /// `/v1/models/NAME[/versions/N | /labels/LABEL]`, and then nothing, `/metadata` or `:METHOD`.
    fn parse(verb: &http::Method, path: &'a str) -> Option<Self> {
        let is = |word: &str, part: &str| part.eq_ignore_ascii_case(word);
        let (path, called) = match *verb {
            http::Method::GET => (path, None),
            http::Method::POST => {
                let (path, name) = path.rsplit_once(':')?;
                let methods =
                    [("predict", Method::Predict), ("classify", Method::Classify), ("regress", Method::Regress)];
                (path, Some(methods.into_iter().find(|(word, _)| is(word, name))?.1))
            }
            _ => return None,
        };
        let mut parts = path.split('/').skip(2).peekable();
        let decoded = |part: &'a str| {
            percent_decode_str(part).decode_utf8().ok().filter(|_| !part.is_empty() && !part.contains(':'))
        };
        parts.next().filter(|part| is("models", part))?;
        let mut route = Self {
            model: decoded(parts.next()?)?,
            label: None,
            number: None,
            method: called.unwrap_or(Method::Status),
        };
        if parts.next_if(|part| is("versions", part)).is_some() {
            route.number = Some(parts.next()?.parse().ok()?);
        } else if parts.next_if(|part| is("labels", part)).is_some() {
            route.label = Some(decoded(parts.next()?)?);
        }
        if called.is_none() && parts.next_if(|part| is("metadata", part)).is_some() {
            route.method = Method::Metadata;
        }
        parts.next().is_none().then_some(route)
    }
}

/// Protocol buffers' own JSON form, with every field under its original name.
fn to_json(name: &str, message: &impl Message) -> Result<Value> {
    let internal = |error: &dyn std::error::Error| Refusal::new(Code::Internal, error);
    let message =
        DynamicMessage::decode(schema(name), &message.encode_to_vec()[..]).map_err(|error| internal(&error))?;
    let options = SerializeOptions::new().use_proto_field_name(true).skip_default_fields(false);
    message.serialize_with_options(serde_json::value::Serializer, &options).map_err(|error| internal(&error))
}
