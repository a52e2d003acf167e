//! Answering recorded traffic as the server would, with no ports.

use crate::Server;
use crate::api::{self, Exchange, Response};
use crate::config::{Flags, Settings};
use crate::models::Version;
use crate::proto::serving::inference_result::Result as Answer;
use crate::proto::serving::{ClassificationResult, PredictionLog, RegressionResult};
use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use itertools::Itertools;
use prost::Message;
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tfuse_format::tensor_from_proto;
use tfuse_tensor::Tensor;

/// A response's tensors, by name.
pub type Outputs = BTreeMap<String, Tensor>;

pub struct Replayer {
    server: &'static Server,
    version: Arc<Version>,
}

pub struct Replayed {
    pub recorded: Option<Outputs>,
    /// The signature that answered and its outputs, or why the request is refused.
    pub answer: Result<(String, Outputs)>,
    pub latency: Duration,
}

impl Replayer {
    /// Skips the model's own warm-up, which might change its state. With 0 threads, one for each processor.
    pub fn open(model: &Path, tags: Option<&str>, threads: usize) -> Result<Self> {
        let flags = [
            "--enable_model_warmup=false".to_owned(),
            format!("--max_request_bytes={}", i32::MAX),
            format!("--saved_model_tags={}", tags.unwrap_or_default()),
            format!("--tensorflow_intra_op_parallelism={threads}"),
        ];
        let server = Server::new(Settings::new(Flags::read(flags.into())?.0)?)?;
        Ok(Self { server, version: Version::load(server, "model", 0, model, &model.to_string_lossy(), None)? })
    }

    /// Fails if the record is not a sound `PredictionLog`.
    pub fn replay(&self, record: Bytes) -> Result<Replayed> {
        let log = PredictionLog::decode(record).ok().filter(|log| log.log_type.is_some());
        let log = log.context("it is not a PredictionLog of a predict, classify, regress or multi-inference call")?;
        let recorded = Response::recorded(&log).map(flatten).transpose().context("the recorded response")?;
        let started = Instant::now();
        let response = api::answer(&mut Exchange::warm_up(self.server, Arc::clone(&self.version)), log);
        let latency = started.elapsed();
        let answer = response.map_err(Into::into).and_then(flatten);
        Ok(Replayed { recorded: recorded.map(|(_, outputs)| outputs), answer, latency })
    }
}

fn flatten(response: Response) -> Result<(String, Outputs)> {
    let (spec, outputs) = match response {
        Response::Predict(it) => {
            let tensor = |(name, proto)| anyhow::Ok((name, tensor_from_proto(&proto)?));
            (it.model_spec, it.outputs.into_iter().map(tensor).try_collect()?)
        }
        Response::Classify(it) => (it.model_spec, classes(it.result.unwrap_or_default())?),
        Response::Regress(it) => (it.model_spec, values(it.result.unwrap_or_default())),
        Response::MultiInference(it) => {
            let mut outputs = Outputs::new();
            for (task, result) in it.results.into_iter().enumerate() {
                let own = match result.result {
                    Some(Answer::ClassificationResult(result)) => classes(result)?,
                    Some(Answer::RegressionResult(result)) => values(result),
                    None => Outputs::new(),
                };
                outputs.extend(own.into_iter().map(|(name, tensor)| (format!("task {task} {name}"), tensor)));
            }
            return Ok(("multi-inference".to_owned(), outputs));
        }
    };
    Ok((spec.unwrap_or_default().signature_name, outputs))
}

fn classes(ClassificationResult { classifications: rows }: ClassificationResult) -> Result<Outputs> {
    ensure!(rows.iter().map(|row| row.classes.len()).all_equal(), "its examples have different numbers of classes");
    let shape = [rows.len(), rows.first().map_or(0, |row| row.classes.len())];
    let classes = rows.into_iter().flat_map(|row| row.classes);
    let (labels, scores): (Vec<_>, Vec<_>) = classes.map(|class| (Bytes::from(class.label), class.score)).unzip();
    Ok([("classes".into(), Tensor::new(&shape, labels)?), ("scores".into(), Tensor::new(&shape, scores)?)].into())
}

fn values(result: RegressionResult) -> Outputs {
    [("outputs".into(), Tensor::vector(result.regressions.iter().map(|it| it.value).collect()))].into()
}
