//! From a version's files to a version that may go live.

use super::demand::Room;
use super::digest::digest;
use super::store::{Listing, Store};
use super::{Model, ModelConfig, Phase, Version, background};
use crate::Server;
use crate::config::Batching;
use crate::refusal::{Code, Refusal, Result, refuse};
use std::sync::Arc;
use std::time::Duration;
use tokio::task::spawn_blocking;
use tokio::time::sleep;

/// Files that were written lately must stay the same for this long before they are read.
pub(super) const QUIET_TIME: Duration = Duration::from_millis(200);
/// How many such times to wait in one poll.
const QUIET_TRIES: usize = 10;
/// A load that takes longer gives up its turn, so that it stalls no other.
const TURN_TIME: Duration = Duration::from_secs(1);

pub(super) struct Live {
    pub version: Arc<Version>,
    /// Unless nobody could see it.
    pub digest: Option<String>,
    pub memory_bytes: usize,
    pub terms: Terms,
    /// Its part of the budget, if it was loaded on demand.
    pub room: Option<Room>,
}

/// All but its files that decides whether a version may load, and how.
#[derive(Clone, PartialEq)]
pub(super) struct Terms {
    /// If there is a lock file, what it has for the version.
    locked: Option<Option<String>>,
    digest: Option<String>,
    batching: Option<Batching>,
    is_on_demand: bool,
    is_registered: bool,
}

impl Terms {
    pub fn of(server: &Server, model: &str, number: i64, config: &ModelConfig) -> Self {
        Self {
            locked: server.lock.as_ref().map(|lock| lock.read().integrity(model, number).map(str::to_owned)),
            digest: config.digest.clone(),
            batching: config.batching.clone(),
            is_on_demand: config.idle_time.is_some(),
            is_registered: config.is_registered,
        }
    }

    fn check_listed(&self) -> Result<()> {
        if self.locked == Some(None) {
            refuse!(FailedPrecondition, "the lock file does not have this version");
        }
        Ok(())
    }

    pub fn approve(&self, found: Option<&str>) -> Result<()> {
        self.check_listed()?;
        for (holder, wanted) in [("the lock file", self.locked.clone().flatten()), ("the spec", self.digest.clone())] {
            if let Some(wanted) = wanted.filter(|wanted| Some(&**wanted) != found) {
                let found = found.unwrap_or_default();
                refuse!(FailedPrecondition, "the files' digest is {found}, but {holder} has {wanted}");
            }
        }
        Ok(())
    }

    /// Whether a version that was loaded under the other terms needs no new load.
    pub fn runs_like(&self, other: &Self) -> bool {
        (&self.batching, self.is_on_demand) == (&other.batching, other.is_on_demand)
    }
}

/// One attempt.
#[derive(Clone, Copy)]
pub(super) struct Load<'a> {
    pub server: &'static Server,
    pub model: &'a Model,
    pub number: i64,
    pub store: &'a Store,
    pub child: &'a str,
    pub terms: &'a Terms,
}

impl Load<'_> {
    /// The version's files, once nothing is writing them.
    pub async fn quiet_listing(&self) -> Result<Listing> {
        let mut files = self.list().await?;
        for _ in 0..QUIET_TRIES {
            if files.is_old() {
                return Ok(files);
            }
            sleep(QUIET_TIME).await;
            if std::mem::replace(&mut files, self.list().await?) == files {
                return Ok(files);
            }
        }
        refuse!(Unavailable, "the files are still being written")
    }

    pub async fn list(&self) -> Result<Listing> {
        self.store.list(self.child).await.map_err(unreadable)
    }

    pub async fn run(&self, files: &Listing) -> Result<Live> {
        let (Self { model, terms, .. }, models) = (self, &self.server.models);
        terms.check_listed()?;
        // Most weights are held once as they were read, and once packed.
        let room = if terms.is_on_demand { Some(models.reserve_about(model, 2 * files.bytes()).await?) } else { None };
        let turn = models.load_turns.acquire().await;
        let give_up_turn = async {
            sleep(TURN_TIME).await;
            drop(turn);
            std::future::pending().await
        };
        let loaded = tokio::select! {
            loaded = self.read(files) => loaded,
            never = give_up_turn => never,
        };
        background::release_memory_soon();
        if self.list().await? != *files {
            refuse!(Unavailable, "the files changed while they were read");
        }
        let (version, digest) = loaded?;
        let memory_bytes = files.bytes() + version.derived_bytes;
        let room = match room {
            Some(room) => Some(models.resize(model, room, memory_bytes).await?),
            None => None,
        };
        Ok(Live { version, digest, memory_bytes, terms: Terms::clone(terms), room })
    }

    async fn read(&self, files: &Listing) -> Result<(Arc<Version>, Option<String>)> {
        let (Self { server, number, .. }, place) = (*self, self.store.place(self.child));
        let (terms, files) = (self.terms.clone(), files.clone());
        let mut local = self.store.fetch(self.child, &files).await.map_err(unreadable)?;
        let examine = move || {
            if terms.is_registered {
                local.check_inside(&files, &server.settings.roots)?;
            }
            // What is checked must be what is loaded, whoever writes to the version's folder meanwhile.
            let is_pinned = terms.locked.is_some() || terms.digest.is_some();
            if is_pinned {
                local = local.into_private(&files)?;
            }
            let digest = (is_pinned || server.settings.shows_status()).then(|| digest(&local, &files)).transpose()?;
            Ok((Arc::new(local), digest))
        };
        let (local, digest) = spawn_blocking(examine).await?.map_err(unreadable)?;
        self.terms.approve(digest.as_deref())?;

        let (name, batching) = (self.model.name.clone(), self.terms.batching.clone());
        let load = move || {
            let loaded = Version::load(server, &name, number, &local.path, &place, batching.clone());
            loaded.map_err(|it| Refusal::new(it.code, it.message.replace(&*local.path.to_string_lossy(), &place)))
        };
        // Before the ports open there is nothing to give way to, and a load on demand is a request's own work.
        let is_urgent = self.terms.is_on_demand || *server.models.phase.borrow() == Phase::Starting;
        let version = if is_urgent { spawn_blocking(load).await? } else { background::run(load).await? };
        Ok((version?, digest))
    }
}

fn unreadable(error: anyhow::Error) -> Refusal {
    Refusal::new(Code::Unavailable, format_args!("{error:#}"))
}
