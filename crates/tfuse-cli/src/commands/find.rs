//! `tfuse find`.

use crate::model::GraphChoice;
use crate::terminal::{self, escaped};
use anyhow::Result;
use tfuse_edit::{Pattern, SyntaxError};

/// List the nodes that match a pattern
#[derive(clap::Args)]
#[command(after_help = "Patterns:
  Conv2D, dense/*                 an op or a name, with * and ?; in quotes, only a name
  Conv2D[padding=SAME, name~^a]   tests of name, op, device or an attribute: =, != or ~ (a regular expression)
  BiasAdd(MatMul, *)              data inputs in order; ... is any number of them, and Split:1 is an output
  *(^Assert)                      a control input
  Relu | Relu6, !Const            either, and not

Example:
  tfuse find examples/digits/model --inline 'Relu(BiasAdd(Conv2D | MatMul, *))'")]
pub struct Find {
    #[command(flatten)]
    graph: GraphChoice,

    /// See below
    pattern: String,

    /// Search only what the signatures need, with calls inlined, as `edit` cuts it and `split` parts it
    #[arg(long)]
    inline: bool,

    /// Print JSON, with each node's inputs, device and attributes
    #[arg(long)]
    json: bool,
}

pub fn read_pattern(text: &str) -> Result<Pattern> {
    text.parse().map_err(|error: SyntaxError| terminal::pointing("the pattern", text, error.offset, &error))
}

impl Find {
    pub fn run(self) -> Result<()> {
        let (pattern, document) = (read_pattern(&self.pattern)?, self.graph.open()?);
        let matches = if self.inline { document.inlined()? } else { document }.find(&pattern);
        if self.json {
            return terminal::print_json(&matches);
        }
        if matches.is_empty() {
            terminal::note("no node matches");
        }
        terminal::print(|out| {
            matches.iter().try_for_each(|found| {
                let function = found.function.as_deref().map(|name| format!("\t{}", escaped(name)));
                writeln!(out, "{}\t{}{}", escaped(&found.name), escaped(&found.op), function.unwrap_or_default())
            })
        })
    }
}
