//! Classify, Regress and MultiInference, which feed serialized `tf.Example`s to a signature.

use super::{Exchange, Method, Target, spec_of};
use crate::memory::transcode;
use crate::metrics::METRICS;
use crate::proto::serving::{self, inference_result::Result as Answer, input::Kind, *};
use crate::refusal::{Result, refuse, require};
use itertools::{Itertools, izip};
use tfuse::{Bytes, DType, Tensor};

pub async fn classify(exchange: &mut Exchange, request: ClassificationRequest) -> Result<ClassificationResponse> {
    let reply = Reply::of(exchange, request.model_spec, request.input, Method::Classify).await?;
    Ok(ClassificationResponse { result: Some(reply.classifications()?), model_spec: reply.spec })
}

pub async fn regress(exchange: &mut Exchange, request: RegressionRequest) -> Result<RegressionResponse> {
    let reply = Reply::of(exchange, request.model_spec, request.input, Method::Regress).await?;
    Ok(RegressionResponse { result: Some(reply.regressions()?), model_spec: reply.spec })
}

pub async fn infer_many(exchange: &mut Exchange, request: MultiInferenceRequest) -> Result<MultiInferenceResponse> {
    let specs = request.tasks.iter().map(|task| task.model_spec.clone().unwrap_or_default()).collect_vec();
    require!(!specs.is_empty(), "the request has no tasks");
    require!(specs.iter().map(|spec| &spec.name).all_equal(), "all the tasks must name the same model");
    let version = exchange.version(Target::of(specs.first())).await?;
    if let Some(key) = specs.iter().map(|spec| version.key(&spec.signature_name)).duplicates().next() {
        refuse!(InvalidArgument, "two tasks name the signature '{key}'");
    }
    let mut results = Vec::new();
    for InferenceTask { model_spec, method_name } in request.tasks {
        let Some(method) =
            [Method::Classify, Method::Regress].into_iter().find(|it| it.signature_method() == method_name)
        else {
            refuse!(Unimplemented, "a task's method_name must be that of classify or regress, not '{method_name}'")
        };
        let reply = Reply::of(exchange, model_spec, request.input.clone(), method).await?;
        let answer = match method {
            Method::Classify => Answer::ClassificationResult(reply.classifications()?),
            _ => Answer::RegressionResult(reply.regressions()?),
        };
        results.push(InferenceResult { model_spec: reply.spec, result: Some(answer) });
    }
    Ok(MultiInferenceResponse { results })
}

/// A signature's outputs for some examples.
struct Reply {
    spec: Option<ModelSpec>,
    examples: usize,
    outputs: Vec<(String, Tensor)>,
    bytes: usize,
}

impl Reply {
    async fn of(
        exchange: &mut Exchange,
        spec: Option<ModelSpec>,
        input: Option<serving::Input>,
        method: Method,
    ) -> Result<Self> {
        let version = exchange.version(Target::of(spec.as_ref())).await?;
        let runner = exchange.runner(&version, &spec.unwrap_or_default().signature_name, method)?;
        require!(
            matches!(runner.inputs(), [only] if only.name() == "inputs" && only.dtype() == DType::String),
            "signature '{}' takes no examples: it must have one input, a string tensor named 'inputs'",
            runner.key
        );
        let serialized = serialize(exchange, input)?;
        let examples = serialized.len();
        if exchange.is_counted() {
            METRICS.example_counts.with_label_values(&[&runner.station.model]).observe(examples as f64);
            METRICS.example_total.with_label_values(&[&runner.station.model]).inc_by(examples as u64);
        }
        let (outputs, bytes) = exchange.run(&runner, vec![Some(Tensor::new(&[examples], serialized)?)]).await?;
        let outputs =
            izip!(runner.outputs(), outputs).map(|(output, tensor)| (output.name().to_owned(), tensor)).collect();
        Ok(Self { spec: spec_of(&version, &runner.key), examples, outputs, bytes })
    }

    /// The elements of an output, if the signature has it. `fits` checks the dimensions after the first.
    fn output<T: tfuse::Element>(&self, name: &str, shape: &str, fits: fn(&[usize]) -> bool) -> Result<Option<&[T]>> {
        let Some((_, tensor)) = self.outputs.iter().find(|(own, _)| own == name) else { return Ok(None) };
        require!(
            tensor.dtype() == T::DTYPE
                && tensor.shape().split_first().is_some_and(|(&rows, rest)| rows == self.examples && fits(rest)),
            "output '{name}' must be {}{shape}, not {}{:?}",
            T::DTYPE,
            tensor.dtype(),
            tensor.shape()
        );
        Ok(Some(tensor.as_slice()?))
    }

    fn classifications(&self) -> Result<ClassificationResult> {
        let labels = self.output::<Bytes>("classes", "[examples, classes]", |rest| rest.len() == 1)?;
        let scores = self.output::<f32>("scores", "[examples, classes]", |rest| rest.len() == 1)?;
        let Ok(count) = labels.map(<[_]>::len).into_iter().chain(scores.map(<[_]>::len)).all_equal_value() else {
            refuse!(
                InvalidArgument,
                "to classify, a signature needs the output 'classes' or 'scores', or both in one shape"
            )
        };
        let class = |index: usize| {
            let Ok(label) = str::from_utf8(labels.map_or(&[], |labels| &labels[index])) else {
                refuse!(InvalidArgument, "output 'classes' is not UTF-8; use predict")
            };
            Ok(Class { label: label.to_owned(), score: scores.map_or(0.0, |scores| scores[index]) })
        };
        let width = count / self.examples;
        let row = |row| Ok(Classifications { classes: (row * width..(row + 1) * width).map(class).try_collect()? });
        Ok(ClassificationResult {
            classifications: transcode(self.bytes, || (0..self.examples).map(row).collect::<Result<_>>())?,
        })
    }

    fn regressions(&self) -> Result<RegressionResult> {
        let Some(values) =
            self.output::<f32>("outputs", "[examples] or [examples, 1]", |rest| matches!(rest, [] | [1]))?
        else {
            refuse!(InvalidArgument, "to regress, a signature needs the output 'outputs'")
        };
        Ok(RegressionResult { regressions: values.iter().map(|&value| Regression { value }).collect() })
    }
}

/// Messages merge when they are concatenated, so an example's features win over the context's.
fn serialize(exchange: &Exchange, input: Option<serving::Input>) -> Result<Vec<Bytes>> {
    let (examples, context) = match input.and_then(|input| input.kind) {
        Some(Kind::ExampleList(list)) => (list.examples, Bytes::new()),
        Some(Kind::ExampleListWithContext(list)) => (list.examples, list.context),
        None => Default::default(),
    };
    require!(!examples.is_empty(), "the input has no examples");
    if context.is_empty() {
        return Ok(examples);
    }
    let bytes = context.len().saturating_mul(examples.len());
    exchange.claim("a copy of the context for each example", bytes)?;
    Ok(transcode(bytes, || examples.iter().map(|example| [&context[..], example].concat().into()).collect()))
}
