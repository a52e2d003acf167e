//! Building a tensor of new strings.

use std::fmt;
use tfuse_eval::{Meter, layout};
use tfuse_tensor::{Budget, Bytes, DType, Result, Tensor};

/// Writes strings one after another into a buffer that they then share, within a budget of time and memory.
pub struct StringWriter<'a> {
    buffer: Vec<u8>,
    ends: Vec<usize>,
    budget: &'a Budget<'a>,
    meter: Meter<'a>,
}

impl<'a> StringWriter<'a> {
    /// For `count` strings.
    pub fn new(count: usize, budget: &'a Budget<'a>) -> Result<Self> {
        budget.admit_tensor(DType::String, &[count])?;
        Ok(Self { buffer: Vec::new(), ends: layout::with_capacity(count)?, budget, meter: Meter::new(budget) })
    }

    /// One string for each of the elements, which have the given shape.
    pub fn map<T>(
        shape: &[usize],
        elements: impl IntoIterator<Item = T>,
        budget: &'a Budget<'a>,
        mut write: impl FnMut(T, &mut Self) -> Result<()>,
    ) -> Result<Tensor> {
        let mut writer = Self::new(tfuse_tensor::element_count(shape)?, budget)?;
        for (position, element) in elements.into_iter().enumerate() {
            write(element, &mut writer).map_err(|error| super::at_element(error, position))?;
            writer.end_string()?;
        }
        writer.finish(shape)
    }

    /// Counts work that writes nothing.
    pub fn spend(&mut self, steps: usize) -> Result<()> {
        self.meter.spend(steps)
    }

    fn reserve(&mut self, more: usize) -> Result<()> {
        const FIRST_CAPACITY: usize = 256;
        if more > self.buffer.capacity() - self.buffer.len() {
            let needed = self.buffer.len().saturating_add(more);
            self.budget.admit(needed)?;
            let mut larger = layout::with_capacity(needed.max(2 * self.buffer.len()).max(FIRST_CAPACITY))?;
            larger.extend_from_slice(&self.buffer);
            self.buffer = larger;
        }
        self.meter.spend(more + 1)
    }

    pub fn push(&mut self, bytes: &[u8]) -> Result<()> {
        self.reserve(bytes.len())?;
        self.buffer.extend_from_slice(bytes);
        Ok(())
    }

    pub fn push_repeated(&mut self, byte: u8, count: usize) -> Result<()> {
        self.reserve(count)?;
        self.buffer.resize(self.buffer.len() + count, byte);
        Ok(())
    }

    pub fn push_joined(&mut self, parts: impl IntoIterator<Item = impl AsRef<[u8]>>, separator: &[u8]) -> Result<()> {
        for (position, part) in parts.into_iter().enumerate() {
            if position > 0 {
                self.push(separator)?;
            }
            self.push(part.as_ref())?;
        }
        Ok(())
    }

    /// The string being written.
    pub fn current(&mut self) -> &mut [u8] {
        &mut self.buffer[self.ends.last().copied().unwrap_or(0)..]
    }

    pub fn end_string(&mut self) -> Result<()> {
        self.ends.push(self.buffer.len());
        self.meter.spend(1)
    }

    pub fn finish(self, shape: &[usize]) -> Result<Tensor> {
        let (buffer, mut start) = (Bytes::from(self.buffer), 0);
        let strings = self.ends.into_iter().map(|end| buffer.slice(std::mem::replace(&mut start, end)..end));
        Tensor::new(shape, strings.collect())
    }
}

/// The start of a string, quoted for a message.
pub struct Excerpt<'a>(pub &'a [u8]);

impl fmt::Display for Excerpt<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 80;
        let more = if self.0.len() > SHOWN { "..." } else { "" };
        write!(f, "'{}{more}'", self.0[..self.0.len().min(SHOWN)].escape_ascii())
    }
}
