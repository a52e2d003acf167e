//! Files that take effect while the server runs.

use crate::config::Sources;
use anyhow::Result;
use std::sync::Arc;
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
    read: impl Fn(&mut Sources) -> Result<T> + Copy + Send + 'static,
    apply: impl Fn(T) -> Applied,
) {
    // While these stay the same there is nothing to do.
    let (mut handled, mut reported) = (None, String::new());
    loop {
        sleep(interval).await;
        if let Some(sources) = &handled
            && are_unchanged(sources).await
        {
            continue;
        }
        let parse = move || {
            let mut sources = Sources::default();
            (read(&mut sources), Some(Arc::new(sources)))
        };
        let parsed;
        (parsed, handled) = spawn_blocking(parse).await.unwrap_or_else(|error| (Err(error.into()), None));
        let outcome = match parsed {
            Ok(new) if new == current => Ok(()),
            Ok(new) => {
                sleep(SETTLING_TIME).await;
                // What cannot be applied now is tried again, since a label may only be waiting for its version.
                let Some(sources) = handled.take() else { continue };
                if !are_unchanged(&sources).await {
                    continue;
                }
                apply(new.clone()).await.map(|()| {
                    tracing::info!("the {what} file has changed");
                    (current, handled) = (new, Some(sources));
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

async fn are_unchanged(sources: &Arc<Sources>) -> bool {
    let sources = Arc::clone(sources);
    spawn_blocking(move || sources.are_unchanged()).await.unwrap_or(false)
}
