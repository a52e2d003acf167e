//! The files that a model may read: its own, and in a session those that the calling program names.

use itertools::izip;
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};
use tfuse_format::{Checkpoint, ModelFile, Weights, is_named_saved_model, model_path};
use tfuse_ir::{Effect, HostOp};
use tfuse_tensor::{Budget, Bytes, Error, Result, Tensor, bail, ensure, unsupported};

/// A SavedModel's own files. As a host op, it is `(path) -> contents`.
#[derive(Debug, Serialize, Deserialize)]
pub struct ModelFolder {
    folder: PathBuf,
    /// Where the graph's file lies once every link is followed.
    real_folder: PathBuf,
    /// A graph's file of another name may lie in any folder, among files that are not the model's.
    has_usual_name: bool,
}

impl ModelFolder {
    pub fn of(file: &ModelFile) -> Result<Self> {
        let Some(folder) = &file.folder else { unsupported!("only a SavedModel has files of its own to read") };
        let mut real_folder = file.path.canonicalize().map_err(Error::invalid)?;
        real_folder.pop();
        let has_usual_name = is_named_saved_model(&file.path);
        Ok(Self { folder: folder.canonicalize().map_err(Error::invalid)?, real_folder, has_usual_name })
    }

    /// Caches and build systems make a model's folder out of links. So a link may also lead to a file beside the graph's
    /// own, or to the same path from there.
    pub fn join(&self, relative: &Path) -> Result<PathBuf> {
        model_path(&self.folder, relative).or_else(|error| {
            let path = self.folder.join(relative);
            let is_near = |real: PathBuf| {
                real.strip_prefix(&self.real_folder).is_ok_and(|rest| rest == relative || rest.iter().count() == 1)
            };
            if path.canonicalize().is_ok_and(is_near) { Ok(path) } else { Err(error) }
        })
    }

    fn own(&self, path: &Path) -> Result<PathBuf> {
        let Ok(relative) = path.strip_prefix(&self.folder) else { bail!("the file is outside the model's folder") };
        let path = self.join(relative)?;
        let is_under = |name| path.canonicalize().is_ok_and(|real| real.starts_with(self.folder.join(name)));
        ensure!(
            self.has_usual_name || is_under("assets"),
            "a model whose file is not named saved_model.pb reads nothing outside assets/"
        );
        Ok(path)
    }
}

fn read(path: &Path, budget: &Budget) -> Result<Vec<Tensor>> {
    let metadata = path.metadata().map_err(Error::invalid)?;
    ensure!(metadata.is_file(), "not a regular file");
    budget.admit(metadata.len().try_into().unwrap_or(usize::MAX))?;
    Ok(vec![Tensor::scalar(Bytes::from(std::fs::read(path).map_err(Error::invalid)?))])
}

#[typetag::serde]
impl HostOp for ModelFolder {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let [path] = &inputs[..] else { bail!("expected one path") };
        let path = String::from_utf8_lossy(path.item::<Bytes>()?);
        self.own(Path::new(&*path)).and_then(|own| read(&own, budget)).map_err(|error| error.at(&path))
    }

    fn effect(&self) -> Effect {
        Effect::Reads
    }
}

/// A path that is among the caller's strings, or else lies in the model's folder.
fn permitted(path: &Tensor, named: &[Tensor], folder: Option<&ModelFolder>) -> Result<PathBuf> {
    let bytes = path.item::<Bytes>()?;
    let path = PathBuf::from(&*String::from_utf8_lossy(bytes));
    if named.iter().any(|strings| strings.as_slice().is_ok_and(|strings| strings.contains(bytes))) {
        return Ok(path);
    }
    match folder.and_then(|folder| folder.own(&path).ok()) {
        Some(own) => Ok(own),
        None => {
            unsupported!("{}: a model may not read a file outside its folder, unless the path is fed", path.display())
        }
    }
}

/// `(path, named..) -> contents`.
#[derive(Debug, Serialize, Deserialize)]
pub struct ReadNamedFile(pub Option<ModelFolder>);

#[typetag::serde]
impl HostOp for ReadNamedFile {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let [path, named @ ..] = &inputs[..] else { bail!("expected a path") };
        let path = permitted(path, named, self.0.as_ref())?;
        read(&path, budget).map_err(|error| error.at(path.display()))
    }

    fn effect(&self) -> Effect {
        Effect::Reads
    }
}

/// `(prefix, keys, slices, named..) -> tensors..`.
#[derive(Debug, Serialize, Deserialize)]
pub struct RestoreNamedFile(pub Option<ModelFolder>);

#[typetag::serde]
impl HostOp for RestoreNamedFile {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let [prefix, keys, slices, named @ ..] = &inputs[..] else { bail!("expected a path, keys and slices") };
        ensure!(keys.len() == slices.len(), "there are {} keys, but {} slices", keys.len(), slices.len());
        let checkpoint = Checkpoint::open(&permitted(prefix, named, self.0.as_ref())?, Weights::Owned)?;
        let read = |(key, slice): (&Bytes, &Bytes)| {
            budget.check_time()?;
            checkpoint.read_slice(&String::from_utf8_lossy(key), &String::from_utf8_lossy(slice))
        };
        izip!(keys.as_slice()?, slices.as_slice()?).map(read).collect()
    }

    fn effect(&self) -> Effect {
        Effect::Reads
    }
}
