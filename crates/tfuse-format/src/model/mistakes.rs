//! Says what a file or folder is, once it has turned out not to be a model.

use crate::checkpoint::TABLE_MAGIC;
use crate::files::{Source, Weights, entry_names, extension, with_suffix};
use std::path::Path;
use tfuse_tensor::Error;

const KERAS: &str = "this is a Keras model, not a SavedModel; export it with \
                     `keras.models.load_model(path).export(\"folder\")`, and open that folder";
const WEIGHTS: &str = "these are only a Keras model's weights; load them into it, and call its `export(\"folder\")`";
const TFLITE: &str = "this is a TensorFlow Lite model; open the SavedModel or GraphDef that it was converted from";
const ONNX: &str = "this is an ONNX model; tfuse reads TensorFlow's SavedModels and GraphDefs";
const CHECKPOINT: &str = "this is a checkpoint, which is not a whole model; restore it in TensorFlow and export a \
                          SavedModel, or open the SavedModel that it belongs to";
const ARCHIVE: &str = "this is an archive; unpack it, and open the model inside";
const UTF16: &str = "this is UTF-16 text; save it as UTF-8";

/// The offset and bytes that mark a kind of file.
const MARKS: &[(u64, &[u8], &str)] = &[
    (0, b"\x89HDF\r\n", KERAS),
    // The first entry of the zip file that Keras 3 writes.
    (30, b"metadata.json", KERAS),
    (4, b"TFL3", TFLITE),
    (0, b"model_checkpoint_path:", CHECKPOINT),
    (0, b"PK\x03\x04", ARCHIVE),
    (0, b"\x1f\x8b", ARCHIVE),
    (0, b"BZh", ARCHIVE),
    (0, b"\xfd7zXZ", ARCHIVE),
    (0, b"\x28\xb5\x2f\xfd", ARCHIVE),
    (0, b"7z\xbc\xaf", ARCHIVE),
    (257, b"ustar", ARCHIVE),
    (0, b"\xff\xfe", UTF16),
    (0, b"\xfe\xff", UTF16),
];

/// The most names that an error lists.
const NAMES_SHOWN: usize = 8;

pub(super) fn in_file(path: &Path) -> Option<Error> {
    let advice = match Source::open(path, Weights::Owned) {
        Ok(_) if path.to_string_lossy().ends_with(".weights.h5") => Some(WEIGHTS),
        Ok(source) if source.len() > 0 => by_content(&source).or_else(|| by_name(path)),
        _ => with_suffix(path, ".index").is_file().then_some(CHECKPOINT),
    };
    advice.map(Error::invalid)
}

fn by_content(source: &Source) -> Option<&'static str> {
    let marked = MARKS.iter().find(|&&(offset, mark, _)| source.has_at(offset, mark)).map(|&(.., advice)| advice);
    marked.or_else(|| {
        source.has_at(source.len().checked_sub(TABLE_MAGIC.len() as u64)?, &TABLE_MAGIC).then_some(CHECKPOINT)
    })
}

fn by_name(path: &Path) -> Option<&'static str> {
    match extension(path).as_str() {
        "h5" | "hdf5" | "keras" => Some(KERAS),
        "tflite" => Some(TFLITE),
        "onnx" => Some(ONNX),
        "ckpt" | "index" | "meta" => Some(CHECKPOINT),
        other => other.starts_with("data-").then_some(CHECKPOINT),
    }
}

pub(super) fn in_folder(folder: &Path) -> Error {
    let mut names = match entry_names(folder) {
        Ok(names) => names,
        Err(error) => return error,
    };
    let is_model = |name: &&String| {
        let path = folder.join(name);
        let is_graph = matches!(extension(&path).as_str(), "pb" | "pbtxt");
        let is_side_file = matches!(name.as_str(), "fingerprint.pb" | "keras_metadata.pb");
        (!is_side_file && is_graph) || super::saved_model_in(&path).is_some()
    };
    let hint = if let Some(name) = names.iter().find(is_model) {
        format!("did you mean {}?", folder.join(name).display())
    } else if let Some((name, advice)) = names.iter().find_map(|name| Some((name, by_name(Path::new(name))?))) {
        format!("it holds {name}: {advice}")
    } else if names.is_empty() {
        "it is empty".to_owned()
    } else {
        let more = if names.len() > NAMES_SHOWN { ", ..." } else { "" };
        names.truncate(NAMES_SHOWN);
        format!("it holds {}{more}", names.join(", "))
    };
    Error::invalid(format_args!("the folder has no saved_model.pb or saved_model.pbtxt; {hint}"))
}
