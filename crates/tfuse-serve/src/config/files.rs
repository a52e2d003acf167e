//! Reading files of settings, and telling when they have changed.

use crate::proto::schema;
use anyhow::{Context, Result, ensure};
use prost::Message;
use serde_json::Value;
use std::borrow::Cow;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

const MAX_FILE_BYTES: u64 = 64 << 20;

/// The files that something was made from, each with its bytes if it could be read.
#[derive(Clone, Default, PartialEq)]
pub struct Sources(Vec<(PathBuf, Option<Vec<u8>>)>);

impl Sources {
    pub fn read(&mut self, path: &Path) -> Result<Vec<u8>> {
        let content = read_file(path);
        self.0.push((path.to_owned(), content.as_ref().ok().cloned()));
        content
    }

    /// An error names the file.
    pub fn parse<T>(&mut self, path: &Path, parse: impl FnOnce(&[u8]) -> Result<T>) -> Result<T> {
        self.read(path).and_then(|content| parse(&content)).with_context(|| path.display().to_string())
    }

    /// By their bytes, since a file that is rewritten at once may keep its size and its times.
    pub fn are_unchanged(&self) -> bool {
        self.0.iter().all(|(path, content)| read_file(path).ok() == *content)
    }
}

pub fn read_file(path: &Path) -> Result<Vec<u8>> {
    let mut content = Vec::new();
    File::open(path)?.take(MAX_FILE_BYTES + 1).read_to_end(&mut content)?;
    ensure!(content.len() as u64 <= MAX_FILE_BYTES, "the file is over the limit of 64 MiB");
    Ok(content)
}

/// UTF-8, or what a byte order mark says.
pub fn decoded(content: &[u8]) -> Result<Cow<'_, str>> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(content);
    ensure!(!is_malformed, "the text is not UTF-8");
    Ok(text)
}

/// Those that are not empty.
pub fn yaml_documents(content: &[u8]) -> Result<Vec<Value>> {
    // A snippet in an error could put a secret key in the log.
    let options = serde_saphyr::options! {
        with_snippet: false, strict_booleans: true, budget: serde_saphyr::budget! { max_documents: 100_000 }
    };
    let documents: Vec<Value> = serde_saphyr::from_multiple_with_options(&decoded(content)?, options)?;
    Ok(documents.into_iter().filter(|document| !document.is_null()).collect())
}

/// One of TensorFlow Serving's messages, in the text format.
pub fn text_message<M: Message + Default>(name: &str, content: &[u8]) -> Result<M> {
    Ok(M::decode(tfuse_format::text_to_binary(schema(name), content)?)?)
}

/// Reads such a message from a file, and converts it.
pub fn read_text<M: Message + Default, T>(path: &Path, name: &str, convert: impl FnOnce(M) -> Result<T>) -> Result<T> {
    Sources::default().parse(path, |content| convert(text_message(name, content)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_source_changes_when_it_appears_or_gets_other_bytes() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("keys");
        for content in ["old", "new"] {
            let mut sources = Sources::default();
            _ = sources.read(&path);
            assert!(sources.are_unchanged());
            std::fs::write(&path, content).unwrap();
            assert!(!sources.are_unchanged());
        }
    }
}
