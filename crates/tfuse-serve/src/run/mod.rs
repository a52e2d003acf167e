//! Running a signature: at once if it is known to be quick, else in its turn on another thread, alone or in a batch.

mod batch;
mod gate;
mod quick;

pub use gate::Gate;

use crate::config::Batching;
use crate::metrics::Tally;
use crate::refusal::{Code, Refusal, Result, refuse};
use batch::Batcher;
use itertools::{Itertools, izip};
use parking_lot::Mutex;
use quick::QuickCalls;
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;
use tfuse::internal::{Traits, narrowed};
use tfuse::{RunOptions, Signature, Tensor, TensorInfo};

/// The choices of outputs whose programs a signature keeps.
const MAX_FILTERS: usize = 32;

/// One for each of a signature's inputs, in order. `None` leaves it out.
pub type Inputs = Vec<Option<Tensor>>;

/// What the signatures of one version share.
pub struct Station {
    pub model: String,
    pub version: String,
    pub gate: Gate,
    pub batching: Option<Batching>,
}

/// A compiled signature.
pub struct Runner {
    pub key: String,
    pub station: Arc<Station>,
    pub tally: Tally,
    signature: Signature,
    /// Only for a signature whose calls may be stopped and made again.
    quick: Option<QuickCalls>,
    batcher: Option<Batcher>,
    /// By the positions of their outputs. The oldest is first.
    filtered: Mutex<VecDeque<(Vec<usize>, Arc<Runner>)>>,
}

impl Runner {
    pub fn new(key: &str, signature: Signature, station: &Arc<Station>) -> Result<Arc<Self>> {
        let Traits { is_repeatable, joinable } = Traits::of(&signature)?;
        // The first look at these may import the graph again, which a request should not wait for.
        signature.outputs();
        let batcher = station.batching.clone().and_then(|parameters| {
            let (model, version) = (&station.model, &station.version);
            let joinable =
                joinable.inspect_err(|reason| tracing::info!(model, version, signature = key, reason, "not batched"));
            Some(Batcher::new(parameters, joinable.ok()?))
        });
        let (key, station, quick) = (key.to_owned(), Arc::clone(station), is_repeatable.then(QuickCalls::default));
        Ok(Arc::new(Self {
            key,
            station,
            tally: Tally::default(),
            signature,
            quick,
            batcher,
            filtered: Mutex::default(),
        }))
    }

    /// Sorted by name.
    pub fn inputs(&self) -> &[TensorInfo] {
        self.signature.inputs()
    }

    pub fn outputs(&self) -> &[TensorInfo] {
        self.signature.outputs()
    }

    pub fn is_repeatable(&self) -> bool {
        self.quick.is_some()
    }

    /// How many requests wait in batches.
    pub fn waiting(&self) -> usize {
        let filtered: usize = self.filtered.lock().iter().map(|(_, runner)| runner.waiting()).sum();
        filtered + self.batcher.as_ref().map_or(0, Batcher::waiting)
    }

    /// The values of the labels that metrics have for a signature.
    pub fn labels(&self) -> [&str; 3] {
        [&self.station.model, &self.station.version, &self.key]
    }

    pub fn input_position(&self, name: &str) -> Result<usize> {
        self.inputs().binary_search_by_key(&name, TensorInfo::name).map_err(|_| unknown("input", name, self.inputs()))
    }

    /// A runner that computes only the named outputs. Compiling one takes a turn.
    pub async fn filtered(self: &Arc<Self>, names: &[String], deadline: Option<Instant>) -> Result<Arc<Self>> {
        if let Some(known) = self.find_filtered(&self.output_positions(names)?) {
            return Ok(known);
        }
        let (whole, names) = (Arc::clone(self), names.to_vec());
        self.station.gate.run(deadline, move |_| whole.filtered_now(&names)).await
    }

    /// As [`Self::filtered`], on this thread.
    pub fn filtered_now(self: &Arc<Self>, names: &[String]) -> Result<Arc<Self>> {
        let positions = self.output_positions(names)?;
        if let Some(known) = self.find_filtered(&positions) {
            return Ok(known);
        }
        let runner = Self::new(&self.key, narrowed(&self.signature, &positions)?, &self.station)?;
        let mut filtered = self.filtered.lock();
        if filtered.len() == MAX_FILTERS {
            filtered.pop_front();
        }
        filtered.push_back((positions, Arc::clone(&runner)));
        Ok(runner)
    }

    fn output_positions(&self, names: &[String]) -> Result<Vec<usize>> {
        let position = |name: &String| {
            let position = self.outputs().iter().position(|output| output.name() == name);
            position.ok_or_else(|| unknown("output", name, self.outputs()))
        };
        let mut positions: Vec<usize> = names.iter().map(position).try_collect()?;
        positions.sort_unstable();
        if let Some((&twice, _)) = positions.iter().tuple_windows().find(|(a, b)| a == b) {
            refuse!(InvalidArgument, "output '{}' is asked for twice", self.outputs()[twice].name());
        }
        Ok(positions)
    }

    fn find_filtered(self: &Arc<Self>, positions: &[usize]) -> Option<Arc<Self>> {
        if positions.len() == self.outputs().len() {
            return Some(Arc::clone(self));
        }
        self.filtered.lock().iter().find(|(known, _)| known == positions).map(|(_, runner)| Arc::clone(runner))
    }

    /// Dropping the future stops the work.
    pub async fn run(self: &Arc<Self>, inputs: Inputs, deadline: Option<Instant>) -> Result<Vec<Tensor>> {
        if let Some(batcher) = &self.batcher
            && let Some(rows) = batcher.rows_to_join(&inputs)?
        {
            return batcher.submit(self, inputs, rows, deadline).await;
        }
        if let Some(result) = self.quick.as_ref().and_then(|quick| quick.attempt(self, &inputs, deadline)) {
            return result;
        }
        let runner = Arc::clone(self);
        let call = move |options: RunOptions<'_>| match &runner.quick {
            Some(quick) => quick.timed(&inputs, || runner.call(&inputs, options)),
            None => runner.call(&inputs, options),
        };
        self.station.gate.run(deadline, call).await
    }

    /// Runs on this thread.
    pub fn call(&self, inputs: &Inputs, options: RunOptions<'_>) -> Result<Vec<Tensor>> {
        let named = izip!(self.inputs(), inputs).filter_map(|(input, tensor)| Some((input.name(), tensor.as_ref()?)));
        // Other calls and the models themselves need the rest.
        let options = options.memory_limit(tfuse_runtime::default_memory_limit() / 2);
        Ok(self.signature.run_with(named, options)?.drain().map(|(_, tensor)| tensor).collect())
    }
}

fn unknown(side: &str, name: &str, known: &[TensorInfo]) -> Refusal {
    let known = known.iter().map(|tensor| format!("'{}'", tensor.name())).join(", ");
    Refusal::new(Code::InvalidArgument, format_args!("there is no {side} '{name}'; the {side}s are [{known}]"))
}

fn options_until<'a>(deadline: Option<Instant>) -> RunOptions<'a> {
    deadline.map_or_else(RunOptions::new, |deadline| RunOptions::new().deadline(deadline))
}

/// `None` if the deadline passes first.
pub async fn until<T>(deadline: Option<Instant>, work: impl Future<Output = T>) -> Option<T> {
    match deadline {
        Some(deadline) => tokio::time::timeout_at(deadline.into(), work).await.ok(),
        None => Some(work.await),
    }
}

pub fn past_deadline() -> Refusal {
    Refusal::new(Code::DeadlineExceeded, "the request passed its deadline")
}
