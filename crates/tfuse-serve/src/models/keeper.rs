//! The task that loads and unloads one model's versions.

use super::store::{Listing, Store};
use super::{Location, Model, Phase, Version, background};
use crate::Server;
use crate::config::{ModelConfig, Policy, interval};
use crate::metrics::METRICS;
use crate::proto::serving::model_version_status::State;
use crate::refusal::{Code, Refusal, Result, refuse};
use itertools::Itertools;
use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::time::{sleep, timeout};

/// How long start-up and reloads wait for a base path to answer.
const LISTING_PATIENCE: Duration = Duration::from_secs(3);
/// Files that were written lately must stay the same for this long before they are read.
const QUIET_TIME: Duration = Duration::from_millis(200);
/// How many such times to wait in one poll.
const QUIET_TRIES: usize = 10;

pub fn start(server: &'static Server, name: &str) -> Arc<Model> {
    let model = Arc::new(Model { name: name.to_owned(), ..Model::default() });
    // An increase can be seen only in a series that was there before it.
    METRICS.load_failures.with_label_values(&[name]);
    tokio::spawn(Keeper { server, model: Arc::clone(&model), store: None, failures: BTreeMap::new() }.run());
    model
}

struct Keeper {
    server: &'static Server,
    model: Arc<Model>,
    store: Option<(Location, Store)>,
    failures: BTreeMap<i64, Failure>,
}

struct Failure {
    /// The files that failed, if they could be listed and held still.
    files: Option<Listing>,
    retries: i32,
    next_retry: Option<Instant>,
}

impl Keeper {
    async fn run(mut self) {
        let mut editions = self.model.config.subscribe();
        loop {
            let (config, edition) = editions.borrow_and_update().clone();
            let mut pause = Duration::MAX;
            if let Some(config) = config {
                let outcome = self.reconcile(&config, edition).await;
                self.report(outcome.err());
                let now = Instant::now();
                let retries = self.failures.values().filter_map(|failure| failure.next_retry);
                let retries = retries.map(|retry| retry.saturating_duration_since(now).max(QUIET_TIME));
                let poll = interval(self.server.settings.flags.file_system_poll_wait_seconds);
                pause = retries.chain(poll).min().unwrap_or(pause);
            } else {
                self.failures.clear();
                self.unload_all_but(&[]);
            }
            self.model.tried.send_replace(edition);
            _ = timeout(pause, editions.changed()).await;
        }
    }

    /// Logs a problem with the base path once, rather than at each poll.
    fn report(&self, problem: Option<anyhow::Error>) {
        let problem = problem.map(|problem| format!("{problem:#}"));
        let before = std::mem::replace(&mut self.model.versions.write().problem, problem.clone());
        if let Some(problem) = problem.filter(|problem| before.as_ref() != Some(problem)) {
            tracing::warn!(model = self.model.name, problem, "cannot find versions");
        }
    }

    async fn reconcile(&mut self, config: &ModelConfig, edition: u64) -> anyhow::Result<()> {
        let store = self.store_at(&config.location)?;
        let mut listing = pin!(store.versions());
        let found = match timeout(LISTING_PATIENCE, &mut listing).await {
            Ok(found) => found,
            Err(_) => {
                self.model.tried.send_replace(edition);
                listing.await
            }
        }?;
        let (count, named) = match &config.policy {
            Policy::Latest(count) => (*count, None),
            Policy::Specific(numbers) => (usize::MAX, Some(numbers)),
        };
        let (mut wanted, mut failed) = (Vec::new(), Vec::new());
        for (&number, child) in
            found.iter().rev().filter(|(number, _)| named.is_none_or(|named| named.contains(number)))
        {
            if wanted.len() < count {
                if self.bring_up(&store, number, child).await { &mut wanted } else { &mut failed }.push(number);
            }
        }
        self.failures.retain(|number, _| failed.contains(number));
        if wanted.is_empty() {
            // What serves goes on serving until something can take its place, unless its own folder was removed.
            let is_removed =
                |live: &Version| live.place.starts_with(&store.place("")) && !found.contains_key(&live.number);
            let live = self.model.live().into_iter();
            wanted.extend(live.filter(|live| !failed.is_empty() || !is_removed(live)).map(|live| live.number));
        }
        self.unload_all_but(&wanted);
        let missing = named.into_iter().flatten().filter(|number| !found.contains_key(number)).join(", ");
        anyhow::ensure!(missing.is_empty(), "{} lacks version {missing}", config.location);
        anyhow::ensure!(!found.is_empty(), "{} holds no folder whose name is a version number", config.location);
        Ok(())
    }

    fn store_at(&mut self, location: &Location) -> anyhow::Result<Store> {
        if let Some((_, store)) = self.store.as_ref().filter(|(known, _)| known == location) {
            return Ok(store.clone());
        }
        Ok(self.store.insert((location.clone(), Store::open(location)?)).1.clone())
    }

    /// Returns whether the version is live.
    async fn bring_up(&mut self, store: &Store, number: i64, child: &str) -> bool {
        let (model, place) = (Arc::clone(&self.model), store.place(child));
        if model.versions.read().live.get(&number).is_some_and(|live| live.place == place) {
            return true;
        }
        let mut retries = 0;
        if let Some(failure) = self.failures.get(&number)
            && failure.files.is_some()
            && failure.files == store.list(child).await.ok()
        {
            if failure.next_retry.is_none_or(|retry| Instant::now() < retry) {
                return false;
            }
            retries = failure.retries.saturating_add(1);
        } else {
            self.set_state(number, State::Loading, None);
        }

        let started = Instant::now();
        let files = quiet_listing(store, child).await;
        let loaded = match &files {
            Ok(files) => self.load(store, number, child, files).await,
            Err(refusal) => Err(refusal.clone()),
        };
        METRICS.load_attempts.with_label_values(&[&place[..], if loaded.is_ok() { "success" } else { "fail" }]).inc();
        METRICS.load_latency.with_label_values(&[&place]).inc_by(started.elapsed().as_micros() as u64);
        match loaded {
            Ok(version) => {
                let seconds = started.elapsed().as_secs_f64();
                tracing::info!(model = model.name, version = number, path = place, seconds, "loaded");
                let replaced = model.versions.write().live.insert(number, version);
                self.set_state(number, State::Available, None);
                replaced.into_iter().for_each(|replaced| self.retire(replaced));
                true
            }
            Err(error) => {
                tracing::error!(
                    model = model.name,
                    version = number,
                    path = place,
                    error = error.message,
                    "cannot load"
                );
                METRICS.load_failures.with_label_values(&[&model.name]).inc();
                self.set_state(number, State::End, Some(error));
                let flags = &self.server.settings.flags;
                let may_retry = flags.max_num_load_retries < 0 || retries < flags.max_num_load_retries;
                let next_retry = Instant::now().checked_add(Duration::from_micros(flags.load_retry_interval_micros));
                self.failures.insert(
                    number,
                    Failure { files: files.ok(), retries, next_retry: next_retry.filter(|_| may_retry) },
                );
                false
            }
        }
    }

    async fn load(&self, store: &Store, number: i64, child: &str, files: &Listing) -> Result<Arc<Version>> {
        let (server, name, place) = (self.server, self.model.name.clone(), store.place(child));
        let local = Arc::new(store.fetch(child, files).await.map_err(unreadable)?);
        let load = move || {
            let loaded = Version::load(server, &name, number, &local.path, &place);
            loaded.map_err(|error| {
                Refusal::new(error.code, error.message.replace(&*local.path.to_string_lossy(), &place))
            })
        };
        // Before the ports open there is nothing to give way to.
        let is_starting = *server.models.phase.borrow() == Phase::Starting;
        let loaded = if is_starting { tokio::task::spawn_blocking(load).await? } else { background::run(load).await? };
        tokio::task::spawn_blocking(tfuse_runtime::release_free_memory);
        if store.list(child).await.map_err(unreadable)? != *files {
            refuse!(Unavailable, "the files changed while they were read");
        }
        loaded
    }

    /// A version of that number from another base path may still be live.
    fn set_state(&self, number: i64, state: State, error: Option<Refusal>) {
        {
            let mut versions = self.model.versions.write();
            let state = if versions.live.contains_key(&number) { State::Available } else { state };
            versions.history.insert(number, (state, error));
        }
        self.server.models.note_change();
    }

    fn unload_all_but(&self, wanted: &[i64]) {
        let unwanted =
            self.model.versions.write().live.extract_if(.., |number, _| !wanted.contains(number)).collect_vec();
        for (number, version) in unwanted {
            self.set_state(number, State::Unloading, None);
            self.retire(version);
        }
    }

    /// Frees a version once its last request has ended.
    fn retire(&self, version: Arc<Version>) {
        let model = Arc::clone(&self.model);
        tokio::spawn(async move {
            while Arc::strong_count(&version) > 1 {
                sleep(Duration::from_millis(10)).await;
            }
            let number = version.number;
            background::dispose(version).await;
            let mut versions = model.versions.write();
            if let Some((state @ State::Unloading, _)) = versions.history.get_mut(&number) {
                *state = State::End;
                METRICS.forget(&model.name, &number.to_string());
            }
            drop(versions);
            tracing::info!(model = model.name, version = number, "unloaded");
        });
    }
}

/// A version's files, once nothing is writing them.
async fn quiet_listing(store: &Store, child: &str) -> Result<Listing> {
    let mut files = store.list(child).await.map_err(unreadable)?;
    for _ in 0..QUIET_TRIES {
        if files.is_old() {
            return Ok(files);
        }
        sleep(QUIET_TIME).await;
        if std::mem::replace(&mut files, store.list(child).await.map_err(unreadable)?) == files {
            return Ok(files);
        }
    }
    refuse!(Unavailable, "the files are still being written")
}

fn unreadable(error: anyhow::Error) -> Refusal {
    Refusal::new(Code::Unavailable, format_args!("{error:#}"))
}
