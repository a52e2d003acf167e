//! Starting, following the config file, and draining.

use crate::config::{ModelList, Settings, interval, models_in};
use crate::models::Phase;
use crate::net::Ports;
use crate::{Server, grpc, rest, sample};
use anyhow::Result;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use std::path::Path;
use std::time::Duration;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

/// As a main thread has, since any of these may compile.
pub const STACK_BYTES: usize = 8 << 20;

pub fn serve(settings: Settings) -> Result<()> {
    let models = settings.flags.models()?;
    // Each connection is a file, and the usual limit is a thousand.
    let files = getrlimit(Resource::Nofile);
    _ = setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files });

    let server = Server::new(settings);
    let runtime = tokio::runtime::Builder::new_multi_thread().thread_stack_size(STACK_BYTES).enable_all().build()?;
    let result = runtime.block_on(run(server, models));
    // A load or a call may still be running, and nothing waits for it.
    runtime.shutdown_background();
    result
}

async fn run(server: &'static Server, models: ModelList) -> Result<()> {
    let flags = &server.settings.flags;
    let mut signals = Signals([signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?]);
    let ports = Ports::bind(&server.settings)?;
    let routers = (grpc::router(server)?, rest::router(server));

    // Probes take an open port to mean that the models are up.
    let start = async {
        let added = server.apply(models.clone())?.settle().await;
        if let (Some(file), Some(interval)) =
            (&flags.model_config_file, interval(flags.model_config_file_poll_wait_seconds))
        {
            tokio::spawn(follow_config(server, file, interval, models));
        }
        let (Some(_), [model]) = (&flags.model, &added[..]) else {
            server.models.first_attempt().await;
            return anyhow::Ok(None);
        };
        model.check_live()?;
        let Some(address) = ports.rest_address() else { return Ok(None) };
        Ok(Some(sample::call(server, model, address).await?))
    };
    let sample = tokio::select! {
        sample = start => sample?,
        () = signals.next() => return Ok(()),
    };
    server.models.phase.send_replace(Phase::Serving);
    let (close, closing) = watch::channel(());
    ports.open(server, routers.0, routers.1, &closing)?;
    drop(closing);
    sample.iter().for_each(sample::Sample::print);

    signals.next().await;
    tokio::select! {
        () = drain(server, close) => {}
        () = signals.next() => tracing::warn!("stopping at once, on a second signal"),
    }
    flags.grpc_socket_path.iter().for_each(|path| _ = std::fs::remove_file(path));
    Ok(())
}

struct Signals([Signal; 2]);

impl Signals {
    async fn next(&mut self) {
        let [terminate, interrupt] = &mut self.0;
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    }
}

async fn drain(server: &Server, close: watch::Sender<()>) {
    let flags = &server.settings.flags;
    tracing::info!("draining");
    server.models.phase.send_replace(Phase::Draining);
    sleep(Duration::from_secs(flags.drain_delay_seconds.into())).await;
    close.send_replace(());
    match timeout(Duration::from_secs(flags.drain_timeout_seconds.into()), close.closed()).await {
        Ok(()) => tracing::info!("stopped"),
        Err(_) => tracing::warn!(connections = close.receiver_count(), "stopped after --drain_timeout_seconds"),
    }
}

/// Applies the file whenever it says something new. While it is refused, the models stay as they are.
async fn follow_config(server: &'static Server, file: &'static Path, interval: Duration, mut applied: ModelList) {
    let mut reported = String::new();
    loop {
        sleep(interval).await;
        let reload = async {
            let models = tokio::task::spawn_blocking(|| models_in(file)).await??;
            if models != applied {
                server.apply(models.clone())?;
                tracing::info!(models = models.len(), "the config file has changed");
                applied = models;
            }
            anyhow::Ok(())
        };
        let error = reload.await.err().map(|error| format!("{error:#}")).unwrap_or_default();
        if !error.is_empty() && error != reported {
            tracing::error!(error, "the config file is refused, so the models stay as they are");
        }
        reported = error;
    }
}
