//! The files that a model may read while it loads.

use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};
use tfuse_format::ModelFile;
use tfuse_ir::{Effect, HostOp};
use tfuse_tensor::{Budget, Bytes, Error, Result, Tensor, bail, ensure, unsupported};

/// `(path) -> contents`, for a file of the model's own.
#[derive(Debug, Serialize, Deserialize)]
pub struct ReadModelFile {
    /// With every link followed.
    folders: Vec<PathBuf>,
}

impl ReadModelFile {
    /// Caches and build systems make a model's folder out of links. So the folder in which its graph really lies is
    /// the model's own too.
    pub fn of(file: &ModelFile) -> Self {
        let named = file.folder.as_ref().and_then(|folder| folder.canonicalize().ok());
        let real = named.as_ref().and_then(|_| Some(file.path.canonicalize().ok()?.parent()?.to_owned()));
        Self { folders: named.into_iter().chain(real).collect() }
    }

    fn read(&self, path: &Path, budget: &Budget) -> Result<Vec<u8>> {
        // Whether a file outside exists is none of the model's business.
        let existing = path.ancestors().find_map(|path| path.canonicalize().ok());
        if !existing.is_some_and(|real| self.folders.iter().any(|folder| real.starts_with(folder))) {
            unsupported!("the path leads outside the model's folder");
        }
        let metadata = path.metadata().map_err(Error::invalid)?;
        ensure!(metadata.is_file(), "not a regular file");
        budget.admit(metadata.len().try_into().unwrap_or(usize::MAX))?;
        std::fs::read(path).map_err(Error::invalid)
    }
}

#[typetag::serde]
impl HostOp for ReadModelFile {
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
