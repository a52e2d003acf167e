//! A loaded model: one graph, its restored state, and the import of its endpoints.

mod export;
mod files;
mod objects;
mod reach;
mod refusals;
mod restore;
mod salvage;
mod saved;
mod session;
mod state;
mod survey;

use crate::endpoint::{Endpoint, Port};
use crate::import::{Body, Importer, Keep, NO_BINDINGS, Phase, TensorName, Walk, declared_contents};
use itertools::{Itertools, izip};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use std::any::Any;
use std::collections::hash_map::Entry;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use tfuse_format::proto::{FunctionDef, Message, MetaGraphDef, NodeDef};
use tfuse_format::{Checkpoint, ModelFile, Weights};
use tfuse_ir::{Function, Type};
use tfuse_tensor::{Bytes, DType, Dim, Error, Object, Result, Tensor, bail, traced};

pub use files::{ModelFolder, ReadNamedFile, RestoreNamedFile};
pub use refusals::Refusal;
pub use restore::{INIT_COLLECTION, INIT_SIGNATURE};
pub use saved::Saved;

/// What a compiled function may assume of one dimension of an input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Extent {
    Fixed(usize),
    /// Any size, but the same in all dimensions with this number.
    Shared(u32),
}

/// A function's position in the library, and its nodes once they have been decoded.
type LibraryEntry = (usize, OnceLock<Result<Vec<NodeDef>>>);

pub struct Graph {
    file: ModelFile,
    selected: usize,
    functions: FxHashMap<String, LibraryEntry>,
    /// Open only while the model is being restored.
    checkpoint: Option<Checkpoint>,
    has_checkpoint: bool,
    /// Tensors that hold the path of an asset, and those paths.
    assets: Vec<(String, Tensor)>,
    /// Handles to variables and tables, by the name under which nodes share them.
    resources: Arc<Mutex<FxHashMap<String, Tensor>>>,
    /// The state that loading had to leave out, by its id, with the reason.
    unrestored: FxHashMap<usize, Refusal>,
    /// Whether a function has been handed out, with state in it as constants.
    has_served: AtomicBool,
    /// Set for a part of a graph that a program runs piece by piece.
    session: Option<session::Session>,
}

impl Graph {
    /// Reads a model, restores its variables and runs its init op.
    pub fn open(path: &Path, tags: Option<&[String]>, weights: Weights) -> Result<Self> {
        let file = traced!("read"; ModelFile::open_with(path, weights))?;
        let selected = file.select(tags)?;
        Self::new(file, selected, weights)
    }

    /// As [`Self::open`], for one of the graphs of a file that is already in memory.
    pub fn new(file: ModelFile, selected: usize, weights: Weights) -> Result<Self> {
        let mut graph = Self::unrestored(file, selected);
        traced!("restore"; graph.restore(weights)).map_err(|error| error.at(graph.file.path.display()))?;
        graph.survey_signatures()?;
        Ok(graph)
    }

    fn unrestored(file: ModelFile, selected: usize) -> Self {
        let (functions, has_checkpoint, assets, resources, unrestored, has_served) = Default::default();
        let mut graph = Self {
            file,
            selected,
            functions,
            checkpoint: None,
            has_checkpoint,
            assets,
            resources,
            unrestored,
            has_served,
            session: None,
        };
        let names = graph.library().iter().map(|function| Some(function.signature.as_ref()?.name.clone()));
        graph.functions =
            izip!(names, 0..).filter_map(|(name, position)| Some((name?, (position, OnceLock::new())))).collect();
        graph
    }

    pub fn file(&self) -> &ModelFile {
        &self.file
    }

    pub fn meta(&self) -> &MetaGraphDef {
        &self.file.meta_graphs[self.selected]
    }

    pub(crate) fn nodes(&self) -> &[NodeDef] {
        self.meta().graph_def.as_ref().map_or(&[], |graph| &graph.node)
    }

    fn library(&self) -> &[FunctionDef] {
        self.meta().graph_def.as_ref().and_then(|graph| graph.library.as_ref()).map_or(&[], |library| &library.function)
    }

    pub(crate) fn function(&self, name: &str) -> Option<&FunctionDef> {
        Some(&self.library()[self.functions.get(name)?.0])
    }

    /// The nodes of a function, or none if there is no such function.
    pub(crate) fn function_nodes(&self, name: &str) -> Result<&[NodeDef]> {
        let Some((position, nodes)) = self.functions.get(name) else { return Ok(&[]) };
        let corrupt = |error| Error::invalid(format_args!("function '{name}' is corrupt ({error})"));
        let decode = |encoded: &Bytes| NodeDef::decode(encoded.clone()).map_err(corrupt);
        nodes
            .get_or_init(|| self.library()[*position].node_def.iter().map(decode).collect())
            .as_deref()
            .map_err(Error::clone)
    }

    pub(crate) fn producer_version(&self) -> i32 {
        self.meta().graph_def.as_ref().and_then(|graph| graph.versions.as_ref()).map_or(0, |versions| versions.producer)
    }

    pub(crate) fn checkpoint(&self) -> Option<&Checkpoint> {
        self.checkpoint.as_ref()
    }

    /// The handle to the resource of this name, which `create` makes on first use.
    pub(crate) fn resource<T: Any + Send + Sync>(
        &self,
        name: &str,
        create: impl FnOnce() -> Result<T>,
    ) -> Result<Tensor> {
        let mut resources = self.resources.lock();
        let handle = match resources.entry(name.to_owned()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => place.insert(Tensor::resource(Arc::new(create()?))),
        };
        if handle.item::<Object>()?.get::<T>().is_none() {
            bail!("resources of two kinds are named '{name}'");
        }
        Ok(handle.clone())
    }

    /// Lowers an endpoint for inputs of the given shapes, where `None` is an unknown rank.
    /// Fails if it needs anything that is not supported, and names all of that.
    pub fn import(&self, endpoint: &Endpoint, shapes: &[Option<Vec<Extent>>]) -> Result<Function> {
        let _alone = self.session.as_ref().map(session::Session::lock);
        traced!("import"; loop {
            let function = self.lower(endpoint, shapes, Phase::Serving, None)?;
            refusals::refuse(&self.refusals_in(&function))?;
            if !self.mark_writes(&function)? {
                self.has_served.store(true, Relaxed);
                self.session.iter().for_each(session::Session::note_import);
                return Ok::<_, Error>(function);
            }
        })
    }

    /// Lowers an endpoint for its inputs' declared shapes, with a failure in the place of anything unsupported.
    pub(crate) fn lower_as_declared(&self, endpoint: &Endpoint, phase: Phase) -> Result<Function> {
        self.lower(endpoint, &declared_extents(endpoint), phase, None)
    }

    fn lower(
        &self,
        endpoint: &Endpoint,
        shapes: &[Option<Vec<Extent>>],
        phase: Phase,
        keep: Option<Keep>,
    ) -> Result<Function> {
        let mut importer = Importer::new(Some(self), self.producer_version(), phase);
        importer.keep = keep;
        let builder = &importer.builder;
        let body = Body::new(self.nodes())?;
        let mut walk = Walk::new(&importer, &body, &NO_BINDINGS);
        for (tensor, path) in &self.assets {
            walk.feed(tensor, builder.literal(path.clone())?);
        }
        let mut shared = FxHashMap::default();
        let mut dim = |extent: &Extent| match *extent {
            Extent::Fixed(size) => Dim::from(size),
            Extent::Shared(class) => shared.entry(class).or_insert_with(|| builder.fresh_dim()).clone(),
        };
        for (Port { tensor, dtype, contents, .. }, shape) in izip!(&endpoint.inputs, shapes) {
            let ty =
                shape.as_ref().map_or(Type::unranked(*dtype), |shape| Type::new(*dtype, shape.iter().map(&mut dim)));
            let param = builder.param(Type { contents: declared_contents(contents), ..ty });
            walk.feed(tensor, param);
            importer.named_files.borrow_mut().extend((*dtype == DType::String).then_some(param));
        }
        let fetches = endpoint.outputs.iter().map(|port| (TensorName::parse(&port.tensor), port.dtype));
        let results = walk.lower(fetches, &endpoint.targets)?;
        Ok(importer.builder.finish(results))
    }
}

/// The inputs' declared shapes, with no two open sizes taken to be equal.
fn declared_extents(endpoint: &Endpoint) -> Vec<Option<Vec<Extent>>> {
    let mut classes = 0..;
    let mut extent =
        |size: &Option<usize>| size.map_or_else(|| Extent::Shared(classes.next().unwrap_or(0)), Extent::Fixed);
    endpoint.inputs.iter().map(|port| Some(port.shape.as_ref()?.iter().map(&mut extent).collect())).collect_vec()
}
