//! What an `--input` argument points at: inline JSON or a file, with one tensor or with named ones.

use super::quoted;
use crate::tensors::{Format, npy, npz};
use anyhow::{Context, Result, bail, ensure};
use std::fs::File;
use std::io::{BufReader, Read};
use std::path::Path;
use std::rc::Rc;
use tfuse::{Tensor, TensorInfo};
use tfuse_format::extension;

const INLINE: &str = "inline JSON";

pub enum Source {
    One(Value),
    Named(Vec<(String, Value)>),
    /// An object such as `{"b64": "..."}`: one value if it is given to one input, and otherwise named ones.
    Either(Value, Vec<(String, Value)>),
}

/// One tensor, still in its format.
pub struct Value {
    origin: String,
    encoded: Encoded,
}

enum Encoded {
    Json(String),
    Npy(File),
    Npz(Rc<npz::Archive>, String),
}

pub fn starts_as_json(text: &str) -> bool {
    text.trim_start().starts_with(['[', '{', '"'])
}

/// For a file that holds no tensors.
fn advice(path: &Path) -> &'static str {
    match extension(path).as_str() {
        "csv" | "tsv" | "jsonl" | "parquet" | "tfrecord" => "; give a table to `tfuse score`",
        other if is_media(other) => {
            "; decode it and save the array with `numpy.save`, or for a model that takes a file's bytes, use \
             `tfuse score --read-files`"
        }
        _ => "",
    }
}

pub fn is_media(extension: &str) -> bool {
    matches!(extension, "png" | "jpg" | "jpeg" | "gif" | "bmp" | "webp" | "wav")
}

impl Source {
    pub fn open(text: &str) -> Result<Self> {
        let path = Path::new(text);
        if let Some(format) = Format::of(path) {
            return Self::from_file(text, format).with_context(|| text.to_owned());
        }
        if starts_as_json(text) || tfuse_json::check_syntax(text).is_ok() {
            return Self::from_json(INLINE, text.to_owned());
        }
        ensure!(!path.exists(), "{text}: the name of an input file ends in .npy, .npz or .json{}", advice(path));
        bail!("'{text}' is neither JSON nor a .npy, .npz or .json file; a string needs quotes, as in NAME='\"text\"'")
    }

    /// A NumPy file of any name, whose first bytes tell its format.
    pub fn from_numpy(path: &str) -> Result<Self> {
        let mut start = Vec::new();
        File::open(path)?.take(2).read_to_end(&mut start)?;
        match &start[..] {
            b"\x93N" => Self::from_file(path, Format::Npy),
            b"PK" => Self::from_file(path, Format::Npz),
            _ => bail!("this is not a .npy or .npz file. Pickles are never loaded: use `numpy.save` or `numpy.savez`"),
        }
    }

    fn from_file(path: &str, format: Format) -> Result<Self> {
        let mut file = File::open(path)?;
        let value = |encoded| Value { origin: path.to_owned(), encoded };
        match format {
            Format::Npy => Ok(Self::One(value(Encoded::Npy(file)))),
            Format::Npz => {
                let archive = Rc::new(npz::Archive::open(file)?);
                let member = |name: String| (name.clone(), value(Encoded::Npz(Rc::clone(&archive), name)));
                Ok(Self::Named(archive.names()?.into_iter().map(member).collect()))
            }
            Format::Json => {
                let mut bytes = Vec::new();
                file.read_to_end(&mut bytes)?;
                let (text, encoding, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
                ensure!(!is_malformed, "this is not {} text; save it as UTF-8", encoding.name());
                Self::from_json(path, text.into_owned())
            }
        }
    }

    fn from_json(origin: &str, text: String) -> Result<Self> {
        tfuse_json::check_syntax(&text)?;
        let value = |text| Value::from_json(origin, text);
        let Some(members) = tfuse_json::members(&text)? else { return Ok(Self::One(value(text))) };
        let is_element = tfuse_json::is_element(&members);
        let members = members.into_iter().map(|(key, text)| (key, value(text.to_owned()))).collect();
        Ok(if is_element { Self::Either(value(text), members) } else { Self::Named(members) })
    }

    /// The value for the input of this name: the member of that name, or else the only value.
    pub fn into_value(self, name: &str) -> Result<Value> {
        let mut members = match self {
            Self::One(value) | Self::Either(value, _) => return Ok(value),
            Self::Named(members) => members,
        };
        let origin = members.first().context("found an empty object")?.1.origin.clone();
        let keys = quoted(members.iter().map(|(key, _)| key.as_str()));
        if members.len() > 1 {
            members.retain(|(key, _)| key == name);
        }
        ensure!(members.len() == 1, "{origin}: expected one value, or one named '{name}', but found {keys}");
        Ok(members.remove(0).1)
    }
}

impl Value {
    /// The text must be valid JSON.
    pub fn from_json(origin: &str, text: String) -> Self {
        Self { origin: origin.to_owned(), encoded: Encoded::Json(text) }
    }

    /// The file that holds it, for errors.
    pub fn origin(&self) -> &str {
        &self.origin
    }

    pub fn read(self, input: &TensorInfo) -> Result<Tensor> {
        let origin = self.origin.clone();
        self.decode(input).context(origin)
    }

    /// As [`Self::read`], with errors that do not name the file.
    pub fn decode(self, input: &TensorInfo) -> Result<Tensor> {
        match self.encoded {
            Encoded::Json(text) => tfuse_json::read(&text, input.dtype(), input.shape()),
            Encoded::Npy(file) => npy::read(BufReader::new(file), input.dtype()),
            Encoded::Npz(archive, name) => archive.read(&name, input.dtype()),
        }
    }
}
