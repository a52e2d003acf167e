//! Models that load on first use, and the memory that they share.

use super::{Choice, Model, Models, Version};
use crate::refusal::{Result, refuse};
use itertools::Itertools;
use parking_lot::Mutex;
use std::pin::pin;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

/// How long a load waits for the requests of the models that it displaces.
const PATIENCE: Duration = Duration::from_secs(30);
/// How often it looks again for a model to displace.
const RETRY: Duration = Duration::from_millis(20);
/// The budget is counted in these.
const UNIT_BYTES: usize = 4096;

static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);

#[derive(Default)]
pub(super) struct Demand {
    state: Mutex<Wakefulness>,
    /// In microseconds since [`EPOCH`].
    last_use: AtomicU64,
}

#[derive(Default)]
struct Wakefulness {
    is_awake: bool,
    /// The requests that wait for a load. It would be for nothing if the model slept before they had their version.
    waiting: usize,
}

struct Waiting<'a>(&'a Demand);

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.touch();
        self.0.state.lock().waiting -= 1;
    }
}

impl Demand {
    pub fn touch(&self) {
        self.last_use.store(EPOCH.elapsed().as_micros() as u64, Relaxed);
    }

    /// How much longer the model stays awake if nobody calls it. `None` if it sleeps.
    pub fn time_left(&self, idle_time: Duration) -> Option<Duration> {
        let mut state = self.state.lock();
        let idle = EPOCH.elapsed().saturating_sub(Duration::from_micros(self.last_use.load(Relaxed)));
        let left = if state.waiting > 0 { idle_time } else { idle_time.saturating_sub(idle) };
        state.is_awake &= !left.is_zero();
        state.is_awake.then_some(left)
    }
}

impl Model {
    /// Has the versions loaded, unless they are, and gives the chosen one.
    pub async fn wake(&self, choice: Choice<'_>) -> Result<Arc<Version>> {
        let _waiting = {
            let mut state = self.demand.state.lock();
            state.waiting += 1;
            if !std::mem::replace(&mut state.is_awake, true) {
                self.rouse_keeper();
            }
            Waiting(&self.demand)
        };
        self.settled().await;
        if let Err(cause) = self.check_live() {
            refuse!(Unavailable, "{cause}");
        }
        self.version(choice)
    }

    /// Returns whether it will unload.
    fn put_to_sleep(&self) -> bool {
        let mut state = self.demand.state.lock();
        if state.waiting == 0 && std::mem::take(&mut state.is_awake) {
            self.rouse_keeper();
        }
        !state.is_awake
    }

    /// The units of the budget that it holds, and will go on holding.
    fn units(&self) -> usize {
        let is_awake = self.demand.state.lock().is_awake;
        let held = self.versions.read().live.values().flat_map(|live| &live.room).map(Room::num_permits).sum();
        if is_awake { held } else { 0 }
    }
}

/// A part of the budget.
pub(super) type Room = OwnedSemaphorePermit;

pub(super) struct Budget {
    units: usize,
    free: Arc<Semaphore>,
    /// Loads take turns, so that each displaces only what it needs.
    turn: tokio::sync::Mutex<()>,
}

impl Budget {
    pub fn new(bytes: usize) -> Self {
        let units = (bytes / UNIT_BYTES).min(u32::MAX as usize);
        Self { units, free: Arc::new(Semaphore::new(units)), turn: Default::default() }
    }
}

impl Models {
    /// Room for a version whose size is yet a guess, which may be too high.
    pub(super) async fn reserve_about(&self, model: &Model, bytes: usize) -> Result<Room> {
        self.reserve(model, bytes.min(self.budget.units.saturating_sub(model.units()) * UNIT_BYTES)).await
    }

    /// Trades room for just what a version turned out to need.
    pub(super) async fn resize(&self, model: &Model, mut room: Room, bytes: usize) -> Result<Room> {
        match room.split(bytes.div_ceil(UNIT_BYTES)) {
            Some(needed) => Ok(needed),
            None => {
                // Two loads that each held some and waited for more would wait for each other.
                drop(room);
                self.reserve(model, bytes).await
            }
        }
    }

    /// Puts the least recently used models to sleep until there is room.
    async fn reserve(&self, model: &Model, bytes: usize) -> Result<Room> {
        let (Budget { units, free, turn }, needed) = (&self.budget, bytes.div_ceil(UNIT_BYTES));
        let budget = format!("--on_demand_memory, which is {} bytes", units * UNIT_BYTES);
        if needed + model.units() > *units {
            refuse!(ResourceExhausted, "its {bytes} bytes and the model's other versions do not fit in {budget}");
        }
        let make_room = async {
            let (_turn, mut room) = (turn.lock().await, pin!(Arc::clone(free).acquire_many_owned(needed as u32)));
            loop {
                if let Ok(room) = timeout(RETRY, &mut room).await {
                    return room.expect("the semaphore is never closed");
                }
                let holders = self.configured().into_iter().map(|it| (it.units(), it)).filter(|it| it.0 > 0);
                let holders = holders.sorted_by_cached_key(|(_, it)| it.demand.last_use.load(Relaxed)).collect_vec();
                let mut wanted = needed + holders.iter().map(|(held, _)| held).sum::<usize>();
                for (held, other) in holders.iter().filter(|(_, other)| other.name != model.name) {
                    if wanted > *units && other.put_to_sleep() {
                        wanted -= held;
                    }
                }
            }
        };
        match timeout(PATIENCE, make_room).await {
            Ok(room) => Ok(room),
            Err(_) => refuse!(ResourceExhausted, "other models are busy, and leave no room in {budget}"),
        }
    }
}
