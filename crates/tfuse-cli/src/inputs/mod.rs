//! The input options. Names are needed before a model is loaded, and values can be read only after it gives dtypes.

mod assignments;
mod example;
mod literal;
pub mod source;

use crate::terminal;
use anyhow::{Context, Result, bail};
use assignments::AssignmentOptions;
use itertools::Itertools;
use source::{Source, Value};
use std::path::Path;
use tfuse::{Model, Tensor, TensorInfo};

/// The name that `numpy.savez(file, array)` makes up.
const UNNAMED: &str = "arr_0";

#[derive(clap::Args)]
pub struct InputOptions {
    /// NAME=VALUE, where VALUE is a .npy or .json file or inline JSON; or FILE, an .npz or a JSON object with all
    /// inputs. A model with one input needs no name. With --fetch and no --feed, the names are the tensors to feed
    #[arg(long = "input", value_name = "NAME=VALUE|FILE", allow_negative_numbers = true)]
    inputs: Vec<String>,

    #[command(flatten)]
    assignments: AssignmentOptions,
}

/// What the user gave, not yet typed.
pub struct Inputs(Vec<Given>);

struct Given {
    name: Option<String>,
    /// Whether it is one of a file's many, which may also hold such things as labels.
    is_member: bool,
    value: Value,
}

impl InputOptions {
    pub fn open(&self) -> Result<Inputs> {
        let mut given: Vec<_> = self.inputs.iter().map(|argument| open(argument)).flatten_ok().try_collect()?;
        let assigned = self.assignments.open()?.into_iter();
        given.extend(assigned.map(|(name, value)| Given { name: Some(name), is_member: false, value }));
        Ok(Inputs(given))
    }
}

fn open(argument: &str) -> Result<Vec<Given>> {
    // Both JSON and paths, such as `day=3/x.npz`, may have a `=` of their own.
    let is_whole = source::starts_as_json(argument) || Path::new(argument).is_file();
    if let Some((name, text)) = argument.split_once('=').filter(|_| !is_whole) {
        let value = Source::open(text).and_then(|source| source.into_value(name));
        let value = value.with_context(|| format!("input '{name}'"))?;
        return Ok(vec![Given { name: Some(name.to_owned()), is_member: false, value }]);
    }
    Ok(match Source::open(argument)? {
        Source::One(value) => vec![Given { name: None, is_member: false, value }],
        Source::Named(members) | Source::Either(_, members) => {
            members.into_iter().map(|(name, value)| Given { name: Some(name), is_member: true, value }).collect()
        }
    })
}

impl Inputs {
    pub fn names(&self) -> Vec<&str> {
        self.0.iter().filter_map(|given| given.name.as_deref()).collect()
    }

    /// Reads each value as its input's dtype. Inputs that were not given are left out.
    pub fn read(self, model: &Model) -> Result<Vec<(String, Tensor)>> {
        let (mut tensors, mut unknown) = (Vec::new(), Vec::new());
        let is_alone = self.0.len() == 1;
        for Given { name, is_member, value } in self.0 {
            let input = match &name {
                None => only_input(model.inputs()).with_context(|| value.origin().to_owned())?,
                Some(name) => match model.default_signature().input(name) {
                    Err(_) if is_member && is_alone && name == UNNAMED => {
                        only_input(model.inputs()).with_context(|| value.origin().to_owned())?
                    }
                    Err(error) if is_member => {
                        unknown.push((name.clone(), value, error));
                        continue;
                    }
                    found => found?,
                },
            };
            let name = name.as_deref().unwrap_or(input.name());
            let tensor = value.read(input).with_context(|| format!("input '{name}'"))?;
            tensors.push((input.name().to_owned(), tensor));
        }
        if let Some((name, value, error)) = unknown.first() {
            // While any input is left out, even an optional one, a stray name may be its misspelling.
            if tensors.len() < model.inputs().len() {
                bail!("{}: {error}{}", value.origin(), advice(name));
            }
            let names = quoted(unknown.iter().map(|(name, ..)| name.as_str()));
            terminal::note(format_args!("ignoring {names}, for which the model has no input"));
        }
        Ok(tensors)
    }
}

/// For a key of a file that is no input's name.
fn advice(key: &str) -> &'static str {
    match key {
        UNNAMED => "; name the arrays, as in `numpy.savez(file, NAME=array)`",
        "instances" | "inputs" | "signature_name" => {
            r#"; this is a request for the server, and --input takes {"NAME": VALUE, ...}"#
        }
        _ => "",
    }
}

fn only_input(inputs: &[TensorInfo]) -> Result<&TensorInfo> {
    let required = inputs.iter().filter(|input| !input.is_optional());
    inputs.iter().exactly_one().ok().or(required.exactly_one().ok()).with_context(|| match inputs {
        [] => "the model has no inputs".to_owned(),
        _ => {
            let names = quoted(inputs.iter().map(TensorInfo::name));
            format!("say which input this is, as in --input NAME=VALUE; the inputs are {names}")
        }
    })
}

fn quoted<'a>(names: impl Iterator<Item = &'a str>) -> String {
    names.map(|name| format!("'{name}'")).join(", ")
}
