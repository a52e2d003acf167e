//! The state and the compiled programs of a session or an eager context.

use crate::dtype::DataType;
use crate::error::{Result, decode, ensure};
use itertools::{Itertools, izip};
use lru::LruCache;
use parking_lot::Mutex;
use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;
use std::num::NonZero;
use std::sync::Arc;
use tfuse::RunOptions;
use tfuse::internal::{Runner, Step};
use tfuse_format::proto::GraphDef;
use tfuse_tensor::{Bytes, DType, Tensor as Value, TensorView};
use tfuse_tf::{Endpoint, Graph};

/// A longer key, such as that of an eager op with a large constant, is not worth keeping.
const MAX_KEY_BYTES: usize = 1 << 16;

/// The fields of a `ConfigProto` that mean something here.
#[derive(Clone, prost::Message)]
pub struct Config {
    #[prost(int32, tag = "2")]
    intra_op_parallelism_threads: i32,
    #[prost(int64, tag = "11")]
    pub operation_timeout_in_ms: i64,
}

impl Config {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        decode("ConfigProto", bytes)
    }
}

/// Tells one job from all others.
#[derive(Default)]
pub struct Key(SmallVec<[u8; 512]>);

impl Key {
    /// Each run of numbers ends in a mark, so that no two ways to split them give one key.
    pub fn add(&mut self, numbers: impl IntoIterator<Item = usize>) {
        for number in numbers {
            self.0.push(1);
            self.0.extend_from_slice(&number.to_le_bytes());
        }
        self.0.push(0);
    }

    pub fn add_bytes(&mut self, bytes: &[u8]) {
        self.add([bytes.len()]);
        self.0.extend_from_slice(bytes);
    }
}

/// What one combination of feeds, fetches and targets computes.
pub struct Job {
    pub graph: GraphDef,
    pub endpoint: Endpoint,
    /// The strings that the program itself put into the graph.
    pub named_files: Vec<Bytes>,
    pub output_types: Vec<DataType>,
}

struct Compiled {
    step: Step,
    output_types: Vec<DataType>,
}

#[derive(Default)]
enum Entry {
    #[default]
    New,
    SetUp,
    Compiled(Arc<Compiled>),
}

type Entries = LruCache<Box<[u8]>, Arc<Mutex<Entry>>, FxBuildHasher>;

pub struct Engine {
    state: Graph,
    runner: Runner,
    entries: Mutex<Entries>,
}

impl Engine {
    /// It keeps the programs of this many combinations.
    pub fn new(state: Graph, config: &Config, capacity: NonZero<usize>) -> Result<Self> {
        let runner = Runner::new(config.intra_op_parallelism_threads.max(0) as usize)?;
        Ok(Self { state, runner, entries: Mutex::new(LruCache::with_hasher(capacity, FxBuildHasher)) })
    }

    pub fn forget_programs(&self) {
        self.entries.lock().clear();
    }

    pub fn compilations(&self) -> usize {
        self.runner.compilations()
    }

    /// Runs the job that a key stands for. `job` is called only if no program for that key is kept.
    pub fn run(
        &self,
        mut key: Key,
        job: impl FnOnce() -> Result<Job>,
        inputs: &[TensorView],
        options: RunOptions,
    ) -> Result<Vec<(DataType, Value)>> {
        let mut variables = Vec::new();
        for (position, input) in inputs.iter().enumerate() {
            key.add([input.dtype() as usize]);
            if let (TensorView::Owned(handles), DType::Resource) = (input, input.dtype()) {
                let shape = self.state.expose(handles);
                key.add(shape.iter().flatten().map(|size| size.unwrap_or(usize::MAX)));
                key.add(shape.as_ref().map(Vec::len));
                variables.push((position, shape));
            }
        }
        let shared = self.entry(&key.0);
        // Other threads with the same key wait here, so that it is compiled once.
        let mut entry = shared.lock();
        let compiled = match &*entry {
            Entry::Compiled(compiled) if !compiled.step.graph().is_outdated() => Arc::clone(compiled),
            _ => {
                let Job { graph, mut endpoint, named_files, output_types } = job()?;
                variables.into_iter().for_each(|(position, shape)| endpoint.inputs[position].contents = shape);
                let graph = self.state.with_nodes(graph, named_files);
                if matches!(*entry, Entry::New) && looks_like_setting_up(&endpoint) {
                    let inputs = inputs.iter().map(TensorView::to_tensor).try_collect()?;
                    Runner::set_up(&graph, &endpoint, inputs, options)?;
                    *entry = Entry::SetUp;
                    return Ok(Vec::new());
                }
                let compiled = Arc::new(Compiled { step: self.runner.compile(graph, endpoint)?, output_types });
                *entry = Entry::Compiled(Arc::clone(&compiled));
                compiled
            }
        };
        drop(entry);
        let results = compiled.step.run(inputs, options)?;
        let typed = |(&dtype, value): (&DataType, Value)| {
            let is_handle = |dtype| matches!(dtype, DType::Resource | DType::Variant);
            let (declared, held) = (dtype.held_as()?, value.dtype());
            ensure!(
                declared == held || is_handle(declared) && is_handle(held),
                "a handle cannot be fetched as {dtype}"
            );
            Ok((dtype, value))
        };
        izip!(&compiled.output_types, results).map(typed).collect()
    }

    fn entry(&self, key: &[u8]) -> Arc<Mutex<Entry>> {
        if key.len() > MAX_KEY_BYTES {
            return Arc::default();
        }
        let mut entries = self.entries.lock();
        if let Some(entry) = entries.get(key) {
            return Arc::clone(entry);
        }
        let entry = Arc::default();
        entries.put(key.into(), Arc::clone(&entry));
        entry
    }
}

/// An initialiser or a restore op fetches nothing and takes at most paths. It mostly runs once, so that compiling it
/// would be wasted, and the variables that it fills are better compiled into other programs as constants.
fn looks_like_setting_up(endpoint: &Endpoint) -> bool {
    endpoint.outputs.is_empty() && endpoint.inputs.iter().all(|port| port.dtype == DType::String)
}
