//! Writing each model's status to the catalog.

use super::Model;
use super::model::Versions;
use crate::Server;
use crate::proto::serving::model_version_status::State;
use crate::refusal::Refusal;
use std::time::Duration;
use tfuse_registry::{Condition, Phase, Status, VersionState, VersionStatus, now};

/// Changes within this time share one write to the disk.
const GATHERING_TIME: Duration = Duration::from_millis(20);
/// How long a disk that has failed a write is left alone.
const RETRY_TIME: Duration = Duration::from_secs(5);

impl Server {
    pub async fn keep_statuses(&'static self) {
        loop {
            self.models.has_changes.notified().await;
            tokio::time::sleep(GATHERING_TIME).await;
            self.write_statuses().await;
        }
    }

    /// Those of the models that have changed.
    pub async fn write_statuses(&'static self) {
        let names = self.models.changed.as_ref().map(|names| std::mem::take(&mut *names.lock())).unwrap_or_default();
        let changed = names.clone();
        let written = self.write(move |edit| {
            let known = edit.models();
            for (stored, model) in changed.iter().filter_map(|name| known.get(name).zip(self.models.get(name))) {
                edit.put(tfuse_registry::Model { status: model.status(stored), ..(**stored).clone() });
            }
            anyhow::Ok(())
        });
        if let Err(error) = written.await {
            tracing::error!(error = format!("{error:#}"), "cannot write statuses");
            tokio::time::sleep(RETRY_TIME).await;
            names.iter().for_each(|name| self.models.note_status(name));
        }
    }
}

impl Model {
    fn status(&self, stored: &tfuse_registry::Model) -> Status {
        let Versions { live, history, problem, round } = &*self.versions.read();
        let describe = |(&version, (state, error)): (&i64, &(State, Option<Refusal>))| {
            let error = error.as_ref().filter(|_| round.failed.contains(&version)).map(ToString::to_string);
            let state = match state {
                State::Start => VersionState::Idle,
                State::Loading => VersionState::Loading,
                State::Available => VersionState::Available,
                State::Unloading => VersionState::Unloading,
                _ => error.as_ref().map(|_| VersionState::Failed)?,
            };
            let (digest, memory_bytes) = live.get(&version).map(|it| (it.digest.clone(), it.memory_bytes)).unzip();
            Some(VersionStatus { version, state, digest: digest.flatten(), memory_bytes, error })
        };
        let versions: Vec<_> = history.iter().rev().filter_map(describe).collect();
        let has = |state| versions.iter().any(|version| version.state == state);
        let observed_generation = if round.origin.0 == stored.metadata.uid { round.origin.1 } else { 0 };
        let is_current = observed_generation == stored.metadata.generation;
        let phase = match () {
            () if !live.is_empty() => Phase::Ready,
            () if has(VersionState::Loading) || !is_current => Phase::Loading,
            () if has(VersionState::Idle) || has(VersionState::Unloading) => Phase::Idle,
            () => Phase::Failed,
        };

        let is_absent = |number: &i64| !live.contains_key(number) && phase == Phase::Ready && is_current;
        let stray = stored.spec.version_labels.iter().find(|(_, number)| is_absent(number));
        let stray = stray.map(|(label, number)| format!("label '{label}' names version {number}, which is not live"));
        let fault = problem.clone().or(stray);
        let is_ready = is_current && fault.is_none() && round.meets_spec;
        let failure = versions.iter().find_map(|it| Some(format!("version {}: {}", it.version, it.error.as_ref()?)));
        let message = failure.filter(|_| problem.is_none()).or(fault).unwrap_or_default();

        let status = if is_ready { "True" } else { "False" };
        let unchanged = stored.status.conditions.iter().find(|condition| condition.status == status);
        let ready = Condition {
            r#type: "Ready".into(),
            status: status.into(),
            reason: if is_ready || phase != Phase::Ready { format!("{phase:?}") } else { "SpecNotMet".into() },
            message: message.clone(),
            observed_generation,
            last_transition_time: unchanged.map_or_else(now, |condition| condition.last_transition_time.clone()),
        };
        Status { source: stored.status.source, observed_generation, phase, message, conditions: vec![ready], versions }
    }
}
