//! The calls that gRPC, REST and warm-up files have in common.

mod examples;
mod exchange;
mod logged;
pub mod open_inference;
mod predict;

pub use examples::{classify, infer_many, regress};
pub use exchange::{Exchange, Front};
pub use logged::{Response, answer};
pub use predict::predict;

use crate::Server;
use crate::access::Caller;
use crate::models::{Choice, Model, Version};
use crate::proto::serving::model_spec::VersionChoice;
use crate::proto::serving::{GetModelStatusResponse, ModelSpec};
use crate::refusal::{Code, Result, refuse};
use crate::run::{past_deadline, until};
use std::sync::Arc;
use std::time::Instant;

#[derive(Clone, Copy, PartialEq)]
pub enum Method {
    Predict,
    Classify,
    Regress,
    MultiInference,
    Infer,
    Status,
    Metadata,
}

impl Method {
    /// The `method_name` of a signature that is made for it.
    pub fn signature_method(self) -> &'static str {
        match self {
            Self::Classify => "tensorflow/serving/classify",
            Self::Regress => "tensorflow/serving/regress",
            _ => "tensorflow/serving/predict",
        }
    }

    /// As TensorFlow Serving's metrics have it.
    fn label(self, front: Front) -> &'static str {
        let (grpc, rest) = match self {
            Self::Predict => ("Predict", "predict"),
            Self::Classify => ("Classify", "classify"),
            Self::Regress => ("Regress", "regress"),
            Self::MultiInference => ("MultiInference", ""),
            Self::Infer => ("ModelInfer", "infer"),
            Self::Status => ("", "GetModelStatus"),
            Self::Metadata => ("", "GetModelMetadata"),
        };
        if front == Front::Grpc { grpc } else { rest }
    }
}

/// The model and the version that a request is for.
#[derive(Clone, Copy)]
pub struct Target<'a> {
    pub model: &'a str,
    pub choice: Choice<'a>,
}

impl<'a> Target<'a> {
    pub fn of(spec: Option<&'a ModelSpec>) -> Result<Self> {
        let Some(spec) = spec else { refuse!(InvalidArgument, "Missing ModelSpec") };
        let choice = match &spec.version_choice {
            None => Choice::Latest,
            Some(VersionChoice::Version(number)) => Choice::Number(*number),
            Some(VersionChoice::VersionLabel(label)) => Choice::Label(label),
        };
        Ok(Self { model: &spec.name, choice })
    }

    fn check_named(self) -> Result<()> {
        if self.model.is_empty() {
            refuse!(InvalidArgument, "Missing model name in request.");
        }
        Ok(())
    }
}

impl Server {
    /// The one way from a request to a model. A caller that may not use it cannot tell whether it is there.
    fn model(&self, caller: &Caller, target: Target) -> Result<Option<Arc<Model>>> {
        caller.check(Some(target.model))?;
        target.check_named().map(|()| self.models.get(target.model))
    }

    /// Loads a model that waits for demand.
    pub async fn version(
        &self,
        caller: &Caller,
        target: Target<'_>,
        deadline: Option<Instant>,
    ) -> Result<Arc<Version>> {
        let model = self.model(caller, target)?.ok_or_else(|| target.choice.not_found(target.model))?;
        match model.version(target.choice) {
            Err(refusal) if refusal.code == Code::NotFound && model.has_config(|it| it.idle_time.is_some()) => {
                Box::pin(until(deadline, model.wake(target.choice))).await.ok_or_else(past_deadline)?
            }
            found => found,
        }
    }

    /// Loads nothing. Fails with `NotFound` for what has never been there.
    pub fn is_model_ready(&self, caller: &Caller, target: Target) -> Result<bool> {
        let model = self.model(caller, target)?.ok_or_else(|| target.choice.not_found(target.model))?;
        let is_known = matches!(target.choice, Choice::Latest) && model.is_configured();
        if !is_known && model.statuses(target.choice).is_err() {
            model.version(target.choice)?;
        }
        Ok(model.is_ready(target.choice))
    }

    pub fn status(&self, caller: &Caller, target: Target) -> Result<GetModelStatusResponse> {
        let Some(model) = self.model(caller, target)? else {
            refuse!(NotFound, "Could not find any versions of model {}", target.model)
        };
        Ok(GetModelStatusResponse { model_version_status: model.statuses(target.choice)? })
    }
}

/// Tells a client what answered.
pub fn spec_of(version: &Version, signature: &str) -> Option<ModelSpec> {
    let (name, version_choice) = (version.station.model.clone(), Some(VersionChoice::Version(version.number)));
    Some(ModelSpec { name, version_choice, signature_name: signature.to_owned() })
}
