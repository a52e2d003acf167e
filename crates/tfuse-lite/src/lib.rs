//! Internal to tfuse: converting models to TensorFlow Lite's format.
//!
//! ```text
//! graph IR ─ lower ─▶ program ─ fuse ─ quantise ─▶ subgraphs ─▶ FlatBuffer
//! ```

mod emit;
mod faults;
mod fuse;
mod graph;
mod lower;
mod quantize;
mod source;
mod translate;
mod write;

pub use source::{Choice, Source};

use faults::{Escape, Faults};
use itertools::{Itertools, izip};
use quantize::{Calibration, Storage};
use std::str::FromStr;
use tfuse_ir::Function;
use tfuse_quant::{Method, Samples};
use tfuse_tensor::{Bytes, Error, Result, bail, ensure, traced};
use tfuse_tf::Endpoint;
use write::Signature;

/// What is narrower than float32 in the file.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    Float16,
    /// int8 weights.
    Weights,
    /// int8 weights and activations.
    Int8,
}

impl FromStr for Form {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text {
            "float16" => Ok(Self::Float16),
            "weights" => Ok(Self::Weights),
            "int8" => Ok(Self::Int8),
            _ => bail!("'{text}' is none of float16, weights and int8"),
        }
    }
}

#[derive(Default)]
pub struct Options {
    pub form: Option<Form>,
    /// For the signature that [`Source::load`] loads, and all with the same inputs. They imply [`Form::Int8`].
    pub samples: Option<Samples>,
    pub ranges: Method,
    pub select_tf_ops: bool,
    pub allow_custom_ops: bool,
}

pub struct Converted {
    pub bytes: Bytes,
    /// What the user should know of the file.
    pub notes: Vec<String>,
}

pub fn convert(source: &Source, options: &Options) -> Result<Converted> {
    let is_int8 = options.form.is_none_or(|form| form == Form::Int8);
    ensure!(is_int8 || options.samples.is_none(), "calibration data serves only the form int8");
    let outcome = tfuse::internal::without_panic(|| converted(source, options)).map_err(Error::invalid).flatten();
    outcome.map_err(|error| error.at(source.graph.file().path.display()))
}

fn converted(source: &Source, options: &Options) -> Result<Converted> {
    let (state, mut faults) = (lower::State::default(), Faults::default());
    let (mut signatures, mut functions) = (Vec::new(), Vec::new());
    for (key, endpoint) in source.signatures() {
        let translated = traced!("translate", signature = key; translate::translate(&source.graph, endpoint, &state));
        let (function, program) = translated.map_err(|error| error.at(format_args!("signature '{key}'")))?;
        faults.note(key, &program, options);
        signatures.push(Signature { key, endpoint, program });
        functions.push(function);
    }
    faults.refuse()?;
    traced!("fuse"; signatures.iter_mut().try_for_each(|signature| fuse::fuse(&mut signature.program)))?;
    let mut notes = faults.notes();
    traced!("quantize"; narrow(&mut signatures, functions, options, &mut notes))?;
    let escape = |op: &str| Escape::allowed(op, options);
    let bytes = traced!("write"; write::write(signatures, state.initialiser(), &escape))?;
    Ok(Converted { bytes, notes })
}

fn narrow(
    signatures: &mut [Signature],
    functions: Vec<Function>,
    options: &Options,
    notes: &mut Vec<String>,
) -> Result<()> {
    let form = options.form.or(options.samples.as_ref().map(|_| Form::Int8));
    let storage = match form {
        Some(Form::Float16) => Storage::Float16,
        Some(Form::Weights | Form::Int8) => Storage::Int8,
        None if functions.iter().any(tfuse_opt::integers::has_int8_weights) => Storage::Lossless,
        None => return Ok(()),
    };
    let inputs = |endpoint: &Endpoint| {
        endpoint.inputs.iter().map(|it| (it.name.clone(), it.dtype, it.shape.clone())).collect_vec()
    };
    let (calibrated, mut layers) = (signatures.first().map(|first| inputs(first.endpoint)), 0);
    for (Signature { key, endpoint, program }, function) in izip!(signatures, functions) {
        if matches!(form, None | Some(Form::Int8)) {
            let observe =
                |samples| traced!("calibrate"; quantize::observe(function, endpoint, program, samples, options.ranges));
            let samples = options.samples.as_ref().filter(|_| Some(inputs(endpoint)) == calibrated);
            let calibration = samples.map_or(Ok(Calibration::default()), observe)?;
            let count = quantize::integer_layers(program, calibration, storage)?;
            if count == 0 && form.is_some() {
                notes.push(format!("no layer of signature '{key}' has ranges, so its activations stay float32"));
            }
            layers += count;
        }
        quantize::store_weights(program, storage)?;
    }
    let has_ranges = form != Some(Form::Int8) || options.samples.is_some() || layers > 0;
    ensure!(
        has_ranges,
        "int8 activations need ranges, and no layer has FakeQuant nodes around it: give data to calibrate on"
    );
    Ok(())
}
