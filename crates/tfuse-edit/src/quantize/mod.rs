//! Making a model's weights int8, and with calibration data its layers' inputs too.
//!
//! The result is spelled in floats, with ops that TensorFlow runs: weights are `Cast(codes) * scales`, and an input
//! passes a FakeQuant. The compiler finds the integers in that again.

mod carried;
mod layers;
mod plan;
mod report;
mod rewrite;
mod running;

pub use report::{Change, LayerReport, Report};

use crate::{Destination, Document, Flat, Keep};
use anyhow::{Context, Result, ensure};
use itertools::{Itertools, izip};
use layers::Survey;
use plan::{Input, Layer};
use rewrite::Rewriter;
use running::{Distance, Loaded, race, run};
use std::collections::BTreeMap;
use std::path::Path;
use tfuse::Signature;
use tfuse_quant::{Method, Samples};
use tfuse_tensor::{Tensor, traced};

/// Each try compiles the model, so no more of the layers that stayed in floats than this get a second chance.
const MAX_RETRIES: usize = 24;

#[derive(Default)]
pub struct Options {
    /// The one that the data is for. All are kept.
    pub signature: Option<String>,
    /// Where the model is cut, as in [`Keep::Between`], unless both are empty.
    pub feed: Vec<String>,
    pub fetch: Vec<String>,
    pub ranges: Method,
    /// Whether the data is only for measuring.
    pub weights_only: bool,
    pub max_error: Option<f64>,
    pub threads: usize,
}

pub struct Quantizer {
    options: Options,
    destination: Destination,
    bytes: u64,
    flat: Flat,
    loaded: Loaded,
    /// The float model's.
    pub signature: Signature,
}

impl Quantizer {
    pub fn new(original: Document, output: &Path, mut options: Options) -> Result<Self> {
        ensure!(options.max_error.is_none_or(|it| it >= 0.0), "the greatest error must be a number, 0 or more");
        let source = original.folder.clone().unwrap_or_else(|| original.path.clone());
        let (destination, bytes) = (Destination::new(output, &original)?, bytes_in(&source)?);
        let (feed, fetch) = (std::mem::take(&mut options.feed), std::mem::take(&mut options.fetch));
        let keep = match () {
            _ if !feed.is_empty() || !fetch.is_empty() => {
                Keep::Between { signature: options.signature.take(), feed, fetch }
            }
            _ if destination.is_graph_def() => Keep::Signature(options.signature.clone()),
            _ => Keep::AllSignatures,
        };
        let open = || {
            let flat = traced!("freeze"; original.flatten(keep))?;
            options.signature = options.signature.take().or_else(|| flat.leading_signature());
            let loaded = Loaded::new(flat.clone(), options.signature.as_deref(), options.threads)?;
            anyhow::Ok(Self { signature: loaded.signature()?, options, destination, bytes, flat, loaded })
        };
        open().with_context(|| source.display().to_string())
    }

    /// Writes the model. With no data, errors and times are those of generated inputs.
    pub fn run(self, data: Option<Samples>) -> Result<Report> {
        let (mut notes, calibrates) = (Vec::new(), data.is_some() && !self.options.weights_only);
        let answered = |samples: Samples| anyhow::Ok((run(&self.signature, &samples).collect::<Result<_>>()?, samples));
        let reference: Option<(Vec<Vec<Tensor>>, Samples)> = match data {
            Some(samples) => Some(answered(samples)?),
            None => match Samples::generated(&self.signature).and_then(answered) {
                Err(error) if self.options.max_error.is_some() => {
                    return Err(error.context("the outputs' error cannot be measured without calibration data"));
                }
                generated => {
                    notes.push(match &generated {
                        Ok(_) => "with no calibration data, errors and times are those of generated inputs".to_owned(),
                        Err(error) => format!("the outputs were not compared, for want of calibration data: {error:#}"),
                    });
                    generated.ok()
                }
            },
        };
        let samples = reference.as_ref().map(|(_, samples)| samples);
        let survey = Survey::new(&self.flat.document, &self.flat.document.ops())?;
        let calibration = samples.filter(|_| calibrates).map(|samples| (samples, self.options.ranges));
        let layers = traced!("calibrate"; plan::layers(&survey, &self.loaded, calibration))?;
        let errors = traced!("measure"; self.layer_errors(&layers, samples))?;

        let mut is_int8 = layers.iter().map(|layer| layer.weights.is_ok()).collect_vec();
        let (mut output_errors, mut seconds) = (None, None);
        if let Some((answers, samples)) = &reference {
            let measure = |is_int8: &[bool]| self.output_errors(self.edited(&layers, is_int8)?, samples, answers);
            if let Some(limit) = self.options.max_error {
                let passes = |is_int8: &[bool]| Ok(measure(is_int8)?.0.values().all(|&error| error <= limit));
                is_int8 = traced!("search"; within_limit(&is_int8, &errors, passes))?;
            }
            let (errors, signature) = measure(&is_int8)?;
            let [before, after] = race([&self.signature, &signature], &samples.calls()[0])?;
            (output_errors, seconds) = (Some(errors), Some(Change { before, after }));
        }

        let mut document = self.edited(&layers, &is_int8)?.finish()?;
        traced!("write"; self.destination.write(&mut document))?;
        notes.extend((!is_int8.contains(&true)).then(|| "no layer became int8".to_owned()));
        notes.append(&mut document.notes);
        let bytes = Change { before: self.bytes, after: bytes_in(self.destination.path())? };
        Ok(Report {
            layers: izip!(&layers, is_int8, errors).map(described).collect(),
            output_errors,
            bytes,
            seconds,
            notes,
        })
    }

    fn edited(&self, layers: &[Layer], is_int8: &[bool]) -> Result<Flat> {
        let mut flat = self.flat.clone();
        let mut rewriter = Rewriter::new(&mut flat.document.nodes);
        izip!(layers, is_int8).filter(|(_, is_int8)| **is_int8).try_for_each(|(layer, _)| rewriter.apply(layer))?;
        flat.document.prune(&flat.document.signature_tensors())?;
        Ok(flat)
    }

    fn load(&self, flat: Flat) -> Result<Loaded> {
        Loaded::new(flat, self.options.signature.as_deref(), self.options.threads)
    }

    /// Each layer's error on the float model's input to it. Where that cannot be watched, its weights' error.
    fn layer_errors(&self, layers: &[Layer], samples: Option<&Samples>) -> Result<Vec<Option<f64>>> {
        let mut errors = layers.iter().map(|layer| layer.weights.as_ref().ok().map(|it| it.error)).collect_vec();
        let mut flat = self.flat.clone();
        let (mut rewriter, mut watched, mut tensors) =
            (Rewriter::new(&mut flat.document.nodes), Vec::new(), Vec::new());
        for (position, layer) in layers.iter().enumerate() {
            if let Some(pair) = rewriter.twin(layer)? {
                watched.push((position, Distance::default()));
                tensors.extend(pair);
            }
        }
        let Some(samples) = samples.filter(|_| !watched.is_empty()) else { return Ok(errors) };
        for values in run(&self.load(flat)?.fetching(&tensors)?, samples) {
            izip!(&mut watched, values?.chunks(2))
                .try_for_each(|((_, distance), pair)| distance.add(&pair[0], &pair[1]))?;
        }
        watched.into_iter().for_each(|(position, distance)| errors[position] = Some(distance.relative()));
        Ok(errors)
    }

    fn output_errors(
        &self,
        flat: Flat,
        samples: &Samples,
        answers: &[Vec<Tensor>],
    ) -> Result<(BTreeMap<String, f64>, Signature)> {
        let signature = self.load(flat)?.signature()?;
        let mut distances = vec![Distance::default(); answers[0].len()];
        for (originals, got) in izip!(answers, run(&signature, samples)) {
            let got = got?;
            izip!(&mut distances, originals, &got)
                .try_for_each(|(distance, original, got)| distance.add(original, got))?;
        }
        let names = signature.outputs().iter().map(|output| output.name().to_owned());
        Ok((names.zip(distances.into_iter().map(Distance::relative)).collect(), signature))
    }
}

/// Keeps the worst layers in floats, as few as a bisection finds, and then tries each of those in int8 again.
fn within_limit(all: &[bool], errors: &[Option<f64>], passes: impl Fn(&[bool]) -> Result<bool>) -> Result<Vec<bool>> {
    let error = |layer: &usize| errors[*layer].unwrap_or(0.0);
    let worst = all.iter().positions(|&it| it).sorted_by(|a, b| error(b).total_cmp(&error(a))).collect_vec();
    let without =
        |count: usize| izip!(0.., all).map(|(layer, &it)| it && !worst[..count].contains(&layer)).collect_vec();
    if passes(all)? {
        return Ok(all.to_vec());
    }
    let (mut too_few, mut enough) = (0, worst.len());
    while too_few + 1 < enough {
        let middle = too_few.midpoint(enough);
        *(if passes(&without(middle))? { &mut enough } else { &mut too_few }) = middle;
    }
    let mut is_int8 = without(enough);
    for &layer in worst[..too_few].iter().rev().take(MAX_RETRIES) {
        is_int8[layer] = true;
        is_int8[layer] = passes(&is_int8)?;
    }
    Ok(is_int8)
}

fn described((layer, is_int8, error): (&Layer, bool, Option<f64>)) -> LayerReport {
    let dtype = |is_int8| if is_int8 { "int8" } else { "float32" };
    let rounds = |input: &Input| matches!(input, Input::Carried) || is_int8 && matches!(input, Input::Rounded(..));
    LayerReport {
        name: layer.uses[0].name.clone(),
        op: layer.uses[0].op.clone(),
        shape: layer.shape.clone(),
        weights: dtype(is_int8),
        input: dtype(layer.inputs.iter().any(rounds)),
        error,
        reason: layer.weights.as_ref().err().copied().or((!is_int8).then_some("kept for the outputs' error")),
    }
}

fn bytes_in(path: &Path) -> Result<u64> {
    let files = walkdir::WalkDir::new(path).into_iter().map(|entry| Ok(entry?.path().metadata()?));
    files.filter_ok(std::fs::Metadata::is_file).map_ok(|file| file.len()).sum()
}
