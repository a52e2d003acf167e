//! Files that take effect while the server runs.

use anyhow::Result;
use std::time::Duration;
use tokio::task::spawn_blocking;
use tokio::time::sleep;

/// A file that is being written may be valid at some point short of its end, so a change must last this long.
const SETTLING_TIME: Duration = Duration::from_millis(100);

/// Applies what `read` gives whenever that is new. While it is refused, the old stays in force.
pub async fn follow<T: Clone + PartialEq + Send + 'static, Applied: Future<Output = Result<()>>>(
    what: &'static str,
    interval: Duration,
    mut current: T,
    read: impl Fn() -> Result<T> + Copy + Send + 'static,
    apply: impl Fn(T) -> Applied,
) {
    let mut reported = String::new();
    loop {
        sleep(interval).await;
        let outcome = match spawn_blocking(read).await.unwrap_or_else(|error| Err(error.into())) {
            Ok(new) if new == current => Ok(()),
            Ok(new) => {
                sleep(SETTLING_TIME).await;
                if !spawn_blocking(read).await.is_ok_and(|again| again.is_ok_and(|again| again == new)) {
                    continue;
                }
                apply(new.clone()).await.map(|()| {
                    tracing::info!("the {what} file has changed");
                    current = new;
                })
            }
            Err(error) => Err(error),
        };
        let error = outcome.err().map(|error| format!("{error:#}")).unwrap_or_default();
        if !error.is_empty() && error != reported {
            tracing::error!(error, "the {what} file is refused, so the old one stays in force");
        }
        reported = error;
    }
}
