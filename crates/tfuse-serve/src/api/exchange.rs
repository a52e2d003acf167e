//! One request from start to end: its deadline, its memory, the version that it keeps loaded, and its metrics.

use super::{Method, Target};
use crate::Server;
use crate::access::Caller;
use crate::memory::Allowance;
use crate::metrics::{Call, METRICS, micros};
use crate::models::Version;
use crate::refusal::{Code, Refusal, Result, code_name, require};
use crate::run::{Inputs, Runner};
use std::sync::Arc;
use std::time::{Duration, Instant};
use tfuse::{RunOptions, Tensor};

/// Protocol buffers' own limit, which REST shares.
const MAX_OUTPUT_BYTES: usize = i32::MAX as usize;

/// For each call. One that never ended would hold up all later versions.
const WARM_UP_TIME: Duration = Duration::from_secs(120);

#[derive(Clone, Copy, PartialEq)]
pub enum Front {
    Grpc,
    Rest,
    /// Runs on the loading thread, whatever model it names, and is not counted.
    WarmUp,
}

pub struct Exchange {
    pub server: &'static Server,
    pub caller: Caller,
    pub allowance: Allowance,
    pub deadline: Option<Instant>,
    front: Front,
    method: Method,
    started: Instant,
    /// The time that its calls took.
    ran: Duration,
    /// The name of a known model for which no version was found. Unknown names would make series without end.
    model: String,
    version: Option<Arc<Version>>,
    runner: Option<Arc<Runner>>,
    /// If the client leaves, the exchange is dropped unfinished.
    outcome: Code,
}

impl Exchange {
    pub fn new(server: &'static Server, caller: Caller, front: Front, method: Method) -> Self {
        let (allowance, started, model) = (server.memory.allowance(), Instant::now(), String::new());
        let (deadline, version, runner, outcome) = (None, None, None, Code::Cancelled);
        Self {
            server,
            caller,
            allowance,
            deadline,
            front,
            method,
            started,
            ran: Duration::ZERO,
            model,
            version,
            runner,
            outcome,
        }
    }

    pub fn warm_up(server: &'static Server, version: Arc<Version>) -> Self {
        let mut exchange = Self::new(server, Caller::default(), Front::WarmUp, Method::Predict);
        exchange.version = Some(version);
        exchange
    }

    /// Sets the deadline this far from now.
    pub fn limit_time(&mut self, time: Duration) {
        self.deadline = Instant::now().checked_add(time);
    }

    pub fn is_counted(&self) -> bool {
        self.front != Front::WarmUp
    }

    pub fn note_model(&mut self, name: &str) {
        if self.server.models.get(name).is_some() {
            name.clone_into(&mut self.model);
        }
    }

    /// All of a request's calls go to the version that it first finds.
    pub async fn version(&mut self, target: Result<Target<'_>>) -> Result<Arc<Version>> {
        if let Some(version) = &self.version {
            return Ok(Arc::clone(version));
        }
        let target = target?;
        let found = self.server.version(&self.caller, target, self.deadline).await;
        let version = found.inspect_err(|_| self.note_model(target.model))?;
        Ok(Arc::clone(self.version.insert(version)))
    }

    pub fn runner(&mut self, version: &Version, key: &str, method: Method) -> Result<Arc<Runner>> {
        let is_grpc_predict = method == Method::Predict && self.front != Front::Rest;
        let runner =
            version.runner(key, if is_grpc_predict { Code::FailedPrecondition } else { Code::InvalidArgument })?;
        self.runner = Some(Arc::clone(runner));
        if self.server.settings.flags.enable_signature_method_name_check {
            let declared = &version.definitions[&runner.key].method_name;
            let predicts = !matches!(method, Method::Classify | Method::Regress);
            let allowed = if predicts { &[Method::Predict, Method::Classify, Method::Regress][..] } else { &[method] };
            require!(
                allowed.iter().any(|method| method.signature_method() == declared),
                "signature '{}' has the method_name '{declared}', not '{}'",
                runner.key,
                method.signature_method()
            );
        }
        Ok(Arc::clone(runner))
    }

    /// Takes memory that a request asks for with fewer bytes of its own.
    pub fn claim(&self, what: &str, bytes: usize) -> Result<()> {
        let limit = self.server.settings.flags.max_request_bytes;
        require!(bytes <= limit, "{what} would take {bytes} bytes, over the limit of {limit} (--max_request_bytes)");
        self.allowance.grow(bytes)
    }

    /// Gives the outputs, and their size in bytes.
    pub async fn run(&mut self, runner: &Arc<Runner>, inputs: Inputs) -> Result<(Vec<Tensor>, usize)> {
        let started = Instant::now();
        let outputs = if self.is_counted() {
            runner.run(inputs, self.deadline).await?
        } else {
            runner.call(&inputs, RunOptions::new().deadline(started + WARM_UP_TIME))?
        };
        self.ran += started.elapsed();
        let bytes = outputs.iter().map(|output| tfuse::internal::unwrap(output.clone()).byte_size()).sum();
        if bytes > MAX_OUTPUT_BYTES {
            return Err(Refusal::too_large(format_args!("the outputs take {bytes} bytes, over the limit of 2 GiB")));
        }
        Ok((outputs, bytes))
    }

    /// A runner for only the named outputs.
    pub async fn filter(&self, runner: Arc<Runner>, outputs: &[String]) -> Result<Arc<Runner>> {
        if outputs.is_empty() {
            Ok(runner)
        } else if self.is_counted() {
            runner.filtered(outputs, self.deadline).await
        } else {
            runner.filtered_now(outputs)
        }
    }

    pub fn finish<T>(mut self, result: Result<T>) -> Result<T> {
        self.outcome = result.as_ref().map_or_else(|refusal| refusal.code, |_| Code::Ok);
        result.inspect_err(|refusal| {
            if refusal.code == Code::Internal {
                tracing::error!(model = self.model(), error = refusal.message, "a request failed");
            }
        })
    }

    fn model(&self) -> &str {
        self.version.as_ref().map_or(&self.model, |version| &version.station.model)
    }
}

impl Drop for Exchange {
    fn drop(&mut self) {
        if !self.is_counted() {
            return;
        }
        let (outcome, took) = (code_name(self.outcome), self.started.elapsed());
        let (api, entrypoint) =
            (self.method.label(self.front), if self.front == Front::Grpc { "GRPC" } else { "REST" });
        if let (Some(runner), Code::Ok) = (&self.runner, self.outcome) {
            let call = Call { api, runtime_api: self.method.label(Front::Grpc), entrypoint };
            return runner.tally.add(runner.labels(), call, took, self.ran);
        }
        METRICS.request_count.with_label_values(&[self.model(), outcome]).inc();
        if let Some([model, version, key]) = self.runner.as_ref().map(|runner| runner.labels()) {
            METRICS.requests.with_label_values(&[model, version, key, outcome]).inc();
        } else if self.outcome == Code::Ok {
            METRICS.request_latency.with_label_values(&[self.model(), api, entrypoint]).observe(micros(took));
        }
    }
}
