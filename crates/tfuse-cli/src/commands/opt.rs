//! `tfuse opt`.

use crate::drafts::Draft;
use crate::model::ModelOptions;
use crate::terminal;
use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use tfuse::internal::{self, split_tags};
use tfuse_format::extension;
use tfuse_ir::Function;

/// As for a model, whose weights take several times the room as text.
const MAX_TEXT_BYTES: u64 = 8 << 30;

/// Run passes on a model or on IR, and print the IR
#[derive(clap::Args)]
#[command(
    mut_arg("model", |it| it.value_name("FILE").help("A model, a file of IR, or - for IR on standard input")),
    after_help = "Examples:
  tfuse opt examples/digits/model --brief
  tfuse opt examples/digits/model --passes none -o digits.ir && tfuse opt digits.ir --passes decompose,simplify"
)]
pub struct Opt {
    #[command(flatten)]
    model: ModelOptions,

    /// Any of simplify, integers, widen, scan, decompose, cluster and group, in order; or none [default: what compiling runs]
    #[arg(long, value_name = "A,B")]
    passes: Option<String>,

    /// Cut long constants short. The text can then not be read again
    #[arg(long)]
    brief: bool,

    /// Write to a file, rather than to standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl Opt {
    pub fn run(self) -> Result<()> {
        let (path, draft) = (self.model.path(), self.output.as_deref().map(Draft::new).transpose()?);
        // Loading says what to do with a Keras file.
        let is_model = path.is_dir() || matches!(extension(path).as_str(), "pb" | "pbtxt" | "keras" | "h5");
        let function =
            if is_model { internal::imported(self.model.load(&[])?.default_signature())? } else { read(path)? };
        let names = self.passes.as_deref().map(|list| split_tags(list).filter(|name| *name != "none").collect_vec());
        let function = internal::run_passes(function, names.as_deref()).with_context(|| path.display().to_string())?;
        let write =
            |out: &mut dyn Write| if self.brief { writeln!(out, "{function:#}") } else { writeln!(out, "{function}") };
        match draft {
            Some(draft) => draft.finish(|out| Ok(write(out)?)),
            None => terminal::print(write),
        }
    }
}

fn read(path: &Path) -> Result<Function> {
    let (name, mut bytes) = (path.display().to_string(), Vec::new());
    let mut read = || {
        let source: Box<dyn Read> =
            if name == "-" { Box::new(std::io::stdin()) } else { Box::new(std::fs::File::open(path)?) };
        ensure!(source.take(MAX_TEXT_BYTES).read_to_end(&mut bytes)? < MAX_TEXT_BYTES as usize, "it is over 8 GiB");
        Ok(())
    };
    read().with_context(|| format!("cannot read {name}"))?;
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(!is_malformed, "{name}: it is not text, so not IR; the name of a GraphDef ends in .pb or .pbtxt");
    tfuse_tensor::traced!("parse"; {
        tfuse_ir::parse_with_offset(&text).map_err(|(offset, error)| terminal::pointing(&name, &text, offset, error))
    })
}
