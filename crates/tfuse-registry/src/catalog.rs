//! All the models, and the latest changes to them. A change is on disk before anyone can see it.

use crate::Model;
use crate::disk::Disk;
use anyhow::{Context, Result};
use parking_lot::{Mutex, RwLock};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, VecDeque};
use std::path::Path;
use std::sync::Arc;

/// Bounds the history where models are large.
const MAX_HISTORY_BYTES: usize = 64 << 20;

pub(crate) type Models = BTreeMap<String, Arc<Model>>;

/// One change. Its JSON is also how the registry stores it.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Event {
    pub revision: u64,
    pub before: Option<Arc<Model>>,
    pub after: Option<Arc<Model>>,
}

impl Event {
    pub fn name(&self) -> &str {
        self.after.as_ref().or(self.before.as_ref()).map_or("", |model| model.name())
    }
}

pub(crate) struct State {
    /// Each change adds one.
    pub revision: u64,
    pub models: Models,
    /// Those that led to this revision, with their sizes.
    pub events: VecDeque<(Arc<Event>, usize)>,
}

impl Default for State {
    /// Clients take the revision 0 to mean any.
    fn default() -> Self {
        Self { revision: 1, models: Models::new(), events: VecDeque::new() }
    }
}

impl State {
    fn since(&self, revision: u64) -> Result<impl DoubleEndedIterator<Item = &Arc<Event>>, Expired> {
        let oldest = self.revision - self.events.len() as u64;
        let skipped = revision.checked_sub(oldest).ok_or(Expired { oldest })?;
        Ok(self.events.range(self.events.len().min(skipped as usize)..).map(|(event, _)| event))
    }
}

/// A revision is no longer kept.
#[derive(Debug, PartialEq)]
pub struct Expired {
    pub oldest: u64,
}

#[derive(Debug, PartialEq)]
pub struct Snapshot {
    pub revision: u64,
    /// Sorted by name.
    pub models: Vec<Arc<Model>>,
}

pub struct Catalog {
    /// Also keeps writers apart. Readers never wait for the disk.
    disk: Mutex<Option<Disk>>,
    state: RwLock<State>,
    max_events: usize,
}

impl Catalog {
    /// Without a folder, it lasts as long as the process.
    pub fn open(folder: Option<&Path>, max_events: usize) -> Result<Self> {
        let open = |folder: &Path| Disk::open(folder).with_context(|| format!("the registry {}", folder.display()));
        let (disk, state) = folder.map(open).transpose()?.unzip();
        Ok(Self { disk: Mutex::new(disk), state: RwLock::new(state.unwrap_or_default()), max_events })
    }

    pub fn exists(folder: &Path) -> bool {
        folder.join(crate::disk::FILE).exists()
    }

    pub fn revision(&self) -> u64 {
        self.state.read().revision
    }

    pub fn get(&self, name: &str) -> Option<Arc<Model>> {
        self.state.read().models.get(name).cloned()
    }

    pub fn now(&self) -> Snapshot {
        let state = self.state.read();
        Snapshot { revision: state.revision, models: state.models.values().cloned().collect() }
    }

    /// As things stood at a revision that has been reached.
    pub fn at(&self, revision: u64) -> Result<Snapshot, Expired> {
        let state = self.state.read();
        let mut models: BTreeMap<_, _> = state.models.iter().map(|(name, model)| (&**name, Some(model))).collect();
        models.extend(state.since(revision)?.rev().map(|event| (event.name(), event.before.as_ref())));
        Ok(Snapshot { revision, models: models.into_values().flatten().cloned().collect() })
    }

    /// The first few changes after a revision.
    pub fn events_after(&self, revision: u64, most: usize) -> Result<Vec<Arc<Event>>, Expired> {
        Ok(self.state.read().since(revision)?.take(most).cloned().collect())
    }

    /// Makes all of an edit's changes or none, and waits for the disk. `follow` sees them before the next edit starts.
    pub fn write<T, E: From<anyhow::Error>>(
        &self,
        edit: impl FnOnce(&mut Edit) -> Result<T, E>,
        follow: impl FnOnce(&[Arc<Event>]),
    ) -> Result<T, E> {
        let (mut disk, state) = (self.disk.lock(), self.state.read());
        let mut staged = Edit { state: &state, events: Vec::new(), is_dry_run: false };
        let (result, events) = (edit(&mut staged)?, staged.events);
        if events.is_empty() || staged.is_dry_run {
            return Ok(result);
        }
        let encoded = events.iter().map(serde_json::to_vec).collect::<Result<Vec<_>, _>>().map_err(Into::into)?;
        let sizes = state.events.iter().map(|(_, bytes)| *bytes).chain(encoded.iter().map(Vec::len));
        let mut total = 0;
        let fits = |bytes: &usize| {
            total += bytes;
            total <= MAX_HISTORY_BYTES
        };
        let kept = sizes.rev().take(self.max_events).take_while(fits).count();
        let revision = state.revision + events.len() as u64;
        if let Some(disk) = &mut *disk {
            let committed = disk.commit(state.revision, &events, &encoded, revision - kept as u64);
            committed.context("cannot write to the registry")?;
        }
        drop(state);

        let mut state = self.state.write();
        for (event, encoded) in events.iter().zip(encoded) {
            match &event.after {
                Some(model) => state.models.insert(event.name().to_owned(), Arc::clone(model)),
                None => state.models.remove(event.name()),
            };
            state.events.push_back((Arc::clone(event), encoded.len()));
        }
        let forgotten = state.events.len() - kept;
        state.events.drain(..forgotten);
        state.revision = revision;
        drop(state);
        follow(&events);
        Ok(result)
    }
}

/// Changes that are yet to be made, at most one to each model. It reads the state from before them.
pub struct Edit<'a> {
    state: &'a State,
    events: Vec<Arc<Event>>,
    /// Whether the changes are only tried.
    pub is_dry_run: bool,
}

impl<'a> Edit<'a> {
    pub fn models(&self) -> &'a BTreeMap<String, Arc<Model>> {
        &self.state.models
    }

    /// A model that is as it was keeps its version, and makes no event.
    pub fn put(&mut self, mut model: Model) -> Arc<Model> {
        let before = self.models().get(model.name());
        if let Some(same) = before.filter(|before| ***before == model) {
            return Arc::clone(same);
        }
        if self.is_dry_run {
            return model.into();
        }
        let revision = self.next_revision();
        model.metadata.resource_version = revision.to_string();
        let model = Arc::new(model);
        self.events.push(Arc::new(Event { revision, before: before.cloned(), after: Some(Arc::clone(&model)) }));
        model
    }

    pub fn delete(&mut self, model: &Arc<Model>) {
        self.events.push(Arc::new(Event {
            revision: self.next_revision(),
            before: Some(Arc::clone(model)),
            after: None,
        }));
    }

    fn next_revision(&self) -> u64 {
        self.state.revision + self.events.len() as u64 + 1
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Spec;

    #[test]
    fn each_kept_revision_reads_as_it_was_even_after_reopening() {
        const KEPT: usize = 12;
        let (folder, mut random) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(0));
        let mut history = Vec::new();
        for _ in 0..6 {
            let catalog = Catalog::open(Some(folder.path()), KEPT).unwrap();
            assert!(Catalog::open(Some(folder.path()), KEPT).is_err());
            for _ in 0..10 {
                let edit = |edit: &mut Edit| {
                    let model = Model::new(format!("m{}", random.u8(..5)), Spec::default());
                    match edit.models().get(model.name()).filter(|_| random.bool()) {
                        Some(old) => edit.delete(old),
                        None => _ = edit.put(model),
                    }
                    anyhow::Ok(())
                };
                catalog.write(edit, |events| assert_eq!(events.len(), 1)).unwrap();
                history.push(catalog.now());
                for (age, then) in history.iter().rev().enumerate() {
                    assert_eq!(catalog.at(then.revision).ok().as_ref(), (age <= KEPT).then_some(then));
                    let events = catalog.events_after(then.revision, usize::MAX);
                    assert_eq!(events.map(|events| events.len()).ok(), (age <= KEPT).then_some(age));
                }
            }
        }
    }
}
