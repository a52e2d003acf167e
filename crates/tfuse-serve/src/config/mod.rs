//! Flags and configuration files, checked and put in the form that the server uses.

mod batching;
mod files;
mod flags;
mod models;
mod roots;
mod tls;

pub use batching::Batching;
pub use files::{Sources, decoded, read_file, yaml_documents};
pub use flags::{Flags, LogFormat};
pub use models::{ModelList, listed_model, lone_model, models_in, models_of, parse_models};
pub use roots::Roots;
pub use tls::{Tls, cryptography};

use crate::proto::serving::MonitoringConfig;
use anyhow::{Context, Result, ensure};
use files::{read_text, text_message};
use std::path::Path;
use std::time::Duration;

const DEFAULT_METRICS_PATH: &str = "/monitoring/prometheus/metrics";

pub struct Settings {
    pub flags: Flags,
    /// For the versions that bring no parameters of their own.
    pub batching: Option<Batching>,
    pub tls: Option<Tls>,
    pub metrics_path: Option<String>,
    /// 0 is none.
    pub rest_port: u16,
    pub max_connection_age: Option<Duration>,
    pub stall_timeout: Duration,
    pub threads_per_call: usize,
    pub calls_per_version: usize,
    pub roots: Roots,
    pub on_demand_bytes: usize,
}

impl Settings {
    pub fn new(flags: Flags) -> Result<Self> {
        ensure!(!flags.use_alts_credentials, "--use_alts_credentials is not supported; use --ssl_config_file for TLS");
        ensure!(flags.port != 0 || flags.grpc_socket_path.is_some(), "gRPC needs --port or --grpc_socket_path");
        ensure!(
            flags.enable_batching || flags.batching_parameters_file.is_none(),
            "--batching_parameters_file needs --enable_batching"
        );
        let both = flags.tensorflow_session_parallelism;
        let (intra, inter) = (flags.tensorflow_intra_op_parallelism, flags.tensorflow_inter_op_parallelism);
        ensure!(
            [both, intra, inter].contains(&0),
            "give --tensorflow_session_parallelism, or the intra_op and inter_op flags, but not all three"
        );
        let threads = |own| {
            [own, both].into_iter().find(|&count| count > 0).map_or_else(tfuse_runtime::default_threads, usize::from)
        };
        let mut rest_port =
            flags.rest_api_port.unwrap_or(if flags.model.is_some() || flags.registry.is_some() { 8501 } else { 0 });
        if rest_port != 0 && rest_port == flags.port {
            tracing::error!("--rest_api_port is the same as --port, so REST is not served");
            rest_port = 0;
        }
        ensure!(
            flags.admin_port == 0 || ![flags.port, rest_port].contains(&flags.admin_port),
            "--admin_port must differ from the other ports"
        );
        if flags.registry.is_some() && flags.model_root.is_empty() {
            tracing::warn!("there is no --model_root, so the registry can have no models");
        }
        let batching = || flags.batching_parameters_file.as_deref().map_or(Ok(Batching::default()), Batching::read);
        Ok(Self {
            batching: (flags.enable_batching && !flags.enable_per_model_batching_parameters)
                .then(batching)
                .transpose()?,
            tls: flags
                .ssl_config_file
                .as_deref()
                .map(|file| tls::read(file, flags.access_rules.is_some()))
                .transpose()?,
            metrics_path: flags
                .monitoring_config_file
                .as_deref()
                .map_or(Ok(Some(DEFAULT_METRICS_PATH.into())), metrics_path)?,
            rest_port,
            max_connection_age: max_connection_age(flags.grpc_channel_arguments.as_deref().unwrap_or_default())?,
            stall_timeout: Duration::from_millis(flags.client_stall_timeout_in_ms as u64),
            threads_per_call: threads(intra),
            calls_per_version: threads(inter),
            roots: Roots::new(&flags.model_root)?,
            on_demand_bytes: flags
                .on_demand_memory
                .map_or(tfuse_runtime::default_memory_limit() / 2, |it| it.0 as usize),
            flags,
        })
    }

    /// Whether anyone can see the models' statuses.
    pub fn shows_status(&self) -> bool {
        self.flags.admin_port != 0 || self.flags.registry.is_some()
    }
}

/// A polling flag's interval. There is none for 0 or less.
pub fn interval(seconds: i32) -> Option<Duration> {
    (seconds > 0).then(|| Duration::from_secs(seconds as u64))
}

fn metrics_path(file: &Path) -> Result<Option<String>> {
    read_text(file, "MonitoringConfig", |config: MonitoringConfig| {
        let Some(config) = config.prometheus_config.filter(|config| config.enable) else { return Ok(None) };
        let path = if config.path.is_empty() { DEFAULT_METRICS_PATH.into() } else { config.path };
        ensure!(path.starts_with('/'), "the path '{path}' must start with '/'");
        Ok(Some(path))
    })
}

fn max_connection_age(channel_arguments: &str) -> Result<Option<Duration>> {
    let mut age = None;
    for argument in channel_arguments.split(',').map(str::trim).filter(|argument| !argument.is_empty()) {
        let context = || format!("--grpc_channel_arguments has '{argument}'");
        match argument.split_once('=').context("expected KEY=VALUE").with_context(context)? {
            ("grpc.max_connection_age_ms", ms) => age = Some(Duration::from_millis(ms.parse().with_context(context)?)),
            (key, _) => tracing::warn!("the channel argument {key} is ignored"),
        }
    }
    Ok(age)
}
