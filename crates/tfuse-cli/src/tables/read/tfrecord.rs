//! TFRecord. A model that takes one string gets each record as it is. Otherwise the Examples' features are the columns.

use super::{Chunk, MAX_COLUMNS, MAX_ROW_BYTES, Stream, Table, chunks};
use crate::tables::Place;
use anyhow::{Context, Result, bail};
use arrow_array::builder::NullBufferBuilder;
use arrow_array::{ArrayRef, BinaryArray, ListArray, UInt32Array};
use arrow_buffer::OffsetBuffer;
use arrow_schema::{DataType, Field};
use arrow_select::take::take;
use itertools::{Itertools, izip};
use std::collections::BTreeMap;
use std::sync::Arc;
use tfuse::internal::unwrap;
use tfuse::{Bytes, DType, Tensor};
use tfuse_format::Records;
use tfuse_format::proto::feature::Kind;
use tfuse_format::proto::{Example, Message, SequenceExample};
use tfuse_score::{Fault, Job, loose, nameless, plain_array};

const SAMPLE_RECORDS: usize = 1000;

type Features = BTreeMap<String, Kind>;

/// What a first pass has seen of a feature.
struct Layout {
    dtype: DType,
    is_single: bool,
    is_text: bool,
}

fn describe(kind: &Kind) -> (DType, usize) {
    match kind {
        Kind::BytesList(list) => (DType::String, list.value.len()),
        Kind::FloatList(list) => (DType::F32, list.value.len()),
        Kind::Int64List(list) => (DType::I64, list.value.len()),
    }
}

fn decode(record: &Bytes) -> Result<Features> {
    let example = Example::decode(record.clone()).ok().context("the record is not a tf.Example")?;
    let features = example.features.unwrap_or_default().feature.into_iter();
    Ok(features.filter_map(|(name, feature)| Some((name, feature.kind?))).collect())
}

fn records(stream: Stream) -> impl Iterator<Item = Result<(Place, Bytes)>> {
    Records::new(stream, MAX_ROW_BYTES).zip(1..).map(|(record, row)| {
        let place = Place { row, line: None };
        Ok((place, record.context(place)?))
    })
}

fn survey(stream: Stream) -> Result<BTreeMap<String, Layout>> {
    let mut layouts = BTreeMap::new();
    for record in records(stream) {
        for (name, kind) in decode(&record?.1).unwrap_or_default() {
            let (dtype, count) = describe(&kind);
            let layout = layouts.entry(name).or_insert(Layout { dtype, is_single: true, is_text: true });
            layout.is_single &= count == 1;
            if let Kind::BytesList(list) = kind {
                layout.is_text &= list.value.iter().all(|bytes| str::from_utf8(bytes).is_ok());
            }
        }
        if layouts.len() > MAX_COLUMNS {
            break;
        }
    }
    Ok(layouts)
}

/// Whether the first records hold any of these features, or none at all.
fn has_any(stream: Stream, wanted: &[&str]) -> bool {
    // An Example reads as a SequenceExample with no lists.
    let examples =
        records(stream).take(SAMPLE_RECORDS).flatten().flat_map(|(_, record)| SequenceExample::decode(record));
    let names = examples.flat_map(|SequenceExample { context, feature_lists }| {
        context
            .unwrap_or_default()
            .feature
            .into_keys()
            .chain(feature_lists.unwrap_or_default().feature_list.into_keys())
    });
    let mut names = names.peekable();
    names.peek().is_none() || names.any(|name| wanted.contains(&&*name))
}

pub fn open(again: impl Fn() -> Result<Stream>, stream: Stream, job: &Job) -> Result<Table> {
    let only_string = job.only_string().filter(|_| job.options.map.is_empty());
    let features =
        job.names().into_iter().filter(|name| job.options.keep.iter().all(|kept| kept != name)).collect_vec();
    let parses = matches!(only_string, Some((_, true))) && has_any(again()?, &features);
    let layouts = if parses && job.options.keep.is_empty() { BTreeMap::new() } else { survey(again()?)? };
    let is_named = |name| layouts.keys().any(|own| loose(own) == loose(name));
    let is_whole = parses || matches!(only_string, Some((name, false)) if !is_named(name));
    let field =
        |(name, layout): (&String, &Layout)| Ok(Field::new(name, column(name, layout, &[])?.data_type().clone(), true));
    let whole = is_whole.then(|| Ok(nameless(Field::new("(record)", DataType::Binary, true))));
    Ok(Table {
        fields: layouts.iter().map(field).chain(whole).collect::<Result<_>>()?,
        is_ordered: false,
        notes: Vec::new(),
        read: Box::new(move |needed, pace| {
            let mut records = records(stream).peekable();
            Ok(chunks(move |chunk: &mut Chunk| {
                let (mut whole, mut examples, mut bytes) = (Vec::new(), Vec::new(), 0);
                while !pace.is_full(chunk.places.len(), bytes) {
                    let Some((place, record)) = records.next().transpose()? else { break };
                    bytes += record.len();
                    let example = if layouts.is_empty() { Ok(Features::new()) } else { checked(&record, &layouts) };
                    let example = example.map_err(|error| Fault::new(None, error));
                    examples.push(chunk.push(place, example, &record).unwrap_or_default());
                    whole.push(record);
                }
                for ((name, layout), &is_needed) in izip!(&layouts, &needed) {
                    chunk.columns.push(column(name, layout, if is_needed { &examples } else { &[] })?);
                }
                chunk.columns.extend(is_whole.then(|| Arc::new(BinaryArray::from_iter_values(whole)) as ArrayRef));
                Ok(records.peek().is_some())
            }))
        }),
    })
}

fn checked(record: &Bytes, layouts: &BTreeMap<String, Layout>) -> Result<Features> {
    let features = decode(record)?;
    for (name, kind) in &features {
        let (dtype, first) = (describe(kind).0, layouts.get(name).context("the file changed while it was read")?.dtype);
        if dtype != first {
            bail!("feature '{name}' is {dtype}, but {first} in an earlier record");
        }
    }
    Ok(features)
}

fn column(name: &str, layout: &Layout, examples: &[Features]) -> Result<ArrayRef> {
    let (mut strings, mut floats, mut integers) = (Vec::new(), Vec::new(), Vec::new());
    let (mut lengths, mut nulls) = (Vec::new(), NullBufferBuilder::new(examples.len()));
    for kind in examples.iter().map(|example| example.get(name)) {
        match kind {
            Some(Kind::BytesList(list)) => strings.extend_from_slice(&list.value),
            Some(Kind::FloatList(list)) => floats.extend_from_slice(&list.value),
            Some(Kind::Int64List(list)) => integers.extend_from_slice(&list.value),
            None => {}
        }
        lengths.push(kind.map_or(0, |kind| describe(kind).1));
        nulls.append(kind.is_some());
    }
    let values = match layout.dtype {
        DType::String => Tensor::new(&[strings.len()], strings),
        DType::F32 => Tensor::new(&[floats.len()], floats),
        _ => Tensor::new(&[integers.len()], integers),
    };
    let (values, offsets) = (plain_array(&unwrap(values?), layout.is_text)?, OffsetBuffer::from_lengths(lengths));
    if layout.is_single {
        let positions = offsets.iter().tuple_windows().map(|(&start, &end)| (start < end).then_some(start as u32));
        return Ok(take(&values, &positions.collect::<UInt32Array>(), None)?);
    }
    let item = Field::new_list_field(values.data_type().clone(), true);
    Ok(Arc::new(ListArray::try_new(item.into(), offsets, values, nulls.finish())?))
}
