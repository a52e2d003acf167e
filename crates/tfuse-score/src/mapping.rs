//! Which of a table's columns go where.

use crate::wants::{Input, Want};
use crate::{Notation, Options};
use anyhow::{Result, anyhow, bail, ensure};
use arrow_schema::{DataType, Field, Fields};
use itertools::Itertools;
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use tfuse::DType;

const NAMELESS: &str = "tfuse.nameless";
/// Of a list of wants or columns, in a message.
const MAX_LINES: usize = 20;

/// Marks a column that has no name of its own, and goes to a model's only input.
pub fn nameless(field: Field) -> Field {
    field.with_metadata(HashMap::from([(NAMELESS.to_owned(), String::new())]))
}

/// A name without the case and the spaces that people do not mean.
pub fn loose(name: &str) -> String {
    name.trim().to_lowercase()
}

/// Columns are known by their positions.
pub(crate) enum Feed {
    Columns(Vec<usize>),
    /// The columns of each feature, which may be none.
    Examples(Vec<Vec<usize>>),
    LeftOut,
}

pub struct Plan {
    pub fields: Fields,
    /// One for each input.
    pub(crate) feeds: Vec<Feed>,
    pub kept: Vec<usize>,
    pub(crate) paths: Vec<usize>,
    pub(crate) folder: PathBuf,
    /// The names of the columns that fill an input by their order alone.
    pub by_position: Option<Vec<String>>,
    /// What the user may not have expected.
    pub notes: Vec<String>,
}

impl Plan {
    pub(crate) fn new(inputs: &[Input], options: &Options, fields: &Fields, folder: &Path) -> Result<Self> {
        let by_name =
            fields.iter().enumerate().map(|(position, field)| (loose(field.name()), position)).into_group_map();
        let mut mapper =
            Mapper { inputs, options, fields, by_name, by_position: None, surplus: None, notes: Vec::new() };
        let mut plan = || {
            let (kept, paths) = (mapper.all(&options.keep)?, mapper.all(&options.read_files)?);
            let feeds = mapper.feeds(&kept, &paths)?;
            let (by_position, notes) = (mapper.by_position.take(), std::mem::take(&mut mapper.notes));
            let mut plan =
                Self { fields: fields.clone(), feeds, kept, paths, folder: folder.to_owned(), by_position, notes };
            let fed: HashSet<_> = plan.fed().collect();
            let rivals = mapper.by_name.values().filter(|alike| alike.iter().any(|column| fed.contains(column)));
            let unused = rivals.flatten().filter(|column| !fed.contains(column)).sorted();
            let note =
                |&column: &usize| format!("'{}' is ignored, for a column of nearly that name", fields[column].name());
            plan.notes.extend(unused.map(note));
            Ok(plan)
        };
        plan().map_err(|error: anyhow::Error| anyhow!("{error}\n{}", side_by_side(inputs, fields)))
    }

    /// The columns that go to the model.
    pub fn fed(&self) -> impl Iterator<Item = usize> {
        let groups = self.feeds.iter().flat_map(|feed| match feed {
            Feed::Columns(columns) => std::slice::from_ref(columns),
            Feed::Examples(features) => features,
            Feed::LeftOut => &[],
        });
        groups.flatten().copied()
    }
}

struct Mapper<'a> {
    inputs: &'a [Input],
    options: &'a Options,
    fields: &'a Fields,
    by_name: HashMap<String, Vec<usize>>,
    by_position: Option<Vec<String>>,
    /// How many columns there are too many to fill the only input by their order.
    surplus: Option<usize>,
    notes: Vec<String>,
}

impl Mapper<'_> {
    fn find(&self, name: &str) -> Result<Option<usize>> {
        let spelling = |column: usize| self.fields[column].name();
        let alike = self.by_name.get(&loose(name)).into_iter().flatten().copied();
        let mut found = alike.clone().filter(|&column| spelling(column) == name).collect_vec();
        if found.is_empty() {
            let is_taken =
                |column| self.inputs.iter().flat_map(Input::wants).any(|want| want.name == *spelling(column));
            let is_wanted = self.inputs.iter().flat_map(Input::wants).any(|want| want.name == name);
            found = alike.filter(|&column| !(is_wanted && is_taken(column))).collect();
        }
        ensure!(found.len() < 2, "{} columns are named '{name}'", found.len());
        Ok(found.pop())
    }

    fn all(&self, names: &[String]) -> Result<Vec<usize>> {
        names.iter().map(|name| self.find(name)?.ok_or_else(|| anyhow!("there is no column '{name}'"))).collect()
    }

    fn mapped(&self, want: &Want) -> Result<Option<Vec<usize>>> {
        self.options
            .map
            .iter()
            .find(|(name, _)| want.names().contains(&&**name))
            .map(|(_, columns)| self.all(columns))
            .transpose()
    }

    fn columns(&self, want: &Want) -> Result<Vec<usize>> {
        let named = || want.names().find_map(|name| self.find(name).transpose()).into_iter().collect();
        self.mapped(want)?.map_or_else(named, Ok)
    }

    fn feeds(&mut self, kept: &[usize], paths: &[usize]) -> Result<Vec<Feed>> {
        let (inputs, map) = (self.inputs, self.options.spelled("map"));
        for (name, _) in &self.options.map {
            let is_known = inputs.iter().flat_map(Input::wants).flat_map(Want::names).contains(&&**name);
            ensure!(is_known, "{map} names '{name}', which the model does not take");
        }
        let is_only = |input: &Input| inputs.iter().all(|other| std::ptr::eq(other, input) || other.want.is_optional);
        let (mut feeds, mut missing) = (Vec::new(), Vec::new());
        for input in inputs {
            let nameless = self.fields.iter().position(|field| field.metadata().contains_key(NAMELESS));
            let mut columns = self.columns(&input.want)?;
            let is_serialized = |&column: &usize| self.fields[column].data_type().is_binary();
            let is_feature = input.features.iter().any(|feature| feature.name == input.want.name);
            let is_given = !is_feature && (self.mapped(&input.want)?.is_some() || columns.iter().any(is_serialized));
            feeds.push(match nameless {
                Some(column) if is_only(input) => Feed::Columns(vec![column]),
                _ if !input.features.is_empty() && !is_given => Feed::Examples(self.features(input, &mut missing)?),
                _ if columns.is_empty() && input.want.is_optional => Feed::LeftOut,
                _ => {
                    if columns.is_empty() && is_only(input) {
                        columns = self.unnamed(&input.want, kept, paths);
                    }
                    missing.extend(columns.is_empty().then_some(&input.want));
                    Feed::Columns(columns)
                }
            });
        }
        if !missing.is_empty() {
            let keep = self.options.spelled("keep");
            let other = self.surplus.map(|count| format!(", or the {count} that it does not take with {keep}"));
            bail!(
                "there is no column for {}; name its columns with {map}{}",
                names(missing),
                other.unwrap_or_default()
            );
        }
        Ok(feeds)
    }

    fn features<'i>(&mut self, input: &'i Input, missing: &mut Vec<&'i Want>) -> Result<Vec<Vec<usize>>> {
        let columns: Vec<_> = input.features.iter().map(|feature| self.columns(feature)).try_collect()?;
        let absent = input.features.iter().zip(&columns).filter(|(_, columns)| columns.is_empty());
        let (optional, required): (Vec<_>, Vec<_>) = absent.map(|(want, _)| want).partition(|want| want.is_optional);
        missing.extend(required);
        if optional.len() == columns.len() {
            missing.extend(optional);
        } else if !optional.is_empty() {
            self.notes.push(format!("there is no column for {}, so no row has it", names(optional)));
        }
        Ok(columns)
    }

    /// For a model's only input: the column of paths, or as many columns as it has values.
    fn unnamed(&mut self, want: &Want, kept: &[usize], paths: &[usize]) -> Vec<usize> {
        if want.dtype == DType::String {
            return if paths.len() == 1 { paths.to_vec() } else { Vec::new() };
        }
        let (fields, kept) = (self.fields, HashSet::<&usize>::from_iter(kept));
        let is_blank = |column: &usize| fields[*column].name().is_empty();
        let columns = (0..fields.len()).filter(|column| !kept.contains(column) && !is_blank(column)).collect_vec();
        let is_scalar = |&column: &usize| !fields[column].data_type().is_nested();
        if columns.len() < 2 || want.count() != Some(columns.len()) || !columns.iter().all(is_scalar) {
            let count = want.count().filter(|count| (2..columns.len()).contains(count));
            self.surplus = count.map(|count| columns.len() - count);
            return Vec::new();
        }
        self.by_position = Some(columns.iter().map(|&column| loose(fields[column].name())).collect());
        let [first, last] = [columns[0], columns[columns.len() - 1]].map(|column| fields[column].name());
        self.notes.push(format!("'{}' takes the {} columns from '{first}' to '{last}'", want.name, columns.len()));
        let mut neighbours = columns.iter().map(|&column| fields[column].name()).tuple_windows::<(_, _)>();
        if let Some((early, late)) = neighbours.find(|(early, late)| counts_down(early, late)) {
            let map = self.options.spelled("map");
            self.notes.push(format!("'{early}' goes in before '{late}', as in the table; {map} gives another order"));
        }
        columns
    }
}

/// As from `x10` to `x2`, where names were sorted as text.
fn counts_down(first: &str, second: &str) -> bool {
    fn numbered(name: &str) -> Option<(&str, u64)> {
        let stem = name.trim_end_matches(|character: char| character.is_ascii_digit());
        Some((stem, name[stem.len()..].parse().ok()?))
    }
    numbered(first).zip(numbered(second)).is_some_and(|(first, second)| first.0 == second.0 && first.1 > second.1)
}

fn names(wants: Vec<&Want>) -> String {
    shortened(wants.iter().map(|want| format!("'{}'", want.name)).collect()).join(", ")
}

fn shortened(mut lines: Vec<String>) -> Vec<String> {
    if lines.len() > MAX_LINES {
        let rest = lines.split_off(MAX_LINES - 1);
        lines.push(format!("and {} more", rest.len()));
    }
    lines
}

fn side_by_side(inputs: &[Input], fields: &Fields) -> String {
    let wants = inputs.iter().flat_map(|input| input.wants().skip(usize::from(!input.features.is_empty())));
    let wants = wants.map(|want| format!("{want}{}", if want.is_optional { " (optional)" } else { "" }));
    let columns = fields.iter().map(|field| match (Notation::of(field), field.data_type()) {
        (Notation::Literal, DataType::Utf8) | (Notation::Cell(_) | Notation::Json, _) => field.name().clone(),
        (_, data_type) => format!("{}: {data_type}", field.name()),
    });
    let left = shortened(["The model wants, for each row".to_owned()].into_iter().chain(wants).collect());
    let right = shortened(["The columns are".to_owned()].into_iter().chain(columns).collect());
    let width = left.iter().map(|line| line.chars().count()).max().unwrap_or(0).min(80);
    let pairs = left.into_iter().zip_longest(right).map(|pair| pair.or_default());
    pairs.map(|(left, right)| format!("{left:width$}   {right}").trim_end().to_owned()).join("\n")
}
