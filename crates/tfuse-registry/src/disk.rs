//! The registry's file. Each commit is synced before it returns.

use crate::catalog::{Event, State};
use anyhow::{Context, Result, bail, ensure};
use redb::{Database, DatabaseError, ReadableDatabase, ReadableTable, TableDefinition};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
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

pub(crate) struct Disk {
    path: PathBuf,
    /// None after a commit has failed: redb then refuses all others until the file is opened again.
    database: Option<Database>,
}

impl Disk {
    pub fn open(folder: &Path) -> Result<(Self, State)> {
        let path = folder.join(FILE);
        if !path.exists() {
            Self::create(folder).context("cannot create it")?;
        }
        let (database, state) = Self::load(&path)?;
        Ok((Self { path, database: Some(database) }, state))
    }

    fn load(path: &Path) -> Result<(Database, State)> {
        let database = match Database::builder().set_cache_size(CACHE_BYTES).open(path) {
            Err(DatabaseError::DatabaseAlreadyOpen) => bail!("another process has it open"),
            opened => opened.with_context(|| format!("cannot open {FILE}"))?,
        };
        Self::read(&database).map(|state| (database, state))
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

    fn read(database: &Database) -> Result<State> {
        let reading = database.begin_read()?;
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

    /// Adds the events that follow `revision`, and forgets those up to `oldest`.
    pub fn commit(&mut self, revision: u64, events: &[Arc<Event>], encoded: &[Vec<u8>], oldest: u64) -> Result<()> {
        let database = self.database.take().map_or_else(|| self.reopen(revision), Ok)?;
        Self::write(&database, events, encoded, oldest)?;
        self.database = Some(database);
        Ok(())
    }

    /// The commit that failed may have reached the disk after all, or another process may have written meanwhile.
    fn reopen(&self, revision: u64) -> Result<Database> {
        let (database, state) = Self::load(&self.path)?;
        ensure!(state.revision == revision, "its file has changes that this server lacks; restart the server");
        Ok(database)
    }

    fn write(database: &Database, events: &[Arc<Event>], encoded: &[Vec<u8>], oldest: u64) -> Result<()> {
        let writing = database.begin_write()?;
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
