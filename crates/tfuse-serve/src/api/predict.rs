//! Predict, in terms of `TensorProto`s.

use super::{Exchange, Method, Target, spec_of};
use crate::memory::transcode;
use crate::proto::serving::{PredictRequest, PredictResponse};
use crate::refusal::{Refusal, Result};
use itertools::izip;
use tfuse::internal::{unwrap, wrap};
use tfuse::{Bytes, DType};
use tfuse_format::proto::{DataType, TensorProto};
use tfuse_format::{
    dtype_from_proto, full_shape_from_proto, tensor_from_proto, tensor_to_listed_proto, tensor_to_proto,
};

const QUANTIZED: [DataType; 5] =
    [DataType::DtQint8, DataType::DtQint16, DataType::DtQint32, DataType::DtQuint8, DataType::DtQuint16];

pub async fn predict(exchange: &mut Exchange, request: PredictRequest) -> Result<PredictResponse> {
    let PredictRequest { model_spec, inputs: given, output_filter } = request;
    let version = exchange.version(Target::of(model_spec.as_ref())).await?;
    let runner = exchange.runner(&version, &model_spec.unwrap_or_default().signature_name, Method::Predict)?;
    let at_input = |name: &str, error: tfuse_tensor::Error| Refusal::from(error).at(format_args!("input '{name}'"));

    let mut bytes = 0usize;
    for (name, proto) in &given {
        bytes = bytes.saturating_add(claimed_bytes(proto).map_err(|error| at_input(name, error))?);
    }
    exchange.claim("the inputs", bytes)?;
    let mut inputs = vec![None; runner.inputs().len()];
    transcode(bytes, || {
        given.into_iter().try_for_each(|(name, proto)| {
            let position = runner.input_position(&name)?;
            inputs[position] = Some(wrap(tensor_from_proto(&proto).map_err(|error| at_input(&name, error))?));
            Result::<()>::Ok(())
        })
    })?;

    let runner = exchange.filter(runner, &output_filter).await?;
    let (outputs, bytes) = exchange.run(&runner, inputs).await?;
    let as_content = exchange.server.settings.flags.enable_serialization_as_tensor_content;
    let encode = if as_content { tensor_to_proto } else { tensor_to_listed_proto };
    let entry = |(output, tensor): (&tfuse::TensorInfo, _)| {
        let mut proto = encode(&unwrap(tensor))?;
        // tfuse knows a quantized dtype by the integer that stores it.
        let declared = version.definitions[&runner.key].outputs.get(output.name()).map(|output| output.dtype());
        proto.dtype = declared.filter(|dtype| QUANTIZED.contains(dtype)).map_or(proto.dtype, Into::into);
        Ok((output.name().to_owned(), proto))
    };
    let outputs = transcode(bytes, || izip!(runner.outputs(), outputs).map(entry).collect::<Result<_>>())?;
    Ok(PredictResponse { outputs, model_spec: spec_of(&version, &runner.key) })
}

/// A message's last value repeats to fill its shape, so a few bytes can ask for any number.
fn claimed_bytes(proto: &TensorProto) -> tfuse_tensor::Result<usize> {
    let count: usize = full_shape_from_proto(proto.tensor_shape.as_ref())?.iter().product();
    Ok(count.saturating_mul(match dtype_from_proto(proto.dtype)? {
        DType::String => {
            size_of::<Bytes>()
                + proto.string_val.last().filter(|_| proto.string_val.len() < count).map_or(0, Bytes::len)
        }
        dtype => dtype.size(),
    }))
}
