//! The command line, which takes that of `tensorflow_model_server`.

use bytesize::ByteSize;
use clap::builder::{BoolishValueParser, RangedU64ValueParser};
use clap::{Arg, ArgAction, Command, CommandFactory, FromArgMatches};
use std::path::PathBuf;

/// TensorFlow Serving's flags that mean nothing here.
const IRRELEVANT: &[&str] = &[
    "enable_grpc_healthcheck_service",
    "enable_profiler",
    "flush_filesystem_caches",
    "grpc_max_threads",
    "num_load_threads",
    "num_tflite_interpreters_per_pool",
    "num_tflite_pools",
    "num_unload_threads",
    "per_process_gpu_memory_fraction",
    "remove_unused_fields_from_bundle_metagraph",
    "rest_api_num_threads",
    "skip_initialize_tpu",
    "tensorflow_session_config_file",
    "thread_pool_factory_config_file",
    "xla_cpu_compilation_enabled",
    "xla_gpu_compilation_enabled",
];

/// Those that can change its answers, with what happens instead.
const UNHEEDED: &[(&str, &str)] = &[
    ("mixed_precision", "every op runs in the dtype that the model gives it"),
    ("platform_config_file", "tags, batching, warm-up and threads come from the other flags"),
    ("prefer_tflite_model", "the SavedModel is served"),
];

/// An unset variable must not turn these off.
const GUARDS: &[&str] = &["access_rules", "locked"];

/// The releases whose protocols and answers the server matches. Scripts look for these two lines.
const VERSION: &str =
    concat!(env!("CARGO_PKG_VERSION"), "\nTensorFlow ModelServer: 2.20.0-tfuse\nTensorFlow Library: 2.21.0-tfuse");

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

/// Serves models over gRPC and REST. It takes the flags, config files and model folders of TensorFlow Serving.
#[derive(clap::Parser)]
#[command(name = "tfuse", bin_name = "tfuse serve", version = VERSION, rename_all = "snake_case")]
#[command(after_help = "Examples:
  tfuse serve examples/digits/model --host 127.0.0.1
  tfuse serve --model_name=ranker --model_base_path=/models/ranker --rest_api_port=8501")]
#[command(args_override_self = true, allow_negative_numbers = true, no_binary_name = true)]
pub struct Flags {
    /// A SavedModel, a GraphDef or a folder of numbered versions, to serve on ports 8500 and 8501
    pub model: Option<String>,

    /// The name of the one model [default: that of MODEL, or `default`]
    #[arg(long, help_heading = "Models")]
    pub model_name: Option<String>,
    /// The one model's folder of numbered versions, or an s3://, gs:// or az:// URL
    #[arg(long, help_heading = "Models")]
    pub model_base_path: Option<String>,
    /// A list of models, which wins over --model_base_path
    #[arg(long, help_heading = "Models")]
    pub model_config_file: Option<PathBuf>,
    /// How often to read that file again; 0 is never
    #[arg(long, default_value_t = 0, help_heading = "Models")]
    pub model_config_file_poll_wait_seconds: i32,
    /// How often to look for versions; 0 is only once
    #[arg(long, default_value_t = 1, help_heading = "Models")]
    pub file_system_poll_wait_seconds: i32,
    /// How often to try a failed version again while its files stay the same; below 0 is for ever
    #[arg(long, default_value_t = 5, help_heading = "Models")]
    pub max_num_load_retries: i32,
    /// The time between those tries
    #[arg(long, default_value_t = 60_000_000, help_heading = "Models")]
    pub load_retry_interval_micros: u64,
    /// The tags of the graph to serve, between commas [default: serve, or the only graph's]
    #[arg(long, visible_alias = "tags", help_heading = "Models")]
    pub saved_model_tags: Option<String>,
    /// Run the requests in assets.extra/tf_serving_warmup_requests before a version goes live
    #[arg(long, default_value_t = true, help_heading = "Models")]
    pub enable_model_warmup: bool,
    /// How often to run each of them; 0 is once
    #[arg(long, default_value_t = 0, help_heading = "Models")]
    pub num_request_iterations_for_warmup: u32,
    /// Let a reloaded config give a new label to a version that is not live
    #[arg(long, help_heading = "Models")]
    pub allow_version_labels_for_unavailable_models: bool,
    /// Accept HandleReloadConfigRequest from other hosts than this one
    #[arg(long, help_heading = "Models")]
    pub allow_remote_config_reload: bool,

    /// A folder that keeps the Model resources which the admin port is given
    #[arg(long, value_name = "DIR", help_heading = "Registry")]
    pub registry: Option<PathBuf>,
    /// The port for kubectl, on loopback unless there are access rules; 0 is none
    #[arg(long, default_value_t = 0, help_heading = "Registry")]
    pub admin_port: u16,
    /// A folder or URL under which clients' base paths must lie. It may be repeated
    #[arg(long, value_name = "DIR", help_heading = "Registry")]
    pub model_root: Vec<String>,
    /// The memory for all models that load on demand, such as 4GiB [default: half of the memory]
    #[arg(long, value_name = "BYTES", help_heading = "Registry")]
    pub on_demand_memory: Option<ByteSize>,
    /// How many changes are kept for watches and paged lists
    #[arg(long, default_value_t = 10_000, value_parser = up_to(i32::MAX), help_heading = "Registry")]
    pub watch_history: usize,

    /// Load only the versions in this file from `tfuse lock`, which is read again when it changes
    #[arg(long, value_name = "FILE", help_heading = "Trust")]
    pub locked: Option<PathBuf>,
    /// Istio AuthorizationPolicies in YAML, for every port, which are read again when they change
    #[arg(long, value_name = "FILE", help_heading = "Trust")]
    pub access_rules: Option<PathBuf>,
    /// How many proxies in front add to X-Forwarded-For, for remoteIpBlocks
    #[arg(long, default_value_t = 0, help_heading = "Trust")]
    pub trusted_proxies: usize,

    /// The address to listen on [default: every interface]
    #[arg(long, value_name = "ADDRESS", help_heading = "Network")]
    pub host: Option<String>,
    /// gRPC's port; with --grpc_socket_path, 0 is none
    #[arg(long, default_value_t = 8500, help_heading = "Network")]
    pub port: u16,
    /// A Unix socket for gRPC
    #[arg(long, help_heading = "Network")]
    pub grpc_socket_path: Option<PathBuf>,
    /// The port for REST and metrics; 0 is none [default: 8501 with MODEL or --registry, or 0]
    #[arg(long, help_heading = "Network")]
    pub rest_api_port: Option<u16>,
    /// Keys and certificates for TLS, on every port
    #[arg(long, help_heading = "Network")]
    pub ssl_config_file: Option<PathBuf>,
    /// Pairs of KEY=VALUE between commas, of which grpc.max_connection_age_ms is heeded
    #[arg(long, help_heading = "Network")]
    pub grpc_channel_arguments: Option<String>,
    /// Let pages of any origin call /v1
    #[arg(long, help_heading = "Network")]
    pub rest_api_enable_cors_support: bool,
    /// Put gRPC replies' numbers in tensor_content
    #[arg(long, help_heading = "Network")]
    pub enable_serialization_as_tensor_content: bool,
    /// Refuse a call whose signature declares another method
    #[arg(long, help_heading = "Network")]
    pub enable_signature_method_name_check: bool,
    #[arg(long, hide = true)]
    pub use_alts_credentials: bool,

    /// Join concurrent requests, where the compiler proves that this changes no answer
    #[arg(long, help_heading = "Work")]
    pub enable_batching: bool,
    /// The sizes and timeout of batches
    #[arg(long, help_heading = "Work")]
    pub batching_parameters_file: Option<PathBuf>,
    /// Take those from each version's batching_params.pbtxt, and do not batch a version that has none
    #[arg(long, help_heading = "Work")]
    pub enable_per_model_batching_parameters: bool,
    /// The most threads that work on one call; 0 is one for each processor
    #[arg(long, visible_alias = "threads", default_value_t = 0, help_heading = "Work")]
    pub tensorflow_intra_op_parallelism: u16,
    /// The most calls that a version runs at once; 0 is one for each processor
    #[arg(long, default_value_t = 0, help_heading = "Work")]
    pub tensorflow_inter_op_parallelism: u16,
    /// Stands for both
    #[arg(long, default_value_t = 0, help_heading = "Work")]
    pub tensorflow_session_parallelism: u16,

    /// The time that a REST request may wait and run; 0 is any
    #[arg(long, default_value_t = 30_000, help_heading = "Limits")]
    pub rest_api_timeout_in_ms: u32,
    /// The most bytes in a request's body, and in the tensors that it claims
    #[arg(long, default_value_t = 256 << 20, value_parser = up_to(i32::MAX), help_heading = "Limits")]
    pub max_request_bytes: usize,
    /// The most requests that wait for one version
    #[arg(long, default_value_t = 1024, help_heading = "Limits")]
    pub max_queued_requests: usize,
    /// How long a client may stall in the middle of a request
    #[arg(long, default_value_t = 5000, value_parser = up_to(i32::MAX), help_heading = "Limits")]
    pub client_stall_timeout_in_ms: usize,

    /// After SIGTERM, how long to go on accepting connections while reporting not ready
    #[arg(long, default_value_t = 0, help_heading = "Operation")]
    pub drain_delay_seconds: u32,
    /// After that, how long requests may take to finish
    #[arg(long, default_value_t = 30, help_heading = "Operation")]
    pub drain_timeout_seconds: u32,
    /// Moves Prometheus's metrics, or turns them off
    #[arg(long, help_heading = "Operation")]
    pub monitoring_config_file: Option<PathBuf>,
    /// [default: text on a terminal, and else json]
    #[arg(long, help_heading = "Operation")]
    pub log_format: Option<LogFormat>,
    /// Record loads and calls in a file that Perfetto opens, which is written when the server stops
    #[arg(long, value_name = "FILE")]
    pub trace: Option<PathBuf>,
}

fn up_to(most: i32) -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(1..=most as u64)
}

impl Flags {
    /// Also gives a warning for each flag that was passed over and may matter.
    pub fn read(arguments: Vec<String>) -> Result<(Self, Vec<String>), clap::Error> {
        let is_switch = |flag: &Arg| matches!(flag.get_action(), ArgAction::SetTrue);
        let mut command = Self::command().mut_args(|flag| if is_switch(&flag) { taking_a_value(flag) } else { flag });
        command.build();
        let (known, warnings) = sift(&command, arguments);
        Ok((Self::from_arg_matches(&command.try_get_matches_from(known)?)?, warnings))
    }
}

/// Makes a switch take `=true` and `=false` too.
fn taking_a_value(switch: Arg) -> Arg {
    let switch = if switch.get_default_values().is_empty() { switch.default_value("false") } else { switch };
    let switch = switch.action(ArgAction::Set).num_args(0..=1).require_equals(true).default_missing_value("true");
    switch.value_name("BOOL").value_parser(BoolishValueParser::new()).hide_possible_values(true)
}

/// Leaves the flags that `command` knows. Deployments pass `--flag=$UNSET` for "none", which undoes earlier values.
fn sift(command: &Command, arguments: Vec<String>) -> (Vec<String>, Vec<String>) {
    let (mut known, mut warnings) = (Vec::<String>::new(), Vec::new());
    let is_option =
        |argument: &String| argument.starts_with("--model_base_path") || argument.starts_with("--model_config_file");
    let (names_models, mut arguments) = (arguments.iter().any(is_option), arguments.into_iter().peekable());
    while let Some(argument) = arguments.next() {
        let short = argument.strip_prefix('-').filter(|flag| flag.contains('='));
        let Some(flag) = argument.strip_prefix("--").or(short).filter(|flag| !flag.is_empty()) else {
            known.push(argument);
            continue;
        };
        let (name, value) = flag.split_at(flag.find('=').unwrap_or(flag.len()));
        let name = name.replace('-', "_");
        let is_named = |flag: &&Arg| flag.get_long_and_visible_aliases().is_some_and(|names| names.contains(&&*name));
        if let Some(flag) = command.get_arguments().find(is_named) {
            if value == "=" && flag.get_default_values().is_empty() && !GUARDS.contains(&&*name) {
                known.retain(|earlier| !earlier.starts_with(&format!("--{name}=")));
            } else {
                known.push(format!("--{name}{value}"));
            }
            continue;
        }
        // Its value may be the next word, where that cannot be a model.
        arguments.next_if(|next| names_models && value.is_empty() && !next.starts_with('-'));
        if let Some((_, instead)) = UNHEEDED.iter().find(|(unheeded, _)| *unheeded == name) {
            warnings.extend((!matches!(value, "=" | "=false")).then(|| format!("--{name} is ignored: {instead}")));
        } else if !IRRELEVANT.contains(&&*name) {
            warnings.push(format!("the unknown flag --{name} is ignored; see `tfuse serve --help` for usage"));
        }
    }
    (known, warnings)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(line: &str) -> (Flags, Vec<String>) {
        Flags::read(line.split_whitespace().map(str::to_owned).collect()).unwrap()
    }

    #[test]
    fn flags_follow_tensorflow_servings_rules() {
        let (flags, warnings) = read(
            "--port=1 --port=2 --enable_batching --enable_model_warmup=false --ssl_config_file=a --ssl_config_file= \
             --num_load_threads=3 --colour=red --prefer_tflite_model --rest-api-port 3 --max_num_load_retries=-1 here",
        );
        assert_eq!((flags.port, flags.rest_api_port, flags.max_num_load_retries), (2, Some(3), -1));
        assert!(flags.enable_batching && !flags.enable_model_warmup && !flags.rest_api_enable_cors_support);
        assert_eq!((flags.ssl_config_file, flags.model.as_deref()), (None, Some("here")));
        assert!(matches!(&warnings[..], [first, second] if first.contains("--colour") && second.contains("tflite")));
        assert_eq!(read("--colour red -v=1 --num_load_threads 4 --model_base_path=m").0.model, None);
        assert!(read("").0.enable_model_warmup);
    }

    #[test]
    fn the_other_commands_flags_mean_the_same_here() {
        let (flags, warnings) = read("model --threads 3 --tags=a,b");
        assert_eq!((flags.tensorflow_intra_op_parallelism, flags.saved_model_tags.as_deref()), (3, Some("a,b")));
        assert!(warnings.is_empty());
    }
}
