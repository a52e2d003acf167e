//! `tfuse convert`.

use crate::calibration::Calibration;
use crate::drafts::Draft;
use crate::model::{Cut, note_version};
use crate::terminal;
use anyhow::Result;
use std::io::Write;
use std::path::PathBuf;
use tfuse::internal::split_tags;
use tfuse_lite::{Choice, Form, Options, Source};

/// Convert a model to a .tflite file, for LiteRT
#[derive(clap::Args)]
#[command(after_help = "Examples:
  tfuse convert examples/digits/model -o digits.tflite
  tfuse convert frozen.pb --feed x --fetch logits --quantize weights -o small.tflite")]
pub struct Convert {
    #[command(flatten)]
    path: Location,

    /// The file to write
    #[arg(short, long, visible_alias = "output_file", value_name = "FILE")]
    output: PathBuf,

    /// A signature to keep [default: all]
    #[arg(long = "signature", visible_alias = "saved_model_signature_key", value_name = "KEY")]
    signatures: Vec<String>,

    /// The tags of the graph [default: serve, or the only graph]
    #[arg(long, visible_alias = "saved_model_tag_set", value_name = "A,B")]
    tags: Option<String>,

    #[command(flatten)]
    cut: Cut,

    /// What to narrow: float16 (weights), weights (to int8), or int8 (activations too, which --calibrate implies)
    #[arg(long, value_name = "FORM")]
    quantize: Option<Form>,

    #[command(flatten)]
    calibration: Calibration,

    /// Write TensorFlow's ops that have no builtin form as Flex ops
    #[arg(long)]
    select_tf_ops: bool,

    /// Write any other op that has no builtin form as a custom op
    #[arg(long, alias = "allow_custom_ops")]
    allow_custom_ops: bool,
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
struct Location {
    /// A SavedModel's folder, a folder of numbered versions, or a GraphDef (.pb or .pbtxt)
    model: Option<PathBuf>,

    /// The model, as tflite_convert takes it
    #[arg(long = "saved_model_dir", value_name = "MODEL")]
    saved_model_dir: Option<PathBuf>,
}

impl Convert {
    pub fn run(self) -> Result<()> {
        let path = self.path.model.or(self.path.saved_model_dir).expect("clap requires one of the two");
        let draft = Draft::new(&self.output)?;
        let [feed, fetch] = self.cut.lists();
        let tags = self.tags.map(|tags| split_tags(&tags).map(str::to_owned).collect());
        let source = Source::open(&path, Choice { signatures: self.signatures, tags, feed, fetch })?;
        source.check_output(&self.output)?;
        note_version(&path, source.version());
        let model = self.calibration.calibrate.as_ref().map(|_| source.load()).transpose()?;
        let options = Options {
            form: self.quantize,
            samples: model.map_or(Ok(None), |model| self.calibration.read(model.default_signature()))?,
            ranges: self.calibration.ranges,
            select_tf_ops: self.select_tf_ops,
            allow_custom_ops: self.allow_custom_ops,
        };
        let converted = tfuse_lite::convert(&source, &options)?;
        draft.finish(|out| Ok(out.write_all(&converted.bytes)?))?;
        converted.notes.iter().for_each(terminal::note);
        Ok(())
    }
}
