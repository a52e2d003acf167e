//! One model: its config, its live versions and the status of each that it has had.

use super::demand::Demand;
use super::loading::Live;
use super::{ModelConfig, Version};
use crate::proto::serving::model_version_status::State;
use crate::proto::serving::{ModelVersionStatus, StatusProto};
use crate::refusal::{Code, Refusal, Result, refuse};
use parking_lot::RwLock;
use std::collections::BTreeMap;
use std::sync::Arc;
use tokio::sync::watch;

/// The version that a request asks for.
#[derive(Clone, Copy)]
pub enum Choice<'a> {
    Latest,
    Number(i64),
    Label(&'a str),
}

impl Choice<'_> {
    pub fn not_found(self, model: &str) -> Refusal {
        let asked = match self {
            Self::Number(number) => format!("Specific({model}, {number})"),
            _ => format!("Latest({model})"),
        };
        Refusal::new(Code::NotFound, format_args!("Servable not found for request: {asked}"))
    }
}

/// A config, or `None` for a model that was dropped, and how many there have been.
pub(super) type Edition = (Option<ModelConfig>, u64);

#[derive(Default)]
pub struct Model {
    pub name: String,
    pub(super) config: watch::Sender<Edition>,
    /// The latest edition whose versions have all been tried.
    pub(super) tried: watch::Sender<u64>,
    pub(super) versions: RwLock<Versions>,
    pub(super) demand: Demand,
}

#[derive(Default)]
pub(super) struct Versions {
    pub live: BTreeMap<i64, Live>,
    pub history: BTreeMap<i64, (State, Option<Refusal>)>,
    /// What is wrong with the base path.
    pub problem: Option<String>,
    pub round: Round,
}

/// How the keeper's latest look at the versions ended.
#[derive(Default, PartialEq)]
pub(super) struct Round {
    /// That of its config.
    pub origin: (String, u64),
    pub failed: Vec<i64>,
    /// Whether what is live is what the config asks for, rather than what was live before.
    pub meets_spec: bool,
}

impl Model {
    pub fn is_configured(&self) -> bool {
        self.has_config(|_| true)
    }

    pub fn has_config(&self, test: impl FnOnce(&ModelConfig) -> bool) -> bool {
        self.config.borrow().0.as_ref().is_some_and(test)
    }

    /// Starts a new edition of the same config.
    pub(super) fn rouse_keeper(&self) {
        self.config.send_modify(|edition| edition.1 += 1);
    }

    /// Returns whether that changed anything.
    pub(super) fn configure(&self, config: Option<ModelConfig>) -> bool {
        self.config.send_if_modified(|edition| {
            let differs = edition.0 != config;
            *edition = (config, edition.1 + u64::from(differs));
            differs
        })
    }

    pub(super) async fn settled(&self) {
        let edition = self.config.borrow().1;
        // The sender is this model's own, so it cannot have gone.
        _ = self.tried.subscribe().wait_for(|&tried| tried >= edition).await;
    }

    pub(super) fn was_tried(&self) -> bool {
        self.versions.read().history.values().any(|(state, _)| *state != State::Loading)
    }

    /// In ascending order.
    pub fn live(&self) -> Vec<Arc<Version>> {
        self.versions.read().live.values().map(|live| Arc::clone(&live.version)).collect()
    }

    pub fn is_live(&self) -> bool {
        !self.versions.read().live.is_empty()
    }

    /// Whether the chosen version is live, or waits only for a request to load it.
    pub fn is_ready(&self, choice: Choice) -> bool {
        let Ok(number) = self.number(choice) else { return false };
        let history = &self.versions.read().history;
        let mut chosen = history.iter().filter(|(own, _)| number.is_none_or(|number| number == **own));
        chosen.any(|(_, (state, _))| matches!(state, State::Available | State::Start))
    }

    fn labelled(&self, label: &str) -> Option<i64> {
        self.config.borrow().0.as_ref()?.labels.get(label).copied()
    }

    fn number(&self, choice: Choice) -> Result<Option<i64>> {
        match choice {
            Choice::Latest => Ok(None),
            Choice::Number(number) => Ok(Some(number)),
            Choice::Label(label) => match self.labelled(label) {
                None => refuse!(InvalidArgument, "Unrecognized servable version label: {label}"),
                number => Ok(number),
            },
        }
    }

    pub fn version(&self, choice: Choice) -> Result<Arc<Version>> {
        let number = self.number(choice)?;
        let live = &self.versions.read().live;
        let version = number.map_or_else(|| live.values().next_back(), |number| live.get(&number));
        let live = version.ok_or_else(|| number.map_or(Choice::Latest, Choice::Number).not_found(&self.name))?;
        live.room.iter().for_each(|_| self.demand.touch());
        Ok(Arc::clone(&live.version))
    }

    /// Of every version that there has been, highest first, or of the one that is chosen.
    pub fn statuses(&self, choice: Choice) -> Result<Vec<ModelVersionStatus>> {
        let (name, number) = (&self.name, self.number(choice)?);
        let Versions { history, problem, .. } = &*self.versions.read();
        let status = |(&version, (state, error)): (&i64, &(State, Option<Refusal>))| {
            let status =
                |error: &Refusal| StatusProto { error_code: error.code.into(), error_message: error.to_string() };
            ModelVersionStatus {
                version,
                state: (*state).into(),
                status: Some(error.as_ref().map(status).unwrap_or_default()),
            }
        };
        let chosen = history.iter().rev().filter(|(version, _)| number.is_none_or(|number| number == **version));
        match (chosen.map(status).collect::<Vec<_>>(), number, problem) {
            (found, ..) if !found.is_empty() => Ok(found),
            (_, Some(number), _) => refuse!(NotFound, "Could not find version {number} of model {name}"),
            (_, _, Some(problem)) => refuse!(NotFound, "Could not find any versions of model {name}: {problem}"),
            _ => refuse!(NotFound, "Could not find any versions of model {name}"),
        }
    }

    /// Fails, with the cause, unless a version is live.
    pub fn check_live(&self) -> Result<()> {
        let Versions { live, history, problem, .. } = &*self.versions.read();
        if !live.is_empty() {
            return Ok(());
        }
        let failure = history.values().rev().find_map(|(_, error)| error.as_ref().map(Refusal::to_string));
        let cause = problem.clone().or(failure).unwrap_or_else(|| "it is still loading".into());
        refuse!(FailedPrecondition, "model '{}' has no live version: {cause}", self.name)
    }
}

/// A label may move only to a live version, so that a reload cannot send its requests nowhere.
pub(super) fn check_labels(
    name: &str,
    model: Option<&Model>,
    labels: &BTreeMap<String, i64>,
    allows_new: bool,
) -> Result<()> {
    for (label, &number) in labels {
        let is_live = model.is_some_and(|model| model.versions.read().live.contains_key(&number));
        let hint = match model.and_then(|model| model.labelled(label)) {
            before if is_live || before.map_or(allows_new, |before| before == number) => continue,
            Some(_) => "",
            None => " (--allow_version_labels_for_unavailable_models allows that for a new label)",
        };
        refuse!(
            FailedPrecondition,
            "label '{label}' names version {number} of model '{name}', which is not available{hint}"
        );
    }
    Ok(())
}
