//! The served models. Each has a task of its own that keeps its versions as its spec says, so none stalls another.

mod background;
mod bucket;
mod config;
mod demand;
mod digest;
mod keeper;
mod loading;
mod model;
mod reconcile;
mod status;
mod store;
mod version;
mod warmup;

pub use config::ModelConfig;
pub use digest::digest;
pub use model::{Choice, Model};
pub use store::{Location, Store};
pub use version::Version;

use crate::config::Settings;
use crate::metrics::METRICS;
use parking_lot::{Mutex, RwLock};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use tokio::sync::{Notify, Semaphore, watch};

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Phase {
    #[default]
    Starting,
    Serving,
    Draining,
}

pub struct Models {
    /// A model that a reload drops stays, with the history of its versions.
    by_name: RwLock<BTreeMap<String, Arc<Model>>>,
    /// Also signals when a version comes or goes.
    pub phase: watch::Sender<Phase>,
    /// The models whose status is out of date, if anyone can see statuses.
    changed: Option<Mutex<BTreeSet<String>>>,
    has_changes: Notify,
    /// A thousand loads at once would each take a thread, and be no faster.
    load_turns: Semaphore,
    budget: demand::Budget,
}

impl Models {
    pub fn new(settings: &Settings) -> Self {
        Self {
            by_name: RwLock::default(),
            phase: watch::Sender::default(),
            changed: settings.shows_status().then(Mutex::default),
            has_changes: Notify::new(),
            load_turns: Semaphore::new(2 * tfuse_runtime::default_threads()),
            budget: demand::Budget::new(settings.on_demand_bytes),
        }
    }

    pub fn get(&self, name: &str) -> Option<Arc<Model>> {
        self.by_name.read().get(name).cloned()
    }

    /// Those in the catalog, sorted by name.
    pub fn configured(&self) -> Vec<Arc<Model>> {
        self.by_name.read().values().filter(|model| model.is_configured()).cloned().collect()
    }

    /// The registry's models do not count, or one client's mistake would take every other's models out of service.
    pub fn is_ready(&self) -> bool {
        let phase = *self.phase.borrow();
        let is_required = |model: &&Arc<Model>| model.has_config(|config| !config.is_registered);
        phase == Phase::Serving && self.by_name.read().values().filter(is_required).all(|model| model.is_live())
    }

    /// Waits until each of the chosen models has had its versions tried, or unloaded.
    pub async fn settled(&self, is_chosen: fn(&Model) -> bool) {
        let models: Vec<_> = self.by_name.read().values().filter(|model| is_chosen(model)).cloned().collect();
        for model in models {
            model.settled().await;
        }
    }

    /// Waits while there are models, and no version of any has been tried.
    pub async fn first_attempt(&self) {
        let mut changes = self.phase.subscribe();
        let is_untried = |models: Vec<Arc<Model>>| !models.is_empty() && models.iter().all(|model| !model.was_tried());
        while is_untried(self.configured()) && changes.changed().await.is_ok() {}
    }

    /// Has each keeper look at its versions again.
    pub fn rouse(&self) {
        self.by_name.read().values().for_each(|model| model.rouse_keeper());
    }

    /// Drops a model that was deleted, unless it has been made again.
    fn forget(&self, model: &Model) -> bool {
        let mut models = self.by_name.write();
        if model.is_configured() {
            return false;
        }
        models.remove(&model.name);
        model.tried.send_replace(u64::MAX);
        _ = METRICS.load_failures.remove_label_values(&[&model.name]);
        true
    }

    fn note_change(&self, name: &str) {
        self.note_status(name);
        self.phase.send_modify(|_| ());
    }

    /// For a change that readiness does not depend on.
    fn note_status(&self, name: &str) {
        if let Some(changed) = &self.changed {
            changed.lock().insert(name.to_owned());
            self.has_changes.notify_one();
        }
    }
}
