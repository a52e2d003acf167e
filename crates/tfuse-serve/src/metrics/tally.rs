//! A signature's successful requests. Each thread counts its own until a scrape, so that none waits for another's cache.

use super::{METRICS, micros};
use parking_lot::Mutex;
use prometheus::local::{LocalHistogram, LocalIntCounter};
use std::time::Duration;
use thread_local::ThreadLocal;

/// A kind of call, as the metrics label it.
#[derive(Clone, Copy, PartialEq)]
pub struct Call {
    pub api: &'static str,
    pub runtime_api: &'static str,
    pub entrypoint: &'static str,
}

#[derive(Default)]
pub struct Tally(ThreadLocal<Mutex<Vec<Series>>>);

struct Series {
    call: Call,
    counts: [LocalIntCounter; 2],
    request_micros: LocalHistogram,
    request_seconds: LocalHistogram,
    runtime_micros: LocalHistogram,
}

impl Tally {
    /// `labels` are the model, the version and the signature.
    pub fn add(&self, labels: [&str; 3], call: Call, took: Duration, ran: Duration) {
        let mut own = self.0.get_or_default().lock();
        let position = own.iter().position(|series| series.call == call).unwrap_or_else(|| {
            own.push(Series::new(labels, call));
            own.len() - 1
        });
        let series = &own[position];
        series.counts.iter().for_each(LocalIntCounter::inc);
        series.request_micros.observe(micros(took));
        series.request_seconds.observe(took.as_secs_f64());
        series.runtime_micros.observe(micros(ran));
    }

    pub fn flush(&self) {
        self.0.iter().for_each(|own| own.lock().iter().for_each(Series::flush));
    }
}

impl Drop for Tally {
    fn drop(&mut self) {
        self.flush();
    }
}

impl Series {
    fn new(labels @ [model, version, key]: [&str; 3], call: Call) -> Self {
        Self {
            call,
            counts: [
                METRICS.request_count.with_label_values(&[model, "OK"]).local(),
                METRICS.requests.with_label_values(&[model, version, key, "OK"]).local(),
            ],
            request_micros: METRICS.request_latency.with_label_values(&[model, call.api, call.entrypoint]).local(),
            request_seconds: METRICS.request_seconds.with_label_values(&labels).local(),
            runtime_micros: METRICS.runtime_latency.with_label_values(&[model, call.runtime_api, "TF1"]).local(),
        }
    }

    fn flush(&self) {
        self.counts.iter().for_each(LocalIntCounter::flush);
        [&self.request_micros, &self.request_seconds, &self.runtime_micros].into_iter().for_each(LocalHistogram::flush);
    }
}
