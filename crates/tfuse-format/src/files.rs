//! Finding and reading a model's files.

use bytes::Bytes;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Component, Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use tfuse_tensor::{Error, ErrorKind, Result, ensure};

/// Where the bytes of a model's weights live.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Weights {
    /// In the file, mapped into memory. The file must not be changed in place while any tensor from it lives.
    Mapped,
    /// In a copy, which outlives any change to the file.
    Owned,
}

/// An open file, read in ranges.
#[derive(Debug)]
pub(crate) enum Source {
    Mapped(Bytes),
    Unmapped { file: Mutex<File>, len: u64 },
}

impl Source {
    pub(crate) fn open(path: &Path, weights: Weights) -> Result<Self> {
        // Opening a named pipe would block.
        ensure!(fs::metadata(path).map_err(io_error)?.is_file(), "not a regular file");
        let file = File::open(path).map_err(io_error)?;
        let source = match weights {
            Weights::Mapped => Self::Mapped(tfuse_tensor::map_file(&file).map_err(io_error)?),
            Weights::Owned => Self::Unmapped { len: file.metadata().map_err(io_error)?.len(), file: Mutex::new(file) },
        };
        ensure!(
            !source.has_at(0, b"version https://git-lfs"),
            "this is a Git LFS pointer, not the file itself; fetch that with `git lfs pull`"
        );
        Ok(source)
    }

    pub(crate) fn has_at(&self, offset: u64, mark: &[u8]) -> bool {
        self.read(offset, mark.len() as u64).is_ok_and(|bytes| bytes == mark)
    }

    pub(crate) fn len(&self) -> u64 {
        match self {
            Self::Mapped(bytes) => bytes.len() as u64,
            Self::Unmapped { len, .. } => *len,
        }
    }

    pub(crate) fn read(&self, offset: u64, count: u64) -> Result<Bytes> {
        let (end, len) = (offset.saturating_add(count), self.len());
        ensure!(end <= len, "the file is truncated: it has {len} bytes, and needs at least {end}");
        match self {
            Self::Mapped(bytes) => Ok(bytes.slice(offset as usize..end as usize)),
            Self::Unmapped { file, .. } => {
                let mut bytes = Vec::new();
                bytes
                    .try_reserve_exact(usize::try_from(count).unwrap_or(usize::MAX))
                    .map_err(|_| Error::new(ErrorKind::Limit, format_args!("no memory for {count} bytes")))?;
                let mut file = file.lock().unwrap_or_else(PoisonError::into_inner);
                file.seek(SeekFrom::Start(offset)).map_err(io_error)?;
                let read = (&*file).take(count).read_to_end(&mut bytes).map_err(io_error)?;
                ensure!(read as u64 == count, "the file was truncated after it was opened");
                Ok(bytes.into())
            }
        }
    }
}

pub(crate) fn io_error(error: io::Error) -> Error {
    match error.kind() {
        io::ErrorKind::NotFound => Error::invalid("no such file or folder"),
        _ => Error::invalid(error),
    }
}

pub(crate) fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

/// `.` for a bare name.
pub fn parent_folder(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// In lower case, and empty if there is none.
pub fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase()
}

/// The names of the entries of a folder, sorted.
pub(crate) fn entry_names(folder: &Path) -> Result<Vec<String>> {
    let names = fs::read_dir(folder).and_then(|entries| {
        entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect::<io::Result<Vec<_>>>()
    });
    let mut names = names.map_err(io_error)?;
    names.sort();
    Ok(names)
}

/// Joins a path that a model names to the model's folder. Refuses one that leaves the folder, by a link too.
pub fn model_path(folder: impl AsRef<Path>, relative: impl AsRef<Path>) -> Result<PathBuf> {
    let (folder, relative) = (folder.as_ref(), relative.as_ref());
    let root = folder.canonicalize().map_err(|error| io_error(error).at(folder.display()))?;
    let descends = relative.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
    // The path itself need not exist: a checkpoint's prefix does not.
    let resolved = || root.join(relative).ancestors().find_map(|path| path.canonicalize().ok());
    ensure!(
        descends && resolved().is_some_and(|path| path.starts_with(&root)),
        "the path {relative:?} leads outside the model's folder {}",
        folder.display()
    );
    Ok(folder.join(relative))
}
