//! KServe V2 over gRPC.

use super::{Reply, Services, caller, reply};
use crate::api::open_inference::{self as shared, from_raw, set_input, target, to_raw};
use crate::api::{Exchange, Method};
use crate::memory::transcode;
use crate::proto::inference::grpc_inference_service_server::GrpcInferenceService;
use crate::proto::inference::infer_parameter::ParameterChoice;
use crate::proto::inference::model_infer_response::InferOutputTensor;
use crate::proto::inference::*;
use crate::refusal::{Code, Refusal, Result, refuse, require};
use itertools::Itertools;
use prost::Message;
use tfuse::{DType, Element, Tensor};
use tonic::Request;

/// The protocol has no notion of a signature.
const SIGNATURE_PARAMETER: &str = "signature_name";

#[tonic::async_trait]
impl GrpcInferenceService for Services {
    async fn server_live(&self, _: Request<ServerLiveRequest>) -> Reply<ServerLiveResponse> {
        reply(Ok(ServerLiveResponse { live: true }))
    }

    async fn server_ready(&self, _: Request<ServerReadyRequest>) -> Reply<ServerReadyResponse> {
        reply(Ok(ServerReadyResponse { ready: self.0.models.is_ready() }))
    }

    async fn model_ready(&self, request: Request<ModelReadyRequest>) -> Reply<ModelReadyResponse> {
        let ModelReadyRequest { name, version } = request.get_ref();
        match self.0.is_model_ready(&caller(&request), target(name, version)) {
            Err(denial) if denial.code == Code::PermissionDenied => reply(Err(denial)),
            ready => reply(Ok(ModelReadyResponse { ready: ready == Ok(true) })),
        }
    }

    async fn server_metadata(&self, _: Request<ServerMetadataRequest>) -> Reply<ServerMetadataResponse> {
        reply(Ok(shared::server_metadata()))
    }

    async fn model_metadata(&self, request: Request<ModelMetadataRequest>) -> Reply<ModelMetadataResponse> {
        let ModelMetadataRequest { name, version } = request.get_ref();
        reply(shared::model_metadata(self.0, &caller(&request), target(name, version)).await)
    }

    async fn model_infer(&self, request: Request<ModelInferRequest>) -> Reply<ModelInferResponse> {
        self.answer(Method::Infer, request, infer).await
    }
}

async fn infer(exchange: &mut Exchange, request: ModelInferRequest) -> Result<ModelInferResponse> {
    let bytes = request.encoded_len();
    let ModelInferRequest {
        model_name,
        model_version,
        id,
        parameters,
        inputs: given,
        outputs,
        raw_input_contents: raw,
    } = request;
    let version = exchange.version(Ok(target(&model_name, &model_version))).await?;
    let key = match parameters.get(SIGNATURE_PARAMETER).map(|parameter| &parameter.parameter_choice) {
        None => "",
        Some(Some(ParameterChoice::StringParam(key))) => key,
        Some(_) => refuse!(InvalidArgument, "the parameter '{SIGNATURE_PARAMETER}' must be a string"),
    };
    let runner = exchange.runner(&version, key, Method::Infer)?;
    require!(
        raw.is_empty() || raw.len() == given.len() && given.iter().all(|input| input.contents.is_none()),
        "raw_input_contents must have an entry for each input, and then no input may have contents"
    );
    let (mut inputs, mut raw) = (vec![None; runner.inputs().len()], raw.into_iter());
    transcode(bytes, || {
        given.into_iter().try_for_each(|input| {
            set_input(&runner, &mut inputs, (&input.name, &input.datatype, &input.shape), |dtype, shape| {
                match raw.next() {
                    Some(raw) => from_raw(dtype, shape, raw),
                    None => from_contents(dtype, input.contents.unwrap_or_default()),
                }
            })
        })
    })?;

    let names = outputs.into_iter().map(|output| output.name).collect_vec();
    let runner = exchange.filter(runner, &names).await?;
    let (outputs, bytes) = exchange.run(&runner, inputs).await?;
    let outputs = shared::in_order(&runner, &outputs, &names);
    let describe = |&(name, tensor): &(&str, &Tensor)| InferOutputTensor {
        name: name.to_owned(),
        datatype: shared::datatype(tensor.dtype()).to_owned(),
        shape: tensor.shape().iter().map(|&size| size as i64).collect(),
    };
    Ok(ModelInferResponse {
        model_name,
        model_version: version.number.to_string(),
        id,
        raw_output_contents: transcode(bytes, || outputs.iter().map(|(_, tensor)| to_raw(tensor)).try_collect())?,
        outputs: outputs.iter().map(describe).collect(),
    })
}

fn from_contents(dtype: DType, contents: InferTensorContents) -> Result<Tensor> {
    match dtype {
        DType::Bool => vector(contents.bool_contents),
        DType::I8 => narrowed::<_, i8>(contents.int_contents),
        DType::I16 => narrowed::<_, i16>(contents.int_contents),
        DType::I32 => vector(contents.int_contents),
        DType::I64 => vector(contents.int64_contents),
        DType::U8 => narrowed::<_, u8>(contents.uint_contents),
        DType::U16 => narrowed::<_, u16>(contents.uint_contents),
        DType::U32 => vector(contents.uint_contents),
        DType::U64 => vector(contents.uint64_contents),
        DType::F32 => vector(contents.fp32_contents),
        DType::F64 => vector(contents.fp64_contents),
        DType::String => vector(contents.bytes_contents),
        _ => refuse!(InvalidArgument, "{dtype} can be given only in raw_input_contents"),
    }
}

fn vector<T: Element>(elements: Vec<T>) -> Result<Tensor> {
    Ok(Tensor::new(&[elements.len()], elements)?)
}

fn narrowed<Wide: Copy + std::fmt::Display, T: Element + TryFrom<Wide>>(elements: Vec<Wide>) -> Result<Tensor> {
    let narrow =
        |wide| T::try_from(wide).map_err(|_| Refusal::invalid(format_args!("{} cannot hold {wide}", T::DTYPE)));
    vector(elements.into_iter().map(narrow).try_collect()?)
}
