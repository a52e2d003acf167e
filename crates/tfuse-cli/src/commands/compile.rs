//! `tfuse compile`.

use crate::drafts::written_aside;
use crate::model::{Cut, GraphChoice, note_version};
use crate::terminal;
use anyhow::{Context, Result, ensure};
use std::io::Write;
use std::path::PathBuf;
use tfuse_aot::{InputShape, Options, Prefix, Target};
use tfuse_format::extension;

/// Compile a model to an object file and a C header
#[derive(clap::Args)]
#[command(after_help = "Examples:
  tfuse compile examples/digits/model -o out --name digits
  tfuse compile frozen.pb --feed x --fetch logits --shape x=batch,28,28,1 --target aarch64-linux-gnu -o out")]
pub struct Compile {
    #[command(flatten)]
    graph: GraphChoice,

    /// The folder for PREFIX.o and PREFIX.h, which is made if need be
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,

    /// The name of both files, and the start of the names in them
    #[arg(long, value_name = "PREFIX", default_value = "model")]
    name: Prefix,

    /// x86_64-linux-gnu or aarch64-linux-gnu [default: this machine's]
    #[arg(long, value_name = "TRIPLE")]
    target: Option<String>,

    /// native, avx2, avx512, avx512-vnni, neon or neon-dot [default: native, or with --target its lowest]
    #[arg(long, value_name = "LEVEL")]
    cpu: Option<String>,

    /// The signature to compile [default: serving_default, or the only one]
    #[arg(long, value_name = "KEY")]
    signature: Option<String>,

    #[command(flatten)]
    cut: Cut,

    /// An input's shape, in place of the declared one. A size that is a name is chosen by each call
    #[arg(long = "shape", value_name = "NAME=SIZE,...")]
    shapes: Vec<InputShape>,
}

impl Compile {
    pub fn run(self) -> Result<()> {
        let (folder, prefix) = (&self.output, self.name);
        let paths = ["o", "h"].map(|end| folder.join(format!("{prefix}.{end}")));
        let cannot_write = || format!("cannot write to {}", folder.display());
        ensure!(!folder.exists() || folder.is_dir(), "{}: it is not a folder", cannot_write());
        let is_file_name = !folder.exists() && matches!(extension(folder).as_str(), "o" | "h" | "a" | "so");
        ensure!(!is_file_name, "{}: -o takes a folder, and --name names the files in it", cannot_write());
        for path in &paths {
            ensure!(!path.exists() || path.is_file(), "cannot write {}: it is not a regular file", path.display());
        }
        let target = Target::new(self.target.as_deref(), self.cpu.as_deref())?;
        let (level, is_native) = (target.isa.name(), self.target.is_none() && self.cpu.is_none());
        let ([feed, fetch], tags) = (self.cut.lists(), self.graph.tags());
        let options = Options { signature: self.signature, tags, feed, fetch, shapes: self.shapes, target, prefix };
        let files = tfuse_aot::compile(&self.graph.model, &options)?;
        note_version(&self.graph.model, files.version);

        // The two must match, so neither takes its place until both are written.
        let write = || {
            std::fs::create_dir_all(folder)?;
            let aside = |bytes: &[u8]| written_aside(folder, |out| Ok(out.write_all(bytes)?));
            let drafts = [aside(&files.object)?, aside(files.header.as_bytes())?];
            drafts.into_iter().zip(&paths).try_for_each(|(draft, path)| draft.persist(path).map_err(|it| it.error))?;
            anyhow::Ok(())
        };
        write().with_context(cannot_write)?;
        if is_native {
            terminal::note(format_args!(
                "the object needs {level}, as this processor has; --cpu chooses another level"
            ));
        }
        Ok(())
    }
}
