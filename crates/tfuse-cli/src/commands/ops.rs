//! `tfuse ops`.

use crate::terminal;
use anyhow::Result;
use std::io::{self, Write};
use tfuse::internal::{AttributeInfo, OpInfo, supported_ops};

/// List the TensorFlow ops that tfuse can run
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tfuse ops | grep Resize")]
pub struct Ops {
    /// Print JSON, for programs
    #[arg(long)]
    json: bool,

    /// Print a page of Markdown
    #[arg(long, conflicts_with = "json")]
    markdown: bool,
}

impl Ops {
    pub fn run(self) -> Result<()> {
        let ops = supported_ops();
        if self.json {
            return terminal::print_json(&ops);
        }
        terminal::print(|out| if self.markdown { write_markdown(out, &ops) } else { write_lines(out, &ops) })
    }
}

fn write_lines(out: &mut dyn Write, ops: &[OpInfo]) -> io::Result<()> {
    for op in ops {
        let attributes: Vec<_> = op.attributes.iter().map(attribute).collect();
        let properties: String = properties(op).iter().map(|property| format!(" [{property}]")).collect();
        writeln!(out, "{}({}){properties}", op.name, attributes.join(", "))?;
    }
    Ok(())
}

fn write_markdown(out: &mut dyn Write, ops: &[OpInfo]) -> io::Result<()> {
    writeln!(
        out,
        "# Ops\n\n\
         tfuse lowers these {} TensorFlow ops. A node is refused if it sets an attribute, or has a dtype, that its\n\
         lowering cannot honour; `tfuse show MODEL` says so. [Models](models.md#what-is-refused) lists what is left out\n\
         on purpose.\n\n\
         `cargo run -p tfuse-cli -- ops --markdown > docs/ops.md` writes this page.\n\n\
         | Op | Attributes and defaults | Properties |\n|---|---|---|",
        ops.len()
    )?;
    for op in ops {
        let attributes: Vec<_> = op.attributes.iter().map(|info| format!("`{}`", attribute(info))).collect();
        writeln!(out, "| {} | {} | {} |", op.name, attributes.join(", "), properties(op).join(", "))?;
    }
    Ok(())
}

fn attribute(attribute: &AttributeInfo) -> String {
    let default = attribute.default.as_ref().map(|default| format!(" = {default}"));
    format!("{}: {}{}", attribute.name, attribute.kind, default.unwrap_or_default())
}

fn properties(op: &OpInfo) -> Vec<String> {
    let flags = [(op.commutative, "commutative"), (op.stateful, "stateful")];
    let flags = flags.into_iter().filter(|(is_set, _)| *is_set).map(|(_, name)| name.to_owned());
    flags.chain(op.deprecated_since.map(|version| format!("deprecated since graph version {version}"))).collect()
}
