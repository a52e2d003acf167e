//! Answering the request of a `PredictionLog`.

use super::{Exchange, classify, infer_many, predict, regress};
use crate::proto::serving::prediction_log::LogType;
use crate::proto::serving::*;
use crate::refusal::{Result, refuse};
use futures_util::FutureExt;

pub enum Response {
    Predict(PredictResponse),
    Classify(ClassificationResponse),
    Regress(RegressionResponse),
    MultiInference(MultiInferenceResponse),
}

impl Response {
    pub fn recorded(log: &PredictionLog) -> Option<Self> {
        match log.log_type.as_ref()? {
            LogType::PredictLog(log) => log.response.clone().map(Self::Predict),
            LogType::ClassifyLog(log) => log.response.clone().map(Self::Classify),
            LogType::RegressLog(log) => log.response.clone().map(Self::Regress),
            LogType::MultiInferenceLog(log) => log.response.clone().map(Self::MultiInference),
        }
    }
}

/// The exchange must be a warm-up's.
pub fn answer(exchange: &mut Exchange, log: PredictionLog) -> Result<Response> {
    let call = async {
        Ok(match log.log_type {
            Some(LogType::PredictLog(log)) => {
                Response::Predict(predict(exchange, log.request.unwrap_or_default()).await?)
            }
            Some(LogType::ClassifyLog(log)) => {
                Response::Classify(classify(exchange, log.request.unwrap_or_default()).await?)
            }
            Some(LogType::RegressLog(log)) => {
                Response::Regress(regress(exchange, log.request.unwrap_or_default()).await?)
            }
            Some(LogType::MultiInferenceLog(log)) => {
                Response::MultiInference(infer_many(exchange, log.request.unwrap_or_default()).await?)
            }
            None => refuse!(Unimplemented, "expected a predict, classify, regress or multi-inference log"),
        })
    };
    call.now_or_never().expect("a warm-up runs on this thread, and waits for nothing")
}
