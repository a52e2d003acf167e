//! TensorFlow Serving's PredictionService and ModelService.

use super::{Reply, Services, caller, reply};
use crate::access::Caller;
use crate::api::{self, Method, Target};
use crate::config::models_of;
use crate::models::Location;
use crate::net::Origin;
use crate::proto::serving::model_service_server::ModelService;
use crate::proto::serving::prediction_service_server::PredictionService;
use crate::proto::serving::*;
use crate::refusal::{Result, refuse, require};
use prost::Message;
use prost_types::Any;
use tfuse_registry::Source;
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
        reply(self.metadata(caller(&request), request.into_inner()).await)
    }
}

#[tonic::async_trait]
impl ModelService for Services {
    async fn get_model_status(&self, request: Request<GetModelStatusRequest>) -> Reply<GetModelStatusResponse> {
        reply(
            Target::of(request.get_ref().model_spec.as_ref())
                .and_then(|target| self.0.status(&caller(&request), target)),
        )
    }

    async fn handle_reload_config_request(&self, request: Request<ReloadConfigRequest>) -> Reply<ReloadConfigResponse> {
        let is_local = matches!(request.extensions().get(), Some(Origin::Loopback | Origin::UnixSocket));
        reply(self.reload(caller(&request), is_local, request.into_inner()).await)
    }
}

impl Services {
    async fn metadata(self, caller: Caller, request: GetModelMetadataRequest) -> Result<GetModelMetadataResponse> {
        let target = Target::of(request.model_spec.as_ref())?;
        let fields = &request.metadata_field;
        require!(
            !fields.is_empty() && fields.iter().all(|field| field == SIGNATURES),
            "metadata_field must be '{SIGNATURES}', not {fields:?}"
        );
        let version = self.0.version(&caller, target, None).await?;
        let value = SignatureDefMap { signature_def: version.definitions.clone() }.encode_to_vec();
        let signatures = Any { type_url: "type.googleapis.com/tensorflow.serving.SignatureDefMap".into(), value };
        Ok(GetModelMetadataResponse {
            model_spec: api::spec_of(&version, ""),
            metadata: [(SIGNATURES.into(), signatures)].into(),
        })
    }

    async fn reload(
        self,
        caller: Caller,
        is_local: bool,
        request: ReloadConfigRequest,
    ) -> Result<ReloadConfigResponse> {
        caller.check(None)?;
        if !is_local && !self.0.settings.flags.allow_remote_config_reload {
            refuse!(
                PermissionDenied,
                "the config can be reloaded only from loopback, unless the server has --allow_remote_config_reload"
            );
        }
        let list = models_of(request.config.unwrap_or_default())?;
        // It replaces the whole config, so it is about each model that is in the old one or the new.
        let (known, roots) = (self.0.catalog.now().models, &self.0.settings.roots);
        let old = known.iter().filter(|model| model.status.source == Source::Config).map(|model| model.name());
        old.chain(list.keys().map(String::as_str)).try_for_each(|name| caller.check(Some(name)))?;
        for (name, spec) in list.iter().filter(|_| !roots.is_empty()) {
            let is_moved = self.0.catalog.get(name).is_none_or(|old| old.spec.base_path != spec.base_path);
            is_moved.then(|| roots.check(&Location::parse(&spec.base_path)?)).transpose()?;
        }
        tracing::info!(models = list.len(), "reloading the config on request");
        let added = self.0.apply(list).await?;
        self.0.models.settled(|model| !model.has_config(|config| config.is_registered)).await;
        added.iter().try_for_each(|added| added.check_live())?;
        Ok(ReloadConfigResponse { status: Some(StatusProto::default()) })
    }
}
