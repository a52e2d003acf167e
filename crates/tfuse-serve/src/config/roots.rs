//! The places under which clients may put base paths.

use crate::models::Location;
use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use std::path::{Component, Path};
use url::Url;

pub struct Roots(Vec<Location>);

impl Roots {
    pub fn new(texts: &[String]) -> Result<Self> {
        let root = |text: &String| match Location::parse(text)? {
            Location::Folder(path) => {
                Ok(Location::Folder(path.canonicalize().context(format!("--model_root {text}"))?))
            }
            bucket => anyhow::Ok(bucket),
        };
        texts.iter().map(root).try_collect().map(Self)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// A relative path starts at the first root.
    pub fn resolve(&self, base_path: &str) -> String {
        match self.0.first().filter(|_| !base_path.starts_with('/') && !base_path.contains("://")) {
            Some(root) => format!("{}/{base_path}", root.to_string().trim_end_matches('/')),
            None => base_path.to_owned(),
        }
    }

    /// Follows links. The path need not exist yet.
    pub fn check(&self, location: &Location) -> Result<()> {
        ensure!(!self.is_empty(), "the server has no --model_root, under which a base path must lie");
        let is_inside = match location {
            Location::Folder(path) | Location::Single(path, _) => self.holds(path),
            Location::Bucket(url) => {
                self.0.iter().any(|it| matches!(it, Location::Bucket(root) if is_under(url, root)))
            }
        };
        ensure!(is_inside, "{location} does not lie under --model_root {}", self.0.iter().format(" or "));
        Ok(())
    }

    pub fn holds(&self, path: &Path) -> bool {
        let real = path.ancestors().find_map(|known| known.canonicalize().ok()).unwrap_or_default();
        !path.components().contains(&Component::ParentDir)
            && self.0.iter().any(|root| matches!(root, Location::Folder(root) if real.starts_with(root)))
    }
}

fn is_under(url: &Url, root: &Url) -> bool {
    (url.scheme(), url.authority()) == (root.scheme(), root.authority())
        && (root.path().is_empty() || Path::new(url.path()).starts_with(root.path()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_base_path_cannot_leave_its_root() {
        let folder = tempfile::tempdir().unwrap();
        let base = folder.path().display();
        std::fs::create_dir(folder.path().join("root")).unwrap();
        std::os::unix::fs::symlink(folder.path(), folder.path().join("root/link")).unwrap();
        let roots = Roots::new(&[format!("{base}/root/"), "s3://bucket/models".into()]).unwrap();
        let is_inside = |text: &str| roots.check(&Location::parse(&roots.resolve(text)).unwrap()).is_ok();
        for text in ["new/m", &format!("file://{base}/root/m"), "link/root/m", "s3://bucket/models/m"] {
            assert!(is_inside(text), "{text}");
        }
        let remote = ["s3://bucket/models2", "s3://bucket/models/%2e%2e/m", "s3://other/models", "gs://bucket/models"];
        for text in ["..", "new/../../m", "link/m", &format!("{base}/root2"), "file://m"].into_iter().chain(remote) {
            assert!(!is_inside(text), "{text}");
        }
    }
}
