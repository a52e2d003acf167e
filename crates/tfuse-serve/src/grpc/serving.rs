//! TensorFlow Serving's PredictionService and ModelService.

use super::{Reply, Services, reply};
use crate::api::{self, Method, Target};
use crate::config::models_of;
use crate::net::Peer;
use crate::proto::serving::model_service_server::ModelService;
use crate::proto::serving::prediction_service_server::PredictionService;
use crate::proto::serving::*;
use crate::refusal::{Result, refuse, require};
use prost::Message;
use prost_types::Any;
use tonic::Request;

const SIGNATURES: &str = "signature_def";

#[tonic::async_trait]
impl PredictionService for Services {
    async fn predict(&self, request: Request<PredictRequest>) -> Reply<PredictResponse> {
        self.answer(Method::Predict, request, api::predict).await
    }

    async fn classify(&self, request: Request<ClassificationRequest>) -> Reply<ClassificationResponse> {
        self.answer(Method::Classify, request, api::classify).await
    }

    async fn regress(&self, request: Request<RegressionRequest>) -> Reply<RegressionResponse> {
        self.answer(Method::Regress, request, api::regress).await
    }

    async fn multi_inference(&self, request: Request<MultiInferenceRequest>) -> Reply<MultiInferenceResponse> {
        self.answer(Method::MultiInference, request, api::infer_many).await
    }

    async fn get_model_metadata(&self, request: Request<GetModelMetadataRequest>) -> Reply<GetModelMetadataResponse> {
        reply(self.metadata(request.into_inner()))
    }
}

#[tonic::async_trait]
impl ModelService for Services {
    async fn get_model_status(&self, request: Request<GetModelStatusRequest>) -> Reply<GetModelStatusResponse> {
        reply(Target::of(request.get_ref().model_spec.as_ref()).and_then(|target| self.0.status(target)))
    }

    async fn handle_reload_config_request(&self, request: Request<ReloadConfigRequest>) -> Reply<ReloadConfigResponse> {
        let is_local = matches!(request.extensions().get(), Some(Peer::Loopback | Peer::UnixSocket));
        reply(self.reload(is_local, request.into_inner()).await)
    }
}

impl Services {
    fn metadata(self, request: GetModelMetadataRequest) -> Result<GetModelMetadataResponse> {
        let target = Target::of(request.model_spec.as_ref())?;
        let fields = &request.metadata_field;
        require!(
            !fields.is_empty() && fields.iter().all(|field| field == SIGNATURES),
            "metadata_field must be '{SIGNATURES}', not {fields:?}"
        );
        let version = self.0.version(target)?;
        let value = SignatureDefMap { signature_def: version.definitions.clone() }.encode_to_vec();
        let signatures = Any { type_url: "type.googleapis.com/tensorflow.serving.SignatureDefMap".into(), value };
        Ok(GetModelMetadataResponse {
            model_spec: api::spec_of(&version, ""),
            metadata: [(SIGNATURES.into(), signatures)].into(),
        })
    }

    async fn reload(self, is_local: bool, request: ReloadConfigRequest) -> Result<ReloadConfigResponse> {
        if !is_local && !self.0.settings.flags.allow_remote_config_reload {
            refuse!(
                PermissionDenied,
                "the config can be reloaded only from loopback, unless the server has --allow_remote_config_reload"
            );
        }
        let list = models_of(request.config.unwrap_or_default())?;
        tracing::info!(models = list.len(), "reloading the config on request");
        self.0.apply(list)?.settle().await.iter().try_for_each(|added| added.check_live())?;
        Ok(ReloadConfigResponse { status: Some(StatusProto::default()) })
    }
}
