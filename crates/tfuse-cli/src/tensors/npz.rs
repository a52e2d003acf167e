//! Named arrays in NumPy's `.npz` format: a zip file of `.npy` files.

use super::npy;
use anyhow::{Context, Result, ensure};
use std::cell::RefCell;
use std::fs::File;
use std::io::{BufReader, BufWriter, Seek, Write};
use tfuse::{DType, Tensor};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

/// An open file, whose arrays are unpacked only when they are asked for.
pub struct Archive(RefCell<ZipArchive<BufReader<File>>>);

impl Archive {
    pub fn open(file: File) -> Result<Self> {
        let archive = ZipArchive::new(BufReader::new(file));
        Ok(Self(archive.context("this is not a whole .npz file, as `numpy.savez` writes them")?.into()))
    }

    pub fn names(&self) -> Result<Vec<String>> {
        let archive = self.0.borrow();
        let entries = archive.file_names().collect::<Result<Vec<_>, _>>()?;
        let names: Vec<_> = entries.iter().filter_map(|name| name.strip_suffix(".npy")).map(str::to_owned).collect();
        ensure!(!names.is_empty(), "this zip file holds no .npy arrays");
        Ok(names)
    }

    pub fn read(&self, name: &str, dtype: DType) -> Result<Tensor> {
        npy::read(self.0.borrow_mut().by_name(&format!("{name}.npy"))?, dtype)
    }
}

pub fn write(out: impl Write + Seek, tensors: &[(&str, &Tensor)]) -> Result<()> {
    let mut archive = ZipWriter::new(out);
    let options = SimpleFileOptions::default().compression_method(CompressionMethod::Stored).large_file(true);
    for (name, tensor) in tensors {
        archive.start_file(format!("{name}.npy"), options)?;
        let mut entry = BufWriter::new(&mut archive);
        npy::write(&mut entry, tensor).with_context(|| format!("output '{name}'"))?;
        entry.flush()?;
    }
    archive.finish()?;
    Ok(())
}
