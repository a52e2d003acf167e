//! Where a model's versions lie: in a folder, or in an object store.

use super::bucket::Bucket;
use crate::config::Roots;
use anyhow::{Context, Result, anyhow, bail, ensure};
use std::collections::BTreeMap;
use std::fmt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};
use tempfile::TempDir;
use tokio::task::spawn_blocking;
use url::Url;
use walkdir::WalkDir;

pub(super) const MAX_FILES: usize = 100_000;

/// Files that have not changed for this long are taken to be complete.
const OLD: Duration = Duration::from_secs(2);

#[derive(Clone, PartialEq)]
pub enum Location {
    /// Holds a folder for each version.
    Folder(PathBuf),
    /// A model with no versions around it, and the number that it is served under.
    Single(PathBuf, i64),
    Bucket(Url),
}

impl Location {
    pub fn parse(text: &str) -> Result<Self> {
        let Some((scheme, path)) = text.split_once("://") else { return Ok(Self::Folder(text.into())) };
        if scheme == "file" {
            return Ok(Self::Folder(path.into()));
        }
        ensure!(Bucket::SCHEMES.contains(&scheme), "'{text}' is neither a path nor an s3://, gs:// or az:// URL");
        Ok(Self::Bucket(text.parse().with_context(|| format!("'{text}' is not a valid URL"))?))
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Folder(path) | Self::Single(path, _) => path.display().fmt(f),
            Self::Bucket(url) => url.fmt(f),
        }
    }
}

/// A version's files by their relative paths. Two listings are equal if nothing changed between them.
#[derive(Clone, PartialEq)]
pub struct Listing(pub(super) BTreeMap<PathBuf, Stamp>);

#[derive(Clone, PartialEq)]
pub(super) struct Stamp {
    pub size: u64,
    pub changed: SystemTime,
    /// An object's time is only to the second.
    pub e_tag: Option<String>,
}

impl Listing {
    pub fn bytes(&self) -> usize {
        self.0.values().map(|stamp| stamp.size as usize).sum()
    }

    /// A folder that is still empty may be about to be filled.
    pub fn is_old(&self) -> bool {
        !self.0.is_empty() && self.0.values().all(|stamp| stamp.changed.elapsed().is_ok_and(|age| age >= OLD))
    }
}

/// A version on this machine. If it is a copy, it goes when this does.
pub struct Local {
    pub path: PathBuf,
    copy: Option<TempDir>,
}

impl Local {
    /// A GraphDef is listed as one file with no name.
    pub fn file(&self, name: &Path) -> PathBuf {
        self.path.components().chain(name.components()).collect()
    }

    /// Fails if a link leads out of the roots.
    pub fn check_inside(&self, files: &Listing, roots: &Roots) -> Result<()> {
        let paths = std::iter::once(self.path.clone()).chain(files.0.keys().map(|name| self.file(name)));
        match paths.filter(|_| self.copy.is_none()).find(|path| !roots.holds(path)) {
            Some(path) => bail!("{} leads out of --model_root", path.display()),
            None => Ok(()),
        }
    }

    /// A copy that has just these files, and that nothing else writes to.
    pub fn into_private(self, files: &Listing) -> Result<Self> {
        if self.copy.is_some() {
            return Ok(self);
        }
        let folder = temporary_folder()?;
        let private =
            Self { path: folder.path().join(self.path.file_name().unwrap_or("model".as_ref())), copy: Some(folder) };
        for name in files.0.keys() {
            let (from, to) = (self.file(name), private.file(name));
            let copied = to.parent().map_or(Ok(()), std::fs::create_dir_all).and_then(|()| std::fs::copy(&from, &to));
            copied.with_context(|| format!("cannot copy {} to {}", from.display(), to.display()))?;
        }
        Ok(private)
    }
}

fn temporary_folder() -> Result<TempDir> {
    TempDir::with_prefix("tfuse-").context("cannot make a temporary folder")
}

/// A version is a *child* of the store, by whose name the methods know it.
#[derive(Clone)]
pub enum Store {
    Folder(PathBuf),
    Single(PathBuf, i64),
    Bucket(Bucket),
}

impl Store {
    pub fn open(location: &Location) -> Result<Self> {
        Ok(match location.clone() {
            Location::Folder(path) => Self::Folder(path),
            Location::Single(path, number) => Self::Single(path, number),
            Location::Bucket(url) => Self::Bucket(Bucket::open(url).with_context(|| location.to_string())?),
        })
    }

    /// A child's path or URL.
    pub fn place(&self, child: &str) -> String {
        match self {
            Self::Folder(base) => base.join(child).display().to_string(),
            Self::Single(path, _) => path.display().to_string(),
            Self::Bucket(bucket) => bucket.place(child),
        }
    }

    pub async fn versions(&self) -> Result<BTreeMap<i64, String>> {
        let mut children = match self.clone() {
            Self::Folder(base) => spawn_blocking(move || folders_in(&base)).await??,
            Self::Single(_, number) => vec![number.to_string()],
            Self::Bucket(bucket) => bucket.folders().await?,
        };
        // Of `7` and `007`, the same one must win each time.
        children.sort();
        Ok(children.into_iter().filter_map(|child| Some((child.parse().ok()?, child))).collect())
    }

    pub async fn list(&self, child: &str) -> Result<Listing> {
        if let Self::Bucket(bucket) = self {
            return bucket.files(child).await;
        }
        let place = self.place(child);
        let files = spawn_blocking(move || files_in(Path::new(&place))).await?;
        check_count(files.0.len(), &self.place(child)).map(|()| files)
    }

    pub async fn fetch(&self, child: &str, files: &Listing) -> Result<Local> {
        let Self::Bucket(bucket) = self else { return Ok(Local { path: self.place(child).into(), copy: None }) };
        let folder = temporary_folder()?;
        bucket.download(child, files, folder.path()).await?;
        Ok(Local { path: folder.path().to_owned(), copy: Some(folder) })
    }
}

pub(super) fn check_count(files: usize, place: &str) -> Result<()> {
    ensure!(files <= MAX_FILES, "{place} holds more than {MAX_FILES} files");
    Ok(())
}

fn folders_in(base: &Path) -> Result<Vec<String>> {
    let entries = base.read_dir().and_then(Iterator::collect::<std::io::Result<Vec<_>>>);
    let entries = entries.map_err(|error| anyhow!("{}: {error}", base.display()))?;
    let folders = entries.into_iter().filter(|entry| entry.path().is_dir());
    Ok(folders.filter_map(|entry| entry.file_name().into_string().ok()).collect())
}

/// Passes over what cannot be read. If the model needs that, loading will say so.
fn files_in(folder: &Path) -> Listing {
    let entries = WalkDir::new(folder).follow_links(true).into_iter().flatten();
    let files = entries.filter_map(|entry| {
        let metadata = entry.path().metadata().ok().filter(|metadata| metadata.is_file())?;
        // Unlike the time of modification, a copy cannot set this back, and a change of permissions moves it.
        let changed = UNIX_EPOCH + Duration::new(metadata.ctime().max(0) as u64, metadata.ctime_nsec() as u32);
        Some((entry.path().strip_prefix(folder).ok()?.to_owned(), Stamp { size: metadata.len(), changed, e_tag: None }))
    });
    Listing(files.take(MAX_FILES + 1).collect())
}
