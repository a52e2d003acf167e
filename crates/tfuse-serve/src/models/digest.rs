//! The integrity string of a version's files.

use super::store::{Listing, Local};
use anyhow::{Context as _, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use itertools::Itertools;
use ring::digest::{Context, SHA512};
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// The SHA-512 of what `sha512sum --zero` prints for the files, in the order of their names' bytes.
pub fn digest(local: &Local, files: &Listing) -> Result<String> {
    let mut whole = Context::new(&SHA512);
    for name in files.0.keys().sorted_by_key(|name| name.as_os_str()) {
        let own = hash(&local.file(name)).with_context(|| format!("cannot read {}", name.display()))?;
        whole.update(format!("{:02x}  ", own.as_ref().iter().format("")).as_bytes());
        whole.update(name.as_os_str().as_bytes());
        whole.update(&[0]);
    }
    Ok(format!("sha512-{}", BASE64_STANDARD.encode(whole.finish())))
}

fn hash(path: &Path) -> std::io::Result<ring::digest::Digest> {
    let (mut file, mut context) = (BufReader::with_capacity(64 << 10, File::open(path)?), Context::new(&SHA512));
    while let piece @ [_, ..] = file.fill_buf()? {
        let length = piece.len();
        context.update(piece);
        file.consume(length);
    }
    Ok(context.finish())
}
