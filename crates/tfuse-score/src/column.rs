//! Arrow's many types, as the few kinds that reading and writing tell apart.

use crate::Mark;
use anyhow::Result;
use arrow_array::cast::AsArray;
use arrow_array::{Array, LargeBinaryArray, OffsetSizeTrait, new_null_array};
use arrow_buffer::{Buffer, NullBuffer, OffsetBuffer};
use arrow_cast::cast;
use arrow_schema::{DataType, Field};
use std::ops::Range;
use tfuse::{Bytes, DType};

/// The dtypes that Arrow stores as they are.
pub(crate) const NUMBERS: [(DType, DataType); 11] = [
    (DType::F32, DataType::Float32),
    (DType::F64, DataType::Float64),
    (DType::F16, DataType::Float16),
    (DType::I8, DataType::Int8),
    (DType::I16, DataType::Int16),
    (DType::I32, DataType::Int32),
    (DType::I64, DataType::Int64),
    (DType::U8, DataType::UInt8),
    (DType::U16, DataType::UInt16),
    (DType::U32, DataType::UInt32),
    (DType::U64, DataType::UInt64),
];

/// What a column's strings stand for.
#[derive(Clone, Copy, PartialEq)]
pub enum Notation {
    /// Themselves.
    Literal,
    /// A spreadsheet's cells: text, a number, a list in JSON, or nothing.
    Cell(Mark),
    Json,
}

impl Notation {
    const KEY: &str = "tfuse.notation";
    const NAMES: [(Self, &str); 5] = [
        (Self::Literal, "literal"),
        (Self::Json, "json"),
        (Self::Cell(Mark::OnlyPoint), "only point"),
        (Self::Cell(Mark::Point), "point"),
        (Self::Cell(Mark::Comma), "comma"),
    ];

    /// A field of strings in this notation.
    pub fn field(self, name: &str) -> Field {
        let names = Self::NAMES.iter().filter(|(own, _)| *own == self);
        let metadata: std::collections::HashMap<_, _> =
            names.map(|(_, name)| (Self::KEY.to_owned(), (*name).to_owned())).collect();
        Field::new(name, DataType::Utf8, true).with_metadata(metadata)
    }

    pub fn of(field: &Field) -> Self {
        let name = field.metadata().get(Self::KEY);
        Self::NAMES.iter().find(|(_, own)| name.is_some_and(|name| name == own)).map_or(Self::Literal, |found| found.0)
    }
}

pub struct Column {
    nulls: Option<NullBuffer>,
    pub kind: Kind,
}

pub enum Kind {
    /// Booleans take a byte each.
    Numbers(DType, Buffer),
    Strings(Strings, Notation),
    /// Where each list starts among the items, and then where the last one ends.
    Lists(Vec<usize>, Box<Column>),
    Records(Vec<(String, Column)>),
}

pub struct Strings {
    array: LargeBinaryArray,
    shared: Bytes,
}

impl Strings {
    pub fn get(&self, index: usize) -> &[u8] {
        self.array.value(index)
    }

    pub(crate) fn share(&self, index: usize) -> Bytes {
        self.shared.slice_ref(self.get(index))
    }
}

impl Column {
    pub fn new(array: &dyn Array, notation: Notation) -> Result<Self> {
        let through = |data_type: &DataType, notation| Self::new(&cast(array, data_type)?, notation);
        let numbers = |dtype: DType, array: &dyn Array| {
            let data = array.to_data();
            Kind::Numbers(dtype, data.buffers()[0].slice(data.offset() * dtype.size()))
        };
        if let Some(&(dtype, _)) = NUMBERS.iter().find(|(_, own)| own == array.data_type()) {
            return Ok(Self { nulls: array.nulls().cloned(), kind: numbers(dtype, array) });
        }
        let kind = match array.data_type() {
            DataType::Boolean => numbers(DType::Bool, &cast(array, &DataType::UInt8)?),
            DataType::Null => return Self::new(&new_null_array(&DataType::Boolean, array.len()), notation),
            DataType::LargeBinary => {
                let array = array.as_binary().clone();
                Kind::Strings(Strings { shared: array.values().clone().into(), array }, notation)
            }
            DataType::Utf8View => return through(&DataType::LargeUtf8, notation),
            text if text.is_string() || text.is_binary() => return through(&DataType::LargeBinary, notation),
            DataType::List(_) => lists(array.as_list::<i32>().offsets(), array.as_list::<i32>().values())?,
            DataType::LargeList(_) => lists(array.as_list::<i64>().offsets(), array.as_list::<i64>().values())?,
            DataType::Map(..) => lists(array.as_map().offsets(), array.as_map().entries())?,
            DataType::FixedSizeList(item, _) | DataType::ListView(item) | DataType::LargeListView(item) => {
                return through(&DataType::LargeList(item.clone()), notation);
            }
            DataType::Struct(fields) => {
                let members = fields.iter().zip(array.as_struct().columns());
                let members = members.map(|(field, array)| Ok((field.name().clone(), Self::new(array, notation)?)));
                Kind::Records(members.collect::<Result<_>>()?)
            }
            DataType::Dictionary(_, values) => return through(values, notation),
            // The same instants, with no table of time zones.
            DataType::Timestamp(unit, Some(zone)) if !zone.starts_with(['+', '-']) => {
                let data = array.to_data().into_builder().data_type(DataType::Timestamp(*unit, Some("+00:00".into())));
                return Self::new(&arrow_array::make_array(data.build()?), notation);
            }
            decimal if decimal.is_numeric() => return through(&DataType::LargeUtf8, Notation::Json),
            _ => return through(&DataType::LargeUtf8, notation),
        };
        Ok(Self { nulls: array.nulls().cloned(), kind })
    }

    /// Of the values in a range of rows. Arrow's own count takes in all that a slice was cut from.
    pub fn byte_size(&self, rows: Range<usize>) -> usize {
        match &self.kind {
            Kind::Numbers(dtype, _) => rows.len() * dtype.size(),
            Kind::Strings(strings, _) => rows.map(|row| strings.get(row).len()).sum(),
            Kind::Lists(starts, items) => items.byte_size(starts[rows.start]..starts[rows.end]),
            Kind::Records(members) => members.iter().map(|(_, member)| member.byte_size(rows.clone())).sum(),
        }
    }

    pub fn is_null(&self, index: usize) -> bool {
        self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(index))
    }
}

/// A slice of an array of lists still holds the items of them all.
fn lists<O: OffsetSizeTrait>(offsets: &OffsetBuffer<O>, items: &dyn Array) -> Result<Kind> {
    let first = offsets[0].as_usize();
    let starts: Vec<usize> = offsets.iter().map(|offset| offset.as_usize() - first).collect();
    let items = Column::new(&items.slice(first, starts[starts.len() - 1]), Notation::Literal)?;
    Ok(Kind::Lists(starts, Box::new(items)))
}
