//! A worker thread, and the seat at which it is offered jobs.

use super::share::Share;
use super::{Job, Pool};
use crate::FlushDenormals;
use std::ptr::null_mut;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicPtr};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

/// How long a worker waits for the next job before it parks.
pub(super) const SPIN_TIME: Duration = Duration::from_micros(150);

/// A waiting thread yields after this many spins, in case the thread that it waits for needs its core.
const SPINS_PER_YIELD: usize = 1024;

/// Stands in a seat's offer while its worker takes part in a job.
const TAKEN: *mut () = std::ptr::dangling_mut();

/// What a caller and one participant exchange, alone on a pair of cache lines, which are fetched together.
#[derive(Default)]
#[repr(align(128))]
pub(super) struct Seat {
    /// Null, a [`Job`], or [`TAKEN`].
    offer: AtomicPtr<()>,
    pub(super) share: Share,
}

impl Seat {
    /// # Safety
    /// The seat has no offer, and the job stays in place until [`Self::withdraw`] returns.
    pub(super) unsafe fn offer(&self, job: &Job) {
        self.offer.store(std::ptr::from_ref(job).cast_mut().cast(), Release);
    }

    /// Takes the offer back if the worker has not come for it, and otherwise waits until it has left the job.
    pub(super) fn withdraw(&self) {
        let is_withdrawn = || match self.offer.load(Acquire) {
            TAKEN => false,
            offer => offer.is_null() || self.offer.compare_exchange(offer, null_mut(), Relaxed, Relaxed).is_ok(),
        };
        while !spin_until(is_withdrawn) {}
    }

    /// Takes part in the job on offer, if there is one.
    fn accept(&self, pool: &Pool, participant: usize) -> bool {
        let offer = self.offer.load(Relaxed);
        if offer.is_null() {
            return false;
        }
        let Ok(job) = self.offer.compare_exchange(offer, TAKEN, Acquire, Relaxed) else { return false };
        // SAFETY: only this thread stores `TAKEN`, so this was a job on offer, and `withdraw` waits for the store below.
        let job = unsafe { &*job.cast::<Job>() };
        job.claims(pool, participant).for_each(|tasks| (job.work)(tasks, participant));
        self.offer.store(null_mut(), Release);
        true
    }
}

#[derive(Default)]
pub(super) struct Worker {
    is_awake: AtomicBool,
    /// `None` if it could not start, in which case others steal all its tasks.
    thread: OnceLock<Option<Thread>>,
}

impl Worker {
    pub(super) fn is_awake(&self) -> bool {
        self.is_awake.load(Relaxed)
    }

    pub(super) fn wake(&'static self, pool: &'static Pool, participant: usize) {
        if self.is_awake() || self.is_awake.swap(true, SeqCst) {
            return;
        }
        let start = || {
            let builder = thread::Builder::new().name(format!("tfuse-{participant}"));
            Some(builder.spawn(move || self.serve(pool, participant)).ok()?.thread().clone())
        };
        self.thread.get_or_init(start).iter().for_each(Thread::unpark);
    }

    fn serve(&self, pool: &Pool, participant: usize) {
        let _flushing = FlushDenormals::start();
        let seat = &pool.seats[participant];
        let mut idle_since = None;
        loop {
            if spin_until(|| seat.accept(pool, participant)) {
                idle_since = None;
            } else if idle_since.get_or_insert_with(Instant::now).elapsed() >= SPIN_TIME {
                self.sleep(seat);
                idle_since = None;
            }
        }
    }

    fn sleep(&self, seat: &Seat) {
        // With the caller's fence, either it sees that this worker sleeps or this worker sees its offer.
        self.is_awake.store(false, SeqCst);
        if !seat.offer.load(SeqCst).is_null() {
            self.is_awake.store(true, Relaxed);
        }
        while !self.is_awake() {
            thread::park();
        }
    }
}

/// Spins for a short while, and yields if that was not enough.
fn spin_until(mut is_done: impl FnMut() -> bool) -> bool {
    for _ in 0..SPINS_PER_YIELD {
        if is_done() {
            return true;
        }
        std::hint::spin_loop();
    }
    thread::yield_now();
    false
}
