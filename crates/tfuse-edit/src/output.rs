//! Writing documents. Nothing appears until all of it is written, and nothing that exists is replaced.

use crate::document::Document;
use anyhow::{Context, Result, bail, ensure};
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use tfuse_format::{ModelFile, WARM_UP_FILE, is_named_saved_model, parent_folder};
use tfuse_tf::{INIT_SIGNATURE, ModelFolder};

/// Protocol buffers' own limit.
const MAX_FILE_BYTES: usize = i32::MAX as usize;

/// These describe the graph as it was.
const REPLACED_FILES: [&str; 3] = ["saved_model.pb", "saved_model.pbtxt", "fingerprint.pb"];

/// A new GraphDef if its name ends in `.pb` or `.pbtxt`, or else a new folder.
pub struct Destination {
    path: PathBuf,
    parent: PathBuf,
    extension: Option<&'static str>,
}

impl Destination {
    /// Finds the usual mistakes before any work is done.
    pub fn new(path: &Path, original: &Document) -> Result<Self> {
        let given = tfuse_format::extension(path);
        let extension = ["pb", "pbtxt"].into_iter().find(|&known| given == known);
        let check = || {
            let is_empty_folder = extension.is_none() && fs::read_dir(path).is_ok_and(|mut it| it.next().is_none());
            ensure!(is_empty_folder || path.symlink_metadata().is_err(), "it already exists");
            let is_graph_file = is_named_saved_model(path) && extension.is_some();
            ensure!(!is_graph_file, "to write a SavedModel, give the name of its folder");
            ensure!(given != "tflite", "this writes a SavedModel or a GraphDef, and only `convert` writes TFLite");
            let parent = parent_folder(path);
            let parent =
                parent.canonicalize().ok().with_context(|| format!("there is no folder {}", parent.display()))?;
            let source = original.folder.as_ref().and_then(|folder| folder.canonicalize().ok());
            let is_inside = extension.is_none() && source.is_some_and(|source| parent.starts_with(source));
            ensure!(!is_inside, "it would lie inside the original");
            Ok(parent)
        };
        let parent = check().with_context(|| format!("cannot write {}", path.display()))?;
        Ok(Self { path: path.to_owned(), parent, extension })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn is_graph_def(&self) -> bool {
        self.extension.is_some()
    }

    pub fn write(&self, document: &mut Document) -> Result<()> {
        self.with_draft(|draft| match self.extension {
            None => document.write_saved_model(draft),
            Some(extension) => {
                if document.meta.signature_def.contains_key(INIT_SIGNATURE) || !document.meta.asset_file_def.is_empty()
                {
                    bail!("a GraphDef cannot hold the model's tables, assets or changing variables; write a folder");
                }
                let graph = document.encode_graph()?;
                write_graph(draft, &if extension == "pb" { graph } else { tfuse_format::graph_as_text(graph)?.into() })
            }
        })
    }

    /// Has a file or a folder made under another name, and then renames it.
    pub(crate) fn with_draft(&self, make: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
        let write = || {
            let aside = tempfile::tempdir_in(&self.parent)?;
            let draft = aside.path().join("draft");
            make(&draft)?;
            anyhow::Ok(fs::rename(&draft, &self.path)?)
        };
        write().with_context(|| format!("cannot write {}", self.path.display()))
    }
}

impl Document {
    pub(crate) fn write_saved_model(&mut self, folder: &Path) -> Result<()> {
        fs::create_dir_all(folder)?;
        write_graph(&folder.join("saved_model.pb"), &self.encode_saved_model()?)?;
        let Some(source) = self.folder.clone() else { return Ok(()) };
        let place =
            ModelFile { meta_graphs: Vec::new(), folder: Some(source.clone()), path: self.path.clone(), version: None };
        let own_files = ModelFolder::of(&place)?;
        for entry in walkdir::WalkDir::new(&source).follow_links(true).min_depth(1) {
            let entry = entry?;
            let relative = entry.path().strip_prefix(&source)?;
            // This refuses a link that leaves the folder, before the walk goes there.
            let from = own_files.join(relative)?;
            if entry.file_type().is_file() && self.keeps(relative) {
                let to = folder.join(relative);
                fs::create_dir_all(to.parent().unwrap_or(folder))?;
                let mut copy = File::create_new(&to)?;
                let copied = File::open(&from).and_then(|mut from| std::io::copy(&mut from, &mut copy));
                copied.and_then(|_| copy.sync_all()).with_context(|| from.display().to_string())?;
            }
        }
        Ok(())
    }

    fn keeps(&mut self, file: &Path) -> bool {
        if file == Path::new(WARM_UP_FILE) && self.has_new_signatures {
            self.notes.push(format!("{WARM_UP_FILE} is left out, since its requests are for the old signatures"));
            return false;
        }
        let is_asset =
            || self.meta.asset_file_def.iter().any(|it| file.starts_with(Path::new("assets").join(&it.filename)));
        let is_needed = !self.is_flat || file.starts_with("assets.extra") || is_asset();
        is_needed && !REPLACED_FILES.iter().any(|name| file == Path::new(name))
    }
}

pub(crate) fn write_graph(path: &Path, content: &[u8]) -> Result<()> {
    ensure!(
        content.len() <= MAX_FILE_BYTES,
        "the graph takes {} bytes, over the format's limit of 2 GiB",
        content.len()
    );
    let mut file = File::create_new(path)?;
    Ok(file.write_all(content).and_then(|()| file.sync_all())?)
}
