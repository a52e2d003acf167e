//! Reading columns as the values that a model wants.

use crate::column::{Column, Kind, Notation, Strings};
use crate::wants::{Role, Want};
use crate::{Fault, Faults, Mark, paths, text};
use anyhow::{Context, Result, anyhow, bail, ensure};
use smallvec::{SmallVec, smallvec};
use std::ops::Range;
use std::path::Path;
use tfuse::DType;
use tfuse::internal::unwrap;
use tfuse_json::element::{Elements, Number};
use tfuse_json::{Numbers, Reader, check_syntax, parser};
use tfuse_tensor::{Tensor, dispatch};

pub type Shape = SmallVec<[usize; 2]>;

/// A column that fills an input or a feature, or a part of one.
pub struct Source<'a> {
    pub name: &'a str,
    pub column: Column,
    /// If it holds paths, the folder of its table.
    pub files_in: Option<&'a Path>,
}

/// The values of one input or feature, for all the rows of a chunk.
pub struct Cells {
    pub values: Tensor,
    /// Where each row's values start, and then where the last one's end.
    pub starts: Vec<usize>,
    /// `None` for a row that is absent or bad.
    pub shapes: Vec<Option<Shape>>,
}

impl Cells {
    pub fn read(want: &Want, sources: &[Source], rows: usize, faults: &mut Faults) -> Result<Self> {
        let mut reader = CellReader { json: Reader::new(want.dtype, Numbers::ByValue), want };
        let (mut starts, mut shapes) = (Vec::with_capacity(rows + 1), Vec::with_capacity(rows));
        starts.push(0);
        for row in 0..rows {
            shapes.push(reader.row(sources, row).unwrap_or_else(|fault| {
                faults.entry(row).or_insert(fault);
                None
            }));
            starts.push(reader.json.elements.count());
        }
        Ok(Self { values: unwrap(reader.json.elements.into_tensor(&[starts[rows]])?), starts, shapes })
    }

    pub fn range(&self, row: usize) -> Range<usize> {
        self.starts[row]..self.starts[row + 1]
    }

    /// Stacks some rows, all of one shape. Without an axis of rows there is only one.
    pub fn gather(&self, rows: &[usize], has_rows: bool) -> tfuse_tensor::Result<Tensor> {
        let of_row = self.shapes[rows[0]].iter().flatten().copied();
        let shape: Shape = has_rows.then_some(rows.len()).into_iter().chain(of_row).collect();
        if rows.windows(2).all(|pair| pair[0] + 1 == pair[1]) {
            return self.values.part(self.starts[rows[0]], &shape);
        }
        dispatch!(values, self.values.dtype(), T => {
            let values = self.values.as_slice::<T>()?;
            Tensor::new(&shape, rows.iter().map(|&row| &values[self.range(row)]).collect::<Vec<_>>().concat())
        })
    }
}

/// Its methods add values, and give their shape, or `None` if there are none.
struct CellReader<'a> {
    json: Reader,
    want: &'a Want,
}

impl CellReader<'_> {
    fn row(&mut self, sources: &[Source], row: usize) -> Result<Option<Shape>, Fault> {
        let (start, mut last, mut absent) = (self.json.elements.count(), None, None);
        for source in sources {
            match self.cell(source, row).map_err(|error| Fault::new(Some(source.name), error))? {
                None => absent = absent.or(Some(source.name)),
                shape => last = shape,
            }
        }
        let want = self.want;
        match (last, absent) {
            (None, _) if want.role != Role::Input && want.is_optional => Ok(None),
            (Some(shape), None) => {
                let shape = if sources.len() == 1 { shape } else { smallvec![self.json.elements.count() - start] };
                want.fit(shape).map(Some).map_err(|error| Fault::new(Some(sources[0].name), error))
            }
            _ => Err(Fault::new(absent, format_args!("the value is missing, and the model needs {want}"))),
        }
    }

    fn cell(&mut self, source: &Source, row: usize) -> Result<Option<Shape>> {
        match (&source.column.kind, source.files_in) {
            _ if source.column.is_null(row) => Ok(None),
            (Kind::Strings(names, _), Some(_)) if names.get(row).is_empty() => Ok(None),
            (Kind::Strings(names, Notation::Literal | Notation::Cell(_)), Some(folder)) => {
                self.json.elements.push_string(paths::read(folder, names.get(row))?).map(|()| Some(Shape::new()))
            }
            (_, Some(_)) => bail!("expected a path"),
            (Kind::Strings(strings, Notation::Json), _) => self.json(strings.get(row)).map(Some),
            (Kind::Strings(strings, Notation::Cell(mark)), _) => self.spreadsheet_cell(strings, row, *mark),
            _ => {
                let mut shape = Shape::new();
                items(&mut self.json.elements, &source.column, row..row + 1, &mut shape)?;
                Ok(Some(shape))
            }
        }
    }

    fn json(&mut self, text: &[u8]) -> Result<Shape> {
        Ok(self.json.another(&mut parser(text))?.collect())
    }

    fn spreadsheet_cell(&mut self, strings: &Strings, row: usize, mark: Mark) -> Result<Option<Shape>> {
        let (want, cell) = (self.want, strings.get(row));
        let is_text = want.dtype == DType::String;
        if cell.trim_ascii_start().starts_with(b"[") && (want.may_be_list() || !is_text) {
            let text = str::from_utf8(cell)?.trim();
            // Text such as `[deleted]` stays text, but `['a', 'b']` was meant as a list.
            let is_quoted = text[1..].trim_start().starts_with(['"', '\'']);
            match check_syntax(text) {
                Ok(()) if is_quoted || !is_text || want.count() != Some(1) => return self.json(cell).map(Some),
                Err(error) if is_quoted && text.ends_with(']') || !is_text => return Err(error),
                _ => {}
            }
        }
        if is_text {
            // An input has no way to be absent, and an empty string is what the cell shows.
            if cell.is_empty() && want.role != Role::Input {
                return Ok(None);
            }
            self.json.elements.push_string(strings.share(row))?;
        } else {
            match str::from_utf8(cell)?.trim() {
                "" => return Ok(None),
                number => text::push_number(&mut self.json.elements, number, mark)?,
            }
        }
        Ok(Some(Shape::new()))
    }
}

/// Adds a range of a column's items, and the shape of one to `shape`.
fn items(elements: &mut Elements, column: &Column, range: Range<usize>, shape: &mut Shape) -> Result<()> {
    let wanted = elements.dtype();
    ensure!(!range.clone().any(|index| column.is_null(index)), "a list holds a null");
    match &column.kind {
        Kind::Numbers(dtype, bytes) => {
            let bytes = &bytes[range.start * dtype.size()..range.end * dtype.size()];
            if *dtype == wanted {
                elements.extend_plain(bytes);
                return Ok(());
            }
            bytes.chunks_exact(dtype.size()).try_for_each(|bytes| match Number::from_bytes(*dtype, bytes) {
                // As the same number would from text.
                Number::Integer(integer) if wanted.is_float() => elements.push(Number::Real(integer as f64)),
                number => elements.push(number),
            })
        }
        Kind::Strings(strings, _) if wanted == DType::String => {
            range.into_iter().try_for_each(|index| elements.push_string(strings.share(index)))
        }
        Kind::Strings(strings, _) => range.into_iter().try_for_each(|index| {
            let text =
                str::from_utf8(strings.get(index)).ok().with_context(|| format!("expected {wanted}, found bytes"));
            text::push_number(elements, text?.trim(), Mark::OnlyPoint)
        }),
        Kind::Lists(starts, inner) => {
            let mut lengths = starts[range.start..=range.end].windows(2).map(|pair| pair[1] - pair[0]);
            let length = lengths.next().unwrap_or(0);
            if let Some(other) = lengths.find(|&other| other != length) {
                bail!("ragged lists: a list of {other} where others have {length}");
            }
            shape.push(length);
            items(elements, inner, starts[range.start]..starts[range.end], shape)
        }
        Kind::Records(_) => Err(anyhow!("expected {wanted}, found a struct")),
    }
}
