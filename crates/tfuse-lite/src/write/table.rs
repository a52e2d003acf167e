//! Writing FlatBuffers' tables by the positions of their fields.

use crate::graph::Field;
use flatbuffers::{FlatBufferBuilder, Push, WIPOffset, field_index_to_field_offset};
use tfuse_tensor::Bytes;

/// A table, a vector or a string that has been written.
pub type Offset = WIPOffset<()>;

/// Kernels read weights in place, with vector instructions.
const ALIGNMENT: usize = 16;

#[derive(Clone, Copy)]
pub enum Entry {
    Byte(i8),
    Int(i32),
    Float(f32),
    Object(Offset),
}

impl Entry {
    /// Positions and counts lie far below 2³¹, since each stands for some bytes of a file that is no larger.
    pub fn index(index: usize) -> Self {
        Self::Int(index as i32)
    }
}

pub struct Writer(FlatBufferBuilder<'static>);

impl Writer {
    /// Room that is never used costs nothing, and growing would copy all the weights.
    pub fn with_room(bytes: usize) -> Self {
        Self(FlatBufferBuilder::with_capacity(bytes))
    }

    pub fn table(&mut self, entries: impl IntoIterator<Item = (u16, Entry)>) -> Offset {
        let start = self.0.start_table();
        for (position, entry) in entries {
            let slot = field_index_to_field_offset(position);
            match entry {
                Entry::Byte(byte) => self.0.push_slot_always(slot, byte),
                Entry::Int(integer) => self.0.push_slot_always(slot, integer),
                Entry::Float(float) => self.0.push_slot_always(slot, float),
                Entry::Object(offset) => self.0.push_slot_always(slot, offset),
            }
        }
        Offset::new(self.0.end_table(start).value())
    }

    pub fn vector<T: Push + 'static>(&mut self, items: &[T]) -> Entry {
        Entry::Object(Offset::new(self.0.create_vector(items).value()))
    }

    pub fn text(&mut self, text: &str) -> Entry {
        Entry::Object(Offset::new(self.0.create_string(text).value()))
    }

    /// The builder works backwards, so this aligns the bytes to the end of the file.
    pub fn aligned(&mut self, bytes: &[u8]) -> Entry {
        while !(self.0.unfinished_data().len() + bytes.len()).is_multiple_of(ALIGNMENT) {
            self.0.push(0u8);
        }
        self.vector(bytes)
    }

    pub fn field(&mut self, field: &Field) -> Entry {
        match field {
            Field::Byte(byte) => Entry::Byte(*byte),
            Field::Int(integer) => Entry::Int(*integer),
            Field::Float(float) => Entry::Float(*float),
            Field::Floats(floats) => self.vector(floats),
            Field::Text(text) => self.text(text),
        }
    }

    /// The file, whose length is a multiple of the alignment.
    pub fn finish(mut self, root: Offset, identifier: &str) -> Bytes {
        /// The root's offset, and the identifier.
        const HEADER: usize = 8;
        while !(self.0.unfinished_data().len() + HEADER).is_multiple_of(ALIGNMENT) {
            self.0.push(0u8);
        }
        self.0.finish(root, Some(identifier));
        let (bytes, start) = self.0.collapse();
        Bytes::from(bytes).slice(start..)
    }
}
