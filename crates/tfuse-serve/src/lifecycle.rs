//! Starting, following files, and draining.

use crate::access::RulesFile;
use crate::config::{ModelList, Settings, Sources, interval, parse_models};
use crate::follow::follow;
use crate::lock::LockFile;
use crate::models::Phase;
use crate::net::Ports;
use crate::{Server, grpc, sample};
use anyhow::Result;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use std::future::ready;
use std::time::Duration;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

/// As a main thread has, since any of these may compile.
pub const STACK_BYTES: usize = 8 << 20;

/// For the access rules and the lock file.
const POLL_INTERVAL: Duration = Duration::from_millis(500);

pub fn serve(settings: Settings) -> Result<()> {
    let models = settings.flags.models()?;
    // Each connection is a file, and the usual limit is a thousand.
    let files = getrlimit(Resource::Nofile);
    _ = setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files });

    let server = Server::new(settings)?;
    let runtime = tokio::runtime::Builder::new_multi_thread().thread_stack_size(STACK_BYTES).enable_all().build()?;
    let result = runtime.block_on(run(server, models));
    // A load or a call may still be running, and nothing waits for it.
    runtime.shutdown_background();
    result
}

async fn run(server: &'static Server, models: ModelList) -> Result<()> {
    let flags = &server.settings.flags;
    let mut signals = Signals([signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?]);
    let ports = Ports::bind(server.settings)?;
    let grpc = grpc::router(server)?;

    // Probes take an open port to mean that the models are up.
    let start = async {
        let added = server.apply(models.clone()).await?;
        server.resume();
        server.models.settled(|_| true).await;
        follow_files(server, models);
        let (Some(_), [model]) = (&flags.model, &added[..]) else {
            // A registry's port must open whatever its models do, or nobody could mend them.
            if flags.registry.is_none() {
                server.models.first_attempt().await;
            }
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
    if server.settings.shows_status() {
        server.write_statuses().await;
        tokio::spawn(server.keep_statuses());
    }
    server.models.phase.send_replace(Phase::Serving);
    let (close, closing) = watch::channel(());
    ports.open(server, grpc, &closing)?;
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

fn follow_files(server: &'static Server, models: ModelList) {
    let flags = &server.settings.flags;
    if let Some((file, interval)) =
        flags.model_config_file.as_ref().zip(interval(flags.model_config_file_poll_wait_seconds))
    {
        let apply = move |models| async move { Ok(server.apply(models).await.map(drop)?) };
        tokio::spawn(follow("config", interval, models, |sources| sources.parse(file, parse_models), apply));
    }
    if let Some((file, access)) = flags.access_rules.as_ref().zip(server.access.as_ref()) {
        let apply = |rules| {
            *access.current.write() = rules;
            ready(Ok(()))
        };
        let read = |sources: &mut Sources| RulesFile::read(file, server.settings, sources);
        tokio::spawn(follow("rules", POLL_INTERVAL, access.current.read().clone(), read, apply));
    }
    if let Some((file, lock)) = flags.locked.as_ref().zip(server.lock.as_ref()) {
        let apply = |approved| {
            *lock.write() = approved;
            server.models.rouse();
            ready(Ok(()))
        };
        let read = |sources: &mut Sources| sources.parse(file, LockFile::parse);
        tokio::spawn(follow("lock", POLL_INTERVAL, lock.read().clone(), read, apply));
    }
}
