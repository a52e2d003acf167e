//! `tfuse split`.

use super::edit::{Part, pair};
use super::find::read_pattern;
use crate::model::GraphChoice;
use crate::terminal::{self, escaped};
use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use std::path::PathBuf;
use tfuse_edit::{Destination, Partition};
use tfuse_tensor::traced;

/// Cut a model into SavedModels that can be served apart, by its nodes' hosts or by patterns
#[derive(clap::Args)]
#[command(after_help = "Examples:
  tfuse split trained_on_a_cluster -o parts
  tfuse split examples/digits/model --part 'features=Conv2D | *conv*' -o parts")]
pub struct Split {
    #[command(flatten)]
    graph: GraphChoice,

    /// A new folder, for the parts and manifest.json
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,

    /// A part of the nodes that match, as in `tfuse find --inline`. The first that matches wins, and the other nodes
    /// make the part `rest` [default: a part for each job and task]
    #[arg(long = "part", value_name = "NAME=PATTERN", value_parser = pair)]
    parts: Vec<(String, String)>,

    #[command(flatten)]
    whole: Part,
}

impl Split {
    pub fn run(self) -> Result<()> {
        let parts: Vec<_> =
            self.parts.into_iter().map(|(name, it)| anyhow::Ok((name, read_pattern(&it)?))).try_collect()?;
        let partition = if parts.is_empty() { Partition::ByHost } else { Partition::ByPattern(parts) };
        let document = self.graph.open()?;
        let (destination, known) = (Destination::new(&self.output, &document)?, document.faults());
        ensure!(!destination.is_graph_def(), "the output is a folder, so its name cannot be a GraphDef's");
        let flat = traced!("freeze"; document.flatten(self.whole.between()));
        let manifest = flat.and_then(|flat| traced!("split"; flat.split(&partition, &destination, &known)));
        let manifest = manifest.with_context(|| self.graph.model.display().to_string())?;
        terminal::print(|out| {
            manifest.steps.iter().try_for_each(|step| {
                let [inputs, outputs] = [&step.inputs, &step.outputs].map(|keys| escaped(&keys.join(", ")));
                writeln!(out, "{} {}: ({inputs}) -> ({outputs})", step.part, step.signature)
            })
        })
    }
}
