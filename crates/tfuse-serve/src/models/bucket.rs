//! Base paths in S3, Google Cloud Storage and Azure Blob Storage. Credentials come from the environment.

use super::store::{Listing, MAX_FILES, Stamp, check_count};
use anyhow::{Context, Result, anyhow};
use futures_util::{StreamExt, TryStreamExt, stream};
use object_store::aws::AmazonS3Builder;
use object_store::azure::MicrosoftAzureBuilder;
use object_store::gcp::{GoogleCloudStorageBuilder, GoogleConfigKey};
use object_store::path::Path as Key;
use object_store::{ClientConfigKey, Error, ObjectMeta, ObjectStore, ObjectStoreExt, RetryConfig};
use std::env;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use tokio::fs;
use tokio::io::AsyncWriteExt;
use url::Url;

/// Each piece of a file is a request of its own, so that none meets the client's timeout.
const PIECE_BYTES: u64 = 8 << 20;
const PIECES_AT_ONCE: usize = 4;

#[derive(Clone)]
pub struct Bucket {
    client: Arc<dyn ObjectStore>,
    url: Url,
    base: Key,
}

impl Bucket {
    pub const SCHEMES: [&str; 3] = ["s3", "gs", "az"];

    /// Plain HTTP is allowed, since it is used only for an endpoint that was given as such.
    pub fn open(url: Url) -> Result<Self> {
        // The next poll tries again anyway.
        let retry = RetryConfig { max_retries: 2, retry_timeout: Duration::from_secs(30), ..RetryConfig::default() };
        let client: Arc<dyn ObjectStore> = match url.scheme() {
            "s3" => Arc::new(s3_builder().with_url(url.as_str()).with_retry(retry).with_allow_http(true).build()?),
            "gs" => {
                let builder = GoogleCloudStorageBuilder::from_env().with_url(url.as_str()).with_retry(retry);
                Arc::new(builder.with_config(GoogleConfigKey::Client(ClientConfigKey::AllowHttp), "true").build()?)
            }
            _ => Arc::new(
                MicrosoftAzureBuilder::from_env()
                    .with_url(url.as_str())
                    .with_retry(retry)
                    .with_allow_http(true)
                    .build()?,
            ),
        };
        Ok(Self { client, base: Key::from_url_path(url.path())?, url })
    }

    pub fn place(&self, child: &str) -> String {
        format!("{}/{child}", self.url.as_str().trim_end_matches('/'))
    }

    fn key(&self, child: &str, relative: &Path) -> Result<Key> {
        Ok(Key::parse(format!("{}/{child}/{}", self.base, relative.display()))?)
    }

    pub async fn folders(&self) -> Result<Vec<String>> {
        let listed = self.client.list_with_delimiter(Some(&self.base)).await;
        let folders = listed.map_err(|error| self.explain(&error))?.common_prefixes;
        Ok(folders.iter().filter_map(|folder| folder.filename().map(str::to_owned)).collect())
    }

    pub async fn files(&self, child: &str) -> Result<Listing> {
        let folder = self.key(child, Path::new(""))?;
        let objects: Result<Vec<_>, _> = self.client.list(Some(&folder)).take(MAX_FILES + 1).try_collect().await;
        let file = |object: ObjectMeta| {
            // A key has no part that is empty, `.` or `..`, so the path stays inside the folder.
            let path: PathBuf = object.location.prefix_match(&folder)?.map(|part| part.as_ref().to_owned()).collect();
            Some((path, Stamp { size: object.size, changed: object.last_modified.into(), e_tag: object.e_tag }))
        };
        let objects = objects.map_err(|error| self.explain(&error))?;
        check_count(objects.len(), &self.place(child))?;
        let mut files = Listing(objects.into_iter().filter_map(file).collect());
        self.drop_folders(child, &mut files).await.map(|()| files)
    }

    /// Consoles and TensorFlow store an empty object for each folder, and a listing drops the slash that marks it.
    async fn drop_folders(&self, child: &str, Listing(files): &mut Listing) -> Result<()> {
        let empty: Vec<_> = files.iter().filter(|(_, stamp)| stamp.size == 0).map(|(path, _)| path.clone()).collect();
        for path in empty {
            let next = files.range::<PathBuf, _>(&path..).nth(1);
            let has_children = next.is_some_and(|(next, _)| next.starts_with(&path));
            if has_children || !self.exists(&self.key(child, &path)?).await? {
                files.remove(&path);
            }
        }
        Ok(())
    }

    async fn exists(&self, key: &Key) -> Result<bool> {
        match self.client.head(key).await {
            // S3 answers 403 for a missing key unless the caller may list the whole bucket.
            Err(Error::NotFound { .. } | Error::PermissionDenied { .. }) => Ok(false),
            found => found.map(|_| true).map_err(|error| self.explain(&error)),
        }
    }

    pub async fn download(&self, child: &str, files: &Listing, folder: &Path) -> Result<()> {
        for (relative, stamp) in &files.0 {
            let copied = self.copy(&self.key(child, relative)?, stamp.size, &folder.join(relative)).await;
            copied.with_context(|| format!("cannot download {}/{}", self.place(child), relative.display()))?;
        }
        Ok(())
    }

    async fn copy(&self, key: &Key, size: u64, path: &Path) -> Result<()> {
        fs::create_dir_all(path.parent().unwrap_or(path)).await?;
        let mut file = fs::File::create(path).await?;
        let starts = stream::iter((0..size).step_by(PIECE_BYTES as usize));
        let pieces = starts.map(|start| self.client.get_range(key, start..size.min(start + PIECE_BYTES)));
        let mut pieces = pieces.buffered(PIECES_AT_ONCE);
        while let Some(piece) = pieces.try_next().await? {
            file.write_all(&piece).await?;
        }
        Ok(file.flush().await?)
    }

    /// The error's text already holds those of its causes.
    fn explain(&self, error: &Error) -> anyhow::Error {
        anyhow!("{}: {error}", self.url)
    }
}

/// Heeds the variables of TensorFlow's S3 file system as well as those of AWS.
fn s3_builder() -> AmazonS3Builder {
    let builder = AmazonS3Builder::from_env();
    match env::var("S3_ENDPOINT").unwrap_or_default() {
        endpoint if endpoint.is_empty() => builder,
        endpoint if endpoint.contains("://") => builder.with_endpoint(endpoint),
        host if env::var("S3_USE_HTTPS").is_ok_and(|value| value == "0") => {
            builder.with_endpoint(format!("http://{host}"))
        }
        host => builder.with_endpoint(format!("https://{host}")),
    }
}
