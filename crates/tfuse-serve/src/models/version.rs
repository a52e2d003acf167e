//! A loaded version: its compiled signatures, which need none of its files.

use super::warmup;
use crate::Server;
use crate::config::{Batching, Settings};
use crate::refusal::{Code, Refusal, Result, refuse};
use crate::run::{Gate, Runner, Station};
use itertools::Itertools;
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use tfuse::LoadOptions;
use tfuse::internal::{Restored, split_tags};
use tfuse_format::proto::{SignatureDef, TensorInfo, TensorShapeProto, tensor_info::Encoding};
use tfuse_format::{dtype_to_proto, shape_to_proto};

const DEFAULT_KEY: &str = "serving_default";

pub struct Version {
    pub number: i64,
    /// The path or URL that it came from.
    pub place: String,
    pub definitions: BTreeMap<String, SignatureDef>,
    pub station: Arc<Station>,
    /// About what it held when it loaded, beside the bytes of its files.
    pub derived_bytes: usize,
    /// A signature beside the default one may need an op that tfuse lacks.
    runners: BTreeMap<String, Result<Arc<Runner>>>,
}

impl Version {
    /// Reads, compiles and warms up the model at `path`.
    pub fn load(
        server: &'static Server,
        model: &str,
        number: i64,
        path: &Path,
        place: &str,
        own_batching: Option<Batching>,
    ) -> Result<Arc<Self>> {
        let settings = server.settings;
        let mut options = LoadOptions::new().copy_weights(true).threads(settings.threads_per_call);
        if let Some(tags) = &settings.flags.saved_model_tags {
            options = options.tags(split_tags(tags));
        }
        let restored = Restored::open(path, &options)?;
        let batching = if own_batching.is_some() { own_batching } else { batching(settings, path)? };
        let turns = batching.as_ref().and_then(|batching| batching.threads).unwrap_or(settings.calls_per_version);
        let gate = Gate::new(turns, settings.flags.max_queued_requests);
        let station = Arc::new(Station { model: model.to_owned(), version: number.to_string(), gate, batching });

        let compile = |key: Option<&str>| {
            let name = key.unwrap_or(DEFAULT_KEY);
            let runner = restored.compile(key).map_err(Refusal::from).and_then(|it| Runner::new(name, it, &station));
            (name.to_owned(), runner.map_err(|error| error.at(format_args!("{}: signature '{name}'", path.display()))))
        };
        let keys = if path.is_file() { vec![None] } else { restored.signature_keys().into_iter().map(Some).collect() };
        let runners: BTreeMap<_, _> = keys.into_iter().map(compile).collect();
        check_usable(&station, &runners)?;

        let mut definitions = restored.definitions().clone();
        for runner in runners.values().flatten() {
            definitions.entry(runner.key.clone()).or_insert_with(|| describe(runner));
        }
        let (place, derived_bytes) = (place.to_owned(), restored.derived_bytes());
        let version = Arc::new(Self { number, place, definitions, station, derived_bytes, runners });
        if settings.flags.enable_model_warmup {
            warmup::run(server, &version, path)?;
        }
        Ok(version)
    }

    /// The key that a request means. For none, that is `serving_default`, or else the only one.
    pub fn key<'a>(&'a self, key: &'a str) -> &'a str {
        if key.is_empty() { self.runners.keys().exactly_one().map_or(DEFAULT_KEY, String::as_str) } else { key }
    }

    /// An unknown key is refused with the given code.
    pub fn runner(&self, key: &str, unknown: Code) -> Result<&Arc<Runner>> {
        let key = self.key(key);
        let Some(runner) = self.runners.get(key) else {
            let known = self.runners.keys().format("', '");
            return Err(Refusal::new(
                unknown,
                format_args!("there is no signature '{key}'; the signatures are '{known}'"),
            ));
        };
        runner.as_ref().map_err(Refusal::clone)
    }

    pub fn flush_metrics(&self) {
        self.runners.values().flatten().for_each(|runner| runner.tally.flush());
    }

    pub fn waiting(&self) -> usize {
        self.station.gate.waiting() + self.runners.values().flatten().map(|runner| runner.waiting()).sum::<usize>()
    }
}

fn batching(settings: &Settings, folder: &Path) -> Result<Option<Batching>> {
    if !(settings.flags.enable_batching && settings.flags.enable_per_model_batching_parameters) {
        return Ok(settings.batching.clone());
    }
    let files = ["batching_params.pbtxt", "assets.extra/batching_params.pbtxt"].map(|name| folder.join(name));
    Ok(files.iter().find(|file| file.is_file()).map(|file| Batching::read(file)).transpose()?)
}

/// A signature that is corrupt casts doubt on all the files. One that is unsupported need not stop the others.
fn check_usable(station: &Station, runners: &BTreeMap<String, Result<Arc<Runner>>>) -> Result<()> {
    if runners.is_empty() {
        refuse!(FailedPrecondition, "the model has no signatures");
    }
    for (key, error) in runners.iter().filter_map(|(key, runner)| Some((key, runner.as_ref().err()?))) {
        if key == DEFAULT_KEY || error.code != Code::Unimplemented || runners.values().all(Result::is_err) {
            return Err(error.clone());
        }
        tracing::warn!(
            model = station.model,
            version = station.version,
            error = error.message,
            "a signature is not served"
        );
    }
    Ok(())
}

/// A GraphDef declares no signature, so its metadata is made from what was compiled.
fn describe(runner: &Runner) -> SignatureDef {
    let entry = |tensor: &tfuse::TensorInfo| {
        let known =
            |shape: &[Option<usize>]| shape_to_proto(shape.iter().map(|size| size.map_or(-1, |size| size as i64)));
        let shape = tensor.shape().map_or(TensorShapeProto { dim: Vec::new(), unknown_rank: true }, known);
        let encoding = Some(Encoding::Name(tensor.tensor_name().to_owned()));
        (
            tensor.name().to_owned(),
            TensorInfo { encoding, dtype: dtype_to_proto(tensor.dtype()), tensor_shape: Some(shape) },
        )
    };
    SignatureDef {
        inputs: runner.inputs().iter().map(entry).collect(),
        outputs: runner.outputs().iter().map(entry).collect(),
        method_name: crate::api::Method::Predict.signature_method().to_owned(),
        defaults: BTreeMap::new(),
    }
}
