//! Work that must not slow requests down, on threads that run only when a processor would be idle.

use crate::refusal::{Code, Refusal, Result};
use procfs::process::Process;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::Duration;
use tokio::sync::oneshot;

/// A saturated server has no idle time, and must still be able to load. So this often, progress is checked.
const CHECK_INTERVAL: Duration = Duration::from_secs(3);
/// A thread that could run, and has run for less of the time than this, is starved.
const LEAST_SHARE: f64 = 0.1;

/// Does the work at idle priority. That cannot be raised again, so starved work starts anew on an ordinary thread.
pub async fn run<T: Send + 'static>(work: impl Fn() -> T + Clone + Send + 'static) -> Result<T> {
    let (thread_id, mut result) = start(work.clone());
    let thread_id = thread_id.await.ok();
    for checks in 1.. {
        match tokio::time::timeout(CHECK_INTERVAL, &mut result).await {
            Ok(result) => return result.map_err(|_| Refusal::new(Code::Internal, "the loading thread failed")),
            Err(_) if thread_id.is_some_and(|id| is_starved(id, CHECK_INTERVAL * checks)) => break,
            Err(_) => {}
        }
    }
    tracing::warn!("the processors are saturated, so a load starts again at ordinary priority");
    Ok(tokio::task::spawn_blocking(work).await?)
}

/// Drops something large, and gives its memory back to the system.
pub async fn dispose(garbage: impl Send + 'static, is_urgent: bool) {
    if is_urgent {
        _ = tokio::task::spawn_blocking(move || drop(garbage)).await;
    } else {
        _ = start(move || drop(garbage)).1.await;
    }
    release_memory_soon();
}

/// That walks the whole heap, so many loads in a row share one walk.
pub fn release_memory_soon() {
    static IS_DUE: AtomicBool = AtomicBool::new(false);
    if !IS_DUE.swap(true, Relaxed) {
        tokio::task::spawn_blocking(|| {
            thread::sleep(Duration::from_millis(50));
            IS_DUE.store(false, Relaxed);
            tfuse_runtime::release_free_memory();
        });
    }
}

/// Gives the thread's id, and then the result. If the thread cannot start, both channels close.
fn start<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> (oneshot::Receiver<i32>, oneshot::Receiver<T>) {
    let ((send_id, id), (send_result, result)) = (oneshot::channel(), oneshot::channel());
    _ = thread::Builder::new().name("tfuse-load".into()).stack_size(crate::lifecycle::STACK_BYTES).spawn(move || {
        _ = send_id.send(rustix::thread::gettid().as_raw_pid());
        tfuse_runtime::take_idle_priority();
        _ = send_result.send(tfuse_runtime::without_workers(work));
    });
    (id, result)
}

fn is_starved(thread_id: i32, age: Duration) -> bool {
    Process::myself().and_then(|process| process.task_from_tid(thread_id)?.stat()).is_ok_and(|stat| {
        let seconds = (stat.utime + stat.stime) as f64 / procfs::ticks_per_second() as f64;
        stat.state == 'R' && seconds < LEAST_SHARE * age.as_secs_f64()
    })
}
