//! The gRPC front.

mod health;
mod open_inference;
mod serving;

use crate::Server;
use crate::access::Caller;
use crate::api::{Exchange, Front, Method};
use crate::proto::DESCRIPTORS;
use crate::proto::inference::grpc_inference_service_server::GrpcInferenceServiceServer;
use crate::proto::serving::model_service_server::ModelServiceServer;
use crate::proto::serving::prediction_service_server::PredictionServiceServer;
use axum::Router;
use std::time::Duration;
use tonic::codec::CompressionEncoding::{Deflate, Gzip};
use tonic::service::Routes;
use tonic::{Request, Response, Status};

type Reply<T> = Result<Response<T>, Status>;

#[derive(Clone, Copy)]
struct Services(&'static Server);

pub fn router(server: &'static Server) -> anyhow::Result<Router> {
    let (services, limit) = (Services(server), server.settings.flags.max_request_bytes);
    let reflection = || {
        let builder = tonic_reflection::server::Builder::configure().register_encoded_file_descriptor_set(DESCRIPTORS);
        builder.register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
    };
    // The generated servers share no trait.
    macro_rules! serving {
        ($server:ident) => {
            $server::new(services).accept_compressed(Gzip).accept_compressed(Deflate).max_decoding_message_size(limit)
        };
    }
    let routes = Routes::new(serving!(PredictionServiceServer))
        .add_service(serving!(GrpcInferenceServiceServer))
        .add_service(serving!(ModelServiceServer))
        .add_service(health::service(server))
        .add_service(reflection().build_v1()?)
        .add_service(reflection().build_v1alpha()?);
    Ok(routes.prepare().into_axum_router())
}

impl Services {
    /// Makes a call that is counted, and has the client's deadline.
    async fn answer<T, U>(
        self,
        method: Method,
        request: Request<T>,
        call: impl AsyncFnOnce(&mut Exchange, T) -> crate::refusal::Result<U>,
    ) -> Reply<U> {
        let mut exchange = Exchange::new(self.0, caller(&request), Front::Grpc, method);
        if let Some(timeout) = request.metadata().get("grpc-timeout").and_then(|value| timeout(value.to_str().ok()?)) {
            exchange.limit_time(timeout);
        }
        let result = call(&mut exchange, request.into_inner()).await;
        reply(exchange.finish(result))
    }
}

fn caller<T>(request: &Request<T>) -> Caller {
    Caller::of(request.extensions())
}

fn reply<T>(result: crate::refusal::Result<T>) -> Reply<T> {
    Ok(Response::new(result?))
}

/// A number, and a letter for its unit.
fn timeout(text: &str) -> Option<Duration> {
    let (number, unit) = text.split_at_checked(text.len().checked_sub(1)?)?;
    let unit = match unit {
        "H" => Duration::from_secs(3600),
        "M" => Duration::from_secs(60),
        "S" => Duration::from_secs(1),
        "m" => Duration::from_millis(1),
        "u" => Duration::from_micros(1),
        "n" => Duration::from_nanos(1),
        _ => return None,
    };
    unit.checked_mul(number.parse().ok()?)
}
