//! Internal to tfuse: the model server.
//!
//! Connections (`net`) carry requests to a front (`rest`, `grpc`), which decodes them for the calls that both share
//! (`api`). Those find a version (`models`), and have one of its signatures run (`run`). What is served follows a
//! catalog of `Model` resources, which flags, config files and the admin port (`admin`) write.

mod access;
mod admin;
mod api;
mod config;
mod follow;
mod grpc;
mod lifecycle;
mod lock;
mod memory;
mod metrics;
mod models;
mod net;
mod proto;
mod refusal;
pub mod replay;
mod rest;
mod run;
mod sample;

pub use lock::Lock;

use anyhow::Result;
use config::{Flags, LogFormat, Settings};
use parking_lot::RwLock;
use std::io::{self, IsTerminal};
use std::path::Path;
use std::sync::Arc;
use tfuse_registry::Catalog;
use tokio::sync::watch;
use tracing::{Level, Metadata};
use tracing_subscriber::filter::filter_fn;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;
use tracing_subscriber::{Layer, Registry, fmt};

pub type Recorder = Box<dyn Layer<Registry> + Send + Sync>;

/// TensorFlow Serving's exit status for a bad flag or a failed start.
const FAILURE: u8 = 255;

/// What all the parts of a running server share. It lasts as long as the process.
struct Server {
    settings: &'static Settings,
    catalog: Catalog,
    /// The catalog's latest revision.
    revisions: watch::Sender<u64>,
    models: models::Models,
    memory: memory::Pool,
    access: Option<access::Access>,
    lock: Option<RwLock<Arc<lock::LockFile>>>,
}

impl Server {
    fn new(settings: Settings) -> Result<&'static Self> {
        let settings: &'static Settings = Box::leak(Box::new(settings));
        let flags = &settings.flags;
        let access = flags.access_rules.as_deref().map(|path| access::Access::new(path, settings)).transpose()?;
        let lock = flags.locked.as_deref().map(lock::LockFile::read).transpose()?.map(RwLock::new);
        let history = if settings.shows_status() { flags.watch_history } else { 0 };
        let catalog = Catalog::open(flags.registry.as_deref(), history)?;
        let (models, memory) = (models::Models::new(settings), memory::Pool::new(flags.max_request_bytes));
        let revisions = watch::Sender::new(catalog.revision());
        Ok(Box::leak(Box::new(Self { settings, catalog, revisions, models, memory, access, lock })))
    }
}

/// The server's flags, for completions.
pub fn command() -> clap::Command {
    <Flags as clap::CommandFactory>::command()
}

/// Serves until a signal comes, and returns the exit status. `trace` is given `--trace`'s file, and records to it.
pub fn main(arguments: Vec<String>, trace: impl FnOnce(Option<&Path>) -> Result<Option<Recorder>>) -> u8 {
    let (flags, warnings) = match Flags::read(arguments) {
        Ok(read) => read,
        Err(usage) => {
            _ = usage.print();
            return if usage.use_stderr() { FAILURE } else { 0 };
        }
    };
    let (recorder, recording) =
        trace(flags.trace.as_deref()).map_or_else(|error| (None, Err(error)), |it| (it, Ok(())));
    start_logging(flags.log_format, recorder);
    warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
    // The object stores' client looks for one. This fails only if there is one already.
    _ = config::cryptography().install_default();
    match tfuse_tensor::traced!("serve"; recording.and_then(|()| Settings::new(flags)).and_then(lifecycle::serve)) {
        Ok(()) => 0,
        Err(error) => {
            tracing::error!("{error:#}");
            FAILURE
        }
    }
}

fn start_logging(format: Option<LogFormat>, recorder: Option<Recorder>) {
    // A log that nobody reads any more is no reason to stop serving.
    let lines = fmt::layer().with_writer(io::stderr).with_target(false).log_internal_errors(false);
    let lines = match format.unwrap_or(if io::stderr().is_terminal() { LogFormat::Text } else { LogFormat::Json }) {
        LogFormat::Text if io::stderr().is_terminal() => lines.boxed(),
        LogFormat::Text => lines.with_ansi(false).boxed(),
        LogFormat::Json => lines.json().flatten_event(true).boxed(),
    };
    let is_logged =
        |it: &Metadata| it.is_event() && it.target().starts_with(module_path!()) && *it.level() <= Level::INFO;
    tracing_subscriber::registry().with(recorder).with(lines.with_filter(filter_fn(is_logged))).init();
}
