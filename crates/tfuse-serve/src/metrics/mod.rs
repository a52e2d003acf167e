//! Prometheus metrics: those that TensorFlow Serving has, under its names, and tfuse's own.

mod tally;

pub use tally::{Call, Tally};

use prometheus::core::{Collector, MetricVec, MetricVecBuilder};
use prometheus::process_collector::ProcessCollector;
use prometheus::{HistogramOpts, HistogramVec, IntCounterVec, IntGaugeVec, Opts, Registry, TextEncoder};
use std::sync::LazyLock;
use std::time::Duration;

pub static METRICS: LazyLock<Metrics> = LazyLock::new(Metrics::new);

const BY_SIGNATURE: [&str; 3] = ["model", "version", "signature"];

pub struct Metrics {
    registry: Registry,

    pub request_count: IntCounterVec,
    pub request_latency: HistogramVec,
    pub runtime_latency: HistogramVec,
    pub example_counts: HistogramVec,
    pub example_total: IntCounterVec,
    pub warmup_latency: HistogramVec,
    pub warmup_records: IntCounterVec,
    pub queuing_latency: HistogramVec,
    pub input_batch_size: HistogramVec,
    pub processed_batch_size: HistogramVec,
    pub padding_size: HistogramVec,
    pub batches_run: IntCounterVec,
    pub load_attempts: IntCounterVec,
    pub load_latency: IntCounterVec,

    pub requests: IntCounterVec,
    pub request_seconds: HistogramVec,
    pub batch_rows: HistogramVec,
    pub load_failures: IntCounterVec,
    pub access_denials: IntCounterVec,
}

impl Metrics {
    fn new() -> Self {
        let registry = Registry::new();
        let register = |collector: Box<dyn Collector>| registry.register(collector).expect("the names are distinct");
        register(Box::new(ProcessCollector::for_self()));
        let counter = |name: &str, help: &str, labels: &[&str]| {
            let counter = IntCounterVec::new(Opts::new(name, help), labels).expect("the names are valid");
            register(Box::new(counter.clone()));
            counter
        };
        let histogram = |name: &str, help: &str, labels: &[&str], (first, factor, count): (f64, f64, i32)| {
            let bounds = (0..count).map(|power| first * factor.powi(power)).collect();
            let histogram = HistogramVec::new(HistogramOpts::new(name, help).buckets(bounds), labels);
            let histogram = histogram.expect("the names are valid");
            register(Box::new(histogram.clone()));
            histogram
        };
        let serving = |name| format!(":tensorflow:serving:{name}");
        let batching = |name| format!(":tensorflow:serving:batching_session:{name}");
        let loading = |name| format!(":tensorflow:cc:saved_model:{name}");
        let (micros, sizes, by_path) = ((10.0, 1.8, 33), (1.0, 2.0, 15), ["model_path", "status"]);
        Self {
            request_count: counter(&serving("request_count"), "Requests", &["model_name", "status"]),
            request_latency: histogram(
                &serving("request_latency"),
                "Microseconds to answer",
                &["model_name", "API", "entrypoint"],
                micros,
            ),
            runtime_latency: histogram(
                &serving("runtime_latency"),
                "Microseconds to run",
                &["model_name", "API", "runtime"],
                micros,
            ),
            example_counts: histogram(&serving("request_example_counts"), "Examples in a request", &["model"], sizes),
            example_total: counter(&serving("request_example_count_total"), "Examples", &["model"]),
            warmup_latency: histogram(&serving("model_warmup_latency"), "Microseconds to warm up", &by_path, micros),
            warmup_records: counter(&serving("model_warmup_records_read"), "Warm-up records", &by_path),
            queuing_latency: histogram(
                &batching("queuing_latency"),
                "Microseconds waited",
                &["thread_pool_name"],
                (100.0, 1.2, 52),
            ),
            input_batch_size: histogram(&batching("input_batch_size"), "Rows in a request", &[], sizes),
            processed_batch_size: histogram(&batching("processed_batch_size"), "Rows in a batch", &[], sizes),
            padding_size: histogram(
                &batching("padding_size"),
                "Rows added, which are none",
                &["execution_batch_size"],
                sizes,
            ),
            batches_run: counter(&batching("wrapped_run_count"), "Batches", &[]),
            load_attempts: counter(&loading("load_attempt_count"), "Loads", &by_path),
            load_latency: counter(&loading("load_latency"), "Microseconds spent loading", &["model_path"]),
            requests: counter(
                "tfuse_requests_total",
                "Requests that reached a signature",
                &[&BY_SIGNATURE[..], &["code"]].concat(),
            ),
            request_seconds: histogram(
                "tfuse_request_duration_seconds",
                "Time to answer",
                &BY_SIGNATURE,
                (1e-5, 2.0, 23),
            ),
            batch_rows: histogram("tfuse_batch_rows", "Rows in a batch", &BY_SIGNATURE, sizes),
            load_failures: counter("tfuse_load_failures_total", "Failed loads", &["model"]),
            access_denials: counter("tfuse_access_denials_total", "Denied requests", &["protocol", "reason"]),
            registry,
        }
    }

    /// Drops the series of a version that has gone, so that there are no more of them than are served.
    pub fn forget(&self, model: &str, version: &str) {
        forget(&self.requests, model, version);
        forget(&self.request_seconds, model, version);
        forget(&self.batch_rows, model, version);
    }

    /// The text format, given each live version's model, number and waiting requests.
    pub fn render<'a>(&self, live: impl Iterator<Item = (&'a str, &'a str, usize)>) -> prometheus::Result<String> {
        let options = Opts::new("tfuse_queued_requests", "Requests that wait for a live version");
        let queued = IntGaugeVec::new(options, &BY_SIGNATURE[..2])?;
        live.for_each(|(model, version, count)| queued.with_label_values(&[model, version]).set(count as i64));
        let mut families = self.registry.gather();
        families.extend(queued.collect().into_iter().filter(|family| !family.get_metric().is_empty()));
        TextEncoder::new().encode_to_string(&families)
    }
}

fn forget<T: MetricVecBuilder>(family: &MetricVec<T>, model: &str, version: &str) {
    for series in family.collect().iter().flat_map(|family| family.get_metric()) {
        let labels: std::collections::HashMap<_, _> =
            series.get_label().iter().map(|label| (label.name(), label.value())).collect();
        if (labels["model"], labels["version"]) == (model, version) {
            // It fails only if the series has gone already.
            _ = family.remove(&labels);
        }
    }
}

/// The labels of a metric that has none.
pub const UNLABELLED: &[&str] = &[];

pub fn micros(duration: Duration) -> f64 {
    duration.as_secs_f64() * 1e6
}
