//! Writes named tensors as one JSON object, with a line for each.

use crate::terminal::escaped;
use anyhow::{Context, Result};
use std::io::{self, Write};
use tfuse::{DType, Tensor};
use tfuse_json::{Style, Writer};

const STYLE: Style = Style {
    separator: ", ",
    // `Debug` gives the fewest digits that read back as the same bits.
    real: |out, real, dtype| {
        if dtype == DType::F64 { write!(out, "{real:?}") } else { write!(out, "{:?}", real as f32) }
    },
    text: |out, text| out.write_all(escaped(&serde_json::to_string(text)?).as_bytes()),
};

/// Tensors that are known to have a JSON form, so that nothing is printed unless all can be.
pub struct Document<'a>(Vec<(&'a str, Writer<'a>)>);

impl<'a> Document<'a> {
    pub fn new(tensors: &[(&'a str, &'a Tensor)]) -> Result<Self> {
        let entry =
            |&(name, tensor)| Ok((name, Writer::new(tensor, &STYLE).with_context(|| format!("output '{name}'"))?));
        Ok(Self(tensors.iter().map(entry).collect::<Result<_>>()?))
    }

    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        write!(out, "{{")?;
        for (position, (name, tensor)) in self.0.iter().enumerate() {
            write!(out, "{}\n  ", if position == 0 { "" } else { "," })?;
            STYLE.string(out, name.as_bytes())?;
            write!(out, ": ")?;
            tensor.whole(out)?;
        }
        writeln!(out, "\n}}")
    }
}
