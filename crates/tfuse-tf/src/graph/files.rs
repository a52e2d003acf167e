//! The files that a model may read while it loads.

use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};
use tfuse_format::{ModelFile, model_path};
use tfuse_ir::{Effect, HostOp};
use tfuse_tensor::{Budget, Bytes, Error, Result, Tensor, bail, ensure, unsupported};

/// A SavedModel's own files. As a host op, it is `(path) -> contents`.
#[derive(Debug, Serialize, Deserialize)]
pub struct ModelFolder {
    folder: PathBuf,
    /// Where the graph's file lies once every link is followed.
    real_folder: PathBuf,
}

impl ModelFolder {
    pub fn of(file: &ModelFile) -> Result<Self> {
        let Some(folder) = &file.folder else { unsupported!("only a SavedModel has files of its own to read") };
        let mut real_folder = file.path.canonicalize().map_err(Error::invalid)?;
        real_folder.pop();
        Ok(Self { folder: folder.canonicalize().map_err(Error::invalid)?, real_folder })
    }

    /// Caches and build systems make a model's folder out of links, so a link may also lead to where the graph's does.
    pub fn join(&self, relative: &Path) -> Result<PathBuf> {
        model_path(&self.folder, relative).or_else(|error| {
            let path = self.folder.join(relative);
            if path.canonicalize().is_ok_and(|real| real.starts_with(&self.real_folder)) {
                Ok(path)
            } else {
                Err(error)
            }
        })
    }

    fn read(&self, path: &Path, budget: &Budget) -> Result<Vec<u8>> {
        let Ok(relative) = path.strip_prefix(&self.folder) else { bail!("the file is outside the model's folder") };
        let path = self.join(relative)?;
        let metadata = path.metadata().map_err(Error::invalid)?;
        ensure!(metadata.is_file(), "not a regular file");
        budget.admit(metadata.len().try_into().unwrap_or(usize::MAX))?;
        std::fs::read(path).map_err(Error::invalid)
    }
}

#[typetag::serde]
impl HostOp for ModelFolder {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let [path] = &inputs[..] else { bail!("expected one path") };
        let path = String::from_utf8_lossy(path.item::<Bytes>()?);
        let contents = self.read(Path::new(&*path), budget).map_err(|error| error.at(&path))?;
        Ok(vec![Tensor::scalar(Bytes::from(contents))])
    }

    fn effect(&self) -> Effect {
        Effect::Reads
    }
}
