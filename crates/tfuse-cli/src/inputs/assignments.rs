//! The input options of `saved_model_cli`, each a list of `NAME=...` with semicolons between.

use super::literal::{self, Literal};
use super::source::{Source, Value};
use super::{example, quoted};
use crate::model::SAVED_MODEL_CLI;
use crate::terminal;
use anyhow::{Context, Result, bail};
use itertools::Itertools;

#[derive(clap::Args)]
pub struct AssignmentOptions {
    /// NumPy files: 'a=x.npy;b=y.npz[key]'
    #[arg(long = "inputs", value_name = "FILES", help_heading = SAVED_MODEL_CLI)]
    files: Vec<String>,

    /// Python literals, of which nothing is evaluated: 'a=[[1, 2]];b="cat"'
    #[arg(long = "input_exprs", value_name = "LITERALS", help_heading = SAVED_MODEL_CLI)]
    literals: Vec<String>,

    /// tf.Examples to serialize: 'a=[{"age": [22, 24], "name": ["x"]}]'
    #[arg(long = "input_examples", value_name = "EXAMPLES", help_heading = SAVED_MODEL_CLI)]
    examples: Vec<String>,
}

impl AssignmentOptions {
    /// Of several values for one name the last is taken, where files come first and examples last.
    pub fn open(&self) -> Result<Vec<(String, Value)>> {
        let files = self.files.iter().flat_map(|list| list.split(';')).filter(|item| !item.trim().is_empty());
        let mut values: Vec<_> = files.map(open_file).try_collect().context("--inputs")?;
        values.extend(read_literals("--input_exprs", &self.literals, literal::to_json)?);
        let serialized = |examples: &Literal| literal::to_json(&example::serialize_all(examples)?);
        values.extend(read_literals("--input_examples", &self.examples, serialized)?);

        let repeated: Vec<_> = values.iter().map(|(name, _)| name.as_str()).duplicates().collect();
        if !repeated.is_empty() {
            terminal::note(format_args!("ignoring all but one value for {}", quoted(repeated.into_iter())));
        }
        Ok(values.into_iter().rev().unique_by(|(name, _)| name.clone()).collect())
    }
}

fn open_file(item: &str) -> Result<(String, Value)> {
    let Some((name, file)) = item.split_once('=') else { bail!("'{item}' is neither NAME=FILE nor NAME=FILE[KEY]") };
    let keyed = file.strip_suffix(']').and_then(|file| file.rsplit_once('['));
    let (path, key) = keyed.map_or((file, None), |(path, key)| (path, Some(key)));
    let name = name.trim();
    let value = Source::from_numpy(path).and_then(|source| pick(source, key));
    Ok((name.to_owned(), value.with_context(|| format!("input '{name}': {path}"))?))
}

fn pick(source: Source, key: Option<&str>) -> Result<Value> {
    match source {
        Source::One(value) | Source::Either(value, _) => {
            if let Some(key) = key {
                terminal::note(format_args!("ignoring [{key}], since {} holds a single array", value.origin()));
            }
            Ok(value)
        }
        Source::Named(members) => {
            let keys = quoted(members.iter().map(|(name, _)| name.as_str()));
            let matches = members.into_iter().filter(|(name, _)| key.is_none_or(|key| key == name));
            match (matches.exactly_one(), key) {
                (Ok((_, value)), _) => Ok(value),
                (_, Some(key)) => bail!("expected an array named '{key}', but found {keys}"),
                (_, None) => bail!("it holds {keys}; say which, as in NAME=FILE[KEY]"),
            }
        }
    }
}

fn read_literals(
    option: &'static str,
    lists: &[String],
    to_json: fn(&Literal) -> Result<String>,
) -> Result<Vec<(String, Value)>> {
    let mut values = Vec::new();
    for list in lists {
        for (name, literal) in literal::assignments(list).context(option)? {
            let json = to_json(&literal).with_context(|| format!("{option}: input '{name}'"))?;
            values.push((name, Value::from_json(option, json)));
        }
    }
    Ok(values)
}
