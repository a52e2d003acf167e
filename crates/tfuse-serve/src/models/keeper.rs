//! The task that loads and unloads one model's versions.

use super::loading::{Live, Load, QUIET_TIME, Terms};
use super::model::Round;
use super::store::{Listing, Store};
use super::{Location, Model, ModelConfig, Version, background};
use crate::Server;
use crate::config::interval;
use crate::metrics::METRICS;
use crate::proto::serving::model_version_status::State;
use crate::refusal::Refusal;
use itertools::Itertools;
use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::time::{sleep, timeout};

/// How long start-up and reloads wait for a base path to answer.
const LISTING_PATIENCE: Duration = Duration::from_secs(3);
/// A model that sleeps looks for versions only to report them, and looks again when it wakes.
const SLEEPING_POLL: Duration = Duration::from_secs(10);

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
    terms: Terms,
    retries: i32,
    next_retry: Option<Instant>,
}

impl Keeper {
    async fn run(mut self) {
        let (mut editions, mut uid, mut is_registered) = (self.model.config.subscribe(), None, false);
        loop {
            let (config, edition) = editions.borrow_and_update().clone();
            // A model that was deleted and made again keeps nothing, even if this task never saw it gone.
            if uid != config.as_ref().map(|config| config.origin.0.clone()) {
                uid = config.as_ref().map(|config| config.origin.0.clone());
                self.failures.clear();
                self.unload_all_but(&[]);
            }
            let mut pause = Duration::MAX;
            if let Some(config) = &config {
                (pause, is_registered) = (self.tend(config, edition).await, config.is_registered);
            }
            self.model.tried.send_replace(edition);
            if config.is_none() && is_registered && self.server.models.forget(&self.model) {
                return;
            }
            _ = timeout(pause, editions.changed()).await;
        }
    }

    /// Brings the versions in line with the config, and says when to do so again.
    async fn tend(&mut self, config: &ModelConfig, edition: u64) -> Duration {
        let time_awake = config.idle_time.map_or(Some(Duration::MAX), |time| self.model.demand.time_left(time));
        if time_awake.is_none() {
            self.failures.clear();
            self.unload_all_but(&[]);
        }
        let mut round = Round { origin: config.origin.clone(), failed: Vec::new(), meets_spec: false };
        let outcome = self.reconcile(config, edition, time_awake.is_some(), &mut round).await;
        self.report(round, outcome.err());

        let poll = interval(self.server.settings.flags.file_system_poll_wait_seconds);
        if time_awake.is_none() {
            return poll.map_or(Duration::MAX, |poll| poll.max(SLEEPING_POLL));
        }
        let now = Instant::now();
        let retries = self.failures.values().filter_map(|failure| failure.next_retry);
        let retries = retries.map(|retry| retry.saturating_duration_since(now).max(QUIET_TIME));
        retries.chain(poll).chain(time_awake).min().unwrap_or(Duration::MAX)
    }

    /// Logs a problem with the base path once, rather than at each poll.
    fn report(&self, round: Round, problem: Option<anyhow::Error>) {
        let problem = problem.map(|problem| format!("{problem:#}"));
        let mut versions = self.model.versions.write();
        if (&versions.round, &versions.problem) == (&round, &problem) {
            return;
        }
        versions.round = round;
        let before = std::mem::replace(&mut versions.problem, problem.clone());
        drop(versions);
        self.server.models.note_change(&self.model.name);
        if let Some(problem) = problem.filter(|problem| before.as_ref() != Some(problem)) {
            tracing::warn!(model = self.model.name, problem, "cannot find versions");
        }
    }

    async fn reconcile(
        &mut self,
        config: &ModelConfig,
        edition: u64,
        is_awake: bool,
        round: &mut Round,
    ) -> anyhow::Result<()> {
        let store = self.store_at(config)?;
        let mut listing = pin!(store.versions());
        let found = match timeout(LISTING_PATIENCE, &mut listing).await {
            Ok(found) => found,
            Err(_) => {
                self.model.tried.send_replace(edition);
                listing.await
            }
        };
        let found = found.inspect_err(|_| self.set_idle(&[]))?;
        let (mut wanted, failed) = (Vec::new(), &mut round.failed);
        for (number, child) in config.candidates(&found) {
            if wanted.len() < config.count {
                let is_wanted = !is_awake || self.bring_up(config, &store, number, child).await;
                if is_wanted { &mut wanted } else { &mut *failed }.push(number);
            }
        }
        round.meets_spec = !wanted.is_empty() && (config.named.is_none() || failed.is_empty());
        self.set_idle(if is_awake { &[] } else { &wanted });
        if wanted.is_empty() {
            // What serves goes on serving until something can take its place, unless its own folder was removed.
            let is_removed =
                |live: &Version| live.place.starts_with(&store.place("")) && !found.contains_key(&live.number);
            let live = self.model.live().into_iter();
            wanted.extend(live.filter(|live| !failed.is_empty() || !is_removed(live)).map(|live| live.number));
        }
        self.failures.retain(|number, _| failed.contains(number) || wanted.contains(number));
        *failed = self.failures.keys().copied().collect();
        self.unload_all_but(&wanted);
        config.check_found(&found)
    }

    fn store_at(&mut self, config: &ModelConfig) -> anyhow::Result<Store> {
        let location = &config.location;
        if let Some((_, store)) = self.store.as_ref().filter(|(known, _)| known == location) {
            return Ok(store.clone());
        }
        // The roots may have changed since the model was stored.
        if config.is_registered {
            self.server.settings.roots.check(location)?;
        }
        Ok(self.store.insert((location.clone(), Store::open(location)?)).1.clone())
    }

    /// Returns whether the version is live, from this place, and approved.
    async fn bring_up(&mut self, config: &ModelConfig, store: &Store, number: i64, child: &str) -> bool {
        let (model, place) = (Arc::clone(&self.model), store.place(child));
        let terms = Terms::of(self.server, &model.name, number, config);
        let serves = |live: &&Live| live.version.place == place && terms.approve(live.digest.as_deref()).is_ok();
        let is_current = model.versions.read().live.get(&number).filter(serves).map(|it| terms.runs_like(&it.terms));
        if is_current == Some(true) {
            self.failures.remove(&number).inspect(|_| self.set_state(number, State::Available, None));
            return true;
        }
        let load = Load { server: self.server, model: &model, number, store, child, terms: &terms };
        self.attempt(load).await || is_current.is_some()
    }

    /// Returns whether it loaded. One that failed before is tried only if something has changed, or its time has come.
    async fn attempt(&mut self, load: Load<'_>) -> bool {
        let (Load { model, number, .. }, place) = (load, load.store.place(load.child));
        let mut retries = 0;
        if let Some(failure) = self.failures.get(&number).filter(|failure| failure.terms == *load.terms)
            && failure.files.is_some()
            && failure.files == load.list().await.ok()
        {
            if failure.next_retry.is_none_or(|retry| Instant::now() < retry) {
                return false;
            }
            retries = failure.retries.saturating_add(1);
        } else {
            self.set_state(number, State::Loading, None);
        }

        let started = Instant::now();
        let files = load.quiet_listing().await;
        let loaded = match &files {
            Ok(files) => load.run(files).await,
            Err(refusal) => Err(refusal.clone()),
        };
        METRICS.load_attempts.with_label_values(&[&place[..], if loaded.is_ok() { "success" } else { "fail" }]).inc();
        METRICS.load_latency.with_label_values(&[&place]).inc_by(started.elapsed().as_micros() as u64);
        match loaded {
            Ok(live) => {
                let seconds = started.elapsed().as_secs_f64();
                tracing::info!(
                    model = model.name,
                    version = number,
                    path = place,
                    digest = live.digest,
                    seconds,
                    "loaded"
                );
                let replaced = model.versions.write().live.insert(number, live);
                self.failures.remove(&number);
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
                let (files, next_retry) = (files.ok(), next_retry.filter(|_| may_retry));
                self.failures.insert(number, Failure { files, terms: load.terms.clone(), retries, next_retry });
                false
            }
        }
    }

    /// A version of that number from another base path may still be live.
    fn set_state(&self, number: i64, state: State, error: Option<Refusal>) {
        {
            let mut versions = self.model.versions.write();
            let state = if versions.live.contains_key(&number) { State::Available } else { state };
            versions.history.insert(number, (state, error));
        }
        self.server.models.note_change(&self.model.name);
    }

    /// Marks the versions that a request would load.
    fn set_idle(&self, numbers: &[i64]) {
        let history = &mut self.model.versions.write().history;
        let idle = history.iter().rev().filter(|(_, (state, _))| *state == State::Start).map(|(number, _)| number);
        if !idle.eq(numbers) {
            history.retain(|_, (state, _)| *state != State::Start);
            history.extend(numbers.iter().map(|&number| (number, (State::Start, None))));
            self.server.models.note_status(&self.model.name);
        }
    }

    fn unload_all_but(&self, wanted: &[i64]) {
        let unwanted =
            self.model.versions.write().live.extract_if(.., |number, _| !wanted.contains(number)).collect_vec();
        for (number, live) in unwanted {
            self.set_state(number, State::Unloading, None);
            self.retire(live);
        }
    }

    /// Frees a version once its last request has ended.
    fn retire(&self, Live { version, room, .. }: Live) {
        let (server, model) = (self.server, Arc::clone(&self.model));
        tokio::spawn(async move {
            while Arc::strong_count(&version) > 1 {
                sleep(Duration::from_millis(10)).await;
            }
            let number = version.number;
            // A request may be waiting for its room, which must not depend on a processor being idle.
            background::dispose(version, room.is_some()).await;
            drop(room);
            let mut versions = model.versions.write();
            if let Some((state @ State::Unloading, _)) = versions.history.get_mut(&number) {
                *state = State::End;
                METRICS.forget(&model.name, &number.to_string());
            }
            drop(versions);
            server.models.note_status(&model.name);
            tracing::info!(model = model.name, version = number, "unloaded");
        });
    }
}
