//! `TF_Session`: a graph that may still grow, and the state that running it has left.

use crate::engine::{Config, Engine, Key};
use crate::error::{Error, Result, decode, ensure, fail};
use crate::graph::{Graph, ImportOptions, Operation, Port, Source};
use crate::tensor::Tensor;
use itertools::{Itertools, izip};
use smallvec::SmallVec;
use std::num::NonZero;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};
use tfuse_format::{ModelFile, Weights};
use tfuse_tensor::{Bytes, TensorView};

/// The combinations of feeds, fetches and targets whose programs a session keeps.
const COMBINATIONS: NonZero<usize> = NonZero::new(256).unwrap();

#[derive(Default)]
pub struct SessionOptions {
    pub target: String,
    pub config: Config,
}

/// The field of `RunOptions` that means something here.
#[derive(prost::Message)]
struct RunOptions {
    #[prost(int64, tag = "2")]
    timeout_in_ms: i64,
}

/// Of serialised `RunOptions`. It is 0 if there is none.
pub fn timeout_in_ms(options: Option<&[u8]>) -> Result<i64> {
    options.map_or(Ok(0), |bytes| Ok(decode::<RunOptions>("RunOptions", bytes)?.timeout_in_ms))
}

/// A `SavedModel` whose graphs stay as the file has them, with the fields that tfuse does not read.
#[derive(prost::Message)]
struct EncodedModel {
    #[prost(bytes = "bytes", repeated, tag = "2")]
    meta_graphs: Vec<Bytes>,
}

pub struct Session {
    pub graph: Arc<Graph>,
    pub engine: Engine,
    timeout_in_ms: i64,
    is_closed: AtomicBool,
}

impl Session {
    pub fn new(graph: Arc<Graph>, options: &SessionOptions) -> Result<Self> {
        Self::with_state(graph, options, tfuse_tf::Graph::empty_session())
    }

    fn with_state(graph: Arc<Graph>, options: &SessionOptions, state: tfuse_tf::Graph) -> Result<Self> {
        if !options.target.is_empty() {
            fail!(Unimplemented, "the target is '{}', but a session runs only in this process", options.target);
        }
        let engine = Engine::new(state, &options.config, COMBINATIONS)?;
        Ok(Self { graph, engine, timeout_in_ms: options.config.operation_timeout_in_ms, is_closed: false.into() })
    }

    /// Imports a SavedModel into a graph, and restores its state. Gives its `MetaGraphDef` too, if that is wanted.
    pub fn load(
        graph: Arc<Graph>,
        options: &SessionOptions,
        folder: &Path,
        tags: &[String],
        wants_meta_graph: bool,
    ) -> Result<(Self, Option<Bytes>)> {
        let Some(path) =
            ["pb", "pbtxt"].map(|it| folder.join("saved_model").with_extension(it)).into_iter().find(|it| it.exists())
        else {
            fail!(NotFound, "{}: there is no saved_model.pb or saved_model.pbtxt in this folder", folder.display());
        };
        // A program may expect to overwrite the files once they are loaded, as it can with TensorFlow.
        let file = ModelFile::open_with(path, Weights::Owned)?;
        let selected = file.select(Some(tags))?;
        let encoded = || {
            let model: EncodedModel = decode("SavedModel", &file.binary_form()?)?;
            model.meta_graphs.into_iter().nth(selected).ok_or_else(|| Error::invalid("the file changed as it was read"))
        };
        let meta_graph = wants_meta_graph.then(encoded).transpose()?;
        let nodes = file.meta_graphs[selected].graph_def.clone().unwrap_or_default();
        let state = tfuse_tf::Graph::new(file, selected, Weights::Owned)?.into_session();
        let session = Self::with_state(graph, options, state)?;
        session.graph.write().import(nodes, &ImportOptions::default())?;
        Ok((session, meta_graph))
    }

    /// Cancels the runs that are under way.
    pub fn close(&self) {
        self.is_closed.store(true, Relaxed);
    }

    pub fn run(
        &self,
        options: Option<&[u8]>,
        feeds: &[Port],
        values: &[&Tensor],
        fetches: &[Port],
        targets: &[Arc<Operation>],
    ) -> Result<Vec<Tensor>> {
        let is_closed = || self.is_closed.load(Relaxed);
        if is_closed() {
            fail!(Cancelled, "the session is closed");
        }
        let timeout = [timeout_in_ms(options)?, self.timeout_in_ms].into_iter().find(|&milliseconds| milliseconds > 0);
        let deadline = timeout.and_then(|it| Instant::now().checked_add(Duration::from_millis(it as u64)));
        let options = tfuse::RunOptions::new().cancel_when(&is_closed);
        let options = deadline.map_or(options, |deadline| options.deadline(deadline));

        let sources = |ports: &[Port]| -> Result<SmallVec<[Source; 4]>> {
            let source = |port: &Port| Ok(Source { node: self.node(&port.operation)?, output: port.output()? });
            ports.iter().map(source).collect()
        };
        let (fed, fetched) = (sources(feeds)?, sources(fetches)?);
        let targets: SmallVec<[usize; 4]> = targets.iter().map(|target| self.node(target)).try_collect()?;
        let views: SmallVec<[TensorView; 4]> =
            izip!(feeds, values).map(|(port, value)| feed(port, value)).try_collect()?;

        let mut key = Key::default();
        key.add(targets.iter().copied().chain([self.graph.edits()]));
        [&fed, &fetched].iter().for_each(|sources| key.add(sources.iter().flat_map(|it| [it.node, it.output])));

        let job = || {
            ensure!(!fetched.is_empty() || !targets.is_empty(), "a run needs a tensor to fetch or a target");
            let fed = izip!(fed, &views).map(|(source, view)| (source, view.dtype())).collect_vec();
            self.graph.read().job(&fed, &fetched, &targets)
        };
        self.engine.run(key, job, &views, options)?.into_iter().map(|(dtype, value)| Tensor::of(dtype, value)).collect()
    }

    /// As in TensorFlow, an operation of another graph stands for the one of its name.
    fn node(&self, operation: &Operation) -> Result<usize> {
        if operation.is_in(&self.graph) {
            return Ok(operation.id);
        }
        match self.graph.read().find(&operation.name) {
            Some(own) => Ok(own.id),
            None => fail!(InvalidArgument, "the session's graph has no node '{}'", operation.name),
        }
    }
}

fn feed<'a>(port: &Port, value: &'a Tensor) -> Result<TensorView<'a>> {
    let view = || {
        let wanted = port.dtype()?.base();
        ensure!(value.dtype == wanted, "expected {wanted}, not {}", value.dtype);
        value.view()
    };
    view().map_err(|error| error.at(format_args!("feeding '{}:{}'", port.operation.name, port.index)))
}
