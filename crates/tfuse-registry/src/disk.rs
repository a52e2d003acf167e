//! The registry's file. Each commit is synced before it returns.

use crate::catalog::{Event, State};
use anyhow::{Context, Result, bail, ensure};
use redb::{Database, DatabaseError, ReadableDatabase, ReadableTable, TableDefinition};
use std::fs::{self, File};
use std::path::Path;
use std::sync::Arc;

const FORMAT: u64 = 1;
pub(crate) const FILE: &str = "registry.redb";

/// `format` and `revision`.
const META: TableDefinition<&str, u64> = TableDefinition::new("meta");
/// JSON by name, and by revision.
const MODELS: TableDefinition<&str, &[u8]> = TableDefinition::new("models");
const EVENTS: TableDefinition<u64, &[u8]> = TableDefinition::new("events");

/// All is read once, and then kept in memory anyway.
const CACHE_BYTES: usize = 4 << 20;

pub(crate) struct Disk(Database);

impl Disk {
    pub fn open(folder: &Path) -> Result<(Self, State)> {
        let path = folder.join(FILE);
        if !path.exists() {
            Self::create(folder).context("cannot create it")?;
        }
        let disk = match Database::builder().set_cache_size(CACHE_BYTES).open(path) {
            Err(DatabaseError::DatabaseAlreadyOpen) => bail!("another process has it open"),
            opened => Self(opened.with_context(|| format!("cannot open {FILE}"))?),
        };
        disk.read().map(|state| (disk, state))
    }

    /// The file gets its name only once it is whole, and never takes another's place.
    fn create(folder: &Path) -> Result<()> {
        fs::create_dir_all(folder)?;
        let draft = folder.join(format!(".{}", uuid::Uuid::new_v4()));
        let database = Database::create(&draft)?;
        let writing = database.begin_write()?;
        for (key, value) in [("format", FORMAT), ("revision", State::default().revision)] {
            writing.open_table(META)?.insert(key, value)?;
        }
        writing.open_table(MODELS)?;
        writing.open_table(EVENTS)?;
        writing.commit()?;
        drop(database);
        let linked = fs::hard_link(&draft, folder.join(FILE));
        linked.and(fs::remove_file(draft))?;
        Ok(File::open(folder)?.sync_all()?)
    }

    fn read(&self) -> Result<State> {
        let reading = self.0.begin_read()?;
        let number = |key| anyhow::Ok(reading.open_table(META)?.get(key)?.context("it is not tfuse's")?.value());
        let format = number("format")?;
        ensure!(format == FORMAT, "it has format {format}, but this release reads {FORMAT}");
        let mut state = State { revision: number("revision")?, ..State::default() };
        for entry in reading.open_table(MODELS)?.iter()? {
            let (name, json) = entry?;
            let model = serde_json::from_slice(json.value()).with_context(|| format!("model '{}'", name.value()))?;
            state.models.insert(name.value().to_owned(), model);
        }
        for entry in reading.open_table(EVENTS)?.iter()? {
            let (revision, json) = entry?;
            let event = serde_json::from_slice(json.value()).with_context(|| format!("event {}", revision.value()))?;
            state.events.push_back((event, json.value().len()));
        }
        Ok(state)
    }

    /// Also forgets the events up to the revision `oldest`.
    pub fn commit(&self, events: &[Arc<Event>], encoded: &[Vec<u8>], oldest: u64) -> Result<()> {
        let writing = self.0.begin_write()?;
        {
            let (mut meta, mut models) = (writing.open_table(META)?, writing.open_table(MODELS)?);
            let mut history = writing.open_table(EVENTS)?;
            for (event, json) in events.iter().zip(encoded) {
                match &event.after {
                    Some(model) => models.insert(event.name(), &serde_json::to_vec(model)?[..])?,
                    None => models.remove(event.name())?,
                };
                history.insert(event.revision, &json[..])?;
                meta.insert("revision", event.revision)?;
            }
            history.retain_in(..=oldest, |_, _| false)?;
        }
        Ok(writing.commit()?)
    }
}
