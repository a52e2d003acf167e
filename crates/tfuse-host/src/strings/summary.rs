//! Writing tensors into a template, as `tf.print` shows them.

use super::StringWriter;
use super::printf::{Notation, magnitude};
use serde::{Deserialize, Serialize};
use tfuse_ir::HostOp;
use tfuse_tensor::{Budget, Bytes, DType, Result, Tensor, ensure, unsupported};

/// `(tensors...) -> string`.
#[derive(Debug, Serialize, Deserialize)]
pub struct FormatTensors {
    /// The text before, between and after the tensors.
    pieces: Vec<Vec<u8>>,
    /// How many elements to show at each end of an axis.
    shown: usize,
}

impl FormatTensors {
    pub fn new(mut template: &[u8], placeholder: &[u8], shown: usize) -> Result<Self> {
        if placeholder.is_empty() {
            unsupported!("the placeholder is empty");
        }
        let mut pieces = Vec::new();
        while let Some(end) = memchr::memmem::find(template, placeholder) {
            pieces.push(template[..end].to_vec());
            template = &template[end + placeholder.len()..];
        }
        pieces.push(template.to_vec());
        Ok(Self { pieces, shown })
    }
}

#[tfuse_ir::tagged]
impl HostOp for FormatTensors {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let places = self.pieces.len().saturating_sub(1);
        ensure!(places == inputs.len(), "the template has {places} placeholders for {} tensors", inputs.len());
        let mut writer = StringWriter::new(1, budget)?;
        for (position, piece) in self.pieces.iter().enumerate() {
            writer.push(piece)?;
            if let Some(tensor) = inputs.get(position) {
                Summary { tensor, shown: self.shown.min(tensor.len()), writer: &mut writer }.write()?;
            }
        }
        writer.end_string()?;
        Ok(vec![writer.finish(&[])?])
    }
}

struct Summary<'a, 'b> {
    tensor: &'a Tensor,
    shown: usize,
    writer: &'a mut StringWriter<'b>,
}

impl Summary<'_, '_> {
    fn write(&mut self) -> Result<()> {
        let rank = self.tensor.rank();
        if self.shown == 0 && self.tensor.dtype() == DType::Bool {
            // TensorFlow leaves out even the brackets.
            return Ok(());
        }
        if rank > 0 && !self.tensor.dtype().is_complex() {
            return self.write_axis(0, 0);
        }
        // Complex tensors are shown flat.
        self.writer.push_repeated(b'[', rank.min(1))?;
        for position in 0..self.shown {
            self.writer.push_repeated(b' ', position.min(1))?;
            self.write_element(position)?;
        }
        if self.shown < self.tensor.len() {
            self.writer.push(b"...")?;
        }
        self.writer.push_repeated(b']', rank.min(1))
    }

    /// `row` is the flat index over the axes before this one.
    fn write_axis(&mut self, axis: usize, row: usize) -> Result<()> {
        let Some(&size) = self.tensor.shape().get(axis) else { return self.write_element(row) };
        self.writer.push(b"[")?;
        let (head, tail) = (0..self.shown.min(size), self.shown.max(size.saturating_sub(self.shown))..size);
        let gap = (size > 2 * self.shown).then_some(None);
        for index in head.map(Some).chain(gap).chain(tail.map(Some)) {
            if index != Some(0) {
                let lines = self.tensor.rank() - axis - 1;
                self.writer.push_repeated(b'\n', lines)?;
                self.writer.push_repeated(b' ', if lines == 0 { 1 } else { axis + 1 })?;
            }
            match index {
                Some(index) => self.write_axis(axis + 1, row * size + index)?,
                None => self.writer.push(b"...")?,
            }
        }
        self.writer.push(b"]")
    }

    fn write_element(&mut self, position: usize) -> Result<()> {
        let element = self.tensor.part(position, &[])?;
        let text = match element.dtype() {
            DType::String => return self.write_quoted(element.item::<Bytes>()?),
            DType::Bool => u8::from(*element.item::<bool>()?).to_string(),
            DType::U64 => element.item::<u64>()?.to_string(),
            DType::F64 => readable(*element.item::<f64>()?, [15, 17]),
            dtype if dtype.is_float() => readable(element.to_floats()?[0] as f32, [6, 9]),
            dtype if dtype.is_integer() => element.to_integer()?.to_string(),
            dtype if dtype.is_complex() => "?".into(),
            dtype => unsupported!("{dtype} tensors cannot be formatted"),
        };
        self.writer.push(text.as_bytes())
    }

    fn write_quoted(&mut self, string: &[u8]) -> Result<()> {
        self.writer.push(b"\"")?;
        for &byte in string {
            match byte {
                b'\n' | b'\r' | b'\t' | b'"' | b'\'' | b'\\' => {
                    self.writer.push(byte.escape_ascii().to_string().as_bytes())?
                }
                _ if byte.is_ascii_control() => self.writer.push(format!("\\{byte:03o}").as_bytes())?,
                _ => self.writer.push(&[byte])?,
            }
        }
        self.writer.push(b"\"")
    }
}

/// With the smaller number of digits, unless that would read back as another float.
fn readable<T: Copy + Into<f64> + std::str::FromStr>(x: T, [few, enough]: [usize; 2]) -> String {
    let x: f64 = x.into();
    let short = magnitude(x, Notation::General, few, false);
    let reads_back = short.parse::<T>().is_ok_and(|read| read.into() == x.abs());
    let sign = if x.is_sign_negative() { "-" } else { "" };
    format!("{sign}{}", if reads_back { short } else { magnitude(x, Notation::General, enough, false) })
}
