//! `tfuse run`.

use crate::inputs::InputOptions;
use crate::model::{ModelOptions, SAVED_MODEL_CLI};
use crate::tensors::{OutputFile, OutputFolder, json};
use crate::terminal;
use anyhow::{Result, anyhow};
use std::path::PathBuf;

/// Run a model once, and print or save its outputs
#[derive(clap::Args)]
#[command(override_usage = "tfuse run <MODEL> [--input <NAME=VALUE|FILE>]... [OPTIONS]")]
#[command(after_help = "Examples:
  tfuse run examples/digits/model --input examples/digits/seven.json
  tfuse run frozen.pb --fetch logits:0 --input x=batch.npy --input keep_prob=1.0 --output logits.npz")]
pub struct Run {
    #[command(flatten)]
    model: ModelOptions,

    #[command(flatten)]
    inputs: InputOptions,

    /// Write the outputs to an .npz or .json file, or the only one to a .npy file, rather than print them as JSON
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// Also save each output as NAME.npy in this folder, which is made if need be
    #[arg(long, value_name = "DIR", help_heading = SAVED_MODEL_CLI)]
    outdir: Option<PathBuf>,

    /// Let --outdir replace files
    #[arg(long, help_heading = SAVED_MODEL_CLI)]
    overwrite: bool,
}

impl Run {
    pub fn run(self) -> Result<()> {
        let file = self.output.as_deref().map(OutputFile::new).transpose()?;
        let inputs = self.inputs.open()?;
        let model = self.model.load(&inputs.names())?;
        let inputs = inputs.read(&model)?;
        let is_given = |wanted: &str| inputs.iter().any(|(name, _)| name == wanted);
        let is_whole = model.inputs().iter().all(|input| input.is_optional() || is_given(input.name()));
        let advice = if is_whole { "" } else { "; use --input NAME=VALUE, where VALUE is JSON or a file" };
        let outputs = model.run(inputs).map_err(|error| anyhow!("{error}{advice}"))?;
        let outputs: Vec<_> = outputs.iter().collect();
        if let Some(path) = self.outdir {
            OutputFolder { path, overwrite: self.overwrite }.write(&outputs)?;
        }
        match file {
            Some(file) => file.write(&outputs),
            None => {
                let document = json::Document::new(&outputs)?;
                terminal::print(|out| document.write(out))
            }
        }
    }
}
