//! `tfuse edit`.

use super::find::read_pattern;
use crate::model::{Cut, GraphChoice};
use crate::terminal;
use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use std::path::PathBuf;
use tfuse_edit::{Destination, Document, Faults, Keep, Key};
use tfuse_tensor::traced;

/// Write a changed copy of a model: frozen, cut, or with other attributes or keys
#[derive(clap::Args)]
#[command(after_help = "Examples:
  tfuse edit examples/digits/model --freeze -o frozen.pb
  tfuse edit model --feed dense/Relu --fetch logits/BiasAdd -o head
  tfuse edit frozen.pb --set input 'shape=[?,224,224,3]' --clear '*' device -o batched.pb")]
pub struct Edit {
    #[command(flatten)]
    graph: GraphChoice,

    /// A new GraphDef (.pb or .pbtxt), or else a new SavedModel's folder
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,

    /// Inline calls, make constants of the variables, and drop what no signature needs
    #[arg(long)]
    freeze: bool,

    #[command(flatten)]
    part: Part,

    /// Set an attribute, or `device`, on the nodes that match, as in `tfuse find`
    #[arg(long, num_args = 2, value_names = ["PATTERN", "NAME=VALUE"])]
    set: Vec<String>,

    /// Remove an attribute, or `device`, from the nodes that match
    #[arg(long, num_args = 2, value_names = ["PATTERN", "NAME"])]
    clear: Vec<String>,

    /// Give a signature another key
    #[arg(long, value_name = "OLD=NEW", value_parser = pair)]
    rename_signature: Vec<(String, String)>,

    /// Give an input another key, in each signature that has it
    #[arg(long, value_name = "OLD=NEW", value_parser = pair)]
    rename_input: Vec<(String, String)>,

    /// Give an output another key, in each signature that has it
    #[arg(long, value_name = "OLD=NEW", value_parser = pair)]
    rename_output: Vec<(String, String)>,
}

#[derive(clap::Args)]
pub struct Part {
    /// The one signature to work on [default: all of them, or where there can be only one, serving_default]
    #[arg(long, value_name = "KEY")]
    signature: Option<String>,

    #[command(flatten)]
    cut: Cut,
}

impl Part {
    pub fn between(self) -> Keep {
        Keep::Between { signature: self.signature, feed: self.cut.feed, fetch: self.cut.fetch }
    }
}

pub fn pair(text: &str) -> Result<(String, String)> {
    let (name, value) = text.split_once('=').with_context(|| format!("'{text}' has no `=`"))?;
    Ok((name.trim().to_owned(), value.to_owned()))
}

impl Edit {
    pub fn run(self) -> Result<()> {
        let mut document = self.graph.open()?;
        let (destination, known) = (Destination::new(&self.output, &document)?, document.faults());
        let name = || self.graph.model.display().to_string();
        traced!("set"; self.set_attributes(&mut document, &known)).with_context(name)?;

        let changes_form = destination.is_graph_def() != document.folder.is_none();
        let (only, is_cut) =
            (self.part.signature.clone(), !(self.part.cut.feed.is_empty() && self.part.cut.fetch.is_empty()));
        let keep = match () {
            _ if is_cut => Some(self.part.between()),
            _ if !self.freeze && !changes_form => None,
            _ if only.is_some() || destination.is_graph_def() => Some(Keep::Signature(only.clone())),
            _ => Some(Keep::AllSignatures),
        };
        let only = only.filter(|_| keep.is_none());
        if let Some(keep) = keep {
            document = traced!("freeze"; document.flatten(keep)?.finish()).with_context(name)?;
        }

        let renames = [
            (Key::Input, self.rename_input),
            (Key::Output, self.rename_output),
            (Key::Signature, self.rename_signature),
        ];
        for (key, pairs) in renames {
            for (old, new) in pairs {
                ensure!(!destination.is_graph_def(), "a GraphDef has no keys to rename, so write a folder");
                traced!("rename"; document.rename(key, &old, &new, only.as_deref())).with_context(name)?;
            }
        }
        traced!("check"; document.check(&known)).with_context(name)?;
        traced!("write"; destination.write(&mut document))?;
        document.notes.iter().for_each(terminal::note);
        Ok(())
    }

    fn set_attributes(&self, document: &mut Document, known: &Faults) -> Result<()> {
        let cleared = self.clear.iter().tuples().map(|(pattern, name)| Ok((pattern, name.clone(), None)));
        let set =
            self.set.iter().tuples().map(|(pattern, text)| pair(text).map(|(name, it)| (pattern, name, Some(it))));
        let mut changes = Vec::new();
        for change in cleared.chain(set) {
            let (pattern, name, value) = change?;
            changes.push((read_pattern(pattern)?, name, value));
        }
        document.set_all(&changes, known)
    }
}
