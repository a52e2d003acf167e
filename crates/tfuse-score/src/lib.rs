//! Internal to tfuse: scoring tables of rows.
//!
//! What a signature takes (`wants`) is matched with a table's columns (`mapping`). For each chunk of rows, the columns
//! (`column`) are read (`cells`, `examples`) and run (`calls`), and the outputs become columns again (`results`).

mod audit;
mod calls;
mod cells;
mod column;
mod examples;
mod job;
mod mapping;
mod pace;
mod paths;
mod pipeline;
mod results;
mod text;
mod wants;

pub use column::{Column, Kind, Notation};
pub use job::{Job, Scored};
pub use mapping::{Plan, loose, nameless};
pub use pace::Pace;
pub use pipeline::{Shift, in_order};
pub use results::plain_array;
pub use text::Mark;

/// What a user may choose.
#[derive(Default)]
pub struct Options {
    /// Columns that are copied to the result.
    pub keep: Vec<String>,
    /// Inputs or features, each with the columns that fill it.
    pub map: Vec<(String, Vec<String>)>,
    /// Columns of paths, which stand for the files' bytes.
    pub read_files: Vec<String>,
    /// String outputs that are bytes rather than text.
    pub binary: Vec<String>,
    pub batch_size: Option<usize>,
    /// How the user's front spells an option, given its name here.
    pub spell: Option<fn(&str) -> String>,
}

impl Options {
    fn spelled(&self, option: &str) -> String {
        self.spell.map_or_else(|| format!("{option}="), |spell| spell(option))
    }
}

/// Why a row cannot be scored.
pub struct Fault {
    pub column: Option<String>,
    pub cause: String,
}

impl Fault {
    pub fn new(column: Option<&str>, cause: impl std::fmt::Display) -> Self {
        Self { column: column.map(str::to_owned), cause: format!("{cause:#}") }
    }

    pub fn at(&self, row: impl std::fmt::Display) -> anyhow::Error {
        let column = self.column.as_ref().map(|name| format!(", column '{name}'")).unwrap_or_default();
        anyhow::anyhow!("{row}{column}: {}", self.cause)
    }
}

/// Each bad row's first fault, by its position in a chunk.
pub type Faults = std::collections::BTreeMap<usize, Fault>;
