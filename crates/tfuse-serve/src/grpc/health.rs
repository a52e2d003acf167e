//! gRPC's health service, which follows the server's readiness.

use crate::Server;
use crate::models::Phase;
use tonic_health::ServingStatus;
use tonic_health::pb::health_server::{Health, HealthServer};

const NAMES: [&str; 6] = [
    "",
    "ModelService",
    "PredictionService",
    "tensorflow.serving.ModelService",
    "tensorflow.serving.PredictionService",
    "inference.GRPCInferenceService",
];

pub fn service(server: &'static Server) -> HealthServer<impl Health> {
    let (reporter, service) = tonic_health::server::health_reporter();
    tokio::spawn(async move {
        let (mut changes, mut reported) = (server.models.phase.subscribe(), None);
        loop {
            let is_draining = *changes.borrow_and_update() == Phase::Draining;
            let status = if server.models.is_ready() { ServingStatus::Serving } else { ServingStatus::NotServing };
            if reported.replace(status) != Some(status) {
                for name in NAMES {
                    reporter.set_service_status(name, status).await;
                }
            }
            if is_draining || changes.changed().await.is_err() {
                break;
            }
        }
    });
    service
}
