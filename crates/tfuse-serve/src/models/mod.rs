//! The served models. Each has a task of its own that keeps its versions as its config says, so none stalls another.

mod background;
mod bucket;
mod keeper;
mod model;
mod store;
mod version;
mod warmup;

pub use model::{Choice, Model};
pub use store::Location;
pub use version::Version;

use crate::Server;
use crate::config::ModelList;
use crate::refusal::Result;
use parking_lot::RwLock;
use std::collections::BTreeMap;
use std::sync::Arc;
use tokio::sync::watch;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Phase {
    #[default]
    Starting,
    Serving,
    Draining,
}

#[derive(Default)]
pub struct Registry {
    /// A model that a reload drops stays, with the history of its versions.
    models: RwLock<BTreeMap<String, Arc<Model>>>,
    /// Also signals when a version comes or goes.
    pub phase: watch::Sender<Phase>,
}

impl Registry {
    pub fn get(&self, name: &str) -> Option<Arc<Model>> {
        self.models.read().get(name).cloned()
    }

    /// Those in the config, sorted by name.
    pub fn configured(&self) -> Vec<Arc<Model>> {
        self.models.read().values().filter(|model| model.is_configured()).cloned().collect()
    }

    pub fn is_ready(&self) -> bool {
        let phase = *self.phase.borrow();
        phase == Phase::Serving && self.configured().iter().all(|model| !model.live().is_empty())
    }

    /// Waits while there are models, and no version of any has been tried.
    pub async fn first_attempt(&self) {
        let mut changes = self.phase.subscribe();
        let is_untried = |models: Vec<Arc<Model>>| !models.is_empty() && models.iter().all(|model| !model.was_tried());
        while is_untried(self.configured()) && changes.changed().await.is_ok() {}
    }

    fn note_change(&self) {
        self.phase.send_modify(|_| ());
    }
}

impl Server {
    /// Replaces the list of models, whose tasks then load and unload them.
    pub fn apply(&'static self, mut list: ModelList) -> Result<Changes> {
        let mut changes = Changes::default();
        let is_starting = *self.models.phase.borrow() == Phase::Starting;
        let mut models = self.models.models.write();
        // At the start no version is live yet, so no label could name one.
        for (name, config) in list.iter().filter(|_| !is_starting) {
            let allows_new = self.settings.flags.allow_version_labels_for_unavailable_models;
            model::check_labels(name, models.get(name).map(|model| &**model), &config.labels, allows_new)?;
        }
        for name in list.keys() {
            let model = models.entry(name.clone()).or_insert_with(|| keeper::start(self, name));
            changes.added.extend((!model.is_configured() || model.live().is_empty()).then(|| Arc::clone(model)));
        }
        changes.all.extend(models.values().filter(|model| model.configure(list.remove(&model.name))).cloned());
        drop(models);
        self.models.note_change();
        Ok(changes)
    }
}

/// The models that a new list affects.
#[derive(Default)]
pub struct Changes {
    all: Vec<Arc<Model>>,
    added: Vec<Arc<Model>>,
}

impl Changes {
    /// Waits until each has had its versions tried, and gives those that are new or were not up.
    pub async fn settle(self) -> Vec<Arc<Model>> {
        for model in &self.all {
            model.settled().await;
        }
        self.added
    }
}
